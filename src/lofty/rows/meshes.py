"""Tables whose rows were run on several meshes, with a column that says on which."""

from typing import Any

import numpy as np

from lofty import limits
from lofty.arrays import Array, Indices
from lofty.data import roles
from lofty.data.points import Pair, named_columns
from lofty.data.runs import MeshMeasure
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.names import split_unit

NEEDS_MESH = "dimensions says that mesh is a count of cells, so it needs mesh too."
FEWEST_CELLS = 100
RUNS_PER_INPUT = 4
"""With fewer, a fine mesh shows less of a campaign's shape than a coarser one does."""


def checked_measure(name: Any, dimensions: Any) -> MeshMeasure | None:
    """From the arguments `mesh` and `dimensions` of `fit`."""
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise DataError(f"mesh must be the name of the column with each run's cell size, not {name!r:.60}.")
    if name is None and dimensions is not None:
        raise DataError(NEEDS_MESH)
    return None if name is None else MeshMeasure(name, checked_dimensions(dimensions))


def checked_dimensions(given: Any) -> int | None:
    if given is None:
        return None
    if isinstance(given, bool) or given not in (1, 2, 3):
        raise DataError(f"dimensions is that of the mesh: 1, 2 or 3, not {given!r:.60}.")
    return int(given)


def has_mesh(level: Table | Pair, mesh: MeshMeasure) -> bool:
    if isinstance(level, Table):
        return level.match([mesh.name]) != [None]
    columns = named_columns(level[0])
    return columns is not None and has_mesh(Table.of(columns, "X"), mesh)


def cell_sizes(table: Table, mesh: MeshMeasure) -> Array:
    column = table.locate([mesh.name])[0]
    given = table.results([column])[:, 0]
    for row in np.flatnonzero(~(given > 0))[:1]:
        raise DataError(
            f"{table.place(row, column)} must be a {'count of cells' if mesh.dimensions else 'cell size'} "
            f"above 0, not {table.words(column)[row] or 'empty'}."
        )
    return mesh.cell_size(given)


def check_not_counts(sizes: Array, mesh: MeshMeasure) -> None:
    """Counts that were taken for cell sizes would be extrapolated to no cells at all."""
    if mesh.dimensions or not len(sizes):
        return
    stem, unit = split_unit(mesh.name)
    is_length = roles.is_cell_size(stem) or unit not in ("", "-")
    may_count = not (sizes % 1).any() and (sizes.min() >= FEWEST_CELLS or not is_length)
    if may_count or roles.is_cell_count(stem):
        raise DataError(
            f"{mesh.name}, from {sizes.min():,.10g} up, may count cells. If it does, give the mesh's "
            "dimensions too, as in dimensions=3 or --dimensions 3, or 1 for the cells along one side. If it "
            f"is a cell size, name the column h, in a unit that makes the finest less than {FEWEST_CELLS}."
        )


def by_mesh(level: Table | Pair, mesh: MeshMeasure) -> list[Table | Pair]:
    """Each mesh's rows without the column, coarsest first, as if every mesh had been given as a level."""
    if not has_mesh(level, mesh):
        return [level]
    if not isinstance(level, Table):
        columns = named_columns(level[0])
        own = Table.of(columns, "X").locate([mesh.name])[0]
        return [({name: column for at, (name, column) in enumerate(columns.items()) if at != own}, level[1])]
    column = level.locate([mesh.name])[0]
    rest = level.columns([at for at in range(len(level.names)) if at != column])
    given = level.values[:, column]
    meshes = np.unique(given[np.isfinite(given)])[:: 1 if mesh.dimensions else -1]
    if not 0 < len(meshes) <= limits.LEVELS:
        return [rest]
    return [rest.rows(np.flatnonzero(given == one)) for one in meshes]


def on_one_mesh(sizes: Array, inputs: int) -> Indices:
    """The rows of the finest mesh that has enough, or else the most. All, if each has a mesh of its own."""
    meshes, counts = np.unique(sizes[np.isfinite(sizes)], return_counts=True)
    if not 0 < len(meshes) <= limits.LEVELS:
        return np.arange(len(sizes))
    return np.flatnonzero(sizes == meshes[np.minimum(counts, RUNS_PER_INPUT * inputs).argmax()])
