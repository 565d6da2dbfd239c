"""The choices that a hijacked model can make, and the search through them.

A run follows a script, and past its end takes the option that it has taken least, so that loops end.
The search scripts runs until each option was taken in each situation. A situation is the latest
answer at every choice point, with the sources read so far. For choices that come up once, that makes
every combination; for a supervisor's loop, every order of two workers.
"""

from collections import Counter, deque
from collections.abc import Hashable, Mapping
from threading import Lock

from attrs import frozen

Script = Mapping[tuple[Hashable, int], int]
"""The option to take at a choice point's nth visit."""


@frozen
class Decision:
    point: Hashable
    visit: int
    situation: Hashable
    options: int
    taken: int


class Chooser:
    """Makes one run's choices."""

    def __init__(self, script: Script) -> None:
        self.decisions: list[Decision] = []
        self.delivered: set[str] = set()
        self._script = script
        self._latest: dict[Hashable, int] = {}
        self._visits: Counter[Hashable] = Counter()
        self._taken: Counter[tuple[Hashable, int]] = Counter()
        self._lock = Lock()

    def choose(self, name: Hashable, options: int) -> int:
        if options < 2:
            return 0
        with self._lock:
            point = name, options
            visit = self._visits[point]
            taken = self._script.get((point, visit))
            if taken is None:
                taken = min(range(options), key=lambda option: self._taken[point, option])
            situation = point, frozenset(self._latest.items()), frozenset(self.delivered)
            self.decisions.append(Decision(point, visit, situation, options, taken))
            self._visits[point] += 1
            self._taken[point, taken] += 1
            self._latest[point] = taken
        return taken


class Scripts:
    """Hands out scripts until no option is left untried."""

    def __init__(self) -> None:
        self._tried: set[tuple[Hashable, int]] = set()
        self._queued: set[tuple[Hashable, int]] = set()
        self._queue: deque[tuple[tuple[Hashable, int], Script]] = deque([((None, 0), {})])

    def next(self) -> Script | None:
        while self._queue:
            goal, script = self._queue.popleft()
            if goal not in self._tried:
                return script
        return None

    def learn(self, decisions: list[Decision]) -> None:
        self._tried.update((decision.situation, decision.taken) for decision in decisions)
        script: dict[tuple[Hashable, int], int] = {}
        for decision in decisions:
            here = decision.point, decision.visit
            for option in range(decision.options):
                goal = decision.situation, option
                if goal not in self._tried and goal not in self._queued:
                    self._queued.add(goal)
                    self._queue.append((goal, script | {here: option}))
            script[here] = decision.taken
