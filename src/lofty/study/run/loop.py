"""The one loop: take runs from a plan, start them, store what they return."""

import contextlib
import statistics
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from lofty.errors import LoftyError
from lofty.solvers.job import Job
from lofty.solvers.outcome import Outcome
from lofty.solvers.queues import cancel_job
from lofty.solvers.runners import Runner
from lofty.study.marks import reconsider_marks
from lofty.study.run.dispatch import Dispatch
from lofty.study.store.state import Record

PATIENCE = 5.0
"""Seconds for which a single pass waits for a run, before it leaves the rest to finish alone."""
QUICK = 0.5
"""Runs that end within this many seconds of each other are stored together, since a commit can take
longer than they do. Until then they are safe in their journals."""


@dataclass(frozen=True)
class Room:
    """What the runners can take now, by level."""

    free: Mapping[str, int]
    width: Mapping[str, int]
    idle: bool
    """Whether no run is under way."""


class Plan:
    """Says which runs to make. This one adds none to those that the loop is given."""

    def next_runs(self, room: Room) -> list[Record]:
        """New pending runs, which are in the state. If there are none, it is asked again after a result."""
        return []

    def revised(self, under_way: Collection[int]) -> list[Record] | None:
        """If the study's settings have changed, all the pending runs that it wants now."""
        return None

    def reason_to_stop(self, level: str) -> str:
        """Asked at the start, after each failure, and after a revision."""
        return ""


