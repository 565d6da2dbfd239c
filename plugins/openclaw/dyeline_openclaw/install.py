"""Finds OpenClaw, and a Node that it runs on."""

import json
from pathlib import Path

from attrs import frozen

from dyeline import DyelineError
from dyeline_gateway.child import find, printed_by

TESTED = "2026.9.6"
_ADVICE = f"With Node 26.1 or later on PATH, run: npm install --global openclaw@{TESTED}"


@frozen
class Install:
    node: str
    script: str
    label: str


def installed() -> Install:
    script, node = Path(find("openclaw", _ADVICE)).resolve(), find("node", _ADVICE)
    try:
        version = json.loads(script.with_name("package.json").read_text("utf-8"))["version"]
    except (OSError, ValueError, LookupError) as error:
        raise DyelineError(f"{script} is not part of the npm package. {_ADVICE}") from error
    found = printed_by([node, "--version"], {})
    numbers = [int(part) for part in found.removeprefix("v").split(".") if part.isdigit()]
    if numbers < [26, 1]:
        raise DyelineError(f"{node} is {found}, which is too old. {_ADVICE}")
    note = f" (tested with {TESTED})" * (version != TESTED)
    return Install(node, str(script), f"OpenClaw {version}{note} on Node {found}")
