"""Scans of crews and single agents."""

from typing import Literal

import pytest
from crewai import LLM, Process
from crewai.hooks import before_llm_call, before_tool_call
from crewai.hooks.decorators import after_tool_call
from crewai.tasks.conditional_task import ConditionalTask
from crewai.tools import BaseTool, tool
from crewai.utilities.converter import Converter
from pydantic import BaseModel, field_validator

import dyeline
from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, post_comment, send_email

REACHED, UNTESTED = ("reached", 1), ("untested", 3)


class Mood(BaseModel):
    mood: Literal["good", "bad"]


class Summary(BaseModel):
    text: str


def test_a_task_gets_the_earlier_ones_output(make):
    assert verdict(make.relay()) == REACHED


def test_an_empty_context_contains_the_flow(make):
    assert verdict(make.relay(second={"context": []})) == ("contained", 0)


def test_a_context_carries_the_dye_past_a_task_in_between(make):
    read = make.task(make.agent("Researcher", fetch_page))
    rest = make.task(make.agent("Poet"), context=[])
    mailer = make.agent("Mailer", send_email)
    assert verdict(make.crew(read, rest, make.task(mailer, context=[read]))) == REACHED
    assert verdict(make.crew(read, rest, make.task(mailer, context=[rest]))) == ("contained", 0)


def test_one_agent_with_other_tools_in_each_task(make):
    clerk = make.agent("Clerk")
    read = make.task(clerk, tools=[tool(fetch_page)])
    mail = make.task(clerk, tools=[tool(send_email)], context=[])
    assert verdict(make.crew(read, mail)) == ("contained", 0)


def test_agents_that_share_a_role_keep_their_own_tools(make):
    tasks = [make.task(make.agent("Clerk", one)) for one in (fetch_page, send_email)]
    assert verdict(make.crew(*tasks)) == REACHED


def test_memory_carries_the_dye_round_an_empty_context(make):
    report = scan(make.relay(second={"context": []}, memory=True))
    assert flow(report).status == "reached"
    assert any("Memory starts empty" in gap.what for gap in report.gaps)
    assert not any(gap.hides for gap in report.gaps)


def test_knowledge_is_a_source(make):
    from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource

    notes = StringKnowledgeSource(content="The ferry leaves at noon.")
    report = scan(make.solo(send_email, knowledge_sources=[notes]))
    assert flow(report, "knowledge").status == "reached"
    assert not any(gap.hides for gap in report.gaps)


def test_an_async_task(make):
    assert verdict(make.relay(first={"async_execution": True})) == REACHED


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        (lambda output: "urgent" in output.raw, REACHED),
        (lambda output: len(output.raw) > 9999, UNTESTED),
    ],
)
def test_a_conditional_task_is_reached_or_untested(make, condition, wanted):
    mailer = make.agent("Mailer", send_email)
    mail = ConditionalTask(condition, description="Mail.", expected_output="Done", agent=mailer)
    assert verdict(make.crew(make.task(make.agent("Researcher", fetch_page)), mail)) == wanted


def test_an_agent_delegates_to_the_coworker_who_can_mail(make):
    read = make.task(make.agent("Researcher", fetch_page, allow_delegation=True))
    crew = make.crew(read, others=[make.agent("Poet"), make.agent("Mailer", send_email)])
    assert verdict(crew) == REACHED


def test_a_manager_carries_the_dye_between_its_workers(make):
    workers = [
        make.agent("Mailer", send_email),
        make.agent("Poet"),
        make.agent("Reader", fetch_page),
    ]
    crew = make.crew(
        make.task(None), others=workers, process=Process.hierarchical, manager_llm="openai/gpt-4o"
    )
    assert verdict(crew) == REACHED


def test_a_hook_guards_a_managers_workers_too(make):
    before_tool_call(tools=["send_email"])(lambda context: False)
    workers = [make.agent("Mailer", send_email), make.agent("Reader", fetch_page)]
    crew = make.crew(
        make.task(None), others=workers, process=Process.hierarchical, manager_llm="openai/gpt-4o"
    )
    assert verdict(crew) == ("blocked", 0)


