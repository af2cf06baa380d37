"""A table of runs already made, standing in for their solver."""

import math
from itertools import compress
from pathlib import Path
from typing import Any

from lofty.arrays import Array
from lofty.data.points import as_table, points_in
from lofty.errors import RunFailed
from lofty.names import folded
from lofty.solvers.base import Point, Result, Solver
from lofty.space.bounds import as_number
from lofty.space.space import Space


class Recorded(Solver):
    """A study that is given one chooses only among its rows. A row of NaN is a failed run."""

    needs_folder = False

    def __init__(self, frame: Any) -> None:
        """`frame` is a DataFrame, or a dict of columns, with the inputs and outputs."""
        self._table = as_table(frame, (), "The recorded table")
        self._indexes: dict[tuple[str, ...], dict[tuple[float | str, ...], list[int]]] = {}

    def points(self, space: Space) -> Array:
        """The table's points in a `space`: (rows, inputs)."""
        return points_in(self._table, space)

    def has(self, point: Point) -> bool:
        """Whether the table has a row at the `point`."""
        return bool(self._rows(point))

    def run(self, point: Point, folder: Path) -> Result:
        if not (rows := self._rows(point)):
            raise RunFailed("the recorded table has no such point")
        return [self._table.cells(row) for row in rows]

    def _rows(self, point: Point) -> list[int]:
        if (names := tuple(point)) not in self._indexes:
            index: dict[tuple[float | str, ...], list[int]] = {}
            columns = [at for at in self._table.match(names) if at is not None]
            for row, values in enumerate(self._table.values.tolist()):
                cells = (self._table.text.get(at, {}).get(row, values[at]) for at in columns)
                index.setdefault(tuple(map(_key, cells)), []).append(row)
            self._indexes[names] = index
        given = compress(point.values(), [at is not None for at in self._table.match(names)])
        return self._indexes[names].get(tuple(map(_key, given)), [])


def _key(cell: float | str) -> float | str:
    """A table holds the choice 0012 as twelve."""
    return folded(str(cell)) if math.isnan(as_number(cell)) else as_number(cell)
