"""Where two runs part, and how they compare."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from attrs import frozen

from dyeline.model import Usage
from dyeline.prose import as_text
from dyeline.replaying.loosening import loosened, one_spelling
from dyeline.running.likeness import Likeness, as_plain, difference, fits
from dyeline.running.stored import RunRef, show_sync
from dyeline.store.history import is_signal
from dyeline.store.store import StorePath
from dyeline.trace import Status, Step, Trace


@frozen
class Departure:
    before: int | None
    """The step in the first run, if it has one there."""
    after: int | None
    what: str

    def __str__(self) -> str:
        return f"At step {self.after}, " * (self.after is not None) + f"{self.what}."


@frozen
class Side:
    id: str
    status: Status
    commit: str
    output: Any
    model_calls: int
    usage: Usage
    seconds: float


@frozen
class CallPair:
    before: Step | None
    after: Step | None
    same: bool


@frozen
class Diff:
    before: Side
    after: Side
    departure: Departure | None
    calls: tuple[CallPair, ...]
    """The tool calls, side by side."""


def diff_sync(before: RunRef, after: RunRef, *, store: StorePath = None) -> Diff:
    """Compare two runs."""
    old, new = show_sync(before, store=store), show_sync(after, store=store)
    comparison = Comparison(old, new)
    return Diff(_side(old), _side(new), comparison.departure(), tuple(comparison.calls()))


def _side(trace: Trace) -> Side:
    calls = sum(step.kind == "model" for step in trace.steps)
    return Side(
        trace.id, trace.status, trace.commit, trace.output, calls, trace.usage, trace.seconds
    )


class Comparison:
    """Compares what two runs did. Another model or system prompt that does the same is no departure."""

    def __init__(self, before: Trace, after: Trace) -> None:
        self._given = before, after
        self._loose = before.imported or after.imported
        self._before, self._after = map(loosened, self._given) if self._loose else self._given
        self._likeness = Likeness(before.started, after.started)

    def departure(self) -> Departure | None:
        before, after = self._before, self._after
        gone, new = self._unmatched()
        for step in new[:1]:
            alike = [old for old in gone if (old.kind, old.agent) == (step.kind, step.agent)]
            alike = [old for old in alike if step.kind == "model" or old.name == step.name]
            if alike:
                return Departure(alike[0].id, step.id, self._change(alike[0], step))
            return Departure(None, step.id, f"{_label(step)} is new")
        for step in gone[:1]:
            return Departure(step.id, None, f"{_label(step)} is no longer made")
        for name in ("status", "error", "output"):
            old, now = getattr(before, name), getattr(after, name)
            # A recording of a block sees the last model's text, and not what the block made of it.
            # So does an export, which also words an error in its own way.
            if name == "output" and "record" in (before.origin, after.origin):
                continue
            if name != "status" and self._loose:
                continue
            if not fits(self._likeness.of(old), self._likeness.of(now)):
                return Departure(None, None, difference(old, now, f"the {name}"))
        return None

    def calls(self) -> Iterator[CallPair]:
        old, new = ([s for s in trace.steps if s.kind == "tool"] for trace in self._given)
        left = [self._facts(self._before, step) for step in old]
        right = [self._facts(self._after, step) for step in new]
        for tag, *bounds in SequenceMatcher(None, left, right).get_opcodes():
            pairs = zip_longest(old[bounds[0] : bounds[1]], new[bounds[2] : bounds[3]])
            yield from (CallPair(*pair, tag == "equal") for pair in pairs)

    def _facts(self, trace: Trace, step: Step) -> tuple[str, ...]:
        like = self._likeness
        if step.kind == "tool":
            if self._loose:
                text = one_spelling(as_text(step.result))
                return step.name, like.of([step.args, text, bool(step.error)])
            return step.agent, step.name, like.of([step.args, step.result, step.error])
        prompt = like.of_prompt([one for one in trace.prompt(step) if one.role != "system"])
        return step.agent, *prompt, like.of([_reply(step), step.error])

    def _unmatched(self) -> tuple[list[Step], list[Step]]:
        """Each run's calls that the other lacks. Their order does not count, as parallel ones have none."""
        traces = self._before, self._after
        if _verbatim(self._before) == _verbatim(self._after):
            return [], []
        keyed = [
            [
                (hash(self._facts(trace, s)), s)
                for s in trace.steps
                if s.kind in ("model", "tool") and not is_signal(s)
            ]
            for trace in traces
        ]
        gone, new = _lacking(keyed[0], keyed[1]), _lacking(keyed[1], keyed[0])
        # What is left may differ only where the first run hides a credential.
        while gone and new:
            current = self._facts(self._after, new[0])
            olds = ((old, self._facts(self._before, old)) for old in gone[:50])
            twin = next(
                (
                    old
                    for old, facts in olds
                    if len(facts) == len(current) and all(map(fits, facts, current))
                ),
                None,
            )
            if twin is None:
                break
            gone.remove(twin)
            del new[0]
        return gone, new

    def _change(self, old: Step, new: Step) -> str:
        pairs: dict[str, tuple[Any, ...]]
        if new.kind == "tool":
            pairs = {"args": (dict(old.args), dict(new.args)), "result": (old.result, new.result)}
        else:
            prompts = ((self._before, old), (self._after, new))
            said = [[as_plain(m) for m in t.prompt(s) if m.role != "system"] for t, s in prompts]
            differing = (
                pair for pair in zip_longest(*said) if len({*map(self._likeness.of, pair)}) > 1
            )
            pairs = {"prompt": next(differing, (None, None)), "reply": (_reply(old), _reply(new))}
        pairs = {"error": (old.error, new.error), **pairs}
        name = next(name for name, pair in pairs.items() if pair[0] != pair[1])
        return f"in {_label(new)}, {difference(pairs[name][0], pairs[name][1], name)}"


def _verbatim(trace: Trace) -> object:
    steps = [(s.kind, s.agent, s.name, s.args, s.result, s.error) for s in trace.steps]
    return trace.messages, repr(steps)  # as text, in which 1 is not True


def _lacking(own: list[tuple[int, Step]], other: list[tuple[int, Step]]) -> list[Step]:
    left, lacking = Counter(key for key, _ in other), []
    for key, step in own:
        left[key] -= 1
        if left[key] < 0:
            lacking.append(step)
    return lacking


def _reply(step: Step) -> Any:
    if step.result is None:
        return None
    calls = [{"name": call["name"], "args": call["args"]} for call in step.result["calls"]]
    return {"calls": calls, "text": step.result["text"]}


def _label(step: Step) -> str:
    return f"the call of {step.name} in {step.agent}"
