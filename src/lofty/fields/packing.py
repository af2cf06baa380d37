"""One run's field as text, so that it is a cell of a row like any number: in an outcome, and in the store.

The text is a mark, a line of JSON with the axes, the shape of the coordinates and any mesh, and then the
values and the coordinates as little-endian doubles in Base64. Nothing is rounded.
"""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from lofty.data.fields import Field, Mesh, Snapshot
from lofty.errors import DataError, RunFailed
from lofty.names import match

MARK = "lofty.Field "
ReadField = Callable[[str, dict[str, Any]], Field | None]
"""Takes a field's name and a row of results, and looks for that field in the run's folder."""


def is_packed(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(MARK)


def packed(snapshot: Snapshot) -> str:
    numbers = np.concatenate([snapshot.values, snapshot.coords.ravel()]).astype("<f8")
    mesh = {"mesh": asdict(snapshot.mesh)} if snapshot.mesh else {}
    header = json.dumps({"axes": snapshot.axes, "shape": snapshot.coords.shape, **mesh})
    return f"{MARK}{header}\n{base64.b64encode(numbers.tobytes()).decode()}"


def unpacked(cell: str) -> Snapshot:
    header, _, numbers = cell.removeprefix(MARK).partition("\n")
    try:
        layout = json.loads(header)
        values, coords = np.split(np.frombuffer(base64.b64decode(numbers), "<f8"), layout["shape"][:1])
        mesh = Mesh(**layout["mesh"]) if "mesh" in layout else None
        return Field(values, coords.reshape(layout["shape"]), layout["axes"], mesh).snapshots()[0]
    except (ValueError, LookupError, TypeError) as error:
        raise DataError("A stored field is damaged. Restore the study from a copy.") from error


def unpacked_fields(
    rows: Sequence[Mapping[str, Any]], outputs: Sequence[str]
) -> dict[str, list[Snapshot | None]]:
    """For each of the outputs that is a field in stored rows, every row's."""
    return {
        name: [unpacked(row[name]) if is_packed(row.get(name)) else None for row in rows]
        for name in outputs
        if any(is_packed(row.get(name)) for row in rows)
    }


def field_cells(row: dict[str, Any], outputs: Sequence[str], read: ReadField | None) -> dict[str, str]:
    """The fields in a row of a solver's results, and those outputs that it lacks which `read` finds."""
    keys = list(row)
    places = dict(zip(outputs, match(outputs, keys, "the results"), strict=True))
    spelled = {keys[at]: name for name, at in places.items() if at is not None}
    cells = {spelled.get(key, key): cell for key, cell in row.items()}
    cells |= {name: read(name, row) for name, at in places.items() if at is None and read}
    found = {}
    for name, cell in cells.items():
        if is_packed(cell):
            found[name] = cell
        elif isinstance(cell, Snapshot):
            found[name] = packed(cell)
        elif isinstance(cell, Field):
            if len(snapshots := cell.snapshots()) != 1:
                raise RunFailed(f"{name} holds {len(snapshots)} runs, not one: its values must be (points,)")
            if (abs(cell.values) < 1e30).any():
                found[name] = packed(snapshots[0])
            elif name in outputs:
                raise RunFailed(f"{name} has no finite value")
        elif name in outputs and np.size(cell) > 1:
            raise RunFailed(f"{name} is an array. Return lofty.Field(values, coordinates) in its place")
    return found


def keeping_fields(
    rows: list[dict[str, Any]], old: Sequence[Mapping[str, Any]], swept: Sequence[str]
) -> list[dict[str, Any]]:
    """Rows that were read again, with the stored fields whose files have since been deleted."""
    kept = {tuple(row.get(name) for name in swept): row for row in old}
    return [
        {
            name: cell
            for name, cell in kept.get(tuple(row.get(name) for name in swept), {}).items()
            if is_packed(cell)
        }
        | row
        for row in rows
    ]
