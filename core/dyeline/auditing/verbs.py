"""`audit`."""

from collections.abc import Iterable, Sequence

from attrs import frozen

from dyeline.errors import DyelineError
from dyeline.flows.flow import MAX_FLOWS, Severity
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.stored import RunRef, select
from dyeline.scanning.report import Discovery
from dyeline.scanning.summary import exit_code
from dyeline.store.store import PENDING, REAL, Query, Store, StorePath, redacted
from dyeline.topology import Gap, Node
from dyeline.trace import Trace


@frozen
class Audit(Discovery):
    runs: int
    fail_on: Severity
    exit_code: int
    """0 for a pass, 1 for a finding, and 3 when the runs hold too little to say."""


def audit_sync(
    runs: Sequence[RunRef] = (),
    *,
    tags: Iterable[str] = (),
    target: str | None = None,
    fail_on: Severity | None = None,
    settings: SettingsSource = None,
    store: StorePath = None,
) -> Audit:
    """List the flows seen in stored runs: by default, in all that really happened. Nothing is run."""
    from dyeline.auditing.survey import Survey  # other verbs do not pay for its patterns

    chosen = load_settings(settings).updated(fail_on=fail_on)
    survey, waiting = Survey(chosen), []
    named = runs or tags or target
    for trace in select(runs, tags, target, store) if named else _real_runs(Store(store)):
        survey.add(trace)
        if trace.status == PENDING:
            waiting.append(Gap(f"The run {trace.id} still waits for its import.", hides=True))
    flows = sorted(survey.flows(), key=lambda flow: (flow.status != "observed", flow.rank))
    counted = (one for one in flows if one.at_least(chosen.fail_on) and not one.is_excused)
    gaps = (*waiting, *survey.gaps({(flow.source, flow.sink) for flow in counted}))
    found = Audit(
        target or "",
        tuple(survey.entry),
        tuple(map(Node, survey.agents)),
        tuple(survey.edges),
        tuple(survey.tools.values()),
        gaps,
        tuple(flows[:MAX_FLOWS]),
        len(flows),
        survey.runs,
        chosen.fail_on,
        exit_code(flows, gaps, chosen.fail_on),
    )
    return redacted(found)[0]


def _real_runs(store: Store) -> Iterable[Trace]:
    if not (listed := store.runs(Query(REAL))):
        raise DyelineError(f"There is no run in {store.path}. `dyeline import` adds some.")
    return filter(None, (store.get(run.id) for run in reversed(listed)))
