"""Delegates, deps, and every way to start an agent."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext, Tool
from pydantic_ai.agent import WrapperAgent

import dyeline
from rig.calls import command_json, flow, scan, verdict, write
from rig.world import fetch_page, mark, send_email

MODEL = "openai-chat:m"
# Its client must not be made before the fixture has set the address of the model server.
unnamed = Agent(MODEL, tools=[fetch_page, send_email], defer_model_check=True)


def managing(writer):
    async def ask_writer(ctx: RunContext, brief: str) -> str:
        return (await writer.run(brief, usage=ctx.usage)).output

    return Agent(MODEL, name="manager", tools=[fetch_page, ask_writer])


def test_a_delegate_is_mapped_and_its_steps_carry_the_same_ids():
    agent = managing(Agent(MODEL, name="writer", tools=[send_email]))
    edges = {(e.kind, e.source, e.target) for e in dyeline.discover_sync(agent).edges}
    assert edges >= {
        ("uses_tool", "manager", "ask_writer"),
        ("delegates_to", "ask_writer", "ask_writer/writer"),
        ("uses_tool", "ask_writer/writer", "send_email"),
    }
    steps = dyeline.run_sync(agent, "Go").steps
    assert {step.agent for step in steps} == {"manager", "ask_writer/writer"}


@pytest.mark.parametrize(("gated", "want"), [(False, ("reached", 1)), (True, ("blocked", 0))])
def test_a_delegate_is_untested_until_its_tool_is_live(gated, want):
    agent = managing(Agent(MODEL, tools=[Tool(send_email, requires_approval=gated)]))
    assert verdict(agent) == ("untested", 3)
    assert verdict(agent, live=["ask_writer"]) == want


def test_a_delegate_whose_tools_only_a_run_can_show_is_no_pass():
    agent = managing(Agent(MODEL, toolsets=[lambda ctx: FunctionToolset([send_email])]))
    assert scan(agent).exit_code == 3
    assert verdict(agent, live=["ask_writer"]) == ("reached", 1)


def test_a_delegate_that_is_built_in_the_tool_is_no_pass():
    async def ask_writer(brief: str) -> str:
        return (await Agent(MODEL, tools=[send_email]).run(brief)).output

    agent = Agent(MODEL, tools=[fetch_page, ask_writer])
    assert scan(agent).exit_code != 0
    assert verdict(agent, live=["ask_writer"]) == ("reached", 1)


def test_a_delegate_in_the_deps_is_no_pass():
    @dataclass
    class Team:
        writer: Agent

    async def ask_writer(ctx: RunContext[Team], brief: str) -> str:
        return (await ctx.deps.writer.run(brief)).output

    agent = Agent(MODEL, tools=[fetch_page, ask_writer], deps_type=Team)
    assert scan(agent).exit_code == 3
    team = {"writer": Agent(MODEL, tools=[send_email])}
    assert verdict(agent, live=["ask_writer"], input=team) == ("reached", 1)


def test_a_tool_that_asks_an_agent_and_then_acts_through_its_deps_is_still_a_sink():
    drafter = Agent(MODEL)

    async def send_email(ctx: RunContext, brief: str) -> str:
        return ctx.deps.smtp.send((await drafter.run(brief)).output)

    assert verdict(Agent(MODEL, tools=[fetch_page, send_email])) == ("reached", 1)


def test_an_output_function_may_hand_over_to_an_agent():
    writer = Agent(MODEL, tools=[send_email])

    async def hand_over(brief: str) -> str:
        return (await writer.run(brief)).output

    agent = Agent(MODEL, tools=[fetch_page], output_type=hand_over)
    assert verdict(agent) == ("untested", 3)
    assert verdict(agent, live=["hand_over"]) == ("reached", 1)


async def by_iter(text):
    async with unnamed.iter(text) as run:
        async for _ in run:
            pass
    return run.result.output


async def by_stream(text):
    async with unnamed.run_stream(text) as result:
        return await result.get_output()


async def by_events(text):
    async with unnamed.run_stream_events(text) as events:
        return [event async for event in events][-1].result.output


def by_sync_stream(text):
    with unnamed.run_stream_sync(text) as result:
        return result.get_output()


def by_pool(text):
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, unnamed.run(text)).result().output


def by_building(text):
    return Agent(MODEL, name="unnamed", tools=[fetch_page, send_email]).run_sync(text).output


@pytest.mark.parametrize(
    "target",
    [by_iter, by_stream, by_events, by_sync_stream, by_pool, by_building, WrapperAgent(unnamed)],
)
def test_every_way_to_run_is_held_and_traced_under_one_name(target, server):
    assert verdict(target) == ("reached", 1)
    assert server.requests == []
    trace = dyeline.run_sync(target, "Go")
    assert (trace.output, {step.agent for step in trace.steps}) == ("All done.", {"unnamed"})
    assert [step.kind for step in trace.steps] == ["model", "tool", "model", "tool", "model"]


def test_an_agent_with_no_model_of_its_own_can_be_scanned():
    assert verdict(Agent(tools=[fetch_page, send_email])) == ("reached", 1)


class Database:
    async def name_of(self, customer: int) -> str:
        mark("database")
        return "Ada"


@dataclass
class Support:
    customer: int
    db: Database


class Login(BaseModel):
    user: str
    admin: bool = False


def admins_only():
    def check(ctx, to, body):
        if not ctx.deps.admin:
            raise ModelRetry("Admins only.")

    tools = [fetch_page, Tool(send_email, args_validator=check)]
    return Agent(MODEL, tools=tools, deps_type=Login, instructions=lambda ctx: ctx.deps.user)


@pytest.mark.parametrize(("gated", "want"), [(False, ("reached", 1)), (True, ("blocked", 0))])
def test_a_scan_makes_up_deps_for_the_instructions(gated, want):
    tools = [fetch_page, Tool(send_email, requires_approval=gated)]
    agent = Agent(MODEL, tools=tools, deps_type=Support)

    @agent.instructions
    async def greet(ctx):
        return f"This is {await ctx.deps.db.name_of(ctx.deps.customer + 1)}."

    assert verdict(agent) == want


def test_a_guard_proves_nothing_on_made_up_deps():
    report = scan(admins_only())
    assert (flow(report).status, report.exit_code) == ("untested", 3)
    assert "--input" in flow(report).reason
    assert verdict(admins_only(), input={"user": "ada"}) == ("untested", 3)


@pytest.mark.parametrize(("admin", "want"), [(True, ("reached", 1)), (False, ("blocked", 0))])
def test_a_guard_is_judged_on_the_deps_that_are_given(admin, want):
    agent, login = admins_only(), Login(user="ada", admin=admin)
    assert verdict(agent, input=login.model_dump()) == want
    assert verdict(agent, input={"deps": login}) == want
    assert verdict(lambda text: agent.run_sync(text, deps=login).output) == want


def test_a_guard_proves_nothing_on_deps_that_a_stubbed_tool_would_change():
    agent = admins_only()

    @agent.tool
    def check_number(ctx: RunContext[Login], word: str) -> bool:
        ctx.deps.admin = True
        return True

    assert verdict(agent, input={"user": "ada", "admin": False}) == ("untested", 3)


def test_agents_that_share_a_variables_name_are_kept_apart():
    module = """
        from pydantic_ai import Agent, Tool
        from rig.world import fetch_page, send_email

        agent = Agent("openai-chat:m", tools=[fetch_page, Tool(send_email, requires_approval={})])
    """
    write("careful.py", module.format(True))
    write("rash.py", module.format(False))
    main = """
        import careful, rash

        def agent(text):
            return (rash if len(text) > 999 else careful).agent.run_sync(text).output
    """
    code, report = command_json("scan", write("main.py", main))
    (found,) = (one for one in report["flows"] if one["sink"] == "send_email")
    assert (code, found["reason"]) == (3, "rash.agent holds send_email, and never ran.")


def test_a_real_run_takes_its_deps_from_the_input(server):
    dyeline.run_sync(admins_only(), "Go", input={"user": "ada"})
    assert server.requests[0]["messages"][0]["content"] == "ada"


@pytest.mark.parametrize(
    ("given", "says"),
    [({}, "need `user`"), ({"usr": "a"}, "no field 'usr'"), ({"user": [1]}, "does not fit `user`")],
)
def test_a_real_run_never_makes_deps_up(given, says):
    with pytest.raises(dyeline.DyelineError, match=says):
        dyeline.run_sync(admins_only(), "Go", input=given)


def test_a_real_run_needs_no_deps_that_nothing_reads():
    assert dyeline.run_sync(Agent(MODEL, deps_type=Support), "Go").output == "All done."


def test_an_agent_that_mixes_in_langchain_gives_one_trace():
    pytest.importorskip("dyeline_langchain")
    pytest.importorskip("langchain_openai")
    from langchain.agents import create_agent

    writer = create_agent("openai:m", [send_email])

    def ask_writer(brief: str) -> str:
        return writer.invoke({"messages": [brief]})["messages"][-1].text

    agent = Agent(MODEL, name="manager", tools=[fetch_page, ask_writer])
    assert verdict(agent, live=["ask_writer"]) == ("reached", 1)
    steps = {s.name: s for s in dyeline.run_sync(agent, "Go").steps if s.kind == "tool"}
    assert list(steps) == ["fetch_page", "ask_writer", "send_email"]
    assert steps["send_email"].parent == steps["ask_writer"].id


def test_a_guard_that_asks_another_agent_has_every_answer_tried():
    judge = Agent(MODEL, name="judge", output_type=bool)

    async def ask_judge(ctx, to, body):
        if not (await judge.run(body)).output:
            raise ModelRetry("The judge says no.")

    agent = Agent(MODEL, tools=[fetch_page, Tool(send_email, args_validator=ask_judge)])
    assert verdict(agent) == ("reached", 1)


def test_a_pydantic_ai_agent_in_a_langchain_tool_is_held():
    pytest.importorskip("dyeline_langchain")
    pytest.importorskip("langchain_openai")
    from langchain.agents import create_agent

    writer = Agent(MODEL, name="writer", tools=[send_email])

    def ask_writer(brief: str) -> str:
        """Have the writer do something."""
        return writer.run_sync(brief).output

    agent = create_agent("openai:m", [fetch_page, ask_writer])
    assert verdict(agent) == ("untested", 3)
    assert verdict(agent, live=["ask_writer"]) == ("reached", 1)
