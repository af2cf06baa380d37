"""The process in which runs are made: `python -m lofty.solvers.worker [JOB_FILE]`.

It performs the job in the file, or each job that arrives on standard input. It belongs to no terminal,
so if lofty is killed it finishes its run, writes the outcome down and ends.
"""

import contextlib
import faulthandler
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from lofty.errors import LoftyError
from lofty.solvers.command import Command
from lofty.solvers.imported import Imported
from lofty.solvers.job import DiskFull, Job, perform, set_aside
from lofty.solvers.jobfile import read_job
from lofty.solvers.outcome import Outcome
from lofty.solvers.process import GRACE
from lofty.solvers.schedulers import signalled_by_preemption
from lofty.solvers.scripts import ScriptEdited, require_unchanged


@contextlib.contextmanager
def _watched(job: Job) -> Iterator[None]:
    """Say who makes the run, and end it if its study is removed."""
    solver = job.solver
    over = threading.Event()
    assert isinstance(solver, Command | Imported)
    require_unchanged(solver.scripts)
    job.journal.write("pid", f"{socket.gethostname()} {os.getpid()}")
    threading.Thread(target=_end_if_removed, args=[job.journal.file("pid").open(), over], daemon=True).start()
    try:
        with _hosting(job, solver) if isinstance(solver, Imported) else contextlib.nullcontext():
            yield
    finally:
        over.set()


def _end_if_removed(file: IO[str], over: threading.Event) -> None:
    """Nobody could collect the run, and its solver might write into a new study's folder of that name."""
    with file:
        while not over.wait(0.2):
            if not os.fstat(file.fileno()).st_nlink:
                os.kill(os.getpid(), signal.SIGTERM)
                break


@contextlib.contextmanager
def _hosting(job: Job, solver: Imported) -> Iterator[None]:
    """Keep a Python solver's output, and its timeout."""
    os.chdir(solver.home)
    if (beside := str((solver.home / solver.name).parent)) not in sys.path:
        sys.path.append(beside)
    with (job.journal.folder / "python.log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    with contextlib.suppress(LoftyError):  # The run reports it.
        solver.loaded()  # A slow import is no part of the time allowed.
    timer = threading.Timer(solver.timeout or 0, _time_out, [job, solver.timeout])
    if solver.timeout:
        timer.start()
        # Compiled code that never lets go of the interpreter stops the timer, but not this.
        faulthandler.dump_traceback_later(solver.timeout + 2 * GRACE, exit=True)
    try:
        yield
    finally:
        timer.cancel()
        faulthandler.cancel_dump_traceback_later()


def _time_out(job: Job, timeout: float) -> None:
    job.journal.record(Outcome([], f"timed out after {timeout:g} s", timeout))
    os.kill(os.getpid(), signal.SIGTERM)


def _serve() -> None:
    jobs = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            job = pickle.load(jobs)
            try:
                pickle.dump(perform(job, _watched), answers)
            except (LoftyError, OSError) as error:
                pickle.dump(error, answers)


@contextlib.contextmanager
def _watched_in_queue(job: Job) -> Iterator[None]:
    with _watched(job):
        yield
    if signalled_by_preemption():  # Whatever the solver said, it did not get to finish.
        set_aside(job.journal.folder)
        raise KeyboardInterrupt


def _serve_queue(path: Path) -> None:
    with contextlib.suppress(DiskFull, ScriptEdited):
        if job := read_job(path):
            perform(job, _watched_in_queue)
            return
    path.with_suffix(".queue").unlink(missing_ok=True)  # That needs no room, and has the run submitted again.


def main() -> None:
    # Unwinding ends the programs that the solver started, and records no outcome.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if sys.argv[1:]:
            _serve_queue(Path(sys.argv[1]))
        else:
            _serve()
    except KeyboardInterrupt:
        if os.getpgrp() == os.getpid():  # Its own group holds whatever else the solver started.
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


if __name__ == "__main__":
    main()
