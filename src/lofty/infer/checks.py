"""Tables that read well, but would give a wrong model: merged cases, or levels in the wrong order."""

from collections.abc import Iterator, Sequence

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.names import listed

_DISAGREEMENT = 0.05
"""Repeats that differ by more than this share of an output's spread may not be repeats."""


def check_not_expanded(tables: Sequence[Table]) -> None:
    """A shell turns `polars/*` into many arguments, each of which would be a level."""
    polars = [table.source for table in tables[:-1] if table.conditions and table.files is None]
    if len(polars) > 1:
        raise DataError(
            f"{polars[0]} and {polars[1]} were given as two levels. To make polars one level, give their "
            "folder, or a pattern in quotes such as 'polars/*.txt'."
        )


def disagreeing_output(x: Array, y: Array) -> int | None:
    """An output that differs widely between rows at one point, where most rows share their point."""
    if not len(x) or np.diff(np.sort(x, axis=0), axis=0).all(axis=0).any():
        return None
    rows = np.unique(np.c_[np.nan_to_num(x), y][np.isfinite(y).all(axis=1)], axis=0)
    repeats = (np.diff(rows[:, : x.shape[1]], axis=0) == 0).all(axis=1)
    if repeats.sum() < max(len(rows) / 4, 3):
        return None
    results = rows[:, x.shape[1] :]
    wide = np.median(abs(np.diff(results, axis=0)[repeats]), axis=0) > _DISAGREEMENT * results.std(axis=0)
    return int(wide.argmax()) if wide.any() else None


def check_files_agree(table: Table, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """Files may differ in something that only their names tell."""
    if table.files is None or table.files.nunique() < 2:
        return
    x, y = table.only(inputs), table.only(outputs)
    if x.names and y.names and (output := disagreeing_output(x.coded_values(), y.values)) is not None:
        raise DataError(
            f"The files in {table.source} give different {y.names[output]} at the same {listed(x.names)}. If "
            "they are different cases, give each file its own input values in an inputs.csv beside them: a "
            "column named file, and a column for each input. If they are repeats of one case, "
            f"say --inputs {','.join(inputs)} (in Python, inputs=)."
        )


def remarks(data: Dataset) -> Iterator[str]:
    """What may be meant, but is more often a slip."""
    for source, runs in zip(data.level_names, data.levels, strict=True):
        if (output := disagreeing_output(runs.x, runs.y)) is not None:
            yield (
                f"{source} repeats its points with widely different {data.outputs[output]}. "
                "That is treated as noise. Is an input missing?"
            )
    if 0 < 3 * len(data.levels[0]) < len(data.levels[-1]):
        yield (
            f"{data.level_names[-1]} is taken as the expensive level, though it has far more "
            "rows: levels go cheapest first."
        )
