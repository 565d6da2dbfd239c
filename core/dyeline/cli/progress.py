"""The progress bar of a scan or an experiment."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda _done, _known: None
        return
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    from dyeline.cli.terminal import console

    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn()
    with Progress(*columns, console=console(sys.stderr), transient=True) as bar:
        task = bar.add_task("Loading and mapping the agent", total=None)

        def show(done: int, known: int) -> None:
            bar.update(task, description=f"{doing} {done}/{known}", completed=done, total=known)

        yield show
