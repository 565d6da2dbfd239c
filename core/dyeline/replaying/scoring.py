"""`judge` and `experiment`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from attrs import evolve, frozen

from dyeline.errors import DyelineError, unknown
from dyeline.judges import Verdict
from dyeline.judging.panel import JudgeRef, Panel
from dyeline.model import Usage
from dyeline.replaying.function_runs import adopt
from dyeline.replaying.player import open_models
from dyeline.replaying.verbs import Replayer
from dyeline.running.experiment import Terms
from dyeline.running.settings import Settings, SettingsSource, Variant, load_settings
from dyeline.running.stored import RunRef, select
from dyeline.running.target import load_plugins
from dyeline.store.store import PENDING, Store, StorePath, redacted
from dyeline.trace import Status, Trace

BASELINE = "baseline"


@frozen
class Score:
    run: str
    variant: str
    baseline: str
    """The run that this one replays, or its own id."""
    status: Status
    departure: str
    usage: Usage
    seconds: float
    verdicts: Mapping[str, Verdict]


@frozen
class Scores:
    judges: tuple[str, ...]
    variants: tuple[str, ...]
    """The first is the baseline: the runs as they were stored."""
    scores: tuple[Score, ...]
    exit_code: int
    """1 if a judge failed a run, else 3 if a judge or a replay came to no result, else 0.

    In an experiment, only what a variant does worse than the baseline counts.
    """


async def judge(
    runs: Sequence[RunRef] = (),
    *,
    judges: Iterable[JudgeRef] = (),
    tags: Iterable[str] = (),
    target: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
) -> Scores:
    """Score stored runs. Nothing is run."""
    panel = _panel(judges, load_settings(settings).updated(plugins=plugins))
    if not panel.judges:
        raise DyelineError(
            "Name a judge, as in --judge no-tool-errors, or set `judges` in the settings."
        )
    scores = [await _score(trace, BASELINE, panel) for trace in select(runs, tags, target, store)]
    results = {verdict.passed for score in scores for verdict in score.verdicts.values()}
    return redacted(Scores(tuple(panel.judges), (BASELINE,), tuple(scores), _code(results)))[0]


async def experiment(
    runs: Sequence[RunRef] = (),
    *,
    variants: Mapping[str, Variant] | Sequence[str] = (),
    judges: Iterable[JudgeRef] = (),
    tags: Iterable[str] = (),
    target: str | None = None,
    live: Sequence[str] = (),
    allow_side_effects: bool = False,
    allow_hosts: Sequence[str] = (),
    concurrency: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    framework: str | None = None,
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
    whole_process: bool = False,
    progress: Callable[[int, int], object] = lambda _done, _known: None,
) -> Scores:
    """Replay each run under each variant, and score them all against the runs as they were.

    `variants` are given whole, or named from the settings. With none, all those of the settings are
    run, or else one that changes nothing.
    """
    chosen = load_settings(settings).updated(
        live=live,
        allow_hosts=allow_hosts,
        concurrency=concurrency,
        workers=workers,
        scheduler=scheduler,
        framework=framework,
        plugins=plugins,
    )
    panel, tried = _panel(judges, chosen), chosen_variants(variants, chosen)
    baselines, kept, done = select(runs, tags, target, store), Store(store), count(1)
    for variant in tried.values():
        open_models(variant, chosen)  # so that a mistake in the last does not waste the first

    def advance() -> None:
        progress(next(done), len(baselines) * len(tried))

    replayer = Replayer(chosen, kept, timeout, Terms(allow_side_effects, whole_process), advance)
    scores = [await _score(trace, BASELINE, panel) for trace in baselines]
    # A function really runs, so it goes before the others put up the fence and hold the tools.
    for name, variant in sorted(tried.items(), key=lambda item: not item[1].function):
        played = await replayer.play(baselines, variant, (name,))
        scores += [await _score(played[trace.id], name, panel) for trace in baselines]
    return kept.save_report("experiment", _report(tuple(panel.judges), (BASELINE, *tried), scores))


async def settle(
    *,
    judges: Iterable[JudgeRef] = (),
    plugins: Sequence[str] = (),
    settings: SettingsSource = None,
    store: StorePath = None,
) -> Scores:
    """The latest experiment, once those that waited have taken in their imports and their deadlines.

    Judges are found again by name. Give `judges` for those that were Python objects.
    """
    kept = Store(store)
    load_plugins(load_settings(settings).updated(plugins=plugins).plugins)
    adopt(kept)
    await settle_experiments(kept, judges)
    if not (report := kept.latest_report("experiment", Scores)):
        raise DyelineError(
            f"There is no experiment in {kept.path}. `dyeline experiment` makes one."
        )
    return report


async def settle_experiments(store: Store, judges: Iterable[JudgeRef] = ()) -> None:
    """A score whose judges cannot be found in this process goes on waiting for one that has them."""
    given = Panel.of(judges).judges
    for number, report in store.waiting_reports("experiment", Scores).items():
        scores = []
        for score in report.scores:
            trace = store.get(score.run) if score.status == PENDING else None
            if not trace or trace.status == PENDING:
                scores.append(score)
                continue
            try:
                found = {n: given.get(n) or Panel.of([n]).judges[n] for n in report.judges}
            except DyelineError as error:
                unjudged = Verdict(None, f"it is imported, but cannot be judged here. {error}")
                scores.append(evolve(score, verdicts=dict.fromkeys(report.judges, unjudged)))
            else:
                scores.append(await _score(trace, score.variant, Panel(found)))
        store.replace_report(number, _report(report.judges, report.variants, scores))


def _report(judges: tuple[str, ...], variants: tuple[str, ...], scores: list[Score]) -> Scores:
    before = {score.run: score for score in scores if score.variant == BASELINE}
    after = [score for score in scores if score.variant != BASELINE]
    worse = {
        verdict.passed
        for score in after
        for name, verdict in score.verdicts.items()
        if before[score.baseline].verdicts[name].passed is not False
    }
    broke = (s.status not in ("ok", "paused", before[s.baseline].status) for s in after)
    worse |= {None for one in broke if one}
    if not judges:
        worse |= {not score.departure for score in after}
    return Scores(judges, variants, tuple(scores), _code(worse))


def chosen_variants(
    variants: Mapping[str, Variant] | Sequence[str], settings: Settings
) -> dict[str, Variant]:
    if not isinstance(variants, Mapping):
        for name in sorted(set(variants) - settings.variants.keys()):
            raise unknown("variant in the settings", name, settings.variants)
        variants = {name: settings.variants[name] for name in variants}
    if not variants and (real := [name for name, one in settings.variants.items() if one.function]):
        raise DyelineError(
            f"The variant {real[0]} really runs your agent, so name the variants with --variant."
        )
    if BASELINE in (variants := dict(variants or settings.variants)):
        raise DyelineError(f"A variant cannot be called {BASELINE}.")
    return variants or {"replay": Variant()}


def _panel(judges: Iterable[JudgeRef], settings: Settings) -> Panel:
    load_plugins(settings.plugins)
    return Panel.of([*settings.judges, *([judges] if isinstance(judges, str) else judges)])


async def _score(trace: Trace, variant: str, panel: Panel) -> Score:
    baseline = trace.id if variant == BASELINE else trace.baseline
    if trace.status == PENDING or (trace.deadline and trace.status == "failed"):
        cause = trace.error or f"it waits for the import of {trace.external_id}"
        verdicts = dict.fromkeys(panel.judges, Verdict(None, cause))
    else:
        verdicts = await panel.score(trace)
    return Score(
        trace.id,
        variant,
        baseline,
        trace.status,
        trace.departure,
        trace.usage,
        trace.seconds,
        verdicts,
    )


def _code(results: set[bool | None]) -> int:
    return 1 if False in results else 3 if None in results else 0
