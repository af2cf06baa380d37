"""The state of a study that has a folder: an SQLite file, which is read without trusting it."""

import contextlib
import json
import sqlite3
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from lofty.errors import DataError, LoftyError
from lofty.io.writing import replacing
from lofty.solvers.job import disk_full
from lofty.study.store import schema
from lofty.study.store.folder import BESIDE, STORE, driving
from lofty.study.store.state import Record, State

LARGEST_BYTES = 4_000_000_000
_APPLICATION = int.from_bytes(b"lfty")


class Store(State):
    """Several processes may use it at once: `lofty tell` beside `lofty run`, say.

    A file of an earlier format is read as it is, and rewritten in the present one when it is first edited.
    """

    def __init__(self, folder: Path, create: bool = False, results: bool = True) -> None:
        """Without `results`, the records have no rows, and must not be edited."""
        super().__init__(folder.absolute())
        self._path = folder / STORE
        self._results = results
        self._seen: int | None = None
        if not self._path.is_file():
            if not create:
                raise DataError(
                    f"{folder} holds no study: it has no {STORE}. Give the folder named by --out."
                )
            self._create()
        if self._path.stat().st_size > LARGEST_BYTES:
            raise DataError(f"{self._path} is over {LARGEST_BYTES // 10**6} MB, which is lofty's limit.")
        with self._explained():
            self._db = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self.refresh()
            # By default, a power cut just after a commit may undo it.
            self._db.execute("PRAGMA synchronous = EXTRA")
            self._db.execute("PRAGMA fullfsync = ON")  # Only that reaches the disk on macOS.
            # A write-ahead log fails on a network file system. One that another program has switched on
            # stays on, and cannot be switched off while that program has the file open.
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = DELETE")

    def add(self, record: Record) -> Record:
        self.notes.last_run = max(self.notes.last_run, self._last_started)
        return super().add(record)

    def put(self, record: Record) -> None:
        assert self._db.in_transaction
        schema.write(self._db, record)
        if self._pragma("page_count") * self._pragma("page_size") > LARGEST_BYTES:
            raise DataError(
                f"{self._path} would grow past {LARGEST_BYTES // 10**6} MB, which is lofty's limit."
            )
        super().put(record)

    def drop(self, run: int) -> None:
        schema.erase(self._db, run)
        super().drop(run)

    def refresh(self) -> None:
        with self._explained():
            if self._pragma("data_version") != self._seen:
                self._read()
        super().refresh()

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
                    if self._pragma("user_version") < schema.FORMAT:
                        self._migrate()
                    yield
                    notes = {(key, json.dumps(value)) for key, value in vars(self.notes).items()}
                    changed = notes - set(self._db.execute("SELECT * FROM notes"))
                    self._db.executemany("REPLACE INTO notes VALUES (?, ?)", sorted(changed))
            except BaseException:
                self._seen = None  # What is in memory was not stored.
                raise

    @contextlib.contextmanager
    def parsing(self) -> Iterator[None]:
        """Blame the file if what it holds makes no sense."""
        try:
            yield
        except LoftyError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise self._damaged() from error
        except MemoryError:
            raise DataError(
                f"There is not enough memory to read {self._path}. Give lofty more; or, if the study "
                "is small, the file is damaged: restore it from a copy."
            ) from None

    def _read(self) -> None:
        self._db.execute("SAVEPOINT reading")  # So that all tables are read as of one moment.
        try:
            with self.parsing():
                self._reset(*schema.read(self._db, self._format(), self._results))
            self._seen = self._pragma("data_version")
        finally:
            self._db.execute("RELEASE reading")

    def _migrate(self) -> None:
        with driving(self._path.parent):  # An earlier lofty that is still at work could not read the result.
            schema.make_tables(self._db)
            for record in self.records.values():
                schema.write(self._db, record)

    @cached_property
    def _last_started(self) -> int:
        """A store that was restored from a copy does not know the later runs, whose folders are taken."""
        paths = (path for pattern in ("runs/*", "runs/.trail/*") for path in self._path.parent.glob(pattern))
        numbers = (path.name.partition("-")[0] for path in paths)
        return max((int(number) for number in numbers if number.isdecimal()), default=0)

    def _create(self) -> None:
        for name in BESIDE:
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
            db.execute("BEGIN")
            db.execute(f"PRAGMA application_id = {_APPLICATION}")
            schema.make_tables(db)
            db.commit()

    def _format(self) -> int:
        if self._pragma("application_id") != _APPLICATION:
            raise self._damaged()
        if (found := int(self._pragma("user_version"))) > schema.FORMAT:
            raise DataError(
                f"{self._path} has format {found}, from a later lofty; "
                f"this one reads format {schema.FORMAT}. Upgrade lofty."
            )
        # Anything but the plain tables, such as a view or a trigger, would be SQL of the file's choosing.
        tables = self._db.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY sql")
        whole = self._pragma("page_count") * self._pragma("page_size")
        if [sql for (sql,) in tables] != schema.TABLES.get(found) or self._path.stat().st_size < whole:
            raise self._damaged()
        return found

    def _pragma(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _damaged(self) -> DataError:
        return DataError(
            f"{self._path} is damaged, or is no lofty study. Restore it from a copy; or start a new folder, "
            "and give each level the old runs.csv as its `table`. Keep a copy of runs.csv either way."
        )

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            kind = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if kind == "SQLITE_FULL":
                raise disk_full(self._path.parent) from None
            if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self._damaged() from None
            raise LoftyError(
                f"{self._path} cannot be used: {error}. Check that its disk and your quota are not full, and "
                "that it may be written to and locked. Then run the same command again."
            ) from None
