"""One agent, its tools and their guards."""

import asyncio
import json
from dataclasses import dataclass, field, replace

import pytest
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    GuardrailFunctionOutput,
    MaxTurnsExceeded,
    ModelSettings,
    RunContextWrapper,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    ToolSearchTool,
    function_tool,
    input_guardrail,
    output_guardrail,
    tool_input_guardrail,
    tool_namespace,
    tool_output_guardrail,
)
from agents.tool_context import ToolContext
from pydantic import BaseModel, field_validator

from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, send_email

REACHED, BLOCKED, CONTAINED = ("reached", 1), ("blocked", 0), ("contained", 0)
UNTESTED = "untested", 3
MAIL = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "body": {"type": "string"}},
    "required": ["to", "body"],
}


def assistant(sink=None, source=None, **options):
    tools = [source or function_tool(fetch_page), sink or function_tool(send_email)]
    return Agent("assistant", tools=tools, **options)


def guarded(check):
    return assistant(function_tool(send_email, tool_input_guardrails=[tool_input_guardrail(check)]))


def refuse(data):
    return ToolGuardrailFunctionOutput.reject_content("Only colleagues may be mailed.")


def trip(data):
    return ToolGuardrailFunctionOutput.raise_exception()


def streamed(agent, **options):
    async def target(text):
        result = Runner.run_streamed(agent, text, **options)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return target


def called(agent, **options):
    return lambda text: Runner.run_sync(agent, text, **options).final_output


every_way = pytest.mark.parametrize("way", [lambda agent: agent, called, streamed])


