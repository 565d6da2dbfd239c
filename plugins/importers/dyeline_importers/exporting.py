"""A run as OTLP JSON, under the GenAI conventions."""

import hashlib
import json
from datetime import datetime
from typing import Any

from dyeline import ROOT, Message, Step, ToolCall, Trace
from dyeline.kit import chat

_INTERNAL, _CLIENT, _ERROR = 1, 3, 2


def as_otlp(trace: Trace) -> object:
    began = datetime.fromisoformat(trace.started).timestamp() if trace.started else 0.0

    def span(step: Step, name: str, attributes: dict[str, Any]) -> dict[str, Any]:
        above = -1 if step.parent is None else step.parent
        start = round(began * 1e6) + round(step.started * 1e6)
        return {
            "traceId": _id(trace.id, 16),
            "spanId": _id(f"{trace.id}/{step.id}", 8),
            **({"parentSpanId": _id(f"{trace.id}/{above}", 8)} if step.id >= 0 else {}),
            "name": _text(name),
            "kind": _CLIENT if step.kind == "model" else _INTERNAL,
            "startTimeUnixNano": str(start * 1000),
            "endTimeUnixNano": str((start + round((step.seconds or 0) * 1e6)) * 1000),
            "attributes": _attributes(
                attributes | {"error.type": step.error and _error_type(step.error)}
            ),
            "status": {"code": _ERROR, "message": _text(step.error)} if step.error else {},
        }

    turns = [_message(Message("user", turn["text"])) for turn in trace.input if "text" in turn]
    whole = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": ROOT,
        "gen_ai.conversation.id": trace.thread or None,
        "gen_ai.input.messages": turns[:1],
        "output.value": trace.output,
        "dyeline.run": trace.id,
        "dyeline.status": trace.status,
    }
    root = Step(-1, "handoff", ROOT, seconds=trace.seconds, error=trace.error)
    spans = [span(root, f"invoke_agent {ROOT}", whole)]
    for step in trace.steps:
        name, attributes = _described(trace, step)
        own = {"gen_ai.agent.name": step.agent, "dyeline.live": step.live}
        spans.append(span(step, name, attributes | own))
    resource = {"attributes": _attributes({"service.name": trace.target or "dyeline"})}
    scope = {"scope": {"name": "dyeline"}, "spans": spans}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def _described(trace: Trace, step: Step) -> tuple[str, dict[str, Any]]:
    if step.kind == "tool":
        return f"execute_tool {step.name}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": step.name,
            "gen_ai.tool.call.id": step.call_id or None,
            "gen_ai.tool.call.arguments": dict(step.args),
            "gen_ai.tool.call.result": step.result,
        }
    if step.kind != "model":
        about = {"dyeline.action": step.result, "dyeline.detail": dict(step.args) or None}
        return f"{step.kind} {step.name}", about
    reply = step.result and Message(
        "assistant", step.result["text"], tuple(ToolCall(**one) for one in step.result["calls"])
    )
    ending = {"finish_reason": "tool_call" if reply and reply.calls else "stop"}
    offered = (tool for tool in trace.tools if tool.name in step.args["tools"])
    return f"chat {step.name}", {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": step.name,
        "gen_ai.input.messages": [_message(one) for one in trace.prompt(step)],
        "gen_ai.output.messages": reply and [_message(reply) | ending],
        "gen_ai.tool.definitions": [
            {"type": "function", **chat.tool_as_chat(tool)["function"]} for tool in offered
        ],
        "gen_ai.usage.input_tokens": step.usage and step.usage.input_tokens,
        "gen_ai.usage.output_tokens": step.usage and step.usage.output_tokens,
    }


def _message(message: Message) -> dict[str, Any]:
    parts: list[dict[str, Any]] = [{"type": "text", "content": message.text}] * bool(message.text)
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.call_id, "response": message.text}]
    for call in message.calls:
        parts.append(
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.args}
        )
    return {"role": message.role, "parts": parts}


def _attributes(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(one)} for key, one in values.items() if one is not None]


def _value(value: Any) -> dict[str, Any]:
    if type(value) is bool:
        return {"boolValue": value}
    if type(value) is int and abs(value) < 2**63:
        return {"intValue": str(value)}
    text = value if type(value) is str else json.dumps(value, ensure_ascii=False)
    return {"stringValue": _text(text)}


def _text(text: str) -> str:
    """Protobuf takes no lone surrogate."""
    return text.encode(errors="backslashreplace").decode()


def _error_type(error: str) -> str:
    name = error.partition(":")[0]
    return name if name.isidentifier() else "_OTHER"


def _id(name: str, size: int) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[: 2 * size]
