"""A study's records as the model sees them, and as runs.csv shows them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Dataset, Runs
from lofty.data.sweeps import find_sweeps
from lofty.study.definition import Definition
from lofty.study.state import Record

if TYPE_CHECKING:
    import pandas as pd


def columns(rows: Iterable[dict[str, float]], names: Sequence[str]) -> Array:
    """(rows, names), with NaN for what a row lacks."""
    return np.array([[row.get(name, np.nan) for name in names] for row in rows]).reshape(-1, len(names))


def dataset(definition: Definition, records: Sequence[Record]) -> Dataset:
    levels = tuple(_runs(definition, [r for r in records if r.level == level]) for level in definition.levels)
    return Dataset(definition.space, definition.outputs, definition.levels, levels)


def _runs(definition: Definition, records: Sequence[Record]) -> Runs:
    x = columns((row | r.point for r in records for row in r.rows), definition.space.names)
    y = columns((row for r in records for row in r.rows), definition.outputs)
    run = np.array([r.run for r in records for _ in r.rows], dtype=int)
    rounds = np.unique([r.round for r in records for _ in r.rows], return_inverse=True)[1]
    if len(x) == len(records) and (sweeps := find_sweeps(x)):
        run = sweeps[1]
    return Runs(x, y, run, rounds)[np.flatnonzero(np.isfinite(y).any(axis=1))]


def frame(definition: Definition, records: Iterable[Record]) -> pd.DataFrame:
    import pandas as pd

    numbers = [*definition.space.names, *definition.outputs, "seconds"]
    rows = [
        {
            **row,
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
