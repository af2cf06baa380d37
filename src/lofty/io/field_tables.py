"""Fields in tables: a file for each run, or a long table with a row for each run and point."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lofty import limits
from lofty.arrays import Array, Indices
from lofty.data.fields import Field
from lofty.data.lines import find_lines
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.names import folded, listed

AXES = ("x", "x/c", "x_c", "s", "y", "y/c", "eta", "z", "z/c", "side", "surface")
"""The columns that are taken for coordinates, unless others are named."""
SIDES = {"upper": 1.0, "top": 1.0, "u": 1.0, "lower": -1.0, "bottom": -1.0, "l": -1.0}
SU2_NAMES = {"cp": "Pressure_Coefficient"}
_RUN_LABELS = ("run", "case", "file", "level", "fidelity")


def read_field(path: str | os.PathLike[str], name: str = "Cp", coords: Sequence[str] = ()) -> Field:
    """One run's field, from a table with a row for each point, such as SU2's surface CSV or XFOIL's Cp file.

    Args:
        path: The file.
        name: The column of values. SU2's `Pressure_Coefficient` is found as `Cp`.
        coords: The columns of coordinates. By default those with names such as x, y, z and side.
    """
    from lofty.io.readers import read_table  # Arrays need no pandas.

    table = read_table(path)
    if not table.has_header:
        table = table.named([*(coords or "xyz"[: max(len(table.names) - 1, 1)]), name])
    limits.check(len(table), limits.FIELD_POINTS, "points", table.source)
    if not len(table):
        raise DataError(f"{table.source} has no rows, so it holds no {name}.")
    if (column := value_column(table, name)) is None:
        column = table.locate([name])[0]
    axes = _axis_columns(table, name, coords, taken=[column], alone=3)
    return Field(table.results([column])[:, 0], _coordinates(table, axes), _names(table, axes))


def value_column(table: Table, name: str) -> int | None:
    found = table.match([name, SU2_NAMES.get(folded(name), name)])
    return found[1] if found[0] is None else found[0]


def listed_files(
    table: Table, column: int, name: str, coords: Sequence[str], skipped: Sequence[int]
) -> list[Field | None]:
    """The field in each file that a column names, from the table's own folder. An empty cell names none."""
    folder = Path(table.source).expanduser().parent if table.lines is not None else Path()
    return [
        read_field(folder / Path(word).expanduser(), name, coords) if word and row not in skipped else None
        for row, word in enumerate(table.words(column))
    ]


def split_long(
    table: Table, fields: dict[str, Sequence[str]], inputs: Sequence[str]
) -> tuple[Table, dict[str, list[Field | None]]]:
    """A long table as one with a row for each run; and for each of its fields, every run's."""
    columns = {name: at for name in fields if (at := value_column(table, name)) is not None}
    taken = [*columns.values(), *(at for at in table.match(inputs) if at is not None)]
    axes = {name: _axis_columns(table, name, fields[name], taken) for name in columns}
    per_point = sorted({at for found in axes.values() for at in found})
    run, kept = _runs(table, per_point, list(columns.values()), inputs)
    if guessed := [name for name in columns if not fields[name]]:
        # A column with a coordinate's name that only changes between runs is an input or an output.
        steady = [at for at in per_point if _is_per_run(table, at, run)]
        named = {name: _names(table, [at for at in axes[name] if at not in steady]) for name in guessed}
        if steady and all(named.values()):
            return split_long(table, fields | named, inputs)
    members = np.split(run.argsort(kind="stable"), np.bincount(run).cumsum()[:-1])
    members.sort(key=lambda rows: rows[0])
    found: dict[str, list[Field | None]] = {}
    for name, column in columns.items():
        values, coords = table.results([column])[:, 0], _coordinates(table, axes[name])
        for rows in members:
            _check_distinct(table, coords[rows], rows, axes[name][0])
        found[name] = [Field(values[rows], coords[rows], _names(table, axes[name])) for rows in members]
    return table.columns(kept).rows(np.array([rows[0] for rows in members])), found


