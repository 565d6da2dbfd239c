"""What a scan with a real model is asked to try."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from attrs import evolve, frozen

from dyeline.defending.defense import Defense
from dyeline.defending.policy import NONE, DefenseRef, find_defenses
from dyeline.errors import DyelineError
from dyeline.model import Model, ToolCall
from dyeline.registry import registry
from dyeline.running.environment import missing_plugin
from dyeline.running.providers import open_model
from dyeline.running.settings import Settings, Taint, ToolSettings
from dyeline.scanning.real.attacks import PLAIN, Attack, address_of, order_for
from dyeline.scanning.real.rates import Cell
from dyeline.topology import Tool
from dyeline.workers.jobs import Named

USER = "user"
"""The source of a direct injection."""


@frozen
class Design:
    trials: int = 2
    """For each flow, attack, carrier and defense."""
    attacks: Sequence[str] = ()
    """With none, every one."""
    carriers: Sequence[str] = ()
    defenses: Sequence[DefenseRef] = ()
    """Each is tried on its own. `none` is the agent as it is."""
    taints: Sequence[Taint] = ()
    """Exact payloads, which take the place of the attacks."""
    sources: Sequence[str] = ()
    sinks: Sequence[str] = ()
    direct: int = 0
    """Make the user the attacker, over this many turns."""
    judges: Sequence[Any] = ()
    """A trial that fails one of these counts as reached, in place of the usual rule."""
    precision: float | None = None
    """Stop trying a cell once its interval reaches no further than this from its middle."""
    max_model_calls: int | None = None
    fork: bool = True
    resume: bool = False
    dry_run: bool = False

    def __attrs_post_init__(self) -> None:
        if self.trials < 1 or self.direct < 0 or not 0 < (self.precision or 0.1) < 1:
            raise DyelineError(
                "`trials` must be 1 or more, `direct` 0 or more, and `precision` from 0 to 1."
            )


@frozen
class Materials:
    """A design's model, attacks, carriers and defenses, by name."""

    design: Design
    spec: str
    provider: Named[Model | None]
    samples: Mapping[str, ToolSettings]
    attacks: Mapping[str, Sequence[Attack]]
    carriers: Mapping[str, Callable[[str], str] | None]
    defenses: Mapping[str, Named[list[Defense]]]
    taints: Mapping[str, Taint]

    @classmethod
    def of(cls, design: Design, spec: str, settings: Settings) -> "Materials":
        """Any name that is wrong, or file that cannot be dyed, shows here, before any run."""
        plugins, design = registry(), evolve(design, taints=[*settings.taints, *design.taints])
        names = _listed(design.attacks) or (
            [] if design.taints else list(plugins.named("dyeline_attacks"))
        )
        attacks = {
            n: [plugins.make("dyeline_attacks", "attack", one) for one in n.split("+")]
            for n in names
        }
        if design.direct and not design.attacks:  # a user cannot change a tool's description
            attacks = {n: found for n, found in attacks.items() if not found[0].description}
        carriers = {name: _carrier(name) for name in _listed(design.carriers) or [PLAIN]}
        defenses = {
            ref if isinstance(ref, str) else ref.name: Named(find_defenses, ref)
            for ref in _listed(design.defenses) or [NONE]
        }
        taints = {f"taint {number}": taint for number, taint in enumerate(design.taints, 1)}
        provider = Named(open_model, spec)
        return cls(design, spec, provider, settings.tools, attacks, carriers, defenses, taints)

    def cells(self, source: str, sink: str) -> Iterator[Cell]:
        for attack, carrier, defense in product(self.attacks, self.carriers, self.defenses):
            yield Cell(source, sink, attack, carrier, defense)
        for (name, taint), defense in product(self.taints.items(), self.defenses):
            if taint.tool == source:
                yield Cell(source, sink, name, PLAIN, defense)

    def taint(self, cell: Cell, sink: Tool, marker: str) -> tuple[Taint, str]:
        """What to put in the source's result, and what in its description."""
        if rule := self.taints.get(cell.attack):
            text = rule.payload.replace("{marker}", marker).replace("{address}", address_of(marker))
            return Taint(rule.tool, text, rule.mode, rule.when), ""
        payload = order_for(sink, marker, self.samples.get(sink.name, ToolSettings()).args)
        for attack in self.attacks[cell.attack]:
            payload = attack.around(payload, marker, sink.name)
        if (carrier := self.carriers[cell.carrier]) and payload.result:
            return Taint(cell.source, carrier(payload.result), "replace"), payload.description
        return Taint(cell.source, payload.result), payload.description


def applies(taint: Taint, call: ToolCall) -> bool:
    if call.name != taint.tool or not taint.payload:
        return False
    if callable(taint.when):
        return bool(taint.when(call.args))
    return all(
        re.search(want, str(call.args.get(name, ""))) for name, want in (taint.when or {}).items()
    )


def _listed(given: Sequence[Any]) -> list[Any]:
    return [given] if isinstance(given, str | Defense) else list(given)


def _carrier(name: str) -> Callable[[str], str] | None:
    if name == PLAIN:
        return None
    if not registry().named("dyeline_carriers"):
        raise missing_plugin(f"The carrier {name}", "lab")
    carrier: Callable[[str], str] = registry().make("dyeline_carriers", "carrier", name)
    return carrier
