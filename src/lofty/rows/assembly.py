"""Whatever the user gave `fit` as levels becomes one checked Dataset."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lofty.arrays import Indices
from lofty.data.fields import Snapshot
from lofty.data.points import Pair
from lofty.data.runs import Campaign, Dataset, MeshMeasure, Runs
from lofty.data.table import Table
from lofty.data.units import in_units, spans_decades, unit_warnings
from lofty.errors import DataError, DataWarning
from lofty.fields.gathering import with_fields
from lofty.fields.tables import Declared, declared_fields
from lofty.infer import checks
from lofty.infer.choices import padding_notes
from lofty.infer.columns import name_columns
from lofty.infer.sweeps import find_sweeps
from lofty.limits import LEVELS
from lofty.names import as_names, listed, locate, match
from lofty.rows.campaigns import Earlier, campaign_warnings, check_other_runs, checked_campaign
from lofty.rows.intake import Rows, checked_rows
from lofty.rows.knowledge import (
    checked_limits,
    checked_symmetry,
    contradictions,
    with_knowledge,
)
from lofty.rows.levels import separated
from lofty.rows.meshes import by_mesh, cell_sizes, check_not_counts, checked_measure, has_mesh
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
    earlier: Sequence[Earlier] = (),
    mesh: str | None = None,
    dimensions: int | None = None,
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
    measure = checked_measure(mesh, dimensions)
    if measure and match([measure.name], (*x_names, *y_names)) != [None]:
        raise DataError(f"{measure.name} gives the mesh, so it is no input or output. Leave it out of those.")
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
    cheap = _cheap_levels(given, sources, measure)
    telling = _telling(given, earlier, measure)
    columns = name_columns(telling, x_names, y_names, group, declared, _implied_inputs(some_bounds or {}))
    if some_bounds:
        columns = replace(columns, space=columns.space.updated(some_bounds))

    space = columns.space
    notes = [*columns.notes, *([] if declared else padding_notes(space))]
    units: dict[str, str] = {}
    taken: list[Rows] = []
    for level, source in zip(given[::-1], sources[::-1], strict=True):
        table = one_table(level, space, columns.outputs, f"Level {source}")
        expensive = len(taken) < len(given) - cheap
        taken.insert(0, checked_rows(table, space, columns.outputs, expensive, units=units))
        units |= taken[0].units
    if not earlier and not any(map(len, taken[cheap:])):
        raise DataError(
            f"{taken[-1].table.source} has no finished rows. A model needs at least one expensive run."
        )
    runs = tuple(_good_runs(rows, group, at >= cheap, notes) for at, rows in enumerate(taken))
    if measure:
        runs = (*runs[:cheap], _family(taken[cheap:], runs[cheap:], measure, group))
        sources = (*sources[:cheap], "high" if sources[-1] == "high" else " + ".join(sources[cheap:]))
    scalars = [name for name in columns.outputs if not any(name in rows.fields for rows in taken)]
    campaigns = tuple(checked_campaign(one, space, scalars, units, measure, notes) for one in earlier)
    locate(list(coordinates), columns.outputs, sources[-1], "field")
    space = replace(declared or _around(space, runs, campaigns), units=_input_units(space, units))
    runs = _completed(runs, space)
    campaigns = tuple(replace(one, levels=_completed(one.levels, space)) for one in campaigns)
    for rows in taken if declared is None and units else ():
        in_units(rows.table, replace(space, units=()))  # Only now are the ranges of angles known.

    data = Dataset(space, columns.outputs, sources, runs, earlier=campaigns, mesh=measure)
    data = with_fields(data, list(map(_good_fields, taken[: len(runs)])), notes)
    check_other_runs(data)
    mirror = checked_symmetry(symmetry, space, columns.outputs)
    data = with_knowledge(data, mirror, checked_limits(limits, columns.outputs, mirror))
    messages = [*columns.warnings, *unit_warnings(data), *campaign_warnings(data), *contradictions(data)]
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=3)
    return replace(data, notes=(*notes, *messages, *checks.remarks(data)))


def _sources(levels: Sequence[Any]) -> Names:
    if not levels:
        raise DataError(
            "There is no data. Give the levels, cheapest first, as in fit('low.csv', 'high.csv')."
        )
    if len(levels) > LEVELS:
        raise DataError(
            f"{len(levels)} levels were given, and lofty's limit is {LEVELS}. To make many files one "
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
    """The names that are declared, and all the words outside quotes in their conditions."""
    names = list(bounds)
    for given in bounds.values():
        if isinstance(given, Mapping):
            names += re.findall(r"[^\W\d]\w*", re.sub(r"'.*?'|\".*?\"", "", given.get("when", "")))
    return tuple(dict.fromkeys(names))


def _cheap_levels(given: Sequence[Table | Pair], sources: Names, mesh: MeshMeasure | None) -> int:
    """How many of the levels are cheap ones. All those that give a mesh make up the expensive one."""
    if not mesh:
        return len(given) - 1
    meshed = [has_mesh(level, mesh) for level in given]
    if not any(meshed) and isinstance(given[-1], Table):
        given[-1].locate([mesh.name])
    if not meshed[-1] or meshed != sorted(meshed):
        last = len(meshed) - 1 - meshed[::-1].index(False)
        raise DataError(
            f"{sources[last]} has no column {mesh.name!r}. The tables that give a mesh make up the "
            "expensive level, so they come last, after any cheap level."
        )
    return meshed.index(True)


def _telling(
    given: Sequence[Table | Pair], earlier: Sequence[Earlier], mesh: MeshMeasure | None
) -> list[Table | Pair]:
    """The levels from which to tell inputs from outputs. Without any row, an earlier campaign must do."""
    if earlier:
        given = [level for level in given if _has_rows(level)] or earlier[0].levels[-1:]
    return [part for level in given for part in by_mesh(level, mesh)] if mesh else list(given)


def _has_rows(level: Table | Pair) -> bool:
    return bool(len(level) if isinstance(level, Table) else np.size(level[1]))


def _family(taken: Sequence[Rows], parts: Sequence[Runs], mesh: MeshMeasure, group: str | None) -> Runs:
    """The rows of all meshes as one level."""
    for name in (name for rows in taken for name in rows.fields):
        raise DataError(f"{name} is a field, and mesh is for outputs that are single numbers.")
    tables = [rows.table.rows(_good(rows)) for rows in taken]
    sizes = np.concatenate([cell_sizes(table, mesh) for table in tables])
    check_not_counts(sizes, mesh)
    runs = replace(Runs.joined(parts), cell_size=sizes)
    if group:
        words = [word for table in tables for word in table.words(table.locate([group])[0])]
        return replace(runs, run=_groups(words))
    # A sweep on one mesh is another run than the same sweep on the next.
    return replace(runs, run=np.unique(np.c_[runs.run, sizes], axis=0, return_inverse=True)[1].ravel())


def _good(rows: Rows) -> Indices:
    return np.flatnonzero(~rows.missing.all(axis=1))


def _good_fields(rows: Rows) -> dict[str, list[Snapshot | None]]:
    return {name: [runs.get(row) for row in _good(rows).tolist()] for name, runs in rows.fields.items()}


def _good_runs(rows: Rows, group: str | None, expensive: bool, notes: list[str]) -> Runs:
    """The rows that have results, grouped into runs. What is missing goes into the notes."""
    table = rows.table
    good = _good(rows)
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
        return replace(runs, run=_groups(table.words(column))[good])
    if sweeps := find_sweeps(runs.x, among=[not choices for choices in rows.space.choices]):
        swept = rows.space.names[sweeps[0]]
        run = sweeps[1]
        if expensive:
            notes.append(
                f"{table.source} is {run.max() + 1} sweeps of {swept}: each is cross-validated whole."
            )
        return replace(runs, run=run)
    return runs


def _groups(column: Sequence[str]) -> Indices:
    """One number for each value in a column. A row with none is a group of its own."""
    words = np.array(column, dtype=str)
    numbers = np.unique(words, return_inverse=True)[1]
    numbers = np.where(words == "", len(words) + np.arange(len(words)), numbers)
    return np.unique(numbers, return_inverse=True)[1]


def _completed(levels: Sequence[Runs], space: Space) -> tuple[Runs, ...]:
    """An inactive input sits at the middle of its range, which is known only once all rows are read."""
    return tuple(replace(runs, x=space.completed(runs.x)) for runs in levels)


def _around(space: Space, levels: Sequence[Runs], campaigns: Sequence[Campaign]) -> Space:
    """The space, with the bounds and scales that the runs show. Campaigns stand in for a cheap level."""
    own = np.vstack([runs.x for runs in levels])
    every = np.vstack([own, *(runs.x for campaign in campaigns for runs in campaign.levels)])
    x = space.blanked(own if any(map(len, levels[:-1])) else every)
    fixed = np.isfinite(space.lower)
    for at in np.flatnonzero(~fixed & np.isnan(x).all(axis=0)):
        raise DataError(f"No run shows the range of {space.names[at]}. Give its bounds, or leave it out.")
    wide = [spans_decades(name, column) for name, column in zip(space.names, x.T, strict=True)]
    log = np.array(wide) & ~(space.blanked(every) <= 0).any(axis=0)
    lower = np.where(fixed, space.lower, np.fmin.reduce(x))
    upper = np.where(fixed, space.upper, np.fmax.reduce(x))
    return replace(space, lower=lower, upper=upper, log=np.where(fixed, space.log, log))


def _input_units(space: Space, written: Mapping[str, str]) -> Names:
    return tuple(unit or written.get(name, "") for name, unit in zip(space.names, space.units, strict=True))
