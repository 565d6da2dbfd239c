"""The verb `report`."""

from typing import Any

import click

from dyeline.cli import options


@click.command()
@click.argument("result", default="scan")
@click.option(
    "--format",
    metavar="NAME",
    help="html, markdown, sarif, junit, mermaid or dot.  [default: by FILE's ending, or markdown]",
)
@click.option("-o", "--output", metavar="FILE", help="Write it there, and do not print it.")
@options.project
@options.output
def report(**given: Any) -> None:
    """Write the latest scan as a page, or for CI.

    RESULT is "scan" (the default), "experiment", "matrix" or "replay" for the latest of those, a
    replay's id, or "audit" for an audit of the stored runs. The exit code tells whether the report
    was written, and not what it says.
    """
    options.carry_out("report", given)
