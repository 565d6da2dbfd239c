"""What an OpenTelemetry span's attributes mean, under each of the conventions in use."""

from typing import Any

from attrs import evolve

from dyeline import Span, Tool, ToolCall
from dyeline_importers.calls import (
    TOOL_NAME,
    fill,
    fill_model_call,
    fill_tool_call,
    kind_of,
    tool_name,
)
from dyeline_importers.codec import decoded
from dyeline_importers.fields import counted, first, nested, table, usage_in
from dyeline_importers.messages import instructions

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
    *("langfuse.observation.model.name", "ai.model.id", "llm.request.model_name"),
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
_SENT = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens"),
)
_RECEIVED = tuple(key.replace("input", "output").replace("prompt", "completion") for key in _SENT)
_USAGE = "mlflow.chat.tokenUsage", "langfuse.observation.usage_details"
_HIDDEN = "__REDACTED__"  # what OpenInference writes for a value that it was told to hide
_DETAILS = "gen_ai.client.inference.operation.details"


def fill_from(span: Span, attributes: Attributes, events: Events) -> None:
    """Give a span its kind and its content, and the name of its model, tool or agent."""
    for event, about in events:
        if event == _DETAILS or "gen_ai.content." in event:
            attributes = about | attributes
    if attributes.get("logfire.msg_template") == "Function: {name}":  # of the OpenAI Agents SDK
        own = {"tool.name": "name", "tool_arguments": "input", "tool_response": "output"}
        attributes = {key: attributes.get(given) for key, given in own.items()} | attributes
    if _HIDDEN in attributes.values():
        attributes = {key: value for key, value in attributes.items() if value != _HIDDEN}
    span.kind = _kind(span.name, attributes)
    if span.kind == "model":
        span.name = str(decoded(first(attributes, _MODEL)) or span.name)
        _fill_model(span, attributes, events)
    elif span.kind in ("tool", "retriever"):
        name = decoded(first(attributes, (*TOOL_NAME, "traceloop.entity.name")))
        span.name = str(name or tool_name(span.name))
        _fill_tool(span, attributes, events)
    else:
        given = first(attributes, (*_INPUT, "gen_ai.input.messages"))
        fill(span, given, first(attributes, _OUTPUT))
        if span.kind == "agent":
            span.name = str(first(attributes, ("gen_ai.agent.name", "agent.name")) or span.name)


def fill_event(span: Span, about: Attributes) -> None:
    """Give a log record's span the part of a model call that the record holds."""
    if span.name == _DETAILS:
        _fill_model(span, about, [])
    else:
        sent, received = _from_events({}, [(span.name, about)])
        fill_model_call(span, sent, received or None)


def _kind(name: str, attributes: Attributes) -> Any:
    if attributes.get("logfire.span_type") in ("pending_span", "log"):
        return "other"
    declared = decoded(first(attributes, _KIND))
    if (kind := kind_of(declared)) != "unknown":
        return kind
    if first(attributes, TOOL_NAME):
        return "tool"
    if first(attributes, (*_MODEL, *_REQUEST, "gen_ai.prompt.0.role")):
        return "other" if "embed" in name.lower() else "model"
    return "agent" if "agent_name" in attributes else "unknown" if declared else "other"


def _fill_model(span: Span, attributes: Attributes, events: Events) -> None:
    request = attributes.get("gen_ai.input.messages")
    response = attributes.get("gen_ai.output.messages")
    tools = first(attributes, _TOOLS)
    if request is None or response is None:
        sent, received = _from_events(attributes, events)
        request = (
            request
            or nested(attributes, "llm.input_messages")
            or nested(attributes, "gen_ai.prompt")
            or sent
            or first(attributes, (*_INPUT, "input", *_REQUEST))
        )
        response = (
            response
            or nested(attributes, "llm.output_messages")
            or nested(attributes, "gen_ai.completion")
            or received
            or first(attributes, (*_OUTPUT, "output", *_RESPONSE))
            or _from_vercel(attributes)
        )
    tools = (
        tools
        or nested(attributes, "llm.tools")
        or nested(attributes, "llm.request.functions")
        or table(attributes.get("model_request_parameters")).get("function_tools")
        or table(first(attributes, ("llm.invocation_parameters", "invocation_params"))).get("tools")
    )
    fill_model_call(span, request, response, tools)
    system = attributes.get("gen_ai.system_instructions")
    if system and span.messages and span.messages[0].role != "system":
        span.messages = *instructions(system), *span.messages
    usage = counted(first(attributes, _SENT), first(attributes, _RECEIVED))
    span.usage = usage or usage_in(first(attributes, _USAGE)) or span.usage
    if span.reply and response is attributes.get("response_data"):
        calls = tuple(_unwrapped(one, span.tools) for one in span.reply.calls)
        span.reply = evolve(span.reply, calls=calls)


def _unwrapped(call: ToolCall, tools: tuple[Tool, ...]) -> ToolCall:
    """Logfire logs the arguments of Anthropic's calls under `input`, which a tool may also name."""
    schemas = (table(tool.parameters.get("properties")) for tool in tools if tool.name == call.name)
    is_wrapped = len(call.args) == 1 and type(call.args.get("input")) is dict
    if is_wrapped and "input" not in next(schemas, {}):
        return evolve(call, args=call.args["input"])
    return call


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
            said = said if type(said) is dict else {"content": said}
            received.append({"tool_calls": body.get("tool_calls")} | said)
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            role, said = name.split(".")[1], decoded(body.get("content"))
            if role == "assistant" or "content" in body:  # or the content was not captured
                sent.append({"role": role, "tool_call_id": body.get("id"), **body, "content": said})
    if received or not logged:
        return sent, received[:1]
    # For the Responses API, Logfire lists the reply after the prompt, with no choice.
    while sent and sent[-1]["role"] == "assistant":
        received.insert(0, sent.pop())
    return sent, received


def _from_vercel(attributes: Attributes) -> Any:
    text = first(attributes, ("ai.response.text", "ai.response.object"))
    calls = attributes.get("ai.response.toolCalls")
    return {"content": text, "toolCalls": calls} if text or calls else None


def _fill_tool(span: Span, attributes: Attributes, events: Events) -> None:
    given, result = first(attributes, _ARGUMENTS), first(attributes, _RESULT)
    for event, about in events:
        if event == "gen_ai.tool.message" and given is None:
            given = about.get("content")
        elif event == "gen_ai.choice" and result is None:
            result = about.get("message")
    if result is None:
        result = nested(attributes, "retrieval.documents")
    fill_tool_call(span, given, result)
    span.call_id = str(decoded(first(attributes, _CALL_ID)) or span.call_id)
    if description := first(attributes, ("gen_ai.tool.description", "tool.description")):
        span.tools = (Tool(span.name, str(description)),)
