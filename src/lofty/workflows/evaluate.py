"""Run one level's solver at given points. It is a study whose plan adds no runs, shown in a CSV file."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lofty.data.points import points_in
from lofty.errors import DataError
from lofty.io.readers import read_table
from lofty.io.writing import check_target, write_csv
from lofty.names import listed
from lofty.solvers.queues import cancel_job
from lofty.solvers.runners import end_run
from lofty.study.run.dispatch import Dispatch
from lofty.study.run.loop import Loop, Plan
from lofty.study.run.progress import following
from lofty.study.spec.changes import adapt_records, in_order_of
from lofty.study.spec.spec import Spec
from lofty.study.store.database import Store
from lofty.study.store.folder import STORE, Pace, driving, update_copy
from lofty.study.store.state import Record, State, new_key
from lofty.workflows.evaluated import OUTSIDE, read_records, run_at, table_of
from lofty.workflows.setup import Setup
from lofty.workflows.versions import Version, read_as_now


def evaluate(
    study_file: Path,
    points: Path,
    level: str | None,
    out: Path | None,
    jobs: int | None = None,
    retry: bool = False,
    same_solver: bool = False,
    progress: bool = False,
) -> tuple[pd.DataFrame, bool]:
    """The inputs, outputs and any failure's reason at each point; and whether every one of `points` failed.

    With `out`, the table is kept up to date in that file, and the runs are stored in `<out>.runs`.
    Without it they are stored only until all have ended.
    """
    setup = Setup.read(study_file)
    spec = _in_stored_order(setup.spec, _runs_beside(out)) if out else setup.spec
    level = level or spec.top
    solver = setup.checked_solver(level, out)
    x = points_in(read_table(points), spec.space.only(spec.given(level)))
    wanted = [run_at(spec, level, spec.as_written(solver, point)) for point in spec.named(level, x)]
    allowed = spec.allows(level, spec.points(level, (record.point for record in wanted)))
    outside = {r.folder: replace(r, reason=OUTSIDE) for r, ok in zip(wanted, allowed, strict=True) if not ok}
    if out:
        check_target(out, ".csv", [study_file, points])
    in_file = read_records(out, spec, level) if out else {}
    asked = dict.fromkeys(record.folder for record in wanted)
    order = [name for name in in_file if name not in asked]
    order += asked if spec.swept(level) else [record.folder for record in wanted]

    home = _runs_beside(out) if out else _temporary_home(setup, level, asked)

    with _kept(home, spec, level, for_good=bool(out)) as state:

        def frame() -> pd.DataFrame:
            ended = outside | _by_name(state.at(level, "ok", "failed"))
            return table_of(spec, (ended[name] for name in order if name in ended), out)

        def write() -> bool:
            return not out or update_copy(out, lambda path: write_csv(frame(), path))

        _take_in(state, level, in_file)
        version = Version(setup, level)
        if (changed := version.changes(state)) and not same_solver:
            if any(record.rows for record in in_file.values()):
                raise DataError(
                    f"{out} holds the results of another solver (changed: {listed(changed)}). Give -o "
                    "another file; or, if it gives the same results, say so once with --same-solver."
                )
            _forget(state, state.at(level) + [record for record in wanted if state.started(record)])
        solvers = {level: version.adopt(state)}
        read_as_now(setup, state, solvers)
        if retry or not out:
            _forget(state, [record for record in state.at(level, "failed") if record.folder in asked])
        pending = _planned(state, level, [record for record in wanted if record.folder not in outside])
        totals = {level: len(pending) + state.count(level, "ok", "failed")}
        paced = Pace(write, lambda: state.version)
        bars = following(state, totals, ("ok", "failed"), folders=bool(out))
        try:
            with bars if progress else contextlib.nullcontext(lambda: None) as show:
                Loop(Dispatch(spec, state, solvers, jobs=jobs), Plan(), (show, paced)).run(pending)
            read_as_now(setup, state, solvers)
        finally:
            written = write()
        if not written:
            raise DataError(f"{out} could not be written. The same command writes it, and repeats no run.")
        return frame(), bool(asked) and not any(record.folder in asked for record in state.at(level, "ok"))


def _runs_beside(out: Path) -> Path:
    return out.absolute().with_name(f"{out.name}.runs")


def _in_stored_order(spec: Spec, home: Path) -> Spec:
    """A run is named by its values in the order of the inputs, so that order must stay as it was."""
    if not (home / STORE).is_file():
        return spec
    store = Store(home, results=False)
    with store.parsing():
        before = store.notes.definition
        return Spec.of(in_order_of(Spec.of(before), spec.stored())) if before else spec


@contextlib.contextmanager
def _kept(home: Path, spec: Spec, level: str, for_good: bool) -> Iterator[State]:
    with driving(home):
        store = Store(home, create=True)
        with store.editing():
            notes = store.notes
            if notes.definition:
                adapt_records(store, spec.space)
            notes.definition = spec.stored()
            # The solver says whose results these are, and not the name of its level.
            for record in [record for record in store.records.values() if record.level != level]:
                store.put(replace(record, level=level))
            for by_level, file in (
                (notes.solvers, home / "solver.json"),
                (notes.readings, home / "reading.json"),
            ):
                if by_level:
                    by_level[level] = by_level.popitem()[1]
                elif file.exists():  # From lofty 0.1.
                    by_level[level] = json.loads(file.read_text())
        yield store
    if not for_good:
        shutil.rmtree(home, ignore_errors=True)


def _temporary_home(setup: Setup, level: str, names: Iterable[str]) -> Path:
    """The same command finds it again. For a queue it is here, since the nodes would not see this /tmp."""
    work = json.dumps([os.getuid(), str(setup.path.resolve()), level, *names])
    parent = Path.cwd() if setup.file.levels[level].queue else Path(tempfile.gettempdir())
    home = parent.absolute() / f"lofty-{hashlib.sha256(work.encode()).hexdigest()[:16]}"
    home.mkdir(0o700, exist_ok=True)
    if not setup.file.levels[level].queue and home.lstat().st_uid != os.getuid():
        raise DataError(f"{home} belongs to another user, so the runs cannot be kept there. Give -o a file.")
    return home


def _by_name(records: Iterable[Record]) -> dict[str, Record]:
    return {record.folder: record for record in records}


def _take_in(state: State, level: str, in_file: Mapping[str, Record]) -> None:
    """The file's results stand, also if they were corrected by hand or their store is gone."""
    with state.editing():
        stored = _by_name(state.at(level))
        for name, record in in_file.items():
            if (old := stored.get(name)) is None:
                state.add(record)
            elif not all(any(row.items() <= other.items() for other in old.rows) for row in record.rows):
                state.put(replace(old, status="ok", rows=record.rows, reason=""))


def _forget(state: State, records: Iterable[Record]) -> None:
    with state.editing():
        for record in records:
            journal = state.journal(record)
            if record.status == "pending" and not journal.outcome():
                cancel_job(journal)
                end_run(journal)
            journal.forget()
            if record.run:
                state.drop(record.run)


def _planned(state: State, level: str, wanted: Iterable[Record]) -> list[Record]:
    """Those of the runs that are still to be made, as the state has them."""
    with state.editing():
        stored = _by_name(state.at(level))
        names = _by_name(wanted)
        for name in (name for name in names if name not in stored):
            # A run that lofty 0.1 started has a journal with no key.
            stored[name] = state.add(
                names[name] if state.started(names[name]) else replace(names[name], key=new_key())
            )
    return [stored[name] for name in names if stored[name].status == "pending"]
