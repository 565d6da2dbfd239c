"""What a chat model is asked for, read from each provider's own keyword arguments."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve
from langchain_core.utils.function_calling import convert_to_openai_tool

from dyeline import Message, ModelRequest, Tool
from dyeline.kit import chat, plain, schema_of

_FORMAT_INSTRUCTIONS = re.compile(r"Here is the output schema[^`]*```\n(\{.*\})\n```")


def model_name(model: Any) -> str:
    names = (vars(model).get(key) for key in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def to_request(
    model: Any, messages: tuple[Message, ...], options: Mapping[str, Any]
) -> ModelRequest:
    tools, forced = offered_with(options)
    choice = options.get("tool_choice")
    serial = (
        options.get("parallel_tool_calls") is False
        or "functions" in options
        or (isinstance(choice, dict) and choice.get("disable_parallel_tool_use"))
    )
    schema = _schema(options) or (None if tools else schema_in_prompt(messages))
    return ModelRequest(model_name(model), messages, tuple(tools), schema, forced, not serial)


def offered_with(options: Mapping[str, Any]) -> tuple[list[Tool], bool]:
    """The tools that a model may call, and whether it must call one."""
    specs = options.get("tools") or options.get("functions") or ()
    tools = [tool for spec in specs for tool in read_tools(spec)]
    forced = _forced(options.get("tool_choice") or options.get("function_call"))
    chosen = [tool for tool in tools if forced in (tool.name, "*")]
    if len(chosen) == 1 and chosen[0].kind == "offered":
        # This is how `with_structured_output` asks for an answer. If the tool does have a body,
        # the core knows better.
        return [evolve(chosen[0], kind="output")], True
    return chosen or tools, bool(chosen)


def read_tools(spec: Any) -> Iterator[Tool]:
    if not isinstance(spec, dict):
        is_providers = not callable(spec) and not hasattr(spec, "args_schema")
        spec = plain(spec) if is_providers else convert_to_openai_tool(spec)
    if declarations := spec.get("function_declarations") or spec.get("functionDeclarations"):
        yield from (tool for one in declarations for tool in read_tools(one))
        return
    function = spec.get("function") or spec.get("toolSpec") or spec
    parameters = function.get("parameters") or function.get("input_schema")
    parameters = parameters or function.get("inputSchema", {}).get("json") or {}
    if spec.get("type") == "custom" and not parameters:  # OpenAI's tool that takes free text
        parameters = {"properties": {"__arg1": {"type": "string"}}, "required": ["__arg1"]}
    if "name" in function and spec.get("type") in (None, "function", "custom", "tool"):
        yield Tool(function["name"], function.get("description") or "", parameters, "offered")
    else:
        names = (
            spec.get("name"),
            spec.get("server_label"),
            spec.get("type"),
            *filter(spec.get, spec),
        )
        yield Tool(next(filter(None, names), "hosted tool"), kind="opaque")


def _forced(choice: Any) -> str:
    """The name of the tool that must be called, "*" for any one, or ""."""
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice.get("type")
    if choice in (True, "any", "required"):
        return "*"
    return choice if isinstance(choice, str) and choice not in ("auto", "none") else ""


def _schema(options: Mapping[str, Any]) -> Mapping[str, Any] | None:
    keys = ("response_format", "response_json_schema", "response_schema", "format")
    wanted = next(filter(None, map(options.get, keys)), None)
    wanted = wanted or (options.get("output_config") or {}).get("format")
    if isinstance(wanted, type):
        return schema_of(wanted)
    return chat.schema_from_chat(wanted) if isinstance(wanted, dict) else None


def schema_in_prompt(messages: Sequence[Message]) -> Mapping[str, Any] | None:
    """The schema that an output parser's format instructions ask for."""
    for message in messages:
        if message.role != "tool" and (match := _FORMAT_INSTRUCTIONS.search(message.text)):
            with suppress(ValueError):
                return dict(json.loads(match[1]))
    return None
