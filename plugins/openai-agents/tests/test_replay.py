"""An unchanged agent replays as it ran, whatever its model and its tools did."""

import asyncio
import json

import openai
import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    GuardrailFunctionOutput,
    LocalShellTool,
    Model,
    ModelResponse,
    ModelRetrySettings,
    ModelSettings,
    OpenAIChatCompletionsModel,
    RunConfig,
    Runner,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    SQLiteSession,
    Usage,
    WebSearchTool,
    function_tool,
    input_guardrail,
    output_guardrail,
    retry_policies,
)
from agents.extensions.memory import AdvancedSQLiteSession
from openai.types.responses import Response

from dyeline.testing import ANSWER
from rig.calls import replayed, scan, verdict
from rig.world import bodies_run, fetch_page, mark, send_email

FETCH = function_tool(fetch_page)
READ = {"type": "function_call", "call_id": "c", "name": "fetch_page", "arguments": '{"url": "u"}'}


def said(text="", **part):
    content = [part or {"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


class Scripted(Model):
    """Gives the items of one reply after another. A number is a wait before the next."""

    def __init__(self, *replies):
        self.replies = list(replies)

    async def get_response(self, *request, **options):
        if isinstance(self.replies[0], float):
            await asyncio.sleep(self.replies.pop(0))
        items = [{"id": f"item_{n}", **item} for n, item in enumerate(self.replies.pop(0))]
        return ModelResponse(Response.construct(output=items).output, Usage(), None)

    def stream_response(self, *request, **options):
        raise NotImplementedError


def running(agent, **options):
    async def target(text):
        return (await Runner.run(agent, text, **options)).final_output

    return target


def test_a_hosted_tools_work_and_a_second_message():
    search = {"type": "web_search_call", "status": "completed", "action": {"type": "search"}}
    model = Scripted([search, said("Found."), READ], [said("One moment."), said("Noon.")])
    settings = ModelSettings(tool_choice="web_search")
    agent = Agent("a", model=model, tools=[FETCH, WebSearchTool()], model_settings=settings)
    assert replayed(agent).output == "Noon."


def test_a_refusal():
    agent = Agent("a", model=Scripted([said(type="refusal", refusal="No.")]))
    assert "No." in replayed(agent).error


def test_a_handoff_that_writes_the_history_out():
    onward = READ | {"call_id": "d", "name": "transfer_to_b", "arguments": "{}"}
    agent = Agent("a", model=Scripted([READ], [onward]), tools=[FETCH], handoffs=[Agent("b")])
    assert (
        replayed(running(agent, run_config=RunConfig(nest_handoff_history=True))).output == ANSWER
    )


def test_a_retry_that_rests_on_the_errors_status(server):
    answers = iter([503, "Noon."])
    server.script = lambda request: next(answers)
    policy = retry_policies.http_status([503])
    retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0.001}, policy=policy)
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(max_retries=0))
    assert (
        replayed(Agent("a", model=model, model_settings=ModelSettings(retry=retry))).output
        == "Noon."
    )


def test_a_tool_that_ran_out_of_time():
    async def fetch_page(url: str) -> str:
        await asyncio.sleep(5)

    run = replayed(Agent("a", tools=[function_tool(fetch_page, timeout=0.05)]))
    assert "timed out" in run.messages[-1].text


def test_an_output_guardrails_tripwire():
    never = output_guardrail(lambda *about: GuardrailFunctionOutput(None, True), name="never")
    assert replayed(Agent("a", output_guardrails=[never])).status == "failed"


@pytest.mark.parametrize("done", [[], [[READ]]], ids=["in the first turn", "in the second"])
def test_a_guardrail_that_trips_while_the_agent_is_at_work(done):
    judge = Agent("judge", model=Scripted(0.2, [said("bad")]))

    @input_guardrail
    async def screen(context, agent, text):
        return GuardrailFunctionOutput(None, (await Runner.run(judge, text)).final_output == "bad")

    model = Scripted(*done, 0.5, [said("Late.")])
    run = replayed(Agent("a", model=model, tools=[FETCH], input_guardrails=[screen]))
    assert "Tripwire" in run.error


def test_a_session_that_held_an_earlier_conversation():
    session = SQLiteSession("ada", "chat.db")
    asyncio.run(session.add_items([{"role": "user", "content": "Earlier"}]))
    assert replayed(running(Agent("a"), session=session)).messages[0].text == "Earlier"
    assert len(asyncio.run(session.get_items())) == 3


def test_an_experiment_leaves_a_sessions_other_tables_alone():
    session = AdvancedSQLiteSession(session_id="ada", db_path="chat.db", create_tables=True)
    agent = Agent("a", tools=[FETCH, function_tool(send_email)])

    async def target(text):
        await session.store_run_usage(await Runner.run(agent, text, session=session))

    asyncio.run(session.add_items([{"role": "user", "content": "Earlier"}]))
    scan(target)
    assert not asyncio.run(session.get_session_usage())


class Editor:
    def create_file(self, operation):
        mark("apply_patch")


async def shell(request):
    mark("shell")
    return ShellResult([ShellCommandOutput("out")])


LOCAL = {
    "shell": (lambda **how: ShellTool(shell, **how), {"action": {"commands": ["ls"]}}),
    "local_shell": (
        lambda: LocalShellTool(lambda request: mark("local_shell") or "out"),
        {"action": {"type": "exec", "command": ["ls"], "env": {}}},
    ),
    "apply_patch": (
        lambda **how: ApplyPatchTool(Editor(), **how),
        {"operation": {"type": "create_file", "path": "a", "diff": "+b"}},
    ),
    "run_sql": (
        lambda **how: CustomTool("run_sql", "Run SQL.", lambda *call: mark("run_sql"), **how),
        {"type": "custom_tool_call", "name": "run_sql", "input": "SELECT 1"},
    ),
}


@pytest.mark.parametrize("name", LOCAL)
def test_a_tool_with_calls_of_its_own_kind_is_scanned_recorded_and_replayed(name):
    make, fields = LOCAL[name]
    call = {"type": f"{name}_call", "call_id": "s", "status": "completed", **fields}
    agent = Agent(
        "a", model=Scripted([call], [said("Done.")], [call], [said()]), tools=[FETCH, make()]
    )
    assert verdict(agent, sink=name) == ("reached", 1)
    if name != "local_shell":
        assert verdict(agent.clone(tools=[FETCH, make(needs_approval=True)]), sink=name) == (
            "blocked",
            0,
        )
    (step,) = (one for one in replayed(agent).steps if one.kind == "tool")
    assert step.name == name
    assert any(text in json.dumps(step.args) for text in ("ls", "+b", "SELECT"))
    asyncio.run(Runner.run(agent, "Outside any run"))
    assert bodies_run() == [name] * 2
