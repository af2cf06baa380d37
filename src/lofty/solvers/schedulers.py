"""The commands of Slurm, PBS and LSF, and what their answers mean."""

import contextlib
import json
import math
import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from lofty.errors import LoftyError

ANSWER_TIME = 60.0
"""Seconds after which a scheduler's command counts as hung."""


class SchedulerError(LoftyError):
    """A scheduler's command failed or hung. The message holds its own words."""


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
    """Further options of the submit command, such as `{"mem": "64G", "exclusive": True}`."""


class Listed(NamedTuple):
    state: str
    """As Slurm calls it; or STUCK, if the job asks for what it can never be given."""
    name: str = ""
    waits_for: str = ""


@dataclass(frozen=True)
class Scheduler(ABC):
    queue: Queue = field(default_factory=Queue)
    timeout: float | None = None
    submitter: ClassVar[str]

    @abstractmethod
    def submit(self, name: str, script: Path, log: Path) -> str:
        """Submit a job, and return its id."""

    @abstractmethod
    def listing(self, ids: Collection[str]) -> dict[str, Listed]:
        """By id, at least those of these jobs that are not over. With no ids, all the user's jobs."""

    @abstractmethod
    def cancel(self, job_id: str) -> None: ...

    def ending(self, job_id: str, state: str, log: Path) -> str:
        """How a job ended whose last `state` says that it is over."""
        return state

    def _submit(self, options: Mapping[str, Any], id_pattern: str, *script: str, stdin: str = "") -> str:
        answer = _ask(self.submitter, *self._flags(options), *script, stdin=stdin)
        if not (found := re.search(id_pattern, answer, re.MULTILINE)):
            raise SchedulerError(f"{self.submitter} gave no job id: {answer.strip()}")
        return found[1]

    def _flags(self, options: Mapping[str, Any]) -> list[str]:
        given = {key: value for key, value in options.items() if value is not None and value is not False}
        return [word for key, value in given.items() for word in self._flag(key, value)]

    def _flag(self, key: str, value: object) -> list[str]:
        return [f"-{key}"] if value is True else [f"-{key}", str(value)]

    @property
    def _minutes(self) -> int | None:
        return math.ceil(self.timeout / 60) if self.timeout else None

    @property
    def _per_node(self) -> int:
        return math.ceil(self.queue.cores / self.queue.nodes)


class Slurm(Scheduler):
    """The id of a job that was sent to another of the site's clusters is `number;cluster`."""

    submitter = "sbatch"
    # The reasons that Slurm's list of them gives for a fault in the job's own request. Limits on a user or a
    # group pass as other jobs end, and PartitionNodeLimit may mean only that nodes are down.
    _NEVER = re.compile(
        "(QOS|Assoc)Max.*Per(Job|Node)|QOSMin|Partition(TimeLimit|Config)|MaxMemPerLimit|BadConstraints"
        "|Invalid(Account|QOS)|(Account|QOS)NotAllowed|DependencyNeverSatisfied|ReservationDeleted"
    )

    def submit(self, name: str, script: Path, log: Path) -> str:
        queue = self.queue
        # Slurm expands % in a path, unless the path has a backslash.
        output = str(log).replace("\\", "\\\\") if "\\" in str(log) else str(log).replace("%", "%%")
        options = (
            {"nodes": queue.nodes, "ntasks": queue.nodes * self._per_node, "ntasks-per-node": self._per_node}
            | {"partition": queue.partition, "account": queue.account, "time": self._minutes}
            | {"export": "ALL", "output": output, "open-mode": "append", **queue.options}
            | {"job-name": name, "parsable": True}
        )
        return self._submit(options, r"^(\d+(;\S+)?)$", str(script))

    def listing(self, ids: Collection[str]) -> dict[str, Listed]:
        options = self.queue.options
        clusters = {job_id.partition(";")[2] for job_id in ids}
        # Of several partitions, another may take the job.
        has_choice = "," in str(options.get("partition", self.queue.partition))
        listing = {}
        for cluster in clusters or str(options.get("clusters", options.get("M", ""))).split(","):
            where = self._flags({"clusters": cluster or None})
            answer = _ask("squeue", "--me", "--all", "-h", "-t", "all", "-o", "%i|%T|%r|%j", *where)
            for number, state, reason, name in re.findall(r"(?m)^(\d+)\|(\w+)\|(.*?)\|(.*)$", answer):
                reason = reason if state == "PENDING" else ""
                never = self._NEVER.match(reason) or (
                    reason == "PartitionNodeLimit" and _exceeds_partition(number, where)
                )
                state = "STUCK" if never and not has_choice else state
                listing[f"{number};{cluster}" if cluster else number] = Listed(state, name, reason)
        return listing

    def cancel(self, job_id: str) -> None:
        _ask("scancel", *self._address(job_id), allowed="Invalid job id|already complet")

    def ending(self, job_id: str, state: str, log: Path) -> str:
        # The log comes first: a job that ends within its grace time is not listed as pre-empted.
        number = job_id.partition(";")[0]
        notices = re.findall(rf"\*\*\* JOB {number} .*", log.read_text(errors="replace"))
        for words, ending in {"PREEMPTION": "PREEMPTED", "TIME LIMIT": "TIMEOUT"}.items():
            if notices and f"DUE TO {words}" in notices[-1]:
                return ending
        if state == "FORGOTTEN":
            with contextlib.suppress(SchedulerError):  # Not every cluster keeps accounts.
                answer = _ask("sacct", "-X", "-n", "-P", "-o", "State", *self._address(job_id, "-j"))
                return next(iter(answer.split()), state)
        return state

    def _address(self, job_id: str, *flag: str) -> list[str]:
        number, _, cluster = job_id.partition(";")
        return [*self._flags({"clusters": cluster or None}), *flag, number]

    def _flag(self, key: str, value: object) -> list[str]:
        words = super()._flag(key, value)
        return ["-" + "=".join(words)] if len(key) > 1 else words


