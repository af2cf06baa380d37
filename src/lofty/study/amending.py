"""Change what a study holds about runs that it already has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lofty.errors import DataError, RunFailed
from lofty.rows.field_cells import keeping_fields
from lofty.solvers.base import Solver
from lofty.solvers.command import LOG
from lofty.solvers.convergence import Unsettled
from lofty.solvers.job import Trail
from lofty.solvers.outcome import Outcome, Row
from lofty.solvers.process import is_logging
from lofty.solvers.queues import cancel_job
from lofty.solvers.runners import end_run
from lofty.study.dispatch import Dispatch
from lofty.study.state import Record, Status
from lofty.study.study import Study


def reject(study: Study, runs: Sequence[int], reason: str = "", undo: bool = False) -> None:
    """Take runs out of the model and keep their records; or put them back."""
    with study.state.editing():
        for record in _records(study, runs, "restored" if undo else "rejected", ["ok", "rejected"]):
            changed = replace(record, status="rejected", reason=reason or "rejected by the user")
            study.state.put(replace(record, status="ok", reason="") if undo else changed)
    study.save()


def cancel(study: Study, runs: Sequence[int]) -> None:
    """Drop pending runs, and end their processes or jobs."""
    with study.state.editing():
        records = _records(study, runs, "cancelled", ["pending"])
        trails = {r.run: study.state.trail(r) for r in records if study.path}
        for run, trail in trails.items():
            if (outcome := trail.outcome()) and outcome.rows:
                raise DataError(
                    f"Run {run} has finished. `lofty recollect` stores it, and `lofty reject` then "
                    "takes it out."
                )
        for record in records:
            study.state.drop(record.run)
    for trail in trails.values():
        if trail.exists():
            trail.record(Outcome([], "cancelled"))  # So that nobody who still waits for it starts it again.
            cancel_job(trail)
            end_run(trail)
    study.save_table()


def recollect(study: Study, solvers: Mapping[str, Solver], runs: Sequence[int]) -> None:
    """Read runs from their folders again: after finishing one by hand, or changing how they are read."""
    state, dispatch, changed = study.state, Dispatch(study.definition, study.state, solvers), []
    for record in _records(study, runs, "recollected", ["ok", "failed", "pending"]):
        trail = state.trail(record)
        if not trail.folder.is_dir() or record.level not in solvers:
            raise DataError(f"Run {record.run} has no folder to read. `lofty tell` adds results from a file.")
        outcome = trail.outcome()
        if record.status != "pending" or not (outcome or is_being_made(trail)):
            try:
                rows = _rows(dispatch, record, vouched=True)
                outcome = Outcome(rows, "", record.seconds) if rows else outcome
            except RunFailed as failure:
                if record.status == "pending" or (
                    record.status == "ok" and not isinstance(failure, Unsettled)
                ):
                    raise DataError(
                        f"Run {record.run} is left as it was, since {trail.folder} cannot be read: {failure}"
                    ) from None
                outcome = Outcome([], str(failure), record.seconds)
        if outcome:
            changed.append(record.ended(outcome))
        elif record.status == "pending":
            raise DataError(
                f"Run {record.run} has not finished. Wait for it, or drop it with `lofty cancel`."
            )
    with state.editing():
        for record in changed:
            state.put(record)
    study.save()


def reread(dispatch: Dispatch, level: str, everything: bool) -> None:
    """Look in the runs' folders for outputs that were added since they were made.

    With `everything`, as when the way of reading them has changed, all are read: so are failed runs
    whose solver finished, for the fault may have been in the reading. No good run is lost by it.
    """
    state, outputs, changed = (
        dispatch.state,
        {*dispatch.definition.outputs} - {*dispatch.definition.fields},
        {},
    )
    for record in state.at(level, "ok", "failed"):
        if record.origin == "solver" and (everything or (record.rows and outputs - record.rows[0].keys())):
            try:
                if rows := _rows(dispatch, record, vouched=bool(record.rows)):
                    changed[record.run] = record, replace(record, status="ok", rows=rows, reason="")
            except (RunFailed, OSError) as failure:
                if not record.rows:
                    changed[record.run] = record, replace(record, reason=str(failure))
    with state.editing():
        for run, (old, new) in changed.items():
            if state.records.get(run) == old != new:
                state.put(new)


def is_being_made(trail: Trail) -> bool:
    """By a worker, by a queue, or by a command that has outlived its worker."""
    return trail.is_running() or trail.file("queue").exists() or is_logging(trail.folder / LOG)


def _rows(dispatch: Dispatch, record: Record, vouched: bool) -> list[Row]:
    """What a run's folder holds. Unless it is `vouched` for, only if its solver is seen to have ended."""
    job = dispatch.job(record)
    job = replace(job, optional=tuple(dispatch.definition.fields)) if record.rows else job
    assert isinstance(job.solver, Solver)
    result = (job.solver.collect if vouched else job.solver.salvage)(job.trail.folder)
    return [] if result is None else keeping_fields(job.rows(result), record.rows, job.swept)


def _records(study: Study, runs: Sequence[int], done: str, statuses: Sequence[Status]) -> list[Record]:
    """All the runs are checked before any is changed."""
    others = {
        "ok": "`lofty reject` distrusts it",
        "pending": "`lofty cancel` drops it",
        "failed": "it is not in the model",
        "rejected": "`lofty reject --undo` restores it",
    }
    records = []
    for run in dict.fromkeys(runs):
        if (record := study.state.records.get(run)) is None:
            raise DataError(f"The study has no run {run}. The first column of runs.csv has their numbers.")
        if record.status not in statuses:
            raise DataError(f"Run {run} is {record.status}, so it cannot be {done}: {others[record.status]}.")
        records.append(record)
    return records
