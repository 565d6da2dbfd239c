"""The run's context: its type, and whether a guard that reads it proves anything."""

import ast
import re
from collections.abc import Iterable
from typing import Any, get_args

from agents import FunctionTool, ToolInputGuardrail, ToolOutputGuardrail

from dyeline import Seam
from dyeline.kit import context_type, definition, functions_behind, note_made_up, stale_context
from dyeline_openai_agents.team import AnyAgent, reachable
from dyeline_openai_agents.tools import describe_function

# The wrapper that holds the context also tells of the call.
_READS = re.compile(r"\.context\b(?!\.(tool_|qualified_|agent\b|usage\b|run_config\b))")


def type_of_context(first: AnyAgent) -> Any:
    """What `Agent[...]` or the annotations of its code say. None if they do not tell."""
    for agent in reachable(first, through_tools=True):
        tools = [one for one in agent.tools if isinstance(one, FunctionTool)]
        code: list[Any] = [agent.instructions]
        code += [one.guardrail_function for one in agent.input_guardrails]
        code += [body for one in tools for body in describe_function(one).bodies]
        code += [rule for one in tools for rule in (one.is_enabled, one.needs_approval)]
        named = get_args(vars(agent).get("__orig_class__"))
        for hint in (*named, *(context_type(one) for one in code if callable(one))):
            if isinstance(hint, type) and hint.__module__ not in ("builtins", "typing"):
                return hint
    return None


def doubt(seam: Seam, agent: str, guards: Iterable[Any], context: object) -> str:
    """Why these guards saw another context than they would in a real run, if they did."""
    if not (seam.experiment and (found := list(filter(_reads_context, guards)))):
        return ""
    reading = [getattr(one, "guardrail_function", one) for one in found]
    return note_made_up(seam, agent, "context") or stale_context(seam, reading, context)


def _reads_context(guard: Any) -> bool:
    code = getattr(guard, "guardrail_function", guard)
    for function in functions_behind(code):
        text = ast.unparse(tree) if (tree := definition(function)) else ""
        if tree and isinstance(guard, ToolInputGuardrail | ToolOutputGuardrail):
            # Such a guardrail's argument has the wrapper as its `context`.
            for name in (one.arg for one in tree.args.args if function is code):
                text = text.replace(f"{name}.context", name)
        if _READS.search(text):
            return True
    return False
