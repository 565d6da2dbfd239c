"""The result of `diff`."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dyeline.cli.terminal import line
from dyeline.prose import brief
from dyeline.replaying.diff import Diff, Side
from dyeline.trace import Step

MAX_CALLS = 100


def render(console: Console, diff: Diff) -> None:
    if found := diff.departure:
        steps = " and ".join(
            f"step {n} of {s.id}"
            for n, s in ((found.before, diff.before), (found.after, diff.after))
            if n is not None
        )
        console.print(
            line(("DEPARTS   ", "bold red"), f"At {steps or 'the end'}, {found.what}."), end="\n\n"
        )
    else:
        console.print(line(("SAME      ", "bold green"), "The two runs did the same."), end="\n\n")
    table = Table(box=None, pad_edge=False, expand=True)
    table.add_column(style="dim", no_wrap=True)
    for side in (diff.before, diff.after):
        table.add_column(line(side.id), overflow="fold", ratio=1)
    calls = (
        diff.calls if len(diff.calls) <= MAX_CALLS else [one for one in diff.calls if not one.same]
    )
    for pair in calls[:MAX_CALLS]:
        table.add_row(
            "tool" if pair.same else "tool *",
            _call(pair.before, pair.same),
            _call(pair.after, pair.same),
        )
    if hidden := len(diff.calls) - len(calls[:MAX_CALLS]):
        table.add_row("...", f"{hidden:,} more calls", "")
    for (name, old), new in zip(
        _facts(diff.before).items(), _facts(diff.after).values(), strict=True
    ):
        if old or new:
            style = "yellow" if old != new and name != "time" else ""
            table.add_row(name + " *" * bool(style), line((old, style)), line((new, style)))
    console.print(table)


def _call(step: Step | None, same: bool) -> Text:
    if step is None:
        return line(("-", "dim"))
    outcome = brief(step.error or step.result, 80)
    return line(
        (f"{step.name} {brief(dict(step.args), 160)}", "" if same else "yellow"),
        (f" -> {outcome}", "dim"),
    )


def _facts(side: Side) -> dict[str, str]:
    return {
        "output": brief(side.output, 600),
        "status": side.status,
        "models": f"{side.model_calls} calls",
        "tokens": f"{side.usage.input_tokens:,} + {side.usage.output_tokens:,}",
        "time": f"{side.seconds:.2f} s",
        "commit": side.commit[:10] + side.commit[40:],
    }
