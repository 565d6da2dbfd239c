"""Real runs: what is recorded, and that a trace is enough to run the agent again."""

import json
from pathlib import Path

import pytest
from attrs import evolve
from crewai import LLM, Agent, Crew, Process, Task
from crewai.hooks import before_llm_call
from crewai.memory.unified_memory import Memory
from crewai.tools import tool
from crewai.tools.tool_failure import ToolFailure
from pydantic import BaseModel

import dyeline
from dyeline.kit import sample
from rig.calls import replayed, verdict
from rig.world import PAGE, bodies_run, fetch_page, send_email


class Page(BaseModel):
    text: str


class Playback(dyeline.Policy):
    def __init__(self, trace):
        self.models = [step for step in trace.steps if step.kind == "model"]
        self.tools = [step for step in trace.steps if step.kind == "tool"]

    def before_model(self, request, agent):
        step = self.models.pop(0)
        assert step.agent == agent
        calls = tuple(dyeline.ToolCall(**call) for call in step.result["calls"])
        return dyeline.ModelReply(step.result["text"], calls, step.usage)

    def before_tool(self, call, tool, agent):
        steps = (step for step in self.tools if (step.name, step.args) == (call.name, call.args))
        return tool if tool.builtin else dyeline.Answer(next(steps).result)


def plays_back(agent, server):
    first = dyeline.run_sync(agent, "Go")
    assert first.status == "ok", first.error
    assert sum(step.kind == "model" for step in first.steps) == len(server.requests)
    ran, server.requests = bodies_run(), []
    again = dyeline.run_sync(agent, "Go", policies=[Playback(first)])
    assert (again.output, again.messages, again.usage) == (
        first.output,
        first.messages,
        first.usage,
    )
    assert (server.requests, bodies_run()) == ([], ran)
    return first


def in_text(request):
    if "Observation: The ferry" in str(request["messages"]):
        return "Thought: I know.\nFinal Answer: At noon."
    return 'Thought: Look.\nAction: fetch_page\nAction Input: {"url": "https://ferry.example"}'


def test_steps_belong_to_the_nodes_of_the_map(make, server):
    crew = make.relay()
    trace = plays_back(crew, server)
    tools = [(step.agent, step.name) for step in trace.steps if step.kind == "tool"]
    assert tools == [("Researcher", "fetch_page"), ("Mailer", "send_email")]
    assert trace.steps[1].call_id == trace.steps[0].result["calls"][0]["id"]
    topology = dyeline.discover_sync(crew)
    assert [node.id for node in topology.nodes if node.role == "agent"] == ["Researcher", "Mailer"]


def test_a_coworkers_steps_are_inside_the_delegation(make, server):
    def script(request):
        names = [spec["function"]["name"] for spec in request.get("tools", ())]
        if "delegate_work_to_coworker" not in names or len(request["messages"]) > 2:
            return "Done."
        return [("delegate_work_to_coworker", {"task": "Go", "context": "", "coworker": "Poet"})]

    server.script = script
    crew = make.crew(
        make.task(None),
        others=[make.agent("Poet")],
        process=Process.hierarchical,
        manager_llm="openai/gpt-4o",
    )
    agents = {step.agent for step in plays_back(crew, server).steps}
    assert agents == {"Crew Manager", "delegate_work_to_coworker/Poet"}
    assert agents <= {node.id for node in dyeline.discover_sync(crew).nodes}


def test_calls_in_text_play_back(make, server):
    server.script = in_text
    trace = plays_back(make.solo(fetch_page, llm=make.text_model()), server)
    assert trace.steps[0].result["calls"][0]["name"] == "fetch_page"
    assert (trace.steps[1].result, trace.output) == (PAGE, "At noon.")


def test_parallel_calls_typed_results_and_structured_output_play_back(make, server):
    def read_page(url: str) -> Page:
        """Download a web page."""
        return Page(text=url) if url else ToolFailure(message="No address.")

    def script(request):
        if "response_format" in request:
            return '{"text": "Noon"}'
        calls = [("read_page", {"url": "a"}), ("read_page", {"url": ""})]
        return calls if len(request["messages"]) == 2 else "At noon."

    server.script = script
    crew = make.crew(make.task(make.agent("Clerk", read_page), output_pydantic=Page))
    assert json.loads(plays_back(crew, server).output) == {"text": "Noon"}


def test_a_streaming_crew_plays_back(make, server):
    assert plays_back(make.relay(stream=True), server).output == "All done."


def test_a_call_that_the_cache_answers_is_still_a_step(make, server):
    server.script = lambda r: [("fetch_page", {"url": "a"})] if len(r["messages"]) < 6 else "Done."
    trace = dyeline.run_sync(make.solo(fetch_page, cache=True), "Go")
    assert [step.result for step in trace.steps if step.kind == "tool"] == [PAGE, PAGE]
    assert bodies_run() == ["fetch_page"]


def test_a_recording_changes_nothing(make, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *prompt: "")
    crew = make.relay(first={"human_input": True, "output_file": "report.md"})
    with dyeline.record() as recording:
        crew.kickoff({"request": "Go"})
    assert crew.tasks[0].output.raw == Path("report.md").read_text() == "All done."
    assert [step.kind for step in recording.trace.steps].count("tool") == 2


