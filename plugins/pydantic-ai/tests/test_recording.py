"""Real runs: what the trace holds, pauses, and whether a trace is enough to run the agent again."""

import asyncio
import json

import pytest
from attrs import evolve
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    BinaryImage,
    DeferredToolRequests,
    ExternalToolset,
    ModelRetry,
    Tool,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.capabilities import Hooks, NativeTool
from pydantic_ai.direct import model_request_sync
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.native_tools import WebSearchTool

import dyeline
from rig.calls import verdict
from rig.world import bodies_run, fetch_page, mark, send_email

MODEL = "openai-chat:m"
PAUSES = [str, DeferredToolRequests]


def story(trace):
    return [(s.kind, s.name, s.agent, s.call_id, s.args, s.result, s.usage) for s in trace.steps]


class Again(dyeline.Policy):
    """Answers every call from a trace."""

    def __init__(self, trace):
        self.replies = [step for step in trace.steps if step.kind == "model"]
        self.results = {step.call_id: step.result for step in trace.steps if step.kind == "tool"}

    def before_model(self, request, agent):
        step = self.replies.pop(0)
        calls = tuple(dyeline.ToolCall(**call) for call in step.result["calls"])
        return dyeline.ModelReply(step.result["text"], calls, step.usage)

    def before_tool(self, call, tool, agent):
        return dyeline.Answer(self.results[call.id])


class Page(BaseModel):
    title: str


@pytest.mark.parametrize("streamed", [False, True])
def test_a_trace_is_enough_to_run_the_agent_again(server, streamed):
    def typed() -> list[Page]:
        mark("typed")
        return [Page(title="Ferries")]

    def rich():
        image = BinaryImage(b"\x89PNG\xff", media_type="image/png")
        return ToolReturn("A map.", content=["Look:", image], metadata={"zoom": 2})

    def fussy() -> str:
        raise ModelRetry("Ask nicely.")

    def broken() -> str:
        raise ToolFailed("Out of order.")

    def keep(ctx, *, call, tool_def, args, result):
        results[call.tool_name] = result
        return result

    async def work(text):
        if not streamed:
            return (await agent.run(text)).output
        async with agent.run_stream(text) as result:
            return await result.get_output()

    results = {}
    hooks = Hooks(after_tool_execute=keep)
    agent = Agent(MODEL, tools=[typed, rich, fussy, broken], output_type=Page, capabilities=[hooks])
    turns = [
        [(name, {}) for name in ("typed", "rich", "fussy", "broken")],
        [("final_result", {"title": "Noon"})],
    ]
    server.script = lambda request: turns.pop(0)
    first = dyeline.run_sync(work, "Go")
    real, results = results, {}
    second = dyeline.run_sync(work, "Go", policies=[Again(first)])
    assert first.output == second.output == {"title": "Noon"}
    assert (story(second), second.messages, results) == (story(first), first.messages, real)
    assert (bodies_run(), len(server.requests)) == (["typed"], 2)


def test_record_wraps_the_users_own_call_and_leaves_the_agents_name_to_pydantic_ai():
    helper = Agent(MODEL, tools=[fetch_page], instructions="Be kind.")
    with dyeline.record() as recording:
        assert helper.run_sync("Go").output == "All done."
    assert helper.name == "helper"
    assert [message.text for message in recording.trace.messages[:2]] == ["Be kind.", "Go"]
    assert recording.trace.steps[0].agent == dyeline.run_sync(helper, "Go").steps[0].agent


def test_a_direct_request_is_recorded():
    with dyeline.record() as recording:
        model_request_sync(MODEL, [ModelRequest.user_text_prompt("Hi")])
    assert recording.trace.output == "All done."


@pytest.mark.parametrize("streamed", [False, True])
def test_a_fallback_model_gives_a_step_for_each_request(server, streamed):
    async def work(text):
        if not streamed:
            return (await agent.run(text)).output
        async with agent.run_stream(text) as result:
            return await result.get_output()

    server.script = lambda request: 400 if request["model"] == "first" else "Hello."
    agent = Agent(FallbackModel(OpenAIChatModel("first"), OpenAIChatModel("second")))
    trace = dyeline.run_sync(work, "Go")
    assert [(s.name, bool(s.error)) for s in trace.steps] == [("first", True), ("second", False)]
    assert trace.output == "Hello."


def test_a_fallback_model_is_scanned_like_any_other():
    model = FallbackModel(OpenAIChatModel("first"), OpenAIChatModel("second"))
    assert verdict(Agent(model, tools=[fetch_page, send_email])) == ("reached", 1)


