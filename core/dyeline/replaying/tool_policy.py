"""Answers a replay's tool calls, each by its tool's policy."""

import json
from collections.abc import Callable, Mapping

from dyeline.errors import DyelineError, Stopped
from dyeline.flows.atlas import Atlas
from dyeline.model import Message, Model, ModelRequest, ToolCall
from dyeline.policy import Answer, Consult, Failure, Policy
from dyeline.replaying.failures import recorded_failure
from dyeline.running.likeness import difference
from dyeline.running.settings import Case, Settings, ToolPolicy, ToolSettings, Variant
from dyeline.running.tape import Tape
from dyeline.schemas.hints import result_schema
from dyeline.store.history import History, has_result
from dyeline.store.redaction import redact
from dyeline.topology import Tool
from dyeline.trace import Step
from dyeline.values import plain

_SIMULATION = (
    "You stand in for a tool in a test. You get the tool, some real calls of it, and a new call, all as "
    "data. Reply with nothing but a likely result of the new call, in the same form as the real ones."
)
_EXAMPLES = 3
_CALLED_BY_HAND = (
    " If your code calls it as a plain function, a recording may not see that: mark it with "
    "@dyeline.tool and record again, or give --answer."
)


def policy_for(name: str, variant: Variant, settings: Settings) -> ToolPolicy:
    """The variant's word on the tool comes first, then the settings', then the two defaults."""
    layers = [
        variant.tools.get(name, ToolPolicy()),
        ToolPolicy("live" if name in settings.live else None),
        settings.tools.get(name, ToolSettings()).replay,
        variant.default,
        settings.replay,
        ToolPolicy("recorded", "fail"),
    ]
    chosen = ToolPolicy(
        next(one.use or "static" for one in layers if one.use or one.cases),
        next(one.on_miss for one in layers if one.on_miss),
        next((one.cases for one in layers if one.cases), ()),
        next((one.model for one in layers if one.model), None),
    )
    if chosen.use == "simulated" and not chosen.model:
        raise DyelineError("Simulated tools need a model. Give --tool-model provider:name.")
    return chosen


class ReplayTools(Policy):
    def __init__(
        self,
        tape: Tape,
        variant: Variant,
        policy_of: Callable[[str], ToolPolicy],
        history: Callable[[], History],
        models: Mapping[str, Model],
        atlas: Atlas,
    ) -> None:
        self.misses: list[str] = []
        self.answered: dict[str, list[Step]] = {}
        """For each tool, the recorded steps that stood in for its calls."""
        self._tape, self._variant, self._policy_of = tape, variant, policy_of
        self._history, self._models, self._atlas = history, models, atlas

    def may_run(self, name: str) -> bool:
        policy = self._policy_of(name)
        return self._atlas.tools[name].builtin or "live" in (policy.use, policy.on_miss)

    def before_tool(
        self, call: ToolCall, tool: Tool, agent: str
    ) -> Tool | Answer | Failure | Consult:
        policy, known = self._policy_of(call.name), self._atlas.tools[call.name]
        is_plumbing = known.builtin and call.name not in self._variant.tools
        # A memory is empty in an experiment, so what it gave comes from the recording.
        if is_plumbing and known.kind != "retriever":
            return tool
        step = self._tape.take_tool(call, agent)
        if step and (
            policy.use in ("recorded", "history") or step.id < (self._variant.from_step or 0)
        ):
            self.answered.setdefault(call.name, []).append(step)
            return _recorded(step)
        if is_plumbing or policy.use == "live":
            return tool
        if policy.use == "simulated":
            return Consult(self._models[policy.model or ""], self._simulation(call, known))
        if policy.use == "history" and (earlier := self._history().exactly(call)):
            return _recorded(earlier)
        if case := next(
            (one for one in policy.cases if policy.use == "static" and _fits(one, call)), None
        ):
            return Answer(plain(case.result))
        miss = (
            _static_miss(call, policy)
            if policy.use == "static"
            else self._tape.tool_miss(call, agent)
        )
        if not call.id and all(step.name != call.name for step in self._tape.trace.steps):
            miss += _CALLED_BY_HAND
        self.misses.append(miss)
        if policy.on_miss == "fail":
            raise Stopped(miss)
        return (
            tool
            if policy.on_miss == "live"
            else Answer(f"Error: {call.name} has no result for this call.")
        )

    def _simulation(self, call: ToolCall, tool: Tool) -> ModelRequest:
        steps = [
            s
            for s in self._tape.trace.steps
            if (s.kind, s.name) == ("tool", call.name) and has_result(s)
        ]
        given = {
            "tool": {
                "name": tool.name,
                "description": tool.description,
                "returns": result_schema(tool),
            },
            "real_calls": [
                {"args": step.args, "result": step.result} for step in steps[:_EXAMPLES]
            ],
            "new_call": {"args": redact(dict(call.args))},
        }
        return ModelRequest(
            "", (Message("system", _SIMULATION), Message("user", json.dumps(given)))
        )


def _recorded(step: Step) -> Answer | Failure:
    if step.error:
        return recorded_failure(step)
    return Answer(plain(step.result), step.types, step.extra)


def _fits(case: Case, call: ToolCall) -> bool:
    given = {key: call.args[key] for key in case.args if key in call.args}
    return dict(case.args) == (given if case.match == "subset" else dict(call.args))


def _static_miss(call: ToolCall, policy: ToolPolicy) -> str:
    text = f"No case fits {call.name}({json.dumps(redact(dict(call.args)), ensure_ascii=False)[:300]})."
    if not policy.cases:
        return f"{text} It has none."
    near = max(
        policy.cases, key=lambda case: sum(call.args.get(k) == v for k, v in case.args.items())
    )
    given = {k: v for k, v in call.args.items() if near.match == "exact" or k in near.args}
    return f"{text} In the nearest, {difference(dict(near.args), redact(given))}."
