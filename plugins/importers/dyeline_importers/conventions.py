"""What an OpenTelemetry span's attributes mean, under each of the conventions in use."""

from typing import Any

from dyeline import Tool
from dyeline_importers.calls import TOOL_NAME, content, kind_of, model_call, tool_call, tool_name
from dyeline_importers.fields import counted, decoded, first, nested, table, usage_in

Attributes = dict[str, Any]
Events = list[tuple[str, Attributes]]

_KIND = (
    *("mlflow.spanType", "openinference.span.kind", "gen_ai.operation.name", "llm.request.type"),
    *("langfuse.observation.type", "langsmith.span.kind", "traceloop.span.kind"),
)
_INPUT = "input.value", "mlflow.spanInputs", "langfuse.observation.input", "traceloop.entity.input"
_OUTPUT = tuple(key.replace("input", "output").replace("Input", "Output") for key in _INPUT)
_MODEL = (
    *("gen_ai.request.model", "llm.model_name", "gen_ai.response.model", "mlflow.llm.model"),
    *("langfuse.observation.model.name", "ai.model.id"),
)
_REQUEST = (
    "mlflow.chat.messages",
    "gcp.vertex.agent.llm_request",
    "ai.prompt.messages",
    "request_data",
)
_RESPONSE = "gcp.vertex.agent.llm_response", "response_data"
_TOOLS = "gen_ai.tool.definitions", "mlflow.chat.tools", "ai.prompt.tools"
_CALL_ID = "gen_ai.tool.call.id", "tool_call.id", "tool.id", "tool_call_id", "ai.toolCall.id"
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.input", "tool_arguments"),
    *(
        "gcp.vertex.agent.tool_call_args",
        "ai.toolCall.args",
        "gen_ai.retrieval.query.text",
        *_INPUT,
    ),
)
_RESULT = (
    *("gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output", "tool_response"),
    *(
        "gcp.vertex.agent.tool_response",
        "ai.toolCall.result",
        "gen_ai.retrieval.documents",
        *_OUTPUT,
    ),
)
_SENT = "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"
_RECEIVED = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
)


def meaning(name: str, attributes: Attributes, events: Events, *, root: bool) -> dict[str, Any]:
    """A span's kind, name and content, as fields of `Span`."""
    for event, about in events:
        if event == "gen_ai.client.inference.operation.details" or "gen_ai.content." in event:
            attributes = about | attributes
    if attributes.get("logfire.msg_template") == "Function: {name}":  # of the OpenAI Agents SDK
        own = {"tool.name": "name", "tool_arguments": "input", "tool_response": "output"}
        attributes = {key: attributes.get(given) for key, given in own.items()} | attributes
    kind = _kind(name, attributes)
    if kind == "model":
        fields = _model(attributes, events)
        name = decoded(first(attributes, *_MODEL)) or name
    elif kind in ("tool", "retriever"):
        name = decoded(first(attributes, *TOOL_NAME, "traceloop.entity.name")) or tool_name(name)
        fields = _tool(str(name), attributes, events)
    else:
        given = first(attributes, *_INPUT, "gen_ai.input.messages")
        fields = content(kind, given, first(attributes, *_OUTPUT), root=root)
        name = (kind == "agent" and first(attributes, "gen_ai.agent.name", "agent.name")) or name
    fields["kind"], fields["name"] = kind, str(name)
    return fields


def _kind(name: str, attributes: Attributes) -> Any:
    if attributes.get("logfire.span_type") in ("pending_span", "log"):
        return "other"
    declared = decoded(first(attributes, *_KIND))
    if (kind := kind_of(declared)) != "unknown":
        return kind
    if first(attributes, *TOOL_NAME):
        return "tool"
    if first(attributes, *_MODEL, *_REQUEST, "gen_ai.prompt.0.role"):
        return "other" if "embed" in name.lower() else "model"
    return "agent" if "agent_name" in attributes else "unknown" if declared else "other"


def _model(attributes: Attributes, events: Events) -> dict[str, Any]:
    request = attributes.get("gen_ai.input.messages")
    response = attributes.get("gen_ai.output.messages")
    tools = first(attributes, *_TOOLS)
    if request is None or response is None:
        sent, received = _from_events(attributes, events)
        request = (
            request
            or nested(attributes, "llm.input_messages")
            or nested(attributes, "gen_ai.prompt")
            or sent
            or first(attributes, *_INPUT, "input", *_REQUEST)
        )
        response = (
            response
            or nested(attributes, "llm.output_messages")
            or nested(attributes, "gen_ai.completion")
            or received
            or first(attributes, *_OUTPUT, "output", *_RESPONSE)
            or _from_vercel(attributes)
        )
    tools = (
        tools
        or nested(attributes, "llm.tools")
        or nested(attributes, "llm.request.functions")
        or table(attributes.get("model_request_parameters")).get("function_tools")
        or table(first(attributes, "llm.invocation_parameters", "invocation_params")).get("tools")
    )
    fields = model_call(request, response, tools, attributes.get("gen_ai.system_instructions"))
    usage = counted(first(attributes, *_SENT), first(attributes, *_RECEIVED))
    fields["usage"] = usage or usage_in(attributes.get("mlflow.chat.tokenUsage")) or fields["usage"]
    return fields


def _from_events(attributes: Attributes, events: Events) -> tuple[list[Any], list[Any]]:
    """Earlier versions of the GenAI conventions have an event for each message."""
    logged = decoded(attributes.get("events"))
    if type(logged) is list:
        events = [*events, *((str(one.get("event.name")), one) for one in logged)]
    sent, received = [], []
    for name, about in events:
        body = table(about.get("gen_ai.event.content")) or about
        if name == "gen_ai.choice":
            said = decoded(body.get("message"))
            received.append({"content": said} if type(said) is list else said)
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            role, said = name.split(".")[1], decoded(body.get("content"))
            sent.append({"role": role, "tool_call_id": body.get("id"), **body, "content": said})
    return sent, received[:1]


def _from_vercel(attributes: Attributes) -> Any:
    text = first(attributes, "ai.response.text", "ai.response.object")
    calls = attributes.get("ai.response.toolCalls")
    return {"content": text, "toolCalls": calls} if text or calls else None


def _tool(name: str, attributes: Attributes, events: Events) -> dict[str, Any]:
    given, result = first(attributes, *_ARGUMENTS), first(attributes, *_RESULT)
    for event, about in events:
        if event == "gen_ai.tool.message" and given is None:
            given = about.get("content")
        elif event == "gen_ai.choice" and result is None:
            result = about.get("message")
    if result is None:
        result = nested(attributes, "retrieval.documents")
    fields = tool_call(given, result)
    fields["call_id"] = str(decoded(first(attributes, *_CALL_ID)) or fields["call_id"])
    if description := first(attributes, "gen_ai.tool.description", "tool.description"):
        fields["tools"] = (Tool(name, str(description)),)
    return fields
