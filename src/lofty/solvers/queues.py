"""Runs as jobs in a batch queue.

A run's outcome comes from its own journal, because a queue forgets its jobs within minutes. The queue is
only asked why a job waits, and what became of one that left no outcome.
"""

import contextlib
import hashlib
import json
import shlex
import shutil
import threading
import time
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lofty.errors import LoftyError, NotInstalled
from lofty.solvers.base import Point, Result, Solver
from lofty.solvers.job import Job, Journal, conclude, require_room, salvaged
from lofty.solvers.jobfile import write_job
from lofty.solvers.outcome import Outcome
from lofty.solvers.process import with_last_lines
from lofty.solvers.runners import WORKER, Runner, in_thread
from lofty.solvers.schedulers import SCHEDULERS, Listed, Queue, SchedulerError

if TYPE_CHECKING:
    from lofty.data.fields import Field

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
TICK = 0.5
SLOWEST_POLL = 30.0


@dataclass(frozen=True)
class Queued(Solver):
    """A solver whose runs go through a queue. What it needs may exist only on the nodes."""

    solver: Solver
    queue: Queue
    timeout: float | None = None

    def check(self) -> None:
        if not shutil.which(program := SCHEDULERS[self.queue.kind].submitter):
            raise NotInstalled(
                f"{program} is not on PATH. Run lofty on the cluster's login node, or remove `queue`."
            )
        with contextlib.suppress(NotInstalled):
            self.solver.check()

    def run(self, point: Point, folder: Path) -> Result:
        return self.solver.run(point, folder)

    def as_written(self, point: Point) -> Point:
        return self.solver.as_written(point)

    def collect(self, folder: Path) -> Result | None:
        return self.solver.collect(folder)

    def read_field(self, name: str, row: Point, folder: Path) -> "Field | None":
        return self.solver.read_field(name, row, folder)

    def salvage(self, folder: Path) -> Result | None:
        return self.solver.salvage(folder)


@dataclass(frozen=True)
class Ticket:
    """What is kept in a run's journal about its job, so that any later process can follow it."""

    kind: str = ""
    job_id: str = ""
    """Empty while the job is being submitted."""
    repeats: int = 0
    waits_for: str = ""

    @classmethod
    def read(cls, journal: Journal) -> "Ticket | None":
        try:
            text = journal.file("queue").read_text()
        except FileNotFoundError:
            return None
        return cls(**json.loads(text)) if text.startswith("{") else cls(*text.split())  # type: ignore[arg-type]

    def write(self, journal: Journal) -> None:
        journal.file("queue.new").write_text(json.dumps(asdict(self)))
        journal.file("queue.new").replace(journal.file("queue"))


