"""Change what a study holds about runs that it already has."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lofty.errors import DataError, RunFailed
from lofty.solvers.base import Solver
from lofty.solvers.convergence import Unsettled
from lofty.solvers.job import Trail, salvaged
from lofty.solvers.outcome import Outcome, Row, checked_rows
from lofty.solvers.queues import cancel_job
from lofty.solvers.runners import end_run
from lofty.study.ledger import Record, Status
from lofty.study.study import Study


def reject(study: Study, runs: Sequence[int], reason: str = "", undo: bool = False) -> None:
    """Take runs out of the model and keep their records; or put them back."""
    with study.ledger.editing():
        for record in _records(study, runs, "restored" if undo else "rejected", ["ok", "rejected"]):
            changed = replace(record, status="rejected", reason=reason or "rejected by the user")
            study.ledger.put(replace(record, status="ok", reason="") if undo else changed)
    study.save()


def cancel(study: Study, runs: Sequence[int]) -> None:
    """Drop pending runs, and end their processes or jobs."""
    with study.ledger.editing():
        records = _records(study, runs, "cancelled", ["pending"])
        trails = {r.run: Trail(r.folder(study.path)) for r in records if study.path}
        for run, trail in trails.items():
            if (outcome := trail.outcome()) and outcome.rows:
                raise DataError(
                    f"Run {run} has finished. `lofty recollect` stores it, and `lofty reject` then "
                    "takes it out."
                )
        for record in records:
            study.ledger.drop(record.run)
    for trail in trails.values():
        if trail.exists():
            trail.record(Outcome([], "cancelled"))  # So that nobody who still waits for it starts it again.
            cancel_job(trail)
            end_run(trail)
    study.save_table()


def recollect(study: Study, solvers: Mapping[str, Solver], runs: Sequence[int]) -> None:
    """Read runs from their folders again: after finishing one by hand, or changing how they are read."""
    assert study.path is not None
    changed = []
    for record in _records(study, runs, "recollected", ["ok", "failed", "pending"]):
        folder = record.folder(study.path)
        if not folder.is_dir() or record.level not in solvers:
            raise DataError(f"Run {record.run} has no folder to read. `lofty tell` adds results from a file.")
        outcome = Trail(folder).outcome()
        if record.status == "pending":
            if not outcome:
                raise DataError(
                    f"Run {record.run} has not finished. Wait for it, or drop it with `lofty cancel`."
                )
        else:
            try:
                rows = _collected(study, solvers[record.level], record)
                outcome = Outcome(rows, "", record.seconds) if rows else outcome
            except RunFailed as failure:
                if record.status == "ok" and not isinstance(failure, Unsettled):
                    raise DataError(
                        f"Run {record.run} is left as it was, since {folder} cannot be read: {failure}"
                    ) from None
                outcome = Outcome([], str(failure), record.seconds)
        if outcome:
            changed.append(replace(record, status="failed" if outcome.reason else "ok", **vars(outcome)))
    with study.ledger.editing():
        for record in changed:
            study.ledger.put(record)
    study.save()


def reread(study: Study, level: str, solver: Solver, everything: bool) -> None:
    """Look in the runs' folders for outputs that were added since they were made.

    With `everything`, as when the way of reading them has changed, all are read: so are failed runs
    whose solver finished, for the fault may have been in the reading. No good run is lost by it.
    """
    outputs = set(study.definition.outputs)
    for record in study.ledger.at(level, "ok", "failed"):
        rows: list[Row] = []
        if record.origin == "solver" and (everything or (record.rows and outputs - record.rows[0].keys())):
            with contextlib.suppress(RunFailed, OSError):
                found = None if record.rows else salvaged(study.job(record, solver))
                rows = _collected(study, solver, record) if record.rows else found.rows if found else []
        if rows and rows != record.rows:
            with study.ledger.editing():
                study.ledger.put(replace(record, status="ok", rows=rows, reason=""))


def _collected(study: Study, solver: Solver, record: Record) -> list[Row]:
    job = study.job(record, solver)
    result = solver.collect(job.trail.folder)
    return [] if result is None else checked_rows(result, job.outputs, job.swept)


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
        if (record := study.ledger.records.get(run)) is None:
            raise DataError(f"The study has no run {run}. The first column of runs.csv has their numbers.")
        if record.status not in statuses:
            raise DataError(f"Run {run} is {record.status}, so it cannot be {done}: {others[record.status]}.")
        records.append(record)
    return records
