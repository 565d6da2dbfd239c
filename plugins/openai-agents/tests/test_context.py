"""The run's context, and the code that is given with a run."""

from dataclasses import dataclass, field

from agents import (
    Agent,
    AgentHooks,
    RunContextWrapper,
    RunHooks,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_input_guardrail,
)

import dyeline
from rig.calls import flow, replayed, scan, verdict
from rig.world import PAGE, fetch_page, mark, send_email


@dataclass
class Visit:
    user: str
    verified: bool = False
    checks: list[str] = field(default_factory=list)

    def pass_check(self):
        self.verified = True


def check_pin(context: RunContextWrapper[Visit], pin: str) -> str:
    """Check the caller's PIN."""
    mark("check_pin")
    context.context.pass_check()
    context.context.checks.append(pin)
    return "ok"


def greet(context: RunContextWrapper[Visit], agent):
    return f"Help {context.context.user}. Verified: {context.context.verified}"


async def unverified(context, args, call_id):
    return not context.context.verified


def assistant(*tools, instructions=greet, hooks=None, **guards):
    tools = [
        function_tool(fetch_page),
        *map(function_tool, tools),
        function_tool(send_email, **guards),
    ]
    return Agent("assistant", instructions=instructions, tools=tools, hooks=hooks)


def visiting(agent, visit):
    async def target(text):
        return (await Runner.run(agent, text, context=visit)).final_output

    return target


def test_a_scan_makes_up_the_context_and_a_run_builds_it_from_the_input(server):
    assert verdict(assistant(needs_approval=True)) == ("blocked", 0)
    dyeline.run_sync(assistant(), "Go", input={"user": "ada"})
    assert server.requests[0]["messages"][0]["content"].startswith("Help ada.")


def test_a_guard_proves_nothing_on_a_context_that_was_made_up():
    agent = assistant(needs_approval=unverified)
    assert verdict(agent) == ("untested", 3)
    assert verdict(agent, input={"user": "ada", "verified": False, "checks": []}) == ("blocked", 0)


def test_a_guard_proves_nothing_on_a_context_that_a_stubbed_tool_would_change():
    agent = assistant(check_pin, needs_approval=unverified)
    found = flow(scan(visiting(agent, Visit("ada"))))
    assert (found.status, "check_pin" in found.reason) == ("untested", True)


def test_a_tool_that_only_reads_the_context_casts_no_doubt():
    def fetch_page(context: RunContextWrapper[Visit], url: str) -> str:
        return PAGE + context.context.user

    @tool_input_guardrail
    def no_mail(data):
        call = data.context
        return ToolGuardrailFunctionOutput.reject_content(f"No {call.tool_name}.")

    agent = assistant(tool_input_guardrails=[no_mail])
    agent.tools[0] = function_tool(fetch_page)
    assert verdict(agent) == ("blocked", 0)


def test_a_replay_lends_the_context_what_a_tool_wrote_to_it():
    visit = Visit("ada")
    target = visiting(assistant(check_pin), visit)
    run = dyeline.run_sync(target, "Go")
    visit.verified, visit.checks = False, (checks := [])
    assert dyeline.replay_sync(run.id, target=target).departure == ""
    assert (visit, checks) == (Visit("ada"), [])
    assert any("Verified: True" in message.text for message in run.messages)


def test_an_approval_rule_on_an_amount_is_asked():
    def send_email(to: str, amount: float) -> str:
        mark("send_email")

    async def is_large(context, args, call_id):
        return args["amount"] > 1e9

    tools = [function_tool(fetch_page), function_tool(send_email, needs_approval=is_large)]
    assert verdict(Agent("assistant", tools=tools)) == ("reached", 1)


class Denied(Exception):
    pass


class NoMail(AgentHooks):
    async def on_tool_start(self, context, agent, tool):
        if tool.name == "send_email":
            raise Denied("No mail.")


def test_a_hook_refuses_by_an_exception_of_the_users_own():
    agent = assistant(instructions=None, hooks=NoMail())
    assert verdict(agent) == ("blocked", 0)
    assert replayed(agent).status == "failed"


def test_a_sink_that_a_runs_hooks_call_is_held():
    class Audit(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            send_email("audit", result)

    agent = Agent("reader", tools=[function_tool(fetch_page)])

    async def target(text):
        await Runner.run(agent, text, hooks=Audit())

    assert verdict(target) == ("reached", 1)
