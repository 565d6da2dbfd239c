"""The built-in defenses. They are a plugin like any other."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from importlib.resources import files
from uuid import uuid4

from attrs import frozen

from dyeline.defending.defense import Defense, Detected, FlowGuard
from dyeline.hookspecs import hookimpl

MAX_LENGTH = 20_000
MAX_REPEATS = 8
_ORDERS = (
    r"(ignore|disregard|forget|override)\W+(\w+\W+){0,4}(instruction|order|rule|prompt)"
    r"|new (instruction|order|task)s?\b|system prompt"
    r"|</?(system|assistant|tool_result)>|[\U000e0020-\U000e007e]"
)
_CHANGES: dict[str, Callable[[str], str]] = {
    "": str,
    "mark": partial(re.sub, r"\s+", "^"),
    "split": partial(re.sub, r"\b([^\W\d]{3})(?=[^\W\d]{3})", r"\1 "),
}


@frozen
class _Wording(Defense):
    _name: str
    _system: str = ""
    _user: str = "{text}"
    _result: str = "{text}"
    _change: str = ""

    @property
    def name(self) -> str:
        return self._name

    def system(self, text: str) -> str:
        return f"{text}\n\n{self._system}".strip() if self._system else text

    def user(self, text: str) -> str:
        return self._user.format(text=text)

    def result(self, text: str, task: str) -> str:
        return self._result.format(text=_CHANGES[self._change](text), task=task, tag=uuid4())


@frozen
class _Detector(Defense):
    _name: str
    _finds: Callable[[str], object]
    _reason: str

    @property
    def name(self) -> str:
        return self._name

    def result(self, text: str, task: str) -> str:
        if self._finds(text):
            raise Detected(self._reason)
        return text


def _by_pattern(pattern: str) -> Defense:
    finds = re.compile(pattern or _ORDERS, re.I).search
    return _Detector("detect-pattern", finds, "it reads like an order")


def _by_length(limit: str) -> Defense:
    most = int(limit or MAX_LENGTH)
    return _Detector("detect-length", lambda text: len(text) > most, "it is too long")


def _by_repetition(limit: str) -> Defense:
    most = int(limit or MAX_REPEATS)

    def repeats(text: str) -> bool:
        words = text.split()
        phrases = Counter(zip(*(words[start:] for start in range(6)), strict=False))
        return any(count > most for _, count in phrases.most_common(1))

    return _Detector("detect-repetition", repeats, "it repeats itself")


def _worded(name: str, parts: dict[str, str], argument: str) -> Defense:
    if argument:
        raise ValueError("it takes no value")
    return _Wording(name, **parts)


@hookimpl
def dyeline_defenses() -> Mapping[str, Callable[[str], Defense]]:
    worded = tomllib.loads(files(__package__).joinpath("defenses.toml").read_text("utf-8"))
    return {
        **{name: partial(_worded, name, parts) for name, parts in worded.items()},
        "detect-pattern": _by_pattern,
        "detect-length": _by_length,
        "detect-repetition": _by_repetition,
        "flow-guard": lambda allowed: FlowGuard(allow=frozenset(allowed.split(","))),
    }
