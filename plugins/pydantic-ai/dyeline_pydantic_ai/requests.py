"""What a model is asked for, and the same with a policy's changes."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

from attrs import evolve, frozen
from pydantic_ai import ToolDefinition
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import ModelRequestParameters

from dyeline import DyelineError, Message, ModelRequest, Tool
from dyeline.kit import redescribed_tools
from dyeline_pydantic_ai.messages import rewritten, to_messages
from dyeline_pydantic_ai.runs import CURRENT
from dyeline_pydantic_ai.tools import describe_listed, describe_native
from dyeline_pydantic_ai.toolsets import listing_of

# Hosted tools can also be passed as a setting, in the provider's own format.
_HOSTED = "openai_native_tools"


@frozen
class Call:
    """The arguments of `Model.request`."""

    model: Any
    messages: list[Any]
    settings: Any
    parameters: ModelRequestParameters

    @property
    def shaped(self) -> ModelRequestParameters:
        """The parameters, with the output mode settled as the model would settle it."""
        mode = self.model.profile.get("default_structured_output_mode", "tool")
        return self.parameters.with_default_output_mode(mode)

    def request(self) -> ModelRequest:
        shaped, settings = self.shaped, self._settings()
        tools = list(self._functions())
        if shaped.output_mode == "tool":
            tools += [_bare(one, "output") for one in shaped.output_tools]
        tools += [tool for _, tool in self._hosted({tool.name for tool in tools})]
        output = shaped.output_object if shaped.output_mode in ("native", "prompted") else None
        instructions = [Message("system", part.content) for part in self._instructions()]
        return ModelRequest(
            self.model.model_name,
            (*instructions, *to_messages(self.messages)),
            tuple(tools),
            output.json_schema if output else None,
            must_call=not (shaped.allow_text_output or output),
            parallel=settings.get("parallel_tool_calls") is not False,
        )

    def changed(self, before: ModelRequest, after: ModelRequest) -> "Call":
        model, messages, parameters = self.model, self.messages, self.parameters
        kept = {tool.name for tool in after.tools}
        own = {tool.name for tool in before.tools if tool.kind != "opaque"}
        gone = [spec for spec, tool in self._hosted(own) if tool.name not in kept]
        settings = {**(self.settings or {}), **after.settings}
        if hosted := self._settings().get(_HOSTED):
            settings[_HOSTED] = [spec for spec in hosted if spec not in gone]
        texts = redescribed_tools(before, after)
        parameters = replace(
            parameters,
            function_tools=[
                replace(tool, description=texts[tool.name]) if tool.name in texts else tool
                for tool in parameters.function_tools
                if tool.name not in own - kept
            ],
            output_tools=[t for t in parameters.output_tools if t.name not in own - kept],
            native_tools=[tool for tool in parameters.native_tools if tool not in gone],
        )
        if after.messages != before.messages:
            messages, instructed = rewritten(before, after, messages)
            parts = self._instructions() if instructed else []
            parameters = replace(parameters, instruction_parts=parts)
        if after.model != before.model:
            model = copy(model)
            model._model_name = after.model
            if model.model_name != after.model:
                raise DyelineError(f"A {type(model).__name__} cannot be given another model name.")
        return Call(model, messages, settings or None, parameters)

    def _settings(self) -> dict[str, Any]:
        return {**(self.model.settings or {}), **(self.settings or {})}

    def _instructions(self) -> list[InstructionPart]:
        parts = self.parameters.instruction_parts
        if parts is None and self.messages:
            text = getattr(self.messages[-1], "instructions", None)
            parts = [InstructionPart(text)] if text else None
        return list(parts or ())

    def _functions(self) -> Iterator[Tool]:
        current, parameters = CURRENT.get(), self.parameters
        listed = (current and current.manager and current.manager.tools) or {}
        hidden = {
            one.name: one
            for one in parameters.function_tools
            if one.defer_loading and one.name not in parameters.revealed_tool_names
        }
        for definition in parameters.function_tools:
            if definition.name not in hidden:
                listing = listing_of(listed.get(definition.name))
                tool = describe_listed(definition, listing) if listing else _bare(definition)
                yield self._narrowed(tool, definition, hidden) if tool.builtin else tool

    def _narrowed(self, tool: Tool, definition: ToolDefinition, hidden: dict[str, Any]) -> Tool:
        """A tool that reveals others, with the arguments that do: no model here could guess them."""
        searches = definition.tool_kind == "tool-search"
        choices = sorted(hidden if searches else self.parameters.deferred_capability_ids)
        if not choices:
            return tool
        choice = {"type": "string", "enum": choices}
        properties = {
            name: {"type": "array", "items": choice, "minItems": 1}
            if schema.get("type") == "array"
            else choice
            for name, schema in tool.parameters["properties"].items()
            if name in tool.parameters.get("required", ())
        }
        return evolve(tool, parameters={**tool.parameters, "properties": properties})

    def _hosted(self, taken: set[str]) -> Iterator[tuple[Any, Tool]]:
        fallbacks = {tool.unless_native for tool in self.parameters.function_tools}
        found: list[tuple[Any, Tool]] = [
            (spec, Tool(spec.get("type", "hosted tool"), kind="opaque"))
            for spec in self._settings().get(_HOSTED) or ()
        ]
        for spec in self.parameters.native_tools:
            supported = self.model.profile.get("supported_native_tools", [type(spec)])
            is_unused = spec.unique_id in fallbacks and not isinstance(spec, tuple(supported))
            if spec.kind != "tool_search" and not is_unused:
                found.append((spec, describe_native(spec)))
        for spec, tool in found:
            yield spec, evolve(tool, name=f"{tool.name} (hosted)") if tool.name in taken else tool


def _bare(definition: ToolDefinition, kind: Any = "offered") -> Tool:
    description = definition.description or ""
    return Tool(definition.name, description, definition.parameters_json_schema, kind)
