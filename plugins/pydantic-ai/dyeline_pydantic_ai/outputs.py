"""Output functions. The model's answer is their arguments, so they are tools like any other."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

from dyeline import Seam, Tool
from dyeline_pydantic_ai.tools import describe_output
from dyeline_pydantic_ai.toolsets import cross


def output_functions(schema: Any) -> Iterator[Tool]:
    text = schema.text_processor
    processors = [text, *getattr(text, "_processors", {}).values()]
    for processor in (*processors, *(schema.toolset.processors.values() if schema.toolset else ())):
        if function_schema := getattr(processor, "_function_schema", None):
            yield describe_output(function_schema.function, function_schema)
        choices = getattr(processor, "_choice_values", None) or {}
        yield from map(describe_output, filter(callable, choices.values()))


async def call_function(seam: Seam, original: Callable[..., Any], schema: Any, **how: Any) -> Any:
    async def call(args: Any, ctx: Any) -> Any:
        tool = describe_output(schema.function, schema)
        return await cross(seam, tool, args, ctx.tool_call_id, partial(schema.call, args, ctx))

    # The original turns a `ModelRetry` into a message, so the seam goes inside it.
    held = copy(schema)
    held.call = call
    return await original(held, **how)


async def call_action(seam: Seam, original: Callable[..., Any], action: Any) -> Any:
    return await cross(seam, describe_output(action), {}, "", partial(original, action))
