"""What all span formats share: a span's input and output, read according to its kind."""

import re
from typing import Any

from dyeline import Tool
from dyeline_importers.fields import decoded, first, table, usage_in
from dyeline_importers.messages import arguments, instructions, messages_in, reply_in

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
    return KINDS.get(str(word).lower(), "other") if word else "unknown"


def tool_name(span_name: Any) -> str:
    return _PREFIX.sub("", str(span_name or ""))


def model_call(
    request: Any, response: Any, tools: Any = None, system: Any = None
) -> dict[str, Any]:
    """The fields of a model call's span."""
    request, response = decoded(request), decoded(response)
    messages = messages_in(request)
    if system and messages and messages[0].role != "system":
        messages[:0] = instructions(system)
    if not tools and type(request) is dict:
        tools = first(request, "tools", "functions") or table(request.get("config")).get("tools")
    usage = None
    if type(response) is dict:
        totals = table(first(response, "llm_output", "llmOutput"))
        counts = first(response, "usage", "usage_metadata")
        usage = usage_in(counts, first(totals, "token_usage", "tokenUsage", "usage"))
    reply, offered = reply_in(response), tools_in(tools)
    return {"messages": tuple(messages), "reply": reply, "tools": offered, "usage": usage}


def tool_call(given: Any, result: Any) -> dict[str, Any]:
    """The fields of a tool call's span, without the wrappers that frameworks put around them."""
    args, result, call_id, error = arguments(given), decoded(result), None, None
    if args.get("type") == "tool_call" and "args" in args:
        args, call_id = arguments(args["args"]), args.get("id")
    elif "input_str" in args or ("kwargs" in args and args.keys() <= _CALL_KEYS):
        inner = arguments(first(args, "inputs", "input_str", "kwargs"))
        args = inner | ({"args": args["args"]} if args.get("args") else {})
    if len(args) == 1 and type(text := args.get("input")) is str:
        args = arguments(text)
    if type(result) is dict and "output" in result and result.keys() <= {"output", "kwargs"}:
        result = decoded(result["output"])
    if type(result) is dict:
        message = table(first(result, "kwargs", "data")) or result
        if "tool_call_id" in message and "content" in message:
            result, call_id = decoded(message["content"]), message["tool_call_id"]
            error = str(result) if message.get("status") == "error" else None
    args_held = None if given is None else args
    return {"args": args_held, "result": result, "call_id": str(call_id or ""), "error": error}


_CALL_KEYS = {"args", "kwargs", "sanitize_inputs_outputs"}


def content(kind: str, given: Any, result: Any, *, root: bool, tools: Any = None) -> dict[str, Any]:
    """The fields that a span of this kind takes from its input and output."""
    if kind == "model":
        return model_call(given, result, tools)
    if kind in ("tool", "retriever"):
        return tool_call(given, result)
    fields = tool_call(given, result) if kind == "unknown" else {}
    return fields | {"task": task_in(given)} if root else fields


def task_in(given: Any) -> str:
    """The user's last message in what a whole run was given."""
    given = decoded(given)
    if type(given) is dict and "messages" not in given:
        given = first(given, "input", "question", "query", "task", "prompt")
    said = [one.text for one in messages_in(given) if one.role == "user"]
    return said[-1] if said else ""


def tools_in(value: Any) -> tuple[Tool, ...]:
    """One model call is mostly offered the same tools as the one before it."""
    if not value:
        return ()
    known, tools = _latest[0]
    if value != known:
        _latest[0] = value, (tools := _tools(value))
    return tools


_latest: list[tuple[Any, tuple[Tool, ...]]] = [(None, ())]


def _tools(value: Any) -> tuple[Tool, ...]:
    if type(value := decoded(value)) is list:
        return tuple([tool for item in value for tool in _tools(item)])
    if type(value) is not dict:
        return ()
    held = ("tool", "json_schema", "function", "toolSpec", "function_declarations")
    if inner := first(value, *held, "functionDeclarations"):
        return _tools(inner)
    if not value.get("name"):
        return ()
    schema = first(value, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
    return (Tool(str(value["name"]), str(value.get("description") or ""), table(schema)),)
