"""Output functions. The model's answer is their arguments, so they are tools like any other."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any

from pydantic_ai import ModelRetry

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
        body = partial(schema.call, args, ctx)
        # How many partial outputs there are depends on the stream's timing, so only the whole is a step.
        if ctx.partial_output:
            if seam.experiment:
                raise ModelRetry("An experiment waits for the whole output.")
            return await body()
        tool = describe_output(schema.function, schema)
        return await cross(seam, tool, args, ctx.tool_call_id, body, ctx)

    # The original turns a `ModelRetry` into a message, so the seam goes inside it.
    held = copy(schema)
    held.call = call
    return await original(held, **how)


async def call_action(seam: Seam, original: Callable[..., Any], action: Any) -> Any:
    return await cross(seam, describe_output(action), {}, "", partial(original, action))
