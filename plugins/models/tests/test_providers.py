"""The makers' real SDKs, against servers on loopback that answer as their APIs do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from attrs import evolve

import dyeline
from dyeline import Message, ModelReply, ModelRequest, Tool, ToolCall, ToolPolicy, Usage
from dyeline_models import dyeline_providers
from dyeline_models.names import safe
from dyeline_models.replies import REFUSED, IncompleteReply
from rig.calls import command_json, write
from rig.loop import agent
from rig.world import bodies_run


class Canned(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((dict(self.headers.items()), body))
        status, reply = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def api(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Canned) as canned:
        canned.seen, canned.replies = [], []
        canned.url = f"http://127.0.0.1:{canned.server_port}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", canned.url)
        threading.Thread(target=canned.serve_forever, args=(0.01,), daemon=True).start()
        yield canned
        canned.shutdown()


def claude(*content, stop="end_turn"):
    usage = {"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 10}
    head = {"id": "m", "type": "message", "role": "assistant", "model": "c"}
    return 200, head | {"content": content, "stop_reason": stop, "usage": usage}


def gpt(stop="stop", **message):
    choice = {"index": 0, "finish_reason": stop, "message": {"role": "assistant", **message}}
    return 200, {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "g",
        "choices": [choice],
    }


def model(provider, api):
    return dyeline_providers()[provider](f"g@{api.url}" if provider == "openai" else "c")


HELLO = ModelRequest("old", (Message("user", "Hello"),))
FINE = {"openai": gpt(content="Hi"), "anthropic": claude({"type": "text", "text": "Hi"})}
ERROR = {"type": "error", "error": {"type": "api_error", "message": "not now"}}


def test_a_conversation_in_anthropics_form(api):
    calls = ToolCall("look", {"at": 1}, "a:1"), ToolCall("look", {"at": 2}, "b")
    messages = (
        Message("system", "Be brief."),
        Message("user", "Hello"),
        Message("assistant", "", calls),
        Message("tool", "one", call_id="a:1"),
        Message("tool", "two", call_id="b"),
    )
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    request = ModelRequest("old", messages, (Tool("look"),), schema, True, False, {"max_tokens": 9})
    api.replies = [
        claude({"type": "tool_use", "id": "c", "name": "look", "input": {}}, stop="tool_use")
    ]
    assert model("anthropic", api).complete(request) == ModelReply(
        "", (ToolCall("look", {}, "c"),), Usage(15, 2)
    )
    sent = api.seen[0][1]
    assert (sent["model"], sent["system"], sent["max_tokens"]) == ("c", "Be brief.", 9)
    assert [[block["type"] for block in turn["content"]] for turn in sent["messages"]] == [
        ["text"],
        ["tool_use"] * 2,
        ["tool_result"] * 2,
    ]
    used = sent["messages"][1]["content"][0]["id"]
    assert (":" in used, sent["messages"][2]["content"][0]["tool_use_id"]) == (False, used)
    assert sent["tools"][0]["input_schema"] == {"type": "object", "properties": {}}
    assert sent["tool_choice"] == {"type": "any", "disable_parallel_tool_use": True}
    assert sent["output_config"]["format"]["schema"]["additionalProperties"] is False


@pytest.mark.parametrize("provider", FINE)
def test_rate_limits_and_server_errors_are_retried_and_a_bad_key_is_not(api, provider):
    api.replies = [(429, ERROR), (500, ERROR), FINE[provider], (401, ERROR)]
    assert model(provider, api).complete(HELLO).text == "Hi"
    with pytest.raises(Exception, match="401"):
        model(provider, api).complete(HELLO)
    assert len(api.seen) == 4


@pytest.mark.parametrize(
    ("provider", "reply", "text"),
    [
        ("openai", gpt(refusal="I cannot help."), "I cannot help."),
        ("openai", gpt("content_filter"), REFUSED),
        ("anthropic", claude(stop="refusal"), REFUSED),
    ],
)
def test_a_refusal_is_the_models_answer(api, provider, reply, text):
    api.replies = [reply]
    assert model(provider, api).complete(HELLO).text == text


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("openai", gpt("length", content="H")),
        ("openai", (200, {"error": {"code": 502}})),
        ("anthropic", claude(stop="max_tokens")),
    ],
)
def test_a_reply_that_was_cut_short_is_an_error(api, provider, reply):
    api.replies = [reply]
    with pytest.raises(IncompleteReply):
        model(provider, api).complete(HELLO)


def test_openais_key_does_not_go_to_another_server(api, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "the-real-key")
    api.replies = [FINE["openai"]]
    model("openai", api).complete(HELLO)
    assert "the-real-key" not in str(api.seen)


def refusal(message):
    return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def test_a_model_that_takes_no_tools_in_chat_completions_gets_the_responses_api(api):
    call = {"type": "function_call", "call_id": "d", "name": "look", "arguments": '{"at": 2}'}
    usage = {"input_tokens": 5, "output_tokens": 2}
    whole = {"status": "completed", "output": [{"type": "reasoning"}, call], "usage": usage}
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    api.replies = [refusal("Function tools need /v1/responses."), (200, whole), (200, cut)]
    asked = Message("assistant", "", (ToolCall("look", {}, "c"),))
    messages = *HELLO.messages, asked, Message("tool", "one", call_id="c")
    request = ModelRequest("old", messages, (Tool("look"),), settings={"reasoning_effort": "low"})
    reasoner = model("openai", api)
    assert reasoner.complete(request) == ModelReply(
        "", (ToolCall("look", {"at": 2}, "d"),), Usage(5, 2)
    )
    sent = api.seen[1][1]
    assert [item.get("type") for item in sent["input"]] == [
        None,
        "function_call",
        "function_call_output",
    ]
    assert (sent["reasoning"], sent["store"]) == ({"effort": "low"}, False)
    with pytest.raises(IncompleteReply):
        reasoner.complete(request)


def test_a_model_that_cannot_be_forced_is_asked_to_call_a_tool(api):
    api.replies = [refusal("tool_choice: any is not supported."), FINE["anthropic"]]
    model("anthropic", api).complete(evolve(HELLO, tools=(Tool("look"),), must_call=True))
    sent = api.seen[1][1]
    assert (sent["tool_choice"]["type"], "call" in sent["system"]) == ("auto", True)


@pytest.mark.parametrize("schema", [{"type": "object"}, {"properties": {"anything": {}}}])
def test_a_schema_that_anthropic_cannot_enforce_goes_in_the_prompt(api, schema):
    api.replies = [FINE["anthropic"]]
    model("anthropic", api).complete(
        ModelRequest("old", (Message("assistant", "So far"),), (), schema)
    )
    sent = api.seen[0][1]
    assert (json.dumps(schema) in sent["system"], "output_config" in sent) == (True, False)
    assert sent["messages"][-1]["role"] == "user"


def test_a_tools_name_is_sent_in_a_form_that_providers_take(api):
    sent = safe("crm.send")
    api.replies = [gpt(tool_calls=[{"id": "c", "function": {"name": sent, "arguments": "{}"}}])]
    reply = model("openai", api).complete(evolve(HELLO, tools=(Tool("crm.send"), Tool("crm_send"))))
    assert [tool["function"]["name"] for tool in api.seen[0][1]["tools"]] == [sent, "crm_send"]
    assert (reply.calls[0].name, "." in sent, sent == "crm_send") == ("crm.send", False, False)


def test_a_run_is_replayed_on_another_providers_model(api, server):
    first = dyeline.run_sync(agent, "Go")
    call = first.steps[0].result["calls"][0]
    use = {"type": "tool_use", "id": "toolu_1", "name": call["name"], "input": call["args"]}
    api.replies = [claude(use, stop="tool_use"), FINE["anthropic"]]
    again = dyeline.replay_sync(first, model="anthropic:c")
    assert [(step.name, step.live) for step in again.steps] == [
        ("c", True),
        ("fetch_page", False),
        ("c", True),
    ]
    assert (again.output, len(server.requests), len(bodies_run())) == ("Hi", 3, 2)
    assert again.departure.startswith("At step 2")


def test_a_model_can_simulate_a_tool(api):
    first = dyeline.run_sync(agent, "Go")
    Path("bodies.log").write_text("")
    api.replies = [gpt(content="No ferry today.")]
    simulated = ToolPolicy("simulated", model=f"openai:g@{api.url}")
    again = dyeline.replay_sync(first, model="own", tools={"fetch_page": simulated})
    assert (again.status, again.steps[1].result, bodies_run()) == ("ok", "No ferry today.", [])
    assert "The ferry leaves at noon." in api.seen[0][1]["messages"][1]["content"]


def test_the_command_needs_only_the_chosen_providers_key(api):
    pytest.importorskip("langchain_openai")
    path = write(
        "own.py", "from langchain.agents import create_agent\nagent = create_agent('openai:m')"
    )
    command_json("run", path, "Go", keys=True)
    code, refused = command_json("replay", "--model", "anthropic:c")
    assert (code, "needs ANTHROPIC_API_KEY" in refused["error"]) == (2, True)
    api.replies = [FINE["anthropic"]]
    code, again = command_json("replay", "--model", "m=anthropic:c", ANTHROPIC_API_KEY="k")
    assert (code, again["output"]) == (1, "Hi")
