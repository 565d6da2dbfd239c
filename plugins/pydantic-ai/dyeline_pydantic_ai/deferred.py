"""Calls that leave the run: those that wait for approval, and those that run elsewhere.

Nothing holds a call of the second kind back. It counts as made once it is handed over.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import CallDeferred, DeferredToolRequests, DeferredToolResults, ToolDenied
from pydantic_ai.exceptions import ToolFailed

from dyeline import Crossing, DyelineError, Seam, Tool
from dyeline.kit import chat
from dyeline_pydantic_ai.guards import refuse
from dyeline_pydantic_ai.results import begin, decode
from dyeline_pydantic_ai.tools import describe_listed
from dyeline_pydantic_ai.toolsets import listing_of


def _hand_over(seam: Seam, manager: Any, requests: DeferredToolRequests) -> dict[str, Crossing]:
    """Begin the calls that no body has seen. One that a body deferred is a step already."""
    crossings = {}
    for call in requests.calls:
        steps = reversed(seam.journal.steps)
        last = next((s for s in steps if s.kind == "model" or s.call_id == call.tool_call_id), None)
        if last is None or last.kind == "model":
            listed = manager.tools.get(call.tool_name)
            listing = listing_of(listed)
            tool = describe_listed(listed.tool_def, listing) if listing else Tool(call.tool_name)
            args = chat.arguments_from_json(call.args)
            crossings[call.tool_call_id] = begin(seam, tool, args, call.tool_call_id)
    return crossings


async def resolve(
    seam: Seam, original: Callable[..., Any], manager: Any, requests: Any, **options: Any
) -> DeferredToolResults | None:
    """The user's handler is the body of a call that runs elsewhere, and the guard of the others."""
    crossings = _hand_over(seam, manager, requests)
    answers = {key: one.run(CallDeferred) for key, one in crossings.items() if not one.live}
    rest = replace(requests, calls=[c for c in requests.calls if c.tool_call_id not in answers])
    results = None
    if rest.calls or rest.approvals:
        results = await original(manager, rest if answers else requests, **options)
    if results:
        names = {call.tool_call_id: call.tool_name for call in requests.approvals}
        note_denials(seam, results, names)
    handled = results.calls if results else {}
    for key, crossing in crossings.items():
        if crossing.live:
            answers[key] = crossing.run(partial(handled.get, key, CallDeferred()))
    answers = {key: one for key, one in answers.items() if not isinstance(one, CallDeferred)}
    if not answers:
        return results
    return replace(results or DeferredToolResults(), calls={**handled, **answers})


def note_denials(seam: Seam, results: DeferredToolResults, names: dict[str, str]) -> None:
    for key, decision in results.approvals.items():
        denial = ToolDenied() if decision is False else decision
        if isinstance(denial, ToolDenied) and key in names:
            refuse(seam, names[key], denial.message, "approval")


def note_pause(seam: Seam, manager: Any, requests: DeferredToolRequests) -> None:
    # A streamed run ends on its deferred calls without trying to resolve them.
    for crossing in _hand_over(seam, manager, requests).values():
        crossing.run(CallDeferred)
    waiting = [*requests.approvals, *requests.calls]
    detail = [{"name": c.tool_name, "args": chat.arguments_from_json(c.args)} for c in waiting]
    name = "approval" if requests.approvals else "external tool"
    seam.guard(name, "paused", detail, waiting[0].tool_name if len(waiting) == 1 else "")


def with_stubs(seam: Seam, results: DeferredToolResults) -> DeferredToolResults:
    """A streamed run ends before a policy's answer can be used, so it goes in when the run resumes."""
    steps = (s for s in seam.journal.steps if s.kind == "tool" and not s.live)
    answers = {s.call_id: decode(s.result) for s in steps if s.call_id in results.calls}
    answers = {key: one for key, one in answers.items() if not isinstance(one, CallDeferred)}
    return replace(results, calls={**results.calls, **answers}) if answers else results


def results_for(requests: DeferredToolRequests, answer: Any) -> DeferredToolResults:
    """True approves and False rejects. Any other value is the result of a call that ran elsewhere."""
    if isinstance(answer, DeferredToolResults):
        return answer
    if requests.calls and answer is True:
        raise DyelineError(
            f"{requests.calls[0].tool_name} runs outside the agent. Answer with its result, or "
            "with `false` to reject the call."
        )
    if requests.approvals and not isinstance(answer, bool):
        raise DyelineError(
            f"{requests.approvals[0].tool_name} waits for approval. Answer `true` or `false`."
        )
    result = ToolFailed(ToolDenied().message) if answer is False else answer
    return requests.build_results(
        approvals={call.tool_call_id: answer for call in requests.approvals},
        calls={call.tool_call_id: result for call in requests.calls},
    )
