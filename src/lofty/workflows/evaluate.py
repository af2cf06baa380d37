"""Run one level's solver at given points, in parallel, and carry on from where it stopped."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

import pandas as pd

from lofty.data.names import listed
from lofty.data.points import points_of
from lofty.data.readers import read, read_table
from lofty.data.writing import check_target, replacing, write_csv
from lofty.errors import DataError
from lofty.solvers.base import Point
from lofty.solvers.job import Job, Trail
from lofty.solvers.outcome import Outcome
from lofty.solvers.runners import Runner
from lofty.study.choosing import meets_constraints
from lofty.study.definition import Definition
from lofty.study.dispatch import runners_for
from lofty.study.loop import Pace
from lofty.study.progress import bars
from lofty.study.store import driving
from lofty.workflows.setup import Setup, differences

Done = dict[str, tuple[Point, Outcome]]
"""By the name of each point."""


def evaluate(
    study_file: Path,
    points: Path,
    level: str | None,
    out: Path | None,
    jobs: int | None = None,
    retry: bool = False,
    progress: bool = False,
) -> pd.DataFrame:
    """The inputs and outputs at each point and, if any failed, a column of reasons.

    With `out`, the table is kept up to date in that file, and the runs' folders in `<out>.runs`.
    """
    setup = Setup.read(study_file)
    definition = setup.definition
    level = level or definition.top
    solver, table, given = setup.checked_solver(level, out), read_table(points), definition.given(level)
    x = points_of(table.named(given), given, definition.space.constants)
    wanted = [dict(zip(given, row, strict=True)) for row in x.tolist()]
    order = list(map(_name, wanted))
    if out:
        check_target(out, ".csv", [study_file, points])
    done = _in_file(out, definition, level) if out else {}
    asked = set(order)
    order = [
        *(name for name in done if name not in asked),
        *(dict.fromkeys(order) if definition.swept(level) else order),
    ]

    with contextlib.ExitStack() as stack:
        if out:
            home = out.absolute().with_name(f"{out.name}.runs")
            stack.enter_context(driving(home))
            _claim(home, out, setup.identity(level), any(outcome.rows for _, outcome in done.values()))
        else:  # Beside the user's files, not in /tmp, where a cluster's nodes would not see it.
            shared = Path.cwd() if setup.file.levels[level].queue else None
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lofty-", dir=shared)))
        todo = {}
        for point, allowed in zip(wanted, meets_constraints(definition, level, x), strict=True):
            name = _name(point)
            job = Job(solver, point, definition.outputs, definition.swept(level), home / name)
            outcome = done[name][1] if name in done else job.trail.outcome()
            if outcome and (outcome.rows or not retry):
                done[name] = point, outcome
            elif not allowed:
                done[name] = point, Outcome([], "not run: it is outside the constraints")
            else:
                if outcome:
                    job.trail.forget()
                    done.pop(name, None)
                todo[name] = job
        report, say = stack.enter_context(bars()) if progress else (None, None)
        total = len(done) + len(todo)

        def write() -> None:
            if out:
                write_csv(_frame(definition, done, order), out)

        def store(job: Job, outcome: Outcome) -> None:
            done[_name(job.point)] = job.point, outcome
            if report and say:
                if outcome.reason:
                    say(f"A run failed: {outcome.reason}")
                report(level, len(done), total)

        stack.callback(write)
        runner, paced = runners_for({level: solver}, definition, True, 20, jobs, None)[level], Pace(write)
        _perform_all(runner, todo.values(), store, lambda: paced(len(done)))
    return _frame(definition, done, order)


def _perform_all(
    runner: Runner, jobs: Iterable[Job], store: Callable[[Job, Outcome], None], between: Callable[[], None]
) -> None:
    waiting, flying = list(jobs)[::-1], dict[Future[Outcome], Job]()
    try:
        while waiting or flying:
            while waiting and len(flying) < runner.width:
                job = waiting.pop()
                flying[runner.submit(job)] = job
            between()
            for future in wait(flying, timeout=0.5, return_when=FIRST_COMPLETED).done:
                store(flying.pop(future), future.result())
    finally:
        runner.close(abort=True)


def _name(point: Point) -> str:
    """The same for a point that has been through a text file."""
    return hashlib.sha256(
        json.dumps([f"{value + 0.0:.12g}" for value in point.values()]).encode()
    ).hexdigest()[:16]


def _frame(definition: Definition, done: Done, order: Iterable[str]) -> pd.DataFrame:
    results = (done[name] for name in order if name in done)
    rows = [
        row | point | {"reason": outcome.reason} for point, outcome in results for row in outcome.rows or [{}]
    ]
    reasons = ["reason"] if any(row["reason"] for row in rows) else []
    return pd.DataFrame(rows, columns=[*definition.space.names, *definition.outputs, *reasons])


def _in_file(out: Path, definition: Definition, level: str) -> Done:
    """What an earlier call wrote. Any other file is left alone."""
    if out.is_dir():
        raise DataError(f"{out} is a folder. Give -o the name of a file.")
    if not out.is_file() or not out.stat().st_size:
        return {}
    frame, names = read(out), [*definition.space.names, *definition.outputs]
    if set(frame.columns) - {"reason"} != set(names):
        raise DataError(
            f"{out} exists, with other columns than {listed(names)}, so it cannot be resumed. "
            "Give -o another file."
        )
    done: Done = {}
    for values, reason in zip(
        frame[names].to_numpy(float).tolist(), frame.get("reason", [None] * len(frame)), strict=True
    ):
        row = dict(zip(names, values, strict=True))
        point = {name: row[name] for name in definition.given(level)}
        if not any(map(pd.isna, values)):
            rows = done.setdefault(_name(point), (point, Outcome()))[1].rows
            if row not in rows:
                rows.append(row)
        elif isinstance(reason, str):
            done[_name(point)] = point, Outcome([], reason)
    return done


def _claim(home: Path, out: Path, identity: dict[str, object], has_results: bool) -> None:
    """Make sure that one file never mixes the results of two solvers."""
    note = home / "solver.json"
    if note.exists() and (changed := differences(json.loads(note.read_text()), identity)):
        if has_results:
            raise DataError(
                f"{out} holds the results of another solver (changed: {listed(changed)}). "
                "Give -o another file."
            )
        for outcome in home.glob(".trail/*.json"):
            Trail(home / outcome.stem).forget()
    with replacing(note) as draft:
        draft.write_text(json.dumps(identity))
