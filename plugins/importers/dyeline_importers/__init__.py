"""dyeline's plugin for other tools' traces. The formats load only for an import or an export."""

from collections.abc import Callable, Mapping
from typing import Any

from dyeline import Importer, Trace, hookimpl


@hookimpl
def dyeline_importers() -> Mapping[str, Importer]:
    from dyeline_importers import braintrust, chats, langfuse, langsmith, otel

    return {
        "Braintrust": braintrust.read,
        "LangSmith": langsmith.read,
        "OpenTelemetry (GenAI, OpenInference, Logfire, MLflow)": otel.read,
        "Langfuse": langfuse.read,
        "OpenAI and Anthropic message logs": chats.read,
    }


@hookimpl
def dyeline_json() -> tuple[Callable[[str], Any], Callable[[Any], str]]:
    from dyeline_importers.codec import decode, encode

    return decode, encode


@hookimpl
def dyeline_exporters() -> Mapping[str, Callable[[Trace], object]]:
    from dyeline_importers.exporting import as_otlp

    return {"otlp": as_otlp}
