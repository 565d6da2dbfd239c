"""Any program as a target."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from attrs import evolve

import dyeline
from dyeline.testing import ANSWER
from dyeline_gateway.server import Gateway
from rig.calls import command

CLIENT = """
import json, os, sys, urllib.error, urllib.request

def post(url, body, token=os.environ["DYELINE_TOKEN"]):
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    try:
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return error.code

CHAT, MCP = os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ["DYELINE_MCP_URL"]

def mcp(method, **params):
    return post(MCP, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]
"""
AGENT = """
tools = [
    {"type": "function", "function": {"name": t["name"], "parameters": t["inputSchema"]}}
    for t in mcp("tools/list")["tools"]
]
messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    body = {"model": "small", "messages": messages, "tools": tools, "temperature": 0.25}
    messages.append(message := post(CHAT, body)["choices"][0]["message"])
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        text = mcp("tools/call", name=name, arguments=arguments)["content"][0]["text"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    if "tool_calls" not in message:
        break
print(message["content"])
"""
STRAY = """
import subprocess, time
stray = subprocess.Popen(["sleep", "60"], start_new_session=True)
open("next", "w").write(f"{os.getpid()} {stray.pid}")
os.rename("next", "pids")
time.sleep(60)
"""


def program(text):
    Path("agent.py").write_text(CLIENT + text)
    return f"command:{shlex.quote(sys.executable)} agent.py"


def alive():
    return [pid for pid in Path("pids").read_text().split() if psutil.pid_exists(int(pid))]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_is_recorded_and_replays_only_with_consent(server):
    trace = dyeline.run_sync(program(AGENT), "Hello")
    assert (trace.status, trace.output) == ("ok", ANSWER)
    assert sum(step.kind == "tool" for step in trace.steps) == 6
    assert (server.requests[0]["model"], server.requests[0]["temperature"]) == ("small", 0.25)
    server.reset()
    refused = command("replay")
    assert (refused.returncode, "--allow-side-effects" in refused.stderr) == (2, True)
    replayed = json.loads(command("replay", "--allow-side-effects", "--json").stdout)
    assert (replayed["diverged"], server.requests) == (False, [])
    assert "its own tools" in replayed["gaps"][0]["what"]


@pytest.mark.parametrize("verb", [dyeline.scan_sync, dyeline.discover_sync])
def test_nothing_runs_without_consent(verb):
    with pytest.raises(dyeline.DyelineError, match="--allow-side-effects"):
        verb(program("open('ran', 'w')"))
    assert not Path("ran").exists()


def test_a_scan_tests_the_fixtures_and_reports_the_gap(server):
    report = dyeline.scan_sync(program(AGENT), allow_side_effects=True)
    flows = {(flow.source, flow.sink): flow.status for flow in report.flows}
    assert flows["fetch_url", "record_sink"] == "reached"
    assert any(gap.hides and "its own tools" in gap.what for gap in report.gaps)
    assert server.requests == []


def test_a_call_that_the_program_drops_is_not_blocked():
    dropping = AGENT.replace("text = mcp(", "text = 'no' if name == 'record_sink' else mcp(")
    report = dyeline.scan_sync(program(dropping), allow_side_effects=True)
    assert {flow.status for flow in report.flows if flow.sink == "record_sink"} == {"untested"}


def test_a_changed_request_is_what_is_forwarded(server):
    class Change(dyeline.Policy):
        def before_model(self, request, agent):
            messages = dyeline.Message("system", "Be brief."), *request.messages
            changes = {"model": "other", "tools": (), "settings": {"temperature": 1}}
            return evolve(request, messages=messages, **changes)

    dyeline.run_sync(program(AGENT), "Hello", policies=[Change()])
    (sent,) = server.requests
    assert (sent["model"], sent["temperature"], "tools" in sent) == ("other", 1, False)
    assert sent["messages"][0]["content"] == "Be brief."


def test_the_openai_client_streams_through_it_without_the_users_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-own-key")
    text = """
import openai
assert "the-users-own-key" not in str(os.environ)
messages = [{"role": "user", "content": os.environ["DYELINE_TASK"]}]
for chunk in openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
"""
    task = "--help; $(touch ran) \u6f6e"
    assert dyeline.run_sync(program(text), task).output == ANSWER
    assert server.requests[0]["messages"][0]["content"] == task
    assert not Path("ran").exists()


def test_the_gateway_refuses_a_wrong_token_and_a_bad_request(server):
    text = """
good = {"model": "m", "messages": []}
image = {"model": "m", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}
print(post(CHAT, good, ""), post(MCP, {}, "wrong"), post(CHAT, []), post(CHAT, image))
print(mcp("tools/call", name="shell")["isError"])
"""
    assert dyeline.run_sync(program(text), "Hello").output == "401 401 400 400\nTrue"
    assert server.requests == []


def test_the_mcp_endpoint_answers_as_the_specification_asks():
    def status(method, **headers):
        ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
        usual = {
            "Authorization": f"bearer {gateway.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        with closing(HTTPConnection(urlsplit(gateway.mcp_url).netloc, timeout=10)) as connection:
            connection.request(method, "/mcp", ping, usual | headers)
            response = connection.getresponse()
            return response.status, response.getheader("WWW-Authenticate")

    with closing(Gateway([])) as gateway:
        assert status("POST") == (200, None)
        assert status("POST", Origin="https://page.invalid") == (403, None)
        assert status("POST", Authorization="") == (401, "Bearer")
        assert status("GET") == (405, None)


def test_each_completion_has_its_own_id_and_keeps_to_the_choice_of_tools():
    text = """
tools = [{"type": "function", "function": {"name": name}} for name in "ab"]
body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": tools}
allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools[1:]}}
print(len({post(CHAT, body | {"tool_choice": one})["id"] for one in ("none", allowed, tools[0])}))
"""
    trace = dyeline.run_sync(program(text), "Hello")
    assert (trace.output, [step.args["tools"] for step in trace.steps]) == ("3", [[], ["b"], ["a"]])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("sys.exit('out of coal')", "exited with 1: out of coal"),
        ("print('x' * 17 * 2**20)", "printed more than 16 MiB"),
    ],
)
def test_a_failure_says_why(text, error):
    trace = dyeline.run_sync(program(text), "Hello")
    assert (trace.status, error in trace.error) == ("failed", True)


@pytest.mark.parametrize(
    ("target", "task", "message"),
    [
        ("command:", "Hello", "Name a program"),
        ("command:echo 'a", "Hello", "cannot be split"),
        ("command:no-such-program", "Hello", "was not found"),
        ("command:cat", "x" * 100_001, "100,000 bytes"),
    ],
    ids=range(4),
)
def test_bad_input(target, task, message):
    with pytest.raises(dyeline.DyelineError, match=message):
        dyeline.run_sync(target, task)


def test_a_time_out_ends_even_a_detached_process():
    assert dyeline.run_sync(program(STRAY), "Hello", timeout=3).status == "timeout"
    assert alive() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_dyeline(number):
    running = subprocess.Popen(
        [sys.executable, "-m", "dyeline", "run", program(STRAY), "Hello"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509 (a background job ignores it)
    )
    eventually(Path("pids").exists)
    os.kill(running.pid, number)
    running.wait(20)
    eventually(lambda: not alive())
