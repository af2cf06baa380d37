"""Whole jobs on a study file: run it, ask it for points, tell it results."""

import hashlib
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from lofty.data.table import Table
from lofty.errors import DataError, LoftyError, RunFailed
from lofty.io.readers import read_table
from lofty.names import listed
from lofty.solvers.base import Solver
from lofty.solvers.job import Job, salvaged
from lofty.solvers.outcome import Row
from lofty.study.asked import sweep_advice
from lofty.study.intake import amending, telling
from lofty.study.run.checks import check_budget
from lofty.study.run.dispatch import Dispatch
from lofty.study.run.loop import Loop, Plan
from lofty.study.spec.spec import Spec
from lofty.study.status import advice
from lofty.study.store.database import Store
from lofty.study.store.folder import STORE, driving, update_copy
from lofty.study.store.state import State
from lofty.study.study import Study
from lofty.workflows.setup import Setup, read_results
from lofty.workflows.versions import Version, read_as_now


def run_study(
    study_file: Path,
    out: Path,
    jobs: int | None = None,
    once: bool = False,
    same_solver: bool = False,
    progress: bool = False,
) -> Study:
    """Take a study file to a finished folder, from wherever an earlier call left it."""
    setup = Setup.read(study_file)
    file = setup.file
    for name in setup.solved:
        setup.checked_solver(name, out)
        if name not in setup.spec.runs and setup.spec.budget is None:
            raise DataError(f"{study_file}: levels.{name}.runs is missing. For example: runs = 15")
    check_budget(setup.spec, setup.solved, Store(out, results=False) if (out / STORE).exists() else State())
    with driving(out):
        study = setup.open(out)
        solvers = {name: _same_solver(setup, study.state, name, same_solver) for name in setup.solved}
        read_as_now(setup, study.state, solvers)
        study.run(
            solvers,
            batch=file.batch,
            jobs=jobs,
            target=file.target,
            max_failures=file.max_failures,
            once=once,
            progress=progress,
        )
        if read_as_now(setup, study.state, solvers):
            study.save()
        _refresh_report(study)
    return study


def next_steps(study: Study, study_file: Path, out: Path) -> str:
    """What is left to do after `run_study`, for the user."""
    setup = Setup.read(study_file)
    return advice(study.state, setup.solved, setup.file.target is not None, study_file, out)


def ask(
    study_file: Path, out: Path, count: int, level: str | None, fix: Mapping[str, str] | None = None
) -> tuple[pd.DataFrame, str]:
    """Points to run by hand, which are now pending; and what to sweep at each, if anything."""
    setup = Setup.read(study_file)
    level = setup.spec.level(level)
    points = pd.DataFrame(setup.open(out).ask(count, level, fix=fix), columns=setup.spec.space.names)
    return points[list(setup.spec.given(level))], sweep_advice(setup.spec, level)


def tell(study_file: Path, results: Path, out: Path, level: str | None) -> str:
    """Add the runs in a file, and say what became of them."""
    setup = Setup.read(study_file)
    table = read_table(results)
    lines = []
    if not (out / STORE).exists():
        with warnings.catch_warnings(action="ignore"):
            read_results(setup.spec, table, level, "hand", {})  # A bad file must not leave a new study.
        lines.append(f"Started a new study in {out}.")
    study = setup.open(out)
    lines += study.state.consistently(lambda: _enter(study.spec, study.state, table, level))
    study.save()
    _refresh_report(study, create=False)
    return "\n".join(lines)


def _enter(spec: Spec, state: State, table: Table, level: str | None) -> list[str]:
    told = read_results(spec, table, level, "hand", state.notes.all_units(), state)
    with state.editing():
        before = state.successful()
        news = told.enter(spec, state)

    records = [record for records in told.records.values() for record in records]
    known = f"; the study had the other {len(records) - news} already" if news < len(records) else ""
    lines = [*told.notes, f"Stored {news} of {len(records)} runs{known}."]
    if list(told.records) != [level or spec.top]:
        counts = (f"{len(records)} {name}" for name, records in told.records.items())
        lines.append(f"The file names their levels: {listed(counts)}.")
    if reasons := [record.reason for record in records if record.status == "failed"]:
        lines.append(
            f"Rows with no usable outputs: {len(reasons)} ({listed(dict.fromkeys(reasons))}). "
            "They count as failed runs until their results are told."
        )
    if repeated := telling.repeated(spec, before, state.successful()):
        lines.append(
            f"These runs now have a second result at the same point: {listed(map(str, repeated))}. "
            "Both count. If the new one is a correction, take the old one out with `lofty reject`."
        )
    if disowned := telling.disowned(spec, before, records):
        lines.append(
            f"The file gives these runs as failed: {listed(map(str, disowned))}. "
            "They keep their earlier results until `lofty reject` takes them out."
        )
    return lines


