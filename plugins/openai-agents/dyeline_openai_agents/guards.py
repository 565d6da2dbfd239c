"""Guardrails, as guard steps."""

import asyncio
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from dyeline import Seam
from dyeline_openai_agents.place import RUN, TRIPWIRES, TURN, refuse, within
from dyeline_openai_agents.team import AnyAgent

Original = Callable[..., Any]

HEAD_START = 1000
"""Rounds of the event loop. A guardrail that needs more is waiting for something outside."""
_TRIPPED = "steps before a tripwire"
_guarded: WeakKeyDictionary[Seam, dict[tuple[str, str], object]] = WeakKeyDictionary()


async def check_input(
    seam: Seam, original: Original, guardrail: Any, /, agent: AnyAgent, input: Any, context: Any
) -> Any:
    after_handoff, name = TURN.get() is RUN.get(), guardrail.get_name()
    with within(seam, agent) as run:
        run.checking += 1
        result = await original(guardrail, agent, input, context)
        if not result.output.tripwire_triggered:
            run.checking -= 1
            return result
        # In a replay, the agent first gets as far as it had got when the guardrail tripped.
        steps = seam.journal.steps
        begun = seam.notes.setdefault(_TRIPPED, len(steps))
        await _wait(lambda: len(steps) >= begun)
        run.refused = True
        _refuse(seam, guardrail, result.output.output_info)
        if seam.experiment and run.began and not after_handoff:
            late = (
                f"{name} tripped when {agent.name} was already at work. "
                "Give that guardrail run_in_parallel=False"
            )
            seam.guard(name, "failed", late)
    return result


async def let_checks_go_first(seam: Seam) -> None:
    """A real model is slower than a guardrail that runs beside it. One that is stood in for is not."""
    if run := RUN.get():
        await _wait(lambda: not run.checking or (_TRIPPED in seam.notes and not run.refused))
        run.began = True


async def _wait(is_over: Callable[[], bool]) -> None:
    for _ in range(HEAD_START):
        if is_over():
            break
        await asyncio.sleep(0)


async def check_output(
    seam: Seam, original: Original, guardrail: Any, /, context: Any, agent: Any, agent_output: Any
) -> Any:
    with within(seam, agent):
        result = await original(guardrail, context, agent, agent_output)
        if result.output.tripwire_triggered:
            _refuse(seam, guardrail, result.output.output_info)
    return result


async def check_tool(seam: Seam, original: Original, guardrail: Any, /, data: Any) -> Any:
    output = await original(guardrail, data)
    if output.behavior["type"] != "allow":
        detail = output.behavior.get("message", output.output_info)
        _refuse(seam, guardrail, detail, data.context.qualified_tool_name)
    return output


def prepare(seam: Seam, original: Original, invoker: Any, /, *args: Any) -> Any:
    """Such a pause is no proof of a guard: other arguments could get a no from the function."""
    prepared = original(invoker, *args)
    if prepared and not prepared.unchanged:
        detail = (
            "Validation changes or rejects the arguments, so the SDK did not ask needs_approval"
        )
        seam.guard("schema", "invalid", detail, invoker._function_tool.qualified_name)
    return prepared


def compare_namesakes(seam: Seam, agent: str, tools: dict[str, Any]) -> None:
    """Agents of one name in separate runs, as `clone` makes them, are one node on the map."""
    known = _guarded.setdefault(seam, {})
    for name, tool in tools.items():
        rule = getattr(tool, "needs_approval", False)
        checks = [one.get_name() for one in getattr(tool, "tool_input_guardrails", None) or ()]
        guards = getattr(rule, "__code__", bool(rule)), checks
        if known.setdefault((agent, name), guards) != guards:
            detail = f"Two agents named {agent} guard {name} in different ways. Rename one"
            seam.guard("names", "failed", detail)


def _refuse(seam: Seam, guardrail: Any, detail: Any, tool: str = "") -> None:
    seam.tripwires.update(TRIPWIRES)
    refuse(seam, guardrail.get_name(), detail or "Its tripwire was triggered", tool, [guardrail])