class Queueing(Runner):
    """One thread asks the queue. Outcomes are awaited in others, so that a hung queue delays none."""

    def __init__(self, queued: Queued, width: int, overflow: int) -> None:
        """`overflow` more jobs are submitted if they were chosen together, as the first design is."""
        self.width = width
        self.pool = self
        self._queued = queued
        self._overflow = overflow
        self._scheduler = SCHEDULERS[queued.queue.kind](queued.queue, queued.timeout)
        self._jobs: dict[Journal, Job] = {}
        self._closed = threading.Event()
        self._acting = threading.Lock()
        self._error: Exception | None = None
        self._submitted = time.monotonic()
        threading.Thread(target=self._poll, daemon=True).start()

    def backlog(self, spare: int) -> int:
        return self._overflow

    def is_under_way(self, job: Job) -> bool:
        return job.journal.file("queue").exists() or super().is_under_way(job)

    def submit(self, job: Job) -> Future[Outcome]:
        job = replace(job, solver=self._queued.solver)
        with self._acting:
            if self._error:
                raise self._error
            if not job.journal.outcome():
                self._attach(job)
            self._jobs[job.journal] = job
            self._submitted = time.monotonic()
        return in_thread(lambda: self._outcome(job.journal))

    def close(self, abort: bool) -> None:
        if self._error:  # Jobs that were submitted meanwhile may be stuck too.
            with contextlib.suppress(LoftyError, OSError):
                self._review()
        with self._acting:  # A submission under way gets to note its id.
            self._closed.set()

    def _attach(self, job: Job) -> None:
        """Submit the run, unless it has a job already."""
        if (ticket := Ticket.read(job.journal)) is None:
            self._send(job, repeats=0)
        elif not ticket.job_id:  # Its submission was cut off, and may have gone through.
            try:
                listing = self._scheduler.listing([])
            except SchedulerError as error:
                raise LoftyError(f"lofty cannot tell which jobs it has: {error}\nTry again later.") from None
            live = {listed.name: job_id for job_id, listed in listing.items() if listed.state not in ENDINGS}
            if job_id := live.get(_name(job.journal)):
                Ticket(self._queued.queue.kind, job_id, ticket.repeats).write(job.journal)
            elif not job.journal.outcome():
                self._send(job, ticket.repeats)

    def _send(self, job: Job, repeats: int) -> None:
        journal = job.journal
        ticket = Ticket(self._queued.queue.kind, repeats=repeats)
        script = journal.file("sh")
        log = journal.file("log")
        script.parent.mkdir(parents=True, exist_ok=True)
        require_room(journal.folder.parent)
        write_job(job)
        worker = shlex.join([*WORKER, str(journal.file("job"))])
        script.write_text(f"#!/bin/sh\nexec {worker} >>{shlex.quote(str(log))} 2>&1\n")
        # NFS may hide for a minute a file that another machine makes, but not what it writes to an old one.
        for path in (journal.file("json"), log):
            path.touch()
        ticket.write(journal)
        try:
            replace(ticket, job_id=self._scheduler.submit(_name(journal), script, log)).write(journal)
        except SchedulerError as error:
            raise _refusal(str(error)) from None

    def _outcome(self, journal: Journal) -> Outcome:
        while not (outcome := journal.outcome()):
            if self._error:
                raise self._error
            if self._closed.wait(TICK):
                raise InterruptedError
        self._jobs.pop(journal, None)
        return outcome

    def _poll(self) -> None:
        """Ask the queue about the jobs, less often as the last submission recedes."""
        asked = time.monotonic()
        while not self._closed.wait(TICK) and not self._error:
            if (now := time.monotonic()) > asked + min((now - self._submitted) / 10, SLOWEST_POLL):
                asked = now
                try:
                    self._review()
                except Exception as error:
                    self._error = error

    def _review(self) -> None:
        tickets = {journal: Ticket.read(journal) for journal in list(self._jobs) if not journal.outcome()}
        ids = [ticket.job_id for ticket in tickets.values() if ticket and ticket.job_id]
        try:
            listing = self._scheduler.listing(ids) if ids else {}
        except SchedulerError as error:
            listing = dict.fromkeys(ids, Listed("UNKNOWN", waits_for=str(error)))
        with self._acting:
            for journal, ticket in tickets.items():
                if (job := self._jobs.get(journal)) is None or journal.outcome() or self._closed.is_set():
                    continue
                if ticket is None:  # The job could not start its run, as on a full disk, and withdrew.
                    self._send(job, repeats=0)
                elif ticket.job_id and ticket == Ticket.read(journal):
                    self._follow(job, ticket, listing.get(ticket.job_id, Listed("FORGOTTEN")))

    def _follow(self, job: Job, ticket: Ticket, listed: Listed) -> None:
        journal = job.journal
        if listed.state == "STUCK":
            cancel_job(journal)
            journal.file("queue").unlink()
            self._jobs.pop(journal, None)
            self._error = _refusal(
                f"it would wait for ever ({listed.waits_for}), as when it asks for more time, cores, nodes "
                "or memory than its partition, QOS or account allows."
            )
        elif listed.state in ENDINGS:
            ending = self._scheduler.ending(ticket.job_id, listed.state, journal.file("log"))
            if ending in MISHAPS and ticket.repeats < REPEATS:
                self._send(job, ticket.repeats + 1)
            else:
                reason = ENDINGS.get(ending, ENDINGS[listed.state])
                conclude(job, salvaged(job) or Outcome([], with_last_lines(reason, journal.file("log"))))
        elif listed.waits_for != ticket.waits_for:
            replace(ticket, waits_for=listed.waits_for).write(journal)


def cancel_job(journal: Journal) -> None:
    """Take a run's job, if it has one, out of its queue."""
    if (ticket := Ticket.read(journal)) and ticket.job_id:
        SCHEDULERS[ticket.kind]().cancel(ticket.job_id)


def waiting_reason(journal: Journal) -> str:
    """Why a run's job was waiting when the queue was last asked. Empty if it was not."""
    ticket = Ticket.read(journal)
    if not ticket or not ticket.waits_for or journal.outcome():
        return ""
    repeat = f" (repeat {ticket.repeats} of {REPEATS})" if ticket.repeats else ""
    return f"job {ticket.job_id}{repeat} is waiting: {ticket.waits_for}"


def _refusal(why: str) -> LoftyError:
    return LoftyError(f"The queue refused a job: {why}\nMend `queue` or `timeout`, and run the study again.")


def _name(journal: Journal) -> str:
    """It tells this run's job from those of other studies."""
    place = hashlib.sha256(bytes(journal.folder.with_name(journal.name))).hexdigest()
    return f"lofty-{journal.name[:4]}-{place[:8]}"