@dataclass
class Loop:
    dispatch: Dispatch
    plan: Plan
    on_change: Sequence[Callable[[], None]] = ()
    """Called between runs, and often, so they must be quick."""
    on_quiet: Sequence[Callable[[], None]] = ()
    """Called when no worker is waiting."""
    once: bool = False

    def __post_init__(self) -> None:
        self.state = self.dispatch.state
        self._runners = self.dispatch.runners()
        self._waiting: dict[str, deque[Record]] = {level: deque() for level in self._runners}
        self._underway: dict[Future[Outcome], Record] = {}
        self._unstored: list[tuple[int, Outcome]] = []
        self._stored_at = 0.0
        self._spare = 0
        self._stop = ""

    def run(self, pending: Sequence[Record]) -> str:
        """Make these runs, and those that the plan adds. Returns the plan's reason, if it stopped early."""
        interrupted = False
        try:
            self._resume(pending)
            self._work()
            self._store()
        except BaseException as error:
            interrupted = not isinstance(error, Exception)
            # Runs with no folder have nowhere else to keep their outcomes.
            self._rescue(patient=not (interrupted or self.state.folder))
            raise
        finally:
            for runner in set(self._runners.values()):
                runner.close(abort=interrupted)
        return self._stop

    def _resume(self, pending: Sequence[Record]) -> None:
        """Attach to all that was started, whatever the room: it is being paid for already."""
        for record in pending:
            if self.state.started(record) and _is_under_way(
                self._runners[record.level], self.dispatch.job(record)
            ):
                self._start(record)
            else:
                self._waiting[record.level].append(record)
        self._stop = next(filter(None, map(self.plan.reason_to_stop, self._runners)), "")

    def _work(self) -> None:
        last_news = time.monotonic()
        while True:
            self._fill()
            _call(self.on_change)
            if not self._underway:
                return
            if done := wait(self._underway, timeout=0.5, return_when=FIRST_COMPLETED).done:
                for future in [future for future in self._underway if future in done]:
                    self._finish(future)
                last_news = time.monotonic()
            else:
                self._store()
                self.state.refresh()
                _call(self.on_quiet)
                if self.once and time.monotonic() > last_news + PATIENCE:
                    return

    def _fill(self) -> None:
        """Give every free worker a run: first those that are planned, then new ones."""
        self._revise()
        while not self._stop:
            for level, queue in self._waiting.items():
                while queue and self._free(level) + self._runners[level].backlog(self._spare) > 0:
                    # It may have been cancelled, or told, from another terminal.
                    if self.state.is_pending((record := queue.popleft()).run):
                        if not self._runners[level].in_background:
                            _call(self.on_change)
                        self._start(record)
            planned = not any(self._waiting.values()) and self._plan()
            if not self._revise() and not planned:
                return

    def _revise(self) -> bool:
        """Take up any change of the settings, and say whether there was one."""
        busy = {record.run for record in self._underway.values()} | {run for run, _ in self._unstored}
        if (wanted := self.plan.revised(busy)) is None:
            return False
        for level in self._waiting:
            self._waiting[level] = deque(r for r in wanted if r.level == level and r.run not in busy)
        self._stop = self._stop or next(filter(None, map(self.plan.reason_to_stop, self._runners)), "")
        return True

    def _plan(self) -> bool:
        self._store()
        free = {level: self._free(level) + self._spare for level in self._runners}
        if not any(count > 0 for count in free.values()):
            return False
        widths = {level: runner.width for level, runner in self._runners.items()}
        start = time.monotonic()
        planned = self.plan.next_runs(Room(free, widths, idle=not self._underway))
        for record in planned:
            self._waiting[record.level].append(record)
        if self._waiting[dearest := list(self._runners)[-1]]:
            self._choose_ahead(dearest, time.monotonic() - start)
        return bool(planned)

    def _choose_ahead(self, level: str, choosing: float) -> None:
        """Keep enough points in hand for the workers that finish while the next are being chosen."""
        width = self._runners[level].width
        if seconds := [record.seconds for record in self.state.at(level, "ok") if record.seconds]:
            self._spare = min(round(3 * width * choosing / statistics.fmean(seconds)), width // 4)

    def _free(self, level: str) -> int:
        """Queues have room of their own; the runners on this machine share theirs."""
        runner = self._runners[level]
        return runner.room() - sum(
            self._runners[r.level].pool == runner.pool for r in self._underway.values()
        )

    def _start(self, record: Record) -> None:
        self._underway[self._runners[record.level].submit(self.dispatch.job(record))] = record

    def _collect(self, future: Future[Outcome]) -> Outcome:
        record = self._underway.pop(future)
        outcome = self._runners[record.level].outcome(future)
        self._unstored.append((record.run, outcome))
        return outcome

    def _finish(self, future: Future[Outcome]) -> None:
        level = self._underway[future].level
        failed = self._collect(future).reason
        if failed or not self.state.folder or time.monotonic() > self._stored_at + QUICK:
            self._store()
        if failed:
            self._stop = self._stop or self.plan.reason_to_stop(level)

    def _store(self) -> None:
        if self._unstored:
            with self.state.editing():
                for run, outcome in self._unstored:
                    self.state.finish(run, outcome)
                for level in self._runners:
                    reconsider_marks(self.dispatch.spec, self.state, level)
            self._unstored = []
            self._stored_at = time.monotonic()

    def _rescue(self, patient: bool) -> None:
        """After an error, store what has finished. If `patient`, wait for the rest too."""
        try:
            for future in [future for future in self._underway if patient or future.done()]:
                with contextlib.suppress(Exception):
                    self._collect(future)
        finally:  # A Ctrl-C may end the waiting.
            with contextlib.suppress(LoftyError, OSError):
                self._store()


def _call(hooks: Sequence[Callable[[], None]]) -> None:
    for hook in hooks:
        hook()


def _is_under_way(runner: Runner, job: Job) -> bool:
    """A job that lofty 0.1 left waiting in a queue could not be read when it starts, so it is withdrawn."""
    journal = job.journal
    if (
        not journal.key
        and not journal.read("job").startswith("{")
        and not (journal.read("pid") or journal.outcome())
    ):
        cancel_job(journal)
        journal.file("queue").unlink(missing_ok=True)
    return runner.is_under_way(job)
