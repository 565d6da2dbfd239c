"""A model with no tool calls of its own finds the tools in its prompt, and asks for them in text."""

import re
from contextlib import suppress
from typing import Any

from crewai.agents.parser import AgentAction, OutputParserError, parse
from crewai.utilities.string_utils import sanitize_tool_name

from dyeline import Message, ModelRequest, ToolCall, kit
from dyeline.kit import chat


def listed_in(messages: list[Message], tools: dict[str, Any]) -> list[Any]:
    prompt = "".join(one.text for one in messages if one.role in ("system", "user"))
    return [tool for name, tool in tools.items() if f"Tool Name: {name}\n" in prompt]


def calls_in(text: str) -> tuple[ToolCall, ...]:
    if "Action" in text:
        with suppress(OutputParserError):
            if isinstance(action := parse(text), AgentAction):
                args = chat.arguments_from_json(action.tool_input)
                return (ToolCall(sanitize_tool_name(action.tool), args),)
    return ()


def relisted(text: str, tools: dict[str, Any], before: ModelRequest, after: ModelRequest) -> str:
    """A message without the tools that a policy withheld, and with the descriptions that it changed."""
    for name in kit.withheld_tools(before, after) & tools.keys():
        if f"Tool Name: {name}\n" in text:
            text = text.replace(tools[name].formatted_description, "")
            text = re.sub(rf"(?<=\[){name}(, |(?=]))|, {name}(?=[],])", "", text)
    changed = kit.redescribed_tools(before, after)
    for tool in before.tools:
        if tool.description and tool.name in changed:
            text = text.replace(tool.description, changed[tool.name])
    return text
