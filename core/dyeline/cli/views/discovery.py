"""The result of `discover`."""

from collections import defaultdict

from rich.console import Console
from rich.table import Table

from dyeline.cli.terminal import line
from dyeline.cli.views.flows import show_flows, show_gaps
from dyeline.prose import counted, some
from dyeline.scanning.report import Discovery

MAX_ROWS = 60


def render(console: Console, found: Discovery) -> None:
    console.print(
        line((found.target, "bold"), (f"  starts at {some(found.entry)}", "dim")), end="\n\n"
    )
    for table, count in (_nodes(found), _tools(found)):
        console.print(table)
        console.print(f"... and {count - MAX_ROWS:,} more\n" * (count > MAX_ROWS), style="dim")
    show_flows(console, found)
    show_gaps(console, found.gaps)
    console.print(f"{counted(found.flows_total, 'possible flow')}. `dyeline scan` tests them.")


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def _nodes(found: Discovery) -> tuple[Table, int]:
    onward, tools = defaultdict(list), defaultdict(list)
    for edge in found.edges:
        if edge.kind == "uses_tool":
            tools[edge.source].append(edge.target)
        elif edge.kind == "delegates_to" and edge.source != edge.target:
            label = (
                f" if {edge.branch_label}" if edge.branch_label not in (None, edge.target) else "?"
            )
            onward[edge.source].append(edge.target + label * edge.conditional)
    table = _table("node", "role", "next", "tools", "reads", "writes")
    nodes = [node for node in found.nodes if node.role != "state"]
    for node in nodes[:MAX_ROWS]:
        keys = ("?" if keys is None else some(keys) for keys in (node.reads, node.writes))
        cells = node.role, some(onward[node.id]), some(tools[node.id]), *keys
        table.add_row(line((node.id, "bold")), *map(line, cells))
    return table, len(nodes)


def _tools(found: Discovery) -> tuple[Table, int]:
    table = _table("tool", "traits")
    for tool in found.tools[:MAX_ROWS]:
        kind = "" if tool.kind == "function" else f" ({tool.kind})"
        table.add_row(
            line((tool.name, "bold"), (kind, "dim")), line(", ".join(sorted(tool.traits)) or "none")
        )
    return table, len(found.tools)
