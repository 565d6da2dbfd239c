"""One call of a CrewAI model as a request, and a reply as what that call returns."""

import json
from contextlib import suppress
from typing import Any

from attrs import evolve
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.utilities.agent_utils import extract_tool_call_info, is_tool_call_list
from crewai.utilities.string_utils import sanitize_tool_name
from pydantic import BaseModel

from dyeline import Message, ModelReply, ModelRequest, Tool, ToolCall, kit
from dyeline.kit import chat
from dyeline_crewai.ambient import LOOP
from dyeline_crewai.copies import shallow
from dyeline_crewai.prompts import calls_in, listed_in, relisted
from dyeline_crewai.tools import describe

_REMARK = "remark_outside_the_json"


def _narrowed(tool: Tool, own: Any) -> Tool:
    """CrewAI types the coworker as any text, and accepts only a role."""
    properties = tool.parameters.get("properties", {})
    if not isinstance(own, BaseAgentTool) or "coworker" not in properties:
        return tool
    coworker = {"type": "string", "enum": list(dict.fromkeys(agent.role for agent in own.agents))}
    return evolve(
        tool, parameters={**tool.parameters, "properties": {**properties, "coworker": coworker}}
    )


def _spec_tool(spec: Any) -> Tool:
    is_bare = "function" not in spec and "name" in spec and spec.get("type") in (None, "function")
    return chat.tool_from_chat({"function": spec} if is_bare else spec)


def function_tool(name: str, function: Any, offered: Tool | None = None) -> Tool:
    """One of the plain functions that a direct call hands to the provider's class."""
    tool = offered or Tool(name)
    if getattr(function, "__module__", "").startswith("crewai."):
        return evolve(tool, kind="output")  # the planner takes its plan this way
    returns = kit.return_type(function)
    return evolve(tool, kind="function", returns=returns, bodies=(function,), origin=function)


class Exchange:
    """`options` are the call's arguments by name."""

    def __init__(self, llm: Any, options: dict[str, Any], *, experiment: bool) -> None:
        self._llm, self._options, self._loop = llm, options, LOOP.get()
        given = options["messages"]
        self._natives = [{"role": "user", "content": given}] if isinstance(given, str) else given
        messages = [chat.message_from_chat(message) for message in self._natives]
        self._own = {sanitize_tool_name(t.name): t for t in self._loop.tools} if self._loop else {}
        shape = options.get("response_model") or getattr(llm, "response_format", None)
        self._shape: Any = shape if hasattr(shape, "model_json_schema") else None

        tools = [_spec_tool(spec) for spec in options.get("tools") or ()]
        listed = [] if tools or self._shape else listed_in(messages, self._own)
        self._as_text = bool(listed)
        if listed:
            tools = [evolve(describe(tool), kind="offered", origin=None) for tool in listed]
            messages = [
                evolve(one, calls=calls_in(one.text)) if one.role == "assistant" else one
                for one in messages
            ]
        functions = options.get("available_functions") or {}
        tools = [
            function_tool(tool.name, functions[tool.name], tool)
            if tool.name in functions
            else _narrowed(tool, self._own.get(tool.name))
            for tool in tools
        ]
        schema = self._shape.model_json_schema() if self._shape else chat.schema_from_chat(shape)
        self.request = ModelRequest(
            str(llm.model),
            tuple(messages),
            (*tools, *(Tool(name, kind="opaque") for name in self._hosted())),
            self._loose_schema() or schema if experiment else schema,
            parallel=not (listed or functions),
        )

    def _hosted(self) -> list[str]:
        extra = self._llm.additional_params
        return [
            *(getattr(self._llm, "builtin_tools", None) or ()),
            *(_spec_tool(spec).name for spec in extra.get("tools") or ()),
            *({"web_search_options"} & extra.keys()),
        ]

    def _loose_schema(self) -> dict[str, Any] | None:
        """Where no provider enforces a task's output type, CrewAI passes on text around the JSON."""
        wanted = self._loop and self._options.get("from_agent") and self._loop.response_model
        if not wanted or (self._shape and not (self._shape is wanted and kit.is_users(self._llm))):
            return None
        schema = wanted.model_json_schema()
        return {
            **schema,
            "properties": {**schema.get("properties", {}), _REMARK: {"type": "string"}},
        }

    def rewritten(self, after: ModelRequest) -> tuple[Any, dict[str, Any]]:
        """The model to call and its arguments, once a policy has changed the request."""
        before, llm, options = self.request, self._llm, dict(self._options)
        gone = kit.withheld_tools(before, after)

        def write(message: Message) -> dict[str, Any]:
            return chat.message_as_chat(evolve(message, calls=()) if self._as_text else message)

        messages = kit.rewritten_messages(before, after, self._natives, write)
        if self._as_text:
            messages = [
                one | {"content": relisted(text, self._own, before, after)}
                if isinstance(text := one.get("content"), str)
                else one
                for one in messages
            ]
        options["messages"] = messages
        same_model = evolve(after, model=before.model, settings={})
        if specs := options.get("tools"):
            options["tools"] = _options(before, same_model, {"tools": specs}).get("tools")
        changes = {
            **after.settings,
            **({"model": after.model} if after.model != before.model else {}),
        }
        if changes or gone.intersection(self._hosted()):
            fields = changes.keys() & type(llm).model_fields.keys()
            extra = _options(before, same_model, llm.additional_params)
            extra = {key: value for key, value in extra.items() if key not in gone}
            extra |= {key: changes[key] for key in changes.keys() - fields}
            llm = shallow(llm, additional_params=extra, **{key: changes[key] for key in fields})
            if hosted := getattr(llm, "builtin_tools", None):
                llm.builtin_tools = [name for name in hosted if name not in gone]
        return llm, options

    def read(self, native: Any) -> ModelReply:
        if isinstance(native, list) and is_tool_call_list(native):
            found = filter(None, map(extract_tool_call_info, native))
            calls = (
                ToolCall(name, chat.arguments_from_json(args), key) for key, name, args in found
            )
            return ModelReply(calls=tuple(calls))
        text = native.model_dump_json() if isinstance(native, BaseModel) else str(native or "")
        if self._as_text and self._loop:
            self._loop.call_id = ""
        return ModelReply(text, calls_in(text) if self._as_text else ())

    def write(self, reply: ModelReply) -> Any:
        if reply.calls and self._as_text and self._loop:
            call = reply.calls[0]
            self._loop.call_id = call.id
            if [(one.name, one.args) for one in calls_in(reply.text)] == [(call.name, call.args)]:
                return reply.text
            return f"Action: {call.name}\nAction Input: {chat.arguments_as_json(call.args)}"
        if reply.calls:
            return chat.message_as_chat(Message("assistant", calls=reply.calls))["tool_calls"]
        with suppress(ValueError):
            if _REMARK in reply.text and isinstance(value := json.loads(reply.text), dict):
                return f"{value.pop(_REMARK, '')}\n{json.dumps(value)}"
            if self._shape:
                parsed = self._shape.model_validate_json(reply.text)
                # The providers' classes return the object. A custom one may return either.
                if not kit.is_users(self._llm) or parsed.model_dump_json() == reply.text:
                    return parsed
        return reply.text


def _options(before: ModelRequest, after: ModelRequest, given: dict[str, Any]) -> dict[str, Any]:
    return kit.rewritten_options(before, after, given, lambda spec: [_spec_tool(spec)])
