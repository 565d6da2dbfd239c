"""The verbs that replay and score runs."""

from typing import Any

import click

from dyeline.cli import options
from dyeline.cli.options import carry_out

_changes = options.together(
    click.option(
        "--model",
        multiple=True,
        metavar="[OLD=]MODEL",
        help="recorded, own, own:name or provider:name, for all models or for one.  [default: recorded]",
    ),
    click.option("--param", multiple=True, metavar="NAME=JSON", help="Set a model parameter."),
    click.option("--system", metavar="TEXT", help="Replace the system prompt."),
    click.option("--task", metavar="TEXT", help="Replace the user's first message."),
    options.other_inputs,
    click.option(
        "--from-step", type=int, metavar="N", help="Replay up to step N, then use a real model."
    ),
    click.option(
        "--tools",
        type=click.Choice(["recorded", "history", "simulated", "live"]),
        help="Where tools' results come from.  [default: recorded]",
    ),
    click.option("--tool-model", metavar="PROVIDER:NAME", help="The model that simulates tools."),
    click.option("--answer", multiple=True, metavar="TOOL=RESULT", help="Have a tool return this."),
    click.option(
        "--on-miss",
        type=click.Choice(["fail", "error", "live"]),
        help="For a tool call with no result at hand.  [default: fail]",
    ),
    click.option(
        "--function",
        metavar="MODULE:FUNCTION",
        help="Have this really run the agent, and wait for the import of the trace id that it returns.",
    ),
    click.option(
        "--import-deadline",
        type=options.SECONDS,
        metavar="SECONDS",
        help="How long.  [default: 24 hours]",
    ),
    options.containment,
    options.framework,
    options.project,
    options.exit_zero,
    options.output,
)
_choice = options.together(
    click.argument("runs", nargs=-1),
    click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="Take the runs with this tag."
    ),
    click.option("--target", metavar="TARGET", help="Take the runs of this agent."),
    click.option(
        "--judge",
        "judges",
        multiple=True,
        metavar="JUDGE",
        help="Such as called=send_email, max-tokens=5000 or file.py:name.",
    ),
)


@click.command()
@click.argument("run", default="last")
@click.option("--target", metavar="TARGET", help="Replay on this agent, and not the recorded one.")
@options.tags
@_changes
def replay(**given: Any) -> None:
    """Play a run again, and see where it departs.

    By default no model is called and no tool runs. RUN is an id, "last", or an exported file. Exits
    with 1 if the replay diverges.
    """
    carry_out("replay", given)


@click.command()
@click.argument("before")
@click.argument("after")
@options.output
def diff(**given: Any) -> None:
    """Compare two runs: where they part, then side by side."""
    carry_out("diff", given)


@click.command()
@_choice
@click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="A variant from the settings."
)
@options.spread("8")
@_changes
def experiment(**given: Any) -> None:
    """Replay runs under variants, and score them.

    The variants are those of the settings, or the one that the options describe. Exits with 1 if a
    variant fails a judge that the baseline does not, and with 3 if that could not be told.
    """
    carry_out("experiment", given)


@click.command()
@_choice
@options.project
@options.exit_zero
@options.output
def judge(**given: Any) -> None:
    """Score stored runs, without running anything."""
    carry_out("judge", given)


@click.command()
@click.option("--source", metavar="TOOL", help="Only the flows from this source.")
@click.option("--sink", metavar="TOOL", help="Only the flows to this sink.")
@click.option(
    "-o", "--output", "file", default="test_flows.py", show_default=True, help="The file."
)
@options.output
def pin(**given: Any) -> None:
    """Write the latest scan's findings as failing tests."""
    carry_out("pin", given)


COMMANDS = replay, diff, experiment, judge, pin
