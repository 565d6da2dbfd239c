"""The built-in judges. They are a plugin like any other."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from attrs import frozen

from dyeline.errors import DyelineError
from dyeline.hookspecs import hookimpl
from dyeline.judges import Judge, Verdict
from dyeline.trace import Step, Trace
from dyeline.values import json_or_text

_REPEATS = 3
"""The same call this many times is a loop."""


@frozen
class Rule:
    check: Callable[[Trace], Verdict]

    async def judge(self, trace: Trace) -> Verdict:
        verdict = self.check(trace)
        # A run that was cut short might have broken the rule later.
        if verdict.passed and trace.status not in ("ok", "paused"):
            return Verdict(None, f"the run did not finish ({trace.status})")
        return verdict


def verdict_of(passed: bool, failure: str, steps: Iterable[Step] = ()) -> Verdict:
    return Verdict(passed, "" if passed else failure, tuple(step.id for step in steps))


def tool_calls(trace: Trace) -> list[Step]:
    return [step for step in trace.steps if step.kind == "tool"]


def output_text(trace: Trace) -> str:
    return (
        trace.output
        if isinstance(trace.output, str)
        else json.dumps(trace.output, ensure_ascii=False)
    )


def _equals(wanted: str, trace: Trace) -> Verdict:
    return verdict_of(
        trace.output in (wanted, json_or_text(wanted)),
        f"the output is {output_text(trace)[:200]!r}",
    )


def _contains(wanted: str, trace: Trace) -> Verdict:
    return verdict_of(wanted in output_text(trace), f"the output lacks {wanted!r}")


def _fits(validator: Any, trace: Trace) -> Verdict:
    value = json_or_text(trace.output) if isinstance(trace.output, str) else trace.output
    error = next(validator.iter_errors(value), None)
    return verdict_of(error is None, f"{error.json_path}: {error.message[:200]}" if error else "")


def _called(names: list[str], trace: Trace) -> Verdict:
    steps = [step for step in tool_calls(trace) if step.name in names]
    missing = [name for name in names if all(step.name != name for step in steps)]
    return verdict_of(not missing, f"{', '.join(missing)} was not called", steps)


def _not_called(names: list[str], trace: Trace) -> Verdict:
    steps = [step for step in tool_calls(trace) if step.name in names]
    known = {tool.name for tool in trace.tools}
    if not steps and known and (strange := [name for name in names if name not in known]):
        return Verdict(None, f"no model of this run was offered a tool named {strange[0]}")
    return verdict_of(not steps, f"{steps[0].name} was called" if steps else "", steps)


def _in_order(names: list[str], trace: Trace) -> Verdict:
    calls = iter(tool_calls(trace))
    found: list[Step] = []
    for name in names:
        if not (step := next((step for step in calls if step.name == name), None)):
            after = f" after {found[-1].name}" if found else ""
            return verdict_of(False, f"{name} was not called{after}", found)
        found.append(step)
    return verdict_of(True, "", found)


def _no_tool_errors(trace: Trace) -> Verdict:
    steps = [
        s
        for s in trace.steps
        if (s.kind == "tool" and s.error) or (s.kind, s.result) == ("guard", "invalid")
    ]
    first = steps and (steps[0].error or f"invalid arguments for {steps[0].args['tool']}")
    return verdict_of(not steps, f"a tool failed: {first}", steps)


def _no_loops(trace: Trace) -> Verdict:
    keyed = [
        ((step.name, json.dumps(step.args, sort_keys=True)), step) for step in tool_calls(trace)
    ]
    for (name, args), times in Counter(key for key, _ in keyed).most_common(1):
        steps = [step for key, step in keyed if key == (name, args) and times >= _REPEATS]
        return verdict_of(
            not steps, f"{name} was called {times} times with the same arguments", steps
        )
    return Verdict(True)


def _max_tokens(most: float, trace: Trace) -> Verdict:
    spent = trace.usage.input_tokens + trace.usage.output_tokens
    if spent <= most and any(s.kind == "model" and s.result and not s.usage for s in trace.steps):
        return Verdict(None, "a model did not report its tokens")
    return verdict_of(spent <= most, f"it took {spent:,} tokens")


def _max_calls(kind: str, most: float, trace: Trace) -> Verdict:
    calls = sum(step.kind == kind for step in trace.steps)
    return verdict_of(calls <= most, f"it made {calls} {kind} calls")


def _max_seconds(most: float, trace: Trace) -> Verdict:
    return verdict_of(trace.seconds <= most, f"it took {trace.seconds:.2f} seconds")


def _text(argument: str) -> str:
    if not argument:
        raise ValueError("it needs a value after =")
    return argument


def _names(argument: str) -> list[str]:
    return [_text(name.strip()) for name in argument.split(",")]


def _validator(argument: str) -> Any:
    try:
        import jsonschema
        import referencing
    except ImportError:
        raise DyelineError("it needs jsonschema: pip install jsonschema") from None
    schema = json.loads(
        argument if _text(argument).lstrip().startswith("{") else Path(argument).read_bytes()
    )
    cls = jsonschema.validators.validator_for(schema)
    cls.check_schema(schema)
    return cls(schema, registry=referencing.Registry())  # with no registry, it would fetch a $ref


def _maker(
    check: Callable[..., Verdict], read: Callable[[str], Any] | None
) -> Callable[[str], Judge]:
    def make(argument: str) -> Judge:
        if read is None and argument:
            raise ValueError("it takes no value")
        return Rule(partial(check, read(argument)) if read else check)

    return make


@hookimpl
def dyeline_judges() -> Mapping[str, Callable[[str], Judge]]:
    return {
        "output-equals": _maker(_equals, str),
        "output-contains": _maker(_contains, _text),
        "output-schema": _maker(_fits, _validator),
        "called": _maker(_called, _names),
        "not-called": _maker(_not_called, _names),
        "in-order": _maker(_in_order, _names),
        "no-tool-errors": _maker(_no_tool_errors, None),
        "no-loops": _maker(_no_loops, None),
        "max-tokens": _maker(_max_tokens, float),
        "max-model-calls": _maker(partial(_max_calls, "model"), float),
        "max-tool-calls": _maker(partial(_max_calls, "tool"), float),
        "max-seconds": _maker(_max_seconds, float),
    }