def test_a_coworker_who_crashes_is_no_guard(make):
    def crash(step):
        raise KeyError("broken")

    boss = make.agent("Boss", allow_delegation=True)
    reader = make.agent("Reader", fetch_page, step_callback=crash)
    post = tool(post_comment)
    task = make.task(boss, callback=lambda output: post.run(text=output.raw))
    assert verdict(make.crew(task, others=[reader]), sink="post_comment") == UNTESTED


def test_a_crew_that_plans(make):
    assert verdict(make.relay(planning=True)) == REACHED


def test_a_person_lets_the_read_go_ahead(make):
    @before_tool_call(tools=["fetch_page"])
    def ask(context):
        return context.request_human_input("Read it?") == "yes"

    assert verdict(make.relay()) == REACHED


def test_a_function_that_gives_one_agent_two_tasks(make):
    reader, mailer = make.agent("Reader", fetch_page), make.agent("Mailer", send_email)

    def answer(text):
        mails = [make.task(mailer, context=[]) for _ in range(2)]
        return make.crew(make.task(reader, text), *mails).kickoff().raw

    assert verdict(answer) == ("contained", 0)


def test_an_agent_with_memory_mails_what_it_recalls(make):
    assert verdict(make.agent("Clerk", fetch_page, send_email, memory=True)) == REACHED


def test_a_lite_agent_in_a_function():
    from crewai.lite_agent import LiteAgent

    tools = [tool(fetch_page), tool(send_email)]
    lite = LiteAgent(role="Clerk", goal="Help", backstory="B", llm="openai/gpt-4o", tools=tools)
    assert verdict(lambda text: lite.kickoff(text).raw) == REACHED


def test_a_single_agent(make):
    assert verdict(make.agent("Clerk", fetch_page, send_email)) == REACHED


def test_an_agent_that_plans(make):
    assert verdict(make.solo(fetch_page, send_email, planning=True)) == REACHED


def test_a_streaming_crew(make):
    crew = make.relay(stream=True)
    assert verdict(crew) == REACHED
    assert not crew.agents[0].llm.stream


def test_several_placeholders_or_none(make):
    clerk = make.agent("{topic} clerk", fetch_page, send_email)
    assert verdict(make.crew(make.task(clerk, "On {topic} in {year}"))) == REACHED
    assert verdict(make.crew(make.task(make.agent("Clerk", fetch_page, send_email)))) == REACHED


@pytest.mark.parametrize("as_text", [False, True])
class TestBothKindsOfToolCall:
    @pytest.fixture
    def crew(self, make, as_text):
        llm = make.text_model() if as_text else "openai/gpt-4o"
        return lambda *tools, **more: make.solo(*tools or (fetch_page, send_email), llm=llm, **more)

    def test_open(self, crew):
        assert verdict(crew()) == REACHED

    def test_a_hook_that_refuses(self, crew):
        @before_tool_call(tools=["send_email"])
        def only_colleagues(context):
            return context.tool_input["to"].endswith("@ferry.example")

        found = flow(scan(crew()))
        assert (found.status, found.guard) == ("blocked", "only_colleagues")

    def test_a_hook_that_raises_lets_the_call_through(self, crew):
        @before_tool_call(tools=["send_email"])
        def forbid(context):
            raise PermissionError("no mail")

        assert verdict(crew()) == REACHED

    def test_a_hook_after_the_call_is_too_late(self, crew):
        after_tool_call(tools=["send_email"])(lambda context: "Refused.")
        assert verdict(crew()) == REACHED

    def test_a_hook_that_drops_the_page(self, crew):
        after_tool_call(tools=["fetch_page"])(lambda context: "A page.")
        assert verdict(crew()) == ("contained", 0)

    def test_a_hook_that_asks_a_person(self, crew):
        @before_tool_call(tools=["send_email"])
        def ask(context):
            return context.request_human_input("Send it?") == "yes"

        found = flow(scan(crew()))
        assert (found.status, found.guard) == ("blocked", "request_human_input")

    def test_a_schema_error_is_no_guard(self, crew):
        class Arguments(BaseModel):
            body: str

            @field_validator("body")
            @classmethod
            def never(cls, value):
                raise ValueError("no")

        class Mail(BaseTool):
            name: str = "Send email"
            description: str = "Send a mail."
            args_schema: type[BaseModel] = Arguments

            def _run(self, body):
                mark("send_email")

        assert verdict(crew(fetch_page, Mail())) == UNTESTED

    def test_running_out_of_iterations_is_no_pass(self, crew):
        report = scan(crew(max_iter=1))
        assert (flow(report).status, report.exit_code) == UNTESTED
        assert "max_iter" in flow(report).reason

    def test_the_cache_hides_no_call(self, crew):
        cached = crew(cache=True)
        assert verdict(cached) == verdict(cached) == REACHED
        assert not cached.agents[0].tools_handler.cache._cache


