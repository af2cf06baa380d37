"""A study's records as the model sees them, and as runs.csv shows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lofty.arrays import Array
from lofty.data.companions import companion_name, unsettled_reason
from lofty.data.failures import failure_marks
from lofty.data.runs import Dataset, MeshMeasure, Runs
from lofty.fields.gathering import with_fields
from lofty.fields.packing import is_packed, unpacked_fields
from lofty.infer.sweeps import find_sweeps
from lofty.names import listed
from lofty.rows.campaigns import campaign_warnings, check_other_runs, checked_campaign
from lofty.rows.intake import stored_runs
from lofty.rows.knowledge import contradictions, with_knowledge
from lofty.solvers.outcome import Row
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State

if TYPE_CHECKING:
    import pandas as pd


def columns(rows: Iterable[Row], names: Sequence[str]) -> Array:
    """(rows, names), with NaN for what a row lacks."""
    return np.array([[row.get(name, np.nan) for name in names] for row in rows]).reshape(-1, len(names))


def check_numbers(spec: Spec, records: Iterable[Record]) -> None:
    """Raise ValueError or LookupError if an input or output holds anything else."""
    records = list(records)
    spec.space.array(row | record.point for record in records for row in record.rows or [{}])
    rows = (cells(row) for record in records for row in (*record.rows, *record.marked))
    if columns(rows, spec.outputs).dtype.kind not in "fi":
        raise ValueError("a value is no number")


def cells(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if not is_packed(cell)}


def dataset(spec: Spec, records: Sequence[Record], units: Mapping[str, str]) -> Dataset:
    """`units` are those that were written with results. The model then refuses points in others."""
    notes = _unsettled_notes(records)
    by_level = [[r for r in records if r.level == level] for level in spec.levels]
    mesh = MeshMeasure("mesh", spec.dimensions) if spec.mesh else None
    levels = tuple(_runs(spec, level, notes) for level in by_level)
    if mesh:
        levels = tuple(
            replace(runs, cell_size=mesh.cell_size(np.full(len(runs), spec.mesh[name])))
            if name in spec.mesh
            else runs
            for name, runs in zip(spec.levels, levels, strict=True)
        )
    fields = [unpacked_fields([row for r in level for row in r.rows], spec.outputs) for level in by_level]
    named = zip(spec.space.names, spec.space.units, strict=True)
    space = replace(spec.space, units=tuple(unit or units.get(name, "") for name, unit in named))
    data = with_fields(Dataset(space, spec.outputs, spec.levels, levels, mesh=mesh), fields, notes)
    campaigns = tuple(checked_campaign(one, space, data.outputs, units, mesh, notes) for one in spec.earlier)
    data = replace(data, earlier=campaigns)
    check_other_runs(data)
    data = with_knowledge(data, spec.symmetry, spec.limits)
    return replace(
        data, notes=tuple(dict.fromkeys([*notes, *campaign_warnings(data), *contradictions(data)]))
    )


def dataset_of(spec: Spec, state: State) -> Dataset:
    """Of all the successful runs."""
    return dataset(spec, state.successful(), state.notes.all_units())


def check_campaigns(spec: Spec, state: State) -> None:
    """Raise if an earlier campaign holds the study's own runs."""
    if spec.earlier:
        dataset_of(spec, state)


def _unsettled_notes(records: Sequence[Record]) -> list[str]:
    runs = [str(r.run) for r in records if any(unsettled_reason(row) for row in r.rows)]
    if not runs:
        return []
    which = f"run{'s' * (len(runs) > 1)} {listed(runs)}"
    return [f"Derivatives that had not converged are left out, in {which}. runs.csv names them."]


def failed_points(spec: Spec, state: State) -> tuple[Array, ...]:
    """By level, or nothing if no run failed."""
    space = spec.space
    failures = [[record.point for record in state.failures(level)] for level in spec.levels]
    return tuple(space.completed(space.array(points)) for points in failures) if any(failures) else ()


def _runs(spec: Spec, records: Sequence[Record], notes: list[str]) -> Runs:
    runs = stored_runs(
        [row | r.point for r in records for row in r.rows],
        spec.space,
        spec.outputs,
        notes,
    )
    run = np.array([r.run for r in records for _ in r.rows], dtype=int)
    rounds = np.unique([r.round for r in records for _ in r.rows], return_inverse=True)[1]
    if len(runs) == len(records) and (
        sweeps := find_sweeps(runs.x, [not choices for choices in spec.space.choices])
    ):
        run = sweeps[1]
    # Some marks of failure show only beside other runs' values, and lofty 0.1 stored them all.
    y = np.where(failure_marks(runs.y), np.nan, runs.y)
    return replace(runs, y=y, run=run, round=rounds)


def frame(spec: Spec, records: Iterable[Record]) -> pd.DataFrame:
    import pandas as pd

    numbers = [*spec.outputs, "seconds"]
    rows = [
        {
            **cells(row),
            **r.point,
            "run": r.run,
            "level": r.level,
            "status": r.status,
            "seconds": r.seconds,
            "reason": r.reason or unsettled_reason(row),
        }
        for r in records
        for row in r.rows or [{}]
    ]
    table = pd.DataFrame(
        rows,
        columns=["run", "level", "status", *spec.space.names, *numbers, "reason", *companions(spec, rows)],
    )
    return with_inputs(spec, rows, table.astype(dict.fromkeys(numbers, float)).round({"seconds": 3}))


def companions(spec: Spec, rows: Iterable[Row]) -> list[str]:
    """The columns of scatter and derivatives that some row has."""
    present = {name for row in rows for name in row} - {*spec.space.names, *spec.outputs}
    names = (companion_name(output, by) for by in (None, *spec.space.names) for output in spec.outputs)
    return [name for name in names if name in present]


def with_inputs(spec: Spec, rows: Iterable[Row], table: pd.DataFrame) -> pd.DataFrame:
    """The table with the rows' inputs: a choice as text, `was` filled in, and blank where inactive."""
    space = spec.space
    x = space.completed(space.array(rows))
    return table.assign(**space.columns(space.blanked(x)))
