"""Runs as jobs in a batch queue, through PSI/J.

The queue is only asked whether a job is over. How it ended comes from the run's own folder, because a
queue forgets its jobs within minutes, and PSI/J then reports even a failed one as completed.
"""

import hashlib
import math
import os
import pickle
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from lofty.errors import LoftyError, NotInstalled, require
from lofty.solvers.base import Point, Result, Solver
from lofty.solvers.job import Job, Trail, conclude, require_room
from lofty.solvers.outcome import Outcome
from lofty.solvers.process import with_last_lines
from lofty.solvers.runners import WORKER, Runner, in_thread

SUBMITTERS = {"slurm": "sbatch", "pbs": "qsub", "lsf": "bsub"}
ENDINGS = {
    "CANCELLED": "the queue cancelled the job",
    "CANCELED": "the queue cancelled the job",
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
SLOWEST_POLL = 30.0
FILE_DELAY = 60.0
"""Seconds for which NFS may hide, from this machine, a file that another has made."""


@dataclass(frozen=True)
class Queue:
    kind: str = "slurm"
    cores: int = 1
    nodes: int = 1
    partition: str | None = None
    account: str | None = None
    jobs: int | None = None
    """How many jobs are in the queue at a time."""
    options: Mapping[str, str | int] = field(default_factory=dict)
    """Further directives, such as `{"mem": "64G"}`."""


@dataclass(frozen=True)
class Queued(Solver):
    """A solver whose runs go through a queue. What it needs may exist only on the nodes."""

    solver: Solver
    queue: Queue
    timeout: float | None = None

    def check(self) -> None:
        require("psij", "cluster")
        if not shutil.which(program := SUBMITTERS[self.queue.kind]):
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
        self._executor = _executor(queued.queue.kind)
        self._closed, self._asking = threading.Event(), threading.Lock()
        self._ids: set[str] = set()
        self._listing: dict[str, tuple[str, str]] | None = None
        self._listed = -math.inf

    def backlog(self, spare: int) -> int:
        return self._overflow

    def is_under_way(self, job: Job) -> bool:
        return job.trail.file("queue").exists() or super().is_under_way(job)

    def submit(self, job: Job) -> Future[Outcome]:
        job = replace(job, solver=self._queued.solver)
        if not job.trail.outcome():
            self._ids.add(self._attach(job) or self._send(job))
        return in_thread(lambda: self._follow(job))

    def close(self, abort: bool) -> None:
        self._closed.set()

    def _attach(self, job: Job) -> str | None:
        marker = job.trail.file("queue")
        if not marker.exists():
            return None
        if not marker.read_text():  # lofty was killed while it submitted: look for the job by its name.
            if (listing := self._jobs(time.monotonic())) is None:
                raise LoftyError(
                    "The queue does not answer, so lofty cannot tell which jobs it has. Try again later."
                )
            found = [native for native, (_, name) in listing.items() if name == _name(job.trail)]
            if not found and not job.trail.file("lock").exists():
                return None
            marker.write_text(f"{self._queued.queue.kind} {found[-1] if found else 'unknown'}")
        return _native_id(job.trail)

    def _send(self, job: Job) -> str:
        import psij

        trail, queue = job.trail, self._queued.queue
        trail.file("job").parent.mkdir(parents=True, exist_ok=True)
        require_room(trail.folder.parent)
        trail.file("job").write_bytes(pickle.dumps(job))
        # PSI/J quotes arguments safely, but not its own paths of folders and logs.
        logged = ["-c", 'log=$1; shift; exec "$@" >>"$log" 2>&1', "lofty", str(trail.file("log"))]
        spec = psij.JobSpec(
            name=_name(trail),
            executable="/bin/sh",
            arguments=[*logged, *WORKER, str(trail.file("job"))],
            resources=psij.ResourceSpecV1(
                node_count=queue.nodes, processes_per_node=math.ceil(queue.cores / queue.nodes)
            ),
            attributes=psij.JobAttributes(
                queue_name=queue.partition,
                account=queue.account,
                custom_attributes={f"{queue.kind}.{key}": value for key, value in queue.options.items()},
            ),
        )
        # Left alone, PSI/J would ask for ten minutes. None leaves the limit to the partition.
        timeout = self._queued.timeout
        spec.attributes.duration = timedelta(minutes=math.ceil(timeout / 60)) if timeout else None  # type: ignore[assignment]
        submitted = psij.Job(spec)
        vars(submitted)["name"] = spec.name  # Its Slurm script looks for the name here, and not in the spec.
        trail.file("queue").touch()
        try:
            self._executor.submit(submitted)
        except psij.SubmitException as error:
            raise LoftyError(
                f"The queue refused a job: {str(error).strip()}\nMend `queue`, and run the study again."
            ) from None
        trail.file("queue").write_text(f"{queue.kind} {submitted.native_id}")
        return str(submitted.native_id)

    def _follow(self, job: Job) -> Outcome:
        trail, start, over_since = job.trail, time.monotonic(), math.inf
        fresh = start
        while not (outcome := trail.outcome()):
            if not trail.file("queue").exists():  # The job found the disk full.
                self._ids.add(self._send(job))
                fresh = time.monotonic()
            now, listing = time.monotonic(), self._jobs(fresh)
            state = "UNKNOWN" if listing is None else listing.get(_native_id(trail), ("FORGOTTEN", ""))[0]
            over_since = min(over_since, now) if state in ENDINGS else math.inf
            waited = state != "COMPLETED" or (trail.file("log").exists() and trail.file("log").stat().st_size)
            if (
                state in ENDINGS
                and (waited or now > over_since + FILE_DELAY)
                and trail.file("queue").exists()
            ):
                reason = with_last_lines(ENDINGS[state], trail.file("log"))
                return trail.outcome() or conclude(job, Outcome([], reason))
            if self._closed.wait(0.5):
                raise InterruptedError
            fresh = max(fresh, time.monotonic() - min(1 + (now - start) / 10, SLOWEST_POLL))
        return outcome

    def _jobs(self, since: float) -> dict[str, tuple[str, str]] | None:
        """Each job's state and name, as of some time after `since`. None if the queue does not answer."""
        with self._asking:
            if self._listed < since:
                self._listed = time.monotonic()
                self._listing = self._ask()
            return self._listing

    def _ask(self) -> dict[str, tuple[str, str]] | None:
        # PSI/J's own polling fails every job when the queue is briefly silent, or gives a new reason to wait.
        slurm = self._queued.queue.kind == "slurm"
        command = ["squeue", "--me", "--all", "-h", "-t", "all", "-o", "%i %T %j"]
        answer = subprocess.run(
            command if slurm else self._executor.get_status_command(set(self._ids)),
            capture_output=True,
            text=True,
            # Defaults such as SQUEUE_PARTITION would hide jobs, which would then seem to be over.
            env={key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")},
        )
        if slurm:
            rows = (line.split() for line in answer.stdout.splitlines())
            return None if answer.returncode else {row[0]: (row[1], row[-1]) for row in rows if len(row) > 2}
        try:
            statuses = self._executor.parse_status_output(answer.returncode, answer.stdout)
        except (RuntimeError, ValueError, KeyError, AssertionError):
            return None
        return {native: (str(status.state), "") for native, status in statuses.items()}


def cancel_job(trail: Trail) -> None:
    """Take a run's job, if it has one, out of its queue."""
    if trail.file("queue").exists() and (words := trail.file("queue").read_text().split()):
        subprocess.run(_executor(words[0]).get_cancel_command(words[1]), capture_output=True)


def _executor(kind: str) -> Any:
    import psij
    from psij.executors.batch.batch_scheduler_executor import BatchSchedulerExecutorConfig

    never = int(threading.TIMEOUT_MAX // 10)
    config = BatchSchedulerExecutorConfig(initial_queue_polling_delay=never)
    return psij.JobExecutor.get_instance(kind, config=config)


def _native_id(trail: Trail) -> str:
    return trail.file("queue").read_text().rpartition(" ")[2]


def _name(trail: Trail) -> str:
    """It tells this run's job from those of other studies."""
    return f"lofty-{trail.folder.name[:4]}-{hashlib.sha256(bytes(trail.folder)).hexdigest()[:8]}"
