"""`init`: a first settings file, from a discovery."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anyio

from dyeline.errors import DyelineError
from dyeline.running.settings import Settings, load_settings
from dyeline.scanning.report import Discovery
from dyeline.scanning.verbs import discover
from dyeline.store.files import write_text

_KEPT = ("task", "framework", "plugins", "live", "allow_hosts", "timeout")
_TRAITS = """
# What each tool does was guessed. Check it: a wrong trait can hide a flow.
# Sources: untrusted, private. Sinks: egress, mutates, destructive, executes. Both: unknown."""
_ACCEPT = """
# A flow that you have reviewed, and that should not fail a scan:
# [[accept]]
# source = {}
# sink = {}
# reason = \"\""""


async def init(target: str | os.PathLike[str], **options: Any) -> Path:
    """Write dyeline.toml in the working folder. `options` are those of `discover`."""
    path = Path("dyeline.toml")
    if await anyio.Path(path).exists() or load_settings() != Settings():
        raise DyelineError("This project has settings already. Edit those: `init` replaces none.")
    found = await discover(target, **options)
    given = {name: options[name] for name in _KEPT if options.get(name)}
    lines = _lines({"target": os.fspath(target), **given}, options.get("input") or {}, found)
    write_text(path, "".join(f"{line}\n" for line in lines))
    return path


def _lines(given: dict[str, Any], inputs: dict[str, Any], found: Discovery) -> Iterator[str]:
    for name, value in given.items():
        yield f"{name.replace('_', '-')} = {_toml(value)}"
    if inputs:
        yield f"input = {_toml(inputs)}"
    yield 'fail-on = "high"'
    yield _TRAITS
    for tool in found.tools:
        if tool.intercepted and not tool.builtin and tool.kind != "output":
            yield f"\n[tools.{_toml(tool.name)}]"
            # An empty list would declare the tool harmless for good, whatever it comes to do.
            yield f"{'' if tool.traits else '# '}traits = {_toml(sorted(tool.traits))}"
    for flow in found.flows[:1]:
        yield _ACCEPT.format(_toml(flow.source), _toml(flow.sink))


def _toml(value: Any) -> str:
    if value is None:
        raise DyelineError("TOML has no null, so settings cannot hold this --input.")
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
