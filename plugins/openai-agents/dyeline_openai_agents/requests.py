"""What a model is asked for, and the same with a policy's changes."""

import copy
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from agents import ItemHelpers, ModelResponse, ModelSettings

from dyeline import Crossing, Message, ModelReply, ModelRequest, Seam
from dyeline.kit import redescribed_tools, rewritten_messages, withheld_tools
from dyeline_openai_agents import events, items
from dyeline_openai_agents.sessions import keep_items, kept_items
from dyeline_openai_agents.tools import describe_tools, extra_tools, name_of, offered

_POSITIONAL = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)


def _with(part: Any, field: str, text: str | None) -> Any:
    if text is not None:
        part = copy.copy(part)
        setattr(part, field, text)
    return part


class Call:
    """One call of `get_response` or `stream_response`."""

    def __init__(
        self, seam: Seam, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._seam, self._model, self._positional = seam, model, _POSITIONAL[: len(args)]
        given = self._given = dict(zip(self._positional, args, strict=True)) | kwargs
        new = given["input"]
        new = ItemHelpers.input_to_new_input_list(new) if isinstance(new, str) else new
        key = given.get("conversation_id") or given.get("previous_response_id")
        self._earlier = kept_items(seam, key) if key else []
        self._items = [*self._earlier, *items.dumped(new)]
        messages, self._groups = items.read_history(self._items)
        if instructions := given["system_instructions"]:
            messages.insert(0, Message("system", instructions))
            self._groups.insert(0, [])

        settings, output = given["model_settings"], given["output_schema"]
        tools = offered(given["tools"], given["handoffs"], settings)
        forced = [tool for tool in tools if tool.name == settings.tool_choice and tool.intercepted]
        name = getattr(model, "model", None)
        self.request = ModelRequest(
            name if isinstance(name, str) else type(model).__name__,
            tuple(messages),
            tuple(forced or tools),
            output.json_schema() if output and not output.is_plain_text() else None,
            must_call=bool(forced) or settings.tool_choice == "required",
            parallel=settings.parallel_tool_calls is not False,
        )

    def read(self, response: ModelResponse) -> ModelReply:
        return self._read(response.output, response.usage, response.response_id)

    def write(self, reply: ModelReply) -> ModelResponse:
        response = items.write_reply(reply, self._given["tools"])
        self._keep(response.output, response.response_id)
        return response

    def read_events(self, streamed: list[Any]) -> ModelReply:
        return self._read(*events.read_events(streamed))

    def write_events(self, reply: ModelReply) -> list[Any]:
        return events.write_events(self.write(reply), self.request.model)

    def send(self, original: Callable[..., Any], crossing: Crossing) -> Any:
        model, given, after = self._model, dict(self._given), crossing.request
        if after is not self.request or self._seam.experiment:
            given |= self._messages(after) | self._tools(after)
        if self._seam.experiment:
            # The history is in the input by now. A stored prompt could bring hosted tools.
            given |= dict.fromkeys(
                given.keys() & {"conversation_id", "previous_response_id", "prompt"}
            )
        if after.model != self.request.model:
            model = copy.copy(model)
            vars(model).update(model=after.model, _model_is_explicit=True)
        args = [given.pop(name) for name in self._positional]
        return original(model, *args, **given)

    def _read(self, output: list[Any], usage: Any, response_id: str | None) -> ModelReply:
        self._keep(output, response_id)
        # A handoff may write the history out as text, with the ids of its items.
        return items.read_reply(output, usage, whole=bool(self._given["handoffs"]))

    def _keep(self, output: list[Any], response_id: str | None) -> None:
        if keys := list(filter(None, (response_id, self._given.get("conversation_id")))):
            keep_items(self._seam, [*self._items, *output], keys)

    def _messages(self, after: ModelRequest) -> dict[str, Any]:
        tools, instructions = self._given["tools"], None
        calls = [call for message in after.messages for call in message.calls]
        write = partial(items.write_message, tools=tools, calls=calls)
        groups = rewritten_messages(self.request, after, self._groups, write)
        if after.messages and after.messages[0].role == "system":
            first = after.messages[0]
            if not groups[0] or first not in self.request.messages:
                instructions, groups[0] = first.text, []
        # Instructions that a policy put a message in front of are now a message themselves.
        for place, group in enumerate(groups):
            if not group and place:
                groups[place] = write(after.messages[place])
        on_server = set() if self._seam.experiment else set(map(id, self._earlier))
        sent = [item for group in groups for item in group if id(item) not in on_server]
        return {"system_instructions": instructions, "input": items.dumped(sent)}

    def _tools(self, after: ModelRequest) -> dict[str, Any]:
        given, gone = self._given, withheld_tools(self.request, after)
        texts = redescribed_tools(self.request, after)
        tools = [
            _with(tool, "description", texts.get(name))
            for tool in given["tools"]
            if (name := name_of(tool)) not in gone
            and not (
                self._seam.experiment and any(not t.intercepted for t in describe_tools([tool]))
            )
        ]
        handoffs = [
            _with(link, "tool_description", texts.get(link.tool_name))
            for link in given["handoffs"]
            if link.tool_name not in gone
        ]
        settings: ModelSettings = given["model_settings"]
        fields = {field.name for field in dataclasses.fields(settings)}
        changes = {name: value for name, value in after.settings.items() if name in fields}
        if others := {name: value for name, value in after.settings.items() if name not in fields}:
            changes["extra_args"] = {**(settings.extra_args or {}), **others}
        if extra_tools(settings) and (gone or self._seam.experiment):
            for key in ("extra_body", "extra_args"):
                extra = changes.get(key) or getattr(settings, key) or {}
                changes[key] = {name: value for name, value in extra.items() if name != "tools"}
        choices = {"none", *(("auto", "required") * bool(tools or handoffs))}
        choices.update(tool.name for tool in after.tools)
        if (gone or self._seam.experiment) and str(settings.tool_choice) not in choices:
            changes["tool_choice"] = None
        settings = dataclasses.replace(settings, **changes) if changes else settings
        return {"tools": tools, "handoffs": handoffs, "model_settings": settings}
