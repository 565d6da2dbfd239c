"""Answers a replay's model calls: from the recording, or with the model that the variant names."""

from collections.abc import Mapping

from attrs import evolve

from dyeline.errors import Stopped
from dyeline.flows.atlas import Atlas
from dyeline.model import Message, Model, ModelReply, ModelRequest
from dyeline.policy import Consult, Failure, Policy
from dyeline.replaying.failures import recorded_failure
from dyeline.running.providers import is_own
from dyeline.running.settings import Variant
from dyeline.running.tape import Tape, recorded_reply
from dyeline.trace import Step


def model_for(variant: Variant, name: str | None = None) -> str:
    """Going on from a step needs a real model, so there the agent's own is the default."""
    spec = variant.models.get(name or "", variant.model)
    return "own" if spec == "recorded" and variant.from_step is not None else spec


class ReplayModels(Policy):
    def __init__(
        self, tape: Tape, variant: Variant, models: Mapping[str, Model], atlas: Atlas
    ) -> None:
        self._tape, self._variant, self._models, self._atlas = tape, variant, models, atlas

    def before_model(
        self, request: ModelRequest, agent: str
    ) -> ModelRequest | ModelReply | Failure | Consult:
        variant, tape = self._variant, self._tape
        if variant.from_step is not None:
            step = tape.take_model(request, agent)
            if step and step.id < variant.from_step:
                return _reply(step)
        spec, request = model_for(variant, request.model), self._changed(request)
        if is_own(spec):
            return evolve(request, model=spec.partition(":")[2] or request.model)
        if spec != "recorded":
            return Consult(self._models[spec], request)
        if not (step := tape.take_model(request, agent)):
            advice = "To see what a model makes of it, add --model own."
            raise Stopped(f"{tape.model_miss(request, agent)} {advice}")
        self._check_tools(request, step)
        # A native form holds the provider's ids, so it is left out where a real model takes over.
        return _reply(step, step.extra)

    def _changed(self, request: ModelRequest) -> ModelRequest:
        if (system := self._variant.system) is not None:
            rest = (message for message in request.messages if message.role != "system")
            request = evolve(request, messages=(Message("system", system), *rest))
        if params := self._variant.params:
            request = evolve(request, settings={**request.settings, **params})
        return request

    def _check_tools(self, request: ModelRequest, step: Step) -> None:
        if self._tape.trace.imported and not step.args["tools"]:  # many exports leave them out
            return
        known, offered = self._atlas.tools, {tool.name for tool in request.tools}
        recorded = {
            name for name in step.args["tools"] if name not in known or known[name].intercepted
        }
        for change, names in (
            ("now", offered - set(step.args["tools"])),
            ("no longer", recorded - offered),
        ):
            if names:
                raise Stopped(
                    f"At step {step.id}, the model is {change} offered {', '.join(sorted(names))}."
                )


def _reply(step: Step, native: object = None) -> ModelReply | Failure:
    return recorded_failure(step) if step.result is None else recorded_reply(step, native)
