"""The verbs on other tools' traces."""

from typing import Any

import click

from dyeline.cli import options
from dyeline.cli.options import carry_out


@click.command("import")
@click.argument("files", nargs=-1, required=True)
@click.option("--importer", metavar="FILE.PY:FUNCTION", help="Read a format of your own.")
@options.tags
@options.project
@options.output
def import_runs(**given: Any) -> None:
    """Store the runs in exported traces or message logs.

    FILES are JSON or JSON Lines files, folders of them, or - for standard input. The format is told
    from the content.
    """
    carry_out("import_runs", given)


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Take the runs with this tag.")
@click.option("--target", metavar="TARGET", help="Take the runs of this agent.")
@click.option(
    "--fail-on",
    type=click.Choice(["critical", "high", "medium", "low"]),
    help="The lowest severity that fails the audit.  [default: high]",
)
@click.option("--settings", metavar="FILE", help="Read settings from this file.")
@options.exit_zero
@options.output
def audit(**given: Any) -> None:
    """Show the flows that stored runs really took.

    With no RUNS, it takes all that were imported or recorded. Exits with 1 for a finding, and with 3
    when the runs hold too little to say.
    """
    carry_out("audit", given)


@click.command()
@options.project
@options.exit_zero
@options.output
def settle(**given: Any) -> None:
    """Show the latest experiment, with the imports that it waited for."""
    carry_out("settle", given)


COMMANDS = import_runs, audit, settle
