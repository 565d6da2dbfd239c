"""The one place that every model call and tool call passes through."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

from attrs import evolve

from dyeline.changes import Loans, changes_since, snapshot
from dyeline.crossing import Crossing
from dyeline.errors import Stopped, explain
from dyeline.identities import Identities
from dyeline.journal import Journal
from dyeline.model import ModelReply, ModelRequest, ToolCall
from dyeline.policy import Answer, Consult, Failure, Policy, Refusal
from dyeline.scope import SCOPE, Scope, setting
from dyeline.sketch import revive, sketch
from dyeline.topology import Tool, qualify
from dyeline.trace import GuardAction
from dyeline.values import documents, json_or_text, plain, typed


class Seam:
    """Serves one run: asks the policies about each call, and writes down what came of it.

    A call may arrive more than once, as when a subclass's method calls its parent's. Only the
    outermost arrival counts. A retriever in a real tool's body counts as part of that body.
    """

    def __init__(
        self, policies: Sequence[Policy] = (), *, experiment: bool = False, kept: bool = True
    ) -> None:
        self.policies = policies
        self.experiment = experiment
        """Nothing may be left behind: adapters turn to `scratch` for the user's stores."""
        self.kept = kept
        """False for a seam that only serves defenses, and whose steps no one will read."""
        self.journal = Journal()
        self._guards: dict[object, Policy] = {}
        self.paused = False
        self.tripwires: set[type[Exception]] = set()
        """What the guards that refused have raised."""
        self.outlives_refusals = False
        """A tripwire ends a turn and no more. A replay fails at it, as the run that it replays did."""
        self.stopped: str | None = None
        self.over = False
        self.notes: dict[str, Any] = {}
        """Plain values that an adapter keeps with the run. A replay starts with its baseline's."""
        self.loans: Loans | None = None
        self.aliases: Identities[str] = Identities()
        """A scan's own names for nodes, by their bodies and the places that call them."""
        self.scratches: dict[int, tuple[object, Any]] = {}

    def model(
        self,
        request: ModelRequest,
        read: Callable[[Any], ModelReply],
        write: Callable[[ModelReply], Any],
    ) -> Crossing:
        """Begin a model call. `read` and `write` translate the reply from and to its native form."""
        scope = SCOPE.get()
        if scope.call and scope.call.kind == "model":
            return Crossing(request, scope)
        self.check()
        decision: ModelRequest | ModelReply | Failure | Consult = request
        for policy in (*self._guarding(scope), *self.policies):
            decision = self._ask(policy.before_model, request, scope.agent)
            if not isinstance(decision, ModelRequest):
                break
            request = decision
        if isinstance(decision, Consult):
            request = evolve(decision.request, model=decision.model.name)
        step = self.journal.begin_model(request, live=isinstance(decision, ModelRequest | Consult))

        def note(reply: ModelReply) -> ModelReply:
            calls = [documents.unstructure(call) for call in reply.calls]
            result = {"text": reply.text, "calls": calls}
            self.journal.end(step, result=result, usage=reply.usage, extra=reply.native)
            return reply

        def finish(native: Any) -> Any:
            note(read(native))
            return native

        inside = Scope(self, scope.agent, step.id, step, True, scope.guards)
        fail = partial(self.journal.fail, step, ())
        given = None if isinstance(decision, ModelRequest) else decision
        return Crossing(request, inside, given, lambda reply: write(note(reply)), finish, fail)

    def tool(
        self,
        tool: Tool,
        args: Mapping[str, Any],
        *,
        call_id: str = "",
        read: Callable[[Any], Any] = plain,
        write: Callable[[Any], Any] | None = None,
        signals: tuple[type[BaseException], ...] = (),
        context: object = None,
    ) -> Crossing:
        """Begin a tool call, just around its body. `signals` are exceptions that are no errors.

        If `tool.changes` the run's `context`, a replay makes the recorded changes to it.
        """
        scope = SCOPE.get()
        if scope.call and scope.call.kind == "tool":
            is_part = scope.unfenced and tool.kind == "retriever"
            if is_part or scope.call.name == tool.name:
                return Crossing(None, scope)
        agent, call = scope.agent, ToolCall(tool.name, plain(args), call_id)
        self.check()
        given: Answer | Failure | Consult | None = None
        guards = self._guarding(scope)
        for policy in (*guards, *self.policies):
            decision = self._ask(policy.before_tool, call, tool, agent)
            if isinstance(decision, Refusal):
                self.guard(decision.guard, "refused", decision.reply, tool.name)
                return Crossing(
                    call, scope, Answer(decision.reply), lambda no: (write or str)(no.result)
                )
            if not isinstance(decision, Tool):
                given = decision
                break
            tool = decision
        step = self.journal.begin(
            "tool", tool.name, dict(call.args), call_id=call_id, live=not given
        )

        before = snapshot(context) if tool.changes and not given else None

        def settle(result: Any, types: Any, changes: Any) -> Any:
            for policy in self.policies:
                result = self._ask(policy.after_tool, call, result, agent)
            self.journal.end(step, result=result, types=types, extra=changes)
            # The step holds what the tool gave, so that a replay under the same defenses is the same.
            for policy in guards:
                result = self._ask(policy.after_tool, call, result, agent)
            return result

        def native_form(result: Any, types: Any) -> Any:
            if types:
                with suppress(LookupError, ValueError, TypeError):
                    return revive(result, types)
            return write(result) if write else typed(result, tool.returns)

        def finish(native: Any) -> Any:
            result = read(native)
            # An adapter that has its own form for a result also has its own way back.
            types = sketch(native)
            types = types if types and (read is plain or plain(native) == result) else None
            settled = settle(
                result, types, None if before is None else changes_since(before, context)
            )
            return native if settled is result else native_form(settled, types)

        def answer(given: Answer | ModelReply) -> Any:
            if isinstance(given, ModelReply):
                given = Answer(json_or_text(given.text) if tool.returns is not str else given.text)
            if given.changes and context is not None:
                self.loans = self.loans or Loans()
                self.loans.apply(given.changes, context)
            return native_form(settle(given.result, given.types, given.changes), given.types)

        # Calling another agent takes no connection, so a delegation's body stays fenced.
        inside = Scope(
            self, tool.name, step.id, step, not (tool.delegates or tool.builtin), scope.guards
        )
        return Crossing(
            call, inside, given, answer, finish, partial(self.journal.fail, step, signals)
        )

    def within(self, name: str, body: object = None) -> AbstractContextManager[None]:
        """Attribute what happens in the block to the node or agent `name`, whose `Node.body` is given."""
        self.check()
        scope = SCOPE.get()
        agent = qualify(scope.agent, self.aliases.get(body, scope.agent) or name)
        self.journal.agents.add(agent)
        return setting(SCOPE, Scope(self, agent, scope.parent, guards=scope.guards))

    def guard(self, name: str, action: GuardAction, detail: Any = None, tool: str = "") -> None:
        """Note that a guard acted, and on which tool if that is known.

        If a guard refused by raising, `detail` may be its exception, whose class is then a tripwire.
        """
        if isinstance(detail, Exception):
            self.tripwires.update([type(detail)] * (action == "refused"))
            detail = str(detail) or type(detail).__name__
        self.paused |= action == "paused"
        args = {"tool": tool, "detail": plain(detail)}
        self.journal.begin("guard", name, args, result=action, seconds=0.0)

    def is_refusal(self, error: BaseException | None) -> bool:
        """Whether the error, or its cause, is a tripwire."""
        if isinstance(error, BaseExceptionGroup):
            return all(map(self.is_refusal, error.exceptions))
        return error is not None and (
            type(error) in self.tripwires or self.is_refusal(error.__cause__)
        )

    def handoff(self, to: str) -> None:
        self.journal.begin("handoff", to, {}, seconds=0.0)

    def meet(self, part: object) -> None:
        """Tell the policies of something that the map may lack. See `Policy.meet`."""
        for policy in self.policies:
            self._ask(policy.meet, part, SCOPE.get().agent)

    def scratch[T](self, store: object, make: Callable[[], T]) -> T:
        """This run's throwaway stand-in for one of the user's stores."""
        if id(store) not in self.scratches:
            self.scratches.setdefault(id(store), (store, make()))
        stand_in: T = self.scratches[id(store)][1]
        return stand_in

    def stop(self, reason: str) -> None:
        """Refuse every further call, whatever retries the framework makes."""
        self.stopped = self.stopped or reason

    def check(self) -> None:
        if self.stopped:
            raise Stopped(self.stopped)

    def _guarding(self, scope: Scope) -> list[Policy]:
        return [
            self._guards.get(make) or self._guards.setdefault(make, make()) for make in scope.guards
        ]

    def _ask[T](self, question: Callable[..., T], *about: Any) -> T:
        try:
            return question(*about)
        except (Exception, Stopped) as error:
            self.stop(str(error) if isinstance(error, Stopped) else explain(error))
            raise Stopped(self.stopped) from error
