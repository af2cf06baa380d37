"""The table that `lofty evaluate` writes, and reads again to resume."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lofty.data.companions import unsettled_reason
from lofty.data.points import input_cells, points_in
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.fields.files import read_field
from lofty.fields.meshes import write_mesh
from lofty.fields.packing import is_packed, packed, unpacked
from lofty.io.readers import read
from lofty.io.writing import write_csv
from lofty.names import listed
from lofty.solvers.base import Point
from lofty.solvers.outcome import Row
from lofty.space.bounds import as_number
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record
from lofty.study.tables import companions, with_inputs

OUTSIDE = "not run: it is outside the constraints"


def run_at(spec: Spec, level: str, point: Point) -> Record:
    """Its folder's name is the same for a point that has been through a text file."""
    values = spec.space.spelled(point).values()
    digits = json.dumps([value if isinstance(value, str) else f"{value + 0.0:.12g}" for value in values])
    return Record(level, point, "solver", folder=hashlib.sha256(digits.encode()).hexdigest()[:16])


def table_of(spec: Spec, records: Iterable[Record], out: Path | None) -> pd.DataFrame:
    rows = [
        _with_files(row, spec, out) | r.point | {"reason": r.reason or unsettled_reason(row)}
        for r in records
        for row in r.rows or [{}]
    ]
    reasons = ["reason"] if any(row["reason"] for row in rows) else []
    names = [*spec.space.names, *spec.outputs, *reasons, *companions(spec, rows)]
    return with_inputs(spec, rows, pd.DataFrame(rows, columns=names))


def _with_files(row: Row, spec: Spec, out: Path | None) -> Row:
    """The row with each field written beside `out`, and that file's name in its place."""
    row = dict(row)
    for name in (name for name in spec.outputs if is_packed(row.get(name))):
        file = _written(row[name], name, out) if out else None
        row[name] = file
    return row


def _written(cell: str, name: str, out: Path) -> str:
    field = unpacked(cell)
    file = (
        f"{out.name}.fields/{hashlib.sha256(cell.encode()).hexdigest()[:16]}.{'vtu' if field.mesh else 'csv'}"
    )
    if (out.parent / file).exists():
        return file
    if field.mesh:
        write_mesh(out.parent / file, field.mesh, field.coords, {name: field.values}, {})
    else:
        cells = np.column_stack([field.coords, field.values])
        write_csv(pd.DataFrame(cells, columns=[*field.axes, name]), out.parent / file)
    return file


def _is_file(cell: Any, out: Path) -> bool:
    return isinstance(cell, str) and cell.startswith(f"{out.name}.fields/")


def _from_file(cell: Any, name: str, out: Path) -> Any:
    if not _is_file(cell, out):
        return as_number(cell)
    if not (path := out.parent / cell).is_file():
        return np.nan
    axes = [] if path.suffix == ".vtu" else [*map(str, read(path))][:-1]
    return packed(read_field(path, name, axes).snapshots()[0])


def read_records(out: Path, spec: Spec, level: str) -> dict[str, Record]:
    """What an earlier call wrote, by name. Any other file is left alone."""
    if out.is_dir():
        raise DataError(f"{out} is a folder. Give -o the name of a file.")
    if not out.is_file() or not out.stat().st_size:
        return {}
    frame = read(out)
    names = [*spec.space.names, *spec.outputs]
    given = spec.given(level)
    extras = companions(spec, [dict.fromkeys(frame.columns, 0.0)])
    if set(frame.columns) - {"reason", *extras} != set(names):
        raise DataError(
            f"{out} exists, with other columns than {listed(names)}, so it cannot be resumed. "
            "Give -o another file."
        )
    table = Table.of(frame, str(out))
    try:
        points_in(table, spec.space.only(given))
        scalars = [name for name in spec.outputs if not any(_is_file(cell, out) for cell in frame[name])]
        table.results(table.locate(scalars))
    except DataError as error:
        raise DataError(f"{error} So the file cannot be resumed. Mend that, or give -o another.") from None
    frame[list(spec.space.names)] = spec.space.imputed(input_cells(table, spec.space))
    needed = {*spec.swept(level), *spec.outputs} - {*spec.optional(level)}
    found: dict[str, Record] = {}
    reasons = frame.get("reason", [None] * len(frame))
    for cells, more, reason in zip(
        frame[names].to_numpy(object).tolist(), frame[extras].to_numpy(float).tolist(), reasons, strict=True
    ):
        values = [_from_file(cell, name, out) for cell, name in zip(cells, names, strict=True)]
        row = dict(zip(names, values, strict=True))
        row |= {name: value for name, value in zip(extras, more, strict=True) if not np.isnan(value)}
        record = run_at(spec, level, spec.named(level, np.array([[row.pop(name) for name in given]]))[0])
        row = {name: cell for name, cell in row.items() if not pd.isna(cell)}
        if row.keys() >= needed:
            if row not in (rows := found.setdefault(record.folder, replace(record, status="ok")).rows):
                rows.append(row)
        elif isinstance(reason, str) and reason != OUTSIDE:
            found[record.folder] = replace(record, status="failed", reason=reason)
    return found
