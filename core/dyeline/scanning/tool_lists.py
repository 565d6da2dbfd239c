"""`discover` on a file of tools, as an MCP server lists them."""

from pathlib import Path
from typing import Any

from dyeline.errors import DyelineError
from dyeline.flows.analysis import possible_flows
from dyeline.flows.atlas import Atlas
from dyeline.flows.layout import Layout
from dyeline.flows.traits import from_annotations
from dyeline.running.settings import Settings
from dyeline.scanning.report import Discovery
from dyeline.store.files import check_depth
from dyeline.store.records import records
from dyeline.topology import ROOT, Tool


def discover_list(file: str, settings: Settings) -> Discovery:
    """The flows of one agent that holds all the tools."""
    declared = {name: one.traits for name, one in settings.tools.items() if one.traits is not None}
    atlas = Atlas(declared)
    for line, record in records(Path(file)):
        try:
            check_depth([record])
            for number, listed in enumerate(_listed(record), 1):
                atlas.know(_tool(listed, number), ROOT)
        except ValueError as error:
            raise DyelineError(f"{file}, line {line}: {error}.") from error
    if not (found := atlas.topology()).tools:
        raise DyelineError(
            f"{file} lists no tool. Save the result of an MCP server's `tools/list`."
        )
    flows, total = possible_flows(Layout(found))
    return Discovery(file, (ROOT,), found.nodes, found.edges, found.tools, (), tuple(flows), total)


def _listed(record: Any) -> list[Any]:
    match record:
        case [*tools] | {"tools": [*tools]}:
            return tools
        case {"result": inner} | {"data": inner}:
            return _listed(inner)
        case {"name": str()}:
            return [record]
    raise ValueError('this is not a list of tools, such as {"tools": [{"name": "search"}]}')


def _tool(listed: Any, number: int) -> Tool:
    match listed:
        case {"function": {"name": str()} as inner}:
            return _tool(inner, number)
        case {"name": str(name)} if name:
            schema = (
                listed.get("inputSchema") or listed.get("input_schema") or listed.get("parameters")
            )
            schema, hints = schema or {}, listed.get("annotations") or {}
            if type(schema) is type(hints) is dict and type(schema.get("properties") or {}) is dict:
                text = listed.get("description") or listed.get("title") or hints.get("title") or ""
                # With an origin, a second tool of the same name adds its traits.
                return Tool(name, str(text), schema, traits=from_annotations(hints), origin=listed)
            raise ValueError(f"the schema and the annotations of {name} must be objects")
    raise ValueError(f"tool {number} has no name")
