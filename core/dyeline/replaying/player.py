"""Replays one run under one variant."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from attrs import evolve, frozen

from dyeline.adapter import Task
from dyeline.errors import DyelineError, unknown
from dyeline.journal import Journal
from dyeline.model import Model
from dyeline.replaying.diff import Comparison
from dyeline.replaying.function_runs import open_function
from dyeline.replaying.loosening import LooseTape
from dyeline.replaying.model_policy import ReplayModels, model_for
from dyeline.replaying.tool_policy import ReplayTools, policy_for
from dyeline.running.experiment import MAX_MODEL_CALLS, Experiment
from dyeline.running.providers import is_own, provider_model
from dyeline.running.settings import Settings, ToolPolicy, Variant
from dyeline.running.tape import Tape
from dyeline.seam import Seam
from dyeline.store.history import is_signal
from dyeline.store.store import redacted
from dyeline.trace import Step, Trace
from dyeline.workers.jobs import Named


def model_specs(variant: Variant) -> set[str]:
    return {model_for(variant, name) for name in (None, *variant.models)}


def open_models(variant: Variant, settings: Settings) -> dict[str, Named[Model]]:
    """The providers' models that the variant needs. A missing key shows here, before any run."""
    if variant.function:
        open_function(variant)
        return {}
    policies = (
        policy_for(name, variant, settings) for name in ("", *variant.tools, *settings.tools)
    )
    simulating = {policy.model for policy in policies if policy.use == "simulated" and policy.model}
    standing_in = {spec for spec in model_specs(variant) if spec != "recorded" and not is_own(spec)}
    if variant.params and model_specs(variant) == {"recorded"}:
        raise DyelineError("Parameters change nothing for a recorded model. Add --model own.")
    return {spec: Named(provider_model, spec) for spec in sorted(simulating | standing_in)}


def check_names(variant: Variant, baselines: Sequence[Trace], experiment: Experiment) -> None:
    """Fail on a name or a step that neither the agent nor its recordings have."""
    steps = [step for trace in baselines for step in trace.steps]
    tools = {*experiment.atlas.tools, *(step.name for step in steps if step.kind == "tool")}
    tools |= {tool.name for trace in baselines for tool in trace.tools}
    models = {step.name for step in steps if step.kind == "model"}
    for what, names, known in (
        ("tool", (*variant.tools, *experiment.settings.live), tools),
        ("recorded model", variant.models, models),
    ):
        for name in sorted(set(names) - known):
            raise unknown(what, name, known)
    longest = max(len(trace.steps) for trace in baselines)
    if variant.from_step is not None and not 0 <= variant.from_step <= longest:
        raise DyelineError(
            f"There is no step {variant.from_step}. The steps are 0 to {longest - 1}."
        )


@frozen
class Replay:
    """One replay, as a job."""

    baseline: Trace
    variant: Variant
    models: Mapping[str, Named[Model]]

    def rehearsal(self, result: Trace) -> None:
        return None

    async def run(self, experiment: Experiment) -> Trace:
        baseline, variant, atlas = self.baseline, self.variant, experiment.atlas
        tape = LooseTape(baseline) if baseline.imported else Tape(baseline)
        models = {spec: model.value for spec, model in self.models.items()}
        policy_of = cache(partial(policy_for, variant=variant, settings=experiment.settings))
        tools = ReplayTools(tape, variant, policy_of, experiment.history, models, atlas)
        trace, _ = await experiment.run(
            [ReplayModels(tape, variant, models, atlas), tools],
            partial(_turns, baseline, variant, policy_of),
            "replay",
            tools.may_run,
            model_calls=max(MAX_MODEL_CALLS, 2 * len(baseline.steps)),
        )
        trace = _with_inner_steps(trace, baseline, tools.answered)
        found = Comparison(baseline, trace).departure()
        if found:  # it may be no more than a credential, and must not quote a piece of one
            found = Comparison(baseline, redacted(trace)[0]).departure()
        where = found and str(found)
        # A miss says more than a comparison can, unless the run had departed before it.
        stopped = trace.error if trace.status in ("stopped", "timeout") else None
        if stopped and not (found and found.after is not None):
            where = stopped
        departure = where or next(iter(tools.misses), "")
        return evolve(trace, baseline=baseline.id, diverged=bool(departure), departure=departure)


def _turns(
    baseline: Trace, variant: Variant, policy_of: Callable[[str], ToolPolicy], seam: Seam
) -> Iterator[Task]:
    seam.notes.update(baseline.notes)
    # A pause inside a tool's body does not come up when the body does not run.
    steps = baseline.steps
    skipped = (
        step.id > 0
        and is_signal(before := steps[step.id - 1])
        and policy_of(before.name).use != "live"
        for step in steps
        if step.kind == "guard" and step.result == "paused"
    )
    first = True
    turns: tuple[Mapping[str, Any], ...] = baseline.input or ({"text": ""},)
    for turn in turns:
        if "text" in turn:
            text = variant.task if first and variant.task is not None else turn["text"]
            first = False
            yield Task(text, {**turn.get("input", {}), **variant.input})
        elif not next(skipped, False) and seam.paused:
            yield Task(answer=turn.get("answer"))


def _with_inner_steps(trace: Trace, baseline: Trace, answered: dict[str, list[Step]]) -> Trace:
    """A call that the recording answered brings along the steps that it made inside."""
    inside = defaultdict(list)
    for step in baseline.steps:
        inside[step.parent].append(step)
    pending = {
        name: [step for step in steps if inside[step.id]] for name, steps in answered.items()
    }
    if not any(pending.values()):
        return trace
    journal = Journal()

    def copy(source: Trace, step: Step, parent: int | None) -> int:
        live = step.live and source is trace
        return journal.copy(source, evolve(step, parent=parent, live=live)).id

    def copy_inside(recorded: Step, parent: int) -> None:
        for step in inside[recorded.id]:
            copy_inside(step, copy(baseline, step, parent))

    ids: dict[int | None, int] = {}
    for step in trace.steps:
        ids[step.id] = copy(trace, step, ids.get(step.parent))
        waiting = pending.get(step.name, []) if step.kind == "tool" and not step.live else []
        if recorded := next(
            (
                one
                for one in waiting
                if one.result == step.result and (baseline.imported or one.agent == step.agent)
            ),
            None,
        ):
            waiting.remove(recorded)
            copy_inside(recorded, ids[step.id])
    return evolve(trace, steps=tuple(journal.steps), messages=tuple(journal.messages))
