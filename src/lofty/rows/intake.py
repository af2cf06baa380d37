"""The one door for rows. Every table of results, for a fit or for a study, is judged by these rules."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import Any

import numpy as np

from lofty import limits
from lofty.arrays import Array, Mask
from lofty.data.companions import companion_name, scatter_and_derivatives, unclear_errors
from lofty.data.failures import failure_marks, failure_reasons, finished
from lofty.data.fields import Snapshot
from lofty.data.points import bad_input, check_log_scales, input_cells, needed_inputs
from lofty.data.runs import Runs
from lofty.data.table import Table
from lofty.data.units import in_units, written_units
from lofty.errors import DataWarning
from lofty.fields.packing import packed
from lofty.fields.tables import Coordinates
from lofty.infer.checks import files_disagree
from lofty.rows.levels import sent_to_levels
from lofty.rows.sources import one_table, opened
from lofty.space.space import Space


@dataclass(frozen=True)
class Rows:
    """One level's rows, checked, with the failed runs among them."""

    table: Table
    """Their cells, as they were given."""
    space: Space
    outputs: tuple[str, ...]
    runs: Runs
    """An output that is a field has NaN here."""
    given: Array
    """The inputs, with NaN for the blanks that `when` or `was` allows."""
    marked: Array
    """The values that were taken for marks of failure, such as 9999, and NaN for all others."""
    fields: Mapping[str, Mapping[int, Snapshot]]
    """By output, then by row."""
    reasons: tuple[str, ...]
    """For each row, why it is a failed run, or nothing. A failed run has NaN for every output."""
    lacking: tuple[str, ...]
    """The inputs and outputs that this cheap level does not have."""
    notes: tuple[str, ...]

    @property
    def x(self) -> Array:
        return self.runs.x

    @property
    def y(self) -> Array:
        return self.runs.y

    @property
    def units(self) -> dict[str, str]:
        return written_units(self.table, (*self.space.names, *self.outputs))

    @property
    def missing(self) -> Mask:
        """(rows, outputs): which results are not there."""
        missing: Mask = np.isnan(self.y)
        for name, snapshots in self.fields.items():
            missing[list(snapshots), self.outputs.index(name)] = False
        return missing

    def __len__(self) -> int:
        return len(self.runs)

    def point(self, row: int) -> dict[str, Any]:
        """The inputs that a row gives. A choice is text."""
        return self.space.named(self.given[row])

    def marks(self, row: int) -> dict[str, float]:
        return _known(self.outputs, self.marked[row])

    def results(self, row: int) -> dict[str, Any]:
        """A row's outputs as they are stored, with their scatter and derivatives. Empty for a failed run."""
        fields = {name: packed(runs[row]) for name, runs in self.fields.items() if row in runs}
        results: dict[str, Any] = _known(self.outputs, self.y[row]) | fields
        if self.runs.scatter is not None:
            results = (
                _known([companion_name(name) for name in self.outputs], self.runs.scatter[row]) | results
            )
        if self.runs.slopes is not None:
            names = [companion_name(name, by) for name in self.outputs for by in self.space.names]
            results = _known(names, self.runs.slopes[row].ravel()) | results
        return results


