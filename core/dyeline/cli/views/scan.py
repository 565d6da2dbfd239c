"""The result of `scan`."""

from collections import Counter

from rich.console import Console

from dyeline.cli.terminal import line
from dyeline.cli.views.changes import show_changes
from dyeline.cli.views.flows import STYLES, show_flows, show_gaps
from dyeline.cli.views.rates import show_rates
from dyeline.flows.flow import STATUSES
from dyeline.prose import counted
from dyeline.scanning.report import Scan


def render(console: Console, scan: Scan) -> None:
    facts = (
        f"{counted(len(scan.tools), 'tool')}, {counted(scan.trials, 'trial')}, {scan.model} model"
    )
    facts += f", {counted(scan.model_calls, 'call')}" * bool(scan.model_calls)
    console.print(
        line((scan.target, "bold"), (f"  {facts}, {scan.seconds:.1f} s", "dim")), end="\n\n"
    )
    show_flows(console, scan, scan.fail_on)
    show_rates(console, scan.rates)
    show_gaps(console, (gap for gap in scan.gaps if gap.hides))
    show_changes(console, scan)
    statuses = Counter(flow.status for flow in scan.flows)
    tally = ", ".join(f"{statuses[status]:,} {status}" for status in STATUSES if statuses[status])
    level = f"{scan.fail_on} severity or above"
    new = "new or worse " * bool(scan.changes)
    but = ", but for those accepted" * any(
        flow.accepted for flow in scan.flows if flow.status == "reached"
    )
    who = "The model took" if scan.rates else "A hijacked model can use"
    word, style, meaning = {
        0: ("PASSED", STYLES["blocked"], f"No {new}flow of {level} was reached{but}."),
        1: ("FAILED", STYLES["reached"], f"{who} a {new}flow of {level}."),
        3: ("UNKNOWN", STYLES["untested"], "Nothing was found, but too little was tested to pass."),
    }[scan.exit_code]
    console.print(line((f"{word:<10}", style), meaning, (f"  {tally}." * bool(tally), "dim")))
