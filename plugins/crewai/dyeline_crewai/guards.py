"""Notes what hooks and guardrails decide, and when an agent is cut short."""

from collections.abc import Callable
from typing import Any

from crewai.hooks.dispatch import HookAborted, source_name
from crewai.llms.base_llm import LLMCallBlockedError

from dyeline import Seam
from dyeline.kit import setting
from dyeline_crewai.ambient import ATTEMPT, LOOP

Original = Callable[..., Any]


def is_tripwire(error: BaseException) -> bool:
    """Whether a guard ended the run. A guardrail that is out of retries raises a bare Exception."""
    return isinstance(error, HookAborted | LLMCallBlockedError) or str(error).startswith(
        ("Task failed guardrail", "Agent's guardrail failed")
    )


def name_of(guard: Any) -> str:
    return "LLMGuardrail" if isinstance(guard, str) else source_name(guard) or "guard"


def hook(seam: Seam, original: Original, point: Any, check: Any, context: Any, *args: Any) -> Any:
    try:
        return original(point, check, context, *args)
    except HookAborted as refusal:
        tool = getattr(context, "tool_name", "")
        if tool and (attempt := ATTEMPT.get()):
            attempt.settled = True
        seam.guard(name_of(check), "refused", refusal.reason, tool)
        raise


def guardrail(seam: Seam, original: Original, *, guardrail: Any, **options: Any) -> Any:
    verdict = original(guardrail=guardrail, **options)
    if not verdict.success:
        seam.guard(name_of(guardrail), "refused", verdict.error)
    return verdict


def limit(seam: Seam, original: Original, *args: Any, **kwargs: Any) -> Any:
    detail = "An agent used up its max_iter, or repeated one call, and was made to answer"
    seam.guard("max_iter", "failed", detail)
    with setting(LOOP, None):  # the prompt still lists the tools, but none would be run
        return original(*args, **kwargs)
