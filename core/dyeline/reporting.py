"""`report`: a result as a document, in a format that a plugin provides."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import frozen

from dyeline.auditing.verbs import audit_sync
from dyeline.errors import DyelineError, unknown
from dyeline.registry import registry
from dyeline.replaying.diff import Diff, diff_sync
from dyeline.replaying.scoring import Scores
from dyeline.running.environment import missing_plugin
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.stored import show_sync
from dyeline.running.target import load_plugins
from dyeline.scanning.matrix import Matrix
from dyeline.scanning.report import Discovery, Scan
from dyeline.store.files import write_text
from dyeline.store.store import Query, Store, StorePath, redacted
from dyeline.trace import Trace

Reportable = Discovery | Scores | Matrix | Diff
FindRun = Callable[[str], Trace | None]
"""Gives the stored run with this id, or None if it is gone."""

DEFAULT_FORMAT = "markdown"
_STORED: dict[str, type[Reportable]] = {"scan": Scan, "experiment": Scores, "matrix": Matrix}


@frozen
class ReportFormat:
    render: Callable[[Reportable, FindRun], str]
    endings: tuple[str, ...] = ()
    """A file whose name ends in one of these gets this format."""
    shows: tuple[type, ...] = (Discovery, Scores, Matrix, Diff)
    """The kinds of result that it can render. A `Scan` and an `Audit` are each a `Discovery`."""


def report_sync(
    result: Reportable | Trace | str = "scan",
    *,
    format: str | None = None,
    output: str | os.PathLike[str] | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
) -> str:
    """Render a result, and write it to `output` if that is given.

    `result` is a value that a verb returned, the id of a replay, or the latest `scan`, `experiment`,
    `matrix` or `replay` in the store. `audit` audits the stored runs now. The format is told from the
    ending of `output`, or is Markdown.
    """
    chosen = load_settings(settings).updated(plugins=plugins)
    load_plugins(chosen.plugins)
    formats: dict[str, ReportFormat] = registry().named("dyeline_reports")
    if not formats:
        raise missing_plugin("A report", "reports")
    name = format or (_told_from(Path(output), formats) if output else DEFAULT_FORMAT)
    if name not in formats:
        raise unknown("report format", name, formats)
    kept = Store(store)
    value = audit_sync(settings=chosen, store=store) if result == "audit" else _find(result, kept)
    if not isinstance(value, formats[name].shows):
        able = [one for one, known in formats.items() if isinstance(value, known.shows)]
        advice = (
            f"Use {' or '.join(able)}." if able else "Give what a verb such as `scan` returned."
        )
        raise DyelineError(f"The format {name} cannot show {type(value).__name__}. {advice}")
    text = formats[name].render(redacted(value)[0], kept.get)
    if output:
        write_text(Path(output), text)
    return text


def _told_from(file: Path, formats: dict[str, ReportFormat]) -> str:
    for name, known in formats.items():
        if file.name.lower().endswith(known.endings):
            return name
    endings = ", ".join(ending for known in formats.values() for ending in known.endings)
    raise DyelineError(
        f"The name {file} does not tell the format. Give --format, or end it in one of {endings}."
    )


def _find(result: Reportable | Trace | str, store: Store) -> Reportable:
    if not isinstance(result, str | Trace):
        return result
    if isinstance(result, str) and result in (*_STORED, "replay"):
        if result in _STORED and (found := store.latest_report(result, _STORED[result])):
            return found
        replays = store.runs(Query(["replay"], limit=1)) if result == "replay" else []
        if not replays:
            raise DyelineError(
                f"There is no {result} in {store.path}. Run `dyeline {result}` first, or name "
                "another store with --store."
            )
        result = replays[0].id
    replay = show_sync(result, store=store.path)
    if not replay.baseline:
        raise DyelineError(
            f"The run {replay.id} is not a replay, so it has no differences to report. "
            f"`dyeline show {replay.id}` prints it."
        )
    return diff_sync(replay.baseline, replay, store=store.path)
