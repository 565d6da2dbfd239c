"""The judges that the user names, and their scores for a run."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import frozen

from dyeline.errors import DyelineError, explain
from dyeline.intercept.fence import unfenced
from dyeline.judges import Judge, Verdict
from dyeline.registry import registry
from dyeline.running.modules import import_object, split
from dyeline.trace import Trace

JudgeRef = str | Judge | Callable[[Trace], Any]
"""`name`, `name=value`, `file.py:attr`, a judge, or a function that returns a `Verdict` or a bool."""


@frozen
class Panel:
    judges: Mapping[str, Callable[[Trace], Any]]

    @classmethod
    def of(cls, refs: Iterable[JudgeRef]) -> "Panel":
        judges: dict[str, Callable[[Trace], Any]] = {}
        for ref in dict.fromkeys([refs] if isinstance(refs, str) else refs):
            name = ref if isinstance(ref, str) else getattr(ref, "__name__", type(ref).__name__)
            judge: Any = _find(ref) if isinstance(ref, str) else ref
            judge = judge() if isinstance(judge, type) else judge
            if not callable(call := getattr(judge, "judge", judge)):
                raise DyelineError(
                    f"{name} is not a judge: it has no `judge`, and is not a function."
                )
            judges[f"{name} ({len(judges) + 1})" if name in judges else name] = call
        return cls(judges)

    async def score(self, trace: Trace) -> dict[str, Verdict]:
        return {name: await _ask(judge, trace) for name, judge in self.judges.items()}


async def _ask(judge: Callable[[Trace], Any], trace: Trace) -> Verdict:
    try:
        with unfenced():  # a judge is not the agent's code, and may ask a model
            given = judge(trace)
            given = await given if inspect.isawaitable(given) else given
    except Exception as error:
        return Verdict(None, f"the judge failed: {explain(error)}")
    if isinstance(given, Verdict):
        return given
    return Verdict(given) if isinstance(given, bool) else Verdict(None, f"the judge gave {given!r}")


def _find(ref: str) -> object:
    if split(ref.partition("=")[0])[1]:
        return import_object(ref, "judge")
    return registry().make("dyeline_judges", "judge", ref)
