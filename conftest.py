"""Fixtures for every test. Each test gets a folder and a store of its own, and no real key."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from dyeline.testing import ModelServer
from rig import world

pytest.register_assert_rewrite("rig.calls", "rig.features", "rig.workers")

# The same examples on every run. `--hypothesis-profile thorough` looks further, and at random.
_SHARED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=100, **_SHARED)
settings.register_profile("thorough", derandomize=False, max_examples=2000, **_SHARED)
settings.load_profile("quick")

# It starts before any test module is read, so that no client is ever built with a real address.
SERVER = ModelServer().__enter__()

os.environ |= {
    "OPENAI_BASE_URL": SERVER.url,
    "ANTHROPIC_BASE_URL": SERVER.url,
    "OPENAI_API_KEY": "none",
    "ANTHROPIC_API_KEY": "none",
    # They would take most of the time of each pytest that a test starts.
    "PYTEST_ADDOPTS": "-p no:logfire -p no:pytest_logfire -p no:langsmith_plugin",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
}


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    (tmp_path / ".git").mkdir()  # settings are not looked for above this
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DYELINE_STORE", raising=False)
    monkeypatch.setenv(world.LOG, str(tmp_path / "bodies.log"))
    return tmp_path


@pytest.fixture(autouse=True)
def server() -> ModelServer:
    """The model provider that every OpenAI and Anthropic client in a test talks to."""
    SERVER.reset()
    return SERVER
