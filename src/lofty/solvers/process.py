"""Run one program in a process group of its own, keeping its log."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from lofty.errors import RunFailed

GRACE = 2.0
"""Seconds between asking a process group to end and killing it. mpirun needs them to end its ranks."""
_AFTERMATH = re.compile(
    r"(?<=\n)(MPI_ABORT was invoked|Primary job +terminated|(mpi|prte)run (detected|noticed)|#0 +Foam::)"
)
"""What MPI and OpenFOAM print after a program's own error, which would push that out of a reason."""
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x1f\x7f-\x9f\ufffd]")
"""Colours, and bytes that are no text."""


def run_program(
    args: Sequence[str | Path],
    folder: Path,
    *,
    timeout: float | None,
    stdin: str | None = None,
    env: Mapping[str, str] | None = None,
    log: str = "log.txt",
) -> Path:
    """Run the program and arguments `args` in `folder`, and return the path of its log.

    It reads the text `stdin`, has `env` added to its environment, and appends its output to the file `log`.
    If it exits non-zero or outlasts `timeout` seconds, `RunFailed` quotes its last lines. Nothing that it
    started is left running.
    """
    path = folder / log
    late = threading.Event()
    with path.open("ab+") as output, tempfile.TemporaryFile("w+") as keys:
        keys.write(stdin or "")
        keys.seek(0)
        _lock(output, shared=True)
        try:
            program = subprocess.Popen(
                args,
                cwd=folder,
                stdin=keys,
                stdout=output,
                stderr=output,
                env={**os.environ, "PWD": str(folder.absolute()), **(env or {})},
                start_new_session=True,
            )
        except OSError as error:
            raise RunFailed(f"{args[0]} could not be started: {error.strerror}") from None

    def end_late() -> None:
        late.set()
        end_group(program.pid)

    # A timer, because `wait(timeout)` polls, and so can double the time of a quick program.
    timer = threading.Timer(timeout or threading.TIMEOUT_MAX, end_late)
    timer.daemon = True
    timer.start()
    try:
        code = program.wait()
    finally:
        timer.cancel()
        end_group(program.pid)
        program.wait()
    if late.is_set():
        raise RunFailed(with_last_lines(f"timed out after {timeout:g} s", path))
    if code:
        raise RunFailed(with_last_lines(f"{Path(args[0]).name} {ending(code)}", path))
    return path


def is_logging(log: Path) -> bool:
    """Whether a program that `run_program` started still lives, even if its parent does not.

    The program inherits the lock on its log, and the system lets go of it when the program ends.
    """
    with contextlib.suppress(FileNotFoundError), log.open("rb+") as file:
        return not _lock(file, shared=False)
    return False


def _lock(file: IO[bytes], shared: bool) -> bool:
    import fcntl  # Not on Windows, where the rest of lofty must still import.

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def end_group(group: int, grace: float = GRACE) -> None:
    """Ask a process group to end, and kill what is left of it after `grace` seconds."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline:
            time.sleep(0.01)
            # A leader that has ended stays in its group until it is reaped.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(group, os.WNOHANG)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)


def ending(code: int) -> str:
    """How a process ended, in words, from its return code."""
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with code {code}"


def with_last_lines(reason: str, log: Path, count: int = 5) -> str:
    """The reason, followed on the same line by the end of a log, if there is one."""
    if not log.is_file():
        return reason
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4000, 0))
        lines = _AFTERMATH.split(file.read().decode(errors="replace"))[0].splitlines()
    plain = (_CONTROLS.sub(" ", line) for line in lines)
    said = [" ".join(line.split())[:200] for line in plain if any(map(str.isalnum, line))]
    return f"{reason}: {' | '.join(said[-count:])}" if said else reason
