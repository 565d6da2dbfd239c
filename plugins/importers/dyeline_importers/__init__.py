"""dyeline's plugin for other tools' traces. The formats load only for an import or an export."""

from collections.abc import Callable, Mapping

from dyeline import Importer, Trace, hookimpl


@hookimpl
def dyeline_importers() -> Mapping[str, Importer]:
    from dyeline_importers import braintrust, chats, langfuse, langsmith, otel

    return {
        "OpenTelemetry (GenAI, OpenInference, Logfire, MLflow)": otel.read,
        "Langfuse": langfuse.read,
        "LangSmith": langsmith.read,
        "Braintrust": braintrust.read,
        "OpenAI and Anthropic message logs": chats.read,
    }


@hookimpl
def dyeline_exporters() -> Mapping[str, Callable[[Trace], object]]:
    from dyeline_importers.exporting import as_otlp

    return {"otlp": as_otlp}
