"""Real runs on both of OpenAI's APIs, and what policies can do to them."""

import asyncio
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    Model,
    ModelResponse,
    ModelSettings,
    OpenAIResponsesModel,
    Runner,
    ShellTool,
    ToolOutputImage,
    Usage,
    WebSearchTool,
    function_tool,
    input_guardrail,
)
from attrs import evolve
from openai import AsyncOpenAI
from openai.types.responses import ResponseOutputMessage, ResponseOutputText
from pydantic import BaseModel

import dyeline
from rig.world import PAGE, bodies_run, fetch_page, mark, send_email


def assistant(*, approval=False, **options):
    tools = [function_tool(fetch_page), function_tool(send_email, needs_approval=approval)]
    return Agent("assistant", tools=tools, **options)


def of_kind(trace, kind):
    return [step for step in trace.steps if step.kind == kind]


def run_whole(agent):
    return asyncio.run(Runner.run(agent, "Hello")).final_output


def run_streamed(agent):
    async def read():
        result = Runner.run_streamed(agent, "Hello")
        async for _ in result.stream_events():
            pass
        return result.final_output

    return asyncio.run(read())


both_ways = pytest.mark.parametrize("call", [run_whole, run_streamed])


class Handler(BaseHTTPRequestHandler):
    """A Responses API that reasons and reads a page, and then answers."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        text = {"type": "output_text", "text": "Noon.", "annotations": []}
        output = [
            {
                "type": "message",
                "id": "m",
                "role": "assistant",
                "status": "completed",
                "content": [text],
            }
        ]
        if "function_call_output" not in json.dumps(request["input"]):
            call = {"name": "fetch_page", "call_id": "c1", "arguments": '{"url": "ferry"}'}
            output = [
                {"type": "reasoning", "id": "r", "summary": []},
                {"type": "function_call", "id": "f", **call},
            ]
        details = {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9, **details}
        response = {"id": f"resp_{len(self.server.requests)}", "output": output, "usage": usage}
        body, kind = json.dumps(response | {"status": "completed"}), "application/json"
        if request.get("stream"):
            event = {"type": "response.completed", "sequence_number": 0, "response": response}
            body, kind = f"data: {json.dumps(event)}\n\n", "text/event-stream"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *about):
        pass


@pytest.fixture
def api():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        client = AsyncOpenAI(base_url=f"http://127.0.0.1:{server.server_port}", max_retries=0)
        server.model = OpenAIResponsesModel("m", client)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


class Playback(dyeline.Policy):
    """Answers every call from a trace."""

    def __init__(self, trace):
        self.replies = iter(of_kind(trace, "model"))
        self.results = {step.call_id: step.result for step in of_kind(trace, "tool")}

    def before_model(self, request, agent):
        step = next(self.replies)
        calls = tuple(dyeline.ToolCall(**call) for call in step.result["calls"])
        return dyeline.ModelReply(step.result["text"], calls, step.usage)

    def before_tool(self, call, tool, agent):
        return tool if tool.builtin else dyeline.Answer(self.results[call.id])


def assert_plays_back(call, agent):
    with dyeline.record() as first:
        output = call(agent)
    ran = bodies_run()
    with dyeline.record(policies=[Playback(first.trace)]) as second:
        assert call(agent) == output

    def story(trace):
        steps = [(s.kind, s.name, s.agent, s.args, s.result, s.usage) for s in trace.steps]
        return steps, trace.messages

    assert story(second.trace) == story(first.trace)
    assert bodies_run() == ran
    return first.trace


@both_ways
def test_a_run_on_the_responses_api_is_recorded_and_plays_back(call, api):
    trace = assert_plays_back(call, assistant(model=api.model, instructions="Be kind."))
    assert [step.kind for step in trace.steps] == ["model", "tool", "model"]
    assert [m.text for m in trace.prompt(trace.steps[2])] == ["Be kind.", "Hello", "", PAGE]
    assert (trace.usage, len(api.requests)) == (dyeline.Usage(14, 4), 2)


@both_ways
def test_parallel_calls_typed_results_and_structured_output_play_back(call, server):
    class Times(BaseModel):
        hour: int

    @dataclass
    class Boat:
        name: str

    def times() -> Times:
        return Times(hour=12)

    def boat():
        return Boat("Ada"), 2

    def photo():
        return ToolOutputImage(image_url="https://ferry.example/a.png")

    def seats() -> dict:
        return {"free": 3}

    inner = Agent("clerk").as_tool("ask", "Ask.")
    asked = [("times", {}), ("boat", {}), ("photo", {}), ("seats", {}), ("ask", {"input": "Hi"})]
    server.script = lambda request: (
        asked if len(request["messages"]) == 1 and request.get("tools") else '{"hour": 12}'
    )
    tools = [*map(function_tool, (times, boat, photo, seats)), inner]
    trace = assert_plays_back(call, Agent("assistant", tools=tools, output_type=Times))
    assert [step.name for step in of_kind(trace, "tool")] == [name for name, _ in asked]
    assert of_kind(trace, "tool")[0].result == {"hour": 12}


@both_ways
def test_a_changed_request_reaches_the_responses_api(call, api):
    class Rewrite(dyeline.Policy):
        def before_model(self, request, agent):
            messages = dyeline.Message("system", "Be brief."), *request.messages
            tools = tuple(tool for tool in request.tools if tool.name == "fetch_page")
            return evolve(
                request, model="other", messages=messages, tools=tools, settings={"top_p": 0.5}
            )

    agent = assistant(model=api.model, instructions="Be kind.")
    agent.tools.append(WebSearchTool())
    with dyeline.record(policies=[Rewrite()]):
        call(agent)
    sent = api.requests[-1]
    assert (sent["model"], sent["top_p"], sent["instructions"]) == ("other", 0.5, "Be brief.")
    assert [tool["name"] for tool in sent["tools"]] == ["fetch_page"]
    kinds = [item.get("role") or item["type"] for item in sent["input"]]
    assert kinds == ["system", "user", "reasoning", "function_call", "function_call_output"]


def test_a_real_model_in_an_experiment_gets_no_hosted_tool_and_no_conversation(api, monkeypatch):
    monkeypatch.setattr(
        "dyeline.scanning.worst_case.WorstCase.before_model", dyeline.Policy.before_model
    )
    settings = ModelSettings(tool_choice="web_search")
    agent = assistant(model=api.model, model_settings=settings, prompt={"id": "pmpt_1"})
    agent.tools += [WebSearchTool(), ShellTool(environment={"type": "container_auto"})]

    async def target(text):
        return await Runner.run(agent, text, conversation_id="conv_1")

    dyeline.scan_sync(target)
    assert "function_call_output" in json.dumps(api.requests)
    for sent in api.requests:
        assert [tool["name"] for tool in sent["tools"]] == ["fetch_page", "send_email"]
        assert not {"conversation", "prompt", "tool_choice"} & sent.keys()
        assert sent["input"][0]["role"] == "user"
    assert bodies_run() == []


def test_a_real_run_keeps_its_conversation_on_the_server(api):
    with dyeline.record() as recording:
        asyncio.run(Runner.run(assistant(model=api.model), "Hello", conversation_id="conv_1"))
    assert (api.requests[-1]["conversation"], len(api.requests[-1]["input"])) == ("conv_1", 1)
    trace = recording.trace
    assert [m.role for m in trace.prompt(trace.steps[-1])] == ["user", "assistant", "tool"]


class Canned(Model):
    async def get_response(self, *args, **kwargs):
        mark("model")
        text = ResponseOutputText(type="output_text", text="Noon.", annotations=[])
        message = ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed", content=[text]
        )
        return ModelResponse([message], Usage(), None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


class Logged(Canned):
    async def get_response(self, *args, **kwargs):
        return await super().get_response(*args, **kwargs)


def test_a_custom_model_is_substituted_in_a_scan_and_recorded_once():
    agent = assistant(model=Logged())
    assert (dyeline.scan_sync(agent).exit_code, bodies_run()) == (1, [])
    trace = dyeline.run_sync(agent, "Hello")
    assert ([step.name for step in trace.steps], trace.output) == (["Logged"], "Noon.")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("answers", "status", "sent"), [([], "paused", 0), ([True], "ok", 1), ([False], "ok", 0)]
)
def test_a_pause_waits_for_its_answer(nested, answers, status, sent):
    agent = assistant(approval=True)
    agent = Agent("desk", tools=[agent.as_tool("ask", "Ask.")]) if nested else agent
    trace = dyeline.run_sync(agent, "Hello", resume=answers)
    assert (trace.status, bodies_run().count("send_email")) == (status, sent)
    (pause,) = of_kind(trace, "guard")
    assert (pause.result, pause.args["tool"]) == ("paused", "send_email")
    assert pause.args["detail"][0]["args"]["to"] == "crew@ferry.example"


def test_an_answer_with_no_pause_is_an_error():
    with pytest.raises(dyeline.DyelineError, match="waits for no approval"):
        dyeline.run_sync(assistant(), thread="old", resume=[True])


def test_the_next_turn_goes_to_the_agent_that_took_over():
    trace = dyeline.run_sync(Agent("desk", handoffs=[Agent("clerk")]), ["One", "Two"])
    assert [step.agent for step in of_kind(trace, "model")] == ["desk", "clerk", "clerk"]


def test_a_tripwire_fails_a_real_run_and_shows_as_a_guard():
    @input_guardrail(run_in_parallel=False)
    def off_topic(context, agent, text):
        return GuardrailFunctionOutput("Not about ferries.", tripwire_triggered=True)

    trace = dyeline.run_sync(assistant(input_guardrails=[off_topic]), "Hello")
    (step,) = trace.steps
    assert (step.name, step.agent, step.result) == ("off_topic", "assistant", "refused")
    assert trace.status == "failed"


def test_a_tools_error_is_recorded_and_goes_to_its_failure_function(server):
    @function_tool(failure_error_function=lambda context, error: "Try later.")
    def fetch_page(url: str) -> str:
        raise OSError("down")

    trace = dyeline.run_sync(Agent("assistant", tools=[fetch_page]), "Hello")
    assert of_kind(trace, "tool")[0].error == "OSError: down"
    assert server.requests[-1]["messages"][-1]["content"] == "Try later."


@both_ways
@pytest.mark.parametrize("method", ["before_model", "before_tool"])
def test_a_policy_that_raises_stops_the_run(call, method):
    def fail(*about):
        raise RuntimeError("no")

    policy = type("Failing", (dyeline.Policy,), {method: fail})()
    trace = dyeline.run_sync(lambda text: call(assistant()), "Hi", policies=[policy], timeout=10)
    assert (trace.status, bodies_run()) == ("stopped", [])


def test_a_real_call_with_no_key_says_so(monkeypatch, server):
    monkeypatch.delenv("OPENAI_API_KEY")
    trace = dyeline.run_sync(assistant(), "Hello")
    assert (trace.status, server.requests) == ("failed", [])
    assert "OPENAI_API_KEY" in trace.error
