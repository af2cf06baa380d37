"""The finished runs of one level, and of all levels together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.fields import FieldData
from lofty.space.space import Space

Limit = tuple[str, float, float]
"""An output, and the least and the most that it can be. An open end is infinite."""


@dataclass(frozen=True)
class Symmetry:
    """When these inputs change sign together, the odd outputs change sign, and the others do not."""

    inputs: tuple[str, ...]
    odd: tuple[str, ...] = ()
    mirror: dict[str, str] = field(default_factory=dict)
    """For each field, as in `FieldData`."""


@dataclass(frozen=True)
class Runs:
    """One level's rows."""

    x: Array
    """(rows, inputs). A column of NaN is an input that this level lacks."""
    y: Array
    """(rows, outputs). NaN is a missing value."""
    run: Indices
    """The run that gave each row. The rows of a sweep share one, and are held out together."""
    round: Indices
    """The batch in which each row arrived. Only the networks depend on it."""
    scatter: Array | None = None
    """(rows, outputs): the known standard deviation of each value, or NaN. None if no row has one."""
    slopes: Array | None = None
    """(rows, outputs, inputs): derivatives in the user's units, or NaN. None if no row has one."""
    cell_size: Array | None = None
    """(rows,): that of each row's mesh, above 0. None if the level is no part of a family of meshes."""

    @classmethod
    def of(cls, x: Array, y: Array, scatter: Array | None = None, slopes: Array | None = None) -> Self:
        """Rows that are each a run of their own, and arrived together."""
        scatter = None if scatter is None else np.where(np.isnan(y), np.nan, scatter)
        slopes = None if slopes is None else np.where(np.isnan(y)[..., None], np.nan, slopes)
        return cls(x, y, np.arange(len(x)), np.zeros(len(x), dtype=int), _if_any(scatter), _if_any(slopes))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several, whose runs stay apart."""
        first = np.cumsum([0, *(part.run.max(initial=-1) + 1 for part in parts)])
        parts = [replace(part, run=part.run + start) for part, start in zip(parts, first, strict=False)]

        def column(name: str) -> Any:
            given = [getattr(part, name) for part in parts]
            shape = next((values.shape[1:] for values in given if values is not None), None)
            if shape is None:
                return None
            blanks = (np.full((len(part), *shape), np.nan) for part in parts)
            return np.concatenate(
                [blank if values is None else values for values, blank in zip(given, blanks, strict=True)]
            )

        return cls(*map(column, vars(parts[0])))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        scatter, slopes = (
            None if part is None else _if_any(part[rows]) for part in (self.scatter, self.slopes)
        )
        sizes = None if self.cell_size is None else self.cell_size[rows]
        return type(self)(
            self.x[rows], self.y[rows], self.run[rows], self.round[rows], scatter, slopes, sizes
        )

    def output(self, column: int) -> Self:
        """The rows that have this output, with it as their only one."""
        return self.outputs([column])

    def outputs(self, columns: list[int]) -> Self:
        """These outputs alone, in the rows that have any of them. With no outputs, every row is kept."""
        scatter, slopes = (None if part is None else part[:, columns] for part in (self.scatter, self.slopes))
        some = replace(self, y=self.y[:, columns], scatter=scatter, slopes=slopes)
        return some[np.flatnonzero(np.isfinite(some.y).any(axis=1))] if columns else some


def _if_any(values: Array | None) -> Array | None:
    return None if values is None or np.isnan(values).all() else values


@dataclass(frozen=True)
class Campaign:
    """An earlier test of a similar configuration, in the new one's columns. An output it lacks is NaN."""

    name: str
    levels: tuple[Runs, ...]
    """Cheapest first. They may lie outside the new bounds."""


@dataclass(frozen=True)
class MeshMeasure:
    """How the user gives a mesh: by its cell size or, with `dimensions`, by its number of cells."""

    name: str
    dimensions: int | None = None
    predicted: float = 0.0
    """The cell size that a model answers for."""

    def cell_size(self, given: Array) -> Array:
        return given ** (-1 / self.dimensions) if self.dimensions else given

    def given(self, cell_size: Array) -> Array:
        return cell_size**-self.dimensions if self.dimensions else cell_size

    def label(self, cell_size: float) -> str:
        return f"{self.name} = {self.given(np.array(cell_size)):.10g}" if cell_size else "zero cell size"


@dataclass(frozen=True)
class Dataset:
    """Checked data in the user's units: all that a model is fitted to."""

    space: Space
    outputs: tuple[str, ...]
    level_names: tuple[str, ...]
    levels: tuple[Runs, ...]
    """Cheapest first."""
    notes: tuple[str, ...] = ()
    """What the user should know of how the data was taken."""
    symmetry: Symmetry | None = None
    limits: tuple[Limit, ...] = ()
    fields: tuple[FieldData, ...] = ()
    """They are not among `outputs`, and have runs of their own."""
    failed: tuple[Array, ...] = ()
    """By level, if any are known: the points at which runs failed, with NaN for swept inputs."""
    earlier: tuple[Campaign, ...] = ()
    mesh: MeshMeasure | None = None
    """Given if the expensive level has a `cell_size`. Every level that has one is of the same family."""

    @property
    def campaigns(self) -> list[tuple[Runs, ...]]:
        """The levels of this one, and then those of each earlier one."""
        return [self.levels, *(campaign.levels for campaign in self.earlier)]

    @property
    def direct(self) -> Runs:
        """The expensive level with its other meshes. While that has no run, those of earlier campaigns."""
        meshes = [runs for runs in self.levels[:-1] if runs.cell_size is not None]
        own = Runs.joined([*meshes, self.levels[-1]]) if meshes else self.levels[-1]
        return own if len(own) or not self.earlier else Runs.joined([one.levels[-1] for one in self.earlier])

    @property
    def modelled(self) -> list[str]:
        """The outputs that have an expensive result, on any mesh; or that vary in an earlier campaign."""
        own = [runs for runs in self.levels if runs is self.levels[-1] or runs.cell_size is not None]
        return [
            name
            for at, name in enumerate(self.outputs)
            if any(np.isfinite(runs.y[:, at]).any() for runs in own)
            or any(len(np.unique(one.levels[-1].output(at).y)) > 1 for one in self.earlier)
        ]

    def only(self, columns: list[int]) -> Self:
        """With these outputs alone, and no fields."""
        names = tuple(self.outputs[at] for at in columns)
        symmetry = self.symmetry
        return replace(
            self,
            outputs=names,
            levels=tuple(runs.outputs(columns) for runs in self.levels),
            symmetry=symmetry
            and replace(symmetry, odd=tuple(name for name in symmetry.odd if name in names)),
            limits=tuple(limit for limit in self.limits if limit[0] in names),
            fields=(),
            earlier=tuple(
                replace(one, levels=tuple(runs.outputs(columns) for runs in one.levels))
                for one in self.earlier
            ),
        )
