"""The one door for rows. Every table of results, for a fit or for a study, is judged by these rules."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lofty.data import limits
from lofty.data.arrays import Array, Indices
from lofty.data.companions import companion_name, scatter_and_slopes
from lofty.data.failures import failure_marks, failure_reasons, unfinished
from lofty.data.levels import sent_to_levels
from lofty.data.points import bad_input, check_log_scales, input_cells
from lofty.data.runs import Runs
from lofty.data.sources import one_table, opened
from lofty.data.space import Space
from lofty.data.table import Table
from lofty.data.units import in_units, written_units
from lofty.errors import DataWarning


@dataclass(frozen=True)
class Rows:
    """One level's rows, checked, with the failed runs among them."""

    table: Table
    """Their cells, as they were given."""
    space: Space
    outputs: tuple[str, ...]
    runs: Runs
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

    def __len__(self) -> int:
        return len(self.runs)

    def point(self, row: int) -> dict[str, float]:
        return _known(self.space.names, self.x[row])

    def results(self, row: int) -> dict[str, float]:
        """A row's outputs, with their scatter and derivatives. Empty for a failed run."""
        results = _known(self.outputs, self.y[row])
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
    """
    table = one_table(opened(given, "The table"), space, outputs, "The table")
    parts, notes = sent_to_levels(table, (*space.names, *outputs), levels, level)
    for doubt in table.doubts:
        warnings.warn(doubt, DataWarning, stacklevel=3)
    taken = {}
    for name, part in parts.items():
        rows = checked_rows(part, space, outputs, name == levels[-1], (sweeps or {}).get(name, ()), units)
        if len(rows) or level:
            taken[name] = replace(rows, notes=(*notes, *rows.notes))
            _warn_of_slips(rows)
    return taken


def checked_rows(
    table: Table,
    space: Space,
    outputs: Sequence[str],
    expensive: bool,
    swept: Sequence[str] = (),
    units: Mapping[str, str] | None = None,
) -> Rows:
    """One level's table as numbers. Only a cheap level may lack some inputs and outputs."""
    limits.check(len(table), limits.ROWS, "rows", table.source)
    table, notes = finished(in_units(table, space, outputs, units), outputs)
    reasons = failure_reasons(table)
    names = (*space.names, *outputs)
    columns = table.match(names)
    has_x, has_y = columns[: len(space)], columns[len(space) :]
    if len(table) and (expensive or set(has_x) == {None} or set(has_y) == {None}):
        needed = names if expensive else outputs if set(has_y) == {None} else space.names
        table.locate([name for name in needed if name not in space.constants])

    results = table.without_results(list(reasons), keep=has_x)
    y = np.full((len(table), len(outputs)), np.nan)
    y[:, [at is not None for at in has_y]] = results.results([at for at in has_y if at is not None])
    marks = failure_marks(y)
    for output in np.flatnonzero(marks.any(axis=0)).tolist():
        mark = y[marks[:, output], output][0]
        notes.append(f"{table.source}: {mark:g} in {outputs[output]} is taken to mark a failed run.")
    for row in np.flatnonzero((marks | np.isnan(y)).all(axis=1)).tolist():
        marked = (f"{outputs[at]} is {y[row, at]:g}" for at in np.flatnonzero(marks[row]).tolist())
        reasons.setdefault(row, next(marked, "no result was given"))
    y[marks] = np.nan
    # A mark fills the whole row of a failed run, its scatter and derivatives too.
    results = results.without_results(list(reasons), keep=has_x)
    scatter, slopes = scatter_and_slopes(results, space, outputs)
    runs = Runs.of(input_cells(table, space), y, scatter, slopes)

    lacking = [
        name for name, at in zip(names, columns, strict=True) if at is None and name not in space.constants
    ]
    if not expensive and np.isfinite(runs.x).any():
        # In an array, a column of NaN is the only way to say that a cheap level lacks an input.
        empty = np.isnan(runs.x).all(axis=0) & np.array([at not in table.text for at in has_x])
        lacking = [name for name in names if name in lacking or name in np.array(space.names)[empty]]
    placed = _placed(table, runs.x, space, list(reasons), lacking, swept)
    check_log_scales(runs.x, space, table)
    why = tuple(reasons.get(row, "") for row in placed.tolist())
    return Rows(table.rows(placed), space, tuple(outputs), runs[placed], why, tuple(lacking), tuple(notes))


def finished(table: Table, outputs: Sequence[str]) -> tuple[Table, list[str]]:
    """Without the rows that are still to be run or were withdrawn, and a note on them."""
    left_out = unfinished(table)
    if table.names[:3] == ("run", "level", "status") and {"seconds", "reason"} <= set(table.names):
        # A study's runs.csv gives no outputs for a pending or failed run, so any there were typed in.
        status, empty = np.array(table.words(2)), np.isnan(table.only(outputs).values).all(axis=1)
        left_out = np.flatnonzero(empty | (status == "rejected")).tolist()
        stale = {
            row: word for row, word in table.text.get(2, {}).items() if word not in ("pending", "failed")
        }
        table = replace(table, text={**table.text, 2: stale})
    if not left_out:
        return table, []
    note = f"{table.source}: {len(left_out)} of {len(table)} rows are unfinished or rejected, and skipped."
    return table.rows(np.delete(np.arange(len(table)), left_out)), [note]


def stored_runs(rows: Sequence[Mapping[str, float]], space: Space, outputs: Sequence[str]) -> Runs:
    """Rows that have been through the door, each a dict of its inputs and results, as arrays again."""
    names = tuple(dict.fromkeys([*space.names, *outputs, *(name for row in rows for name in row)]))
    values = np.array([[row.get(name, np.nan) for name in names] for row in rows], dtype=float)
    table = Table("The study", names, values.reshape(-1, len(names)))
    x, y = np.split(table.values[:, : len(space) + len(outputs)], [len(space)], axis=1)
    return Runs.of(x, y, *scatter_and_slopes(table, space, outputs, strict=False))


def _placed(
    table: Table, x: Array, space: Space, failed: list[int], lacking: Sequence[str], swept: Sequence[str]
) -> Indices:
    """The rows that give their inputs. A failed run may not, and is then dropped; any other must."""
    gaps = ~np.isfinite(x) & ~np.isin(space.names, lacking)
    gaps[np.ix_(failed, [space.names.index(name) for name in swept])] = False
    excused = np.isin(np.arange(len(x)), list(failure_reasons(table))) | np.isnan(x).all(axis=1)
    excused &= np.isin(np.arange(len(x)), failed)
    for row, at in np.argwhere(gaps & ~excused[:, None])[:1]:
        raise bad_input(table, row, space, at)
    return np.flatnonzero(~gaps.any(axis=1))


def _warn_of_slips(rows: Rows) -> None:
    """Both are allowed, and both are more often a slip: a column under another name, or in other units."""
    space, source = rows.space, rows.table.source
    for at, (name, unit) in enumerate(zip(space.names, space.to_unit(rows.x).T, strict=True)):
        if len(rows) and name in rows.lacking:
            doubt = f"{source} has no {name}: its runs are taken not to depend on it."
        elif (abs(unit - 0.5) > 2).any():
            ends = f"[{space.lower[at]:g}, {space.upper[at]:g}]"
            doubt = f"{source} has values of {name} far outside {ends}. Check their units."
        else:
            continue
        warnings.warn(doubt, DataWarning, stacklevel=4)


def _known(names: Sequence[str], values: Array) -> dict[str, float]:
    return {name: value for name, value in zip(names, values.tolist(), strict=True) if math.isfinite(value)}
