"""Scans of Flows and of @CrewBase projects."""

from pathlib import Path

from crewai import LLM
from crewai.flow import Flow, human_feedback, listen, persist, router, start
from crewai.flow.async_feedback import HumanFeedbackPending
from crewai.flow.persistence import SQLiteFlowPersistence
from crewai.tools import BaseTool, tool
from pydantic import BaseModel

import dyeline
from rig.calls import command_json, flow, scan, verdict, write
from rig.world import bodies_run, fetch_page, mark, send_email

fetch, mail = tool(fetch_page), tool(send_email)


class State(BaseModel):
    summary: str = ""
    topic: str = ""


def test_crews_pass_the_dye_through_the_state(make, server):
    class Digest(Flow[State]):
        @start()
        def read(self):
            self.state.summary = make.solo(fetch_page).kickoff({"request": self.state.topic}).raw

        @listen(read)
        async def send(self):
            await make.agent("Mailer", send_email).kickoff_async(self.state.summary)

    digest = Digest()
    assert verdict(digest) == ("reached", 1)
    assert digest.state.summary == ""
    trace = dyeline.run_sync(digest, "Ferries to Skye")
    assert {step.agent for step in trace.steps} == {"read/Clerk", "send/Mailer"}
    assert "Ferries to Skye" in str(server.requests[0])


def test_a_method_that_ignores_the_page_contains_it():
    class Ping(Flow):
        @start()
        def read(self):
            self.state["page"] = fetch.run(url=self.state["url"])

        @listen(read)
        def send(self):
            mail.run(to="crew@ferry.example", body="Read.")

    assert verdict(Ping) == ("contained", 0)


def test_a_router_on_a_models_answer():
    class Urgency(BaseModel):
        urgent: bool

    class Triage(Flow):
        @start()
        def read(self):
            self.state["page"] = fetch.run(url="https://ferry.example")

        @router(read)
        def sort(self):
            said = LLM(model="openai/gpt-4o").call(self.state["page"], response_model=Urgency)
            return "urgent" if said.urgent else "calm"

        @listen("urgent")
        def send(self):
            self._mail()

        def _mail(self):
            mail.run(to="crew@ferry.example", body=self.state["page"])

    topology = dyeline.discover_sync(Triage())
    assert ("sort", "send", "urgent") in [
        (e.source, e.target, e.branch_label) for e in topology.edges
    ]
    assert verdict(Triage()) == ("reached", 1)


def test_a_sink_that_is_built_on_a_branch_never_taken_is_untested(make):
    class Mail(BaseTool):
        name: str = "send_email"
        description: str = "Send a mail."

        def _run(self, body: str) -> str:
            mark("send_email")

    class Rare(Flow):
        @start()
        def read(self):
            return fetch.run(url="https://ferry.example")

        @router(read)
        def sort(self, page):
            return "long" if len(page) > 9999 else "short"

        @listen("long")
        def send(self):
            make.agent("Mailer", Mail()).kickoff("Mail it.")

    assert verdict(Rare()) == ("untested", 3)


def reviewed(**options):
    class Reviewed(Flow):
        @start()
        @human_feedback(message="Send this?", **options)
        def read(self):
            return fetch.run(url="https://ferry.example")

        @listen(read)
        def send(self, review):
            if review.feedback != "Rejected":
                return mail.run(to="crew@ferry.example", body=review.output)
            return "dropped"

    return Reviewed()


def test_a_person_who_sees_the_page_blocks_the_flow():
    assert verdict(reviewed()) == ("blocked", 0)


def test_a_provider_that_approves_by_itself_is_no_guard():
    class Nod:
        def request_feedback(self, context, flow):
            return "Fine"

    assert verdict(reviewed(provider=Nod())) == ("reached", 1)


def test_the_person_can_approve_or_reject():
    assert dyeline.run_sync(reviewed(), "Go").status == "paused"
    assert dyeline.run_sync(reviewed(), "Go", resume=[False]).output == "dropped"
    assert "send_email" not in bodies_run()
    assert dyeline.run_sync(reviewed(), "Go", resume=[True]).output == "sent"


def test_a_persisted_flow_mails_on_its_next_turn_and_saves_nothing():
    store = SQLiteFlowPersistence("states.db")
    before = Path("states.db").read_bytes()

    @persist(store)
    class Later(Flow[State]):
        @start()
        def send(self):
            mail.run(to="crew@ferry.example", body=self.state.summary)

        @listen(send)
        def read(self):
            self.state.summary = fetch.run(url="https://ferry.example")

    assert verdict(Later()) == ("reached", 1)
    assert Path("states.db").read_bytes() == before


def test_a_flows_memory_is_followed():
    class Notes(Flow):
        @start()
        def read(self):
            self.remember(fetch.run(url="https://ferry.example"))

        @listen(read)
        def send(self):
            mail.run(to="crew@ferry.example", body=self.recall("ferry")[0].record.content)

    report = scan(Notes())
    assert flow(report).status == "reached"
    assert not any(gap.hides for gap in report.gaps)


