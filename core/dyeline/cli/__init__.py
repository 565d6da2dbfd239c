"""The `dyeline` command."""

from typing import Any

import click

from dyeline.cli import import_commands, options, replay_commands, scan_commands, store_commands
from dyeline.cli.options import carry_out
from dyeline.cli.report_command import report


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="dyeline")
def main() -> None:
    """Dye tracing for AI agents: see which untrusted text can drive which tool.

    TARGET is file.py, file.py:name or package.module:name. Start with: dyeline scan agent.py
    """


@main.command()
@options.target
@click.argument("task", nargs=-1)
@click.option(
    "--resume",
    multiple=True,
    metavar="ANSWER",
    help="Answer the next pause: true, false, other JSON, or text. Repeat it for more pauses.",
)
@click.option("--thread", metavar="ID", help="Go on with a conversation that the agent has kept.")
@click.option("--timeout", type=options.SECONDS, metavar="SECONDS", help="Give up after this long.")
@options.tags
@options.exit_zero
@options.output
def run(**given: Any) -> None:
    """Run an agent for real, and record it.

    Its models and tools are really called. Several TASKs make a conversation.
    """
    carry_out("run", given)


@main.command()
@options.project
@options.output
def plugins(**given: Any) -> None:
    """List the installed adapters, and what each can do."""
    carry_out("plugins", given)


@main.command()
@options.output
def doctor(**given: Any) -> None:
    """Show what is installed, and what to do about what is not."""
    carry_out("doctor", given)


@main.command("check-adapter")
@click.argument("adapter")
@options.project
@options.output
def check_adapter(**given: Any) -> None:
    """Prove or refute what an adapter claims.

    ADAPTER is an installed adapter's name, or a file with a dyeline.testing.Conformance class.
    """
    carry_out("check_adapter", given)


@main.command("new-adapter")
@click.argument("name")
@click.option("--folder", default=".", metavar="PATH", help="Where to write the files.")
@options.output
def new_adapter(**given: Any) -> None:
    """Write a working adapter and its test, to start from."""
    carry_out("new_adapter", given)


for command in (
    *scan_commands.COMMANDS,
    *replay_commands.COMMANDS,
    *store_commands.COMMANDS,
    *import_commands.COMMANDS,
    report,
):
    main.add_command(command)
