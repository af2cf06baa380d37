"""Tables that read well, but would give a wrong model: merged cases, or levels in the wrong order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.failures import failure_marks
from lofty.data.roles import LISTING
from lofty.data.runs import Dataset
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.infer.dependence import are_mingled, evidence_of_kinds
from lofty.names import listed

_DISAGREEMENT = 0.05
"""Repeats that differ by more than this share of an output's spread may not be repeats."""
_DECISIVE = 8.0
"""The log Bayes factor for results depending on their file."""


def check_not_expanded(tables: Sequence[Table]) -> None:
    """A shell turns `polars/*` into many arguments, each of which would be a level."""
    polars = [table.source for table in tables[:-1] if table.files is None and _is_one_polar(table)]
    if len(polars) > 1:
        raise DataError(
            f"{polars[0]} and {polars[1]} were given as two levels. To make polars one level, give their "
            "folder, or a pattern in quotes such as 'polars/*.txt'."
        )


def _is_one_polar(table: Table) -> bool:
    return "Mach" in table.conditions and len(set(table.words(table.names.index("Mach")))) == 1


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


def files_disagree(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], surely: bool = False
) -> str | None:
    """A message, if files differ in something that only their names tell.

    Between scattered designs that can only be inferred, and `surely` leaves them out.
    """
    if table.files is None or table.files.nunique() < 2:
        return None
    x = table.only(inputs)
    y = table.only(outputs)
    if not x.names or not y.names:
        return None
    points = x.coded_values()
    results = np.where(failure_marks(y.values), np.nan, y.values)
    file = table.files.factorize()[0]
    output = disagreeing_output(points, results)
    if output is None:
        output = _disagreeing_sweeps(points, results, file)
    if output is None and not surely:
        output = _disagreeing_designs(points, results, file)
    if output is None:
        return None
    return (
        f"The files in {table.source} give different {y.names[output]} at the same {listed(x.names)}. "
        f"If they are different cases, give each file its own input values in an {LISTING} beside them: a "
        "column named file, and a column for each input."
    )


def _by_file(file: Indices) -> list[Indices]:
    return np.split(file.argsort(kind="stable"), np.bincount(file).cumsum()[:-1])


def _disagreeing_designs(x: Array, y: Array, file: Indices) -> int | None:
    """An output that depends on the file, where several scatter their points over the same region."""
    designs: dict[bytes, list[Indices]] = {}
    for rows in _by_file(file):
        if (varied := np.ptp(x[rows], axis=0) > 0).sum() > 1:
            designs.setdefault(np.where(varied, np.inf, x[rows[0]]).tobytes(), []).append(rows)
    alike = max(designs.values(), key=len, default=[])
    if len(alike) < 2 or not are_mingled(x[rows := np.concatenate(alike)], file[rows]):
        return None
    # Without some noise, smooth results would show a difference that is far too small to matter.
    noise = _DISAGREEMENT * np.random.default_rng(0).normal(size=len(rows))
    for output, values in enumerate(y[rows].T):
        if (known := values[np.isfinite(values)]).size:
            blurred = values + known.std() * noise
            if evidence_of_kinds(x[rows], file[rows], blurred[:, None]) > _DECISIVE:
                return output
    return None


def _disagreeing_sweeps(x: Array, y: Array, file: Indices) -> int | None:
    """An output that differs widely between two files that sweep one input, where they overlap."""
    sweeps: dict[tuple[float, ...], list[tuple[Array, Array]]] = {}
    for rows in _by_file(file):
        varied = np.flatnonzero(np.ptp(x[rows], axis=0))
        if len(varied) == 1:
            along, first = np.unique(x[rows, varied[0]], return_index=True)
            others = (varied[0], *np.delete(x[rows[0]], varied))
            sweeps.setdefault(others, []).append((along, y[rows[first]]))
    for alike in sweeps.values():
        alike.sort(key=lambda sweep: sweep[0][0])
        for (along, values), (other_along, other_values) in pairwise(alike):
            for output in range(y.shape[1]):
                if _curves_differ(along, values[:, output], other_along, other_values[:, output]):
                    return output
    return None


def _curves_differ(x: Array, y: Array, other_x: Array, other_y: Array) -> bool:
    x = x[np.isfinite(y)]
    y = y[np.isfinite(y)]
    if len(x) < 3 or (shared := (x[0] <= other_x) & (other_x <= x[-1]) & np.isfinite(other_y)).sum() < 3:
        return False
    gap = np.median(abs(np.interp(other_x[shared], x, y) - other_y[shared]))
    # How far a point lies from the chord of its neighbours bounds what curvature and scatter can explain.
    chord = y[:-2] + (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
    return bool(gap > _DISAGREEMENT * y.std() + 2 * np.median(abs(y[1:-1] - chord)) + 1e-9 * abs(y).max())


def remarks(data: Dataset) -> Iterator[str]:
    """What may be meant, but is more often a slip."""
    for source, runs in zip(data.level_names, data.levels, strict=True):
        x = runs.x if runs.cell_size is None else np.c_[runs.x, runs.cell_size]
        if (output := disagreeing_output(x, runs.y)) is not None:
            yield (
                f"{source} repeats its points with widely different {data.outputs[output]}. "
                "That is treated as noise. Is an input missing?"
            )
    if not data.mesh and 0 < 3 * len(data.levels[0]) < len(data.levels[-1]):
        yield (
            f"{data.level_names[-1]} is taken as the expensive level, though it has far more "
            "rows: levels go cheapest first."
        )
