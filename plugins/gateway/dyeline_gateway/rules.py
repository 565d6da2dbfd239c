"""From a target's options and a user's tool policy to the fixtures that they take away."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dyeline import DyelineError
from dyeline.kit import unknown
from dyeline_gateway.runtime import Runtime

MAX_POLICY = 2**18
_OPTIONS = "policy", "deny", "ask", "read", "model"


def options_in(argument: str) -> dict[str, Any]:
    """The keyword arguments in `policy.json,ask=record_sink,read=true`."""
    options: dict[str, Any] = {}
    for item in filter(None, argument.split(",")):
        name, value = item.split("=", 1) if "=" in item else ("policy", item)
        if name not in _OPTIONS:
            raise unknown("option", name, _OPTIONS)
        if name in ("deny", "ask"):
            options.setdefault(name, []).append(value)
        elif name in options:
            raise DyelineError(f"The target gives `{name}` twice.")
        elif name == "read" and value not in ("true", "false"):
            raise DyelineError(f"`read` is true or false, and not {value!r}.")
        elif name == "model" and "://" in value:
            # A replay takes its target from a run, which may come from anyone's file.
            raise DyelineError("A target cannot name a server. Put this model in DYELINE_MODEL.")
        else:
            options[name] = value == "true" if name == "read" else value
    return options


def denied_by(path: Path, runtime: Runtime, tools: Sequence[str]) -> set[str]:
    """Only the file's lists are read, and only to take tools away, so it can add nothing."""

    def matched(patterns: object) -> set[str]:
        if not isinstance(patterns, list) or not all(isinstance(one, str) for one in patterns):
            raise ValueError(f"{patterns!r} is not a list of names")
        return {
            tool
            for tool in tools
            for pattern in patterns
            for name in (tool, runtime.prefix + tool)
            if fnmatchcase(name, pattern)
        }

    try:
        if path.stat().st_size > MAX_POLICY:
            raise ValueError(f"it is larger than {MAX_POLICY // 1024} KiB")
        lists = runtime.read_policy(path.read_text("utf-8-sig"))
        if lists.allow is None and lists.deny is None:
            raise ValueError("it has no list of tools")
        allowed = matched(lists.allow or ["*"])
        for pattern in lists.allow if isinstance(lists.allow, list) else ():
            if not matched([pattern]):
                raise ValueError(
                    f"it allows {pattern!r}, and a policy cannot add to these: {', '.join(tools)}"
                )
        return set(tools) - allowed | matched(lists.deny or [])
    except UnicodeDecodeError as error:
        raise DyelineError(f"The policy {path} is not UTF-8. Save it as UTF-8.") from error
    except (OSError, ValueError, RecursionError) as error:
        raise DyelineError(f"The policy {path} cannot be used: {error}") from error
