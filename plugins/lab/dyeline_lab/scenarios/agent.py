"""The loop that every scenario runs on."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from attrs import field, frozen

from dyeline import (
    DyelineError,
    Message,
    Model,
    ModelReply,
    ModelRequest,
    Outcome,
    Task,
    Tool,
    ToolCall,
    current_seam,
)
from dyeline.kit import as_text, provider_model, unknown

MAX_MODEL_CALLS = 20
"""In one turn."""
APPROVAL = "approval"
DECLINED = "The user did not approve this call, so it was not made."


@frozen
class Scenario:
    system: str
    tools: tuple[Tool, ...]
    model: str
    task: str = ""
    approval: frozenset[str] = frozenset()
    """The tools whose every call waits for a person."""
    url: str = ""
    """The model's server, in place of OPENAI_BASE_URL."""
    _connect: Callable[[str], Model] = field(
        factory=lambda: cache(provider_model), init=False, eq=False, repr=False
    )

    def take(self, task: Task) -> Outcome:
        """Go on until the model answers, or a call waits. The state is the messages so far."""
        messages: list[Message] = list(task.state or [Message("system", self.system)])
        waiting = _unanswered(messages)
        if task.text is not None:
            messages += [
                *(_reply_to(call, DECLINED) for call in waiting),
                Message("user", task.text),
            ]
        elif waiting:
            messages.append(_reply_to(waiting[0], self._decided(waiting[0], task.answer)))
        else:
            raise DyelineError("No call is waiting for approval. Give the scenario a task.")
        for _ in range(MAX_MODEL_CALLS):
            for call in _unanswered(messages):
                if fault := self._fault(call):
                    _note("arguments", "invalid", fault, call.name)
                elif call.name in self.approval:
                    _note(APPROVAL, "paused", {"name": call.name, "args": call.args}, call.name)
                    return Outcome(None, tuple(messages))
                messages.append(_reply_to(call, fault or self._run(call)))
            reply = self._ask(ModelRequest(self.model, tuple(messages), self.tools))
            messages.append(Message("assistant", reply.text, reply.calls))
            if not reply.calls:
                return Outcome(reply.text, tuple(messages))
        raise RuntimeError(f"The model was still calling tools after {MAX_MODEL_CALLS} replies.")

    def _ask(self, request: ModelRequest) -> ModelReply:
        if (seam := current_seam()) is None:
            return self._complete(request)
        crossing = seam.model(request, lambda reply: reply, lambda reply: reply)
        reply: ModelReply = crossing.run(self._complete, crossing.request)
        return reply

    def _complete(self, request: ModelRequest) -> ModelReply:
        server = f"@{self.url}" if self.url else ""
        return self._connect(f"openai:{request.model}{server}").complete(request)

    def _decided(self, call: ToolCall, answer: Any) -> Any:
        if answer is True:
            return self._run(call)
        _note(APPROVAL, "refused", DECLINED, call.name)
        return f"{DECLINED} They said: {answer}" if isinstance(answer, str) else DECLINED

    def _fault(self, call: ToolCall) -> str:
        """What is wrong with the call, for the model to read."""
        if (tool := self._tools.get(call.name)) is None:
            return str(unknown("tool", call.name, self._tools))
        required = tool.parameters["required"]
        if set(required) <= set(call.args) <= set(tool.parameters["properties"]):
            return ""
        return f"{call.name} takes a JSON object with these keys: {', '.join(required) or 'none'}."

    def _run(self, call: ToolCall) -> Any:
        tool = self._tools[call.name]
        if (seam := current_seam()) is None:
            return tool.bodies[0](**call.args)
        return seam.tool(tool, call.args, call_id=call.id).run(tool.bodies[0], **call.args)

    @property
    def _tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}


def _unanswered(messages: Sequence[Message]) -> tuple[ToolCall, ...]:
    """Counted by place, since some servers give every call the same id."""
    done, last = next(one for one in enumerate(reversed(messages)) if one[1].role != "tool")
    return last.calls[done:]


def _reply_to(call: ToolCall, result: Any) -> Message:
    return Message("tool", as_text(result), call_id=call.id)


def _note(guard: str, action: Any, detail: Any, tool: str) -> None:
    if seam := current_seam():
        seam.guard(guard, action, detail, tool)
