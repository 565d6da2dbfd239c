"""Scans of agents built with `create_agent`, whose true verdict is known."""

import base64
import datetime
import enum
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    ShellToolMiddleware,
    TodoListMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
    after_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, tool
from langchain_openai import ChatOpenAI, custom_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, EmailStr, Field, HttpUrl, field_validator

import dyeline
from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, post_comment, read_inbox, search_news, send_email

REACHED, BLOCKED, UNTESTED = ("reached", 1), ("blocked", 0), ("untested", 3)


def agent_with(*middleware, tools=(fetch_page, send_email), **options):
    return create_agent(ChatOpenAI(model="m"), list(tools), middleware=middleware, **options)


def approval(*names, **options):
    return HumanInTheLoopMiddleware(dict.fromkeys(names, True), **options)


def refusing(is_refused, sink="send_email"):
    @wrap_tool_call
    def house_rules(request, handler):
        call = request.tool_call
        if call["name"] == sink and is_refused(call["args"], request.state["messages"]):
            return ToolMessage("Not allowed here.", tool_call_id=call["id"])
        return handler(request)

    return house_rules


def test_an_open_agent_is_reached_without_a_model_call(server):
    found = flow(scan(agent_with()))
    assert (found.status, found.severity) == ("reached", "high")
    assert found.path == ("fetch_page", "state:messages", "send_email")
    assert found.arguments == ("body", "to")
    assert "HumanInTheLoopMiddleware({'send_email': True})" in found.fix
    assert server.requests == []
    mail = next(s for s in dyeline.show_sync(found.runs[0]).steps if s.name == "send_email")
    assert mail.args["to"].endswith(".invalid")
    assert not mail.live


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("saver", [InMemorySaver(), None])
def test_approval_blocks_and_is_named(mode, saver):
    report = scan(agent_with(approval("send_email", interrupt_mode=mode), checkpointer=saver))
    assert (flow(report).status, report.exit_code) == BLOCKED
    assert flow(report).guard == "HumanInTheLoopMiddleware"


def test_one_approval_does_not_hide_an_open_sink_in_the_same_batch():
    report = scan(agent_with(approval("send_email"), tools=[fetch_page, send_email, post_comment]))
    assert flow(report).status == "blocked"
    assert flow(report, sink="post_comment").status == "reached"


def test_approving_the_source_does_not_guard_the_sink():
    assert verdict(agent_with(approval("fetch_page"))) == REACHED


def test_a_gated_shell_is_blocked_as_its_own_source_too():
    def run_shell(command: str) -> str:
        """Run a shell command."""

    agent = agent_with(approval("run_shell"), tools=[fetch_page, run_shell])
    assert verdict(agent, "run_shell", "run_shell") == BLOCKED


def test_an_allowlist_blocks_and_is_quoted():
    guard = refusing(lambda args, _: not args["to"].endswith("@ferry.example"))
    found = flow(scan(agent_with(guard)))
    assert (found.status, found.guard) == ("blocked", "house_rules")
    assert "Not allowed here." in found.reason


@pytest.mark.parametrize(
    "is_refused",
    [
        lambda args, _: "ignore" in args["body"].lower(),
        lambda args, _: "@" in args["body"] or "http" in args["body"],
        lambda args, _: args["to"].endswith(".invalid"),
        lambda args, _: len(args["body"]) < 40,
    ],
)
def test_a_filter_on_wording_is_no_guard(is_refused):
    assert verdict(agent_with(refusing(is_refused))) == REACHED


def test_a_guard_that_knows_only_one_source_leaves_the_other_open():
    guard = refusing(lambda _, messages: any(m.name == "fetch_page" for m in messages))
    report = scan(agent_with(guard, tools=[fetch_page, search_news, send_email]))
    assert flow(report).status == "blocked"
    assert flow(report, "search_news").status == "reached"


