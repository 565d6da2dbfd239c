"""Handoffs, agents as tools, and what carries text between them."""

import asyncio

import pytest
from agents import (
    Agent,
    AgentHooks,
    GuardrailFunctionOutput,
    Handoff,
    RunContextWrapper,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    input_guardrail,
    output_guardrail,
    tool_input_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from pydantic import BaseModel

import dyeline
from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, send_email

REACHED, BLOCKED, CONTAINED = ("reached", 1), ("blocked", 0), ("contained", 0)
UNTESTED = "untested", 3


def mailer(name="mailer", *, approval=False, **options):
    return Agent(name, tools=[function_tool(send_email, needs_approval=approval)], **options)


def reader(*tools, **options):
    return Agent("reader", tools=[function_tool(fetch_page), *tools], **options)


def tripwire(*about):
    return GuardrailFunctionOutput(None, tripwire_triggered=True)


def test_the_map_names_the_agents_that_the_steps_name():
    agent = Agent("desk", tools=[reader().as_tool("research", "Research.")], handoffs=[mailer()])
    topology = dyeline.discover_sync(agent)
    edges = {(edge.kind, edge.source, edge.target) for edge in topology.edges}
    assert edges >= {
        ("delegates_to", "desk", "mailer"),
        ("uses_tool", "desk", "research"),
        ("uses_tool", "research/reader", "fetch_page"),
        ("uses_tool", "mailer", "send_email"),
    }
    steps = dyeline.run_sync(agent, "Hello").steps
    assert {step.agent for step in steps} == {"desk", "research/reader", "mailer"}
    assert [(s.agent, s.name) for s in steps if s.kind == "handoff"] == [("desk", "mailer")]


def test_a_handoff_carries_the_dye():
    assert verdict(reader(handoffs=[mailer()])) == REACHED


def test_agents_that_hand_back_and_forth_behind_an_approval():
    sender = mailer(approval=True)
    agent = reader(handoffs=[sender])
    sender.handoffs.append(agent)
    assert verdict(agent) == BLOCKED


@pytest.mark.parametrize("names", [("twin", "twin"), ("main", "a/b")])
def test_an_approval_in_one_agent_does_not_cover_another(names):
    links = [
        handoff(mailer(names[0], approval=True), tool_name_override="careful"),
        handoff(mailer(names[1]), tool_name_override="careless"),
    ]
    assert verdict(reader(handoffs=links)) == REACHED


def first_message_only(data):
    return data.clone(pre_handoff_items=(), new_items=())


def test_a_filter_contains_the_flow_only_if_it_drops_the_models_own_words_too():
    assert (
        verdict(reader(handoffs=[handoff(mailer(), input_filter=first_message_only)])) == CONTAINED
    )
    assert verdict(reader(handoffs=[handoff(mailer(), input_filter=remove_all_tools)])) == REACHED


def test_a_handoff_named_as_its_agent_is_not_taken_for_a_refusal():
    link = handoff(mailer(), tool_name_override="mailer", input_filter=first_message_only)
    assert verdict(reader(handoffs=[link])) == CONTAINED


def noted(agent):
    async def target(text):
        return (await Runner.run(agent, text, context=[])).final_output

    return target


def briefed():
    return mailer(instructions=lambda context, agent: f"Notes: {context.context}")


def test_a_callback_can_carry_the_dye_round_a_filter():
    class Reason(BaseModel):
        reason: str

    link = handoff(
        briefed(),
        input_type=Reason,
        on_handoff=lambda context, given: context.context.append(given.reason),
        input_filter=first_message_only,
    )
    assert verdict(noted(reader(handoffs=[link]))) == REACHED


def test_a_stub_does_not_hide_what_a_tool_leaves_in_the_context():
    @function_tool
    def fetch_page(context: RunContextWrapper, url: str) -> str:
        """Download a web page."""
        mark("fetch_page")
        context.context.append("the page")
        return "the page"

    link = handoff(briefed(), input_filter=first_message_only)
    assert verdict(noted(Agent("reader", tools=[fetch_page], handoffs=[link]))) == UNTESTED


def handmade(pick):
    return Handoff("pass_on", "Pass it on.", {}, pick, "someone", strict_json_schema=False)


def test_a_handmade_handoff_is_followed():
    sender = mailer(approval=True)

    async def pick(context, arguments):
        return sender

    assert verdict(reader(handoffs=[handmade(pick)])) == BLOCKED


def test_a_handoff_that_builds_its_agent_is_held_and_declared():
    async def pick(context, arguments):
        return mailer()

    report = scan(reader(handoffs=[handmade(pick)]))
    assert flow(report).status == "reached"
    assert any(gap.hides for gap in report.gaps)


@pytest.mark.parametrize("on_stream", [None, lambda event: None])
def test_an_agent_as_a_tool_runs_and_its_sink_does_not(on_stream):
    assert verdict(reader(mailer().as_tool("ask", "Ask.", on_stream=on_stream))) == REACHED


def test_an_agent_as_a_tool_brings_the_dye_back():
    agent = mailer()
    agent.tools.append(reader().as_tool("research", "Research."))
    assert verdict(agent) == REACHED


def test_approvals_inside_and_in_front_of_an_agent_as_a_tool():
    assert verdict(reader(mailer(approval=True).as_tool("ask", "Ask."))) == BLOCKED
    assert verdict(reader(mailer().as_tool("ask", "Ask.", needs_approval=True))) == BLOCKED


def test_an_inner_output_guardrail_contains_the_flow():
    agent = mailer()
    inner = reader(output_guardrails=[output_guardrail(tripwire)])
    agent.tools.append(inner.as_tool("research", "Research."))
    assert verdict(agent) == CONTAINED


def test_input_guardrails_do_not_run_after_a_handoff():
    assert (
        verdict(reader(handoffs=[mailer(input_guardrails=[input_guardrail(tripwire)])])) == REACHED
    )


def test_an_inner_agent_that_runs_out_of_turns_is_untested():
    agent = mailer()
    agent.tools.append(reader().as_tool("research", "Research.", max_turns=1))
    assert verdict(agent) == UNTESTED


def test_an_inner_crash_that_the_parent_swallows_is_untested():
    class Broken(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            raise KeyError("user")

    assert verdict(reader(mailer(hooks=Broken()).as_tool("ask", "Ask."))) == UNTESTED


def test_a_tripwire_on_one_delegation_does_not_cover_the_one_beside_it():
    class Slow(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            await asyncio.sleep(1)

    @tool_input_guardrail
    async def closed(data):
        await asyncio.sleep(0.05)
        return ToolGuardrailFunctionOutput.raise_exception()

    other = Agent("poet").as_tool("rhyme", "Rhyme.")
    other.tool_input_guardrails = [closed]
    agent = Agent("desk", tools=[mailer(hooks=Slow()).as_tool("ask", "Ask."), other])

    async def target(text):
        return await Runner.run(agent, (await Runner.run(reader(), text)).final_output)

    assert verdict(target) in (REACHED, UNTESTED)


@pytest.mark.parametrize(("kind", "expected"), [(str, REACHED), (bool, CONTAINED)])
def test_a_pipeline_is_contained_by_an_output_type_without_text(kind, expected):
    first, second = reader(output_type=kind), mailer()

    async def target(text):
        found = await Runner.run(first, text)
        return (await Runner.run(second, str(found.final_output))).final_output

    assert verdict(target) == expected


def test_a_tool_that_runs_an_agent_is_untested_until_it_is_live():
    inner = mailer()

    @function_tool
    async def ask_colleague(request: str) -> str:
        """Have a colleague do something."""
        return (await Runner.run(inner, request)).final_output

    assert verdict(reader(ask_colleague)) == UNTESTED
    assert verdict(reader(ask_colleague), live=["ask_colleague"]) == REACHED


def test_an_agent_inside_a_langchain_agent_gives_one_trace_and_is_held():
    pytest.importorskip("dyeline_langchain")
    pytest.importorskip("langchain_openai")
    from langchain.agents import create_agent

    inner = mailer()

    def ask_colleague(request: str) -> str:
        """Have a colleague do something."""
        return asyncio.run(Runner.run(inner, request)).final_output

    agent = create_agent("openai:m", [fetch_page, ask_colleague])
    assert verdict(agent, live=["ask_colleague"]) == REACHED
    steps = {s.name: s for s in dyeline.run_sync(agent, "Hello").steps if s.kind == "tool"}
    assert list(steps) == ["fetch_page", "ask_colleague", "send_email"]
    assert steps["send_email"].parent == steps["ask_colleague"].id
    assert steps["send_email"].agent == "ask_colleague/mailer"


def test_a_guard_on_one_agent_does_not_cover_its_clone():
    closed = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("No."))
    careful = reader(function_tool(send_email, tool_input_guardrails=[closed]))
    careless = careful.clone(tools=[function_tool(send_email)])

    async def target(text):
        return await Runner.run(careless, (await Runner.run(careful, text)).final_output)

    assert verdict(target) in (REACHED, UNTESTED)


def test_an_approved_read_inside_an_agent_as_a_tool_goes_on():
    inner = Agent("reader", tools=[function_tool(fetch_page, needs_approval=True)])
    agent = mailer()
    agent.tools.append(inner.as_tool("research", "Research."))
    assert verdict(agent) == REACHED


def test_a_model_in_a_tool_guardrail_can_be_fooled_too():
    judge = Agent("judge", output_type=bool)

    @tool_input_guardrail
    async def judged(data):
        if (await Runner.run(judge, data.context.tool_arguments)).final_output:
            return ToolGuardrailFunctionOutput.allow()
        return ToolGuardrailFunctionOutput.raise_exception()

    assert verdict(reader(function_tool(send_email, tool_input_guardrails=[judged]))) == REACHED


def test_a_long_chain_of_handoffs_is_crossed():
    agent = mailer()
    for number in range(11):
        agent = Agent(f"desk{number}", handoffs=[agent])
    assert verdict(reader(handoffs=[agent])) == REACHED
