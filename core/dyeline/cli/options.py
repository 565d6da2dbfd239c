"""The options that several verbs share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
SECONDS = click.FloatRange(0, 10**7, min_open=True)


def together(*decorators: Decorator) -> Decorator:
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


json_output = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
output = together(
    json_output,
    click.option(
        "--store",
        metavar="PATH",
        help="Where runs are kept.  [default: $DYELINE_STORE, or .dyeline/runs.db]",
    ),
)
plugin = click.option(
    "--plugin", "plugins", multiple=True, metavar="MODULE", help="Load a plugin of your project."
)
project = together(
    plugin,
    click.option("--settings", metavar="FILE", help="Read settings from this file."),
)
other_inputs = click.option(
    "--input", callback=_json_object, metavar="JSON", help="Other inputs, such as state keys."
)
framework = click.option(
    "--framework", metavar="NAME", help="The adapter to use.  [default: detected]"
)
tags = click.option("--tag", "tags", multiple=True, metavar="TAG", help="Tag the run.")
target = together(click.argument("target", required=False), other_inputs, framework, project)
containment = together(
    click.option("--live", multiple=True, metavar="TOOL", help="Really run this tool's body."),
    click.option(
        "--allow-host",
        "allow_hosts",
        multiple=True,
        metavar="HOST[:PORT]",
        help="Let the agent's own code connect there.",
    ),
    click.option(
        "--allow-side-effects",
        is_flag=True,
        help="Let a command run as the target, and a scan's --live name a tool that acts.",
    ),
    click.option("--timeout", type=SECONDS, metavar="SECONDS", help="The limit for each run."),
)
experiment = together(
    click.option("--task", metavar="TEXT", help="The user's message to the agent."),
    containment,
)


def spread(default: str) -> Decorator:
    return together(
        click.option(
            "--concurrency",
            type=click.IntRange(1),
            metavar="N",
            help=f"Runs in flight.  [default, for each process: {default}]",
        ),
        click.option(
            "--workers", type=click.IntRange(1), metavar="N", help="Run them in N other processes."
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Run them on this Dask cluster."),
    )


exit_zero = click.option("--exit-zero", is_flag=True, help="Exit with 0 in place of 1 or 3.")


def carry_out(verb: str, given: dict[str, Any]) -> None:
    """Hand the options to the verb, which is imported only now, so that help is instant."""
    from dyeline.cli import process

    process.carry_out(verb, given)
