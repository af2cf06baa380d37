"""A study's records as the model sees them, and as runs.csv shows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lofty.arrays import Array
from lofty.data.companions import companion_name
from lofty.data.failures import failure_marks
from lofty.data.runs import Dataset, Runs
from lofty.infer.sweeps import find_sweeps
from lofty.rows.field_cells import is_packed
from lofty.rows.field_sources import Tickets
from lofty.rows.intake import stored_runs
from lofty.rows.knowledge import contradictions
from lofty.solvers.outcome import Row
from lofty.study.definition import Definition
from lofty.study.state import Record, State

if TYPE_CHECKING:
    import pandas as pd


def columns(rows: Iterable[dict[str, float]], names: Sequence[str]) -> Array:
    """(rows, names), with NaN for what a row lacks."""
    return np.array([[row.get(name, np.nan) for name in names] for row in rows]).reshape(-1, len(names))


def check_numbers(definition: Definition, records: Iterable[Record]) -> None:
    """Raise ValueError if an input or output holds anything else."""
    rows = (cells(row) | record.point for record in records for row in record.rows or [{}])
    if columns(rows, (*definition.space.names, *definition.outputs)).dtype.kind not in "fi":
        raise ValueError("a value is no number")


def cells(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if not is_packed(cell)}


def dataset(definition: Definition, records: Sequence[Record], units: Mapping[str, str]) -> Dataset:
    """`units` are those that were written with results. The model then refuses points in others."""
    tickets, notes = Tickets({}, ()), list[str]()
    levels = tuple(
        _runs(definition, [r for r in records if r.level == level], tickets, notes)
        for level in definition.levels
    )
    named = zip(definition.space.names, definition.space.units, strict=True)
    space = replace(definition.space, units=tuple(unit or units.get(name, "") for name, unit in named))
    data = tickets.redeemed(Dataset(space, definition.outputs, definition.levels, levels), notes)
    symmetry, limits = (
        definition.symmetry,
        tuple(limit for limit in definition.limits if limit[0] in data.outputs),
    )
    data = replace(data, symmetry=symmetry, limits=limits)
    return replace(data, notes=tuple(dict.fromkeys([*notes, *contradictions(data)])))


def failed_points(definition: Definition, state: State) -> tuple[Array, ...]:
    """By level, or nothing if no run failed."""
    failures = [[record.point for record in state.failures(level)] for level in definition.levels]
    return tuple(columns(points, definition.space.names) for points in failures) if any(failures) else ()


def _runs(definition: Definition, records: Sequence[Record], tickets: Tickets, notes: list[str]) -> Runs:
    runs = stored_runs(
        [tickets.in_row(row, definition.outputs) | r.point for r in records for row in r.rows],
        definition.space,
        definition.outputs,
        notes,
    )
    run = np.array([r.run for r in records for _ in r.rows], dtype=int)
    rounds = np.unique([r.round for r in records for _ in r.rows], return_inverse=True)[1]
    if len(runs) == len(records) and (
        sweeps := find_sweeps(runs.x, [not choices for choices in definition.space.choices])
    ):
        run = sweeps[1]
    # Some marks of failure show only beside other runs' values, and lofty 0.1 stored them all.
    y = np.where(failure_marks(runs.y), np.nan, runs.y)
    return replace(runs, y=y, run=run, round=rounds)[np.flatnonzero(np.isfinite(y).any(axis=1))]


def frame(definition: Definition, records: Iterable[Record]) -> pd.DataFrame:
    import pandas as pd

    numbers = [*definition.space.names, *definition.outputs, "seconds"]
    rows = [
        {
            **cells(row),
            **r.point,
            "run": r.run,
            "level": r.level,
            "status": r.status,
            "seconds": r.seconds,
            "reason": r.reason,
        }
        for r in records
        for row in r.rows or [{}]
    ]
    table = pd.DataFrame(
        rows, columns=["run", "level", "status", *numbers, "reason", *companions(definition, rows)]
    )
    return with_choices(definition, table.astype(dict.fromkeys(numbers, float)).round({"seconds": 3}))


def companions(definition: Definition, rows: Iterable[Row]) -> list[str]:
    """The columns of scatter and derivatives that some row has."""
    present = {name for row in rows for name in row} - {*definition.space.names, *definition.outputs}
    names = (
        companion_name(output, by) for by in (None, *definition.space.names) for output in definition.outputs
    )
    return [name for name in names if name in present]


def with_choices(definition: Definition, table: pd.DataFrame) -> pd.DataFrame:
    """The table with each choice as text."""
    space = definition.space
    return (
        table.assign(**space.columns(table[list(space.names)].to_numpy(float)))
        if any(space.choices)
        else table
    )
