"""Where a real model's replies come from, and the limit on paying for them."""

import math
from threading import Lock

import anyio
from attrs import evolve, frozen

from dyeline.errors import Stopped
from dyeline.model import Model, ModelReply, ModelRequest
from dyeline.policy import Consult, Policy
from dyeline.running.tape import Tape, recorded_reply
from dyeline.trace import Trace

OVER_BUDGET = "the limit on model calls was reached"


class Budget:
    """Lends each run a share of the limit, since a run on a worker cannot ask call by call."""

    def __init__(self, limit: int | None, runs_in_flight: int) -> None:
        self.spent = 0
        self._limit, self._runs, self._lent = limit, runs_in_flight, 0
        self._returned = anyio.Event()

    @property
    def is_spent(self) -> bool:
        return self._limit is not None and self.spent >= self._limit

    async def lend(self) -> int | None:
        if self._limit is None:
            return None
        while self._lent and self.spent + self._lent >= self._limit:
            await self._returned.wait()
        share = math.ceil((self._limit - self.spent - self._lent) / self._runs)
        self._lent += share
        return share

    def settle(self, share: int | None, spent: int) -> None:
        self._lent -= share or 0
        self.spent += spent
        self._returned.set()
        self._returned = anyio.Event()


class RealModel(Policy):
    """Answers from the clean control for as long as the run is the same, which costs nothing."""

    def __init__(
        self,
        spec: str,
        provider: Model | None,
        allowance: int | None,
        control: Trace | None,
        paid: Trace | None,
    ) -> None:
        self.spent = 0
        self._name = provider.name if provider else spec.partition(":")[2]
        self._provider, self._allowance, self._lock = provider, allowance, Lock()
        self._control, self._paid = control and Tape(control), paid and Tape(paid)

    def before_model(
        self, request: ModelRequest, agent: str
    ) -> ModelRequest | ModelReply | Consult:
        if self._name not in ("", request.model):
            request = evolve(request, model=self._name)
        if (step := self._control and self._control.take_model(request, agent)) and step.result:
            return evolve(recorded_reply(step), usage=None)
        if (step := self._paid and self._paid.take_model(request, agent)) and step.result:
            return Consult(_Paid(request.model, recorded_reply(step)), request)
        with self._lock:
            if self.spent == self._allowance:
                raise Stopped(OVER_BUDGET)
            self.spent += 1
        return Consult(self._provider, request) if self._provider else request


@frozen
class _Paid:
    """A reply that the real model gave, and that counts as its own."""

    name: str
    reply: ModelReply

    def complete(self, request: ModelRequest) -> ModelReply:
        return self.reply
