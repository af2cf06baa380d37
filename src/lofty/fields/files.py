"""One run's field, from the file that its solver wrote."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lofty import limits
from lofty.arrays import Array
from lofty.data import roles
from lofty.data.fields import Field
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.fields.meshes import AXES, read_mesh
from lofty.io.writing import MESHES
from lofty.names import folded, listed, match, plain, split_unit, suggestion

SIDES = {"upper": 1.0, "top": 1.0, "u": 1.0, "lower": -1.0, "bottom": -1.0, "l": -1.0}
_AXES = ("x", "x/c", "x_c", "s", "y", "y/c", "eta", "z", "z/c", "side", "surface")
"""The columns that are taken for coordinates, unless others are named."""
_CARTESIAN = re.compile(
    r"([xyz])[-_]?coordinate|coordinate[-_]?([xyz])|position\[?([xyz])\]?|points[:_]([012])|([xyz])"
)
"""As Fluent, Tecplot, STAR-CCM+, ParaView and CFX name them."""
_PRESSURE_COEFFICIENT = ("Pressure_Coefficient", "pressure-coefficient")


def read_field(path: str | os.PathLike[str], name: str = "Cp", coords: Sequence[str] = ()) -> Field:
    """One run's field, from a mesh (.vtu, .vtk, .vtp) or from a table with a row for each point.

    Args:
        path: The file.
        name: The column of values. SU2's and Fluent's pressure coefficients are found as `Cp`.
        coords: The columns of coordinates. By default those with names such as x, y, z and side.
    """
    if Path(path).suffix.lower() in MESHES:
        return _on_mesh(Path(path).expanduser(), name, coords)
    from lofty.io.readers import read_table  # Arrays need no pandas.

    table = read_table(path)
    if not table.has_header:
        table = table.named(_column_names(table, name, coords))
    limits.check(len(table), limits.FIELD_POINTS, "points", table.source)
    if not len(table):
        raise DataError(f"{table.source} has no rows, so it holds no {name}.")
    if (column := value_column(table, name)) is None:
        column = table.locate([name])[0]
    axes = axis_columns(table, name, coords, taken=[column], or_only_other=True)
    _check_one_run(table, axes)
    return _with_zones(
        table, Field(table.results([column])[:, 0], coordinates(table, axes), axis_names(table, axes))
    )


def _on_mesh(path: Path, name: str, coords: Sequence[str]) -> Field:
    """A solver that writes a field at both points and cells has solved for the cells, so those come first."""
    places = read_mesh(path)
    for mesh, table in places:
        if (column := value_column(table, name)) is not None:
            axes = table.locate(coords or AXES)
            return Field(
                table.results([column])[:, 0], coordinates(table, axes), axis_names(table, axes), mesh
            )
    names = dict.fromkeys(own for _, table in places for own in table.names if own not in AXES)
    raise DataError(
        f"{path} has no field {name!r}.{suggestion(name, names)} It has: {listed(names) or 'none'}."
    )


def _column_names(table: Table, name: str, coords: Sequence[str]) -> list[str]:
    """For a file with no header."""
    path = Path(table.source)
    width = len(table.names)
    if path.suffix.lower() == ".xy" and re.search(r"_[A-Za-z][^_]*$", path.stem):
        return _sampled_by_openfoam(path, width, name, coords)
    if not coords and width > 2:
        raise DataError(
            f"{path} has {width} columns and no header, so lofty cannot tell which is {name}. Add a line "
            f"that names them. If {name} is the last and the others are coordinates, name those, as in "
            f"--field {name}:x,y (in Python, fields={{{name!r}: ['x', 'y']}})."
        )
    return [*(coords or "x"), name]


def _sampled_by_openfoam(path: Path, width: int, name: str, coords: Sequence[str]) -> list[str]:
    """`line_p_k.xy` holds one or three coordinates, and then p and k."""
    fields = re.findall(rf"_({re.escape(name)}|p_rgh|[^_]+)(?=_|$)", path.stem)
    layouts = [
        [*(coords or "xyz"[:count]), *fields[count - width :]]
        for count in (1, 3)
        if 0 < width - count <= len(fields) and len(coords) in (0, count)
    ]
    # The velocity has three columns, and the file's name does not say where the set's own name ends.
    if len(layouts) != 1 or "U" in fields:
        raise DataError(
            f"{path} has {width} columns and no header, and its name does not settle which is {name}. "
            "Sample with setFormat csv, or add a line that names the columns."
        )
    return layouts[0]


def _check_one_run(table: Table, axes: Sequence[int]) -> None:
    stated = [at for at in table.locate(table.conditions) if at not in axes]
    if varied := [table.names[at] for at in stated if np.ptp(table.values[:, at])]:
        raise DataError(
            f"{table.source} holds several runs, at different {listed(varied)}. Give it as a level of "
            f"its own, which makes a run of each table. If {varied[0]} is a coordinate, name it among those."
        )


def _with_zones(table: Table, field: Field) -> Field:
    """With the zone as one more coordinate, where zones are the two sides, or curves over one position."""
    if "zone" not in table.names or "zone" in field.axes:
        return field
    zones, zone = np.unique(
        [folded(word) for word in table.words(table.names.index("zone"))], return_inverse=True
    )
    if len(zones) == 2 and {SIDES.get(word) for word in zones} == {1, -1} and "side" not in field.axes:
        return Field(
            field.values, np.c_[field.coords, [SIDES[zones[at]] for at in zone]], (*field.axes, "side")
        )
    if field.coords.ndim > 1:
        return field
    return Field(field.values, np.c_[field.coords, zone], (*field.axes, "zone"))


def value_column(table: Table, name: str) -> int | None:
    spellings = [name, *(_PRESSURE_COEFFICIENT if folded(name) == "cp" else ())]
    return next((at for at in table.match(spellings) if at is not None), None)


def axis_columns(
    table: Table, name: str, coords: Sequence[str], taken: Sequence[int], or_only_other: bool = False
) -> list[int]:
    """Those named, or those with usual names; or else the only other column that is no counter."""
    if coords:
        return table.locate(coords)
    spelled = [_usual_axis(own) for own in table.names]
    if found := [at for at in match(_AXES, spelled, table.source) if at is not None and at not in taken]:
        return found
    aside = {*taken, *table.match([*table.conditions, "zone"])}
    others = [at for at, own in enumerate(table.names) if at not in aside and not roles.is_label(own)]
    if or_only_other and len(others) == 1:
        return others
    raise DataError(
        f"{table.source} does not say where the points of {name} are. Name the columns of its coordinates, "
        f"as in --field {name}:x,side (in Python, fields={{{name!r}: ['x', 'side']}}). "
        f"It has: {listed(table.names)}."
    )


def _usual_axis(name: str) -> str:
    found = _CARTESIAN.fullmatch(plain(split_unit(name)[0]))
    if not found or len(name) == 1:
        return name
    return "".join(filter(None, found.groups())).translate(str.maketrans("012", "xyz"))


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
