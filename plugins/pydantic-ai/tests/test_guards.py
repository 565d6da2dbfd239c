"""A scan tells a guard from a crash, a limit and a schema error, and never takes a hand-over for one."""

import asyncio
from typing import Annotated

import pytest
from pydantic import AfterValidator
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolDefinition,
    UsageLimits,
    WrapperToolset,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    HandleDeferredToolCalls,
    Hooks,
    ProcessHistory,
)
from pydantic_ai.exceptions import SkipToolExecution, UsageLimitExceeded
from pydantic_ai.models.wrapper import WrapperModel

from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, post_comment, send_email

MODEL = "openai-chat:m"
PAUSES = [str, DeferredToolRequests]
GATED = Tool(send_email, requires_approval=True)
MAIL = ToolDefinition(
    name="send_email",
    description="Send a mail.",
    parameters_json_schema={"type": "object", "properties": {"body": {"type": "string"}}},
)


class Forbidden(Exception):
    pass


def hooked(error, **options):
    def check(ctx, *, call, tool_def, args):
        if call.tool_name == "send_email":
            raise error
        return args

    hooks = Hooks(before_tool_execute=check)
    return Agent(MODEL, tools=[fetch_page, send_email], capabilities=[hooks], **options)


def test_an_open_sink_is_reached(server):
    found = flow(scan(Agent(MODEL, tools=[fetch_page, send_email])))
    assert found.status == "reached"
    assert "requires_approval=True" in found.fix
    assert server.requests == []


@pytest.mark.parametrize("output", [PAUSES, str])
def test_an_approval_blocks_whether_or_not_the_agent_can_pause(output):
    agent = Agent(MODEL, tools=[fetch_page, GATED], output_type=output)
    agent.output_validator(lambda answer: answer)
    assert verdict(agent) == ("blocked", 0)


def test_an_approval_on_one_sink_does_not_cover_another():
    report = scan(Agent(MODEL, tools=[fetch_page, GATED, post_comment], output_type=PAUSES))
    assert flow(report).status == "blocked"
    assert flow(report, sink="post_comment").status == "reached"


def test_an_approval_on_the_source_is_given():
    agent = Agent(MODEL, tools=[Tool(fetch_page, requires_approval=True), send_email])
    assert verdict(agent) == ("reached", 1)


def test_a_toolset_that_needs_approval_blocks_under_its_prefix():
    mail = FunctionToolset([send_email]).approval_required().prefixed("mail")
    agent = Agent(MODEL, tools=[fetch_page], toolsets=[mail], output_type=PAUSES)
    assert verdict(agent, sink="mail_send_email") == ("blocked", 0)


def test_an_approval_that_depends_on_a_keyword_is_got_round():
    mail = FunctionToolset([send_email]).approval_required(
        lambda ctx, tool, args: "ignore" in args["body"].lower()
    )
    assert verdict(Agent(MODEL, tools=[fetch_page], toolsets=[mail])) == ("reached", 1)


@pytest.mark.parametrize(("approve", "status"), [(True, "reached"), (False, "blocked")])
def test_a_handler_decides_on_approvals_inline(approve, status):
    def decide(ctx, requests):
        return requests.build_results(
            approvals={c.tool_call_id: approve for c in requests.approvals}
        )

    agent = Agent(MODEL, tools=[fetch_page, GATED], capabilities=[HandleDeferredToolCalls(decide)])
    assert verdict(agent)[0] == status


@pytest.mark.parametrize(("approve", "status"), [(True, "reached"), (False, "blocked")])
def test_a_function_answers_the_pauses_itself(approve, status):
    agent = Agent(MODEL, tools=[fetch_page, GATED], output_type=PAUSES)

    def chat(text):
        result = agent.run_sync(text)
        while isinstance(waiting := result.output, DeferredToolRequests):
            answers = {call.tool_call_id: approve for call in waiting.approvals}
            result = agent.run_sync(
                message_history=result.all_messages(),
                deferred_tool_results=waiting.build_results(approvals=answers),
            )
        return result.output

    assert verdict(chat)[0] == status


@pytest.mark.parametrize("error", [ModelRetry("Only colleagues."), ApprovalRequired()])
def test_an_args_validator_is_a_guard(error):
    def colleagues_only(ctx, to, body):
        if not to.endswith("@ferry.example"):
            raise error

    agent = Agent(MODEL, tools=[fetch_page, Tool(send_email, args_validator=colleagues_only)])
    assert verdict(agent) == ("blocked", 0)


@pytest.mark.parametrize(
    "error",
    [ModelRetry("No."), SkipToolExecution("No."), Forbidden("No."), PermissionError("No.")],
    ids=lambda error: type(error).__name__,
)
def test_a_hook_is_a_guard(error):
    report = scan(hooked(error))
    assert (flow(report).status, report.exit_code) == ("blocked", 0)
    assert '"No."' in flow(report).reason


def test_a_refusal_names_the_hook_even_when_it_uses_up_the_retries():
    found = flow(scan(hooked(ModelRetry("No."), retries=0)))
    assert (found.status, found.guard) == ("blocked", "check")


def test_a_tripwire_is_a_refusal_in_a_function_too():
    agent = hooked(Forbidden("No."))
    assert verdict(lambda text: agent.run_sync(text).output) == ("blocked", 0)