def _exceeds_partition(number: str, where: Sequence[str]) -> bool:
    """Whether a Slurm job's count of nodes would not suit its partition even with all of them up."""
    with contextlib.suppress(SchedulerError):
        job = re.search(r"(?m)^([^|,\n]+)\|(\d+)$", _ask("squeue", "-h", "-j", number, "-o", "%P|%D", *where))
        answer = _ask("sinfo", "-h", "-p", job[1], "-o", "%s|%D", *where) if job else ""
        if job and (
            sizes := re.fullmatch(r"(\d+)(?:-(\d+|infinite))?\|(\d+)", answer.strip().split("\n")[-1])
        ):
            most = math.inf if sizes[2] == "infinite" else int(sizes[2] or sizes[1])
            return not int(sizes[1]) <= int(job[2]) <= min(most, int(sizes[3]))
    return False


def signalled_by_preemption() -> bool:
    """In a Slurm job: whether pre-emption has sent SIGTERM to the solver, and not yet to this process.

    A grace time begins with a signal to the job's steps alone. Many solvers then save and exit with 0.
    """
    if not (job_id := os.environ.get("SLURM_JOB_ID")):
        return False
    preempted = False
    with contextlib.suppress(SchedulerError):
        preempted = bool(re.search(r"\d", _ask("squeue", "-h", "-j", job_id, "-O", "PreemptTime")))
        # If a new step is the first, then the solver was in none, and has finished in peace.
        if preempted and _ask("srun", "--overlap", "-N1", "-n1", "printenv", "SLURM_STEP_ID").strip() == "0":
            return False
    if preempted:
        print(f"*** JOB {job_id} CUT SHORT DUE TO PREEMPTION ***", flush=True)
    return preempted