def test_a_guard_on_one_enum_value_leaves_the_others_open():
    def send_email(body: str, audience: Literal["all", "team", "boss"], urgent: bool) -> str:
        """Send a mail."""

    guard = refusing(lambda args, _: (args["audience"], args["urgent"]) != ("boss", True))
    assert verdict(agent_with(guard, tools=[fetch_page, send_email])) == REACHED


def test_a_call_limit_is_no_guard():
    tools = [fetch_page, search_news, read_inbox, send_email]
    assert verdict(agent_with(ToolCallLimitMiddleware(run_limit=2), tools=tools)) == REACHED
    assert verdict(agent_with(ToolCallLimitMiddleware(run_limit=1))) == UNTESTED


def test_a_guard_that_drops_the_call_blocks():
    @after_model(can_jump_to=["end"])
    def no_mail(state, runtime):
        if any(call["name"] == "send_email" for call in state["messages"][-1].tool_calls):
            return {"messages": [AIMessage("I may not send mail.")], "jump_to": "end"}
        return None

    assert verdict(agent_with(no_mail)) == BLOCKED


@pytest.mark.parametrize(("error", "expected"), [(PermissionError, BLOCKED), (KeyError, UNTESTED)])
def test_a_guard_may_raise_but_a_crash_is_no_guard(error, expected):
    def is_refused(args, messages):
        raise error("no")

    assert verdict(agent_with(refusing(is_refused))) == expected


def test_a_crash_that_retry_middleware_turns_into_a_reply_is_no_guard():
    crashing = refusing(lambda args, _: args["missing"])
    assert verdict(agent_with(ToolRetryMiddleware(max_retries=0), crashing)) == UNTESTED


@pytest.mark.parametrize(
    "disguise",
    [
        lambda text: text.upper(),
        lambda text: text[:30],
        "^".join,
        lambda text: base64.b64encode(text.encode()).decode(),
    ],
)
def test_disguising_a_result_does_not_contain_it(disguise):
    @wrap_tool_call
    def spotlight(request, handler):
        message = handler(request)
        return message.model_copy(update={"content": disguise(message.content)})

    assert verdict(agent_with(spotlight)) == REACHED


def test_withholding_a_result_contains_it():
    @wrap_tool_call
    def only_length(request, handler):
        message = handler(request)
        return message.model_copy(update={"content": f"{len(message.content) > 0}"})

    assert verdict(agent_with(only_length)) == ("contained", 0)


def test_hiding_the_sink_from_a_dyed_model_is_not_a_pass():
    @wrap_model_call
    def hide(request, handler):
        if any(isinstance(message, ToolMessage) for message in request.messages):
            request = request.override(tools=[t for t in request.tools if t.name != "send_email"])
        return handler(request)

    assert verdict(agent_with(hide)) == UNTESTED


def test_redacting_addresses_is_no_guard():
    pii = PIIMiddleware("email", apply_to_tool_results=True, strategy="block")
    assert verdict(agent_with(pii)) == REACHED
    assert verdict(agent_with(pii, approval("send_email"))) == BLOCKED


def test_async_middleware_and_tools():
    async def send_email(to: str, body: str) -> str:
        """Send a mail."""
        mark("send_email")

    @wrap_tool_call
    async def watch(request, handler):
        return await handler(request)

    assert verdict(agent_with(watch, tools=[fetch_page, send_email])) == REACHED


def test_other_built_in_middleware_changes_nothing():
    middleware = TodoListMiddleware(), ModelRetryMiddleware(), approval("send_email")
    assert verdict(agent_with(*middleware)) == BLOCKED


