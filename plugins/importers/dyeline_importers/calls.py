"""What all span formats share: a span's input and output, read according to its kind."""

import re
from typing import Any

from dyeline import Span, Tool
from dyeline_importers.codec import decoded, decoded_prompt
from dyeline_importers.fields import first, remembering, table, usage_in
from dyeline_importers.messages import arguments, messages_in, reply_in

KINDS: dict[str, Any] = {
    **dict.fromkeys(("llm", "chat_model", "generation", "chat", "completion"), "model"),
    **dict.fromkeys(("text_completion", "generate_content", "responses"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("", "span", "function", "unknown"), "unknown"),
}
TOOL_NAME = "gen_ai.tool.name", "tool.name", "ai.toolCall.name"
_PREFIX = re.compile(r"^(execute_tool|ai\.toolCall|(running )?tool( call)?:|function:) +", re.I)


def kind_of(word: Any) -> Any:
    return KINDS.get(str(word or "").lower(), "other")


def tool_name(span_name: Any) -> str:
    return _PREFIX.sub("", str(span_name or ""))


def fill(span: Span, given: Any, result: Any, tools: Any = None) -> None:
    """Give a span what its kind takes from its input and output."""
    if span.kind == "model":
        fill_model_call(span, given, result, tools)
        return
    if span.kind in ("tool", "retriever", "unknown"):
        fill_tool_call(span, given, result)
    if not span.parent and span.kind not in ("tool", "retriever"):
        span.task = task_in(given)


def fill_model_call(span: Span, request: Any, response: Any, tools: Any = None) -> None:
    request, response = decoded_prompt(request), decoded(response)
    if not tools and type(request) is dict:
        tools = first(request, ("tools", "functions")) or table(request.get("config")).get("tools")
    span.messages, span.reply = tuple(messages_in(request)), reply_in(response)
    span.tools = _tools_in(tools) if tools else ()
    if type(response) is dict:
        counts = response.get("usage") or response.get("usage_metadata")
        if totals := response.get("llm_output") or response.get("llmOutput"):
            totals = first(table(totals), ("token_usage", "tokenUsage", "usage"))
        span.usage = usage_in(counts, totals, response.get("usageMetadata"))


def fill_tool_call(span: Span, given: Any, result: Any) -> None:
    """Without the wrappers that frameworks put around the arguments and the result."""
    args, result = arguments(given), decoded(result)
    if "args" in args and args.get("type") == "tool_call":
        args, span.call_id = arguments(args["args"]), str(args.get("id") or "")
    elif "input_str" in args or ("kwargs" in args and args.keys() <= _CALL_KEYS):
        inner = arguments(first(args, ("inputs", "input_str", "kwargs")))
        args = inner | ({"args": args["args"]} if args.get("args") else {})
    if len(args) == 1 and type(text := args.get("input")) is str:
        args = arguments(text)
    if type(result) is dict and "output" in result and len(result) == 1 + ("kwargs" in result):
        result = decoded(result["output"])
    if type(result) is dict:
        message = table(first(result, ("kwargs", "data"))) or result
        if "tool_call_id" in message and "content" in message:
            result, span.call_id = decoded(message["content"]), str(message["tool_call_id"] or "")
            span.error = str(result) if message.get("status") == "error" else None
    span.args, span.result = None if given is None else args, result


_CALL_KEYS = {"args", "kwargs", "sanitize_inputs_outputs"}


def task_in(given: Any) -> str:
    """The user's last message in what a whole run was given."""
    given = decoded(given)
    if type(given) is dict and "messages" not in given:
        given = first(given, ("input", "question", "query", "task", "prompt"))
    said = [one.text for one in messages_in(given) if one.role == "user"]
    return said[-1] if said else ""


def _tools(value: Any) -> tuple[Tool, ...]:
    if type(value := decoded(value)) is list:
        return tuple([tool for item in value for tool in _tools(item)])
    if type(value) is not dict:
        return ()
    held = ("tool", "json_schema", "function", "toolSpec", "function_declarations")
    if inner := first(value, (*held, "functionDeclarations")):
        return _tools(inner)
    if not value.get("name"):
        return ()
    schema = first(value, ("parameters", "input_schema", "inputSchema", "parameters_json_schema"))
    schema = table(schema)
    schema = schema["json"] if type(schema.get("json")) is dict else schema  # Bedrock's
    return (Tool(str(value["name"]), str(value.get("description") or ""), schema),)


_tools_in = remembering(_tools)
