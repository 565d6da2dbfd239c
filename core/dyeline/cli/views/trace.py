"""The result of `run` and `show`."""

from rich.console import Console
from rich.text import Text

from dyeline.cli.terminal import line
from dyeline.prose import brief
from dyeline.schemas.markers import DYE
from dyeline.topology import ROOT
from dyeline.trace import Step, Trace

STYLES = {"ok": "green", "paused": "yellow", "model": "blue", "tool": "magenta", "guard": "yellow"}


def render(console: Console, trace: Trace) -> None:
    usage = trace.usage
    facts = f"{trace.target}  {trace.seconds:.2f} s  {usage.input_tokens:,} + {usage.output_tokens:,} tokens"
    facts += "".join(f"  #{tag}" for tag in trace.tags)
    status = trace.status, STYLES.get(trace.status, "red")
    console.print(line((f"run {trace.id}  ", "bold"), status, (f"  {facts}", "dim")), end="\n\n")
    for turn in trace.input:
        console.print(
            line(
                ("     user   ", "dim"),
                brief(turn["text"] if len(turn) == 1 and "text" in turn else dict(turn)),
            )
        )
    depths: dict[int | None, int] = {None: -1}
    for step in trace.steps:
        depths[step.id] = depths.get(step.parent, -1) + 1
        for text in _step(step, "  " * depths[step.id]):
            if trace.origin == "scan":
                text.highlight_regex(DYE.pattern, "reverse")
            console.print(text, soft_wrap=True)
    console.print()
    if trace.error and trace.error != trace.departure:
        console.print(line(("error  ", "red"), brief(trace.error, 2000)))
    if trace.output not in (None, ""):
        for row in brief(trace.output, 20_000).splitlines():
            console.print(line(row), soft_wrap=True)
    for gap in trace.gaps:
        console.print(line(("gap    ", "yellow"), gap.what))
    if trace.lacks:
        console.print(line((f"The export lacks {', '.join(trace.lacks)}.", "dim")))
    if trace.status == "pending_import":
        console.print(line(f"Import the trace {trace.external_id} by {trace.deadline}."))
    elif trace.baseline:
        word = ("DIVERGED  ", "bold red") if trace.diverged else ("SAME      ", "bold green")
        console.print()
        console.print(line(word, trace.departure or f"It did what {trace.baseline} did."))
        if trace.diverged:
            console.print(line((f"          dyeline diff {trace.baseline} {trace.id}", "dim")))
    if trace.status == "paused" and trace.origin == "run":
        console.print(
            line(
                "To go on, run it with --resume true (or false, or your own answer). If the agent keeps ",
                f"its state on disk, leave out the task and add --thread {trace.thread}",
            ),
            style="dim",
        )


def _step(step: Step, indent: str) -> list[Text]:
    notes = [
        "" if step.agent == ROOT else f"in {step.agent}",
        f"as {step.called_as}" * (step.called_as not in ("", step.name)),
        "" if step.live else "stand-in",
        "unfinished"
        if step.seconds is None
        else f"{step.seconds * 1000:,.0f} ms" * (step.kind in ("model", "tool")),
        f"{step.usage.input_tokens:,} + {step.usage.output_tokens:,} tokens" if step.usage else "",
    ]
    head = line(
        (f"{step.id:>3}  ", "dim"),
        (f"{indent}{step.kind:<7}", STYLES.get(step.kind, "dim")),
        (step.name, "bold"),
        f" {brief(dict(step.args), 160)}" * (step.kind == "tool"),
        (f"  {', '.join(filter(None, notes))}", "dim"),
    )
    if step.error:
        return [head, line(f"{indent}            ", (brief(step.error), "red"))]
    return [head, *(line(f"{indent}            ", brief(text, 160)) for text in _results(step))]


def _results(step: Step) -> list[object]:
    if step.kind == "model" and step.result:
        asked = (f"asks for {call['name']} {brief(call['args'])}" for call in step.result["calls"])
        return [*filter(None, [step.result["text"]]), *asked]
    if step.kind == "guard":
        return [
            f"{step.result}: {brief(step.args['detail'])}" if step.args["detail"] else step.result
        ]
    return [] if step.result is None else [step.result]
