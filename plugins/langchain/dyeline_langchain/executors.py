"""The classic `AgentExecutor`, whose agent may ask for tools in plain text."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any

from attrs import evolve

from dyeline import ROOT, Edge, ModelReply, ModelRequest, Node, Seam, Topology
from dyeline.kit import is_instance, references, setting
from dyeline_langchain.tools import describe_tool

_FIX = (
    "AgentExecutor has no approval step. Build the agent with create_agent, and add\n"
    "middleware=[HumanInTheLoopMiddleware({{{name!r}: True}})], checkpointer=InMemorySaver()"
)
_JSON = 'Action:\n```\n{{"action": {name}, "action_input": {input}}}\n```'
# How each family of output parsers wants a call, and a final answer.
_DIALECTS: list[tuple[Callable[[str, Any], str], Callable[[str], str]]] = [
    (
        lambda name, given: (
            f"Thought: Do I need to use a tool? Yes\nAction: {name}\nAction Input: {_flat(given)}"
        ),
        "Final Answer: {}".format,
    ),
    (
        lambda name, given: _JSON.format(name=json.dumps(name), input=json.dumps(given)),
        lambda text: _JSON.format(name='"Final Answer"', input=json.dumps(text)),
    ),
    (
        lambda name, given: f"<tool>{name}</tool><tool_input>{_flat(given)}</tool_input>",
        "<final_answer>{}</final_answer>".format,
    ),
]

_planning: ContextVar[Any] = ContextVar("planning", default=None)


def describe_executor(executor: Any) -> Topology:
    tools = [describe_tool(tool) for tool in executor.tools]
    return Topology(
        nodes=(Node(ROOT, body=executor.agent),),
        edges=tuple(Edge("uses_tool", ROOT, tool.name) for tool in tools),
        tools=tuple(evolve(tool, fix=_FIX.format(name=tool.name)) for tool in tools),
        entry=(ROOT,),
        remembers=executor.memory is not None,
    )


def step(
    seam: Seam, original: Callable[..., Any], executor: Any, *args: Any, **kwargs: Any
) -> Iterator[Any]:
    steps = original(executor, *args, **kwargs)
    with _plans(seam, executor):  # the model is asked before the first item, and tools run after it
        first = next(steps, None)
    yield from filter(None, [first])
    yield from steps


async def astep(
    seam: Seam, original: Callable[..., Any], executor: Any, *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    steps = original(executor, *args, **kwargs)
    with _plans(seam, executor):
        first = await anext(steps, None)
    if first:
        yield first
    async for item in steps:
        yield item


def _plans(seam: Seam, executor: Any) -> AbstractContextManager[None]:
    seam.meet(executor)
    return setting(_planning, executor)


def speaking(request: ModelRequest) -> tuple[ModelRequest, Callable[[ModelReply], ModelReply]]:
    """For an agent that reads its calls from text: the request with its tools, and how to word a reply."""
    executor = _planning.get()
    parser = executor and not request.tools and _parser(executor.agent)
    if not parser:
        return request, lambda reply: reply

    def spoken(reply: ModelReply) -> ModelReply:
        if reply.calls:
            name, args = reply.calls[0].name, reply.calls[0].args
            given = next(iter(args.values())) if len(args) == 1 else dict(args)
            texts, expected = [call(name, given) for call, _ in _DIALECTS], name
        else:
            texts = [*(final(reply.text) for _, final in _DIALECTS), f"AI: {reply.text}"]
            expected = None
        for text in texts:
            with suppress(Exception):
                if getattr(parser.parse(text), "tool", None) == expected:
                    return ModelReply(text, usage=reply.usage)
        return reply

    return evolve(request, tools=tuple(map(describe_tool, executor.tools)), parallel=False), spoken


def _parser(agent: Any) -> Any:
    def inner(obj: Any) -> list[Any]:
        return [getattr(obj, name, None) for name in ("runnable", "last", "bound", "output_parser")]

    wanted = "langchain_classic.agents.agent:AgentOutputParser"
    return next((obj for obj in references(agent, inner) if is_instance(obj, wanted)), None)


def _flat(given: Any) -> str:
    return given if isinstance(given, str) else json.dumps(given)
