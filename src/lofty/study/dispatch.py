"""Decide where each level's runs are made."""

from collections.abc import Mapping
from concurrent.futures import Executor

from lofty.errors import DataError
from lofty.solvers.command import Command
from lofty.solvers.imported import Imported
from lofty.solvers.job import AnySolver
from lofty.solvers.queues import Queued, Queueing
from lofty.solvers.runners import Delegated, Inline, Runner, Workers
from lofty.study.definition import Definition

CHEAP_JOBS = 20
"""How many of a cheap level's jobs wait in a queue at a time."""


def runners_for(
    solvers: Mapping[str, AnySolver],
    definition: Definition,
    has_folder: bool,
    batch: int,
    jobs: int | None,
    executor: Executor | None,
) -> dict[str, Runner]:
    width = jobs or (batch if executor else 1)
    here = Delegated(executor, width, elastic=not jobs) if executor or width > 1 else Inline()
    workers = Workers(width)
    runners: dict[str, Runner] = {}
    for level, solver in solvers.items():
        if isinstance(solver, Queued):
            if not has_folder:
                raise DataError("A study that uses a queue needs a path, on a disk that the nodes share.")
            usual = (
                (batch, max(definition.initial - batch, 0)) if level == definition.top else (CHEAP_JOBS, 0)
            )
            given = solver.queue.jobs or jobs
            runners[level] = Queueing(solver, *((given, 0) if given else usual))
        elif isinstance(solver, Command | Imported) and has_folder and not executor:
            runners[level] = workers
        else:
            runners[level] = here
    return runners
