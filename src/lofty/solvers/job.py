"""One run of a solver, made so that asking for it twice never pays for it twice.

A job with a folder holds a lock while it runs, and writes its outcome down before it tells anyone.
So whoever is unsure whether a job ran (a resumed study, Dask after losing a worker) performs it again:
that waits for the run if it is still going, and reads its outcome if it is over.
"""

import contextlib
import errno
import itertools
import json
import os
import shutil
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lofty.errors import LoftyError, RunFailed
from lofty.solvers.base import Point, Result, Solver
from lofty.solvers.outcome import Outcome, Row

if TYPE_CHECKING:
    from filelock import FileLock

    from lofty.fields.packing import ReadField

AnySolver = Solver | Callable[[Point], Result]

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT)]


class DiskFull(LoftyError):
    """There is no room for a run. That is no failure of the run, which is repeated later."""


@dataclass(frozen=True)
class Journal:
    """What is written about a run beside its folder, where the solver cannot tidy it away."""

    folder: Path
    key: str = ""
    """Drawn at random for each run, and part of each file's name. So what a worker of an earlier study in
    the same place writes is never taken for this run's."""

    @property
    def name(self) -> str:
        return f"{self.folder.name}.{self.key}" if self.key else self.folder.name

    def file(self, kind: str) -> Path:
        return self.folder.parent / ".trail" / f"{self.name}.{kind}"

    def read(self, kind: str) -> str:
        """Empty if there is no such file."""
        try:
            return self.file(kind).read_text(errors="replace")
        except FileNotFoundError:
            return ""

    def write(self, kind: str, text: str) -> None:
        self.file(kind).parent.mkdir(parents=True, exist_ok=True)
        self.file(kind).write_text(text)

    def lock(self) -> "FileLock":
        from filelock import FileLock  # Slow to import, and `lofty status` can mostly do without.

        self.file("lock").parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.file("lock"))

    def exists(self) -> bool:
        """Whether the run was ever handed to a worker or a queue."""
        return any(self.file(kind).exists() for kind in ("lock", "queue", "json"))

    def forget(self) -> None:
        """Have the run made again."""
        set_aside(self.folder)
        for kind in ("queue", "json"):
            self.file(kind).unlink(missing_ok=True)

    def is_running(self) -> bool:
        if not self.file("lock").exists():
            return False
        try:
            with self.lock().acquire(blocking=False):
                return False
        except TimeoutError:
            return True

    def outcome(self) -> Outcome | None:
        try:
            return Outcome(**json.loads(self.read("json")))
        except ValueError:  # An empty file, or half an outcome, is none.
            return None

    def record(self, outcome: Outcome) -> None:
        with self.file("json").open("w") as file:
            file.write(json.dumps(vars(outcome)))
            # A quick run is cheaper to repeat after a power cut than to force to disk.
            if outcome.seconds is None or outcome.seconds > 1:
                file.flush()
                os.fsync(file.fileno())


@dataclass(frozen=True)
class Job:
    solver: AnySolver
    point: Point
    outputs: tuple[str, ...]
    swept: tuple[str, ...] = ()
    folder: Path | None = None
    """An absolute path. Without one, nothing is kept."""
    key: str = ""
    optional: tuple[str, ...] = ()
    """The outputs that it may lack: a cheap level's fields."""

    @property
    def journal(self) -> Journal:
        assert self.folder is not None
        return Journal(self.folder, self.key)

    def rows(self, result: Result, folder: Path | None = None) -> list[Row]:
        """The solver's answer, once it has passed the checks on all results. Raises `RunFailed` if not."""
        from lofty.rows.results import result_rows  # `lofty status` does without NumPy.

        reader = self.field_reader(folder or self.folder)
        return self._spelled(result_rows(result, self.outputs, self.swept, self.optional, reader))

    def outcome(self, result: Result, seconds: float | None, folder: Path | None = None) -> Outcome:
        """Like `rows`, but a run that fails only by a value such as 9999 keeps its numbers."""
        from lofty.rows.results import Marked

        try:
            return Outcome(self.rows(result, folder), "", seconds)
        except Marked as failure:
            return Outcome([], str(failure), seconds, self._spelled(failure.rows))

    def _spelled(self, rows: Iterable[Row]) -> list[Row]:
        from lofty.data.companions import in_usual_spelling

        return [in_usual_spelling(row, [*self.point, *self.swept], self.outputs) for row in rows]

    def field_reader(self, folder: Path | None) -> "ReadField | None":
        solver = self.solver
        if folder is None or not isinstance(solver, Solver):
            return None
        return lambda name, row: solver.read_field(name, row, folder)


