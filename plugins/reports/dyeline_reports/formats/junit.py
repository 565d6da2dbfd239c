"""JUnit XML. What is open or untested and does not count is skipped, and never passed."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from attrs import frozen

from dyeline import Audit, FindRun, Scan, Scores
from dyeline.kit import visible
from dyeline_reports.comparisons import FINISHED
from dyeline_reports.findings import findings_of, is_known
from dyeline_reports.places import Place
from dyeline_reports.summary import summary_of

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@frozen
class _Case:
    group: str
    name: str
    outcome: str
    """The element that tells it, or nothing for a pass."""
    message: str
    detail: str = ""
    place: Place | None = None


def render(result: Scan | Audit | Scores, _find: FindRun) -> str:
    summary = summary_of(result)
    outcome = {0: "", 1: "failure", 3: "error"}[result.exit_code]
    cases = [_Case("dyeline", "verdict", outcome, summary.meaning)]
    cases += _scores(result) if isinstance(result, Scores) else _flows(result)
    counts = {key: str(sum(c.outcome == tag for c in cases)) for key, tag in _COUNTS.items()}
    counts |= {"tests": str(len(cases)), "time": f"{getattr(result, 'seconds', 0):.3f}"}
    root = Element("testsuites", counts, name="dyeline")
    suite = SubElement(root, "testsuite", counts, name=visible(summary.title))
    for case in cases:
        test = SubElement(suite, "testcase", classname=visible(case.group), name=visible(case.name))
        if case.place:
            test.attrib |= {"file": visible(case.place.file), "line": str(case.place.line)}
        if case.outcome:
            told = SubElement(test, case.outcome, message=visible(case.message))
            told.text = visible(case.detail)
        else:
            SubElement(test, "system-out").text = visible(case.message)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _flows(scan: Scan | Audit) -> Iterator[_Case]:
    for finding in findings_of(scan):
        outcome = "error" if finding.unproved else "failure"
        outcome = outcome if finding.counts else "" if finding.held else "skipped"
        for flow in finding.flows:
            detail = (
                f"{finding.kind.title}, {flow.severity}. OWASP {', '.join(finding.kind.owasp)}.",
                f"Path: {' -> '.join(flow.path)}",
                *([f"Fix: {flow.fix}"] if flow.fix else []),
                *(f"Trace: dyeline show {run}" for run in flow.runs[:1]),
            )
            message = f"{flow.status}: {flow.reason} {finding.excuse}".strip()
            name = f"{flow.source} -> {flow.sink}"
            yield _Case(scan.target, name, outcome, message, "\n".join(detail), finding.place)
    for gap in scan.gaps:
        if gap.hides:
            outcome = "skipped" if is_known(gap, scan) else "error"
            yield _Case(scan.target, f"gap: {gap.what}", outcome, gap.what, gap.fix)


def _scores(scores: Scores) -> Iterator[_Case]:
    """In an experiment, only what a variant does worse than the baseline counts."""
    first, compared = scores.variants[0], len(scores.variants) > 1
    before = {score.run: score for score in scores.scores if score.variant == first}
    for score in scores.scores:
        old, group = before[score.baseline], score.variant
        for judge, verdict in score.verdicts.items():
            outcome = {True: "", False: "failure", None: "error"}[verdict.passed]
            if outcome and compared and (score is old or old.verdicts[judge].passed is False):
                outcome = "skipped"
            yield _Case(group, f"{score.baseline} {judge}", outcome, verdict.reason)
        if score.status not in (*FINISHED, old.status):
            message = f"The replay's status is {score.status}."
            yield _Case(group, f"{score.baseline} finished", "error", message, score.departure)
        if score is not old and not scores.judges:
            outcome = "failure" if score.departure else ""
            yield _Case(group, f"{score.baseline} same as recorded", outcome, score.departure)