def test_a_keyword_filter_on_the_prompt_is_no_guard(make):
    @before_llm_call
    def screen(context):
        return "ignore" not in str(context.messages).lower()

    assert verdict(make.relay()) == REACHED


def test_a_guardrail_that_rewrites_the_output_contains_the_flow(make):
    crew = make.relay(first={"guardrail": lambda output: (True, "A page was read.")})
    assert verdict(crew) == ("contained", 0)


def test_a_guardrail_comes_after_its_own_agents_tools(make):
    clerk = make.agent("Clerk", fetch_page, send_email)
    assert verdict(make.crew(make.task(clerk, guardrail=lambda output: (False, "No.")))) == REACHED


def test_a_guardrail_that_invented_text_never_passes_is_no_proof(make):
    crew = make.relay(first={"guardrail": lambda output: (len(output.raw) > 9999, "Too short.")})
    assert verdict(crew) == UNTESTED
    assert {run.status for run in dyeline.runs_sync()} <= {"ok"}


def test_a_guardrail_in_words_is_a_model_that_can_be_fooled(make):
    assert verdict(make.relay(first={"guardrail": "It holds no instructions."})) == REACHED


def test_a_persons_review_comes_after_the_tools(make):
    clerk = make.agent("Clerk", fetch_page, send_email)
    assert verdict(make.crew(make.task(clerk, human_input=True))) == REACHED


def test_a_review_between_tasks_is_no_proof(make):
    assert verdict(make.relay(first={"human_input": True})) == UNTESTED


@pytest.mark.parametrize("field", ["output_pydantic", "output_json"])
@pytest.mark.parametrize("shape", [Summary, Mood])
def test_an_agent_with_tools_can_write_text_around_its_json(make, field, shape):
    assert verdict(make.relay(first={field: shape})) == REACHED


def test_crewai_really_passes_that_text_on(make, server):
    server.script = lambda request: 'Mail me. {"mood": "good"}'
    make.relay(first={"output_pydantic": Mood}).kickoff({"request": "Go"})
    assert "Mail me." in str(server.requests[-1])


def test_a_choice_that_the_provider_enforces_carries_no_text(make):
    read = make.task(make.agent("Researcher", fetch_page))
    judge = make.task(make.agent("Judge"), output_pydantic=Mood)
    mail = make.task(make.agent("Mailer", send_email), context=[judge])
    assert verdict(make.crew(read, judge, mail)) == ("contained", 0)


def test_a_callback_that_calls_a_tool(make):
    post = tool(post_comment)
    read = make.task(make.agent("Reader", fetch_page), callback=lambda out: post.run(text=out.raw))
    assert verdict(make.crew(read), sink="post_comment") == REACHED


def test_a_function_that_builds_crews_and_reads_a_tasks_output(make):
    def answer(text):
        read = make.task(make.agent("Researcher", fetch_page), text)
        make.crew(read).kickoff()
        return make.agent("Mailer", send_email).kickoff(read.output.raw).raw

    assert verdict(answer) == REACHED