def perform(
    job: Job, watch: Callable[[Job], contextlib.AbstractContextManager[None]] | None = None
) -> Outcome:
    """The job's outcome, running the solver (inside `watch`) only if it has none yet."""
    if job.folder is None:
        if not isinstance(job.solver, Solver) or not job.solver.needs_folder:
            return _attempt(job, Path())
        with tempfile.TemporaryDirectory(prefix="lofty-") as scratch:
            return _attempt(job, Path(scratch))
    with minding_disk(job.folder.parent), job.journal.lock():
        if outcome := job.journal.outcome():
            return outcome
        outcome = salvaged(job)
        if outcome is None:
            require_room(job.folder.parent)
            set_aside(job.folder)
            job.folder.mkdir(exist_ok=True)
            with watch(job) if watch else contextlib.nullcontext():
                outcome = _attempt(job, job.folder)
        return conclude(job, outcome)


@contextlib.contextmanager
def minding_disk(folder: Path) -> Iterator[None]:
    """Turn the system's word for a full disk into lofty's."""
    try:
        yield
    except OSError as error:
        if error.strerror in _NO_ROOM:
            raise disk_full(folder) from None
        raise


def conclude(job: Job, outcome: Outcome) -> Outcome:
    """Write an outcome down, unless it is a failure that a full disk explains."""
    home = job.journal.folder.parent
    if outcome.reason:
        if any(words in outcome.reason for words in _NO_ROOM):
            raise disk_full(home, f" The solver said: {outcome.reason}")
        require_room(home, probe=True)
    job.journal.record(outcome)
    return outcome


def require_room(folder: Path, probe: bool = False, size: int = 2**16) -> None:
    """Raise if the disk is full. A quota shows only when written to, which `probe` does."""
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < size:
        raise disk_full(folder)
    if probe:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(bytes(size))
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            raise disk_full(folder) from None


def disk_full(folder: Path, detail: str = "") -> DiskFull:
    return DiskFull(
        f"The disk that holds {folder} is full, so nothing new was started. Make room and run the same "
        f"command again: the runs that were cut off are repeated, and do not count as failures.{detail}"
    )


def _attempt(job: Job, folder: Path) -> Outcome:
    point = dict(job.point)
    start = time.perf_counter()
    try:
        result = job.solver.run(point, folder) if isinstance(job.solver, Solver) else job.solver(point)
        seconds = time.perf_counter() - start
        return job.outcome(result, seconds, folder)
    except RunFailed as failure:
        reason = str(failure) or "the solver gave no reason"
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
        if job.folder is not None:
            with contextlib.suppress(OSError), (folder / "python.log").open("a") as log:
                traceback.print_exc(file=log)
    return Outcome([], " ".join(reason.split())[:1500], time.perf_counter() - start)


def salvaged(job: Job) -> Outcome | None:
    """The results of an attempt that nobody saw end, if they are whole."""
    if isinstance(job.solver, Solver) and job.journal.folder.exists():
        with contextlib.suppress(RunFailed):
            if (result := job.solver.salvage(job.journal.folder)) is not None:
                return job.outcome(result, None)
    return None


def set_aside(folder: Path) -> None:
    """An attempt that was cut off is moved aside, so that nothing of it passes for the new one's."""
    if folder.exists() and any(folder.iterdir()):
        names = (f"{folder}.cut-off{f'-{turn}' if turn > 1 else ''}" for turn in itertools.count(1))
        folder.rename(next(name for name in names if not Path(name).exists()))