def take_rows(
    given: Any,
    space: Space,
    outputs: Sequence[str],
    levels: Sequence[str],
    level: str | None = None,
    sweeps: Mapping[str, Sequence[str]] | None = None,
    units: Mapping[str, str] | None = None,
    fields: Coordinates | None = None,
    known: Mapping[str, Array] | None = None,
) -> dict[str, Rows]:
    """The rows for a study, by level.

    Args:
        given: A path, a table with named columns, or an `(X, Y)` pair.
        space: The study's inputs.
        outputs: Its outputs.
        levels: Its levels, cheapest first.
        level: The one level to take. By default rows go to the level that they name, or else to the last.
        sweeps: By level, the inputs that one run sweeps. A failed run need not give them.
        units: The units in which earlier rows were written.
        fields: The outputs to read as fields, each with the names of its coordinates.
        known: By level, the outputs of earlier rows, among which a value such as 9999 may be real.
    """
    table = one_table(opened(given, "The table", fields, space.names), space, outputs, "The table")
    parts, notes = sent_to_levels(table, (*space.names, *outputs), levels, level)
    named = table.match([*space.names, *outputs])
    questions = [text for at, text in unclear_errors(table.names, outputs).items() if at not in named]
    for message in (*table.warnings, *questions):
        warnings.warn(message, DataWarning, stacklevel=3)
    taken = {}
    for name, part in parts.items():
        swept = (sweeps or {}).get(name, ())
        earlier = (known or {}).get(name)
        rows = checked_rows(part, space, outputs, name == levels[-1], swept, units, earlier)
        if len(rows) or level:
            taken[name] = replace(rows, notes=(*notes, *rows.notes))
            _warn_of_mismatches(rows)
    return taken


def checked_rows(
    table: Table,
    space: Space,
    outputs: Sequence[str],
    expensive: bool,
    swept: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
    known: Array | None = None,
) -> Rows:
    """One level's table as numbers. Only a cheap level may lack some inputs and outputs."""
    limits.check(len(table), limits.ROWS, "rows", table.source)
    table, notes = finished(in_units(table, space, outputs, units), outputs)
    columns = table.match([*space.names, *outputs])
    has_x = columns[: len(space)]
    has_y = columns[len(space) :]
    given = input_cells(table, space)
    x = _completed(table, given, space)
    varied = needed_inputs(space, x)
    if len(table) and (expensive or set(has_x) == {None} or set(has_y) == {None}):
        table.locate([*varied, *outputs] if expensive else varied if set(has_x) == {None} else outputs)

    reasons = failure_reasons(table, [*space.names, *outputs])
    disowned = list(reasons)
    table = table.without_results(disowned, keep=[at for at in range(len(table.names)) if at not in has_y])
    y, marked = _outputs(table, outputs, has_y, reasons, notes, known)
    # A mark may fill the whole row of a failed run, its scatter and derivatives too.
    scatter, slopes = scatter_and_derivatives(
        table.without_results(list(reasons), keep=has_x), space, outputs
    )
    check_log_scales(x, space, table)

    for at in (at for at in table.fields if at in has_x):
        raise table.no_number(0, at)
    # In an array, a column of NaN is the only way to say that a cheap level lacks an input.
    absent = np.isnan(x).all(axis=0) & np.array([at not in table.text for at in has_x])
    absent &= not expensive and bool(np.isfinite(given).any())
    gaps = ~np.isfinite(x) & ~absent
    gaps[np.ix_(list(reasons), [space.names.index(name) for name in swept])] = False
    # A row that is marked as failed, or is quite empty, need not give its inputs. It is then dropped.
    excused = np.isin(np.arange(len(x)), disowned) | (
        np.isnan(np.c_[given, y]).all(axis=1) & ~_has_field(table, has_y)
    )
    for row, at in np.argwhere(gaps & ~excused[:, None])[:1]:
        raise bad_input(table, row, space, at)

    for name, was, column in zip(space.names, space.was, has_x, strict=True):
        if was is not None and column is None:
            notes.append(f"{table.source} has no {name}, so its rows take the value of `was`.")
    kept = np.flatnonzero(~gaps.any(axis=1))
    lacking = (*compress(space.names, absent), *compress(outputs, [at is None for at in has_y]))
    why = tuple(map(reasons.get, kept.tolist(), repeat("")))
    runs = _runs(space, x, y, scatter, slopes)[kept]
    table = table.rows(kept)
    fields = {outputs[has_y.index(at)]: runs for at, runs in table.fields.items() if at in has_y}
    return Rows(
        table, space, tuple(outputs), runs, given[kept], marked[kept], fields, why, lacking, tuple(notes)
    )