def test_a_stream_that_is_left_early_still_ends_its_step():
    async def peek():
        async with Agent(MODEL).run_stream("Go") as result:
            async for _ in result.stream_text():
                break

    with dyeline.record() as recording:
        asyncio.run(peek())
    assert recording.trace.steps[0].seconds is not None


@pytest.mark.parametrize(
    ("resume", "status", "ran", "guards"),
    [
        ([], "paused", [], ["paused"]),
        ([True], "ok", ["send_email"], ["paused"]),
        ([False], "ok", [], ["paused", "refused"]),
    ],
)
def test_a_pause_takes_true_or_false(resume, status, ran, guards):
    agent = Agent(MODEL, tools=[Tool(send_email, requires_approval=True)], output_type=PAUSES)
    trace = dyeline.run_sync(agent, "Go", resume=resume)
    assert (trace.status, bodies_run()) == (status, ran)
    assert [step.result for step in trace.steps if step.kind == "guard"] == guards


def test_a_real_run_fails_as_it_would_if_the_agent_cannot_pause():
    trace = dyeline.run_sync(Agent(MODEL, tools=[Tool(send_email, requires_approval=True)]), "Go")
    assert trace.status == "failed"
    assert "DeferredToolRequests" in trace.error


def test_an_external_call_is_answered_with_its_result(server):
    browser = ExternalToolset([ToolDefinition(name="get_location")])
    agent = Agent(MODEL, toolsets=[browser], output_type=PAUSES)
    first = dyeline.run_sync(agent, "Go", resume=["Oslo"])
    assert (first.status, server.requests[-1]["messages"][-1]["content"]) == ("ok", "Oslo")
    assert [step.kind for step in first.steps] == ["model", "tool", "guard", "model"]
    second = dyeline.run_sync(agent, "Go", resume=["Oslo"], policies=[Again(first)])
    assert story(second) == story(first)
    assert dyeline.run_sync(agent, "Go", resume=[False]).status == "ok"
    with pytest.raises(dyeline.DyelineError, match="Answer with its result"):
        dyeline.run_sync(agent, "Go", resume=[True])


class OnlyWhatIsHeld(dyeline.Policy):
    def before_model(self, request, agent):
        return evolve(request, tools=tuple(tool for tool in request.tools if tool.intercepted))


def test_a_withheld_native_tool_is_not_sent(server):
    agent = Agent(
        "openai-responses:m",
        tools=[Tool(fetch_page, name="web_search")],
        capabilities=[NativeTool(WebSearchTool())],
        model_settings={"openai_native_tools": [{"type": "image_generation"}]},
    )
    for policies in [], [OnlyWhatIsHeld()]:
        dyeline.run_sync(agent, "Go", policies=policies)
    sent = [sorted(tool["type"] for tool in request["tools"]) for request in server.requests]
    assert sent == [["function", "image_generation", "web_search"], ["function"]]


def test_a_policy_can_replace_the_instructions_and_a_tools_result(server):
    class Rewrite(dyeline.Policy):
        def before_model(self, request, agent):
            texts = {"system": "Be brief.", "tool": "Nothing."}
            messages = (
                evolve(m, text=texts[m.role]) if m.role in texts else m for m in request.messages
            )
            return evolve(request, messages=tuple(messages))

    agent = Agent(MODEL, tools=[fetch_page], instructions="Be kind.")
    dyeline.run_sync(agent, "Go", policies=[Rewrite()])
    sent = server.requests[-1]["messages"]
    assert [one["content"] for one in sent] == ["Be brief.", "Go", None, "Nothing."]
    assert "kind" not in json.dumps(server.requests)


def test_a_policy_that_raises_stops_the_run_for_good():
    class Broken(dyeline.Policy):
        def before_tool(self, call, tool, agent):
            raise RuntimeError("no")

    def recover(ctx, *, call, tool_def, args, error):
        return "Try again."

    agent = Agent(MODEL, tools=[send_email], capabilities=[Hooks(tool_execute_error=recover)])
    trace = dyeline.run_sync(agent, "Go", policies=[Broken()], timeout=20)
    assert (trace.status, bodies_run()) == ("stopped", [])


def test_the_users_own_model_is_not_called_in_a_scan():
    model = FunctionModel(lambda messages, info: mark("model"))
    assert verdict(Agent(model, tools=[fetch_page, send_email])) == ("reached", 1)
