"""A table of runs already made, standing in for their solver."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lofty.data.arrays import Array
from lofty.data.field_sources import Tickets
from lofty.data.points import as_table
from lofty.errors import RunFailed
from lofty.solvers.base import Point, Result, Solver


class Recorded(Solver):
    """A study that is given one chooses only among its rows. A row of NaN is a failed run."""

    needs_folder = False

    def __init__(self, frame: Any) -> None:
        """`frame` is a DataFrame, or a dict of columns, with the inputs and outputs."""
        self._tickets = Tickets({}, ())
        self._table = as_table(
            self._tickets.in_columns(frame, "The recorded table"), (), "The recorded table"
        )
        self._indexes: dict[tuple[str, ...], dict[tuple[float, ...], list[int]]] = {}

    def points(self, names: Sequence[str]) -> Array:
        return self._table.points(self._table.locate(names))

    def has(self, point: Point) -> bool:
        return bool(self._rows(point))

    def run(self, point: Point, folder: Path) -> Result:
        if not (rows := self._rows(point)):
            raise RunFailed("the recorded table has no such point")
        found = (dict(zip(self._table.names, row, strict=True)) for row in self._table.values[rows].tolist())
        return [self._tickets.out_of_row(row) for row in found]

    def _rows(self, point: Point) -> list[int]:
        if (names := tuple(point)) not in self._indexes:
            index: dict[tuple[float, ...], list[int]] = {}
            for row, values in enumerate(self.points(names).tolist()):
                index.setdefault(tuple(values), []).append(row)
            self._indexes[names] = index
        return self._indexes[names].get(tuple(point.values()), [])
