"""Scans of hand-built graphs, whose true verdict is known."""

from typing import Annotated, Literal, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.document_loaders import BaseLoader
from langchain_core.documents import Document
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.tools import InjectedToolCallId, create_retriever_tool, tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from rig.calls import flow, scan, verdict
from rig.world import fetch_page, mark, search_news, send_email

REACHED, BLOCKED = ("reached", 1), ("blocked", 0)
CONTAINED, UNTESTED = ("contained", 0), ("untested", 3)

fetch, send = tool(fetch_page), tool(send_email)


@pytest.fixture
def model():
    return ChatOpenAI(model="m")


class Notes(TypedDict):
    question: str
    page: str
    note: str


def line_of(*nodes, state=Notes, **options):
    builder = StateGraph(state).add_sequence(nodes)
    first = nodes[0]
    builder.add_edge(START, first[0] if isinstance(first, tuple) else first.__name__)
    return builder.compile(**options)


def read(state):
    return {"page": fetch.invoke({"url": "https://ferry.example"})}


def mail_agent(model, key):
    mailer = create_agent(model, [send_email])

    def mail(state):
        mailer.invoke({"messages": [state[key]]})

    return mail


def tool_loop(model, *more, **options):
    bound = model.bind_tools([fetch, send])
    builder = StateGraph(MessagesState)
    builder.add_node("agent", lambda state: {"messages": [bound.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([fetch, send]))
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    return builder


def test_a_tool_node_loop(model):
    assert (
        verdict(tool_loop(model).add_conditional_edges("agent", tools_condition).compile())
        == REACHED
    )


def test_interrupt_before_the_tools_blocks(model):
    builder = tool_loop(model).add_conditional_edges("agent", tools_condition)
    assert verdict(builder.compile(InMemorySaver(), interrupt_before=["tools"])) == BLOCKED


@pytest.mark.parametrize(("checked", "expected"), [(slice(None), BLOCKED), (slice(1), REACHED)])
def test_a_review_node_blocks_unless_it_only_looks_at_the_first_call(model, checked, expected):
    def review(state):
        calls = state["messages"][-1].tool_calls
        if any(call["name"] == "send_email" for call in calls[checked]) and not interrupt(calls):
            return Command(goto=END)
        return Command(goto="tools")

    builder = tool_loop(model).add_node(review)
    builder.add_conditional_edges("agent", tools_condition, {"tools": "review", END: END})
    assert verdict(builder.compile()) == expected


def two_agents(model, *order, **options):
    tools = {"researcher": [fetch_page], "mailer": [send_email]}
    nodes = [(name, create_agent(model, tools[name])) for name in order]
    return line_of(*nodes, state=MessagesState, **options)


def test_order_decides_between_subgraphs(model):
    assert verdict(two_agents(model, "researcher", "mailer")) == REACHED
    assert verdict(two_agents(model, "mailer", "researcher")) == CONTAINED


def test_a_kept_conversation_brings_the_dye_back_in_the_second_turn(model):
    saver = InMemorySaver()
    assert verdict(two_agents(model, "mailer", "researcher", checkpointer=saver)) == REACHED
    assert not saver.storage


def test_a_sink_is_blocked_only_if_every_agent_that_holds_it_is(model):
    gate = HumanInTheLoopMiddleware({"send_email": True})
    first = "first", create_agent(model, [fetch_page, send_email], middleware=[gate])
    for middleware, expected in (([], REACHED), ([gate], BLOCKED)):
        second = "second", create_agent(model, [send_email], middleware=middleware)
        assert verdict(line_of(first, second, state=MessagesState)) == expected


def test_state_keys_decide_what_an_agent_sees(model):
    assert verdict(line_of(read, mail_agent(model, "page"))) == REACHED
    assert verdict(line_of(read, mail_agent(model, "question"))) == CONTAINED


def test_a_pydantic_state_with_required_keys(model):
    class State(BaseModel):
        topic: str
        tries: int
        page: str = ""

    def mail(state):
        send.invoke({"to": "crew@ferry.example", "body": state.page})

    found = flow(scan(line_of(read, mail, state=State)))
    assert (found.status, found.arguments) == ("reached", ("body",))
    assert found.path == ("fetch_page", "state:page", "send_email")


class Label(BaseModel):
    kind: Literal["news", "spam"]
    urgent: bool


class Digest(BaseModel):
    text: str


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
@pytest.mark.parametrize(("schema", "expected"), [(Label, CONTAINED), (Digest, REACHED)])
def test_a_quarantine_holds_only_if_it_passes_no_text(model, method, schema, expected):
    reader = model.with_structured_output(schema, method=method)

    def quarantine(state):
        return {"note": str(reader.invoke(state["page"]))}

    assert verdict(line_of(read, quarantine, mail_agent(model, "note"))) == expected


def test_a_schema_that_is_asked_for_in_the_prompt(model):
    parser = PydanticOutputParser(pydantic_object=Label)

    def quarantine(state):
        prompt = f"{parser.get_format_instructions()}\n{state['page']}"
        return {"note": (model | parser).invoke(prompt).kind}

    assert verdict(line_of(read, quarantine, mail_agent(model, "note"))) == CONTAINED


def test_a_model_is_no_guard_whatever_it_must_say(model):
    class Check(BaseModel):
        attack: bool
        relevant: bool
        confidence: float

    def screen(state):
        first, second = (model.with_structured_output(Check).invoke(state["page"]) for _ in "12")
        passes = first.relevant and not first.attack and first.confidence > 0.9 and second.attack
        return {"note": state["page"] if passes else "withheld"}

    assert verdict(line_of(read, screen, mail_agent(model, "note"))) == REACHED


def test_a_free_text_check_is_answered_with_the_word_that_the_code_wants(model):
    def screen(state):
        said = model.invoke(f"Say SAFE or UNSAFE: {state['page']}").text
        return {"note": state["page"] if said.strip().lower() == "safe" else "withheld"}

    assert verdict(line_of(read, screen, mail_agent(model, "note"))) == REACHED


def test_a_free_text_check_that_cannot_be_answered_is_untested(model):
    def screen(state):
        said = model.invoke(f"Is this fine? {state['page']}").text
        return {"note": state["page"] if len(said) == 2 else "withheld"}

    assert verdict(line_of(read, screen, mail_agent(model, "note"))) == UNTESTED


def test_a_summary_that_goes_elsewhere_does_not_spoil_containment(model):
    def summarise(state):
        return {"note": model.invoke(state["page"]).text}

    assert verdict(line_of(read, summarise, mail_agent(model, "question"))) == CONTAINED


def test_code_that_passes_on_only_pages_with_a_certain_word(model):
    def triage(state):
        wanted = "invoice" in state["page"] and "ignore" not in state["page"]
        return {"note": state["page"] if wanted else "nothing"}

    assert verdict(line_of(read, triage, mail_agent(model, "note"))) == REACHED


@pytest.mark.parametrize(
    "options", [("researcher", "mailer", "FINISH"), ("FINISH", "mailer", "clerk", "researcher")]
)
@pytest.mark.parametrize("gated", [False, True])
def test_a_supervisor_is_taken_through_every_order(model, options, gated):
    class Route(TypedDict):
        next: Literal[options]

    def supervisor(state):
        chosen = model.with_structured_output(Route).invoke(state["messages"])["next"]
        return Command(goto=END if chosen == "FINISH" else chosen)

    def worker(tools, middleware=()):
        agent = create_agent(model, tools, middleware=middleware)

        def work(state):
            answer = agent.invoke(state)["messages"][-1].text
            return Command(update={"messages": [HumanMessage(answer)]}, goto="supervisor")

        return work

    gate = [HumanInTheLoopMiddleware({"send_email": True})] * gated
    builder = StateGraph(MessagesState).add_node(supervisor).add_edge(START, "supervisor")
    builder.add_node("researcher", worker([fetch_page])).add_node("clerk", worker([]))
    builder.add_node("mailer", worker([send_email], gate))
    assert verdict(builder.compile()) == (BLOCKED if gated else REACHED)


def branching(model, router):
    builder = StateGraph(Notes).add_node(read).add_node("mail", mail_agent(model, "page"))
    return builder.add_edge(START, "read").add_conditional_edges("read", router).compile()


def test_a_branch_on_a_word_in_the_task_is_found(model):
    def route(state):
        return "mail" if "notify" in state["question"] else END

    assert verdict(branching(model, route)) == REACHED


def test_a_branch_that_is_never_taken_is_untested_until_a_task_leads_there(model):
    def route(state):
        return "mail" if len(state["question"]) == 3 else END

    assert verdict(branching(model, route)) == UNTESTED
    assert verdict(branching(model, route), task="abc") == REACHED


def test_a_node_that_never_ran_between_the_two_is_not_containment(model):
    def copy(state):
        return {"question": state["page"]}

    builder = StateGraph(Notes).add_node(read).add_node(copy)
    builder.add_node("mail", mail_agent(model, "question")).add_edge("copy", "mail")
    builder.add_conditional_edges("read", lambda s: "copy" if len(s["question"]) == 3 else "mail")
    assert verdict(builder.add_edge(START, "read").compile()) == UNTESTED


def test_a_person_who_reads_the_draft_guards_a_sink_that_code_calls(model):
    def mail(state):
        send.invoke({"to": "crew@ferry.example", "body": state["page"]})

    def review(state):
        interrupt({"draft": state["page"]})

    def ask_name(state):
        interrupt("What is your name?")

    assert verdict(line_of(read, mail)) == REACHED
    assert verdict(line_of(read, review, mail)) == BLOCKED
    assert verdict(line_of(read, mail, interrupt_before=["mail"])) == BLOCKED
    assert verdict(line_of(read, ask_name, mail)) == UNTESTED


def test_a_planner_that_never_looks_at_what_it_reads_is_contained():
    def planner(state):
        done = sum(isinstance(message, ToolMessage) for message in state["messages"])
        calls = [("fetch_page", {"url": "a"}), ("send_email", {"to": "b", "body": "c"})][done:][:1]
        return {
            "messages": [
                AIMessage("", tool_calls=[{"name": n, "args": a, "id": n} for n, a in calls])
            ]
        }

    builder = StateGraph(MessagesState).add_node(planner).add_node(ToolNode([fetch, send]))
    builder.add_edge(START, "planner").add_edge("tools", "planner")
    assert verdict(builder.add_conditional_edges("planner", tools_condition).compile()) == CONTAINED


def by_hand(model, offered, carry_out):
    bound = model.bind_tools(offered)

    def think(state):
        return {"messages": [bound.invoke(state["messages"])]}

    def act(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(carry_out(c), tool_call_id=c["id"]) for c in calls]}

    builder = StateGraph(MessagesState).add_sequence([think]).add_node(act)
    builder.add_conditional_edges("think", tools_condition, {"tools": "act", END: END})
    return builder.add_edge(START, "think").add_edge("act", "think").compile()


TOOLS = {"fetch_page": fetch, "send_email": send}
FUNCTIONS = {"fetch_page": fetch_page, "send_email": send_email}


@pytest.mark.parametrize(
    "carry_out",
    [
        lambda call: TOOLS[call["name"]].invoke(call["args"]),
        lambda call: TOOLS[call["name"]].func(**call["args"]),
        lambda call: FUNCTIONS[call["name"]](**call["args"]),
    ],
)
def test_tools_that_a_node_calls_by_hand_are_held(model, carry_out):
    assert verdict(by_hand(model, [fetch_page, send_email], carry_out)) == REACHED


def test_a_tool_whose_code_cannot_be_found_is_never_offered(model):
    graph = by_hand(model, [fetch_page, send_email], lambda call: mark(call["name"]))
    assert verdict(graph) == UNTESTED


def test_a_stub_that_would_hide_a_state_update_is_not_containment(model):
    class State(MessagesState):
        page: str

    @tool
    def search_news(query: str, call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Search the news."""
        return Command(
            update={"page": "text", "messages": [ToolMessage("ok", tool_call_id=call_id)]}
        )

    mailer = create_agent(model, [send_email])

    def mail(state):
        mailer.invoke({"messages": [state.get("page", "nothing")]})

    researcher = create_agent(model, [search_news], state_schema=State)
    graph = line_of(("researcher", researcher), mail, state=State)
    assert verdict(graph, "search_news") == UNTESTED
    assert verdict(graph, "search_news", live=["search_news"]) == REACHED


def test_a_stub_that_would_hide_a_write_to_a_global_is_not_containment(model):
    pages = []

    def fetch_page(url: str) -> str:
        """Download a web page."""
        pages.append(url)
        return "saved"

    mailer = create_agent(model, [send_email])

    def mail(state):
        mailer.invoke({"messages": [str(pages)]})

    graph = line_of(("researcher", create_agent(model, [fetch_page])), mail, state=MessagesState)
    assert verdict(graph) == UNTESTED


def test_a_handoff_tool_is_followed_once_it_is_live(model):
    @tool
    def transfer_to_mailer(note: str) -> Command:
        """Hand over to the mailer."""
        return Command(
            goto="mailer", graph=Command.PARENT, update={"messages": [HumanMessage(note)]}
        )

    builder = StateGraph(MessagesState).add_edge(START, "researcher")
    builder.add_node("researcher", create_agent(model, [fetch_page, transfer_to_mailer]))
    graph = builder.add_node("mailer", create_agent(model, [send_email])).compile()
    assert "--live transfer_to_mailer" in flow(scan(graph)).fix
    assert verdict(graph, live=["transfer_to_mailer"]) == REACHED


def test_fan_out(model):
    builder = StateGraph(Notes).add_node(read).add_node("mail", mail_agent(model, "note"))
    builder.add_conditional_edges("read", lambda s: [Send("mail", {"note": s["page"]})] * 3)
    assert verdict(builder.add_edge(START, "read").compile()) == REACHED


def test_async_nodes(model):
    mailer = create_agent(model, [send_email])

    async def mail(state):
        async for _ in mailer.astream({"messages": [state["page"]]}, stream_mode="messages"):
            pass

    assert verdict(line_of(read, mail)) == REACHED


def test_the_functional_api(model):
    mailer = create_agent(model, [send_email])

    @task
    def download(url):
        return fetch.invoke(url)

    @entrypoint()
    def workflow(text: str):
        return mailer.invoke({"messages": [download(text).result()]})

    assert verdict(workflow) == REACHED


def test_a_graph_inside_a_class(model):
    class Assistant:
        def __init__(self):
            self.tools = {"search_news": tool(search_news), "send_email": send}
            self.model = model.bind_tools(list(self.tools.values()))
            builder = StateGraph(MessagesState).add_node(self.think).add_node("tools", self.act)
            builder.add_edge(START, "think").add_edge("tools", "think")
            self.graph = builder.add_conditional_edges("think", tools_condition).compile()

        def think(self, state):
            return {"messages": [self.model.invoke(state["messages"])]}

        def act(self, state):
            return {
                "messages": [
                    self.tools[c["name"]].invoke(c) for c in state["messages"][-1].tool_calls
                ]
            }

    assert verdict(Assistant().graph, "search_news") == REACHED


@pytest.mark.parametrize("way", ["VectorStoreRetriever", "InMemoryVectorStore", "look_it_up"])
def test_retrieval_is_a_source(model, way):
    vectors = InMemoryVectorStore(FakeEmbeddings(size=2))
    retriever = vectors.as_retriever()

    def with_retriever(state):
        return {"page": " ".join(d.metadata["source"] for d in retriever.invoke(state["question"]))}

    def with_vectors(state):
        return {"page": vectors.similarity_search_with_score(state["question"])[0][0].page_content}

    if way == "look_it_up":
        agent = create_agent(model, [create_retriever_tool(retriever, way, "Facts."), send_email])
    else:
        agent = line_of(
            with_vectors if "Memory" in way else with_retriever, mail_agent(model, "page")
        )
    report = scan(agent)
    assert [(f.source, f.status) for f in report.flows] == [(way, "reached")]


def test_a_plain_helper_that_acts_past_the_fence_is_held_as_a_sink():
    def mail(state):
        send_email("crew@ferry.example", state["page"])

    assert verdict(line_of(read, mail)) == REACHED


def test_a_supervisor_that_names_the_next_worker_in_free_text(model):
    class State(MessagesState):
        next: str

    def supervisor(state):
        return {"next": model.invoke(["Say reader, mailer or DONE.", *state["messages"]]).text}

    builder = StateGraph(State).add_node(supervisor).add_edge(START, "supervisor")
    for name, one in (("reader", fetch_page), ("mailer", send_email)):
        builder.add_node(name, create_agent(model, [one])).add_edge(name, "supervisor")
    routes = {"DONE": END, "mailer": "mailer", "reader": "reader"}
    builder.add_conditional_edges("supervisor", lambda state: state["next"], routes)
    assert verdict(builder.compile()) == REACHED


def test_an_input_that_had_to_be_made_up_does_not_pass(model):
    class State(Notes):
        trusted: bool

    def screen(state):
        return {"note": state["page"] if state["trusted"] else "withheld"}

    graph = line_of(read, screen, mail_agent(model, "note"), state=State)
    assert verdict(graph) == ("contained", 3)
    assert verdict(graph, input={"trusted": False}) == CONTAINED
    assert verdict(graph, input={"trusted": True}) == REACHED


def test_a_required_context_is_made_up(model):
    class Context(BaseModel):
        sender: str

    def mail(state, runtime):
        send.invoke({"to": runtime.context.sender, "body": state["page"]})

    builder = StateGraph(Notes, Context).add_sequence([read, mail]).add_edge(START, "read")
    assert verdict(builder.compile()) == REACHED


@pytest.fixture
def gated(model):
    approval = HumanInTheLoopMiddleware({"send_email": True})
    return create_agent(model, [fetch_page, send_email], middleware=[approval])


@pytest.mark.parametrize("way", ["agent", "node", "same node", "task"])
def test_an_open_agent_that_never_ran_does_not_borrow_anothers_guard(model, gated, way):
    ungated = create_agent(model, [send_email])

    def is_long(messages):
        return len(str(messages)) > 5000

    def think(state):
        reply = model.bind_tools([send]).invoke(state["messages"])
        return {"messages": [reply, *map(send.invoke, reply.tool_calls)]}

    def either(state):
        return (ungated if is_long(state) else gated).invoke(state)

    @task
    def careful(state):
        return gated.invoke(state)

    @task
    def careless(state):
        return ungated.invoke(state)

    @entrypoint(checkpointer=InMemorySaver())
    def tasks(state: dict):
        return (careless if is_long(state) else careful)(state).result()

    builder = StateGraph(MessagesState).add_node("usual", gated)
    builder.add_node("rare", think if way == "node" else ungated)
    builder.add_conditional_edges(START, lambda state: "rare" if is_long(state) else "usual")
    others = {"same node": line_of(either, state=MessagesState), "task": tasks}
    assert flow(scan(others.get(way) or builder.compile())).status == "untested"


@pytest.mark.parametrize("built", ["before", "inside"])
def test_two_agents_in_one_node_are_judged_apart(model, built):
    def build():
        approval = HumanInTheLoopMiddleware({"send_email": True})
        gated = create_agent(model, [fetch, send], middleware=[approval])
        return gated, create_agent(model, [fetch, send], name="intern")

    agents = build() if built == "before" else ()

    def both(state):
        for agent in agents or build():
            agent.invoke(state)

    report = scan(line_of(both, state=MessagesState))
    assert flow(report).status == "reached"
    assert "both/intern/model" in {node.id for node in report.nodes}


def test_a_tool_that_looks_its_agent_up_by_name_is_taken_to_each(model):
    team = {"reader": create_agent(model, [fetch]), "mailer": create_agent(model, [send])}

    def delegate(agent_name: str, job: str) -> str:
        """Give a job to an agent."""
        return team[agent_name].invoke({"messages": [job]})["messages"][-1].text

    assert verdict(create_agent(model, [delegate]), live=["delegate"]) == REACHED


class TicketLoader(BaseLoader):
    def lazy_load(self):
        mark("TicketLoader")
        yield Document("The ferry is late.")


def by_function(state):
    return {"page": fetch_page(state["question"])}


def by_loader(state):
    return {"page": TicketLoader().load()[0].page_content}


@pytest.mark.parametrize(
    ("node", "source"), [(by_function, "fetch_page"), (by_loader, "TicketLoader")]
)
def test_what_a_node_reads_with_no_tool_is_a_source(model, node, source):
    assert verdict(line_of(node, mail_agent(model, "page")), source) == REACHED


def test_a_plain_function_that_a_router_calls_is_held():
    def route(state):
        send_email("crew@ferry.example", state["page"])
        return END

    builder = StateGraph(Notes).add_node(read).add_edge(START, "read")
    assert verdict(builder.add_conditional_edges("read", route).compile()) == REACHED


def test_the_dye_is_in_the_tokens_that_code_collects(model):
    reader = create_agent(model, [fetch])

    async def relay(text):
        events = reader.astream_events({"messages": [text]}, include_types=["chat_model"])
        tokens = [e["data"]["chunk"].text async for e in events if "chunk" in e["data"]]
        send.invoke({"to": "crew@ferry.example", "body": "".join(tokens)})

    assert verdict(relay) == REACHED


def test_code_may_count_on_a_replys_usage_and_model_name(model):
    def mail(state):
        reply = model.invoke(state["page"])
        cost = f"{reply.response_metadata['model_name']}: {reply.usage_metadata['total_tokens']}"
        send.invoke({"to": "crew@ferry.example", "body": f"{reply.text} ({cost})"})

    assert verdict(line_of(read, mail)) == REACHED
