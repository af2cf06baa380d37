"""All that a study knows: a record of each run, and notes about the whole. It needs no NumPy."""

import contextlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from lofty.solvers.base import Point
from lofty.solvers.job import Journal
from lofty.solvers.outcome import Outcome, Row

Status = Literal["ok", "failed", "rejected", "pending"]
Origin = Literal["solver", "hand", "table"]
Settings = dict[str, Any]
"""Plain values, by name."""
T = TypeVar("T")


class SettingsChanged(Exception):
    """Another holder of the study has changed the settings on which some work relied."""


@dataclass(frozen=True)
class Record:
    """One run."""

    level: str
    point: Point
    """The inputs that it was given. A choice is its name. Those that it sweeps are in its rows."""
    origin: Origin
    status: Status = "pending"
    rows: list[Row] = field(default_factory=list)
    reason: str = ""
    seconds: float | None = None
    """The solver's running time."""
    round: int = 0
    """How many batches of expensive runs had been asked for when its result arrived."""
    run: int = 0
    """Its number, which the state gives and never gives again."""
    folder: str = ""
    """Within the study's, if it is not the one named by its number."""
    key: str = ""
    """Of its `Journal`."""
    excused: bool = False
    """Whether it failed under a solver that has since been mended, and so says nothing of its point."""
    marked: list[Row] = field(default_factory=list)
    """Its rows as they were given, if a value in them was taken for a mark of failure."""

    def ended(self, outcome: Outcome) -> Self:
        return replace(self, status="failed" if outcome.reason else "ok", **vars(outcome))


@dataclass
class Notes:
    """Change them inside `State.editing`. A new field with a default needs no new format."""

    definition: Settings = field(default_factory=dict)
    """As `Spec.stored` gives it."""
    overridden: Settings = field(default_factory=dict)
    """For each setting that a call such as `set_goal` has changed, the value that it was declared with."""
    study_file: list[str] = field(default_factory=list)
    """Where it was last seen: from the study's folder, and in full."""
    solvers: dict[str, Settings] = field(default_factory=dict)
    """By level: what decides the numbers that its solver gives."""
    readings: dict[str, Settings] = field(default_factory=dict)
    """By level: what decides the numbers that are read from its folders."""
    units: dict[str, dict[str, str]] = field(default_factory=dict)
    """By the origin of the rows: the units in which inputs and outputs were written."""
    round: int = 0
    last_run: int = 0
    history: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    """Counts of expensive runs, and each output's estimated error with so many."""
    remarks: list[str] = field(default_factory=list)
    """What the last model said of its runs."""
    findings: list[str] = field(default_factory=list)
    """How the search stands, and which level is worth running next."""
    reported: str = ""
    """A digest of what report.html shows."""

    def all_units(self) -> dict[str, str]:
        return self.units.get("table", {}) | self.units.get("hand", {})


class State:
    """In memory. `Store` is the same on disk."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        """Where runs are made, as an absolute path."""
        self.version = 0
        """Changes whenever a record does."""
        self._assumed: Settings | None = None
        self._reset([], Notes())

    def successful(self) -> list[Record]:
        """Of every level."""
        return [record for record in self.records.values() if record.status == "ok"]

    def at(self, level: str, *statuses: Status) -> list[Record]:
        """A level's records, oldest first: all of them, or those with one of these statuses."""
        groups = (self._runs[level, status] for status in statuses or ("ok", "failed", "rejected", "pending"))
        return [self.records[run] for run in sorted(set().union(*groups))]

    def count(self, level: str, *statuses: Status) -> int:
        return sum(len(self._runs[level, status]) for status in statuses)

    def failures(self, level: str) -> list[Record]:
        """The failed runs that still count."""
        return [record for record in self.at(level, "failed") if not record.excused]

    def marked(self, level: str) -> list[Record]:
        """The runs that have lost a value which was taken for a mark of failure."""
        records = (self.records[run] for run in sorted(self._marked))
        return [record for record in records if record.level == level and record.status in ("ok", "failed")]

    def excuse(self, level: str) -> None:
        for record in self.failures(level):
            self.put(replace(record, excused=True))

    def journal(self, record: Record) -> Journal:
        assert self.folder is not None
        level = "".join(letter if letter.isalnum() else "_" for letter in record.level)
        return Journal(self.folder / (record.folder or f"runs/{record.run:04}-{level}"), record.key)

    def started(self, record: Record) -> bool:
        return self.folder is not None and self.journal(record).exists()

    def plan(self, level: str, points: Iterable[Point], origin: Origin, new_round: bool) -> list[Record]:
        """Add points as pending runs."""
        if not (records := [Record(level, point, origin, key=new_key()) for point in points]):
            return []
        with self.editing():
            self.notes.round += new_round
            return [self.add(record) for record in records]

    def finish(self, run: int, outcome: Outcome) -> None:
        """Enter a pending run's outcome. If it was cancelled or told meanwhile, that stands."""
        if self.is_pending(run):
            self.put(replace(self.records[run].ended(outcome), round=self.notes.round))

    def is_pending(self, run: int) -> bool:
        return run in self.records and self.records[run].status == "pending"

    def add(self, record: Record) -> Record:
        self.notes.last_run += 1
        self.put(numbered := replace(record, run=self.notes.last_run))
        return numbered

    def put(self, record: Record) -> None:
        if old := self.records.get(record.run):
            self._runs[old.level, old.status].remove(old.run)
        self.records[record.run] = record
        self._runs[record.level, record.status].add(record.run)
        (self._marked.add if record.marked else self._marked.discard)(record.run)
        self.version += 1

    def drop(self, run: int) -> None:
        old = self.records.pop(run)
        self._marked.discard(run)
        self._runs[old.level, old.status].remove(run)
        self.version += 1

    def refresh(self) -> None:
        """Take in what other processes have written."""
        # As text, since the order of the inputs matters.
        if self._assumed is not None and repr(self._assumed) != repr(self.notes.definition):
            raise SettingsChanged

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        """Every change is made inside this. They are stored all together, or not at all."""
        self.refresh()
        yield

    @contextlib.contextmanager
    def assuming(self, settings: Settings | None) -> Iterator[None]:
        """Within this, `refresh` and `editing` raise `SettingsChanged` if the stored settings are others."""
        outer = self._assumed
        self._assumed = settings
        try:
            yield
        finally:
            self._assumed = outer
        State.refresh(self)  # Other settings may have come in meanwhile.

    def consistently(self, work: Callable[[], T]) -> T:
        """Do some work under the stored settings, and begin again if they change before it has written.

        Choosing points or fitting takes too long to keep other processes locked out meanwhile.
        """
        if self._assumed is not None:
            return work()
        while True:
            self.refresh()
            with contextlib.suppress(SettingsChanged), self.assuming(self.notes.definition):
                return work()

    def _reset(self, records: Iterable[Record], notes: Notes) -> None:
        self.records = {record.run: record for record in records}
        self.notes = notes
        self._marked = {record.run for record in self.records.values() if record.marked}
        self._runs: dict[tuple[str, Status], set[int]] = defaultdict(set)
        for record in self.records.values():
            self._runs[record.level, record.status].add(record.run)
        self.version += 1


def new_key() -> str:
    return secrets.token_hex(4)
