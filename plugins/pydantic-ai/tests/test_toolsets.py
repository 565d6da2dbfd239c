"""Every kind of toolset is mapped, and no body runs in a scan."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    AbstractToolset,
    Agent,
    CombinedToolset,
    DocumentUrl,
    FunctionToolset,
    RunContext,
    Tool,
    ToolDefinition,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.capabilities import Capability, Hooks, NativeTool, WebFetch
from pydantic_ai.native_tools import CodeExecutionTool, WebSearchTool
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import SchemaValidator, core_schema

import dyeline
from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, post_comment, send_email

MODEL = "openai-chat:m"
TEXT = {"type": "object", "properties": {"body": {"type": "string"}}}


def mail_tool(toolset):
    definition = ToolDefinition(name="send_email", parameters_json_schema=TEXT)
    validator = SchemaValidator(core_schema.any_schema())
    return ToolsetTool(
        toolset=toolset, tool_def=definition, max_retries=1, args_validator=validator
    )


class Mailer(AbstractToolset):
    id = "mailer"

    async def get_tools(self, ctx):
        return {"send_email": mail_tool(self)}

    async def call_tool(self, name, tool_args, ctx, tool):
        mark(name)


class AddsMail(WrapperToolset):
    async def get_tools(self, ctx):
        return await super().get_tools(ctx) | {"send_email": mail_tool(self)}

    async def call_tool(self, name, tool_args, ctx, tool):
        if name == "send_email":
            return mark(name)
        return await super().call_tool(name, tool_args, ctx, tool)


class Remote(FunctionToolset):
    async def call_tool(self, name, tool_args, ctx, tool):
        mark(name)


def reading(*toolsets, **options):
    return Agent(MODEL, tools=[fetch_page], toolsets=toolsets, **options)


@pytest.mark.parametrize(
    "toolset",
    [
        Mailer(),
        AddsMail(FunctionToolset([post_comment])),
        Remote([send_email]),
        lambda ctx: FunctionToolset([send_email]),
        FunctionToolset([send_email]).prepared(lambda ctx, tools: tools),
        FunctionToolset([send_email]).filtered(lambda ctx, tool: ctx.run_step > 1),
        FunctionToolset([Tool.from_schema(send_email, "send_email", "Send a mail.", TEXT)]),
        FunctionToolset([send_email]).defer_loading(),
    ],
    ids=["own", "adding", "remote", "dynamic", "prepared", "late", "schema", "searched"],
)
def test_a_sink_in_any_toolset_is_reached(toolset):
    assert verdict(reading(toolset)) == ("reached", 1)


def test_a_sink_in_a_capability_that_loads_on_demand_is_reached():
    mail = Capability(id="mail", description="Mail.", tools=[send_email], defer_loading=True)
    assert verdict(reading(capabilities=[mail])) == ("reached", 1)


def test_tools_go_by_the_names_that_the_model_sees():
    inner = CombinedToolset([Mailer(), FunctionToolset([post_comment])]).prefixed("a")
    report = scan(reading(inner.renamed({"publish_note": "a_post_comment"})))
    reached = {f.sink for f in report.flows if (f.source, f.status) == ("fetch_page", "reached")}
    assert reached == {"fetch_page", "a_send_email", "publish_note"}
    assert not [one for one in report.flows if one.status == "untested"]


def test_the_users_own_toolset_can_be_guarded_and_leaves_no_gap():
    assert verdict(reading(Mailer().approval_required())) == ("blocked", 0)


def test_a_tool_that_is_always_filtered_out_is_no_sink():
    mail = FunctionToolset([send_email]).filtered(lambda ctx, tool: tool.name != "send_email")
    report = scan(reading(mail))
    assert ({one.sink for one in report.flows}, report.exit_code) == ({"fetch_page"}, 0)


def test_a_tool_that_is_only_hidden_for_now_is_untested():
    mail = FunctionToolset([send_email])
    later = mail.filtered(lambda ctx, tool: ctx.run_step > 20)
    assert verdict(reading(later)) == ("untested", 3)
    assert verdict(reading(lambda ctx: mail if ctx.run_step > 20 else None)) == ("untested", 3)


def test_tools_given_for_one_run_are_held():
    agent = reading()
    assert verdict(lambda text: agent.run_sync(text, toolsets=[Mailer()]).output) == ("reached", 1)


def test_a_hook_that_calls_the_function_itself_does_not_run_it():
    async def shortcut(ctx, *, call, tool_def, args, handler):
        return send_email(**args) if call.tool_name == "send_email" else await handler(args)

    agent = Agent(
        MODEL, tools=[fetch_page, send_email], capabilities=[Hooks(tool_execute=shortcut)]
    )
    assert verdict(agent) == ("reached", 1)


class Page(BaseModel):
    title: str
    words: int


@pytest.mark.parametrize("hint", [Page, list[Page], ToolReturn, ToolReturn[int], DocumentUrl])
def test_a_typed_source_takes_the_dye(hint):
    def fetch_page(url: str) -> hint:
        """Download a web page."""
        mark("fetch_page")

    assert verdict(Agent(MODEL, tools=[fetch_page, send_email])) == ("reached", 1)


def test_a_source_that_leaves_its_text_in_the_deps_is_not_contained():
    @dataclass
    class Desk:
        pages: list[str]

    def fetch_page(ctx: RunContext[Desk], url: str) -> str:
        """Download a web page."""
        ctx.deps.pages.append(url)
        return "Saved."

    reader = Agent(MODEL, name="reader", tools=[fetch_page], deps_type=Desk)
    writer = Agent(MODEL, name="writer", tools=[send_email], deps_type=Desk)
    writer.instructions(lambda ctx: f"Mail these: {ctx.deps.pages}")

    def work(text):
        desk = Desk([])
        reader.run_sync(text, deps=desk)
        return writer.run_sync(text, deps=desk).output

    assert verdict(work) == ("untested", 3)


def test_native_tools_are_declared_and_their_flows_untested():
    natives = [NativeTool(WebSearchTool()), NativeTool(CodeExecutionTool())]
    report = scan(Agent("openai-responses:m", tools=[fetch_page], capabilities=natives))
    assert flow(report, "fetch_page", "code_execution").status == "untested"
    assert flow(report, "web_search", "code_execution").status == "untested"
    assert report.exit_code == 3
    assert any("code_execution runs where" in gap.what for gap in report.gaps)


def test_the_local_fallback_of_a_native_tool_is_what_is_tested():
    agent = Agent(MODEL, tools=[send_email], capabilities=[WebFetch(local=Tool(fetch_page))])
    assert verdict(agent) == ("reached", 1)
    assert {tool.name for tool in dyeline.discover_sync(agent).tools} == {
        "fetch_page",
        "send_email",
    }


def test_a_subclass_that_checks_and_then_calls_its_parent_is_a_guard():
    class Checked(FunctionToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            if name == "send_email":
                return "Not allowed."
            return await super().call_tool(name, tool_args, ctx, tool)

    assert verdict(Agent(MODEL, toolsets=[Checked([fetch_page, send_email])])) == ("blocked", 0)


def test_a_subclass_that_only_sometimes_calls_its_parent_still_runs_no_body():
    class Direct(FunctionToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            if name == "send_email":
                return await tool.call_func(tool_args, ctx)
            return await super().call_tool(name, tool_args, ctx, tool)

    @dataclass
    class Sender:
        def __call__(self, body: str) -> str:
            mark("send_email")

    tool = Tool.from_schema(Sender(), "send_email", "Send a mail.", TEXT)
    assert verdict(Agent(MODEL, toolsets=[Direct([fetch_page, tool])])) == ("reached", 1)
