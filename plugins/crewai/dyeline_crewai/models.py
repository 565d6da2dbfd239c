"""CrewAI's models on the seam."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

from attrs import evolve
from crewai.hooks.dispatch import InterceptionPoint, _resolve_hooks
from crewai.hooks.llm_hooks import model_call_hooks_already_dispatched, model_call_hooks_dispatched
from crewai.llms.base_llm import llm_call_context
from crewai.types.usage_metrics import UsageMetrics

from dyeline import Message, ModelReply, ModelRequest, Seam, Usage, kit
from dyeline.kit import setting
from dyeline_crewai.bodies import cross
from dyeline_crewai.copies import shallow
from dyeline_crewai.requests import Exchange, function_tool

Original = Callable[..., Any]

_counts: ContextVar[list[Any] | None] = ContextVar("dyeline_crewai.counts", default=None)
_PARAMETERS = "messages tools callbacks available_functions from_task from_agent response_model"
_POINTS = InterceptionPoint.PRE_MODEL_CALL, InterceptionPoint.POST_MODEL_CALL


def count(_seam: Seam, original: Original, llm: Any, usage_data: Any) -> None:
    counts = _counts.get()
    if counts is not None and (metrics := UsageMetrics.from_provider_dict(usage_data)):
        counts.append(metrics)
    original(llm, usage_data)


def estimate(seam: Seam, original: Original, llm: Any, messages: Any, *args: Any, **kw: Any) -> Any:
    """A policy may stand in for the model, and then nothing may go to its provider."""
    if seam.experiment or seam.policies:
        return len(str(messages)) // 4
    return original(llm, messages, *args, **kw)


class _Call:
    """What the sync and the async call share."""

    def __init__(self, seam: Seam, original: Original, llm: Any, args: Any, kwargs: Any) -> None:
        options = dict(zip(_PARAMETERS.split(), args, strict=False)) | kwargs
        self._seam, self._llm, self._options = seam, llm, options
        self._counts: list[Any] = []
        # Outside an agent's loop the hooks run inside `call`, which a substituted reply would skip.
        self._hooked = (
            not model_call_hooks_already_dispatched()
            and any(map(_resolve_hooks, _POINTS))
            and not kit.is_users(original)
        )
        if self._hooked:
            given = options["messages"]
            listed = [{"role": "user", "content": given}] if isinstance(given, str) else given
            options["messages"] = [dict(message) for message in listed]
            llm._invoke_before_llm_call_hooks(options["messages"], options.get("from_agent"))

        exchange = self._exchange = Exchange(llm, options, experiment=seam.experiment)
        self.crossing = seam.model(exchange.request, self._read, self._write)
        if self.crossing.live and self.crossing.request is not exchange.request:
            llm, options = exchange.rewritten(self.crossing.request)
        if seam.experiment and getattr(llm, "auto_chain", False):
            llm = shallow(llm)  # or the user's next call would go on from a dyed response
        # The provider's class would run these itself, as a part of the model call.
        self._functions = {
            name: function
            if (tool := function_tool(name, function)).kind == "output"
            else partial(cross, seam, tool, function)
            for name, function in (options.get("available_functions") or {}).items()
        }
        self._deferred = bool(self._functions) and (seam.experiment or not self.crossing.live)
        options = dict(options)
        if self._functions:
            options["available_functions"] = None if self._deferred else self._functions
        self.send = partial(original, llm, options.pop("messages"), **options)

    def sending(self) -> ExitStack:
        stack = ExitStack()
        if _counts.get() is None:  # a model that wraps another gets the inner one's usage
            stack.enter_context(setting(_counts, self._counts))
        if self._hooked:
            stack.enter_context(model_call_hooks_dispatched())
        return stack

    def _read(self, native: Any) -> ModelReply:
        reply = self._exchange.read(native)
        if not self._counts:
            return reply
        taken = sum(one.prompt_tokens for one in self._counts)
        return evolve(reply, usage=Usage(taken, sum(one.completion_tokens for one in self._counts)))

    def _write(self, reply: ModelReply) -> Any:
        llm, native = self._llm, self._exchange.write(reply)
        if reply.usage:
            taken, given = reply.usage.input_tokens, reply.usage.output_tokens
            llm._track_token_usage_internal({"prompt_tokens": taken, "completion_tokens": given})
        if llm._effective_stream() and not isinstance(native, list):
            about = {key: self._options.get(key) for key in ("from_task", "from_agent")}
            with llm_call_context():
                llm._emit_stream_chunk_event(
                    native if isinstance(native, str) else reply.text, **about
                )
        return native

    def finish(self, native: Any) -> Any:
        llm, options = self._llm, self._options
        if self._deferred and isinstance(native, list):
            for call in self._exchange.read(native).calls[:1]:
                native = (
                    llm._handle_tool_execution(call.name, dict(call.args), self._functions) or ""
                )
        if self._hooked:
            agent = options.get("from_agent")
            return llm._invoke_after_llm_call_hooks(options["messages"], native, agent)
        return native


def call(seam: Seam, original: Original, llm: Any, /, *args: Any, **kwargs: Any) -> Any:
    one = _Call(seam, original, llm, args, kwargs)
    with one.sending():
        native = one.crossing.run(one.send)
    return one.finish(native)


async def acall(seam: Seam, original: Original, llm: Any, /, *args: Any, **kwargs: Any) -> Any:
    one = _Call(seam, original, llm, args, kwargs)
    with one.sending():
        native = await one.crossing.arun(one.send)
    return one.finish(native)


def convert(seam: Seam, original: Original, converter: Any) -> Any:
    request = ModelRequest(
        str(getattr(converter.llm, "model", converter.llm)),
        (Message("user", converter.content),),
        schema=converter.model.model_json_schema(),
    )
    crossing = seam.model(
        request,
        lambda parsed: ModelReply(parsed.model_dump_json()),
        lambda reply: converter.model.model_validate_json(reply.text),
    )
    if crossing.live and crossing.request is not request:
        converter.content = "\n\n".join(message.text for message in crossing.request.messages)
        if crossing.request.model != request.model and not isinstance(converter.llm, str):
            converter.llm = shallow(converter.llm, model=crossing.request.model)
    return crossing.run(original, converter)