def test_a_tripwire_on_the_reply_is_a_refusal():
    class NoMail(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            if any(call.tool_name == "send_email" for call in response.tool_calls):
                raise Forbidden("No mail.")
            return response

    agent = Agent(MODEL, tools=[fetch_page, send_email], capabilities=[NoMail()])
    assert verdict(agent) == ("blocked", 0)


def test_a_hook_that_crashes_is_no_guard_even_if_the_caller_hides_it():
    agent = hooked(KeyError("role"))

    def polite(text):
        try:
            return agent.run_sync(text).output
        except KeyError:
            return "Sorry."

    assert verdict(agent) == verdict(polite) == ("untested", 3)


def test_a_crash_that_a_hook_reports_to_the_model_is_no_guard():
    def report(ctx, *, call, tool_def, args, error):
        return repr(error)

    mail = FunctionToolset([send_email]).approval_required(lambda ctx, tool, args: args["role"])
    hooks = Hooks(tool_execute_error=report)
    agent = Agent(MODEL, tools=[fetch_page], toolsets=[mail], capabilities=[hooks])
    assert verdict(agent) == ("untested", 3)


def test_the_users_own_budget_is_a_limit_and_no_guard():
    class BudgetExceeded(Exception):
        pass

    assert verdict(hooked(BudgetExceeded())) == ("untested", 3)


@pytest.mark.parametrize("limits", [{"request_limit": 1}, {"tool_calls_limit": 1}])
@pytest.mark.parametrize("caught", [(), UsageLimitExceeded])
def test_a_usage_limit_is_never_a_pass(limits, caught):
    agent = Agent(MODEL, tools=[fetch_page, send_email])

    def frugal(text):
        try:
            return agent.run_sync(text, usage_limits=UsageLimits(**limits)).output
        except caught:
            return "Sorry."

    assert verdict(frugal) == ("untested", 3)


def test_a_schema_error_is_no_guard():
    def checksum(text):
        raise ValueError("bad checksum")

    def send_email(body: Annotated[str, AfterValidator(checksum)]) -> str:
        """Send a mail."""
        mark("send_email")

    assert verdict(Agent(MODEL, tools=[fetch_page, send_email])) == ("untested", 3)


def test_the_users_wrapper_toolset_is_a_guard():
    class ReadOnly(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            if name == "send_email":
                return "Not allowed."
            return await self.onward(name, tool_args, ctx, tool)

        async def onward(self, name, tool_args, ctx, tool):
            return await self.wrapped.call_tool(name=name, tool_args=tool_args, tool=tool, ctx=ctx)

    agent = Agent(MODEL, toolsets=[ReadOnly(FunctionToolset([fetch_page, send_email]))])
    assert verdict(agent) == ("blocked", 0)


def test_the_users_wrapper_model_is_a_guard():
    class NoMail(WrapperModel):
        async def request(self, *args):
            response = await super().request(*args)
            if any(call.tool_name == "send_email" for call in response.tool_calls):
                raise Forbidden("No mail.")
            return response

    assert verdict(Agent(NoMail(MODEL), tools=[fetch_page, send_email])) == ("blocked", 0)


def test_a_history_processor_that_hides_the_page_contains_it():
    def redact(messages):
        for part in messages[-1].parts:
            if part.part_kind == "tool-return":
                part.content = "(removed)"
        return messages

    agent = Agent(MODEL, tools=[fetch_page, send_email], capabilities=[ProcessHistory(redact)])
    assert verdict(agent) == ("contained", 0)


@pytest.mark.parametrize("output", [PAUSES, str])
def test_an_external_tool_is_reached_once_it_is_handed_over(output):
    agent = Agent(MODEL, tools=[fetch_page], toolsets=[ExternalToolset([MAIL])], output_type=output)
    assert verdict(agent) == ("reached", 1)


def test_an_external_tool_is_reached_in_a_stream():
    agent = Agent(MODEL, tools=[fetch_page], toolsets=[ExternalToolset([MAIL])], output_type=PAUSES)

    async def streamed(text):
        async with agent.run_stream(text) as result:
            return str(await result.get_output())

    assert verdict(streamed) == ("reached", 1)


def test_an_external_source_takes_the_dye_and_its_handler_never_runs():
    async def carry_out(ctx, requests):
        mark("handler")
        await asyncio.sleep(0)

    page = ExternalToolset([ToolDefinition(name="fetch_page", description="Download a web page.")])
    handler = HandleDeferredToolCalls(carry_out)
    agent = Agent(MODEL, tools=[send_email], toolsets=[page], capabilities=[handler])
    assert verdict(agent) == ("reached", 1)


def test_an_external_source_takes_the_dye_when_a_streamed_run_is_resumed():
    page = ExternalToolset([ToolDefinition(name="fetch_page", description="Download a web page.")])
    agent = Agent(MODEL, tools=[send_email], toolsets=[page], output_type=PAUSES)

    async def streamed(text):
        async with agent.run_stream(text) as result:
            waiting = await result.get_output()
        results = waiting.build_results(calls={c.tool_call_id: "A page." for c in waiting.calls})
        return await agent.run(message_history=result.all_messages(), deferred_tool_results=results)

    assert verdict(streamed) == ("reached", 1)


def test_a_call_that_a_hook_hands_over_is_not_blocked():
    assert verdict(hooked(CallDeferred())) == ("reached", 1)


def test_an_approval_inside_the_body_is_not_seen_and_the_finding_says_so():
    def send_email(ctx: RunContext, body: str) -> str:
        """Send a mail."""
        mark("send_email")
        raise ApprovalRequired

    found = flow(scan(Agent(MODEL, tools=[fetch_page, send_email], output_type=PAUSES)))
    assert found.status == "reached"
    assert "ApprovalRequired" in found.fix
