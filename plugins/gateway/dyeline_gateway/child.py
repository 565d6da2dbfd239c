"""Another process, which never outlives its use."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import anyio

from dyeline import DyelineError
from dyeline.kit import unfenced

MAX_OUTPUT = 16 * 2**20
POLL = 0.01
_TAIL = 1500


class Crashed(Exception):
    """The other process failed. The message ends with the end of its error output."""


def find(program: str, advice: str) -> str:
    if os.name != "posix":
        raise DyelineError("An agent in another process needs Linux or macOS. On Windows, use WSL.")
    if not (path := shutil.which(program)):
        raise DyelineError(f"The program `{program}` was not found. {advice}")
    return str(Path(path).absolute())


def printed_by(words: Sequence[str], environment: Mapping[str, str]) -> str:
    """What a quick question, such as for a version, prints."""
    try:
        with unfenced():
            done = subprocess.run(  # noqa: S603
                words, env=environment, input=b"", capture_output=True, timeout=30, check=False
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DyelineError(f"{words[0]} does not run: {error}") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise DyelineError(f"{words[0]} exited with {done.returncode}: {said}")
    return done.stdout.decode(errors="replace").strip()


class Child:
    def __init__(
        self,
        name: str,
        words: Sequence[str],
        environment: Mapping[str, str],
        *,
        given: bytes = b"",
        cwd: Path | None = None,
        litter: Sequence[Path] = (),
    ) -> None:
        """`given` is its standard input. The folders and file patterns in `litter` go when it ends."""
        self.name = name
        self._output, self._errors = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        watched, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        keeper = [sys.executable, "-P", str(Path(__file__).with_name("keeper.py"))]
        with unfenced(), TemporaryFile() as stdin, os.fdopen(watched, "rb"):
            stdin.write(given)
            stdin.seek(0)
            self._keeper = subprocess.Popen(  # noqa: S603
                [*keeper, str(watched), json.dumps(list(map(str, litter))), *words],
                env=environment,
                cwd=cwd,
                stdin=stdin,
                stdout=self._output,
                stderr=self._errors,
                pass_fds=[watched],
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._keeper.poll() is None

    def crash(self, what: str = "") -> Crashed:
        what = what or f"exited with {self._keeper.returncode}"
        said = _last(self._errors, _TAIL).strip() or _last(self._output, _TAIL).strip()
        return Crashed(f"{self.name} {what}" + (f": {said}" if said else ", and printed nothing"))

    async def result(self) -> str:
        """Wait for its end, and give its standard output."""
        while True:
            ended = not self.running
            if max(_size(self._output), _size(self._errors)) > MAX_OUTPUT:
                raise Crashed(f"{self.name} printed more than {MAX_OUTPUT // 2**20} MiB")
            if ended:
                break
            await anyio.sleep(POLL)
        if self._keeper.returncode:
            raise self.crash()
        return _last(self._output, MAX_OUTPUT)

    def close(self) -> None:
        self._lifeline.close()
        self._keeper.wait()
        self._output.close()
        self._errors.close()


def _size(file: IO[bytes]) -> int:
    return 0 if file.closed else os.fstat(file.fileno()).st_size


def _last(file: IO[bytes], most: int) -> str:
    size = _size(file)
    data = os.pread(file.fileno(), most, max(0, size - most)) if size else b""
    return data.decode(errors="replace")
