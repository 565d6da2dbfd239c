"""The result of `audit`."""

from collections import Counter

from rich.console import Console

from dyeline.auditing.verbs import Audit
from dyeline.cli.terminal import line
from dyeline.cli.views.flows import STYLES, show_flows, show_gaps
from dyeline.prose import counted, some


def render(console: Console, audit: Audit) -> None:
    facts = f"  {counted(len(audit.tools), 'tool')}, in {some(node.id for node in audit.nodes)}"
    console.print(line((counted(audit.runs, "run"), "bold"), (facts, "dim")), end="\n\n")
    show_flows(console, audit, audit.fail_on)
    show_gaps(console, audit.gaps)
    statuses = Counter(flow.status for flow in audit.flows)
    tally = f"  {statuses['observed']:,} observed, {statuses['possible']:,} possible."
    level = f"{audit.fail_on} severity or above"
    word, style, meaning = {
        0: ("PASSED", STYLES["blocked"], f"No flow of {level} was observed."),
        1: ("FAILED", STYLES["observed"], f"A value took a flow of {level}."),
        3: ("UNKNOWN", STYLES["untested"], "Nothing was found, but the runs hold too little."),
    }[audit.exit_code]
    console.print(line((f"{word:<10}", style), meaning, (tally, "dim")))