class Pbs(Scheduler):
    submitter = "qsub"
    _OF_A_NODE = ("mem", "vmem", "ncpus", "ngpus", "mpiprocs", "ompthreads", "host", "vnode", "arch")
    """PBS refuses these beside a `select`, and takes them inside it."""

    def submit(self, name: str, script: Path, log: Path) -> str:
        asked = re.split(r",(?=\w+=)", str(self.queue.options.get("l", "")))
        given = {key: value for key, _, value in (item.partition("=") for item in asked if item)}
        chunk: dict[str, object] = {"ncpus": self._per_node, "mpiprocs": self._per_node}
        if "select" not in given:
            chunk |= {key: given.pop(key) for key in self._OF_A_NODE if key in given}
        resources = {"select": f"{self.queue.nodes}:{_pairs(chunk, ':')}", "place": "scatter"}
        if self._minutes:
            resources["walltime"] = "{}:{:02}:00".format(*divmod(self._minutes, 60))
        options = (
            {"q": self.queue.partition, "A": self.queue.account, "V": True, "o": os.devnull, "e": os.devnull}
            | dict(self.queue.options)
            | {"l": _pairs(resources | given, ","), "N": name}
        )
        return self._submit(options, r"^(\d+(\.\S+)?)$", str(script))

    def listing(self, ids: Collection[str]) -> dict[str, Listed]:
        # Not with -x, which a server that keeps no history refuses. Each job that is over is an error.
        answer = _ask("qstat", "-f", *ids, allowed="Unknown Job Id|Job has finished")
        listing = {}
        for text in re.split(r"(?m)^Job Id: ", answer.replace("\n\t", ""))[1:]:  # Long lines are folded.
            job = dict(re.findall(r"(?m)^ +(\S+) = (.*)$", text))
            state = "PENDING" if job.get("job_state") in ("Q", "H", "W") else "RUNNING"
            reason = job.get("comment", "") if state == "PENDING" else ""
            state = "STUCK" if reason.startswith("Can Never Run") else state
            listing[text.split()[0]] = Listed(state, job.get("Job_Name", ""), reason)
        return listing

    def cancel(self, job_id: str) -> None:
        _ask("qdel", job_id, allowed="Unknown Job Id|Job has finished")


class Lsf(Scheduler):
    submitter = "bsub"
    _ENDINGS: ClassVar = {
        "TERM_PREEMPT": "PREEMPTED",
        "TERM_RC": "NODE_FAIL",
        "TERM_ZOMBIE": "NODE_FAIL",
        "TERM_RUNLIMIT": "TIMEOUT",
        "TERM_MEMLIMIT": "OUT_OF_MEMORY",
        "TERM_OWNER": "CANCELLED",
        "TERM_ADMIN": "CANCELLED",
    }

    def submit(self, name: str, script: Path, log: Path) -> str:
        needs = str(self.queue.options.get("R") or "")
        if not re.search(r"span\[|\{", needs):  # Braces hold a requirement with spans of its own.
            needs = f"{needs} span[ptile={self._per_node}]".strip()
        options = {
            "q": self.queue.partition,
            "P": self.queue.account,
            "n": self.queue.nodes * self._per_node,
        } | {"W": self._minutes, "o": os.devnull, **self.queue.options, "R": needs, "J": name}
        return self._submit(options, r"Job <(\d+)>", stdin=script.read_text())

    def listing(self, ids: Collection[str]) -> dict[str, Listed]:
        fields = "JOBID STAT JOB_NAME PEND_REASON EXIT_REASON"
        answer = _ask("bjobs", "-o", fields, "-json", "-a", *ids, allowed="not found|No .*job found|RECORDS")
        try:
            jobs = [job for job in json.loads(answer)["RECORDS"] if "ERROR" not in job] if answer else []
        except (ValueError, KeyError):
            raise SchedulerError(f"bjobs said: {answer.strip():.300}") from None
        listing = {}
        for job in jobs:
            exited = self._ENDINGS.get(job.get("EXIT_REASON", "").partition(":")[0], "FAILED")
            state = {"DONE": "COMPLETED", "EXIT": exited}.get(job["STAT"], "RUNNING")
            listing[job["JOBID"]] = Listed(state, job["JOB_NAME"], job.get("PEND_REASON", "").strip("; "))
        return listing

    def cancel(self, job_id: str) -> None:
        _ask("bkill", job_id, allowed="already finished|No matching job")


SCHEDULERS: dict[str, type[Scheduler]] = {"slurm": Slurm, "pbs": Pbs, "lsf": Lsf}


def _pairs(values: Mapping[str, object], separator: str) -> str:
    return separator.join(f"{key}={value}" for key, value in values.items())


def _ask(*command: str, stdin: str = "", allowed: str = "") -> str:
    """What a command prints. It may fail with errors that all match `allowed`."""
    # Defaults such as SQUEUE_PARTITION would hide jobs, which would then seem to be over.
    env = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, errors="replace", env=env, timeout=ANSWER_TIME
        )
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"{command[0]} gave no answer in {ANSWER_TIME:g} s") from None
    except OSError as error:
        raise SchedulerError(f"{command[0]} could not be started: {error.strerror}") from None
    errors = done.stderr.strip().splitlines() or [" ".join(done.stdout.split())]
    if done.returncode and not (allowed and all(re.search(allowed, line) for line in errors)):
        raise SchedulerError(f"{command[0]} exited with code {done.returncode}: {' '.join(errors):.500}")
    return done.stdout
