"""Runs as jobs in a batch queue.

The queue is only asked whether a job is over. How it ended comes from the run's own trail, because a
queue forgets its jobs within minutes.
"""

import hashlib
import math
import shutil
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from lofty.errors import DataError, LoftyError, NotInstalled, require
from lofty.solvers.base import Point, Result, Solver
from lofty.solvers.job import Job, Trail, conclude, require_room
from lofty.solvers.jobfile import write_job
from lofty.solvers.outcome import Outcome
from lofty.solvers.process import with_last_lines
from lofty.solvers.runners import WORKER, Runner, in_thread
from lofty.solvers.schedulers import SCHEDULERS, Listed, Listing, Queue, refusal

ENDINGS = {
    "CANCELLED": "the queue cancelled the job",
    "TIMEOUT": "the job ran out of time in the queue",
    "OUT_OF_MEMORY": "the job ran out of memory",
    "NODE_FAIL": "the job's node failed",
    "BOOT_FAIL": "the job's node failed to start",
    "DEADLINE": "the job missed its deadline",
    "PREEMPTED": "the job was pre-empted",
    "FAILED": "the job failed",
    "FORGOTTEN": "the job left the queue with no result: it was cancelled, timed out, or could not start",
    "COMPLETED": "the job ended with no result",
}
MISHAPS = ("NODE_FAIL", "BOOT_FAIL", "PREEMPTED")
"""Endings that say nothing about the point, so that its job is submitted again."""
REPEATS = 3
SLOWEST_POLL = 30.0


@dataclass(frozen=True)
class Queued(Solver):
    """A solver whose runs go through a queue. What it needs may exist only on the nodes."""

    solver: Solver
    queue: Queue
    timeout: float | None = None

    def check(self) -> None:
        require("psij", "cluster")
        if self.queue.kind == "lsf" and not self.timeout:
            raise DataError("PSI/J needs a time limit for LSF. Give the level a `timeout`.")
        if not shutil.which(program := SCHEDULERS[self.queue.kind].submitter):
            raise NotInstalled(
                f"{program} is not on PATH. Run lofty on the cluster's login node, or remove `queue`."
            )
        try:
            self.solver.check()
        except NotInstalled:
            return

    def run(self, point: Point, folder: Path) -> Result:
        return self.solver.run(point, folder)

    def collect(self, folder: Path) -> Result | None:
        return self.solver.collect(folder)

    def salvage(self, folder: Path) -> Result | None:
        return self.solver.salvage(folder)


class Queueing(Runner):
    def __init__(self, queued: Queued, width: int, overflow: int) -> None:
        """`overflow` more jobs are submitted if they were chosen together, as the first design is."""
        self._overflow = overflow
        self.width, self.pool, self._queued = width, self, queued
        self._scheduler = SCHEDULERS[queued.queue.kind](queued.queue, queued.timeout)
        self._closed, self._asking = threading.Event(), threading.Lock()
        self._ids: dict[Trail, str] = {}
        self._listing: Listing | None = None
        self._listed, self._refused = -math.inf, False

    def backlog(self, spare: int) -> int:
        return self._overflow

    def is_under_way(self, job: Job) -> bool:
        return job.trail.file("queue").exists() or super().is_under_way(job)

    def submit(self, job: Job) -> Future[Outcome]:
        job = replace(job, solver=self._queued.solver)
        if not job.trail.outcome() and not self._attach(job.trail):
            self._send(job)
        return in_thread(lambda: self._follow(job))

    def close(self, abort: bool) -> None:
        self._closed.set()
        if self._refused:  # More may have been submitted meanwhile.
            self._withdraw_hopeless(self._jobs(time.monotonic()) or {})

    def _attach(self, trail: Trail) -> bool:
        """Whether the run has a job already."""
        if (native := _native_id(trail)) == "":  # lofty was stopped while it submitted: look for the name.
            if (listing := self._jobs(time.monotonic())) is None:
                raise LoftyError(
                    "The queue does not answer, so lofty cannot tell which jobs it has. Try again later."
                )
            live = {job.name: number for number, job in listing.items() if job.state not in ENDINGS}
            if native := live.get(_name(trail)):
                self._note(trail, native)
        elif native:
            self._ids[trail] = native
        return bool(native)

    def _send(self, job: Job) -> None:
        trail = job.trail
        trail.file("job").parent.mkdir(parents=True, exist_ok=True)
        require_room(trail.folder.parent)
        write_job(job)
        # NFS may hide for a minute a file that another machine makes, but not what it writes to an old one.
        for kind in ("json", "log"):
            trail.file(kind).touch()
        trail.file("queue").write_text("")
        # PSI/J quotes arguments safely, but not its own paths of folders and logs.
        logged = ["/bin/sh", "-c", 'log=$1; shift; exec "$@" >>"$log" 2>&1', "lofty", str(trail.file("log"))]
        self._note(trail, self._scheduler.submit(_name(trail), [*logged, *WORKER, str(trail.file("job"))]))

    def _note(self, trail: Trail, native: str) -> None:
        trail.file("queue").write_text(f"{self._queued.queue.kind} {native}")
        self._ids[trail] = native

    def _withdraw_hopeless(self, listing: Listing) -> None:
        """Slurm accepts a job that is too long for its partition, and leaves it pending for ever."""
        if "," in (self._queued.queue.partition or ""):  # Another of them may do.
            return
        with self._asking:
            stuck = {native for native, job in listing.items() if job.waits_for == "PartitionTimeLimit"}
            for trail in [trail for trail, native in list(self._ids.items()) if native in stuck]:
                cancel_job(trail)
                trail.file("queue").unlink(missing_ok=True)
                self._refused = True

    def _follow(self, job: Job) -> Outcome:
        trail, repeats = job.trail, 0
        start = fresh = time.monotonic()
        while not (outcome := trail.outcome()):
            listing, native = self._jobs(fresh), _native_id(trail)
            self._withdraw_hopeless(listing or {})
            if self._refused:
                raise refusal("it asks for more time than its partition allows.")
            state = "UNKNOWN" if listing is None else listing.get(native or "", Listed("FORGOTTEN")).state
            if not native or (state in MISHAPS and repeats < REPEATS):  # With no id, it found the disk full.
                repeats += bool(native)
                self._send(job)
                fresh = time.monotonic()
            elif state in ENDINGS:
                reason = with_last_lines(ENDINGS[state], trail.file("log"))
                outcome = trail.outcome() or conclude(job, Outcome([], reason))
                break
            if self._closed.wait(0.5):
                raise InterruptedError
            now = time.monotonic()
            fresh = max(fresh, now - min(1 + (now - start) / 10, SLOWEST_POLL))
        self._ids.pop(trail, None)
        return outcome

    def _jobs(self, since: float) -> Listing | None:
        """The queue as of some time after `since`. None if it does not answer."""
        with self._asking:
            if self._listed < since:
                self._listed = time.monotonic()
                self._listing = self._scheduler.listing(list(self._ids.values()))
            return self._listing


def cancel_job(trail: Trail) -> None:
    """Take a run's job, if it has one, out of its queue."""
    if native := _native_id(trail):
        SCHEDULERS[trail.file("queue").read_text().split()[0]]().cancel(native)


def _native_id(trail: Trail) -> str | None:
    """None if the run has no job, and empty if its submission was cut off."""
    try:
        return trail.file("queue").read_text().rpartition(" ")[2]
    except FileNotFoundError:
        return None


def _name(trail: Trail) -> str:
    """It tells this run's job from those of other studies."""
    return f"lofty-{trail.folder.name[:4]}-{hashlib.sha256(bytes(trail.folder)).hexdigest()[:8]}"
