"""Follows each call that a model asked for, from the executor to the tool's body."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crewai.utilities.agent_utils import extract_tool_call_info
from crewai.utilities.string_utils import sanitize_tool_name

from dyeline import Seam, kit
from dyeline.kit import setting
from dyeline_crewai.ambient import ATTEMPT, LOOP, Attempt
from dyeline_crewai.bodies import cross
from dyeline_crewai.tools import describe

Original = Callable[..., Any]


def _follow(seam: Seam, attempt: Attempt, work: Callable[[], Any]) -> Any:
    with setting(ATTEMPT, attempt):
        outcome = work()
    if not attempt.settled:
        # CrewAI tells the model of bad arguments or a usage limit just as it tells of a refusal.
        said = outcome["result"] if isinstance(outcome, dict) else outcome.result
        seam.guard("validation", "invalid", said, attempt.name)
    return outcome


def native(seam: Seam, original: Original, call: Any, **options: Any) -> Any:
    call_id, name, _ = extract_tool_call_info(call) or ("", "", "")
    return _follow(seam, Attempt(name, call_id), partial(original, call, **options))


def native_method(seam: Seam, original: Original, executor: Any, call: Any) -> Any:
    return native(seam, partial(original, executor), call)


def parsed(seam: Seam, original: Original, *, agent_action: Any, **options: Any) -> Any:
    loop = LOOP.get()
    attempt = Attempt(sanitize_tool_name(agent_action.tool), loop.call_id if loop else "")
    return _follow(seam, attempt, partial(original, agent_action=agent_action, **options))


def _is_attempted(tool: str) -> bool:
    """`@CrewBase` keeps its agents and tasks in a cache of the same class, which must work on."""
    attempt = ATTEMPT.get()
    return attempt is not None and attempt.name == sanitize_tool_name(tool)


def read_cache(seam: Seam, original: Original, cache: Any, tool: str, input: str) -> Any:
    loop = LOOP.get()
    if not (loop and _is_attempted(tool)):
        return original(cache, tool, input)
    kept = None if seam.experiment else original(cache, tool, input)
    used = [one for one in loop.tools if sanitize_tool_name(one.name) == tool]
    if kept is not None and used:
        # The model made a call all the same, and a replay will make it too.
        cross(seam, describe(used[0]), lambda **_: kept, **kit.chat.arguments_from_json(input))
    return kept


def add_cache(
    _seam: Seam, original: Original, cache: Any, tool: str, input: str, output: Any
) -> None:
    if not _is_attempted(tool):
        original(cache, tool, input, output)
