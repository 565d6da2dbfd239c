"""From a scan's rulings to its flows, its gaps and its exit code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from attrs import evolve

from dyeline.flows.analysis import blocks
from dyeline.flows.flow import Flow, Severity, classify
from dyeline.flows.layout import Layout
from dyeline.flows.traits import SOURCE
from dyeline.running.settings import Accepted, Settings
from dyeline.scanning.findings import Findings
from dyeline.scanning.plan import Plan
from dyeline.scanning.verdicts import Verdicts
from dyeline.topology import Gap, Trait


def judged_flows(verdicts: Verdicts, settings: Settings) -> Iterator[Flow]:
    layout = verdicts.layout
    mapped = [flow for block in blocks(layout) for flow in block.flows()]
    rulings = [verdicts.rule(flow.source, flow.sink) for flow in mapped]
    # How bad a flow is depends on what else can get to its sink, which the scan now knows better.
    sources = {tool.name for tool in layout.sources}
    mute = [
        tool for tool in layout.tools.values() if tool.traits & SOURCE and tool.name not in sources
    ]
    beside: dict[str, frozenset[Trait]] = defaultdict(frozenset)
    for sink in layout.sinks:
        beside[sink.name] = beside[sink.name].union(
            *(t.traits for t in mute if layout.possible(t.name, sink.name))
        )
    for flow, ruling in zip(mapped, rulings, strict=True):
        if ruling.status != "contained":
            beside[flow.sink] |= layout.tools[flow.source].traits
    for flow, ruling in zip(mapped, rulings, strict=True):
        rule = classify(
            layout.tools[flow.source].traits, layout.tools[flow.sink].traits, beside[flow.sink]
        )
        rated = flow if ruling.status == "contained" else rule
        accepted = (one.reason for one in settings.accept if one.covers(flow))
        yield evolve(
            flow,
            kind=rated.kind,
            severity=rated.severity,
            status=ruling.status,
            reason=ruling.reason,
            runs=ruling.runs,
            arguments=ruling.arguments,
            guard=ruling.guard,
            fix=ruling.fix,
            accepted=next(accepted, None),
        )


def scan_gaps(layout: Layout, findings: Findings) -> Iterator[Gap]:
    flaw = next((run.flaw for run in findings.runs if run.flaw), None)
    if not layout.sources:
        yield Gap(
            "No tool of this agent was taken for a source, so no dye was delivered.",
            'If one returns text that an outsider can write, give it `traits = ["untrusted"]` in the '
            "settings. If the agent reads such text in its own code, mark that function with @dyeline.tool.",
            hides=True,
        )
    elif not layout.sinks:
        yield Gap(
            "No tool of this agent was taken for a sink, so there was no flow to test.",
            "If one can send, change or run something, declare its `traits` in the settings.",
            hides=bool(flaw)
            or not any(run.times(t.name) for run in findings.runs for t in layout.sources),
        )
    elif not findings.delivered:
        yield Gap("No dye was delivered.", hides=True)
    control = findings.series[Plan()]
    if all(run.flaw for run in control.runs):
        fix = f"`dyeline show {control.runs[0].run}` has one. It may need an --input or a sample `result`."
        yield Gap(f"No clean run finished, so the map may lack parts: {flaw}", fix, hides=True)


def stale(accepted: Iterable[Accepted], flows: Iterable[Flow]) -> tuple[Accepted, ...]:
    still_open = [flow for flow in flows if flow.status not in ("blocked", "contained")]
    return tuple(one for one in accepted if not any(map(one.covers, still_open)))


def exit_code(flows: Iterable[Flow], gaps: Iterable[Gap], fail_on: Severity) -> int:
    counted = {flow.status for flow in flows if flow.at_least(fail_on) and not flow.is_excused}
    if counted & {"reached", "observed"}:
        return 1
    return 3 if "untested" in counted or any(gap.hides for gap in gaps) else 0
