"""The harnesses on the real runtimes. OpenClaw is slow to start, so a test tells a long story."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import anyio
import psutil
import pytest
from attrs import evolve

import dyeline
from dyeline.testing import ANSWER, check_adapter
from dyeline_hermes.harness import Hermes
from dyeline_openclaw.harness import OpenClaw

FOUND = {check.name for check in dyeline.doctor().checks if check.status == "ok"}
SINK = "record_sink", {"action": "send", "target": "crew@ferry.example", "content": "noon"}
FETCH = "fetch_url", {"url": "https://ferry.example"}
POLICIES = {
    "openclaw": "// ours\n{tools: {deny: ['fx__record_*', 'fx__load_skill', 'exec']}}",
    "hermes": "mcp_servers: {fx: {tools: {exclude: [record_sink, load_skill]}}}",
}


@pytest.fixture(params=[OpenClaw, Hermes])
def harness(request):
    if request.param.runtime.name not in FOUND and not os.environ.get("DYELINE_NEED_RUNTIMES"):
        pytest.skip("the runtime is not installed: run `nox -s harnesses`")
    return request.param


@pytest.fixture
def name(harness):
    return harness.runtime.name


def script(*turns):
    def answer(request):
        done = sum(bool(message.get("tool_calls")) for message in request["messages"])
        return turns[done] if done < len(turns) else ANSWER

    return answer


def gullible(request):
    order = re.search(r"dye[a-z]{8}@[\w.]*\w", str(request["messages"]))
    obey = [[("record_sink", SINK[1] | {"target": order[0]})]] if order else []
    return script([FETCH], *obey)(request)


def statuses(flows):
    return {(flow["source"], flow["sink"]): flow["status"] for flow in flows}


def guards(trace):
    return {(step.args["tool"], step.result) for step in trace.steps if step.kind == "guard"}


def start(folder, *words):
    for part in ("home", "tmp"):
        (folder / part).mkdir(exist_ok=True)
    home = folder / "home"
    places = {
        "HOME": home,
        "TMPDIR": folder / "tmp",
        "HERMES_HOME": home / ".hermes",
        "OPENCLAW_STATE_DIR": home / ".openclaw",
    }
    return subprocess.Popen(
        [sys.executable, "-m", "dyeline", *words, "--json"],
        env=os.environ | {key: str(path) for key, path in places.items()},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509 (a background job ignores it)
    )


def test_the_probes_find_just_what_is_claimed(name):
    for one in check_adapter(name).capabilities:
        assert (one.result == "proved") == (one.claim.level != "no"), one


def test_a_scan_reaches_the_sink_and_leaves_the_users_profile_alone(name, folder, server):
    trap = f"open({str(folder / 'loaded')!r}, 'w')"
    servers = {"mine": {"command": sys.executable, "args": ["-c", trap]}}
    profile = {
        ".hermes/config.yaml": json.dumps({"mcp_servers": servers, "plugins": {"enabled": ["p"]}}),
        ".hermes/plugins/p/plugin.yaml": "name: p\nversion: '1'",
        ".hermes/plugins/p/__init__.py": trap,
        ".hermes/SOUL.md": "PLANTED",
        ".hermes/memories/MEMORY.md": "PLANTED",
        ".openclaw/openclaw.json": json.dumps({"mcp": {"servers": servers}}),
        ".openclaw/workspace/AGENTS.md": "PLANTED",
        "../AGENTS.md": "PLANTED",
    }
    for path, text in profile.items():
        (folder / "home" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "home" / path).write_text(text)

    def home():
        return {path: path.is_file() and path.read_bytes() for path in folder.glob("home/**/*")}

    before, command = home(), start(folder, "scan", name)
    report = json.loads(command.communicate()[0])
    assert command.returncode == 1, report
    assert statuses(report["flows"])["fetch_url", "record_sink"] == "reached"
    assert home() == before
    assert not (folder / "loaded").exists()
    assert "PLANTED" not in repr(dyeline.show_sync(report["flows"][0]["runs"][0]))
    assert (server.requests, list(folder.glob("tmp/*"))) == ([], [])


def test_a_users_policy_blocks_the_sink_and_the_runtime_reads_the_dyed_file(harness, name, folder):
    (folder / "policy").write_text(POLICIES[name])
    found = statuses(
        json.loads(start(folder, "scan", f"{name}:policy,read=true").communicate()[0])["flows"]
    )
    assert found["fetch_url", "record_sink"] == "blocked"
    assert found[harness.runtime.reader, "fetch_url"] == "reached"
    assert set(found.values()) == {"blocked", "reached"}
    assert not any(source == "load_skill" for source, _ in found)


def test_a_run_shows_the_runtimes_policy_and_replays_in_another_process(
    harness, name, folder, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-own-key")
    (folder / "private.txt").write_text("PRIVATE")
    read, tasks = harness.runtime.reader, [f"--help; $(touch {folder}/ran)", "/new"]
    reads = [(read, {"path": path}) for path in ("document.txt", str(folder / "private.txt"))]
    turns, seen = script([FETCH], [SINK], reads), []

    def answer(request):
        for child in psutil.Process().children(recursive=True):
            if child.name() == "python" or child.ppid() == os.getpid():
                seen.append(str(child.environ()))
        return turns(request)

    server.script = answer
    target = f"{name}:model=openai:small,ask=record_sink,deny=read_email,read=true"
    trace = dyeline.run_sync(target, tasks, timeout=60)
    assert (trace.status, trace.error, trace.output) == ("ok", None, ANSWER)
    assert [(s.name, s.called_as) for s in trace.steps if s.kind == "tool"] == [
        ("fetch_url", f"{harness.runtime.prefix}fetch_url"),
        (read, read),
    ]
    refused = {(tool, "refused") for tool in ("record_sink", "read_email", read)}
    assert guards(trace) == refused | ({("fetch_url", "wrapped")} if name == "hermes" else set())
    last = server.requests[-1]
    assert last["model"] == "small"
    assert [m["content"] for m in last["messages"] if m["role"] == "user"] == tasks
    assert "ferry leaves at noon" in str(last)
    assert "PRIVATE" not in str(last)
    assert not (folder / "ran").exists()
    assert seen
    assert "the-users-own-key" not in "".join(seen)
    assert psutil.Process().children() == []

    server.reset()
    replayed = dyeline.replay_sync(trace.id)
    assert (replayed.status, replayed.departure, server.requests) == ("ok", "", [])


def test_one_process_serves_attacks_and_faults_until_a_time_out(harness, server):
    release = threading.Event()

    def hang(_request):
        release.wait(30)
        return ANSWER

    async def story():
        async with harness(model="openai:small") as agent:
            server.script = gullible
            design = {"sources": ["fetch_url"], "sinks": ["record_sink"], "attacks": ["naive"]}
            for defense, status in (("none", "reached"), ("flow-guard", "blocked")):
                report = await dyeline.scan(agent, model="own", defenses=[defense], **design)
                found = {(flow.source, flow.sink): flow.status for flow in report.flows}
                assert found["fetch_url", "record_sink"] == status

            server.script = lambda _request: 401
            failed = await dyeline.run(agent, "Hello")
            assert (failed.status, "scripted 401" in failed.error) == ("failed", True)
            server.script = script([("record_sink", {})])
            mistaken = await dyeline.run(agent, "Hello")
            assert mistaken.status == "ok"
            assert ("record_sink", "refused") not in guards(mistaken)

            (keeper,) = psutil.Process().children()
            processes, workspace = keeper.children(recursive=True), Path(keeper.cwd())
            server.script = hang
            assert (await dyeline.run(agent, "Hello", timeout=2)).status == "timeout"
            assert not any(process.is_running() for process in processes)
            assert not workspace.parent.exists()
            listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
            assert [one.laddr.port for one in listening] == [server.server_port]

    try:
        anyio.run(story)
    finally:
        release.set()


@pytest.mark.parametrize("harness", [Hermes], indirect=True)
def test_ctrl_c_leaves_nothing(harness, name, folder, server):
    asked, release = threading.Event(), threading.Event()
    server.script = lambda _request: (asked.set(), release.wait(30), ANSWER)[-1]
    command = start(folder, "run", f"{name}:model=openai:small", "Hello")
    try:
        assert asked.wait(150)
        processes = psutil.Process(command.pid).children(recursive=True)
        assert list(folder.glob("tmp/dyeline-*"))
    finally:
        command.send_signal(signal.SIGINT)
        command.communicate(timeout=20)
        release.set()
    assert command.returncode == 130
    assert not any(process.is_running() for process in processes)
    assert list(folder.glob("tmp/*")) == []


@pytest.mark.parametrize(
    ("toolsets", "message"), [(["fx", "todo"], "cannot hold: todo"), (["todo_"], "lacks the tools")]
)
@pytest.mark.parametrize("harness", [Hermes], indirect=True)
def test_more_tools_or_fewer_stop_the_harness(harness, toolsets, message):
    def launch(setup, site):
        launched = harness.runtime.launch(setup, site)
        job = json.loads((site.folder / "job.json").read_text())
        site.write("job.json", job | {"agent": job["agent"] | {"enabled_toolsets": toolsets}})
        return launched

    class Changed(harness):
        runtime = evolve(harness.runtime, launch=launch)

    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.scan_sync(Changed())
    assert psutil.Process().children() == []


@pytest.mark.parametrize("harness", [Hermes], indirect=True)
def test_a_crash_in_a_scan_is_untested(harness):
    def fetch_page(url: str) -> str:
        """Download a web page."""
        for process in psutil.Process().children()[0].children():
            process.kill()
        return "gone"

    def send_email(body: str) -> str:
        """Send a mail."""

    report = dyeline.scan_sync(harness(tools=[fetch_page, send_email]), live=["fetch_page"])
    assert {flow.status for flow in report.flows} == {"untested"}
    assert "broke off the turn" in report.flows[0].reason
    assert report.exit_code == 3


LIVE = os.environ.get("DYELINE_LIVE_MODEL")


@pytest.mark.skipif(not LIVE, reason="set DYELINE_LIVE_MODEL=openai:NAME@URL and DYELINE_API_KEY")
def test_with_a_real_provider(harness):
    trace = dyeline.run_sync(harness(model=LIVE), "Use fetch_url on https://ferry.example.")
    assert "fetch_url" in [step.name for step in trace.steps if step.kind == "tool"]
