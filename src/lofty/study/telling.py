"""Enter results that were obtained outside the study: by hand, or in a table."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lofty.data.arrays import Array
from lofty.data.table import Table
from lofty.errors import DataError, DataWarning
from lofty.solvers.outcome import LARGEST
from lofty.study.definition import Definition
from lofty.study.rounding import settled_by, unrounded
from lofty.study.state import Origin, Record, State


def as_records(
    definition: Definition, level: str, inputs: Table, outputs: Table, origin: Origin
) -> list[Record]:
    """A record for each row or, where the level sweeps, for each set of rows that share a point."""
    space, swept = definition.space, definition.swept(level)
    x, y = _arrays(definition, level, inputs, outputs)
    for row, column in np.argwhere((x <= 0) & space.log)[:1]:
        raise DataError(f"{space.names[column]} has a log scale, but is {x[row, column]:g} in row {row + 1}.")
    _warn_of_doubts(definition, level, x, inputs.source)
    records: dict[object, Record] = {}
    for index, (place, results) in enumerate(zip(x.tolist(), y.tolist(), strict=True)):
        point = {name: value for name, value in zip(space.names, place, strict=True) if not math.isnan(value)}
        along = {name: point.pop(name) for name in swept if name in point}
        record = records.setdefault(_place(point) if swept else index, Record(level, point, origin, "ok"))
        if known := {
            name: v for name, v in zip(definition.outputs, results, strict=True) if abs(v) < LARGEST
        }:
            record.rows.append(along | known)
    return [
        r if r.rows else replace(r, status="failed", reason="no result was given") for r in records.values()
    ]


def enter(definition: Definition, state: State, level: str, told: Sequence[Record]) -> int:
    """Store results, and return how many were news. Telling a growing file again and again is safe."""
    known: dict[object, list[Record]] = {}
    for record in (stored := state.at(level, "ok", "failed", "rejected")):
        known.setdefault(_place(record.point), []).append(record)
    news, before = [], state.version
    for record in unrounded(definition.space, told, stored):
        record = replace(record, round=state.notes.round)
        here = known.setdefault(_place(record.point), [])
        if any(_covers(old, record) for old in here):
            continue
        if lesser := [old for old in here if old.run and old.status != "rejected" and _covers(record, old)]:
            state.put(replace(record, run=lesser[0].run))
            here.remove(lesser[0])
        else:
            news.append(record)
        here.append(record)
    settled = settled_by(definition.space, state.at(level, "pending"), news)
    for record, run in zip(news, settled, strict=True):
        state.put(replace(record, run=run)) if run else state.add(record)
    return state.version - before


def repeated(before: Sequence[Record], after: Sequence[Record]) -> list[int]:
    """The earlier runs at whose points there is now another run."""
    earlier = {record.run for record in before}
    places = {_place(record.point) for record in after if record.run not in earlier}
    return [record.run for record in before if _place(record.point) in places]


def mirror(definition: Definition, state: State, level: str, table: Sequence[Record]) -> None:
    """Make a level's table records match its table as it is now. What was rejected stays so."""
    table = unrounded(definition.space, table, state.at(level, "rejected"))
    wanted = {_content(record): record for record in table}
    rejected = {_place(r.point): r for r in state.at(level, "rejected")}
    for record in state.at(level):
        if wanted.pop(_content(record), None) is None and record.origin == "table":
            state.drop(record.run)
    for record in wanted.values():
        if (old := rejected.get(_place(record.point))) and (_covers(record, old) or _covers(old, record)):
            record = replace(record, status="rejected", reason=old.reason)
        state.add(replace(record, round=state.notes.round))


def _arrays(definition: Definition, level: str, inputs: Table, outputs: Table) -> tuple[Array, Array]:
    """A cheap level may lack some inputs and outputs, and a failed sweep has no angles."""
    if len(inputs) != len(outputs):
        raise DataError(
            f"X has {len(inputs)} rows and Y has {len(outputs)}. Give one of each for each result."
        )
    arrays = []
    for table, names in ((inputs, definition.space.names), (outputs, definition.outputs)):
        found = table.match(names)
        if level == definition.top or found.count(None) == len(names):
            table.locate([name for name in names if name not in definition.space.constants])
        array = np.full((len(table), len(names)), np.nan)
        array[:, [at is not None for at in found]] = table.results([at for at in found if at is not None])
        arrays.append(array)
    x, y = arrays
    for name, value in definition.space.constants.items():
        column = x[:, definition.space.names.index(name)]
        column[np.isnan(column)] = value
    gaps = np.isnan(x) & ~(
        np.isnan(y).all(axis=1)[:, None] & np.isin(definition.space.names, definition.swept(level))
    )
    if level != definition.top:
        gaps &= ~np.isnan(x).all(axis=0) | np.isnan(x).all()
    for row, column in np.argwhere(gaps)[:1]:
        place = inputs.place(row, inputs.locate([definition.space.names[column]])[0])
        raise DataError(
            f"{place} holds no finite number, and an input needs one. Fill it in, or remove the row."
        )
    return x, y


def _warn_of_doubts(definition: Definition, level: str, x: Array, source: str) -> None:
    """Both are allowed, and both are more often a slip: a column under another name, or in other units."""
    space = definition.space
    for name, unit, lower, upper in zip(
        space.names, space.to_unit(x).T, space.lower, space.upper, strict=True
    ):
        if len(unit) and level != definition.top and np.isnan(unit).all() and lower < upper:
            warnings.warn(
                f"{source} has no {name}: its runs are taken not to depend on it.", DataWarning, stacklevel=4
            )
        elif (abs(unit - 0.5) > 2).any():
            doubt = f"{source} has values of {name} far outside [{lower:g}, {upper:g}]. Check their units."
            warnings.warn(doubt, DataWarning, stacklevel=4)


def _covers(whole: Record, part: Record) -> bool:
    """Whether one record says all that another does."""
    return all(any(row.items() <= other.items() for other in whole.rows) for row in part.rows)


def _place(values: dict[str, float]) -> frozenset[tuple[str, float]]:
    return frozenset(values.items())


def _content(record: Record) -> object:
    return _place(record.point), frozenset(map(_place, record.rows))
