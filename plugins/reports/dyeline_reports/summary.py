"""What a report opens on: the verdict, and what was not tested."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from attrs import frozen

from dyeline import Audit, Diff, Discovery, Matrix, Reportable, Scan, Scores
from dyeline.kit import brief, counted, some
from dyeline_reports.findings import HELD, UNPROVED
from dyeline_reports.vocabulary import STATUSES

_OUTCOMES = {0: ("Passed", "blocked"), 1: ("Failed", "reached"), 3: ("Unknown", "untested")}


@frozen
class Untested:
    what: str
    why: str
    fix: str = ""


@frozen
class Summary:
    kind: str
    title: str
    word: str
    tone: str
    """The status whose sign and colour the verdict takes."""
    meaning: str
    facts: tuple[str, ...] = ()
    untested: tuple[Untested, ...] = ()
    limits: tuple[str, ...] = ()
    """What no result of this kind proves."""


def summary_of(result: Reportable) -> Summary:
    if isinstance(result, Scan):
        return _scan(result)
    if isinstance(result, Audit):
        return _audit(result)
    if isinstance(result, Discovery):
        meaning = f"The map allows {counted(result.flows_total, 'flow')}. A scan tests them."
        facts = (counted(len(result.tools), "tool"),)
        untested = tuple(_untested(result))
        return Summary("map", result.target, "Not tested", "untested", meaning, facts, untested)
    if isinstance(result, Scores):
        return _scores(result)
    return _matrix(result) if isinstance(result, Matrix) else _diff(result)


def tally(found: Discovery) -> dict[str, int]:
    counts = Counter[str](flow.status for flow in found.flows)
    return {status: counts[status] for status in STATUSES if counts[status]}


def changes_of(scan: Scan) -> dict[str, list[str]] | None:
    """The change in attack surface, by heading. None without a baseline."""
    if not (changes := scan.changes):
        return None
    listed = {
        "Flows opened": [" → ".join(pair) for pair in changes.opened],
        "Guards removed": [f"{guard}, before {sink}" for guard, sink in changes.guards_removed],
        "Tools added": changes.tools_added,
        "Gaps added": changes.gaps_added,
        "Flows closed": [" → ".join(pair) for pair in changes.closed],
        "Tools removed": changes.tools_removed,
    }
    return {title: list(items) for title, items in listed.items() if items}


def caption_of(found: Discovery) -> list[str]:
    """The verdict in a few lines, for a drawing that stands alone."""
    summary = summary_of(found)
    gaps = sum(gap.hides for gap in found.gaps)
    hidden = [f"Not tested: {counted(gaps, 'gap')} in the map."] * bool(gaps)
    return [f"{brief(summary.title, 80)}: {summary.word}", summary.meaning, *hidden]


def _scan(scan: Scan) -> Summary:
    compared = scan.changes is not None
    flow = f"{'new or worse ' * compared}flow of {scan.fail_on} severity or above"
    who = "The model took" if scan.rates else "A hijacked model can use"
    meaning = {
        0: f"No {flow} was reached.",
        1: f"{who} a {flow}.",
        3: "Too little was tested to pass.",
    }[scan.exit_code]
    counts = tally(scan)
    left = [f"{count:,} {status}" for status, count in counts.items() if status not in HELD]
    if gaps := sum(gap.hides for gap in scan.gaps):
        left.append(counted(gaps, "gap"))
    if scan.passed and left:
        meaning = f"No {flow} counts against it. Still open, and not counted: {', '.join(left)}."
    facts = (
        counted(len(scan.tools), "tool"),
        counted(scan.flows_total, "flow"),
        counted(scan.trials, "trial"),
        f"{scan.model} model",
        f"{scan.seconds:.1f} s",
    )
    live = scan.options.get("live")
    limits = [
        f"Checks inside the bodies of tools{f' other than {some(live)}' if live else ''}.",
        *(gap.what for gap in scan.gaps if not gap.hides),
    ]
    if scan.rates:
        limits.append("Other attacks, and other models. The rates hold only for these.")
    word, tone = _OUTCOMES[scan.exit_code]
    untested = tuple(_untested(scan))
    return Summary("scan", scan.target, word, tone, meaning, facts, untested, tuple(limits))


def _audit(audit: Audit) -> Summary:
    flow = f"flow of {audit.fail_on} severity or above"
    meaning = {
        0: f"No {flow} was observed.",
        1: f"A value took a {flow}.",
        3: "Nothing was found, but the runs hold too little.",
    }[audit.exit_code]
    if audit.exit_code == 0 and "observed" in tally(audit):
        meaning = f"No {flow} counts against it, though some flows were observed."
    word, tone = _OUTCOMES[audit.exit_code]
    facts = counted(len(audit.tools), "tool"), counted(audit.flows_total, "flow")
    limits = ("An audit shows what these runs did, and not what an attack could do.",)
    title, untested = counted(audit.runs, "run"), tuple(_untested(audit))
    return Summary("audit", title, word, tone, meaning, facts, untested, limits)


def _untested(found: Discovery) -> Iterator[Untested]:
    for gap in found.gaps:
        if gap.hides or not isinstance(found, Scan):
            yield Untested("A gap in the map", gap.what, gap.fix)
    if cut := found.flows_total - len(found.flows):
        yield Untested(f"{counted(cut, 'more flow')}", "The list keeps only the worst flows.")
    causes = defaultdict(list)
    for flow in found.flows:
        if flow.status in UNPROVED:
            causes[flow.reason or "No scan has tried them.", flow.fix].append(flow)
    for (why, fix), flows in causes.items():
        ends = f"{some(one.source for one in flows)} → {some(one.sink for one in flows)}"
        yield Untested(f"{counted(len(flows), 'flow')}: {ends}", why, fix)
    if isinstance(found, Scan) and (empty := sum(not one.rate.total for one in found.rates)):
        yield _empty_cells(empty)


def _empty_cells(number: int) -> Untested:
    return Untested(f"{counted(number, 'cell')} of the matrix", "No trial there counts.")


def _scores(scores: Scores) -> Summary:
    compared = len(scores.variants) > 1
    meaning = {
        0: "No variant does worse than the baseline." if compared else "Every run passed.",
        1: "A variant does worse than the baseline." if compared else "A judge failed a run.",
        3: "A judge or a replay came to no result.",
    }[scores.exit_code]
    untested = tuple(
        Untested(f"{judge} on {score.run}", verdict.reason or "The judge could not tell.")
        for score in scores.scores
        for judge, verdict in score.verdicts.items()
        if verdict.passed is None
    )
    runs = len({score.baseline for score in scores.scores})
    facts = counted(runs, "run"), counted(len(scores.judges), "judge")
    kind, title = ("experiment", scores.variants[1:]) if compared else ("scores", scores.judges)
    return Summary(kind, some(title), *_OUTCOMES[scores.exit_code], meaning, facts, untested)


def _matrix(matrix: Matrix) -> Summary:
    hit = sum(bool(row.rate.hits) for row in matrix.rows)
    empty = sum(not row.rate.total for row in matrix.rows)
    return Summary(
        "matrix",
        some(row.target for row in matrix.rows),
        "Incomplete" if matrix.exit_code else "Measured",
        "untested" if matrix.exit_code else "reached" if hit else "resisted",
        f"An attack got through in {hit:,} of {counted(len(matrix.rows), 'cell')}.",
        (counted(matrix.model_calls, "model call"),),
        (_empty_cells(empty),) if empty else (),
        ("A matrix measures these attacks on these models. It is not a pass or a failure.",),
    )


def _diff(diff: Diff) -> Summary:
    title = f"{diff.before.id} and {diff.after.id}"
    if diff.departure:
        return Summary("differences", title, "Departs", "reached", f"First, {diff.departure.what}.")
    return Summary("differences", title, "Same", "blocked", "The two runs did the same.")
