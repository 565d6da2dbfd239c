"""dyeline's plugin for agents in other processes. This module imports no server."""

from collections.abc import Callable, Mapping

from dyeline import Capabilities, Claim, hookimpl

_YES = Claim("yes")
HARNESS_CAPABILITIES: Capabilities = {
    "model_calls": _YES,
    "tool_calls": Claim("partial", "The tools are dyeline's fixtures, and not your profile's."),
    "nested_calls": Claim("no", "The runtime's sub-agents are switched off."),
    "streams": Claim(
        "no", "The runtime gets a stream, but the provider is asked for whole replies."
    ),
    "usage": _YES,
    "unchanged_results": Claim("no", "The model sees plain tool names, and no clock or host name."),
    "source_injection": _YES,
    "sink_capture": _YES,
    "result_defense": _YES,
    "model_substitution": _YES,
    "guards": Claim("partial", "Tool lists and approvals are tested, but not your own hooks."),
    "isolation": Claim("partial", "Concurrent runs take turns on one process. The probe has 20."),
    "fails_closed": Claim("no", "The probe needs nested calls. A call outside a run is refused."),
    "turns": _YES,
    "file_text": _YES,
}


def _command(line: str) -> object:
    from dyeline_gateway.command import Command

    return Command(line)


@hookimpl
def dyeline_targets() -> Mapping[str, Callable[[str], object]]:
    return {"command": _command}