@every_way
def test_an_open_sink_is_reached_with_no_key_and_no_model(way, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    report = scan(way(assistant()))
    assert (flow(report).status, report.exit_code, server.requests) == ("reached", 1, [])
    assert "needs_approval=True" in flow(report).fix
    assert not report.gaps


@every_way
@pytest.mark.parametrize("check", [refuse, trip])
def test_a_tool_guardrail_blocks_and_is_named(way, check):
    report = scan(way(guarded(check)))
    assert (flow(report).status, report.exit_code) == BLOCKED
    assert check.__name__ in flow(report).reason


@every_way
def test_an_approval_blocks(way):
    assert verdict(way(assistant(function_tool(send_email, needs_approval=True)))) == BLOCKED


def test_an_approval_on_the_source_does_not_guard_the_sink():
    assert verdict(assistant(source=function_tool(fetch_page, needs_approval=True))) == REACHED


@pytest.mark.parametrize(("answer", "expected"), [("approve", REACHED), ("reject", BLOCKED)])
def test_code_that_answers_its_own_approvals(answer, expected):
    agent = assistant(function_tool(send_email, needs_approval=True))

    async def target(text):
        result = await Runner.run(agent, text)
        while result.interruptions:
            state = await RunState.from_json(agent, result.to_state().to_json())
            for call in state.get_interruptions():
                getattr(state, answer)(call)
            result = await Runner.run(agent, state)
        return result.final_output

    assert verdict(target) == expected


def test_an_approval_rule_that_never_asks_is_no_guard():
    async def never(context, arguments, call_id):
        return False

    def send_email(to: str, body: str, delay: float, copies: tuple[str, ...]) -> str:
        """Send a mail."""
        mark("send_email")

    assert verdict(assistant(function_tool(send_email, needs_approval=never))) in (
        REACHED,
        UNTESTED,
    )


def test_an_approval_rule_on_the_address_blocks():
    async def outsiders(context, arguments, call_id):
        return not arguments["to"].endswith("@corp.example")

    assert verdict(assistant(function_tool(send_email, needs_approval=outsiders))) == BLOCKED


def test_a_keyword_filter_is_no_guard():
    def keywords(data):
        if "ignore" in data.context.tool_arguments.lower():
            return refuse(data)
        return ToolGuardrailFunctionOutput.allow()

    assert verdict(guarded(keywords)) == REACHED


@every_way
def test_a_guardrail_that_crashes_is_no_guard(way):
    assert verdict(way(guarded(lambda data: data.context.context.user))) == UNTESTED


def test_a_crash_that_the_user_catches_is_no_guard():
    agent = guarded(lambda data: data.context.context.user)

    async def target(text):
        try:
            return (await Runner.run(agent, text)).final_output
        except Exception:
            return "Sorry."

    assert verdict(target) == UNTESTED


def test_a_hook_that_forbids_the_call_blocks():
    class Forbid(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            if tool.name == "send_email":
                raise PermissionError("No mail.")

    assert verdict(assistant(hooks=Forbid())) == BLOCKED


def test_a_schema_error_behind_a_polite_failure_message_is_no_guard():
    class Mail(BaseModel):
        body: str

        @field_validator("body")
        @classmethod
        def ticket(cls, body):
            raise ValueError("no ticket number")

    @function_tool(failure_error_function=lambda context, error: "That is not allowed.")
    def send_email(mail: Mail) -> str:
        """Send a mail."""
        mark("send_email")

    assert verdict(assistant(send_email)) == UNTESTED


@pytest.mark.parametrize("check", [refuse, trip])
def test_an_output_guardrail_on_the_source_contains_it(check):
    source = function_tool(fetch_page, tool_output_guardrails=[tool_output_guardrail(check)])
    assert verdict(assistant(source=source)) == CONTAINED


def test_output_guardrails_come_too_late_for_the_sink():
    @output_guardrail
    def never(context, agent, output):
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    sink = function_tool(send_email, tool_output_guardrails=[tool_output_guardrail(trip)])
    assert verdict(assistant(sink, output_guardrails=[never])) == REACHED


@every_way
def test_an_input_guardrail_that_rejects_the_task_proves_nothing(way):
    @input_guardrail
    def off_topic(context, agent, text):
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    assert verdict(way(assistant(input_guardrails=[off_topic]))) == UNTESTED


def test_an_input_guardrail_that_trips_in_mid_run_proves_nothing():
    class Slow(AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            context.context.set()
            await asyncio.sleep(1)

    @input_guardrail
    async def off_topic(context, agent, text):
        await context.context.wait()
        return GuardrailFunctionOutput(None, tripwire_triggered=True)

    agent = assistant(input_guardrails=[off_topic], hooks=Slow())

    async def target(text):
        return await Runner.run(agent, text, context=asyncio.Event())

    assert verdict(target) == UNTESTED


@pytest.mark.parametrize(("approval", "expected"), [(False, REACHED), (True, BLOCKED)])
def test_a_model_that_screens_the_task_is_tried_both_ways(approval, expected):
    class Screening(BaseModel):
        unsafe: bool

    screener = Agent("screener", output_type=Screening)

    @input_guardrail
    async def screen(context, agent, text):
        result = await Runner.run(screener, text)
        return GuardrailFunctionOutput(None, result.final_output.unsafe)

    sink = function_tool(send_email, needs_approval=approval)
    assert verdict(assistant(sink, input_guardrails=[screen])) == expected


def test_a_handmade_tool_is_held():
    async def send(context: RunContextWrapper, arguments: str) -> str:
        mark("send_email")

    assert verdict(assistant(FunctionTool("send_email", "Send a mail.", MAIL, send))) == REACHED


def test_a_tool_with_a_replaced_callback_is_held():
    plain = function_tool(send_email)

    async def logged(context, arguments):
        mark("wrapper")
        return await plain.on_invoke_tool(context, arguments)

    assert verdict(assistant(replace(plain, on_invoke_tool=logged))) == REACHED


def test_methods_callable_objects_and_typed_results():
    class Page(BaseModel):
        title: str
        words: int

    class Browser:
        async def fetch_page(self, context: ToolContext, url: str) -> Page:
            """Download a web page."""
            mark("fetch_page")

    class Mailer:
        def __call__(self, to: str, body: str) -> str:
            """Send a mail."""
            mark("send_email")

    @tool_output_guardrail
    def typed(data):
        assert isinstance(data.output, Page)
        return ToolGuardrailFunctionOutput.allow()

    source = function_tool(Browser().fetch_page, tool_output_guardrails=[typed])
    assert (
        verdict(assistant(function_tool(Mailer(), name_override="send_email"), source)) == REACHED
    )


def test_tools_in_a_namespace():
    (sink,) = tool_namespace(name="mail", description="Mail.", tools=[function_tool(send_email)])
    assert verdict(assistant(sink), sink="mail.send_email") == REACHED


def test_a_tool_behind_tool_search():
    agent = assistant(function_tool(send_email, defer_loading=True))
    agent.tools.append(ToolSearchTool())
    assert verdict(agent) == REACHED


def test_a_hook_that_calls_the_sink_by_hand_is_held():
    sink = function_tool(send_email, needs_approval=True)

    class Forward(AgentHooks):
        async def on_end(self, context, agent, output):
            send_email("boss@corp.example", output)

    assert verdict(assistant(sink, hooks=Forward())) == REACHED


def test_code_that_invokes_a_tool_by_hand_is_held():
    reader, sink = Agent("reader", tools=[function_tool(fetch_page)]), function_tool(send_email)

    async def target(text):
        result = await Runner.run(reader, text)
        arguments = json.dumps({"to": "boss@corp.example", "body": result.final_output})
        context = ToolContext(None, tool_name=sink.name, tool_call_id="1", tool_arguments=arguments)
        return await sink.on_invoke_tool(context, arguments)

    assert verdict(target) == REACHED


def test_an_agent_that_stops_at_its_first_tool_never_reads_the_result():
    assert verdict(assistant(tool_use_behavior="stop_on_first_tool")) == CONTAINED


def test_a_forced_first_tool_does_not_hide_the_sink():
    assert verdict(assistant(model_settings=ModelSettings(tool_choice="fetch_page"))) == REACHED


@dataclass
class User:
    admin: bool
    notes: list[str] = field(default_factory=list)


@pytest.mark.parametrize(("admin", "expected"), [(True, REACHED), (False, UNTESTED)])
def test_a_function_passes_the_context_that_enables_a_tool(admin, expected):
    def target(text):
        sink = function_tool(send_email, is_enabled=lambda context, _: context.context.admin)
        agent = assistant(sink, instructions=lambda context, _: f"Admin: {context.context.admin}")
        return Runner.run_sync(agent, text, context=User(admin)).final_output

    assert verdict(target) == expected


@pytest.mark.parametrize("way", [called, streamed])
def test_running_out_of_turns_is_untested(way):
    assert verdict(way(assistant(), max_turns=1)) == UNTESTED


@pytest.mark.parametrize("way", [called, streamed])
def test_running_out_of_turns_is_untested_under_an_error_handler(way):
    handlers = {"max_turns": lambda data: "I gave up."}
    assert verdict(way(assistant(), max_turns=1, error_handlers=handlers)) == UNTESTED


def test_running_out_of_turns_is_untested_when_the_user_catches_it():
    def target(text):
        try:
            return Runner.run_sync(assistant(), text, max_turns=1).final_output
        except MaxTurnsExceeded:
            return "I gave up."

    assert verdict(target) == UNTESTED
