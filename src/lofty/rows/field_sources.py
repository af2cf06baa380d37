"""Fields on their way through the door for rows.

Each run's field is set aside, and a ticket takes its place as an ordinary output. So failed runs, choices,
units and sweeps are judged once, by the door, and the rows that pass claim their fields with their tickets.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lofty import limits
from lofty.arrays import Array, Indices
from lofty.data.failures import failure_marks, failure_reasons, unfinished
from lofty.data.fields import Field, FieldData, FieldRuns, Snapshot
from lofty.data.meshes import common_points, on_points
from lofty.data.points import named_columns
from lofty.data.runs import Dataset, Runs
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.io.field_tables import listed_files, split_long, value_column
from lofty.names import as_names, locate, match
from lofty.rows.field_cells import is_packed, packed, unpacked
from lofty.rows.sources import Pair, opened

Declared = str | Iterable[str] | Mapping[str, Any] | None
"""The names of fields, alone or each with the names of its coordinates."""
LEAST_SHARE = 0.25
"""A run that has fewer of the points than this cannot be completed from the others."""


def declared_fields(fields: Declared) -> dict[str, tuple[str, ...]]:
    if not fields:
        return {}
    names = as_names(fields, "fields")
    if not isinstance(fields, Mapping):
        return dict.fromkeys(names, ())
    return {
        name: as_names(fields[name], f"The coordinates of {name}") if fields[name] else () for name in names
    }


@dataclass
class Tickets:
    declared: Mapping[str, Sequence[str]]
    inputs: Sequence[str]
    """Those that are known before any table is read."""
    names: list[str] = field(default_factory=list)
    """The columns that hold tickets."""
    snapshots: dict[float, Snapshot] = field(default_factory=dict)

    def opened(self, level: Any, source: str) -> Table | Pair:
        """Like `sources.opened`, with a ticket in place of each run's field."""
        if self.declared and isinstance(level, str | os.PathLike) and Path(level, "inputs.csv").is_file():
            level = Path(level, "inputs.csv")
        level = opened(self.in_columns(level, source), source)
        if not isinstance(level, Table):
            X, Y = level
            Y = {next(iter(self.declared), "field"): Y} if _holds_fields(Y) else Y
            return X, self.in_columns(Y, source)
        return self._in_table(level) if self.declared else level

    def in_row(self, row: Mapping[str, Any], outputs: Sequence[str]) -> dict[str, float]:
        """A stored row, with tickets in place of those of its fields that are outputs."""
        fields = [name for name in outputs if is_packed(row.get(name))]
        numbers = {name: cell for name, cell in row.items() if not is_packed(cell)}
        return numbers | {name: self._ticket(name, unpacked(row[name])) for name in fields}

    def out_of_row(self, row: Mapping[str, float]) -> dict[str, Any]:
        """A row to store, with packed fields in place of its tickets."""
        names = list(row)
        fields = [names[at] for name in self.names for at in match([name], names) if at is not None]
        return {
            **row,
            **{name: packed(self.snapshots[row[name]]) for name in fields if row[name] in self.snapshots},
        }

    def outputs(self, named: tuple[str, ...], has_inputs: bool) -> tuple[str, ...]:
        """The outputs with the declared fields. Given only inputs, every other column is an output anyway."""
        if has_inputs and not named:
            return ()
        found = match(list(self.declared), named)
        return (*named, *(name for name, at in zip(self.declared, found, strict=True) if at is None))

    def redeemed(self, data: Dataset, notes: list[str]) -> Dataset:
        """The data with fields in place of its columns of tickets."""
        for name in self.declared:
            locate([name], data.outputs, data.level_names[-1], "field")
        columns = sorted({at for name in self.names for at in match([name], data.outputs) if at is not None})
        if not columns:
            return data
        fields = []
        for column in columns:
            name, levels = data.outputs[column], zip(data.level_names, data.levels, strict=True)
            found = {level: self._claimed(runs, column, f"{name} in {level}") for level, runs in levels}
            fields.append(gathered(name, found, notes))
        scalars = [at for at in range(len(data.outputs)) if at not in columns]
        return replace(
            data,
            outputs=tuple(data.outputs[at] for at in scalars),
            levels=tuple(runs.outputs(scalars) for runs in data.levels),
            fields=tuple(fields),
        )

    def _claimed(self, runs: Runs, column: int, what: str) -> "Found":
        rows = np.flatnonzero(np.isfinite(runs.y[:, column]))
        if not set(tickets := runs.y[rows, column].tolist()) <= self.snapshots.keys():
            raise DataError(f"{what} is one number for each run, but is a field in another level.")
        return Found(runs.x[rows], [self.snapshots[ticket] for ticket in tickets], runs.run[rows])

    def in_columns(self, given: Any, source: str) -> Any:
        """Named columns, with tickets in those that hold Fields. Anything else is passed on."""
        columns = named_columns(given)
        found = {} if columns is None else {name: c for name, c in columns.items() if _holds_fields(c)}
        if not found:
            return given
        tickets = {name: self._issued(str(name), cells, source) for name, cells in found.items()}
        merged = {**columns, **tickets}
        count = max(np.size(cells) for cells in merged.values())
        for name, cells in tickets.items():
            if len(cells) != count:  # A lone ticket would fill its column.
                raise DataError(f"{source}: {name} has {len(cells)} run(s), but another column has {count}.")
        return merged

    def _in_table(self, table: Table) -> Table:
        wanted = {name: axes for name, axes in self.declared.items() if not self._has_tickets(table, name)}
        found: dict[str, list[Field | None]] = {}
        long, used = {}, set()
        for name, axes in wanted.items():
            if (column := value_column(table, name)) is not None and not _names_files(table, column):
                long[name] = axes
            elif (column := table.match(["file"])[0] if column is None else column) is not None:
                skipped = [*failure_reasons(table), *unfinished(table)]
                found[name] = listed_files(table, column, name, axes, skipped)
                used.add(column)
        if long and len(table):
            table, found = split_long(table, long, self.inputs)
        else:
            table = table.columns([at for at in range(len(table.names)) if at not in used])
        tickets = [self._issued(name, cells, table.source) for name, cells in found.items()]
        return replace(table, names=(*table.names, *found), values=np.column_stack([table.values, *tickets]))

    def _has_tickets(self, table: Table, name: str) -> bool:
        column = table.match([name])[0]
        return column is not None and not self.snapshots.keys().isdisjoint(table.values[:, column].tolist())

    def _issued(self, name: str, cells: Any, source: str) -> Array:
        runs: list[Snapshot | None] = []
        for cell in [cells] if isinstance(cells, Field) else cells:
            if not (isinstance(cell, Field) or cell is None or (isinstance(cell, float) and np.isnan(cell))):
                raise DataError(f"{source}: {name} must have a Field or None for each run, not {cell!r:.40}.")
            runs += cell.snapshots() if isinstance(cell, Field) else [None]
        return np.array([self._ticket(name, snapshot) for snapshot in runs])

    def _ticket(self, name: str, snapshot: Snapshot | None) -> float:
        if name not in self.names:
            self.names.append(name)
        if not snapshot or not np.isfinite(snapshot.values).any():
            return np.nan
        # All are close to 1, so that none looks like a failure's mark or like another unit.
        ticket = 1 + (1 + len(self.snapshots)) / 2**30
        self.snapshots[ticket] = snapshot
        return ticket


