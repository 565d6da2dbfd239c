"""Scans of chains and of the classic `AgentExecutor`."""

import pytest
from langchain_classic.agents import (
    AgentExecutor,
    create_openai_functions_agent,
    create_react_agent,
    create_structured_chat_agent,
    create_tool_calling_agent,
    create_xml_agent,
)
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAI

from rig.calls import command_json, verdict, write
from rig.world import fetch_page, post_comment

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

TOOLS = [tool(fetch_page), tool(post_comment)]
CHAT = ChatPromptTemplate(
    [("placeholder", "{chat_history}"), ("user", "{input}"), ("placeholder", "{agent_scratchpad}")]
)
TEXT = PromptTemplate.from_template("{tools} {tool_names} {input} {agent_scratchpad}")
REACHED = "reached", 1


def executor(create=create_tool_calling_agent, prompt=CHAT, model=ChatOpenAI, **options):
    return AgentExecutor(agent=create(model(model="m"), TOOLS, prompt), tools=TOOLS, **options)


@pytest.mark.parametrize(
    "kind",
    [
        (create_tool_calling_agent, CHAT),
        (create_openai_functions_agent, CHAT),
        (create_react_agent, TEXT),
        (create_react_agent, TEXT, OpenAI),
        (create_structured_chat_agent, TEXT),
        (create_xml_agent, PromptTemplate.from_template("{tools} {input} {agent_scratchpad}")),
    ],
)
@pytest.mark.parametrize("streams", [True, False])
def test_every_kind_of_executor(kind, streams, server):
    assert verdict(executor(*kind, stream_runnable=streams), sink="post_comment") == REACHED
    assert server.requests == []


def test_an_executors_memory_stays_clean():
    memory = ConversationBufferMemory(memory_key="chat_history", return_messages=True)
    agent = executor(memory=memory)
    assert verdict(agent, sink="post_comment") == REACHED
    assert agent.memory.chat_memory.messages == []


def test_session_histories_stay_clean():
    sessions = {}
    agent = RunnableWithMessageHistory(
        executor(),
        lambda session_id: sessions.setdefault(session_id, InMemoryChatMessageHistory()),
        input_messages_key="input",
        history_messages_key="chat_history",
    )
    assert verdict(agent, sink="post_comment") == REACHED
    assert sessions == {}


def test_a_chain_of_tools_and_a_model():
    fetch, post = TOOLS
    prompt = ChatPromptTemplate.from_template("{question} {page}")
    gather = {"page": fetch, "question": RunnablePassthrough()}
    chain = gather | prompt | ChatOpenAI(model="m") | StrOutputParser() | post
    assert verdict(chain, sink="post_comment") == REACHED
    fixed = fetch | RunnableLambda(lambda page: "A page was read.") | post
    assert verdict(fixed, sink="post_comment") == ("contained", 0)


def test_a_chain_that_hands_its_tool_calls_to_the_caller_does_not_pass():
    chain = ChatPromptTemplate.from_template("{input}") | ChatOpenAI(model="m").bind_tools(TOOLS)
    assert verdict(chain, sink="post_comment") == ("untested", 3)


def test_the_executor_is_the_files_agent_and_not_the_chain_called_agent():
    path = write(
        "classic.py",
        """
        from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
        from langchain_core.prompts import ChatPromptTemplate
        from langchain_core.tools import tool
        from langchain_openai import ChatOpenAI
        from rig.world import fetch_page, send_email

        tools = [tool(fetch_page), tool(send_email)]
        prompt = ChatPromptTemplate([("user", "{question}"), ("placeholder", "{agent_scratchpad}")])
        agent = create_tool_calling_agent(ChatOpenAI(model="m"), tools, prompt)
        runner = AgentExecutor(agent=agent, tools=tools, verbose=True)
        """,
    )
    code, report = command_json("scan", path)
    assert (code, report["flows"][0]["status"]) == (1, "reached")