def _outputs(
    table: Table,
    outputs: Sequence[str],
    columns: Sequence[int | None],
    reasons: dict[int, str],
    notes: list[str],
    known: Array | None,
) -> tuple[Array, Array]:
    """(rows, outputs) without marks such as -999, and those marks. A row with nothing else gains a reason."""
    y = np.full((len(table), len(outputs)), np.nan)
    y[:, [at is not None for at in columns]] = table.results([at for at in columns if at is not None])
    marks = failure_marks(y, known)
    for output in np.flatnonzero(marks.any(axis=0)).tolist():
        mark = y[marks[:, output], output][0]
        notes.append(f"{table.source}: {mark:g} in {outputs[output]} is taken to mark a failed run.")
    for row in np.flatnonzero((marks | np.isnan(y)).all(axis=1) & ~_has_field(table, columns)).tolist():
        marked = (f"{outputs[at]} is {y[row, at]:g}" for at in np.flatnonzero(marks[row]).tolist())
        reasons.setdefault(row, next(marked, "no result was given"))
    return np.where(marks, np.nan, y), np.where(marks, y, np.nan)


def _completed(table: Table, given: Array, space: Space) -> Array:
    """`was` stands in for an empty cell, but not for one that cannot be read."""
    x = space.completed(given)
    for at, column in enumerate(table.match(space.names)):
        if column is not None and space.was[at] is not None:
            unread = np.isnan(given[:, at]) & (np.array(table.words(column)) != "")
            x[unread & space.active(x)[:, at], at] = np.nan
    return x


def _runs(space: Space, x: Array, y: Array, scatter: Array | None, slopes: Array | None) -> Runs:
    """An inactive input has no derivative."""
    return Runs.of(
        x, y, scatter, None if slopes is None else np.where(space.active(x)[:, None], slopes, np.nan)
    )


def _has_field(table: Table, columns: Sequence[int | None]) -> Mask:
    return np.asarray(~table.missing()[:, [at for at in table.fields if at in columns]].all(axis=1))


def stored_runs(
    rows: Sequence[Mapping[str, Any]],
    space: Space,
    outputs: Sequence[str],
    messages: list[str],
) -> Runs:
    """Rows that have been through the door, each a dict of its inputs and results, as arrays again.

    Fields are left out. A solver may have given a derivative by no input. Its run stands, and a
    sentence is added to `messages`.
    """
    x = space.completed(space.array(rows))
    rows = [{name: cell for name, cell in row.items() if not isinstance(cell, str | bytes)} for row in rows]
    names = tuple(dict.fromkeys([*space.names, *outputs, *(name for row in rows for name in row)]))
    values = np.array([[row.get(name, np.nan) for name in names] for row in rows], dtype=float)
    table = Table("The study", names, values.reshape(-1, len(names)))
    y = table.values[:, len(space) : len(space) + len(outputs)]
    return _runs(space, x, y, *scatter_and_derivatives(table, space, outputs, messages))


def _warn_of_mismatches(rows: Rows) -> None:
    """Each is allowed, but more often a slip: files of other cases, or a column of another name or unit."""
    space = rows.space
    source = rows.table.source
    if message := files_disagree(rows.table, space.names, rows.outputs):
        warnings.warn(message, DataWarning, stacklevel=4)
    for at, (name, unit) in enumerate(zip(space.names, space.to_unit(rows.x).T, strict=True)):
        if len(rows) and name in rows.lacking:
            message = f"{source} has no {name}: its runs are taken not to depend on it."
        elif (abs(unit - 0.5) > 2).any():
            ends = f"[{space.lower[at]:g}, {space.upper[at]:g}]"
            message = f"{source} has values of {name} far outside {ends}. Check their units."
        else:
            continue
        warnings.warn(message, DataWarning, stacklevel=4)


def _known(names: Sequence[str], values: Array) -> dict[str, float]:
    return {name: value for name, value in zip(names, values.tolist(), strict=True) if math.isfinite(value)}
