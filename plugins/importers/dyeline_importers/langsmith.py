"""LangSmith's runs: whole, as a tree, or as the `post` and `patch` that its SDK sends."""

from collections.abc import Iterable, Iterator
from typing import Any

from dyeline import Span
from dyeline_importers.calls import content, kind_of, model_call
from dyeline_importers.fields import first, moment, table, usage_in


def read(record: Any) -> Iterable[Span] | None:
    if type(record) is not dict or first(record, "id", "run_id") is None:
        return None
    is_patch = "dotted_order" in record or record.keys() >= {"trace_id", "outputs", "end_time"}
    return _spans(record, "", "") if "run_type" in record or is_patch else None


def _spans(run: dict[str, Any], trace: str, parent: str) -> Iterator[Span]:
    own, parent = str(first(run, "id", "run_id")), str(run.get("parent_run_id") or parent)
    # Each part of a dotted order is a time, a "Z" and a run's id, from the root down.
    root = str(run.get("dotted_order") or "").partition(".")[0].partition("Z")[2]
    trace = str(run.get("trace_id") or trace or root or parent or own)
    kind, extra = kind_of(run.get("run_type")), table(run.get("extra"))
    options, about = table(extra.get("invocation_params")), table(extra.get("metadata"))
    tools, outputs, name = first(options, "tools", "functions"), run.get("outputs"), run.get("name")
    fields = content(kind, run.get("inputs"), outputs, root=not parent, tools=tools)
    if kind == "unknown":  # a patch does not say what kind of run it ends
        fields, name = model_call(run.get("inputs"), outputs, tools) | fields, None
    elif kind == "model":
        name = about.get("ls_model_name") or first(options, "model", "model_name") or name
        fields["usage"] = usage_in(run, about.get("usage_metadata")) or fields["usage"]
    elif kind == "tool":
        fields["call_id"] = fields["call_id"] or str(extra.get("tool_call_id") or "")
    if error := run.get("error"):
        fields["error"] = str(error).partition("\n")[0].partition("Traceback (")[0] or "Error"
    times = moment(run.get("start_time")), moment(run.get("end_time"))
    yield Span(trace, own, parent, kind, str(name or ""), *times, **fields)
    for child in run.get("child_runs") or ():
        yield from _spans(child, trace, own)
