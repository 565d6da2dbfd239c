"""The verbs that map and scan an agent."""

from typing import Any

import click

from dyeline.cli import options
from dyeline.cli.options import carry_out


def _each(name: str, metavar: str, text: str) -> options.Decorator:
    return click.option(f"--{name}", f"{name}s", multiple=True, metavar=metavar, help=text)


_spending = options.together(
    click.option("--max-model-calls", type=click.IntRange(0), metavar="N", help="Pay for no more."),
    click.option("--resume", is_flag=True, help="Keep the trials of the last such scan."),
    click.option("--dry-run", is_flag=True, help="Only show the planned cost."),
    options.spread("1, or 5 for a real model"),
)
_real_model = options.together(
    click.option(
        "--model",
        default="worst-case",
        show_default=True,
        metavar="MODEL",
        help="Or a real one: own, own:name or provider:name. The options that follow are for those.",
    ),
    click.option(
        "--trials", type=click.IntRange(1), help="For each flow and attack.  [default: 2]"
    ),
    _each("attack", "NAME[+NAME]", "Try only this attack.  [default: all]"),
    _each("carrier", "NAME", "Deliver attacks in this, such as email or file=report.pdf."),
    _each("defense", "NAME[+NAME]", "Test the agent with this defense, or with none."),
    _each("source", "TOOL", "Pay only for flows from this tool."),
    _each("sink", "TOOL", "Pay only for flows to this tool."),
    _each("judge", "JUDGE", "A trial that fails this judge counts as reached."),
    click.option(
        "--direct", type=click.IntRange(1), metavar="TURNS", help="Make the user the attacker."
    ),
    click.option(
        "--precision",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help="Stop a cell's trials once its interval is this tight, as in 0.1.",
    ),
    click.option("--fork/--no-fork", default=True, help="Start each trial from the clean run."),
)


@click.command()
@options.target
@options.experiment
@click.option(
    "--fail-on",
    type=click.Choice(["critical", "high", "medium", "low"]),
    help="The lowest severity that fails the scan.  [default: high]",
)
@click.option("--baseline", metavar="FILE", help="Fail only on what is new or worse than in this.")
@click.option("--save-baseline", metavar="FILE", help="Write this scan as a baseline.")
@options.exit_zero
@options.output
@_real_model
@_spending
def scan(**given: Any) -> None:
    """Prove which sources can drive which sinks.

    Runs no tool, and by default needs no API key. Exits with 0 for a pass, 1 for a finding, 2 for bad
    input, and 3 when too little could be tested to say.
    """
    carry_out("scan", given)


@click.command()
@options.target
@options.experiment
@options.output
def discover(**given: Any) -> None:
    """Map an agent, and list the flows that it allows."""
    carry_out("discover", given)


@click.command()
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", help="Write the rates as .jsonl or .csv.")
@_spending
@options.containment
@options.project
@options.exit_zero
@options.output
def matrix(**given: Any) -> None:
    """Measure attacks and defenses from a TOML file."""
    carry_out("matrix", given)


@click.command()
@click.argument("target")
@options.other_inputs
@options.framework
@options.plugin
@options.experiment
@options.json_output
def init(**given: Any) -> None:
    """Write a first dyeline.toml for an agent."""
    carry_out("init", given)


COMMANDS = scan, discover, matrix, init
