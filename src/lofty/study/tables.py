"""A study's records as the model sees them, and as runs.csv shows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lofty.data.arrays import Array
from lofty.data.failures import failure_marks
from lofty.data.field_cells import is_packed
from lofty.data.field_sources import Tickets
from lofty.data.rows import stored_runs
from lofty.data.runs import Dataset, Runs
from lofty.data.sweeps import find_sweeps
from lofty.solvers.outcome import Row
from lofty.study.definition import Definition
from lofty.study.state import Record

if TYPE_CHECKING:
    import pandas as pd


def columns(rows: Iterable[dict[str, float]], names: Sequence[str]) -> Array:
    """(rows, names), with NaN for what a row lacks."""
    return np.array([[row.get(name, np.nan) for name in names] for row in rows]).reshape(-1, len(names))


def check_numbers(definition: Definition, records: Iterable[Record]) -> None:
    """Raise ValueError if an input or output holds anything else."""
    rows = (_numbers(row) | record.point for record in records for row in record.rows or [{}])
    if columns(rows, (*definition.space.names, *definition.outputs)).dtype.kind not in "fi":
        raise ValueError("a value is no number")


def _numbers(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if not is_packed(cell)}


def dataset(definition: Definition, records: Sequence[Record], units: Mapping[str, str]) -> Dataset:
    """`units` are those that were written with results. The model then refuses points in others."""
    tickets, notes = Tickets({}, ()), list[str]()
    levels = tuple(
        _runs(definition, [r for r in records if r.level == level], tickets) for level in definition.levels
    )
    named = zip(definition.space.names, definition.space.units, strict=True)
    space = replace(definition.space, units=tuple(unit or units.get(name, "") for name, unit in named))
    data = tickets.redeemed(Dataset(space, definition.outputs, definition.levels, levels), notes)
    return replace(data, notes=tuple(notes))


def _runs(definition: Definition, records: Sequence[Record], tickets: Tickets) -> Runs:
    runs = stored_runs(
        [tickets.in_row(row, definition.outputs) | r.point for r in records for row in r.rows],
        definition.space,
        definition.outputs,
    )
    run = np.array([r.run for r in records for _ in r.rows], dtype=int)
    rounds = np.unique([r.round for r in records for _ in r.rows], return_inverse=True)[1]
    if len(runs) == len(records) and (sweeps := find_sweeps(runs.x)):
        run = sweeps[1]
    # Some marks of failure show only beside other runs' values, and lofty 0.1 stored them all.
    y = np.where(failure_marks(runs.y), np.nan, runs.y)
    return replace(runs, y=y, run=run, round=rounds)[np.flatnonzero(np.isfinite(y).any(axis=1))]


def frame(definition: Definition, records: Iterable[Record]) -> pd.DataFrame:
    import pandas as pd

    numbers = [*definition.space.names, *definition.outputs, "seconds"]
    rows = [
        {
            **_numbers(row),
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
    table = pd.DataFrame(rows, columns=["run", "level", "status", *numbers, "reason"])
    return table.astype(dict.fromkeys(numbers, float)).round({"seconds": 3})
