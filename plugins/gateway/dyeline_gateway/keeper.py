"""A program that runs another, and then ends all that it started: `keeper.py FD LITTER WORD...`.

It acts when the program ends or the pipe FD closes, so it also works when dyeline is killed.
LITTER is a JSON list of what to remove then: folders, and patterns of files.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

_SET_CHILD_SUBREAPER = 36


def _end_descendants() -> None:
    while found := psutil.Process().children(recursive=True):
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(found, timeout=1)


def _remove(path: Path) -> None:
    if "*" not in path.name:
        shutil.rmtree(path, ignore_errors=True)
        return
    with suppress(OSError):
        for file in path.parent.glob(path.name):
            file.unlink()
        path.parent.rmdir()  # only if nothing else is in it


def main(lifeline: str, litter: str, *words: str) -> int:
    if sys.platform == "linux":  # a process that detaches itself then still descends from this one
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        program = subprocess.Popen(words)  # noqa: S603

        def watch() -> None:
            os.read(int(lifeline), 1)
            program.kill()

        Thread(target=watch, daemon=True).start()
        code = program.wait()
        return code if code >= 0 else 128 - code
    except OSError as error:
        sys.stderr.write(f"{error}\n")
        return 127
    finally:
        _end_descendants()
        for path in json.loads(litter):
            _remove(Path(path))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