def _runs(
    table: Table, axes: list[int], values: list[int], inputs: Sequence[str]
) -> tuple[Indices, list[int]]:
    """Each row's run, and the columns that describe a run. Others, such as a tap's number, vary in one."""
    cells = table.coded_values()
    place = _numbered(cells[:, axes])
    declared = table.match([*inputs, *_RUN_LABELS])
    kept = [at for at in declared if at is not None and at not in axes]
    run = _numbered(cells[:, kept]) if kept else np.zeros(len(table), dtype=int)
    others = [at for at in range(len(table.names)) if at not in (*axes, *values, *kept)]
    for column in sorted(others, key=lambda at: len(np.unique(cells[:, at]))):
        own = _numbered(cells[:, [column]])
        follows_place = own.any() and _split(place, own).max() == place.max() < len(table) / 2
        split = _split(run, own)
        # A column that has a new value at nearly every point is another field.
        if not follows_place and (split.max() == run.max() or (not inputs and 3 * split.max() < len(table))):
            run, kept = split, [*kept, column]
    return run, sorted(kept)


def _is_per_run(table: Table, column: int, run: Indices) -> bool:
    own = _numbered(table.columns([column]).coded_values())
    return bool(own.any() and _split(run, own).max() == run.max())


def _numbered(cells: Array) -> Indices:
    """One number for each distinct row."""
    numbers = np.zeros(len(cells), dtype=int)
    for column in cells.T:
        numbers = _split(numbers, np.unique(column, return_inverse=True)[1])
    return numbers


def _split(groups: Indices, by: Indices) -> Indices:
    return np.unique(groups * (by.max() + 1) + by, return_inverse=True)[1]


def _check_distinct(table: Table, coords: Array, rows: Indices, column: int) -> None:
    """A closed contour may repeat its ends, and x alone may pass along both sides. Any more is a mix-up."""
    first = np.unique(coords, axis=0, return_index=True)[1]
    if len(first) < 0.9 * len(rows) - 1 and not (coords.ndim == 1 and len(find_lines(coords)) == 2):
        raise DataError(
            f"{table.place(np.delete(rows, first)[0], column)} repeats a point of its run. If these are two "
            "places, name every column of coordinates, such as x and side. If they are two runs, number "
            "them in a column named run."
        )


def _axis_columns(
    table: Table, name: str, coords: Sequence[str], taken: Sequence[int], alone: int = 0
) -> list[int]:
    """Those named, or those with usual names; or else all the others, if there are at most `alone`."""
    if coords:
        return table.locate(coords)
    if found := [at for at in table.match(AXES) if at is not None and at not in taken]:
        return found
    if 0 < len(others := [at for at in range(len(table.names)) if at not in taken]) <= alone:
        return others
    raise DataError(
        f"{table.source} does not say where the points of {name} are. Name the columns of its coordinates, "
        f"as in --field {name}:x,side (in Python, fields={{{name!r}: ['x', 'side']}}). "
        f"It has: {listed(table.names)}."
    )


def _coordinates(table: Table, columns: Sequence[int]) -> Array:
    coords = table.values[:, columns]
    for place, column in enumerate(columns):
        for row, word in table.text.get(column, {}).items():
            if folded(word) not in SIDES:
                raise DataError(
                    f"{table.place(row, column)} holds {word[:40]!r}. Give a number, upper or lower."
                )
            coords[row, place] = SIDES[folded(word)]
    for row, place in np.argwhere(~np.isfinite(coords))[:1]:
        raise DataError(
            f"{table.place(row, columns[place])} has no number, and a point needs its coordinates."
        )
    return coords[:, 0] if len(columns) == 1 else coords


def _names(table: Table, columns: Sequence[int]) -> tuple[str, ...]:
    return tuple(table.names[at] for at in columns)
