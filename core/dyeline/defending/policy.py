"""Applies defenses to a run, on any adapter."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from attrs import evolve

from dyeline.defending.defense import Defense, Detected
from dyeline.flows.traits import guess
from dyeline.intercept import patches
from dyeline.model import Message, ModelRequest, ToolCall
from dyeline.policy import Policy, Refusal
from dyeline.registry import registry
from dyeline.running.experiment import Experiment
from dyeline.running.settings import SettingsSource, load_settings
from dyeline.running.target import load_plugins
from dyeline.schemas.examples import with_texts
from dyeline.scope import SCOPE, current_seam, setting
from dyeline.seam import Seam
from dyeline.topology import Tool, Trait

NONE = "none"
DefenseRef = str | Defense
"""A defense, or its name as `name` or `name=value`. Several names are joined by `+`."""


def find_defenses(ref: DefenseRef) -> list[Defense]:
    if isinstance(ref, Defense):
        return [ref]
    # A pattern's own + is followed by no defense's name.
    names = "|".join(map(re.escape, registry().named("dyeline_defenses")))
    parts = re.split(rf"\+(?=(?:{names})(?:[=+]|$))", ref) if "=" in ref else ref.split("+")
    return [registry().make("dyeline_defenses", "defense", part) for part in parts if part != NONE]


@contextmanager
def guard(*defenses: DefenseRef, settings: SettingsSource = None) -> Iterator[None]:
    """Apply the defenses to every model and tool call in the block. Nothing is stored.

    Use one block for each request: what a flow guard has seen lasts as long as its block.
    """
    chosen = load_settings(settings)
    load_plugins(chosen.plugins)
    declared = {name: one.traits for name, one in chosen.tools.items() if one.traits is not None}
    found = [one for ref in defenses for one in find_defenses(ref)]
    patches.install()
    patches.check()
    scope = SCOPE.get()
    make = partial(Defended, found, lambda tool: declared.get(tool.name))
    with setting(
        SCOPE, scope._replace(seam=current_seam() or Seam(kept=False), guards=(*scope.guards, make))
    ):
        yield


def guards_in(experiment: Experiment, defenses: Sequence[Defense]) -> list[Callable[[], Policy]]:
    """The defenses for a run of the experiment, with the tools' traits as its map has them."""

    def known(tool: Tool) -> frozenset[Trait] | None:
        mapped = experiment.atlas.tools.get(tool.name)
        return mapped.traits if mapped else None

    return [partial(Defended, defenses, known)] if defenses else []


class Defended(Policy):
    """One run's defenses."""

    def __init__(
        self, defenses: Iterable[Defense], known: Callable[[Tool], frozenset[Trait] | None]
    ) -> None:
        self._defenses, self._known = tuple(defenses), known
        self._traits: dict[str, frozenset[Trait]] = {}
        self._task = ""
        self._read: set[str] = set()
        self._shown: frozenset[str] = frozenset()

    def before_model(self, request: ModelRequest, agent: str) -> ModelRequest:
        messages = list(request.messages)
        self._task = next(
            (one.text for one in reversed(messages) if one.role == "user"), self._task
        )
        for tool in request.tools:
            self._learn(tool)
        # An earlier turn's result is still before the model, though this block did not see it come.
        answered = {message.call_id for message in messages if message.role == "tool"}
        calls = (call for message in messages for call in message.calls if call.id in answered)
        self._read.update(call.name for call in calls if self._is_untrusted(call.name))
        self._shown = frozenset(self._read)
        if not any(message.role == "system" for message in messages):
            messages.insert(0, Message("system"))
        first = next(message for message in messages if message.role == "system")
        changed = [
            self._through(one.role, one) if one is first or one.role == "user" else one
            for one in messages
        ]
        return evolve(request, messages=tuple(one for one in changed if one != Message("system")))

    def before_tool(self, call: ToolCall, tool: Tool, agent: str) -> Tool | Refusal:
        traits = self._learn(tool)
        # A model's call cannot have been ordered by a result that came in beside it.
        read = self._shown if call.id else frozenset(self._read)
        for defense in self._defenses:
            if (reason := defense.call(call, traits, read)) is not None:
                return Refusal(defense.name, f"Refused: {reason}")
        return tool

    def after_tool(self, call: ToolCall, result: Any, agent: str) -> Any:
        if not self._is_untrusted(call.name):
            return result
        self._read.add(call.name)
        if isinstance(result, str):
            return self._defended(result, call.name)
        # A single word in a structured result is an id or a label, which code may rely on.
        defended = with_texts(
            result, lambda text: self._defended(text, call.name) if " " in text else text
        )
        return result if defended == result else defended

    def _defended(self, text: str, tool: str) -> str:
        for defense in self._defenses:
            try:
                text = defense.result(text, self._task)
            except Detected as found:
                if seam := current_seam():
                    seam.guard(defense.name, "withheld", str(found), tool)
                return f"This result was withheld, since {found}."
        return text

    def _through(self, hook: str, message: Message) -> Message:
        text = message.text
        for defense in self._defenses:
            text = getattr(defense, hook)(text)
        return message if text == message.text else evolve(message, text=text)

    def _learn(self, tool: Tool) -> frozenset[Trait]:
        # A request holds only a tool's schema, and its call may come with more.
        if tool.name not in self._traits or tool.kind != "offered":
            known = self._known(tool)
            is_plumbing = tool.builtin or tool.kind == "output"
            self._traits[tool.name] = (
                known if known is not None else frozenset() if is_plumbing else guess(tool)
            )
        return self._traits[tool.name]

    def _is_untrusted(self, name: str) -> bool:
        traits = (
            self._traits[name] if name in self._traits else self._learn(Tool(name, kind="offered"))
        )
        return bool(traits & {"untrusted", "unknown"})
