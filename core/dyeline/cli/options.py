"""The options that several verbs share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
SECONDS = click.FloatRange(0, 10**7, min_open=True)


def _all(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def _json_object(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    import json

    if text is None:
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(
            f"it is not JSON ({error}). Write it as '{{\"key\": 1}}'."
        ) from None
    if not isinstance(value, dict):
        raise click.BadParameter("it must be a JSON object, such as '{\"key\": 1}'.")
    return value


output = _all(
    click.option("--json", "as_json", is_flag=True, help="Print one JSON document."),
    click.option(
        "--store",
        metavar="PATH",
        help="Where runs are kept.  [default: $DYELINE_STORE, or .dyeline/runs.db]",
    ),
)
project = _all(
    click.option(
        "--plugin",
        "plugins",
        multiple=True,
        metavar="MODULE",
        help="Load a plugin of your project.",
    ),
    click.option("--settings", metavar="FILE", help="Read settings from this file."),
)
target = _all(
    click.argument("target", required=False),
    click.option(
        "--input", callback=_json_object, metavar="JSON", help="Other inputs, such as state keys."
    ),
    click.option("--framework", metavar="NAME", help="The adapter to use.  [default: detected]"),
    project,
)
experiment = _all(
    click.option("--task", metavar="TEXT", help="The user's message to the agent."),
    click.option("--live", multiple=True, metavar="TOOL", help="Really run this tool's body."),
    click.option(
        "--allow-side-effects",
        is_flag=True,
        help="Let --live name a tool that sends, changes or executes.",
    ),
    click.option(
        "--allow-host",
        "allow_hosts",
        multiple=True,
        metavar="HOST[:PORT]",
        help="Let the agent's own code connect there.",
    ),
    click.option("--timeout", type=SECONDS, metavar="SECONDS", help="For each run.  [default: 30]"),
)
exit_zero = click.option("--exit-zero", is_flag=True, help="Exit with 0 in place of 1 or 3.")
