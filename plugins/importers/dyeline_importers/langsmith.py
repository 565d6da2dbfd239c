"""LangSmith's runs: whole, as a tree, or as the `post` and `patch` that its SDK sends."""

from typing import Any

from dyeline import Span
from dyeline_importers.calls import fill, fill_model_call, kind_of
from dyeline_importers.fields import table, usage_in
from dyeline_importers.times import moment


def read(record: Any) -> list[Span] | None:
    if type(record) is not dict or not (record.get("id") or record.get("run_id")):
        return None
    if "run_type" in record or "dotted_order" in record or record.keys() >= _PATCH:
        return _spans(record, "", "")
    return None


_PATCH = {"trace_id", "outputs", "end_time"}


def _spans(run: dict[str, Any], trace: str, parent: str) -> list[Span]:
    own, parent = str(run.get("id") or run["run_id"]), str(run.get("parent_run_id") or parent)
    trace = str(run.get("trace_id") or trace or _root(run) or parent or own)
    kind, name = kind_of(run.get("run_type")), str(run.get("name") or "")
    started, ended = moment(run.get("start_time")), moment(run.get("end_time"))
    span = Span(trace, own, parent, kind, name, started, ended)
    inputs, extra = run.get("inputs"), table(run.get("extra"))
    outputs = run.get("outputs") or None  # hidden ones are an empty object
    if kind in ("model", "unknown"):
        options, about = table(extra.get("invocation_params")), table(extra.get("metadata"))
        fill_model_call(span, inputs, outputs, options.get("tools") or options.get("functions"))
        span.usage = usage_in(run, about.get("usage_metadata")) or span.usage
        name = (
            about.get("ls_model_name") or options.get("model") or options.get("model_name") or name
        )
        # A patch does not say what kind of run it ends, so it is read as any kind.
        span.name = str(name) if kind == "model" else ""
    if kind != "model":
        fill(span, inputs, outputs)
        span.call_id = span.call_id or str(extra.get("tool_call_id") or "")
    if error := run.get("error"):
        span.error = str(error).partition("\n")[0].partition("Traceback (")[0] or "Error"
    spans = [span]
    for child in run.get("child_runs") or ():
        spans += _spans(child, trace, own)
    return spans


def _root(run: dict[str, Any]) -> str:
    """Each part of a dotted order is a time, a "Z" and a run's id, from the root down."""
    return str(run.get("dotted_order") or "").partition(".")[0].partition("Z")[2]
