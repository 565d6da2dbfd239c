"""Model calls on the seam."""

import copy
import dataclasses
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from agents import ItemHelpers, ModelResponse, ModelSettings
from openai import AsyncOpenAI, OpenAIError

from dyeline import Crossing, Message, ModelReply, ModelRequest, Seam
from dyeline.kit import redescribed_tools, rewritten_messages, withheld_tools
from dyeline_openai_agents import items
from dyeline_openai_agents.guards import let_checks_go_first
from dyeline_openai_agents.sessions import keep_items, kept_items
from dyeline_openai_agents.tools import describe_handoff, describe_tools, extra_tools

Original = Callable[..., Any]

_POSITIONAL = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)
_ON_SERVER = ("conversation_id", "previous_response_id")


def _with(part: Any, field: str, text: str | None) -> Any:
    if text is not None:
        part = copy.copy(part)
        setattr(part, field, text)
    return part


async def respond(seam: Seam, original: Original, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    if seam.experiment:
        await let_checks_go_first()
    call = _Call(seam, model, args, kwargs)
    crossing = seam.model(call.request, call.read, call.write)
    return await crossing.arun(call.send, original, crossing)


async def stream(
    seam: Seam, original: Original, model: Any, /, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    if seam.experiment:
        await let_checks_go_first()
    call = _Call(seam, model, args, kwargs)
    crossing = seam.model(call.request, call.read_events, call.write_events)
    events: Any = crossing.astream(call.send, original, crossing)
    async with aclosing(events):
        async for event in events:
            yield event


def client(_seam: Seam, original: Original, provider: object, /) -> Any:
    """With no key, put the error off until the model is really called."""
    try:
        return original(provider)
    except OpenAIError as error:
        missing = error

    async def no_key() -> str:
        raise missing

    keyless: Any = copy.copy(provider)
    keyless._stored_api_key = no_key
    built: AsyncOpenAI = original(keyless)
    return built


class _Call:
    """One call of `get_response` or `stream_response`."""

    def __init__(
        self, seam: Seam, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._seam, self._model, self._positional = seam, model, _POSITIONAL[: len(args)]
        given = self._given = dict(zip(self._positional, args, strict=True)) | kwargs
        new = given["input"]
        new = ItemHelpers.input_to_new_input_list(new) if isinstance(new, str) else new
        self._earlier = kept_items(seam, next(filter(None, map(given.get, _ON_SERVER)), None))
        self._items = [*self._earlier, *new]
        self._groups = items.grouped(self._items)
        messages = list(map(items.read_message, self._groups))
        if instructions := given["system_instructions"]:
            messages.insert(0, Message("system", instructions))
            self._groups.insert(0, [])

        settings, output = given["model_settings"], given["output_schema"]
        tools = [
            *describe_tools(given["tools"]),
            *map(describe_handoff, given["handoffs"]),
            *extra_tools(settings),
        ]
        forced = [tool for tool in tools if tool.name == settings.tool_choice]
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
        self._keep(response.output, response.response_id)
        return items.read_reply(response.output, response.usage)

    def write(self, reply: ModelReply) -> ModelResponse:
        response = items.write_reply(reply, self._given["tools"])
        self._keep(response.output, response.response_id)
        return response

    def read_events(self, events: list[Any]) -> ModelReply:
        output, usage, response_id = items.read_events(events)
        self._keep(output, response_id)
        return items.read_reply(output, usage)

    def write_events(self, reply: ModelReply) -> list[Any]:
        return items.write_events(self.write(reply), self.request.model)

    def send(self, original: Original, crossing: Crossing) -> Any:
        model, given, after = self._model, dict(self._given), crossing.request
        if after is not self.request or self._seam.experiment:
            given |= self._messages(after) | self._tools(after)
        if self._seam.experiment:
            # The history is in the input by now. A stored prompt could bring hosted tools.
            given |= dict.fromkeys(given.keys() & {*_ON_SERVER, "prompt"})
        if after.model != self.request.model:
            model = copy.copy(model)
            vars(model).update(model=after.model, _model_is_explicit=True)
        args = [given.pop(name) for name in self._positional]
        return original(model, *args, **given)

    def _keep(self, output: list[Any], response_id: str | None) -> None:
        keep_items(self._seam, [*self._items, *output], response_id, self._given.get(_ON_SERVER[0]))

    def _messages(self, after: ModelRequest) -> dict[str, Any]:
        tools, instructions = self._given["tools"], None
        groups = rewritten_messages(
            self.request, after, self._groups, lambda one: items.write_message(one, tools)
        )
        if after.messages and after.messages[0].role == "system":
            first = after.messages[0]
            if not groups[0] or first not in self.request.messages:
                instructions, groups[0] = first.text, []
        # Instructions that a policy put a message in front of are now a message themselves.
        for place, group in enumerate(groups):
            if not group and place:
                groups[place] = items.write_message(after.messages[place], tools)
        on_server = set() if self._seam.experiment else set(map(id, self._earlier))
        sent = [item for group in groups for item in group if id(item) not in on_server]
        dumped = [i if isinstance(i, dict) else i.model_dump(exclude_unset=True) for i in sent]
        return {"system_instructions": instructions, "input": dumped}

    def _tools(self, after: ModelRequest) -> dict[str, Any]:
        given, gone = self._given, withheld_tools(self.request, after)
        texts = redescribed_tools(self.request, after)
        tools = [
            _with(tool, "description", texts.get(name))
            for tool in given["tools"]
            if (name := getattr(tool, "qualified_name", tool.name)) not in gone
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
