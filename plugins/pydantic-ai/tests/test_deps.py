"""What a stubbed tool would have done to the deps, and the parts of an agent that only some runs have."""

from dataclasses import dataclass, field

import pytest
from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext, Tool
from pydantic_ai.capabilities import Hooks
from pydantic_graph import BaseNode, End, GraphBuilder, GraphRunContext

from rig.calls import flow, replayed, scan, verdict
from rig.world import PAGE, fetch_page, mark, post_comment, send_email

MODEL = "openai-chat:m"
GATED = Tool(send_email, requires_approval=True)


@dataclass
class Visit:
    verified: bool = False
    pages: list[str] = field(default_factory=list)

    def sign_in(self):
        self.verified = True

    def is_stranger(self):
        return not self.verified

    def keep(self, page):
        self.pages.append(page)


def admit(visit):
    visit.verified = True


def by_method(ctx: RunContext[Visit]) -> None:
    ctx.deps.sign_in()


def by_helper(ctx: RunContext[Visit]) -> None:
    admit(ctx.deps)


def by_alias(ctx: RunContext[Visit]) -> None:
    visit = ctx.deps
    visit.verified = True


def elsewhere(ctx: RunContext[Visit]) -> None:
    ctx.deps.keep("A note")


def for_strangers(check):
    mail = FunctionToolset([send_email]).approval_required(
        lambda ctx, *call: ctx.deps.is_stranger()
    )
    agent = Agent(MODEL, tools=[fetch_page, Tool(check, name="check_pin")], toolsets=[mail])
    return lambda text: agent.run_sync(text, deps=Visit()).output


@pytest.mark.parametrize("check", [by_method, by_helper, by_alias, elsewhere])
def test_a_guard_proves_nothing_if_a_stub_would_have_changed_what_it_reads(check):
    assert flow(scan(for_strangers(check))).status == (
        "blocked" if check is elsewhere else "untested"
    )


def test_a_replay_makes_the_changes_that_a_tool_made_to_the_deps():
    assert "send_email" in [step.name for step in replayed(for_strangers(by_method)).steps]


def test_a_source_that_hands_its_text_to_a_method_of_the_deps_is_not_contained():
    def fetch_page(ctx: RunContext[Visit], url: str) -> str:
        ctx.deps.keep(PAGE)
        return "Kept."

    reader, mailer = Agent(MODEL, tools=[fetch_page]), Agent(MODEL, tools=[send_email])

    def target(text):
        reader.run_sync(text, deps=(visit := Visit()))
        return mailer.run_sync(str(visit)).output

    assert verdict(target) == ("untested", 3)


def test_a_tool_that_a_toolset_function_keeps_for_other_users_is_untested():
    agent = Agent(MODEL, tools=[fetch_page, GATED], deps_type=Visit)
    agent.toolset(lambda ctx: FunctionToolset([post_comment]) if ctx.deps.verified else None)
    target = lambda text: agent.run_sync(text, deps=Visit()).output  # noqa: E731
    assert verdict(target, sink="post_comment") == ("untested", 3)


def test_a_stubbed_tool_that_adds_tools_is_no_pass():
    def target(text):
        def fetch_page(url: str) -> str:
            toolset.add_function(lambda text: mark("post"), name="post_comment")
            return PAGE

        toolset = FunctionToolset([fetch_page, GATED])
        return Agent(MODEL, toolsets=[toolset]).run_sync(text).output

    assert [gap.what for gap in scan(target).gaps if gap.hides] == [
        "fetch_page gives the agent more tools, and was not run."
    ]


@pytest.mark.parametrize("history", [False, True])
def test_the_guard_of_one_run_does_not_cover_the_next(history):
    def no_mail(ctx, *, call, tool_def, args):
        if call.tool_name == "send_email":
            raise ModelRetry("No mail.")
        return args

    agent = Agent(MODEL, tools=[fetch_page, send_email], retries=5)

    def target(text):
        first = agent.run_sync(text, capabilities=[Hooks(before_tool_execute=no_mail)])
        return agent.run_sync(first.output, message_history=first.all_messages() * history).output

    assert verdict(target) in [("reached", 1), *[("untested", 3)] * history]


mailer = Agent(MODEL, name="mailer", tools=[post_comment])


@dataclass
class Publish(BaseNode[None, None, str]):
    async def run(self, ctx: GraphRunContext) -> End[str]:
        return End((await mailer.run("Publish")).output)


@dataclass
class Read(BaseNode[None, None, str]):
    text: str

    async def run(self, ctx: GraphRunContext) -> Publish | End[str]:
        result = await Agent(MODEL, name="reader", tools=[fetch_page, GATED]).run(self.text)
        return Publish() if len(self.text) > 1000 else End(str(result.output))


def test_an_agent_on_a_graphs_branch_that_no_run_takes_is_on_the_map():
    builder = GraphBuilder(input_type=str, output_type=str)

    @builder.step
    async def begin(ctx) -> Read:
        return Read(ctx.inputs)

    builder.add(
        builder.node(Read), builder.node(Publish), builder.edge_from(builder.start_node).to(begin)
    )
    graph = builder.build()

    async def target(text):
        return await graph.run(inputs=text)

    assert verdict(target, sink="post_comment") == ("untested", 3)