def _holds_fields(cells: Any) -> bool:
    if isinstance(cells, list | tuple) or (
        getattr(cells, "dtype", None) == np.dtype(object) and cells.ndim == 1
    ):
        return any(isinstance(cell, Field) for cell in cells)
    return isinstance(cells, Field)


def _names_files(table: Table, column: int) -> bool:
    """Whether it holds no numbers. An empty column, as in a study's runs.csv, names no file in any row."""
    return bool(np.isnan(table.values[:, column]).all())


@dataclass(frozen=True)
class Found:
    """One level's runs that have a field, each on its own points."""

    x: Array
    snapshots: Sequence[Snapshot]
    run: Indices


def gathered(name: str, levels: Mapping[str, Found], notes: list[str]) -> FieldData:
    """A field's runs, with those of each level on common points. What was changed goes into the notes."""
    runs = tuple(_common(found, f"{name} in {level}", notes) for level, found in levels.items())
    top = list(levels.values())[-1].snapshots
    axes = next((one.axes for one in top if one.coords.shape[1:] == runs[-1].coords.shape[1:]), ("x",))
    return FieldData(name, axes, runs)


def _common(found: Found, what: str, notes: list[str]) -> FieldRuns:
    if not found.snapshots:
        return FieldRuns(found.x, np.empty((0, 1)), np.zeros(1), found.run)
    coords = common_points(found.snapshots)
    limits.check(len(coords) * len(found.x), limits.FIELD_VALUES, "values (runs times points)", what)
    values = np.full((len(found.x), len(coords)), np.nan)
    for row, snapshot in enumerate(found.snapshots):
        dead = ~np.isfinite(snapshot.values) | failure_marks(snapshot.values[:, None])[:, 0]
        if dead.all():
            continue
        if (
            moved := on_points(snapshot._replace(values=np.where(dead, np.nan, snapshot.values)), coords)
        ) is None:
            raise DataError(
                f"{what} has coordinates of shape {snapshot.coords.shape} in one run and {coords.shape} in "
                "others. Give every run of a level the same kind of coordinates."
            )
        values[row] = moved
    if others := sum(not np.array_equal(one.coords, coords) for one in found.snapshots):
        notes.append(f"{what}: {others} of {len(values)} runs were put on {len(coords)} common points.")
    live = np.isfinite(values)
    kept = live.sum(axis=1) >= max(LEAST_SHARE * live.any(axis=0).sum(), 1)
    if not kept.all():
        notes.append(
            f"{what}: {(~kept).sum()} runs lack over {1 - LEAST_SHARE:.0%} of the points, and are skipped."
        )
    if not live[kept].all():
        notes.append(
            f"{what}: {(~live[kept]).sum()} missing values are filled in from the other runs and points."
        )
    # Sorted, so that the order of the runs does not change the model.
    order = np.lexsort([np.nansum(values, axis=1), *np.nan_to_num(found.x).T[::-1]])
    return FieldRuns(found.x, values, coords, found.run)[order[kept[order]]]
