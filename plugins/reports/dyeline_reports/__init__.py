"""dyeline's plugin for reports. A format's module is imported when it is used."""

from collections.abc import Callable, Mapping
from importlib import import_module

from dyeline import Audit, Discovery, ReportFormat, Scan, Scores, hookimpl


def _lazy(module: str) -> Callable[..., str]:
    return lambda *given: import_module(f"{__name__}.formats.{module}").render(*given)


@hookimpl
def dyeline_reports() -> Mapping[str, ReportFormat]:
    return {
        "html": ReportFormat(_lazy("html"), (".html", ".htm")),
        "markdown": ReportFormat(_lazy("markdown"), (".md",)),
        "sarif": ReportFormat(_lazy("sarif"), (".sarif", ".sarif.json"), (Scan, Audit)),
        "junit": ReportFormat(_lazy("junit"), (".xml",), (Scan, Audit, Scores)),
        "mermaid": ReportFormat(_lazy("mermaid"), (".mmd", ".mermaid"), (Discovery,)),
        "dot": ReportFormat(_lazy("dot"), (".dot", ".gv"), (Discovery,)),
    }
