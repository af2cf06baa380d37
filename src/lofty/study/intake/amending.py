"""Change what a study holds about runs that it already has."""

from collections.abc import Sequence
from dataclasses import replace

from lofty.errors import DataError, RunFailed
from lofty.fields.packing import keeping_fields
from lofty.solvers.base import Solver
from lofty.solvers.command import LOG
from lofty.solvers.convergence import Unsettled
from lofty.solvers.job import Journal
from lofty.solvers.outcome import Outcome, Row
from lofty.solvers.process import is_logging
from lofty.solvers.queues import cancel_job
from lofty.solvers.runners import end_run
from lofty.study.marks import fits_the_others
from lofty.study.run.dispatch import Dispatch
from lofty.study.store.state import Record, State, Status


def reject(state: State, runs: Sequence[int], reason: str = "", undo: bool = False) -> None:
    """Take runs out of the model and keep their records; or put them back."""
    with state.editing():
        for record in _records(state, runs, "restored" if undo else "rejected", ["ok", "rejected"]):
            changed = replace(record, status="rejected", reason=reason or "rejected by the user")
            state.put(replace(record, status="ok", reason="") if undo else changed)


def cancel(state: State, runs: Sequence[int]) -> None:
    """Drop pending runs, and end their processes or jobs."""
    with state.editing():
        records = _records(state, runs, "cancelled", ["pending"])
        journals = {r.run: state.journal(r) for r in records if state.folder}
        for run, journal in journals.items():
            if (outcome := journal.outcome()) and outcome.rows:
                raise DataError(
                    f"Run {run} has finished. `lofty recollect` stores it, and `lofty reject` then "
                    "takes it out."
                )
        for record in records:
            state.drop(record.run)
    for journal in journals.values():
        if journal.exists():
            journal.record(Outcome([], "cancelled"))  # So that nobody who still waits for it starts it again.
            cancel_job(journal)
            end_run(journal)


def recollect(dispatch: Dispatch, runs: Sequence[int]) -> None:
    """Read runs from their folders again: after finishing one by hand, or changing how they are read."""
    state = dispatch.state
    changed = []
    for record in _records(state, runs, "recollected", ["ok", "failed", "pending"]):
        journal = state.journal(record)
        if not journal.folder.is_dir() or record.level not in dispatch.solvers:
            raise DataError(f"Run {record.run} has no folder to read. `lofty tell` adds results from a file.")
        outcome = journal.outcome() if record.status == "pending" else None
        if record.status != "pending" or not (outcome or is_being_made(journal)):
            try:
                rows = _rows(dispatch, record, vouched=True)
                outcome = Outcome(rows, "", record.seconds) if rows else outcome
            except RunFailed as failure:
                if record.status == "pending" or (
                    record.status == "ok" and not isinstance(failure, Unsettled)
                ):
                    raise DataError(
                        f"Run {record.run} is left as it was. {journal.folder} cannot be read: {failure}"
                    ) from None
                outcome = Outcome([], str(failure), record.seconds)
        if outcome:
            changed.append(record.ended(outcome))
        elif record.status == "pending":
            raise DataError(
                f"Run {record.run} has not finished. Wait for it, or drop it with `lofty cancel`."
            )
        else:
            raise DataError(
                f"Run {record.run} is left as it was: its solver cannot read a run again. "
                "`lofty tell` adds results from a file."
            )
    with state.editing():
        for record in changed:
            state.put(record)


def reread(dispatch: Dispatch, level: str, everything: bool) -> None:
    """Look in the runs' folders for outputs that were added since they were made.

    With `everything`, as when the way of reading them has changed, all are read: so are failed runs
    whose solver finished, for the fault may have been in the reading. No good run is lost by it.
    """
    state = dispatch.state
    outputs = {*dispatch.spec.outputs} - {*dispatch.spec.fields}
    changed = {}
    for record in state.at(level, "ok", "failed"):
        if record.origin == "solver" and (everything or (record.rows and outputs - record.rows[0].keys())):
            try:
                if rows := _rows(dispatch, record, vouched=bool(record.rows)):
                    changed[record.run] = (
                        record,
                        replace(record, status="ok", rows=rows, marked=[], reason=""),
                    )
            except (RunFailed, OSError) as failure:
                if not record.rows:
                    changed[record.run] = record, replace(record, reason=str(failure))
    with state.editing():
        for run, (old, new) in changed.items():
            if state.records.get(run) == old != new:
                state.put(new)


def is_being_made(journal: Journal) -> bool:
    """By a worker, by a queue, or by a command that has outlived its worker."""
    return journal.is_running() or journal.file("queue").exists() or is_logging(journal.folder / LOG)


def _rows(dispatch: Dispatch, record: Record, vouched: bool) -> list[Row]:
    """What a run's folder holds. Unless it is `vouched` for, only if its solver is seen to have ended."""
    job = dispatch.job(record)
    job = replace(job, optional=tuple(dispatch.spec.fields)) if record.rows else job
    assert isinstance(job.solver, Solver)
    result = (job.solver.collect if vouched else job.solver.salvage)(job.journal.folder)
    if result is None:
        return []
    outcome = job.outcome(result, None)
    if outcome.marked and not fits_the_others(dispatch.spec, dispatch.state, record.level, outcome.marked):
        raise RunFailed(outcome.reason)
    return keeping_fields(outcome.rows or outcome.marked, record.rows, job.swept)


def _records(state: State, runs: Sequence[int], done: str, statuses: Sequence[Status]) -> list[Record]:
    """All the runs are checked before any is changed."""
    others = {
        "ok": "`lofty reject` distrusts it",
        "pending": "`lofty cancel` drops it",
        "failed": "it is not in the model",
        "rejected": "`lofty reject --undo` restores it",
    }
    records = []
    for run in dict.fromkeys(runs):
        if (record := state.records.get(run)) is None:
            raise DataError(f"The study has no run {run}. The first column of runs.csv has their numbers.")
        if record.status not in statuses:
            raise DataError(f"Run {run} is {record.status}, so it cannot be {done}: {others[record.status]}.")
        records.append(record)
    return records
