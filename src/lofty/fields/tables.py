"""The fields of a level's table: a file for each run, or a long table with a row for each run and point."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.failures import failure_reasons, unfinished
from lofty.data.fields import Field, Snapshot, snapshots_in
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.fields.files import axis_columns, axis_names, coordinates, read_field, value_column
from lofty.fields.lines import find_lines
from lofty.names import as_names

Declared = str | Iterable[str] | Mapping[str, Any] | None
"""The names of fields, alone or each with the names of its coordinates."""
Coordinates = Mapping[str, Sequence[str]]
"""For each field, the names of its coordinates. With none, they are the columns that have usual names."""
_RUN_LABELS = ("run", "case", "file", "level", "fidelity")


def declared_fields(fields: Declared) -> dict[str, tuple[str, ...]]:
    if not fields:
        return {}
    names = as_names(fields, "fields")
    if not isinstance(fields, Mapping):
        return dict.fromkeys(names, ())
    return {
        name: as_names(fields[name], f"The coordinates of {name}") if fields[name] else () for name in names
    }


def with_declared_fields(table: Table, fields: Coordinates, inputs: Sequence[str]) -> Table:
    """The table with a row for each run, and with a column for each of these fields that it gives."""
    long: dict[str, Sequence[str]] = {}
    listed: dict[str, int] = {}
    for name, axes in fields.items():
        column = value_column(table, name)
        if column in table.fields:
            continue
        # An empty column, as in a study's runs.csv, names no file in any row.
        if column is not None and not np.isnan(table.values[:, column]).all():
            long[name] = axes
        elif (column := table.match(["file"])[0] if column is None else column) is not None:
            listed[name] = column
    if long:
        table, found = _split_long(table, long, inputs)
        return with_declared_fields(_with(table, found), {name: fields[name] for name in listed}, inputs)
    found = {name: _listed_files(table, column, name, fields[name]) for name, column in listed.items()}
    return _with(table.columns([at for at in range(len(table.names)) if at not in listed.values()]), found)


def _with(table: Table, fields: Mapping[str, Sequence[Snapshot | None]]) -> Table:
    for name, runs in fields.items():
        table = table.with_field(name, runs)
    return table


def _listed_files(table: Table, column: int, name: str, axes: Sequence[str]) -> list[Snapshot | None]:
    """The field in each file that a column names, from the table's own folder. An empty cell names none."""
    folder = Path(table.source).expanduser().parent if table.lines is not None else Path()
    skipped = {*failure_reasons(table), *unfinished(table)}
    runs = [
        read_field(folder / Path(word).expanduser(), name, axes) if word and row not in skipped else None
        for row, word in enumerate(table.words(column))
    ]
    return snapshots_in(runs, name)


def _split_long(
    table: Table, fields: dict[str, Sequence[str]], inputs: Sequence[str]
) -> tuple[Table, dict[str, list[Snapshot | None]]]:
    """A long table as one with a row for each run; and for each of its fields, every run's."""
    columns = {name: at for name in fields if (at := value_column(table, name)) is not None}
    taken = [*columns.values(), *(at for at in table.match(inputs) if at is not None)]
    axes = {name: axis_columns(table, name, fields[name], taken) for name in columns}
    per_point = sorted({at for found in axes.values() for at in found})
    run, kept = _runs(table, per_point, list(columns.values()), inputs)
    if guessed := [name for name in columns if not fields[name]]:
        # A column with a coordinate's name that only changes between runs is an input or an output.
        steady = [at for at in per_point if _is_per_run(table, at, run)]
        named = {name: axis_names(table, [at for at in axes[name] if at not in steady]) for name in guessed}
        if steady and all(named.values()):
            return _split_long(table, fields | named, inputs)
    members = np.split(run.argsort(kind="stable"), np.bincount(run).cumsum()[:-1])
    members.sort(key=lambda rows: rows[0])
    found: dict[str, list[Snapshot | None]] = {}
    for name, column in columns.items():
        values = table.results([column])[:, 0]
        coords = coordinates(table, axes[name])
        for rows in members:
            _check_distinct(table, coords[rows], rows, axes[name][0])
        runs = [Field(values[rows], coords[rows], axis_names(table, axes[name])) for rows in members]
        found[name] = snapshots_in(runs, name)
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
            run = split
            kept = [*kept, column]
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
