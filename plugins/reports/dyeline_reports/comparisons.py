"""An experiment's variants side by side, and two runs side by side."""

from collections.abc import Iterator
from statistics import fmean

from attrs import frozen

from dyeline import Diff, FindRun, Score, Scores, Step, diff_sync
from dyeline.kit import brief

MAX_DIFFS = 30
FINISHED = ("ok", "paused")


@frozen
class Row:
    label: str
    cells: tuple[str, ...]
    marked: tuple[bool, ...]
    """The cells that differ from the first for the worse, or in a diff at all."""


@frozen
class Problem:
    score: Score
    notes: tuple[str, ...]
    diff: Diff | None


def score_rows(scores: Scores) -> Iterator[Row]:
    columns = [[one for one in scores.scores if one.variant == name] for name in scores.variants]
    held = {
        judge: [sum(one.verdicts[judge].passed is True for one in runs) for runs in columns]
        for judge in scores.judges
    }
    held["finished"] = [sum(one.status in FINISHED for one in runs) for runs in columns]
    if len(columns) > 1:
        held["same as recorded"] = [sum(not one.departure for one in runs) for runs in columns]
    for label, counts in held.items():
        cells = (f"{count} of {len(runs)}" for count, runs in zip(counts, columns, strict=True))
        yield Row(label, tuple(cells), tuple(count < counts[0] for count in counts))
    plain = (False,) * len(columns)
    tokens = (fmean(s.usage.input_tokens + s.usage.output_tokens for s in runs) for runs in columns)
    yield Row("tokens a run", tuple(f"{mean:,.0f}" for mean in tokens), plain)
    seconds = (fmean(one.seconds for one in runs) for runs in columns)
    yield Row("seconds a run", tuple(f"{mean:.2f}" for mean in seconds), plain)


def problems(scores: Scores, find: FindRun) -> list[Problem]:
    """The runs that a judge did not pass, or that departed. The first few come with their diff."""
    found: list[Problem] = []
    for score in scores.scores:
        notes = [
            f"{judge} {'could not tell' if verdict.passed is None else 'failed'}. {verdict.reason}"
            for judge, verdict in score.verdicts.items()
            if not verdict.passed
        ]
        notes += [f"It departs: {score.departure}"] * bool(score.departure)
        if notes:
            wanted = score.departure and len(found) < MAX_DIFFS
            before, after = (find(run) if wanted else None for run in (score.baseline, score.run))
            diff = diff_sync(before, after) if before and after else None
            found.append(Problem(score, tuple(notes), diff))
    return found


def diff_rows(diff: Diff, limit: int) -> Iterator[Row]:
    """Past `limit` calls, only those that differ are kept."""
    calls = [pair for pair in diff.calls if len(diff.calls) <= limit or not pair.same][:limit]
    for pair in calls:
        yield Row("tool", (_call(pair.before), _call(pair.after)), (not pair.same,) * 2)
    if rest := len(diff.calls) - len(calls):
        yield Row("not shown", (f"{rest:,} more calls", ""), (False, False))
    before, after = (
        {
            "output": side.output,
            "status": side.status,
            "model calls": side.model_calls,
            "tokens": side.usage.input_tokens + side.usage.output_tokens,
        }
        for side in (diff.before, diff.after)
    )
    for label, old in before.items():
        yield Row(label, (brief(old), brief(after[label])), (old != after[label],) * 2)


def _call(step: Step | None) -> str:
    if step is None:
        return "no call"
    return f"{step.name} {brief(dict(step.args), 240)}\n→ {brief(step.error or step.result, 240)}"
