"""Puts a hand-written model call on the seam."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from dyeline.intercept.bodies import named_arguments
from dyeline.model import ModelReply
from dyeline.schemas import chat
from dyeline.schemas.hints import return_type, schema_of
from dyeline.schemas.rewriting import rewritten_messages, rewritten_options
from dyeline.scope import current_seam
from dyeline.source.deferred import signature_of
from dyeline.values import plain, typed

_MARK = "__dyeline_model_call__"


def model_call[F: Callable[..., Any]](function: F) -> F:
    """Mark a function that calls a model in the chat-completions format.

    It takes `messages`, and perhaps `tools`, `model` and the API's other options, and returns the
    whole completion, as a dict or as an SDK's object. Outside a run it behaves as it did.
    """
    if hasattr(function, _MARK):
        return function
    is_async = inspect.iscoroutinefunction(inspect.unwrap(function))
    returns = return_type(function)
    parameters = signature_of(function).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())

    def call(*args: Any, **kwargs: Any) -> Any:
        seam = current_seam()
        if seam is None:
            return function(*args, **kwargs)
        options = named_arguments(function, args, kwargs)
        if options.get("stream"):
            seam.stop(
                f"{function.__name__} streams, and @dyeline.model_call takes whole completions"
            )
        body = plain(
            {k: v for k, v in options.items() if isinstance(v, str | bool | list | tuple | dict)}
        )
        if isinstance(wanted := options.get("response_format"), type):
            body["response_format"] = schema_of(wanted)
        request = chat.request_from_chat(body)

        def write(reply: ModelReply) -> Any:
            completion = chat.reply_as_chat(reply, request.model)
            native = typed(completion, returns)
            return _dotted(completion) if isinstance(native, dict) else native

        crossing = seam.model(request, lambda native: chat.reply_from_chat(plain(native)), write)
        if crossing.live and (after := crossing.request) is not request:
            changed = rewritten_options(
                request, after, options, lambda spec: [chat.tool_from_chat(spec)]
            )
            changed["messages"] = rewritten_messages(
                request, after, options["messages"], chat.message_as_chat
            )
            receiver = args[:1] if next(iter(parameters)) in ("self", "cls") else ()
            args, kwargs = (
                receiver,
                {k: v for k, v in changed.items() if takes_any or k in parameters},
            )
            if "tools" in parameters:
                kwargs.setdefault("tools", [])
        return (crossing.arun if is_async else crossing.run)(function, *args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    marked = wraps(function)(awaited if is_async else call)
    vars(marked)[_MARK] = True
    return cast(F, marked)


class _Dotted(dict[str, Any]):
    """Reads as a dict and as an SDK's object, for a function that does not say which it returns."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name)

    def model_dump(self, **_options: Any) -> Any:
        return plain(self)


def _dotted(value: Any) -> Any:
    if isinstance(value, dict):
        return _Dotted({key: _dotted(item) for key, item in value.items()})
    return [_dotted(item) for item in value] if isinstance(value, list) else value
