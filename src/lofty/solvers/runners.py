"""Where jobs are performed: here, in worker processes, or by an executor."""

import contextlib
import math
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

from lofty.errors import LoftyError
from lofty.solvers.job import Job, Journal, conclude, perform
from lofty.solvers.outcome import Outcome
from lofty.solvers.process import GRACE, end_group, ending, with_last_lines

WORKER = [sys.executable, "-P", "-u", "-m", "lofty.solvers.worker"]


class Runner(ABC):
    width = 1
    """How many jobs it performs at a time."""
    pool: object = "this machine"
    """Runners with the same pool share their width."""
    in_background = True

    @abstractmethod
    def submit(self, job: Job) -> Future[Outcome]:
        """Start a job, or attach to it if it was started before."""

    def room(self) -> int:
        """The width as it is now."""
        return self.width

    def backlog(self, spare: int) -> int:
        """How many jobs it takes beyond its width, when `spare` are being chosen ahead."""
        return 0

    def is_under_way(self, job: Job) -> bool:
        """Whether submitting a job that has a folder would start nothing new."""
        return job.journal.is_running() or job.journal.outcome() is not None

    def outcome(self, future: Future[Outcome]) -> Outcome:
        return future.result()

    def close(self, abort: bool) -> None:  # noqa: B027
        """Stop following the jobs. With `abort`, end those that run on this machine."""


class Inline(Runner):
    """In this process, at once."""

    in_background = False

    def submit(self, job: Job) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(perform(job))
        return future


class Delegated(Runner):
    """By the user's executor or, without one, in threads."""

    def __init__(self, executor: Executor | None, width: int, elastic: bool) -> None:
        """With `elastic`, the width follows the executor's workers, which a cluster gains and loses."""
        self._executor = executor
        self.width = width
        self._elastic = elastic
        self._counted = -math.inf
        self._futures: list[Future[Outcome]] = []

    def room(self) -> int:
        if self._elastic and time.monotonic() > self._counted + 2:
            self.width = _workers_of(self._executor) or self.width
            self._counted = time.monotonic()
        return self.width

    def backlog(self, spare: int) -> int:
        return spare if self._executor and self._elastic else 0  # It holds them until a worker is free.

    def submit(self, job: Job) -> Future[Outcome]:
        if self._executor is None:
            return in_thread(lambda: perform(job))
        try:
            future = self._executor.submit(_perform_anew, job, os.urandom(16))
        except Exception as error:
            raise _executor_failed(error) from error
        self._futures = [*(other for other in self._futures if not other.done()), future]
        return future

    def outcome(self, future: Future[Outcome]) -> Outcome:
        try:
            return future.result()
        except LoftyError:
            raise
        except Exception as error:
            # Dask has by then tried the run on several workers, and it ended them all.
            if type(error).__name__ == "KilledWorker":
                return Outcome([], "the solver ended the process of every worker that ran it")
            raise _executor_failed(error) from error

    def close(self, abort: bool) -> None:
        for future in self._futures if abort else ():
            future.cancel()


def _perform_anew(job: Job, _unique: bytes) -> Outcome:
    """Dask answers a call that it has seen before from memory, even with an error that is since mended."""
    return perform(job)


def _workers_of(executor: Executor | None) -> int | None:
    """How many tasks an executor runs at a time, which the standard interface does not tell."""
    if client := getattr(executor, "_client", None):
        return sum(client.nthreads().values())
    return getattr(executor, "_max_workers", None)


def _executor_failed(error: Exception) -> LoftyError:
    return LoftyError(
        f"The executor could not make a run: {type(error).__name__}: {error}\nA process pool needs a solver "
        "that is defined at the top of a module, and that does not end its process. Finished runs are kept."
    )


class Workers(Runner):
    """In processes that a crash cannot take lofty down with, and that outlive it. Each is used again."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._idle: list[subprocess.Popen[bytes]] = []
        self._all: list[subprocess.Popen[bytes]] = []
        self._closed = threading.Event()
        self._hiring = threading.Lock()

    def submit(self, job: Job) -> Future[Outcome]:
        return in_thread(lambda: self._follow(job))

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
        while job.journal.is_running() and not self._closed.wait(0.05):
            pass
        start = time.perf_counter()
        worker = self._hire()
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
            if outcome := job.journal.outcome():
                return outcome
            if code == -signal.SIGKILL and may_repeat:  # From outside: no fault of the solver's.
                return self._follow(job, may_repeat=False)
            reason = with_last_lines(
                f"the solver's process {ending(code)}", job.journal.folder / "python.log"
            )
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


def in_thread(work: Callable[[], Outcome]) -> Future[Outcome]:
    """Do something in a thread that, unlike an executor's, does not keep lofty from exiting."""
    future: Future[Outcome] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future


def end_run(journal: Journal) -> None:
    """End the worker that is making a run, if it is on this machine."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, ValueError):
        host, pid = journal.file("pid").read_text().split()
        if host == socket.gethostname() and journal.is_running():
            os.kill(int(pid), signal.SIGTERM)
