"""Where a task's text goes in an agent's input."""

import dataclasses
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_origin

from langchain_core.messages import HumanMessage
from langgraph.channels import LastValue
from langgraph.constants import START

from dyeline import DyelineError, Task, Topology
from dyeline.kit import (
    hints_of,
    is_instance,
    references,
    sample,
    schema_of,
    signature_of,
    typed,
    unwrapped,
)
from dyeline_langchain import node_code
from dyeline_langchain.kinds import function_of, unwrapped_runnable
from dyeline_langchain.runnables import inner_parts

_PROMPT = "langchain_core.prompts.base:BasePromptTemplate"  # slow to import
_REQUEST_KEYS = ("input", "question", "query", "task", "request", "user_input")
_TASK_KEYS = (*_REQUEST_KEYS, "prompt", "message", "text", "topic")
_HISTORY_KEYS = ("chat_history", "history", "messages")


def _task_key(keys: Collection[str]) -> str | None:
    return next((key for key in (*_TASK_KEYS, *keys) if key in keys), None)


def graph_input(graph: Any, task: Task, history: list[Any]) -> Any:
    messages = [*history, HumanMessage(task.text or "")]
    if not hasattr(graph, "builder"):
        return _entrypoint_input(graph, task, messages)
    channels = graph.builder.schemas[graph.builder.input_schema]
    if "__root__" in channels:
        return messages
    if unknown := sorted(task.input.keys() - channels.keys()):
        raise DyelineError(
            f"The graph's input has no key {unknown[0]!r}. It has: {', '.join(channels)}."
        )
    chats, texts = _kinds_of_keys(graph.builder.input_schema, tuple(channels))
    free = [key for key in texts if key not in task.input]
    given: dict[str, Any] = {}
    if chats:
        given["messages" if "messages" in chats else chats[0]] = messages
        free = [key for key in free if key in _REQUEST_KEYS]
    if key := _task_key(free):
        given[key] = task.text
    return given | dict(task.input)


@lru_cache(maxsize=64)
def _kinds_of_keys(schema: type, keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The keys that hold messages, and those that hold text."""
    hints = hints_of(schema)
    chats = [key for key in keys if key == "messages" or "Message" in str(hints.get(key))]
    return chats, [key for key in keys if hints.get(key) in (str, str | None)]


def _entrypoint_input(graph: Any, task: Task, messages: list[Any]) -> Any:
    (node,) = (node for name, node in graph.nodes.items() if name != START)
    hint = next(
        (h for n, h in hints_of(unwrapped(function_of(node.bound))).items() if n != "return"), str
    )
    kind = get_origin(hint) or hint
    if task.input or (isinstance(kind, type) and issubclass(kind, dict)):
        return {"messages": messages, **task.input}
    return messages if kind is list else task.text


def made_up_input(
    graph: Any, topology: Topology, given: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The input with a value for each key that the graph cannot do without, and those of the keys
    that only a caller can know.
    """
    if not hasattr(graph, "builder"):
        return given, []
    schema = graph.builder.input_schema
    written = {key for node in topology.nodes for key in node.writes or ()}
    functions = (
        function_of(one) for node in topology.nodes for one in (node.body, *(node.router or ()))
    )
    wanted = _required(schema) or {key for one in functions for key in node_code.required(one)}
    made = {}
    for key, hint in hints_of(schema).items():
        kind = get_origin(hint) or hint
        if key in wanted and key not in given and type(graph.channels.get(key)) is LastValue:
            if key in written and kind in (str, int, float, bool, list, dict):
                made[key] = kind()
            elif key not in written and (shape := schema_of(hint)):
                made[key] = sample({"properties": {key: shape}})[key]
    return made | given, [key for key in made if key not in written]


def made_up_context(graph: Any) -> Any:
    schema = graph.context_schema
    if not (wanted := _required(schema) or set(getattr(schema, "__required_keys__", ()))):
        return None
    return typed(
        {key: value for key, value in sample(schema_of(schema)).items() if key in wanted}, schema
    )


def _required(schema: Any) -> set[str]:
    """The fields that a dataclass or a pydantic model cannot be made without."""
    if not (dataclasses.is_dataclass(schema) or hasattr(schema, "model_fields")):
        return set()
    fields = signature_of(schema).parameters.values()
    return {
        one.name for one in fields if one.default is one.empty and one.kind is not one.VAR_KEYWORD
    }


def chain_input(chain: Any, task: Task, history: list[Any]) -> Any:
    keys = _keys(chain)
    if not keys and not task.input:
        return task.text
    given: dict[str, Any] = {key: list(history) for key in keys if key in _HISTORY_KEYS}
    if key := _task_key([key for key in keys if key not in given and key not in task.input]):
        given[key] = task.text
    elif "messages" in given:
        given["messages"].append(HumanMessage(task.text or ""))
    return given | dict(task.input)


def _keys(chain: Any) -> list[str]:
    if hasattr(chain, "get_session_history"):
        return [chain.input_messages_key] if chain.input_messages_key else []
    if (inner := unwrapped_runnable(chain)) is not chain:
        return _keys(inner)
    if hasattr(chain, "agent"):
        prompts = (o for o in references(chain.agent, inner_parts) if is_instance(o, _PROMPT))
        prompt: Any = next(prompts, None)
        keys = [*prompt.input_variables, *prompt.optional_variables] if prompt else ["input"]
        supplied = {"agent_scratchpad", *(chain.memory.memory_variables if chain.memory else ())}
        return [key for key in keys if key not in supplied]
    with suppress(Exception):  # LangChain cannot infer a schema for every runnable
        properties: Mapping[str, Any] = chain.get_input_jsonschema().get("properties", {})
        return [key for key in properties if key != "root"]
    return []