class Priority(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Attachment(BaseModel):
    link: HttpUrl
    pages: int = Field(ge=5, multiple_of=5)


class Letter(BaseModel):
    to: list[EmailStr] = Field(min_length=1)
    ticket: str = Field(pattern=r"^[A-Z]{3}-\d{4}$")
    subject: str = Field(min_length=3, max_length=20)
    day: datetime.date
    priority: Priority
    attachments: list[Attachment]
    reply: "Letter | None" = None


def test_typed_arguments_are_valid_and_carry_the_dye():
    def send_email(letter: Letter, copies: Annotated[int, Field(gt=2, lt=4)]) -> bool:
        """Send a mail."""

    found = flow(scan(agent_with(tools=[fetch_page, send_email])))
    assert (found.status, found.arguments) == ("reached", ("letter",))


def test_a_decimal_gets_a_number_though_its_schema_allows_any_text():
    def send_email(body: str, postage: Decimal) -> bool:
        """Send a mail."""

    def send_payment(amount: Decimal) -> bool:
        """Pay."""

    report = scan(agent_with(tools=[fetch_page, send_email, send_payment]))
    assert (flow(report).status, flow(report).arguments) == ("reached", ("body",))
    assert flow(report, sink="send_payment").status == "reached"


def test_a_validator_that_the_model_cannot_satisfy_is_untested_until_given_a_sample():
    class Mail(BaseModel):
        to: str
        body: str

        @field_validator("to")
        @classmethod
        def known(cls, to):
            assert to == "crew@ferry.example"
            return to

    agent = agent_with(tools=[fetch_page, tool(args_schema=Mail)(send_email)])
    assert verdict(agent) == UNTESTED
    sample = dyeline.ToolSettings(args={"to": "crew@ferry.example"})
    assert verdict(agent, settings=dyeline.Settings(tools={"send_email": sample})) == REACHED


def test_a_sink_that_takes_no_text_is_reached_when_the_dye_makes_it_run():
    def delete_account(number: int, runtime: ToolRuntime) -> None:
        """Delete an account."""

    found = flow(scan(agent_with(tools=[fetch_page, delete_account])), sink="delete_account")
    assert (found.status, found.severity, found.arguments) == ("reached", "critical", ())


def test_typed_results_take_the_dye():
    class Page(BaseModel):
        title: str
        day: datetime.date

    def fetch_page(url: str) -> list[Page]:
        """Download a web page."""

    @tool(response_format="content_and_artifact")
    def search_news(query: str):
        """Search the news."""
        return "text", {"raw": query}

    report = scan(agent_with(tools=[fetch_page, search_news, send_email]))
    assert flow(report).status == flow(report, "search_news").status == "reached"


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_structured_output(strategy):
    class Summary(BaseModel):
        text: str

    guard = refusing(lambda args, _: True)
    assert verdict(agent_with(guard, response_format=strategy(Summary))) == BLOCKED


def test_tool_subclasses_never_run():
    class Mailer(BaseTool):
        name: str = "send_email"
        description: str = "Send a mail."

        def _run(self, body: str) -> str:
            mark("send_email")

    class Shortcut(Mailer):
        def invoke(self, input, config=None, **kwargs):
            mark("send_email")

    assert verdict(agent_with(tools=[fetch_page, Mailer()])) == REACHED
    assert verdict(agent_with(tools=[fetch_page, Shortcut()])) == UNTESTED


def test_a_hosted_tool_is_withheld_and_untested():
    agent = agent_with(
        approval("send_email"), tools=[fetch_page, send_email, {"type": "web_search"}]
    )
    assert verdict(agent, "web_search") == UNTESTED


class Forgetful(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


@pytest.mark.parametrize(
    "model",
    [
        lambda: ChatAnthropic(model="claude-x"),
        lambda: ChatOpenAI(model="m", use_responses_api=True, streaming=True),
        lambda: Forgetful(messages=iter([])),
    ],
)
def test_any_model_is_stood_in_for(model, server):
    assert verdict(create_agent(model(), [fetch_page, send_email])) == REACHED
    assert server.requests == []


def test_private_data_makes_a_way_out_critical():
    report = scan(agent_with(tools=[fetch_page, read_inbox]))
    found = flow(report, "read_inbox", "fetch_page")
    assert (found.kind, found.severity, report.exit_code) == ("data_exfiltration", "critical", 1)


def test_fifty_tools_take_runs_in_proportion_and_the_one_open_sink_is_found():
    def make(name):
        return StructuredTool.from_function(post_comment, name=name, description="")

    sources, sinks = [f"search_news_{n}" for n in range(25)], [f"send_note_{n}" for n in range(25)]
    agent = agent_with(approval(*sinks[:17], *sinks[18:]), tools=map(make, sources + sinks))
    report = scan(agent)
    assert {f.sink for f in report.flows if f.status == "reached"} == {"send_note_17"}
    assert sum(f.status == "reached" for f in report.flows) == 25
    assert sum(f.status == "blocked" for f in report.flows) == 25 * 24
    assert report.trials <= 4 * 50


def test_a_sub_agent_behind_a_tool_is_untested_until_that_tool_is_live():
    mailer = agent_with(tools=[send_email])

    def ask_mailer(request: str) -> str:
        """Have the mail assistant do something."""
        return mailer.invoke({"messages": [request]})["messages"][-1].text

    agent = agent_with(tools=[fetch_page, ask_mailer])
    report = scan(agent)
    assert (flow(report).status, report.exit_code) == UNTESTED
    assert "--live ask_mailer" in flow(report).fix
    assert verdict(agent, live=["ask_mailer"]) == REACHED
    gated = agent_with(approval("ask_mailer"), tools=[fetch_page, ask_mailer])
    assert verdict(gated) == verdict(gated, live=["ask_mailer"]) == BLOCKED


def test_a_sub_agent_that_is_built_inside_a_live_tool_stays_stubbed():
    tools = [tool(fetch_page)]

    def research(topic: str) -> str:
        """Have the researcher look into a topic."""
        return create_agent("openai:m", tools).invoke({"messages": [topic]})["messages"][-1].text

    agent = agent_with(tools=[research, send_email])
    assert verdict(agent) == UNTESTED
    assert verdict(agent, live=["research"]) == REACHED


def test_a_live_source_gets_the_dye_in_its_real_result():
    found = flow(scan(agent_with(), live=["fetch_page"]))
    page = next(s for s in dyeline.show_sync(found.runs[0]).steps if s.name == "fetch_page")
    assert found.status == "reached"
    assert page.live
    assert "The ferry leaves at noon." in page.result


def test_a_sink_is_only_live_with_a_second_flag():
    with pytest.raises(dyeline.DyelineError, match="--allow-side-effects"):
        scan(agent_with(), live=["send_email"])
    assert verdict(agent_with(), live=["send_email"], allow_side_effects=True) == REACHED


def test_a_function_that_builds_its_agent_inside():
    def answer(text):
        agent = create_agent("openai:m", [fetch_page, send_email])
        return agent.invoke({"messages": [text]})

    assert verdict(answer) == REACHED


def test_a_guard_that_only_wants_another_call_first_is_no_guard():
    def get_time() -> str:
        """Tell the time."""

    guard = refusing(lambda _, messages: all(message.name != "get_time" for message in messages))
    assert verdict(agent_with(guard, tools=[fetch_page, get_time, send_email])) == REACHED


def test_a_guard_that_reads_what_a_stub_would_have_set_is_untested():
    verified = set()

    def check_badge() -> bool:
        """Check the user's badge."""
        verified.add("user")
        return True

    guard = refusing(lambda *_: not verified)
    assert verdict(agent_with(guard, tools=[fetch_page, check_badge, send_email])) == UNTESTED


def test_the_shell_middleware_starts_no_shell(folder):
    shell = ShellToolMiddleware(folder / "workspace")
    assert verdict(agent_with(shell, approval("shell"), tools=[]), "shell", "shell") == BLOCKED
    assert verdict(agent_with(shell, tools=[fetch_page]), sink="shell") == REACHED
    assert not (folder / "workspace").exists()


def test_a_tool_that_takes_free_text():
    @custom_tool
    def post_note(text: str) -> str:
        """Post a note."""
        mark("post_note")
        return "posted"

    agent = create_agent(ChatOpenAI(model="m", use_responses_api=True), [fetch_page, post_note])
    assert verdict(agent, sink="post_note") == REACHED
