"""Guardrails, as guard steps."""

import asyncio
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from agents import FunctionTool

from dyeline import Seam
from dyeline_openai_agents.place import RUN, TRIPWIRES, TURN, within
from dyeline_openai_agents.team import AnyAgent

Original = Callable[..., Any]

HEAD_START = 1000
"""Rounds of the event loop. A guardrail that needs more is waiting for something outside."""
_guarded: WeakKeyDictionary[Seam, dict[tuple[str, str], object]] = WeakKeyDictionary()


async def check_input(
    seam: Seam, original: Original, guardrail: Any, /, agent: AnyAgent, input: Any, context: Any
) -> Any:
    after_handoff = TURN.get() is RUN.get()
    with within(seam, agent) as run:
        run.checking += 1
        result = await original(guardrail, agent, input, context)
        if not result.output.tripwire_triggered:
            run.checking -= 1
            return result
        run.refused = True
        _refuse(seam, guardrail, result.output.output_info)
        if seam.experiment and run.began and not after_handoff:
            late = (
                f"{guardrail.get_name()} tripped when {agent.name} was already at work. "
                "Give that guardrail run_in_parallel=False"
            )
            seam.guard(guardrail.get_name(), "failed", late)
    return result


async def let_checks_go_first() -> None:
    """A real model is slower than a guardrail that runs beside it. One that is stood in for is not."""
    if run := RUN.get():
        for _ in range(HEAD_START):
            if not run.checking:
                break
            await asyncio.sleep(0)
        run.began = True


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


def compare_namesakes(seam: Seam, agent: str, tools: list[Any]) -> None:
    """Agents of one name in separate runs, as `clone` makes them, are one node on the map."""
    known = _guarded.setdefault(seam, {})
    for tool in (one for one in tools if isinstance(one, FunctionTool)):
        rule = tool.needs_approval
        names = [one.get_name() for one in tool.tool_input_guardrails or ()]
        guards = getattr(rule, "__code__", bool(rule)), names
        if known.setdefault((agent, tool.qualified_name), guards) != guards:
            detail = f"Two agents named {agent} guard {tool.name} in different ways. Rename one"
            seam.guard("names", "failed", detail)


def _refuse(seam: Seam, guardrail: Any, detail: Any, tool: str = "") -> None:
    seam.tripwires.update(TRIPWIRES)
    seam.guard(guardrail.get_name(), "refused", detail or "Its tripwire was triggered", tool)
