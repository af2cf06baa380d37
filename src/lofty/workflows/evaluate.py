"""Run one level's solver at given points, in parallel, and carry on from where it stopped."""

import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

import pandas as pd

from lofty.data.points import as_points
from lofty.data.readers import read
from lofty.data.writing import replacing, write_csv
from lofty.errors import DataError
from lofty.solvers.imported import Imported
from lofty.solvers.job import Job
from lofty.solvers.outcome import Outcome
from lofty.solvers.runners import Workers
from lofty.study.file import read_study_file


def evaluate(
    study_file: Path,
    points: Path,
    level: str,
    out: Path | None,
    jobs: int = 1,
    on_run: Callable[[int, int], None] = lambda done, total: None,
) -> pd.DataFrame:
    file = read_study_file(study_file)
    if level not in file.levels:
        raise DataError(f"{study_file} has no level {level}. It has: {', '.join(file.levels)}.")
    table = file.levels[level]
    solver = Imported(table.python or "", table.options, study_file.absolute().parent, table.timeout)
    solver.check()
    given = [name for name in file.inputs if name not in table.sweep]
    x = as_points(read(points), given, what=str(points))
    home = out.absolute().with_name(f"{out.name}.runs") if out else Path(tempfile.mkdtemp())
    todo = {}
    for row in x.tolist():
        point = dict(zip(given, row, strict=True))
        name = hashlib.sha256(json.dumps([f"{v + 0.0:.12g}" for v in row]).encode()).hexdigest()[:16]
        todo[name] = Job(solver, point, tuple(file.outputs), tuple(table.sweep), home / name)
    done = {name: outcome for name, job in todo.items() if (outcome := job.trail.outcome())}

    def save() -> pd.DataFrame:
        rows = [
            {**row, **job.point, "reason": done[name].reason}
            for name, job in todo.items()
            if name in done
            for row in done[name].rows or [{}]
        ]
        frame = pd.DataFrame(
            rows, columns=[*file.inputs, *file.outputs, *["reason"] * any(o.reason for o in done.values())]
        )
        if out:
            write_csv(frame, out)
        return frame

    waiting, runner, saved = [name for name in reversed(todo) if name not in done], Workers(jobs), 0.0
    flying: dict[Future[Outcome], str] = {}
    try:
        while waiting or flying:
            while waiting and len(flying) < jobs:
                name = waiting.pop()
                flying[runner.submit(todo[name])] = name
            for future in wait(flying, return_when=FIRST_COMPLETED).done:
                done[flying.pop(future)] = future.result()
            on_run(len(done), len(todo))
            if time.monotonic() > saved + 1:
                save()
                saved = time.monotonic()
    finally:
        runner.close(abort=True)
        frame = save()
    return frame
