"""One run's field, from the file that its solver wrote."""

import os
from collections.abc import Sequence

import numpy as np

from lofty import limits
from lofty.arrays import Array
from lofty.data.fields import Field
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.names import folded, listed

AXES = ("x", "x/c", "x_c", "s", "y", "y/c", "eta", "z", "z/c", "side", "surface")
"""The columns that are taken for coordinates, unless others are named."""
SIDES = {"upper": 1.0, "top": 1.0, "u": 1.0, "lower": -1.0, "bottom": -1.0, "l": -1.0}
SU2_NAMES = {"cp": "Pressure_Coefficient"}


def read_field(path: str | os.PathLike[str], name: str = "Cp", coords: Sequence[str] = ()) -> Field:
    """One run's field, from a table with a row for each point, such as SU2's surface CSV or XFOIL's Cp file.

    Args:
        path: The file.
        name: The column of values. SU2's `Pressure_Coefficient` is found as `Cp`.
        coords: The columns of coordinates. By default those with names such as x, y, z and side.
    """
    from lofty.io.readers import read_table  # Arrays need no pandas.

    table = read_table(path)
    if not table.has_header:
        table = table.named([*(coords or "xyz"[: max(len(table.names) - 1, 1)]), name])
    limits.check(len(table), limits.FIELD_POINTS, "points", table.source)
    if not len(table):
        raise DataError(f"{table.source} has no rows, so it holds no {name}.")
    if (column := value_column(table, name)) is None:
        column = table.locate([name])[0]
    axes = axis_columns(table, name, coords, taken=[column], alone=3)
    return Field(table.results([column])[:, 0], coordinates(table, axes), axis_names(table, axes))


def value_column(table: Table, name: str) -> int | None:
    found = table.match([name, SU2_NAMES.get(folded(name), name)])
    return found[1] if found[0] is None else found[0]


def axis_columns(
    table: Table, name: str, coords: Sequence[str], taken: Sequence[int], alone: int = 0
) -> list[int]:
    """Those named, or those with usual names; or else all the others, if there are at most `alone`."""
    if coords:
        return table.locate(coords)
    if found := [at for at in table.match(AXES) if at is not None and at not in taken]:
        return found
    if 0 < len(others := [at for at in range(len(table.names)) if at not in taken]) <= alone:
        return others
    raise DataError(
        f"{table.source} does not say where the points of {name} are. Name the columns of its coordinates, "
        f"as in --field {name}:x,side (in Python, fields={{{name!r}: ['x', 'side']}}). "
        f"It has: {listed(table.names)}."
    )


def coordinates(table: Table, columns: Sequence[int]) -> Array:
    coords = table.values[:, columns]
    for place, column in enumerate(columns):
        for row, word in table.text.get(column, {}).items():
            if folded(word) not in SIDES:
                raise DataError(
                    f"{table.place(row, column)} holds {word[:40]!r}. Give a number, upper or lower."
                )
            coords[row, place] = SIDES[folded(word)]
    for row, place in np.argwhere(~np.isfinite(coords))[:1]:
        raise DataError(
            f"{table.place(row, columns[place])} has no number, and a point needs its coordinates."
        )
    return coords[:, 0] if len(columns) == 1 else coords


def axis_names(table: Table, columns: Sequence[int]) -> tuple[str, ...]:
    return tuple(table.names[at] for at in columns)
