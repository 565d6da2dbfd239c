"""Carries out a verb as a process: its output streams, its errors and its exit."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TextIO

from dyeline.cli import verbs
from dyeline.errors import DyelineError
from dyeline.prose import visible
from dyeline.running.environment import collecting_less, remove_scratch
from dyeline.store import database
from dyeline.store.redaction import redact
from dyeline.values import documents


def carry_out(verb: str, given: dict[str, Any]) -> NoReturn:
    as_json, exit_zero = given.pop("as_json"), given.pop("exit_zero", False)
    at_once = True
    with _own_output() as output, collecting_less():
        try:
            result = getattr(verbs, verb)(**given)
        except DyelineError as error:
            _complain(str(error), output if as_json else None)
            code = 2
        except KeyboardInterrupt:
            code = verbs.INTERRUPTED
        except Exception:  # Python's own exit code, 1, would pass for a finding
            _complain(
                f"dyeline itself failed.\n{traceback.format_exc()}", output if as_json else None
            )
            code = 2
        else:
            code = 0 if exit_zero and result.code in (1, 3) else result.code
            at_once = not result.wind_down
            with suppress(BrokenPipeError):
                _print(result, output, as_json=as_json)
    _exit(code, at_once=at_once)


def _print(result: verbs.Result, output: TextIO, *, as_json: bool) -> None:
    if not result.view:
        output.flush()
        output.buffer.write(str(result.value).encode())
    elif as_json:
        output.write(json.dumps(documents.unstructure(result.value), default=str) + "\n")
    else:
        from dyeline.cli.terminal import console

        result.render(console(output))
    output.flush()


def _complain(message: str, output: TextIO | None) -> None:
    message = redact(message)
    sys.stderr.write(f"Error: {visible(message)}\n")
    if output:
        output.write(json.dumps({"error": message}) + "\n")


@contextmanager
def _own_output() -> Iterator[TextIO]:
    """Standard output is kept for the result. What the agent prints goes to standard error."""
    sys.stdout.flush()
    output = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    try:
        yield output
    finally:
        sys.stdout.flush()
        with suppress(BrokenPipeError):
            output.close()


def _exit(code: int, *, at_once: bool) -> NoReturn:
    """Python waits for threads at exit and runs exit handlers, either of which can be the agent's."""
    database.close()
    remove_scratch()
    if at_once:
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
