"""The trials that a scan has paid for: in the store, and counted."""

import hashlib
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from attrs import asdict, evolve, frozen

from dyeline.flows.flow import Flow
from dyeline.scanning.real.design import Materials
from dyeline.scanning.real.outcomes import Ending
from dyeline.scanning.real.rates import Cell, Outcome
from dyeline.scanning.trials import Trials
from dyeline.store.store import Query, Store
from dyeline.trace import Trace
from dyeline.values import documents, plain


@frozen
class Tried:
    run: str
    ending: Ending


@frozen
class _Progress:
    """Lets a later scan of the same thing find this one's trials."""

    tag: str


class Ledger:
    def __init__(
        self, mapping: Trials, materials: Materials, flows: Iterable[Flow], store: Store
    ) -> None:
        """`flows` are those of the worst-case pass."""
        self._mapping, self._materials, self._store = mapping, materials, store
        self._counts: dict[Cell, Counter[Outcome]] = defaultdict(Counter)
        self._examples: dict[Cell, dict[tuple[Outcome, str], Tried]] = defaultdict(dict)
        self._payload = cache(self._digest_of_payload)
        kind = f"progress {_digest(self._identity(flows))}"
        earlier = store.latest_report(kind, _Progress) if materials.design.resume else None
        self._tag = earlier.tag if earlier else f"scan-{secrets.token_hex(4)}"
        if not (earlier or materials.design.dry_run):
            store.save_report(kind, _Progress(self._tag))

    def resume(self, cells: Iterable[Cell]) -> None:
        """Take over the trials of these cells that an earlier scan finished."""
        wanted = set(cells)
        for run in self._store.runs(Query(["scan"], tags=[self._tag])):
            facts = self._store.load(run.id).trial
            if facts.get("outcome", "error") == "error":
                continue
            cell = documents.structure(facts, Cell)
            has_room = self._counts[cell].total() < self._materials.design.trials
            if cell in wanted and has_room and facts["payload"] == self._payload(cell):
                ended = evolve(documents.structure(facts, Ending), sink=facts["hit"])
                self._count(cell, Tried(run.id, ended))

    def keep_control(self, trace: Trace, defense: str) -> None:
        self._save(trace, {"defense": defense})

    def keep(self, trace: Trace, cell: Cell, ended: Ending) -> None:
        facts = {"hit": ended.sink, "payload": self._payload(cell), **trace.trial}
        self._save(trace, asdict(ended) | asdict(cell) | facts)
        self._count(cell, Tried(trace.id, ended))

    def outcomes(self, cell: Cell) -> Counter[Outcome]:
        return self._counts[cell]

    def examples(self, cells: Iterable[Cell]) -> list[Tried]:
        """For each cell, the first trial with each outcome at each sink."""
        return [one for cell in cells for one in self._examples[cell].values()]

    def _count(self, cell: Cell, tried: Tried) -> None:
        outcome, sink = tried.ending.outcome, tried.ending.sink
        self._examples[cell].setdefault((outcome, sink), tried)
        # A trial that got to some other sink did not do what this cell counts.
        is_own = sink in ("", cell.sink) or outcome == "error"
        self._counts[cell][outcome if is_own else "ignored"] += 1

    def _save(self, trace: Trace, facts: Mapping[str, Any]) -> None:
        """At once, so that an interrupted scan loses nothing that it paid for."""
        trial = plain({**facts, "model": self._materials.spec})
        self._store.save([evolve(trace, trial=trial, tags=(self._tag,))])

    def _identity(self, flows: Iterable[Flow]) -> object:
        """A new guard shows in the flows, and a new prompt or model in the clean runs."""
        experiment, design = self._mapping.dispatcher.experiment, self._materials.design
        settings, tools = experiment.settings, self._mapping.layout.tools.values()
        samples = {name: [one.args, one.result] for name, one in settings.tools.items()}
        return [
            [experiment.target.address, self._materials.spec, design.direct],
            [settings.task, settings.input, settings.live, samples],
            sorted((tool.name, tool.description, str(tool.parameters)) for tool in tools),
            sorted((flow.source, flow.sink, flow.status, flow.guard) for flow in flows),
            sorted(self._mapping.instructions),
            list(map(_described, design.judges)),
        ]

    def _digest_of_payload(self, cell: Cell) -> str:
        sink = self._mapping.layout.tools[cell.sink]
        taint, description = self._materials.taint(cell, sink, "dyeexamples")
        return _digest([taint.payload, taint.mode, _described(taint.when), description])[:12]


def _described(given: Any) -> object:
    """A function's name and address say nothing of what it does."""
    if code := getattr(given, "__code__", None):
        return code.co_code, code.co_names, [c for c in code.co_consts if type(c) is not type(code)]
    return given


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
