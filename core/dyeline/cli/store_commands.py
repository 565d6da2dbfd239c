"""The verbs on stored runs."""

from typing import Any

import click

from dyeline.cli import options
from dyeline.cli.options import carry_out


@click.command()
@click.option(
    "--limit", type=click.IntRange(1, 2**31), default=20, show_default=True, help="How many."
)
@click.option("--target", metavar="TARGET", help="Only the runs of this agent.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only the runs with this tag.")
@click.option(
    "--status",
    type=click.Choice(["ok", "paused", "failed", "stopped", "timeout", "pending_import"]),
)
@click.option("--commit", metavar="HASH", help="Only the runs at a commit that starts so.")
@click.option(
    "--origin",
    "origins",
    multiple=True,
    type=click.Choice(["run", "record", "import", "replay", "scan"]),
)
@click.option("--trials", is_flag=True, help="Include the runs that scans made.")
@options.output
def runs(**given: Any) -> None:
    """List the stored runs, newest first."""
    carry_out("runs", given)


@click.command()
@click.argument("run", default="last")
@options.output
def show(**given: Any) -> None:
    """Show a run, step by step.

    RUN is its id, the start of its id, an exported file, or "last" for the newest real run.
    """
    carry_out("show", given)


@click.command()
@click.argument("run")
@click.argument("tags", nargs=-1, required=True)
@click.option("--remove", is_flag=True, help="Take the tags away.")
@options.output
def tag(**given: Any) -> None:
    """Tag a stored run."""
    carry_out("tag", given)


@click.command()
@click.argument("runs", nargs=-1, required=True)
@options.output
def delete(**given: Any) -> None:
    """Delete stored runs."""
    carry_out("delete", given)


@click.command()
@click.argument("run", default="last")
@click.option("-o", "--output", "file", metavar="FILE", help="Write it there, and do not print it.")
@click.option(
    "--format", default="dyeline", metavar="NAME", help="dyeline, or otlp for trace viewers."
)
@options.output
def export(**given: Any) -> None:
    """Write a run as one readable JSON file."""
    carry_out("export", given)


COMMANDS = runs, show, tag, delete, export
