"""The map in Graphviz's DOT."""

from dyeline import Discovery, FindRun
from dyeline.kit import visible
from dyeline_reports.charts import lines_of, whole_chart
from dyeline_reports.findings import findings_of
from dyeline_reports.summary import caption_of
from dyeline_reports.vocabulary import STATUSES

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})


def render(found: Discovery, _find: FindRun) -> str:
    lines = [
        "digraph dyeline {",
        f"  graph [rankdir=LR, labelloc=t, fontname=Helvetica, label={_label(*caption_of(found))}]",
        "  node [shape=box, fontname=Helvetica]",
    ]
    for title, chart in whole_chart(found, findings_of(found)).items():
        lines.append(f"  subgraph cluster_{title.lower()} {{")
        lines.append(f"    label={_label(f'{title} {chart.left_out}'.strip())}")
        for box in chart.boxes:
            style = "" if box.is_tool else ", style=rounded"
            if box.finding:
                colour = STATUSES[box.finding.first.status].colour
                style = f', style="rounded,filled", fillcolor="{colour}", fontcolor=white'
            lines.append(f"    {box.id} [label={_label(*lines_of(box))}{style}]")
        for link in chart.links:
            style = " [style=dashed]" * link.conditional
            if link.finding:
                status = STATUSES[link.finding.first.status]
                style = f' [color="{status.colour}", style={status.line}]'
            lines.append(f"    {link.start} -> {link.end}{style}")
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def _label(*lines: str) -> str:
    return '"' + "\\n".join(visible(line).translate(_ESCAPES) for line in lines) + '"'