def reject(folder: Path, runs: list[int], reason: str, undo: bool) -> None:
    study = Study.open(folder)
    amending.reject(study.state, runs, reason, undo)
    study.save()
    _refresh_report(study, create=False)


def cancel(folder: Path, runs: list[int]) -> None:
    study = Study.open(folder)
    amending.cancel(study.state, runs)
    study.save_table()


def recollect(folder: Path, runs: list[int]) -> list[str]:
    """Read runs' folders again, as the study file now says. Returns a line about each."""
    setup = Setup.of(folder)
    study = setup.open(folder)
    solvers = {name: setup.local_solver(name) for name in setup.solved}
    amending.recollect(Dispatch(study.spec, study.state, solvers), runs)
    study.save()
    _refresh_report(study, create=False)
    records = (study.state.records[run] for run in runs)
    return [f"Run {r.run}: {r.status}. {r.reason}".strip() for r in records]


def run_point(folder: Path, point: Mapping[str, float]) -> list[Row]:
    """Run one point at the highest level, beyond the budget, and add it. A point is never run twice."""
    setup = Setup.of(folder)
    top = setup.spec.top
    (asked,) = setup.spec.named(top, np.array([[point[name] for name in setup.spec.given(top)]]))
    given = setup.spec.as_written(setup.checked_solver(top, folder), asked)
    with driving(folder):
        study = setup.open(folder)
        solver = _same_solver(setup, study.state, top, vouched=False)
        earlier = [r for r in study.state.at(top, "ok", "pending") if r.point == given]
        record = (earlier or study.state.plan(top, [given], "solver", new_round=True))[0]
        if record.status == "pending":
            Loop(Dispatch(study.spec, study.state, {top: solver}), Plan()).run([record])
            study.save()
            _refresh_report(study, create=False)
    record = study.state.records[record.run]
    if record.status != "ok":
        raise RunFailed(
            f"Run {record.run} failed: {record.reason}\nIts files are in {study.state.journal(record).folder}"
        )
    return record.rows


def write_study_report(study: Study, path: Path, test: Path | None = None) -> None:
    from lofty.report.page import write_report

    history = pd.DataFrame([{"runs": runs, **errors} for runs, errors in study.state.notes.history])
    usable = len(history) > 2 and set(study.spec.outputs) <= set(history)
    model = study.model
    standing = study.standing() if study.spec.goal else None
    write_report(
        model, path, test=test, runs=study.table(), history=history if usable else None, standing=standing
    )


def _refresh_report(study: Study, create: bool = True) -> None:
    """Write report.html, unless it already shows these runs: cron calls again and again."""
    assert study.path is not None
    page = study.path / "report.html"
    state = study.state
    shown = hashlib.sha256(repr((state.notes.definition, state.records)).encode()).hexdigest()
    if not study.has_model:
        update_copy(page, lambda path: path.unlink(missing_ok=True))
        return
    due = state.notes.reported != shown if page.exists() else create
    if due and update_copy(page, lambda path: write_study_report(study, path)):
        with state.editing():
            state.notes.reported = shown


def _same_solver(setup: Setup, state: State, level: str, vouched: bool) -> Solver:
    """A level's solver, unless it is not the one that its runs were paid for with."""
    version = Version(setup, level)
    if not vouched and (changed := version.changes(state)):
        paid = any(record.origin == "solver" for record in state.at(level, "ok"))
        dispatch = Dispatch(setup.spec, state, {level: setup.local_solver(level)})
        if paid or any(_may_bring_results(dispatch.job(record)) for record in state.at(level, "pending")):
            raise LoftyError(
                f"{setup.path}: the solver of level {level} is not the one that made its runs. Changed: "
                f"{listed(changed)}. Put that back; or start a new folder with --out; or, if it gives the "
                "same results, say so once with `lofty run --same-solver`."
            )
    return version.adopt(state)


def _may_bring_results(job: Job) -> bool:
    outcome = job.journal.outcome()
    return bool(outcome.rows if outcome else amending.is_being_made(job.journal) or salvaged(job))
