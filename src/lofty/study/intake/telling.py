"""Enter results that were obtained outside the study: by hand, or in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from lofty.rows.intake import Rows, take_rows
from lofty.study.intake.matching import settled_by, unrounded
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
        cls, spec: Spec, given: Any, level: str | None, origin: Origin, units: Mapping[str, str]
    ) -> Self:
        """Without a `level`, rows go to the one that they name, or else to the most expensive."""
        level = level if level is None else spec.level(level)
        taken = take_rows(
            given,
            spec.space,
            spec.outputs,
            spec.levels,
            level,
            spec.sweeps,
            units,
            spec.fields,
        )
        return cls(
            {name: _records(rows, name, spec.swept(name), origin) for name, rows in taken.items()},
            {name: unit for rows in taken.values() for name, unit in rows.units.items()},
            list(dict.fromkeys(note for rows in taken.values() for note in rows.notes)),
        )

    def enter(self, spec: Spec, state: State) -> int:
        """Store them, and return how many were news. Telling a growing file again and again is safe."""
        with state.editing():
            state.notes.units["hand"] = state.notes.units.get("hand", {}) | self.units
            return sum(_enter(spec, state, level, told) for level, told in self.records.items())


def _records(rows: Rows, level: str, swept: Sequence[str], origin: Origin) -> list[Record]:
    """A record for each row or, where the level sweeps, for each set of rows that share a point."""
    records: dict[object, Record] = {}
    for index, reason in enumerate(rows.reasons):
        point = rows.point(index)
        along = {name: point.pop(name) for name in swept if name in point}
        failed = Record(level, point, origin, "failed", reason=reason)
        record = records.setdefault(_place(point) if swept else index, failed)
        if not reason:
            record.rows.append(along | rows.results(index))
    return [replace(r, status="ok", reason="") if r.rows else r for r in records.values()]


def _enter(spec: Spec, state: State, level: str, told: Sequence[Record]) -> int:
    known: dict[object, list[Record]] = {}
    for record in (stored := state.at(level, "ok", "failed", "rejected")):
        known.setdefault(_place(record.point), []).append(record)
    news, before = [], state.version
    for record in unrounded(spec.space, told, stored):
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
    settled = settled_by(spec.region(level), state.at(level, "pending"), news)
    for record, run in zip(news, settled, strict=True):
        state.put(replace(record, run=run)) if run else state.add(record)
    return state.version - before


def repeated(before: Sequence[Record], after: Sequence[Record]) -> list[int]:
    """The earlier runs at whose points there is now another run."""
    earlier = {record.run for record in before}
    places = {(record.level, _place(record.point)) for record in after if record.run not in earlier}
    return [record.run for record in before if (record.level, _place(record.point)) in places]


def disowned(stored: Sequence[Record], told: Sequence[Record]) -> list[int]:
    """The stored runs at whose points the told rows have only failures."""
    failed, good = (
        {(r.level, _place(r.point)) for r in told if r.status == kind} for kind in ("failed", "ok")
    )
    places = failed - good
    return [record.run for record in stored if (record.level, _place(record.point)) in places]


def mirror(spec: Spec, state: State, level: str, table: Sequence[Record]) -> None:
    """Make a level's table records match its table as it is now. What was rejected stays so."""
    table = unrounded(spec.space, table, state.at(level, "rejected"))
    wanted = {_content(record): record for record in table}
    rejected = {_place(r.point): r for r in state.at(level, "rejected")}
    for record in state.at(level):
        if wanted.pop(_content(record), None) is None and record.origin == "table":
            state.drop(record.run)
    for record in wanted.values():
        if (old := rejected.get(_place(record.point))) and (_covers(record, old) or _covers(old, record)):
            record = replace(record, status="rejected", reason=old.reason)
        state.add(replace(record, round=state.notes.round))


def _covers(whole: Record, part: Record) -> bool:
    """Whether one record says all that another does."""
    return all(any(row.items() <= other.items() for other in whole.rows) for row in part.rows)


def _place(values: dict[str, float]) -> frozenset[tuple[str, float]]:
    return frozenset(values.items())


def _content(record: Record) -> object:
    return _place(record.point), frozenset(map(_place, record.rows))
