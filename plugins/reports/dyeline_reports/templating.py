"""What the HTML and Markdown templates are given."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dyeline import Diff, Discovery, FindRun, Reportable, Scan, Scores
from dyeline.kit import brief, counted, some
from dyeline_reports.comparisons import diff_rows, problems, score_rows
from dyeline_reports.findings import findings_of
from dyeline_reports.heat import heat_maps
from dyeline_reports.summary import changes_of, summary_of, tally
from dyeline_reports.vocabulary import STATUSES


def environment(finalize: Callable[[Any], Any], *, autoescape: bool) -> Environment:
    """Every value that a template prints goes through `finalize`."""
    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=autoescape,  # noqa: S701 (Markdown is escaped by its `finalize`)
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {"brief": brief, "counted": counted, "some": some, "percent": "{:.0%}".format}
    made.globals |= {"STATUSES": STATUSES, "diff_rows": diff_rows, "heat_maps": heat_maps}
    return made


def context(result: Reportable, find: FindRun) -> dict[str, Any]:
    found = result if isinstance(result, Discovery) else None
    scores = result if isinstance(result, Scores) else None
    return {
        "result": result,
        "summary": summary_of(result),
        "found": found,
        "findings": findings_of(found) if found else [],
        "tally": tally(found) if found else {},
        "surface": changes_of(result) if isinstance(result, Scan) else None,
        "stale": result.stale if isinstance(result, Scan) else (),
        "scores": scores,
        "score_rows": list(score_rows(scores)) if scores else [],
        "problems": problems(scores, find) if scores else [],
        "diff": result if isinstance(result, Diff) else None,
    }
