"""Enter results that were obtained outside the study: by hand, or in a table."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lofty.errors import DataError, DataWarning
from lofty.rows.intake import Rows, take_rows
from lofty.space.space import Space
from lofty.study.intake.matching import coordinates, settled_by, unrounded
from lofty.study.marks import known_outputs, reconsider_marks
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Origin, Record, State


@dataclass(frozen=True)
class Told:
    """Results that have been through the door for rows."""

    records: dict[str, list[Record]]
    """By level."""
    units: dict[str, str]
    notes: list[str]

    @classmethod
    def read(
        cls,
        spec: Spec,
        given: Any,
        level: str | None,
        origin: Origin,
        units: Mapping[str, str],
        state: State | None = None,
    ) -> Self:
        """Without a `level`, rows go to the one that they name, or else to the most expensive.

        A value such as 9999 is judged among the runs in the `state`, too.
        """
        level = level if level is None else spec.level(level)
        known = {name: known_outputs(spec, state, name) for name in spec.levels} if state else None
        taken = take_rows(
            given, spec.space, spec.outputs, spec.levels, level, spec.sweep, units, spec.fields, known
        )
        return cls(
            {name: _records(rows, name, spec.swept(name), origin) for name, rows in taken.items()},
            {name: unit for rows in taken.values() for name, unit in rows.units.items()},
            list(dict.fromkeys(note for rows in taken.values() for note in rows.notes)),
        )

    def enter(self, spec: Spec, state: State) -> int:
        """Store them, and return how many were news. Telling a growing file again and again is safe."""
        with state.editing():
            changes = [
                change for level, told in self.records.items() for change in _news(spec, state, level, told)
            ]
            state.notes.units["hand"] = state.notes.units.get("hand", {}) | self.units
            for record in changes:
                numbered = replace(record, round=state.notes.round)
                if record.run:
                    state.put(numbered)
                else:
                    state.add(numbered)
            for level in self.records:
                reconsider_marks(spec, state, level)
            return len(changes)


def _records(rows: Rows, level: str, swept: Sequence[str], origin: Origin) -> list[Record]:
    """A record for each row or, where the level sweeps, for each set of rows that share a point."""
    records: dict[Hashable, Record] = {}
    given = np.nan_to_num(rows.x[:, ~np.isin(rows.space.names, swept)], nan=np.inf)
    for index, reason in enumerate(rows.reasons):
        point = rows.point(index)
        along = {name: point.pop(name) for name in swept if name in point}
        failed = Record(level, point, origin, "failed", reason=reason)
        record = records.setdefault(tuple(given[index]) if swept else index, failed)
        if not reason:
            record.rows.append(along | rows.results(index))
        if origin == "hand" and not swept and (marks := rows.marks(index)):
            record.marked.append(rows.results(index) | marks)
    return [replace(r, status="ok", reason="") if r.rows else r for r in records.values()]


def _news(spec: Spec, state: State, level: str, told: Sequence[Record]) -> list[Record]:
    """The records to store. One that settles or completes a run has its number."""
    space = spec.space
    stored = state.at(level, "ok", "failed", "rejected")
    known: dict[Hashable, list[Record]] = defaultdict(list)
    for place, record in zip(_places(space, stored), stored, strict=True):
        known[place].append(record)
    completed: list[Record] = []
    fresh: list[Record] = []
    copies: list[Record] = []  # Each is the same as another of the told rows.
    retold: dict[int, Record] = {}  # By the stored run that each is the same as.
    told = unrounded(space, told, stored)
    for place, record in zip(_places(space, told), told, strict=True):
        here = known[place]
        same = [old for old in here if _covers(old, record)]
        lesser = [old for old in here if old.run and old.status != "rejected" and _covers(record, old)]
        if run := next((old.run for old in same if old.run and old.run not in retold), 0):
            retold[run] = record
        elif same:
            copies.append(record)
        elif lesser:
            completed.append(replace(record, run=lesser[0].run))
            here[here.index(lesser[0])] = record
        else:
            fresh.append(record)
            here.append(record)
    return completed + _settling(spec, state, level, fresh, copies, list(retold.values()))


def _settling(
    spec: Spec, state: State, level: str, fresh: list[Record], copies: list[Record], retold: list[Record]
) -> list[Record]:
    """The `fresh` records, and those of the others that answer a pending run.

    Late in a search, a rounded result may look just like an earlier one. Such rows are results if each
    of them answers a pending run. Otherwise they are an old file that is being told again.
    """
    region = spec.region(level)
    pending = state.at(level, "pending")
    for records in ([*fresh, *copies, *retold], [*fresh, *copies]):
        is_fresh = np.arange(len(records)) < len(fresh)
        runs = settled_by(region, pending, coordinates(spec.space, records), is_fresh)
        if all(runs[len(fresh) + len(copies) :]):
            break
    unsettled = [record for record, run in zip(fresh, runs, strict=False) if not run]
    _check_omissions(spec, level, unsettled, [record for record in pending if record.run not in runs])
    return [
        replace(record, run=run)
        for record, run, new in zip(records, runs, is_fresh, strict=True)
        if run or new
    ]


def _check_omissions(spec: Spec, level: str, told: Sequence[Record], pending: Sequence[Record]) -> None:
    """Warn of new results that take an input from `was`. Raise if they were asked for with another value."""
    space = spec.space
    for name in (name for name, was in zip(space.names, space.was, strict=True) if was is not None):
        silent = coordinates(space, [record for record in told if name not in record.point])
        asked = [replace(r, point={k: v for k, v in r.point.items() if k != name}) for r in pending]
        for run in filter(
            None, settled_by(spec.region(level), asked, silent, np.ones(len(silent), dtype=bool))
        ):
            raise DataError(
                f"The results seem to be those of run {run}, but do not give its {name}. Add that column: "
                "`was` is only for earlier runs."
            )
        if len(silent):
            message = f"{len(silent)} of the new runs give no {name}, so they take its value from `was`."
            warnings.warn(message, DataWarning, stacklevel=2)


def repeated(spec: Spec, before: Sequence[Record], after: Sequence[Record]) -> list[int]:
    """The earlier runs at whose points there is now another run."""
    earlier = {record.run for record in before}
    places = set(_places(spec.space, [record for record in after if record.run not in earlier]))
    return [r.run for r, place in zip(before, _places(spec.space, before), strict=True) if place in places]


def disowned(spec: Spec, stored: Sequence[Record], told: Sequence[Record]) -> list[int]:
    """The stored runs at whose points the told rows have only failures."""
    failed, good = (
        set(_places(spec.space, [r for r in told if r.status == kind])) for kind in ("failed", "ok")
    )
    places = failed - good
    return [r.run for r, place in zip(stored, _places(spec.space, stored), strict=True) if place in places]


def mirror(spec: Spec, state: State, level: str, table: Sequence[Record]) -> None:
    """Make a level's table records match its table as it is now. What was rejected stays so."""
    space = spec.space
    stored = state.at(level)
    distrusted = state.at(level, "rejected")
    table = unrounded(space, table, distrusted)
    wanted = {(place, _content(r)): r for place, r in zip(_places(space, table), table, strict=True)}
    rejected = dict(zip(_places(space, distrusted), distrusted, strict=True))
    for place, record in zip(_places(space, stored), stored, strict=True):
        if wanted.pop((place, _content(record)), None) is None and record.origin == "table":
            state.drop(record.run)
    for (place, _), record in wanted.items():
        if (old := rejected.get(place)) and (_covers(record, old) or _covers(old, record)):
            record = replace(record, status="rejected", reason=old.reason)
        state.add(replace(record, round=state.notes.round))


def _covers(whole: Record, part: Record) -> bool:
    """Whether one record says all that another does."""
    return all(any(row.items() <= other.items() for other in whole.rows) for row in part.rows)


def _places(space: Space, records: Sequence[Record]) -> list[Hashable]:
    """Equal for records of one level at one point, whatever they give for inactive inputs."""
    x = np.nan_to_num(space.imputed(coordinates(space, records)), nan=np.inf)
    return [(record.level, *point) for record, point in zip(records, x.tolist(), strict=True)]


def _content(record: Record) -> Hashable:
    return frozenset(frozenset(row.items()) for row in record.rows)
