"""The list of a study's runs."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

Status = Literal["ok", "failed", "rejected", "pending"]
Origin = Literal["solver", "hand", "table"]


@dataclass(frozen=True)
class Record:
    """One run."""

    level: str
    point: dict[str, float]
    """The inputs that it was given. Those that it sweeps are in its rows."""
    origin: Origin
    status: Status = "pending"
    rows: list[dict[str, float]] = field(default_factory=list)
    reason: str = ""
    seconds: float | None = None
    round: int = 0
    """How many batches of expensive runs had been asked for when its result arrived."""
    run: int = 0
    """Its number, which the ledger gives and never gives again."""

    def folder(self, study: Path) -> Path:
        return study / "runs" / f"{self.run:04}-{''.join(c if c.isalnum() else '_' for c in self.level)}"


class Ledger:
    """Records, and notes about the whole study, in memory."""

    def __init__(self) -> None:
        self.records: dict[int, Record] = {}
        self.notes: dict[str, Any] = {}
        self.version = 0
        """Changes whenever a record does."""

    def at(self, level: str, *statuses: Status) -> list[Record]:
        """A level's records, oldest first: all of them, or those with one of these statuses."""
        return [
            r for r in self.records.values() if r.level == level and (not statuses or r.status in statuses)
        ]

    def failures(self, level: str) -> list[Record]:
        """The failed runs that still count: not those of a solver that has since been mended."""
        excused = set(self.notes.get("excused", []))
        return [record for record in self.at(level, "failed") if record.run not in excused]

    def excuse(self, level: str) -> None:
        self.note("excused", self.notes.get("excused", []) + [record.run for record in self.failures(level)])

    def fingerprint(self) -> str:
        """The same for as long as the study and its runs are."""
        return hashlib.sha256(repr((self.notes.get("definition"), self.records)).encode()).hexdigest()

    def add(self, record: Record) -> Record:
        numbered = replace(record, run=self._next_number())
        self.put(numbered)
        return numbered

    def put(self, record: Record) -> None:
        self.records[record.run] = record
        self.version += 1

    def drop(self, run: int) -> None:
        del self.records[run]
        self.version += 1

    def note(self, key: str, value: Any) -> None:
        self.notes[key] = value

    def refresh(self) -> None:
        """Take in what other processes have written."""

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        """Changes made inside are stored all together, or not at all."""
        yield

    def _next_number(self) -> int:
        number: int = self.notes.get("last run", 0) + 1
        self.notes["last run"] = number
        return number
