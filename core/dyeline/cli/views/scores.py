"""The result of `judge` and `experiment`."""

from collections.abc import Callable, Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dyeline.cli.terminal import line
from dyeline.prose import brief
from dyeline.replaying.scoring import BASELINE, Score, Scores

MAX_PROBLEMS = 20


def render(console: Console, scores: Scores) -> None:
    columns = [[one for one in scores.scores if one.variant == name] for name in scores.variants]
    table = Table(box=None, pad_edge=False)
    table.add_column(overflow="fold")
    for name in scores.variants:
        table.add_column(line(name if len(columns) > 1 else "runs"), justify="right")

    def counts(label: str, holds: Callable[[Score], object]) -> None:
        held = [sum(map(bool, map(holds, column))) for column in columns]
        styles = ("red" if n < held[0] else "green" if n > held[0] else "" for n in held)
        table.add_row(
            line(label),
            *(line((f"{n}/{len(columns[0])}", s)) for n, s in zip(held, styles, strict=True)),
        )

    def means(label: str, amount: Callable[[Score], float], form: str) -> None:
        found = [sum(map(amount, column)) / len(column) for column in columns]
        changes = ["", *(f" ({one / found[0] - 1:+.0%})" if found[0] else "" for one in found[1:])]
        table.add_row(
            label, *(format(one, form) + change for one, change in zip(found, changes, strict=True))
        )

    for judge in scores.judges:
        counts(judge, lambda score, judge=judge: score.verdicts[judge].passed)  # type: ignore[misc]
    counts("finished", lambda score: score.status in ("ok", "paused"))
    if len(columns) > 1:
        counts("same as recorded", lambda score: not score.departure)
    means(
        "tokens a run", lambda score: score.usage.input_tokens + score.usage.output_tokens, ",.0f"
    )
    means("seconds a run", lambda score: score.seconds, ".2f")
    console.print(table, end="\n\n")
    problems = [
        text for score in scores.scores for text in _problems(score, judged=bool(scores.judges))
    ]
    for text in problems[:MAX_PROBLEMS]:
        console.print(text)
    if len(problems) > MAX_PROBLEMS:
        console.print(
            f"... and {len(problems) - MAX_PROBLEMS:,} more. --json lists them.", style="dim"
        )


def _problems(score: Score, *, judged: bool) -> Iterator[Text]:
    run = f"{score.run}  " + f"{score.variant}  " * (score.variant != BASELINE), "dim"
    for name, verdict in score.verdicts.items():
        if not verdict.passed:
            word = ("failed ", "red") if verdict.passed is False else ("unknown ", "yellow")
            yield line(run, word, name, f": {brief(verdict.reason)}" * bool(verdict.reason))
    if score.departure and (not judged or score.status not in ("ok", "paused")):
        yield line(run, ("departs ", "yellow"), brief(score.departure))
