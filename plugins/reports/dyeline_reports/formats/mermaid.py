"""The map as a Mermaid flowchart."""

import re

from dyeline import Discovery, FindRun
from dyeline.kit import visible
from dyeline_reports.charts import lines_of, whole_chart
from dyeline_reports.findings import findings_of
from dyeline_reports.summary import caption_of
from dyeline_reports.vocabulary import STATUSES

_ARROWS = {"bold": "==>", "solid": "-->", "dashed": "-.->", "dotted": "-.->"}


def render(found: Discovery, _find: FindRun) -> str:
    lines = ["flowchart LR", f"  verdict[{_label(*caption_of(found))}]"]
    colours: list[str | None] = []
    for title, chart in whole_chart(found, findings_of(found)).items():
        lines.append(f"  subgraph {title.lower()}[{_label(f'{title} {chart.left_out}'.strip())}]")
        for box in chart.boxes:
            label = _label(*lines_of(box))
            style = f":::{box.finding.first.status}" if box.finding else ""
            lines.append(f"    {box.id}{f'[{label}]' if box.is_tool else f'({label})'}{style}")
        for link in chart.links:
            status = link.finding and STATUSES[link.finding.first.status]
            arrow = _ARROWS[status.line if status else "dashed" if link.conditional else "solid"]
            lines.append(f"    {link.start} {arrow} {link.end}")
            colours.append(status.colour if status else None)
        lines.append("  end")
    for colour in dict.fromkeys(filter(None, colours)):
        numbers = ",".join(str(number) for number, one in enumerate(colours) if one == colour)
        lines.append(f"  linkStyle {numbers} stroke:{colour},stroke-opacity:1")
    lines += [f"  classDef {name} fill:{one.colour},color:white" for name, one in STATUSES.items()]
    return "\n".join(lines) + "\n"


def _label(*lines: str) -> str:
    """Whatever could be Mermaid, Markdown or HTML becomes an entity."""
    marks = re.compile(r"[^\w ,.?✕✓○]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")
    return '"' + "<br>".join(marks.sub(lambda m: f"#{ord(m[0])};", visible(x)) for x in lines) + '"'
