"""Outputs that have a value at each of many points, such as a pressure distribution."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lofty import limits
from lofty.arrays import Array, Indices, Mask
from lofty.errors import DataError

SAME_POINTS = "same"
NO_MIRROR = "none"


@dataclass(frozen=True, repr=False)
class Mesh:
    """The points and cells that a field lies on."""

    xml: str
    """A VTK unstructured grid with no values, as in a .vtu file. Only writing a mesh needs to read it."""
    points: int
    on_cells: bool = False
    """The field has a value for each cell, and not for each point."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One run's field, on its own points."""

    values: Array
    coords: Array
    axes: tuple[str, ...]
    mesh: Mesh | None = None


@dataclass(frozen=True, eq=False)
class Field:
    """An output along a line, over a surface or on a mesh.

    Args:
        values: (runs, points), or (points,) for one run. NaN is a point that a run lacks.
        coords: (points,) or (points, dimensions). For an airfoil give x and y, or x and the side:
            1 for the upper surface and -1 for the lower.
        axes: A name for each dimension, for tables and plots. By default x, y and z.
        mesh: The cells of a field that was read from a mesh file.
    """

    values: Array
    coords: Array
    axes: tuple[str, ...] = ()
    mesh: Mesh | None = None

    def __post_init__(self) -> None:
        values = _numbers(self.values, "values")
        coords = _numbers(self.coords, "coordinates")
        if values.ndim not in (1, 2) or coords.ndim not in (1, 2) or values.shape[-1] != len(coords):
            raise DataError(
                f"A field's values have shape {values.shape} and its coordinates {coords.shape}, which do "
                "not match. Give values as (runs, points), and coordinates as (points,) or "
                "(points, dimensions)."
            )
        limits.check(
            self.mesh.points if self.mesh else len(coords), limits.FIELD_POINTS, "points", "The field"
        )
        if not coords.size:
            raise DataError("A field needs at least one point, with its coordinates.")
        for point in np.argwhere(~np.isfinite(coords))[:1, 0]:
            raise DataError(f"Point {point + 1} of a field has no finite coordinates: {coords[point]}.")
        count = coords[0].size
        limits.check(count, limits.FIELD_AXES, "dimensions", "The field")
        usual = "xyz"[:count] if count <= 3 else [f"x{at + 1}" for at in range(count)]
        axes = (self.axes,) if isinstance(self.axes, str) else tuple(map(str, self.axes or usual))
        if len(set(axes)) != len(axes) or len(axes) != count:
            raise DataError(f"A field's coordinates need {count} distinct names, not {self.axes!r}.")
        for name, checked in {"values": values, "coords": coords, "axes": axes}.items():
            object.__setattr__(self, name, checked)

    def snapshots(self) -> list[Snapshot]:
        """The field of each run by itself."""
        return [Snapshot(values, self.coords, self.axes, self.mesh) for values in np.atleast_2d(self.values)]


def holds_fields(column: Any) -> bool:
    """Whether a column is a Field of all its runs, or has one for each."""
    of_objects = getattr(column, "dtype", None) == np.dtype(object) and column.ndim == 1
    if of_objects or isinstance(column, list | tuple):
        return any(isinstance(cell, Field) for cell in column)
    return isinstance(column, Field)


def snapshots_in(column: Any, what: str) -> list[Snapshot | None]:
    """The field of each run in such a column. A run with no finite value has none."""
    runs: list[Snapshot | None] = []
    for cell in [column] if isinstance(column, Field) else column:
        if isinstance(cell, Field):
            runs += [one if np.isfinite(one.values).any() else None for one in cell.snapshots()]
        elif cell is None or (isinstance(cell, float) and np.isnan(cell)):
            runs.append(None)
        else:
            raise DataError(f"{what} must have a Field or None for each run, not {cell!r:.40}.")
    return runs


def _numbers(given: Any, what: str) -> Array:
    try:
        if np.iscomplexobj(given):
            raise TypeError
        if np.ma.isMaskedArray(given):
            given = np.ma.filled(given.astype(float), np.nan)
        return np.array(given, dtype=float)  # A copy, since a solver may use its array again.
    except (TypeError, ValueError):
        raise DataError(
            f"A field's {what} must be an array of real numbers. If its runs have different points, give "
            "a list with a Field for each run."
        ) from None


@dataclass(frozen=True)
class FieldRuns:
    """The runs of one level that have a field, on common coordinates."""

    x: Array
    """(runs, inputs)."""
    values: Array
    """(runs, points). NaN is a point that a run lacks."""
    coords: Array
    run: Indices
    """Rows that share a number are held out together."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(self.x[rows], self.values[rows], self.coords, self.run[rows])


@dataclass(frozen=True)
class FieldData:
    """All that is known of one field."""

    name: str
    axes: tuple[str, ...]
    """The names of the expensive level's coordinates."""
    levels: tuple[FieldRuns, ...]
    """Cheapest first. A level that lacks the field has no runs."""
    mesh: Mesh | None = None
    """The cells that join the expensive level's points, if they came from a mesh file."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """The least and the most that it can be at any point."""
    mirror: str = NO_MIRROR
    """Under the symmetry: the coordinate that changes sign, `SAME_POINTS` if none does, or `NO_MIRROR`."""
    parity: float = 1.0
    """-1 if its values then change sign."""
