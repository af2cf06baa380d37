"""The tables of study.db in each format, and the records and notes that they hold."""

import json
from collections import defaultdict
from dataclasses import replace
from sqlite3 import Connection
from typing import Any, get_args

from lofty.study.store.state import Notes, Record, Status

FORMAT = 3
TABLES = {
    1: [
        "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE runs (run INTEGER PRIMARY KEY, record TEXT NOT NULL)",
    ],
    2: [
        # Row 0 of a run is its point, those above are its results, and those below are its `marked` rows.
        # A value is a number, a text, or the bytes of an array.
        "CREATE TABLE cells (run INTEGER NOT NULL, row INTEGER NOT NULL, place INTEGER NOT NULL, "
        "name TEXT NOT NULL, value NOT NULL, PRIMARY KEY (run, row, place)) WITHOUT ROWID",
        # Each field of `Notes`, as JSON.
        "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE runs (run INTEGER PRIMARY KEY, level TEXT NOT NULL, origin TEXT NOT NULL, "
        "status TEXT NOT NULL, reason TEXT NOT NULL, seconds REAL, round INTEGER NOT NULL, "
        "folder TEXT NOT NULL, key TEXT NOT NULL, excused INTEGER NOT NULL)",
    ],
}
TABLES[3] = TABLES[2]  # A choice is stored as its name, and no longer as its position.
_COLUMNS = ("run", "level", "origin", "status", "reason", "seconds", "round", "folder", "key", "excused")
_STATUSES = get_args(Status)


def read(db: Connection, version: int, results: bool) -> tuple[list[Record], Notes]:
    """Raises ValueError, TypeError or the like if the tables hold what lofty never writes."""
    stored = {key: json.loads(text) for key, text in db.execute("SELECT * FROM notes")}
    records, notes = _format_1(db, stored) if version == 1 else (_records(db, results), Notes(**stored))
    if [*map(type, vars(notes).values())] != [*map(type, vars(Notes()).values())]:
        raise ValueError(notes)
    for record in records:
        numbers = {type(record.run), type(record.round), type(record.seconds or 0)}
        if record.status not in _STATUSES or not numbers <= {int, float}:
            raise ValueError(record)
    if version < 3:
        records = [_with_names(record, notes) for record in records]
        _leave_fields_unmirrored(records, notes)
    return records, notes


def write(db: Connection, record: Record) -> None:
    erase(db, record.run)
    # A reason may quote a file's name, which need not be valid text.
    values = vars(record) | {"reason": record.reason.encode(errors="replace").decode()}
    db.execute(f"INSERT INTO runs VALUES ({', '.join(f':{name}' for name in _COLUMNS)})", values)
    cells = (
        (record.run, number, place, *cell)
        for number, row in enumerate([*record.marked, record.point, *record.rows], -len(record.marked))
        for place, cell in enumerate(row.items())
    )
    db.executemany("INSERT INTO cells VALUES (?, ?, ?, ?, ?)", cells)


def erase(db: Connection, run: int) -> None:
    for table in ("runs", "cells"):
        db.execute(f"DELETE FROM {table} WHERE run = ?", (run,))


def make_tables(db: Connection) -> None:
    for old in ("cells", "notes", "runs"):
        db.execute(f"DROP TABLE IF EXISTS {old}")
    for statement in (*TABLES[FORMAT], f"PRAGMA user_version = {FORMAT}"):
        db.execute(statement)


def _records(db: Connection, results: bool) -> list[Record]:
    rows: dict[int, dict[int, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    query = (
        f"SELECT run, row, name, value FROM cells {'' if results else 'WHERE row = 0'} ORDER BY 1, 2, place"
    )
    for run, row, name, value in db.execute(query):
        rows[run][row][name] = value
    records = []
    for values in db.execute("SELECT * FROM runs ORDER BY run"):
        own = rows[values[0]]
        keys = dict(zip(_COLUMNS, values, strict=True))
        keys["rows"] = [row for number, row in own.items() if number > 0]
        keys["marked"] = [row for number, row in own.items() if number < 0]
        records.append(Record(point=own[0], **keys))
    return records


def _with_names(record: Record, notes: Notes) -> Record:
    """A record of format 1 or 2, with each choice's name in place of its position."""
    point = dict(record.point)
    for name, bounds in notes.definition["bounds"].items():
        if "choices" in bounds and name in point:
            point[name] = bounds["choices"][int(point[name])]
    return replace(record, point=point)


def _leave_fields_unmirrored(records: list[Record], notes: Notes) -> None:
    """In format 2, a symmetry held for the scalar outputs only. In a run's rows, a field alone is text."""
    settings = notes.definition
    if symmetry := settings.get("symmetry"):
        rows = (row for record in records for row in record.rows)
        told = {name for row in rows for name, cell in row.items() if not isinstance(cell, int | float)}
        fields = told | {*settings.get("fields", ())}
        symmetry["mirror"] = {name: "none" for name in settings["outputs"] if name in fields}


def _format_1(db: Connection, stored: dict[str, Any]) -> tuple[list[Record], Notes]:
    """Its runs have no key, so the outcomes that its workers wrote, or have yet to write, are found."""
    records = [Record(**json.loads(text)) for (text,) in db.execute("SELECT record FROM runs ORDER BY run")]
    values = (value for record in records for row in (record.point, *record.rows) for value in row.values())
    if not {*map(type, values)} <= {int, float}:
        raise ValueError("a value is no number")
    notes = Notes(
        definition=stored.get("definition", {}),
        study_file=stored.get("file", []),
        solvers=stored.get("solvers", {}),
        readings={key.removeprefix("reading "): v for key, v in stored.items() if key.startswith("reading ")},
        round=stored.get("round", 0),
        last_run=stored.get("last run", 0),
        history=[(entry["runs"], entry["errors"]) for entry in stored.get("history", [])],
    )
    excused = set(stored.get("excused", []))
    return [replace(record, excused=record.run in excused) for record in records], notes
