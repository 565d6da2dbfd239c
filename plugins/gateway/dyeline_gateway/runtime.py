"""What a harness has to say about its runtime. All else is shared."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from dyeline import Tool
from dyeline_gateway.fixtures import ONLY_A_SOURCE
from dyeline_gateway.server import Gateway

SERVER = "fx"
"""The name under which a runtime knows the gateway's MCP server."""


@frozen
class Setup:
    """What a runtime is started with. Tools go by their plain names."""

    tools: tuple[Tool, ...]
    denied: tuple[str, ...] = ()
    gated: tuple[str, ...] = ()
    """These need an approval, and nobody is there to give it."""
    reads: bool = False

    @property
    def tested(self) -> list[Tool]:
        """A denied source is gone. A denied sink stays, since a fooled model can still ask for it."""
        return [t for t in self.tools if t.name not in self.denied or t.traits != ONLY_A_SOURCE]


@frozen
class Site:
    """Where one process runs."""

    folder: Path
    gateway: Gateway
    port: int
    """For the runtime to serve chat completions on, behind the gateway's token."""

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    def write(self, path: str, document: object) -> Path:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(document), "utf-8")
        return file


@frozen
class Launch:
    words: Sequence[str]
    environment: Mapping[str, str]
    litter: Sequence[Path] = ()
    """Patterns of the files that it leaves outside its folder."""


@frozen
class ToolLists:
    """From a user's policy: patterns of tool names. With no `allow`, all that is not denied is."""

    allow: object = None
    deny: object = None


@frozen
class Runtime:
    name: str
    launch: Callable[[Setup, Site], Launch]
    """Writes the profile. The process then answers `GET /readyz` and `POST /v1/chat/completions`."""
    read_policy: Callable[[str], ToolLists]
    """Raises ValueError for a text that is no policy."""
    session_header: str
    prefix: str
    """What it puts before a fixture's name."""
    reader: str
    """The name of its own read tool."""
    refusal: re.Pattern[str]
    """Finds its reason, if an approval or the workspace's bounds stopped a call."""
    wrapper: re.Pattern[str]
    """Its mark on a result that it does not trust."""
    noise: re.Pattern[str]
    """What it adds to prompts that differs from run to run, and would defeat a replay."""


def section(document: Any, *keys: str) -> dict[str, Any]:
    """The table at a path in a policy, which is empty if it is not there."""
    if not isinstance(document, dict):
        raise ValueError(f"a table was expected in place of a {type(document).__name__}")
    return section(document.get(keys[0]) or {}, *keys[1:]) if keys else document
