"""Where jobs are performed: here, in worker processes, or by an executor."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor, Future

from lofty.solvers.job import Job, Trail, conclude, perform
from lofty.solvers.outcome import Outcome
from lofty.solvers.process import GRACE, end_group, ending, with_last_lines

WORKER = [sys.executable, "-P", "-u", "-m", "lofty.solvers.worker"]


class Runner(ABC):
    @abstractmethod
    def submit(self, job: Job) -> Future[Outcome]:
        """Start a job, or attach to it if it was started before."""

    def close(self, abort: bool) -> None:  # noqa: B027
        """Stop following the jobs. With `abort`, end those that run on this machine."""


class Inline(Runner):
    """In this process, at once."""

    def submit(self, job: Job) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(perform(job))
        return future


class Delegated(Runner):
    """By the user's executor."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, job: Job) -> Future[Outcome]:
        return self._executor.submit(perform, job)


class Workers(Runner):
    """In processes that a crash cannot take lofty down with, and that outlive it. Each is used again."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._all: list[subprocess.Popen[bytes]] = []
        self._closed = threading.Event()
        self._hiring = threading.Lock()

    def submit(self, job: Job) -> Future[Outcome]:
        return in_background(lambda: self._follow(job))

    def close(self, abort: bool) -> None:
        with self._hiring:
            self._closed.set()
        for worker in self._all:
            assert worker.stdin is not None
            with contextlib.suppress(BrokenPipeError):
                worker.stdin.close()
            if abort:
                worker.terminate()
        for worker in self._all if abort else list(self._idle):
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.wait(2 * GRACE)
            end_group(worker.pid, 0)

    def _follow(self, job: Job, may_repeat: bool = True) -> Outcome:
        while job.trail.is_running() and not self._closed.wait(0.05):
            pass
        start, worker = time.perf_counter(), self._hire()
        assert worker.stdin is not None and worker.stdout is not None
        try:
            pickle.dump(job, worker.stdin)
            worker.stdin.flush()
            answer: Outcome | Exception = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code = worker.wait()
            end_group(worker.pid)
            if self._closed.is_set():
                raise
            if outcome := job.trail.outcome():
                return outcome
            if code == -signal.SIGKILL and may_repeat:  # From outside: no fault of the solver's.
                return self._follow(job, may_repeat=False)
            reason = with_last_lines(f"the solver's process {ending(code)}", job.trail.folder / "python.log")
            return conclude(job, Outcome([], reason, time.perf_counter() - start))
        self._idle.append(worker)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _hire(self) -> subprocess.Popen[bytes]:
        with self._hiring:
            if self._closed.is_set():
                raise InterruptedError
            if self._idle:
                return self._idle.pop()
            pipe = subprocess.PIPE
            self._all.append(
                subprocess.Popen(
                    WORKER, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
                )
            )
            return self._all[-1]


def in_background(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Do something in a thread that, unlike an executor's, does not keep lofty from exiting."""
    future: Future[Outcome] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future


def end_run(trail: Trail) -> None:
    """End the worker that is making a run, if it is on this machine."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, ValueError):
        host, pid = trail.file("pid").read_text().split()
        if host == socket.gethostname() and trail.is_running():
            os.kill(int(pid), signal.SIGTERM)