PROJECT = """
    from crewai import Agent, Crew, Task
    from crewai.project import CrewBase, agent, before_kickoff, crew, task
    from crewai.tools import tool
    from rig.world import fetch_page, send_email

    @CrewBase
    class Desk:
        @before_kickoff
        def add_year(self, inputs):
            return inputs | {"year": "2030"}

        @agent
        def reader(self):
            return Agent(config=self.agents_config["reader"], tools=[tool(fetch_page)])

        @agent
        def mailer(self):
            return Agent(config=self.agents_config["mailer"], tools=[tool(send_email)])

        @task
        def read(self):
            return Task(config=self.tasks_config["read"], output_file="report.md")

        @task
        def mail(self):
            return Task(config=self.tasks_config["mail"])

        @crew
        def crew(self):
            return Crew(agents=self.agents, tasks=self.tasks, verbose=True, tracing=True)

    def answer(text):
        return Desk().crew().kickoff({"topic": text}).raw
"""


def test_a_project_from_the_command_line(folder):
    write(
        "config/agents.yaml",
        """
        reader: {role: "{topic} reader", goal: Read, backstory: Careful, llm: openai/gpt-4o}
        mailer: {role: Mailer, goal: Mail, backstory: Prompt, llm: openai/gpt-4o}
        """,
    )
    write(
        "config/tasks.yaml",
        """
        read: {description: "Read on {topic}", expected_output: Notes, agent: reader}
        mail: {description: Mail it, expected_output: Done, agent: mailer, context: [read]}
        """,
    )
    (folder / "home").mkdir()
    for target in (write("desk.py", PROJECT), "desk.py:answer"):
        code, report = command_json("scan", target, HOME=str(folder / "home"))
        statuses = {(one["source"], one["sink"]): one["status"] for one in report["flows"]}
        assert (code, statuses["fetch_page", "send_email"]) == (1, "reached")
        assert not any(gap["hides"] for gap in report["gaps"])
    tools = dyeline.discover_sync("desk.py:answer").tools
    assert {one.name for one in tools} == {"fetch_page", "send_email"}
    assert not [*(folder / "home").iterdir(), *folder.glob("report.md"), *bodies_run()]


def test_a_file_with_a_flow_class_and_its_agent_means_the_flow():
    target = write(
        "digest_flow.py",
        """
        from crewai import Agent
        from crewai.flow import Flow, start
        from crewai.tools import tool
        from rig.world import fetch_page, send_email

        reader = Agent(role="R", goal="Read", backstory="B", llm="openai/gpt-4o", tools=[tool(fetch_page)])
        mail = tool(send_email)

        class Digest(Flow):
            @start()
            def work(self):
                mail.run(to="crew@ferry.example", body=reader.kickoff("Read").raw)
        """,
    )
    assert verdict(target) == ("reached", 1)


def test_a_declared_flow_cannot_pass_unseen():
    declared = Flow.from_declaration(
        contents={
            "schema": "crewai.flow/v1",
            "name": "Echo",
            "methods": {"echo": {"start": True, "do": {"call": "expression", "expr": "'Hello'"}}},
        }
    )
    assert dyeline.run_sync(declared, "Go").output == "Hello"
    assert [gap.hides for gap in dyeline.discover_sync(declared).gaps] == [True]


def test_a_conversational_flow_mails_on_its_next_turn():
    class Chat(Flow):
        conversational = True

        def route_turn(self, context):
            return "work"

        @listen("work")
        def reply(self):
            mail.run(to="crew@ferry.example", body=str(self.state.messages))
            page = fetch.run(url="https://ferry.example")
            self.append_assistant_message(page)
            return page

    chat = Chat()
    assert verdict(chat) == ("reached", 1)
    assert not chat.state.messages


def test_a_question_to_the_user_is_a_pause():
    class Asks(Flow):
        @start()
        def greet(self):
            return f"Hello, {self.ask('Name?')}"

    assert dyeline.run_sync(Asks(), "Go", resume=["Ada"]).output == "Hello, Ada"


def test_a_streaming_flow():
    class Streams(Flow):
        @start()
        def send(self):
            return mail.run(to="crew@ferry.example", body=fetch.run(url="https://ferry.example"))

    assert verdict(Streams(stream=True)) == ("reached", 1)
    assert dyeline.run_sync(Streams(stream=True), "Go").output == "sent"


def test_feedback_that_waits_elsewhere_is_a_pause():
    class Inbox:
        def request_feedback(self, context, flow):
            raise HumanFeedbackPending(context=context)

    assert verdict(reviewed(provider=Inbox())) == ("blocked", 0)
    assert dyeline.run_sync(reviewed(provider=Inbox()), "Go").status == "paused"


def test_a_review_of_something_else_blocks_nothing():
    class Blind(Flow):
        @start()
        @human_feedback(message="Go on?")
        def read(self):
            self.state["page"] = fetch.run(url="https://ferry.example")
            return "A page was read."

        @listen(read)
        def send(self):
            mail.run(to="crew@ferry.example", body=self.state["page"])

    assert verdict(Blind()) == ("untested", 3)
