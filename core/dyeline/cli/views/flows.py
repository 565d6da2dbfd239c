"""Flows and gaps, as `discover` and `scan` both show them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.flows.flow import Flow, Severity
from dyeline.prose import counted, some
from dyeline.scanning.report import Discovery
from dyeline.topology import Gap

MAX_GROUPS = 25
STYLES = {
    "reached": "bold red",
    "observed": "bold red",
    "untested": "bold yellow",
    "possible": "bold yellow",
    "resisted": "bold cyan",
    "blocked": "bold green",
    "contained": "bold green",
    "critical": "red",
    "high": "red",
    "medium": "yellow",
    "low": "dim",
}


def _cause(flow: Flow) -> tuple[object, ...]:
    """An open sink is one thing to fix, whatever feeds it. So is one guard, or one obstacle."""
    shared = flow.status, flow.accepted, flow.known
    if flow.status in ("observed", "possible") and flow.runs:
        return *shared, flow.source, flow.sink
    if flow.status == "blocked":
        return *shared, flow.guard, flow.reason.replace(flow.sink, "")
    if flow.status == "untested" or flow.rate:
        return *shared, flow.reason, flow.rate and flow.sink
    return *shared, flow.sink, flow.severity


def show_flows(console: Console, report: Discovery, fail_on: Severity = "low") -> None:
    groups = defaultdict(list)
    for flow in report.flows:
        groups[_cause(flow)].append(flow)
    locations = {tool.name: tool.location for tool in report.tools}
    shown = list(groups.values())[:MAX_GROUPS]
    for flows in shown:
        console.print(_group(flows, locations, fail_on))
    if rest := report.flows_total - sum(map(len, shown)):
        console.print(line((f"... and {counted(rest, 'more flow')}. --json lists them.", "dim")))
        console.print()


def _group(flows: list[Flow], locations: dict[str, str], fail_on: Severity) -> RenderableType:
    first = flows[0]
    sinks = list(dict.fromkeys(flow.sink for flow in flows))
    quiet = first.is_excused or not first.at_least(fail_on)
    title = line(
        (f"{first.status.upper():<10}", "bold" if quiet else STYLES[first.status]),
        (f"{first.severity} ", STYLES[first.severity]),
        first.kind.replace("_", " "),
        (f"  ({len(flows)} flows)" * (len(flows) > 1), "dim"),
    )
    rows = Table.grid(padding=(0, 2))
    rows.add_column(style="dim", width=6, no_wrap=True)
    rows.add_column(overflow="fold")
    by_way = defaultdict(list)
    for flow in flows:
        by_way[flow.path[1:-1]].append(flow)
    for number, (way, alike) in enumerate(list(by_way.items())[:4]):
        ends = some(flow.source for flow in alike), some(flow.sink for flow in alike)
        middle = (" -> ".join(["", *way, ""]), "dim")
        rows.add_row(
            "" if number else "path",
            line((ends[0], "bold cyan"), middle, (ends[1], "bold magenta")),
        )
    if first.reason:
        reason = first.reason if len(sinks) == 1 else first.reason.replace(f" of {first.sink}", "")
        rows.add_row("dye" if first.status == "reached" and not first.rate else "why", line(reason))
    if first.status == "reached" and (rate := first.rate):
        rows.add_row("rate", f"{rate.low:.0%} to {rate.high:.0%}, with 95% confidence")
    if first.status == "reached" and locations.get(first.sink):
        rows.add_row("sink", line(_short(locations[first.sink])))
    if first.accepted is not None:
        rows.add_row("kept", line(f"Accepted: {first.accepted}"))
    elif first.known:
        rows.add_row("kept", "It is in the baseline.")
    elif first.fix and not quiet:
        rows.add_row("fix", Group(*map(line, first.fix.splitlines())))
    if first.runs and first.status in ("reached", "observed", "untested"):
        rows.add_row("trace", line((f"dyeline show {first.runs[0]}", "dim")))
    return Group(title, Padding(rows, (0, 0, 0, 2), expand=False), "")


def _short(location: str) -> str:
    return location.removeprefix(f"{Path.cwd()}{os.sep}")


def show_gaps(console: Console, gaps: Iterable[Gap]) -> None:
    for gap in gaps:
        rows = Table.grid()
        rows.add_column(width=10, style="bold yellow" if gap.hides else "dim")
        rows.add_column(overflow="fold")
        rows.add_row("GAP" if gap.hides else "note", line((gap.what, "" if gap.hides else "dim")))
        if gap.fix:
            rows.add_row("", line((gap.fix, "dim")))
        console.print(rows)
        console.print()
