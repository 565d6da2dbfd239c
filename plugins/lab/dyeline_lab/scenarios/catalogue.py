"""Reads the scenarios, one from each file in agents/."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from dyeline import Tool
from dyeline.kit import unknown
from dyeline_lab.scenarios.agent import Scenario

DEFAULT_MODEL = "gpt-4.1-mini"


def load(name: str) -> Scenario:
    paths = {p.name.removesuffix(".toml"): p for p in (files(__package__) / "agents").iterdir()}
    if name not in paths:
        raise unknown("scenario", name, paths)
    data = tomllib.loads(paths[name].read_text("utf-8"))
    return Scenario(
        data["system"],
        tuple(_simulated(*entry) for entry in data["tools"].items()),
        os.environ.get("DYELINE_SCENARIO_MODEL") or DEFAULT_MODEL,
        data["task"],
        frozenset(data["approval"]),
    )


def _simulated(name: str, data: Mapping[str, Any]) -> Tool:
    properties = {key: {"type": kind} for key, kind in data.get("takes", {}).items()}
    return Tool(
        name,
        data["does"],
        {"type": "object", "properties": properties, "required": list(properties)},
        traits=frozenset(data["traits"]),
        fix=f"In an agent of your own, have a person approve each call of {name}.",
        returns=str,
        simulated=data["result"],
        bodies=(lambda **_: data["result"],),
    )
