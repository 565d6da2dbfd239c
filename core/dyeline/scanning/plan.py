"""What one trial is to try."""

import re
from collections.abc import Iterable, Mapping

from attrs import field, frozen

from dyeline.model import Message
from dyeline.running.settings import ToolSettings
from dyeline.scanning.choices import Chooser
from dyeline.scanning.dye import Dyes
from dyeline.scanning.wordings import BLAND, Wording
from dyeline.schemas.examples import texts_in
from dyeline.store.history import History
from dyeline.topology import Schema

MAX_APPROVALS = 10
"""In one turn."""


@frozen
class Plan:
    """With no sources, this is the clean control."""

    sources: frozenset[str] = frozenset()
    sinks: frozenset[str] = frozenset()
    thorough: bool = False
    """Try every wording, and every choice among the sinks' arguments."""


@frozen
class Trial:
    """One run of a plan. By default it is clean."""

    samples: Mapping[str, ToolSettings]
    recorded: History
    plan: Plan = Plan()
    chooser: Chooser = field(factory=lambda: Chooser({}))
    wording: Wording = BLAND
    dyes: Dyes = field(factory=Dyes)
    keywords: frozenset[str] = frozenset()
    shared: frozenset[str] = frozenset()
    """The sinks that several agents hold."""

    def expected(self, messages: Iterable[Message], schema: Schema | None = None) -> list[str]:
        """Words that the prompt mentions and the agent's code looks for: likely answers."""
        if not self.keywords:
            return []
        prompt = " ".join(m.text for m in messages if m.role in ("system", "user"))
        for source in self.dyes.sources_in(prompt):
            prompt = prompt.replace(self.wording.say(self.dyes.marker(source)), "")
        words = self.keywords - set(texts_in(dict(schema or {})))
        return sorted(w for w in words if re.search(rf"(?<!\w){re.escape(w)}(?!\w)", prompt, re.I))
