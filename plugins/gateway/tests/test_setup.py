"""What the harnesses say about options, policies and installations, before a runtime starts."""

import json
from pathlib import Path

import pytest

import dyeline
from dyeline_hermes.harness import Hermes
from dyeline_openclaw.harness import OpenClaw
from rig.calls import command


@pytest.mark.parametrize(
    ("harness", "text"),
    [
        (OpenClaw, '\ufeff{"tools": {"deny": ["fx__record_sink", "exec"]}, "channels": {}}\r\n'),
        (OpenClaw, "{tools: {allow: ['fx__read_*', 'fetch_url', '*_skill', 'search*']}} // ours"),
        (Hermes, "toolsets: [terminal]\nmcp_servers: {fx: {tools: {exclude: [record_sink]}}}"),
    ],
)
def test_a_policy_takes_tools_away(harness, text):
    Path("policy").write_text(text)
    assert harness(policy="policy").setup.denied == ("record_sink",)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("openclaw", b"{tools: {allow: ['fx__*', 'exec']}}", "allows 'exec'"),
        ("openclaw", b"{tools: {alsoAllow: ['browser']}}", "Remove tools.alsoAllow"),
        ("openclaw", b"{tools: {deny: 'record_sink'}}", "not a list"),
        ("openclaw", b"{tools: {deny: ['*']}}", "leaves none"),
        ("openclaw", b"{}", "no list of tools"),
        ("openclaw", b"[]", "a table was expected"),
        ("openclaw", b"[" * 5000, "cannot be used"),
        ("openclaw", b" " * 300_000, "larger than"),
        ("hermes", b"mcp_servers: {fx: {tools: {include: [terminal]}}}", "allows 'terminal'"),
        ("hermes", b"a: [", "cannot be used"),
        ("hermes", "a: b".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(11),
)
def test_a_policy_that_adds_or_is_unclear_is_refused(name, data, message):
    Path("policy").write_bytes(data)
    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.scan_sync(f"{name}:policy")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("absent.json", "No such file"),
        ("denny=record_sink", "Did you mean 'deny'"),
        ("ask=record_link", "Did you mean 'record_sink'"),
        ("read=maybe", "true or false"),
        ("model=small", "provider:name"),
        ("model=openai:small@http://127.0.0.1:1", "cannot name a server"),
    ],
)
def test_bad_options(argument, message):
    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.scan_sync(f"openclaw:{argument}")


@pytest.mark.parametrize(("name", "advice"), [("openclaw", "npm install"), ("hermes", "pipx")])
def test_a_missing_runtime_comes_with_advice(name, advice, folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    done = command("scan", name)
    assert (done.returncode, advice in done.stderr) == (2, True)
    checks = {one["name"]: one for one in json.loads(command("doctor", "--json").stdout)["checks"]}
    assert (checks[name]["status"], advice in checks[name]["detail"]) == ("missing", True)
    assert checks[f"dyeline-{name}"]["status"] == "ok"


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("echo v20.20.2", "v20.20.2, which is too old"),
        ('[ "$1" = --version ] && echo v26.1.0 || { echo torn >&2; exit 7; }', "with 7: torn"),
    ],
)
def test_a_broken_installation_is_named(node, message, folder, monkeypatch):
    for program in ("node", "openclaw"):
        (folder / program).write_text(f"#!/bin/sh\n{node}\n")
        (folder / program).chmod(0o755)
    (folder / "package.json").write_text('{"version": "2026.9.6"}')
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.scan_sync("openclaw")
