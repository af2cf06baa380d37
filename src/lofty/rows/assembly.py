"""Whatever the user gave `fit` as levels becomes one checked Dataset."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lofty import limits as sizes
from lofty.arrays import Indices
from lofty.data.fields import Snapshot
from lofty.data.runs import Dataset, Runs
from lofty.data.table import Table
from lofty.data.units import in_units, spans_decades, unit_warnings
from lofty.errors import DataError, DataWarning
from lofty.fields.gathering import with_fields
from lofty.fields.tables import Declared, declared_fields
from lofty.infer import checks
from lofty.infer.columns import name_columns
from lofty.infer.sweeps import find_sweeps
from lofty.names import as_names, listed, locate, match
from lofty.rows.intake import Rows, checked_rows
from lofty.rows.knowledge import (
    checked_limits,
    checked_symmetry,
    contradictions,
    with_knowledge,
)
from lofty.rows.levels import separated
from lofty.rows.sources import one_table, opened
from lofty.space.space import Bounds, Space

Names = tuple[str, ...]


def assemble(
    levels: Sequence[Any],
    *,
    inputs: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    bounds: Bounds | None = None,
    some_bounds: Bounds | None = None,
    group: str | None = None,
    symmetry: Any = None,
    limits: Mapping[str, Any] | None = None,
    fields: Declared = None,
) -> Dataset:
    """Check and name the levels, cheapest first. The arguments are those of `fit`.

    `some_bounds` are bounds for some of the inputs, which do not say what the others are.
    """
    sources = _sources(levels)
    declared = None if bounds is None else Space.from_bounds(bounds)
    x_names = _given_inputs(inputs, declared)
    y_names = () if outputs is None else as_names(outputs, "outputs")
    if group is not None and not isinstance(group, str):
        raise DataError(f"group must be the name of a column, not {group!r:.60}.")
    coordinates = declared_fields(fields)
    keys = (*x_names, *filter(None, [group])) if x_names else ()
    given = [
        opened(level, f"Level {source}", coordinates, keys)
        for level, source in zip(levels, sources, strict=True)
    ]
    if y_names or not x_names:  # Given only inputs, every other column is an output anyway.
        found = match(list(coordinates), y_names)
        y_names += tuple(name for name, at in zip(coordinates, found, strict=True) if at is None)
    given, sources = separated(given, sources, (*x_names, *y_names, *filter(None, [group])))
    columns = name_columns(given, x_names, y_names, group, declared, _implied_inputs(some_bounds or {}))
    if some_bounds:
        columns = replace(columns, space=columns.space.updated(some_bounds))

    space = columns.space
    notes = list(columns.notes)
    units: dict[str, str] = {}
    taken: list[Rows] = []
    for level, source in zip(given[::-1], sources[::-1], strict=True):
        table = one_table(level, space, columns.outputs, f"Level {source}")
        taken.insert(0, checked_rows(table, space, columns.outputs, expensive=not taken, units=units))
        units |= taken[0].units
    runs = tuple(_good_runs(rows, group, rows is taken[-1], notes) for rows in taken)
    locate(list(coordinates), columns.outputs, sources[-1], "field")
    space = replace(declared or _around(space, runs), units=_input_units(space, units))
    runs = tuple(replace(level, x=space.completed(level.x)) for level in runs)  # The middles are now known.
    for rows in taken if declared is None and units else ():
        in_units(rows.table, replace(space, units=()))  # Only now are the ranges of angles known.

    data = with_fields(Dataset(space, columns.outputs, sources, runs), list(map(_good_fields, taken)), notes)
    mirror = checked_symmetry(symmetry, space, columns.outputs)
    data = with_knowledge(data, mirror, checked_limits(limits, columns.outputs, mirror))
    messages = [*columns.warnings, *unit_warnings(data), *contradictions(data)]
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=3)
    return replace(data, notes=(*notes, *messages, *checks.remarks(data)))


def _sources(levels: Sequence[Any]) -> Names:
    if not levels:
        raise DataError(
            "There is no data. Give the levels, cheapest first, as in fit('low.csv', 'high.csv')."
        )
    if len(levels) > sizes.LEVELS:
        raise DataError(
            f"{len(levels)} levels were given, and lofty's limit is {sizes.LEVELS}. To make many files one "
            "level, give their folder, or a pattern in quotes such as 'polars/*.txt'."
        )
    middle = ["mid"] if len(levels) == 3 else [f"mid{index}" for index in range(1, len(levels) - 1)]
    usual = ["low", *middle, "high"][-len(levels) :]
    return tuple(
        os.fspath(level) if isinstance(level, str | os.PathLike) else name
        for level, name in zip(levels, usual, strict=True)
    )


def _given_inputs(inputs: str | Iterable[str] | None, space: Space | None) -> Names:
    names = () if inputs is None else as_names(inputs, "inputs")
    if space and names and match(names, space.names) != list(range(len(space))):
        raise DataError(
            f"inputs ({listed(names)}) and bounds ({listed(space.names)}) differ. Give only bounds: "
            "it names the inputs, in order."
        )
    return space.names if space else names


def _implied_inputs(bounds: Bounds) -> Names:
    """The names that have a `when` or `was`, and all the words outside quotes in the conditions."""
    names = []
    for name, given in bounds.items():
        if isinstance(given, Mapping) and given.keys() & {"when", "was"}:
            names += [name, *re.findall(r"[^\W\d]\w*", re.sub(r"'.*?'|\".*?\"", "", given.get("when", "")))]
    return tuple(dict.fromkeys(names))


def _good(rows: Rows) -> Indices:
    return np.flatnonzero(~rows.missing.all(axis=1))


def _good_fields(rows: Rows) -> dict[str, list[Snapshot | None]]:
    return {name: [runs.get(row) for row in _good(rows).tolist()] for name, runs in rows.fields.items()}


def _good_runs(rows: Rows, group: str | None, expensive: bool, notes: list[str]) -> Runs:
    """The rows that have results, grouped into runs. What is missing goes into the notes."""
    table = rows.table
    good = _good(rows)
    if not len(rows) and expensive:
        raise DataError(f"{table.source} has no finished rows. A model needs at least one expensive run.")
    notes += rows.notes
    if not len(rows):
        notes.append(f"{table.source} has no rows.")
    elif rows.lacking:
        used = table.match([*rows.space.names, *rows.outputs])
        unused = [name for at, name in enumerate(table.names) if at not in used]
        others = f" Its other columns are {listed(unused)}." if unused else ""
        notes.append(f"{table.source} lacks {listed(rows.lacking)}.{others}")
    for name, missing in zip(rows.outputs, rows.missing.sum(axis=0), strict=True):
        if missing and name not in rows.lacking:
            if missing == len(rows):
                raise DataError(
                    f"{table.source}: column {name} has no number in any row (1 to {missing}) that has not "
                    "failed. Fill it in, or leave that output out."
                )
            notes.append(
                f"{table.source}: {name} skips {missing} of {len(rows)} rows that lack it or failed."
            )
    runs = rows.runs[good]
    if group and (column := table.locate([group])[0] if expensive else table.match([group])[0]) is not None:
        return replace(runs, run=_groups(table, column)[good])
    if sweeps := find_sweeps(runs.x, among=[not choices for choices in rows.space.choices]):
        swept = rows.space.names[sweeps[0]]
        run = sweeps[1]
        if expensive:
            notes.append(
                f"{table.source} is {run.max() + 1} sweeps of {swept}: each is cross-validated whole."
            )
        return replace(runs, run=run)
    return runs


def _groups(table: Table, column: int) -> Indices:
    """One number for each value in a column. A row with none is a group of its own."""
    words = np.array(table.words(column), dtype=str)
    numbers = np.unique(words, return_inverse=True)[1]
    numbers = np.where(words == "", len(words) + np.arange(len(words)), numbers)
    return np.unique(numbers, return_inverse=True)[1]


def _around(space: Space, levels: Sequence[Runs]) -> Space:
    """The space, with the bounds and scales that the runs show."""
    x = space.blanked(np.vstack([runs.x for runs in levels]))
    fixed = np.isfinite(space.lower)
    for at in np.flatnonzero(~fixed & np.isnan(x).all(axis=0)):
        raise DataError(f"No run shows the range of {space.names[at]}. Give its bounds, or leave it out.")
    log = [spans_decades(name, column) for name, column in zip(space.names, x.T, strict=True)]
    lower = np.where(fixed, space.lower, np.fmin.reduce(x))
    upper = np.where(fixed, space.upper, np.fmax.reduce(x))
    return replace(space, lower=lower, upper=upper, log=np.where(fixed, space.log, log))


def _input_units(space: Space, written: Mapping[str, str]) -> Names:
    return tuple(unit or written.get(name, "") for name, unit in zip(space.names, space.units, strict=True))
