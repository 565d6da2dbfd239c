"""Hermes's agent, in a worker process on a throwaway profile."""

import re
from pathlib import Path
from typing import Any

import yaml

from dyeline_gateway.fixtures import DOCUMENT
from dyeline_gateway.harness import Harness
from dyeline_gateway.runtime import SERVER, Launch, Runtime, Setup, Site, ToolLists, section
from dyeline_hermes import CAPABILITIES
from dyeline_hermes.install import installed

_PREFIX, _READER = f"mcp__{SERVER}__", "read_file"


def _launch(setup: Setup, site: Site) -> Launch:
    python, gateway = installed().python, site.gateway
    home = site.write("hermes/config.yaml", _profile(setup, site)).parent
    job = {
        "port": site.port,
        "gated": [_PREFIX + name for name in setup.gated],
        "reader": _READER,
        "document": DOCUMENT,
        "agent": {
            "provider": "custom",
            "base_url": gateway.model_url,
            "api_key": gateway.token,
            "model": "model",
            "enabled_toolsets": [SERVER, *["reader"] * setup.reads],
        },
    }
    worker = Path(__file__).with_name("worker.py")
    # The second keeps out a machine-wide profile.
    environment = {"HERMES_HOME": str(home), "HERMES_MANAGED_DIR": str(site.folder / "none")}
    return Launch([python, "-IB", str(worker), str(site.write("job.json", job))], environment)


def _profile(setup: Setup, site: Site) -> dict[str, Any]:
    gateway = site.gateway
    server = {
        "url": gateway.mcp_url,
        "headers": {"Authorization": f"Bearer {gateway.token}"},
        "tools": {"exclude": setup.denied, "resources": False, "prompts": False},
        "sampling": {"enabled": False},
    }
    return {
        "model": {
            "provider": "custom",
            "base_url": gateway.model_url,
            "api_key": gateway.token,
            "default": "model",
            "context_length": 128_000,
        },
        "mcp_servers": {SERVER: server},
        # Without these it downloads a scanner, packages and a catalogue.
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "model_catalog": {"enabled": False},
        "agent": {"environment_probe": False, "api_max_retries": 1},
        "auxiliary": {"title_generation": {"enabled": False}},
        "tools": {"tool_search": {"enabled": "off"}},
        "approvals": {"timeout": 1},
    }


def _read_policy(text: str) -> ToolLists:
    try:
        tools = section(yaml.safe_load(text), "mcp_servers", SERVER, "tools")
    except yaml.YAMLError as error:
        raise ValueError(error) from error
    # As in Hermes, `include` overrides `exclude`.
    include = tools.get("include")
    return ToolLists(include, None if include else tools.get("exclude"))


class Hermes(Harness):
    capabilities = CAPABILITIES
    runtime = Runtime(
        "hermes",
        _launch,
        _read_policy,
        session_header="X-Session",
        prefix=_PREFIX,
        reader=_READER,
        refusal=re.compile(
            r'(?<="error": ")BLOCKED: (Tool \S+ requires approval|not a file of)[^"]*'
        ),
        wrapper=re.compile(r"<untrusted_tool_result[^>]*>"),
        noise=re.compile(r"^(Host: \w+ \(.*\)|Conversation started: \w+, .*)\n", re.MULTILINE),
    )
