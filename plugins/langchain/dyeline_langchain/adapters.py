"""The adapters for a compiled graph, and for any other runnable."""

from functools import cached_property, partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from langgraph.types import Command

from dyeline import ROOT, Adapter, DyelineError, Gap, Node, Outcome, Seam, Task, Topology
from dyeline.kit import in_thread, is_instance
from dyeline_langchain import CAPABILITIES
from dyeline_langchain.executors import describe_executor
from dyeline_langchain.graphs import describe_graph
from dyeline_langchain.inputs import chain_input, graph_input, made_up_context, made_up_input
from dyeline_langchain.kinds import EXECUTOR, unwrapped_runnable
from dyeline_langchain.messages import messages_in
from dyeline_langchain.needs import needs_of
from dyeline_langchain.runnables import inner_parts
from dyeline_langchain.stores import ThrowawaySaver

_CHECKPOINTER = "__pregel_checkpointer"  # how a host gives a graph its checkpointer for one call
_INPUT_FIX = "A real value could open other flows. Give one with --input."
_CONTEXT_FIX = "A real one could open other flows. Scan a function that passes `context`."


def adapt(agent: Any) -> Adapter:
    if not isinstance(agent, Runnable):
        raise DyelineError(
            f"A {type(agent).__name__} is not a LangChain runnable or a compiled graph. "
            "Leave out --framework, or name another object."
        )
    return (
        GraphAdapter(agent)
        if isinstance(unwrapped_runnable(agent), Pregel)
        else ChainAdapter(agent)
    )


class _RunnableAdapter:
    capabilities = CAPABILITIES

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.needs = needs_of(agent)

    async def _invoke(self, given: Any, configurable: dict[str, Any], **options: Any) -> Any:
        config = {"configurable": configurable}
        if self.needs.is_async:
            return await self.agent.ainvoke(given, config, **options)
        return await in_thread(partial(self.agent.invoke, given, config, **options))


class GraphAdapter(_RunnableAdapter):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.graph = unwrapped_runnable(agent)

    def describe(self) -> Topology:
        return self._topology

    @cached_property
    def _topology(self) -> Topology:
        return describe_graph(self.graph)

    async def run(self, task: Task, seam: Seam) -> Outcome:
        saver, last = task.state or (None, None)
        configurable: dict[str, Any] = {"thread_id": task.thread}
        if not self.graph.checkpointer and self.needs.pauses:
            # A graph that is written for a host has no checkpointer, and needs one to be resumed.
            saver = configurable[_CHECKPOINTER] = saver or ThrowawaySaver()
        if task.text is None:
            given = await self._resume(task, last, configurable)
        else:
            keeps = self.graph.checkpointer or saver or task.made_up
            given = graph_input(self.graph, task, [] if keeps else messages_in(last))
            if task.made_up and task.state is None and isinstance(given, dict):
                given, guessed = made_up_input(self.graph, self._topology, given)
                if guessed:
                    seam.meet(
                        Gap(f"The input {', '.join(guessed)} was made up.", _INPUT_FIX, hides=True)
                    )
        context = made_up_context(self.graph) if task.made_up else None
        if context is not None:
            seam.meet(Gap("The agent's context was made up.", _CONTEXT_FIX, hides=True))
        result = await self._invoke(given, configurable, context=context)
        return Outcome(_answer_in(result), (saver, result))

    async def _resume(self, task: Task, last: Any, configurable: dict[str, Any]) -> Any:
        if task.state is None:  # it paused in an earlier process
            config = {"configurable": configurable}
            read = (
                self.graph.aget_state
                if self.needs.is_async
                else lambda c: in_thread(partial(self.graph.get_state, c))
            )
            state = await read(config) if self.graph.checkpointer else None
            if not (state and state.next):
                raise DyelineError(
                    f"The thread {task.thread} is not paused. If the graph keeps its state in memory, "
                    "give the task and --resume in one command."
                )
            interrupts = state.interrupts
        elif not (self.graph.checkpointer or task.state[0]):
            raise DyelineError("To go on after this pause, compile the graph with a checkpointer.")
        else:
            interrupts = last.get("__interrupt__", ()) if isinstance(last, dict) else ()
        if interrupts:
            return Command(resume={one.id: _decision(one.value, task.answer) for one in interrupts})
        if task.answer is not True:
            raise DyelineError(
                "This pause takes no answer. Give `true` to go on, or leave it paused."
            )
        return None


class ChainAdapter(_RunnableAdapter):
    def describe(self) -> Topology:
        if is_instance(self.agent, EXECUTOR):
            return describe_executor(self.agent)
        body = list(inner_parts(self.agent) or ())
        return Topology((Node(ROOT, body=body),), entry=(ROOT,))

    async def run(self, task: Task, seam: Seam) -> Outcome:
        if task.text is None:
            raise DyelineError("A chain cannot be resumed. Name the graph inside it as the target.")
        history = [] if task.made_up else task.state or []
        sessions = {
            spec.id: task.thread for spec in getattr(self.agent, "history_factory_config", ())
        }
        given = chain_input(self.agent, task, history)
        answer = _answer_in(await self._invoke(given, {"thread_id": task.thread, **sessions}))
        return Outcome(answer, [*history, HumanMessage(task.text), AIMessage(str(answer))])


def _decision(question: Any, answer: Any) -> Any:
    """True and False, in the form that the approval middleware takes."""
    if not isinstance(answer, bool) or not isinstance(question, dict):
        return answer
    decision = {"type": "approve" if answer else "reject"}
    if "action_requests" in question:
        return {"decisions": [decision] * len(question["action_requests"])}
    return decision if question.get("type") == "tool_approval" else answer


def _answer_in(result: Any) -> Any:
    if isinstance(result, dict) and result.get("structured_response") is not None:
        return result["structured_response"]
    last = result if isinstance(result, BaseMessage) else (messages_in(result) or [None])[-1]
    if isinstance(last, BaseMessage) and last.type != "human":
        return str(last.text)
    if not isinstance(result, dict):
        return result
    state = {key: value for key, value in result.items() if key != "__interrupt__"}
    return state["output"] if "output" in state and len(state) <= 4 else state
