"""The finished runs of one level, and of all levels together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.data.arrays import Array, Indices, Mask
from lofty.data.space import Space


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

    @classmethod
    def of(cls, x: Array, y: Array) -> Self:
        """Rows that are each a run of their own, and arrived together."""
        return cls(x, y, np.arange(len(x)), np.zeros(len(x), dtype=int))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(self.x[rows], self.y[rows], self.run[rows], self.round[rows])

    def output(self, column: int) -> Self:
        """The rows that have this output, with it as their only one."""
        return type(self)(self.x, self.y[:, [column]], self.run, self.round)[np.isfinite(self.y[:, column])]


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