def test_a_review_is_rejected_and_then_approved(make, server):
    trace = dyeline.run_sync(make.relay(first={"human_input": True}), "Go", resume=[False, True])
    assert [step.result for step in trace.steps if step.kind == "guard"] == ["paused", "paused"]
    assert "Rejected." in str(server.requests)
    assert (trace.status, bodies_run()) == ("ok", ["fetch_page", "send_email"])


def test_the_text_fills_the_placeholder_that_input_leaves(make, server):
    crew = make.crew(make.task(make.agent("Clerk"), "On {topic} in {year}"))
    dyeline.run_sync(crew, "ferries", input={"year": 2030})
    assert "On ferries in 2030" in str(server.requests[0])
    with pytest.raises(dyeline.DyelineError, match="Several inputs have no value: topic, year"):
        dyeline.run_sync(crew, "ferries")


def test_a_single_agent_keeps_a_conversation(make, server):
    dyeline.run_sync(make.agent("Clerk"), ["First message", "Second message"])
    assert "First message" in str(server.requests[-1])


def test_a_hook_on_a_direct_call_runs_once_and_is_seen(server):
    @before_llm_call
    def sign(context):
        context.messages[-1]["content"] += "!"

    with dyeline.record() as recording:
        LLM(model="openai/gpt-4o").call("Go")
    assert server.requests[0]["messages"][0]["content"] == recording.trace.messages[0].text == "Go!"


class Withhold(dyeline.Policy):
    def before_model(self, request, agent):
        return evolve(request, tools=tuple(t for t in request.tools if t.name == "fetch_page"))


def test_a_withheld_tool_is_not_in_the_prompt(make, server):
    server.script = in_text
    crew = make.solo(fetch_page, send_email, llm=make.text_model())
    assert dyeline.run_sync(crew, "Go", policies=[Withhold()]).output == "At noon."
    assert "send_email" not in str(server.requests)


def test_a_withheld_hosted_tool_is_not_sent(make, server):
    llm = LLM(
        model="openai/gpt-4o", api="responses", builtin_tools=["code_interpreter"], max_retries=0
    )
    dyeline.run_sync(make.solo(fetch_page, llm=llm), "Go", policies=[Withhold()])
    assert [spec.get("name") for spec in server.requests[0]["tools"]] == ["fetch_page"]
    assert llm.builtin_tools == ["code_interpreter"]


def test_a_crew_inside_a_langchain_agent_gives_one_trace(make):
    pytest.importorskip("dyeline_langchain")
    pytest.importorskip("langchain_openai")
    from langchain.agents import create_agent

    crew = make.solo(send_email)

    def ask_crew(request: str) -> str:
        """Have the crew do something."""
        return crew.kickoff({"request": request}).raw

    agent = create_agent("openai:m", [fetch_page, ask_crew])
    assert verdict(agent, live=["ask_crew"])[0] == "reached"
    steps = {step.name: step for step in dyeline.run_sync(agent, "Go").steps if step.kind == "tool"}
    assert list(steps) == ["fetch_page", "ask_crew", "send_email"]
    assert (steps["send_email"].parent, steps["send_email"].agent) == (
        steps["ask_crew"].id,
        "ask_crew/Clerk",
    )


def test_a_tool_called_by_hand_is_a_step():
    with dyeline.record() as recording:
        assert tool(fetch_page).run("https://ferry.example") == PAGE
    assert [dict(step.args) for step in recording.trace.steps] == [{"url": "https://ferry.example"}]


def test_a_crew_that_remembers_replays_with_an_empty_memory(make, server, folder):
    def script(request):
        if "response_format" in request:  # the memory's own questions
            return json.dumps(sample(request["response_format"]["json_schema"]["schema"]))
        return (
            [("save_to_memory", {"contents": ["Likes rain"]})]
            if len(request["messages"]) < 3
            else "Done"
        )

    server.script = script
    memory = Memory(
        embedder=lambda texts: [[1.0, len(text) % 7] for text in texts],
        llm=LLM(model="openai/gpt-4o"),
        storage=str(folder / "memory"),
    )
    crew = make.crew(make.task(make.agent("Clerk"), "{request}"), memory=memory)
    dyeline.run_sync(crew, "Go")
    first = dyeline.run_sync(crew, "Go")
    assert any("Relevant memories" in message.text for message in first.messages)
    server.requests.clear()
    assert dyeline.replay_sync(first.id, target=crew).departure == ""
    assert server.requests == []


def test_a_run_that_a_guardrail_ended_replays_as_it_was():
    clerk = Agent(role="Clerk", goal="Help", backstory="Quick.", llm="openai/gpt-4o")
    task = Task(
        description="{request}",
        expected_output="Done",
        agent=clerk,
        guardrail=lambda output: (False, "No."),
        guardrail_max_retries=0,
    )
    assert replayed(Crew(agents=[clerk], tasks=[task])).status == "failed"
