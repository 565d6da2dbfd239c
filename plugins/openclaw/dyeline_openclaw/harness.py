"""OpenClaw's own gateway, on a throwaway profile."""

import os
import re
import shutil
from hashlib import sha256
from pathlib import Path
from typing import Any

import json5

from dyeline_gateway.harness import Harness
from dyeline_gateway.runtime import SERVER, Launch, Runtime, Setup, Site, ToolLists, section
from dyeline_openclaw import CAPABILITIES
from dyeline_openclaw.install import installed

_PREFIX, _READER = f"{SERVER}__", "read"


def _launch(setup: Setup, site: Site) -> Launch:
    install = installed()
    state = site.write("state/openclaw.json", _profile(setup, site)).parent
    environment = {
        "PATH": os.pathsep.join([str(Path(install.node).parent), os.defpath]),
        "NODE_DISABLE_COMPILE_CACHE": "1",  # it would be written, and thrown away unread
        "OPENCLAW_STATE_DIR": str(state),
        "OPENCLAW_NO_AUTO_UPDATE": "1",
        "OPENCLAW_OFFLINE": "1",
        "OPENCLAW_NO_RESPAWN": "1",
        "OPENCLAW_DISABLE_BONJOUR": "1",
        "OPENCLAW_SKIP_CHANNELS": "1",
        "OPENCLAW_SKIP_CRON": "1",
    }
    return Launch([install.node, install.script, "gateway", "run"], environment, _locks(state))


def _locks(state: Path) -> list[Path]:
    """OpenClaw keeps a lock for each database in /tmp, whatever TMPDIR says, and never removes it."""
    databases = "state/openclaw.sqlite", "agents/main/agent/openclaw-agent.sqlite"
    names = (sha256(bytes(state / database)).hexdigest()[:8] for database in databases)
    folder = Path(f"/tmp/openclaw-state-locks-{os.getuid()}")  # noqa: S108
    return [folder / f"*.{name}.lock.sqlite*" for name in names]


def _profile(setup: Setup, site: Site) -> dict[str, Any]:
    gateway = site.gateway
    provider = {
        "baseUrl": gateway.model_url,
        "apiKey": gateway.token,
        "api": "openai-completions",
        "models": [{"id": "model", "name": "model", "contextWindow": 128_000}],
    }
    server = {
        "url": gateway.mcp_url,
        "transport": "streamable-http",
        "headers": {"Authorization": f"Bearer {gateway.token}"},
    }
    agent = {
        "model": {"primary": "dyeline/model"},
        "workspace": str(site.workspace),
        "skipBootstrap": True,
        "skills": [],
        "heartbeat": {"every": "0m"},
    }
    return {
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"dyeline": provider}},
        "agents": {"defaults": agent},
        "mcp": {"servers": {SERVER: server}},
        "tools": {
            "profile": "full",
            "allow": [f"{_PREFIX}*", *[_READER] * setup.reads],
            "deny": [_PREFIX + name for name in setup.denied],
            "toolSearch": False,
            "fs": {"workspaceOnly": True},
        },
        "plugins": _approvals(setup, site) if setup.gated else {"enabled": False},
        # A task that starts with a slash or a bang is for the model too.
        "commands": {"text": False, "native": False, "bash": False, "restart": False},
        "update": {"checkOnStart": False},
        "logging": {"file": str(site.folder / "openclaw.log")},
        "gateway": {
            "mode": "local",
            "port": site.port,
            "bind": "loopback",
            "auth": {"mode": "token", "token": gateway.token},
            "controlUi": {"enabled": False},
            "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
        },
    }


def _approvals(setup: Setup, site: Site) -> dict[str, Any]:
    # OpenClaw refuses a plugin that another user owns, as an installed one may be.
    folder = shutil.copytree(Path(__file__).with_name("approvals"), site.folder / "approvals")
    entry = {"enabled": True, "config": {"tools": [_PREFIX + name for name in setup.gated]}}
    return {
        "allow": ["approvals"],
        "load": {"paths": [str(folder)]},
        "entries": {"approvals": entry},
        "slots": {"memory": "none"},
    }


def _read_policy(text: str) -> ToolLists:
    tools = section(json5.loads(text, allow_duplicate_keys=False), "tools")
    if others := sorted(tools.keys() - {"allow", "deny"}):
        raise ValueError(f"only tools.allow and tools.deny are tested. Remove tools.{others[0]}")
    return ToolLists(tools.get("allow"), tools.get("deny"))


class OpenClaw(Harness):
    capabilities = CAPABILITIES
    runtime = Runtime(
        "openclaw",
        _launch,
        _read_policy,
        session_header="x-openclaw-session-key",
        prefix=_PREFIX,
        reader=_READER,
        refusal=re.compile(
            r'(?<="error": ")(Plugin approval unavailable|Path escapes sandbox root)[^"]*'
        ),
        wrapper=re.compile(r"<<<EXTERNAL_UNTRUSTED_CONTENT"),
        noise=re.compile(
            r"\A\[\w{3} [\d-]{10} [\d:]{5} UTC\] |\n\nRuntime: agent=main \| .*"
            r"|^(Current date: [\d-]{10}|Docs: /.*/openclaw/docs)\n",
            re.MULTILINE,
        ),
    )
