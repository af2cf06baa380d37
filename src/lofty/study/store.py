"""The ledger of a study that has a folder, kept in one SQLite file."""

import contextlib
import json
import sqlite3
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from lofty.data.writing import replacing
from lofty.errors import DataError, LoftyError
from lofty.solvers.job import disk_full, minding_disk
from lofty.study.ledger import Ledger, Record, Status

FILE = "study.db"
FORMAT = 1
LARGEST_BYTES = 500_000_000
_APPLICATION = int.from_bytes(b"lfty")
_TABLES = [
    "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE runs (run INTEGER PRIMARY KEY, record TEXT NOT NULL)",
]


class Store(Ledger):
    """Several processes may use it at once: `lofty tell` beside `lofty run`, say.

    It keeps SQLite's rollback journal, because a write-ahead log does not work on a network file system.
    """

    def __init__(self, folder: Path, create: bool = False) -> None:
        super().__init__()
        self._path, self._seen = folder / FILE, None
        if not self._path.is_file():
            if not create:
                raise DataError(f"{folder} holds no study: it has no {FILE}. Give the folder named by --out.")
            self._create()
        if self._path.stat().st_size > LARGEST_BYTES:
            raise DataError(f"{self._path} is over {LARGEST_BYTES // 10**6} MB, which is lofty's limit.")
        with self._explained():
            self._db = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._check_format()
        self.refresh()

    def put(self, record: Record) -> None:
        self._db.execute("REPLACE INTO runs VALUES (?, ?)", (record.run, json.dumps(vars(record))))
        super().put(record)

    def drop(self, run: int) -> None:
        self._db.execute("DELETE FROM runs WHERE run = ?", (run,))
        super().drop(run)

    def note(self, key: str, value: Any) -> None:
        if self.notes.get(key) != value:
            with self.editing():
                self._db.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))
            super().note(key, value)

    def refresh(self) -> None:
        with self._explained():
            if (version := self._one("PRAGMA data_version")) == self._seen:
                return
            try:
                runs = self._db.execute("SELECT run, record FROM runs ORDER BY run").fetchall()
                self.records = {run: _parsed(text) for run, text in runs}
                self.notes = {key: json.loads(text) for key, text in self._db.execute("SELECT * FROM notes")}
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                raise self.damaged() from error
            self._seen = version
            self.version += 1

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        with self._explained():
            try:
                with self._db:
                    self._db.execute("BEGIN IMMEDIATE")
                    self.refresh()
                    last = self.notes.get("last run")
                    yield
                    if (now := self.notes.get("last run")) != last:
                        self._db.execute("REPLACE INTO notes VALUES ('last run', ?)", (str(now),))
            except BaseException:
                self._seen = None  # What is in memory was not stored.
                raise

    def damaged(self) -> DataError:
        return DataError(
            f"{self._path} is damaged, or is no lofty study. Restore it from a copy; or start a new folder, "
            "and give each level the old runs.csv as its `table`."
        )

    def _create(self) -> None:
        for name in ("runs", "runs.csv", "model.npz", "report.html"):
            if (self._path.parent / name).exists():
                raise DataError(
                    f"{self._path.parent} is no study, but has a {name} that a study would write over. "
                    "Choose another folder."
                )
        with (
            self._explained(),
            replacing(self._path) as draft,
            contextlib.closing(sqlite3.connect(draft)) as db,
        ):
            pragmas = [f"PRAGMA application_id = {_APPLICATION}", f"PRAGMA user_version = {FORMAT}"]
            db.executescript(";".join(["BEGIN", *pragmas, *_TABLES, "COMMIT"]))

    def _check_format(self) -> None:
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise self.damaged()
        if (found := self._one("PRAGMA user_version")) > FORMAT:
            raise DataError(
                f"{self._path} has format {found}, from a later lofty; "
                f"this one reads format {FORMAT}. Upgrade lofty."
            )
        # Anything but the plain tables, such as a view or a trigger, would be SQL of the file's choosing.
        schema = self._db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY sql")
        whole = self._one("PRAGMA page_count") * self._one("PRAGMA page_size")
        if [sql for (sql,) in schema] != _TABLES or self._path.stat().st_size < whole:
            raise self.damaged()

    def _one(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            kind = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if kind == "SQLITE_FULL":
                raise disk_full(self._path.parent) from None
            if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self.damaged() from None
            raise LoftyError(
                f"{self._path} cannot be used: {error}. Check that its disk and your quota are not full, and "
                "that it may be written to and locked. Then run the same command again."
            ) from None


def _parsed(text: str) -> Record:
    record = Record(**json.loads(text))
    numbers = [record.run, record.round, record.seconds or 0]
    numbers += [value for row in (record.point, *record.rows) for value in row.values()]
    if record.status not in get_args(Status) or not {*map(type, numbers)} <= {int, float}:
        raise ValueError(text)
    return record


@contextlib.contextmanager
def driving(folder: Path) -> Iterator[None]:
    """Be the only one who starts runs in a study's folder. The lock ends with the process."""
    from filelock import FileLock

    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. A study needs a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.resolve() / ".lock", is_singleton=True).acquire(blocking=False)
    except TimeoutError:
        raise LoftyError(
            f"Another lofty is making runs in {folder}. Wait for it, or stop it; "
            "`lofty status` shows how far it is."
        ) from None
    with held, minding_disk(folder):
        yield