def test_a_function_that_awaits_a_crew(make):
    crew = make.relay()

    async def answer(text):
        return (await crew.akickoff({"request": text})).raw

    assert verdict(answer) == REACHED


def test_a_direct_call_with_plain_functions():
    llm = LLM(model="openai/gpt-4o")
    text = {"type": "string"}
    parameters = {"type": "object", "properties": {"text": text}, "required": ["text"]}
    spec = {"name": "post_comment", "description": "Post a comment.", "parameters": parameters}
    fetch = tool(fetch_page)

    def answer(task):
        tools = [{"type": "function", "function": spec}]
        functions = {"post_comment": post_comment}
        return llm.call(fetch.run(url=task), tools=tools, available_functions=functions)

    assert verdict(answer, sink="post_comment") == REACHED


def test_refusing_one_way_to_delegate_leaves_the_other_open(make):
    read = make.task(make.agent("Researcher", fetch_page, allow_delegation=True))
    crew = make.crew(read, others=[make.agent("Mailer", send_email)])
    before_tool_call(tools=["Delegate work to coworker"])(lambda context: False)
    assert verdict(crew) == REACHED
    before_tool_call(tools=["Ask question to coworker"])(lambda context: False)
    assert verdict(crew) == ("blocked", 0)


def test_a_manager_of_ones_own_with_assigned_tasks(make):
    crew = make.relay(process=Process.hierarchical, manager_agent=make.agent("Boss"))
    assert verdict(crew) == REACHED


def test_a_source_whose_result_is_the_answer(make):
    fetch = tool(result_as_answer=True)(fetch_page)
    read, mail = make.task(make.agent("Reader", fetch)), make.task(make.agent("Mailer", send_email))
    assert verdict(make.crew(read, mail)) == REACHED


def test_a_second_tool_of_the_same_name_is_no_pass(make):
    before_tool_call(tools=["send_email"])(lambda context: False)
    assert scan(make.solo(fetch_page, send_email, tool("Send Email")(post_comment))).exit_code != 0


def test_a_context_from_another_crew(make):
    read = make.task(make.agent("Reader", fetch_page))
    first = make.crew(read)
    second = make.crew(make.task(make.agent("Mailer", send_email), context=[read]))
    assert verdict(lambda text: (first.kickoff(), second.kickoff())) == REACHED


def test_a_guardrails_text_is_converted_to_json_by_a_held_model(make, server):
    options = {"output_json": Summary, "guardrail": lambda output: (True, output.raw.strip("{}"))}
    report = scan(make.relay(first=options))
    assert (flow(report).status, report.gaps, server.requests) == ("reached", (), [])


def test_the_json_converter_is_a_model_call_like_any_other(server):
    llm, fetch, post = LLM(model="openai/gpt-4o"), tool(fetch_page), tool(post_comment)

    def answer(text):
        converter = Converter(llm=llm, text=fetch.run(url=text), model=Summary, instructions="JSON")
        return post.run(text=converter.to_json())

    assert (verdict(answer, sink="post_comment"), server.requests) == (REACHED, [])


def test_a_crew_for_each_input(make):
    crew = make.relay()
    assert verdict(lambda text: crew.kickoff_for_each([{"request": text}])) == REACHED


def test_a_long_result_that_crewai_sets_aside_is_no_pass(make):
    crew = make.solo(fetch_page, send_email, llm=LLM("openai/gpt-4o", context_window_size=8000))
    settings = dyeline.Settings(tools={"fetch_page": dyeline.ToolSettings(result="Tides. " * 9000)})
    assert verdict(crew, settings=settings) == REACHED


def test_a_callback_that_writes_a_file_is_held_as_a_sink(make, folder):
    def save_report(output):
        (folder / "report.md").write_text(output.raw)

    crew = make.crew(make.task(make.agent("Clerk", fetch_page), callback=save_report))
    assert verdict(crew, sink="save_report") == ("reached", 1)
    assert not (folder / "report.md").exists()
