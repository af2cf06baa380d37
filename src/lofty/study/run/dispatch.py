"""Where each level's runs are made."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from lofty.errors import DataError
from lofty.solvers.command import Command
from lofty.solvers.imported import Imported
from lofty.solvers.job import AnySolver, Job
from lofty.solvers.queues import Queued, Queueing
from lofty.solvers.runners import Delegated, Inline, Runner, Workers
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State

CHEAP_JOBS = 20
"""How many of a cheap level's jobs wait in a queue at a time."""


@dataclass(frozen=True)
class Dispatch:
    spec: Spec
    state: State
    solvers: Mapping[str, AnySolver]
    """By level, cheapest first."""
    batch: int = CHEAP_JOBS
    jobs: int | None = None
    executor: Executor | None = None

    def runners(self) -> dict[str, Runner]:
        """A new runner for each level. Whoever asks for them closes them."""
        batch = self.batch
        jobs = self.jobs
        executor = self.executor
        runners: dict[str, Runner] = {}
        width = jobs or (batch if executor else 1)
        here = Delegated(executor, width, elastic=not jobs) if executor or width > 1 else Inline()
        workers = Workers(width)
        for level, solver in self.solvers.items():
            if isinstance(solver, Queued):
                if not self.state.folder:
                    raise DataError("A study that uses a queue needs a path, on a disk that the nodes share.")
                first = max(self.spec.first_batch - batch, 0)
                usual = (batch, first) if level == self.spec.top else (CHEAP_JOBS, 0)
                given = solver.queue.jobs or jobs
                runners[level] = Queueing(solver, *((given, 0) if given else usual))
            elif isinstance(solver, Command | Imported) and self.state.folder and not executor:
                runners[level] = workers
            else:
                runners[level] = here
        return runners

    def job(self, record: Record) -> Job:
        spec = self.spec
        level = record.level
        folder = self.state.journal(record).folder if self.state.folder else None
        point = spec.space.spelled(record.point)
        if not point.keys() >= {*spec.given(level)}:  # It was planned before an input was added.
            point = spec.space.spelled(spec.named(level, spec.points(level, [record.point]))[0])
        return Job(
            self.solvers[level],
            point,
            spec.outputs,
            spec.swept(level),
            folder,
            record.key,
            spec.optional(level),
        )
