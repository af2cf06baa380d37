"""The expensive runs of one output, in the form that the likelihood reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs

STEP = 5e-4
"""A derivative is the difference between its run's point and one this far away, over that distance."""
MIRRORED, ALIKE = 1e-3, 0.01
"""How closely the points and the sizes of the values of two mirror images agree."""


@dataclass(frozen=True)
class Observations:
    """A row for each value, and after those a row for each derivative."""

    x: Array
    y: Array
    """From the runs' median, in units of the output's spread."""
    known_noise: Array
    """The variance of each row's given scatter."""
    run: Indices
    base: Indices
    axis: Indices
    """For each derivative: the row of its run's value, and the input that it is by."""
    zero: float
    """Add this to a value to measure it from the output's own zero."""

    @classmethod
    def of(cls, runs: Runs, middle: float, spread: float) -> Self:
        slopes = np.full(runs.x.shape, np.nan) if runs.slopes is None else runs.slopes[:, 0]
        base, axis = np.nonzero(np.isfinite(slopes))
        scatter = np.zeros(len(runs)) if runs.scatter is None else np.nan_to_num(runs.scatter[:, 0])
        return cls(
            np.vstack([runs.x, runs.x[base] + STEP * np.eye(runs.x.shape[1])[axis]]),
            np.r_[runs.y[:, 0] - middle, slopes[base, axis]] / spread,
            np.r_[scatter / spread, np.zeros(len(base))] ** 2,
            np.r_[runs.run, runs.run[base]],
            base,
            axis,
            middle / spread,
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def values(self) -> int:
        """How many rows are values."""
        return len(self.y) - len(self.base)

    @cached_property
    def mirrors(self) -> tuple[Indices, Array]:
        """For each value: the row of its mirror image about the middle of the box, and the sign between them.

        A value without one has its own row, and a sign of 0.
        """
        x, y = self.x[: self.values], self.y[: self.values] + self.zero
        rows, signs = np.arange(len(y)), np.zeros(len(y))
        for first, second in sorted(KDTree(abs(x - 0.5)).query_pairs(MIRRORED)):
            alike = (
                abs(abs(y[first]) - abs(y[second])) < ALIKE and abs(x[first] - x[second]).max() > 2 * MIRRORED
            )
            if alike and not (signs[first] or signs[second]):
                rows[[first, second]], signs[[first, second]] = (
                    (second, first),
                    np.copysign(1, y[first] * y[second]),
                )
        return rows, signs

    def some(self, rows: Indices) -> Self:
        """These rows, in rising order. They must include the value of each derivative's run."""
        slopes = rows[rows >= self.values] - self.values
        kept = {name: getattr(self, name)[rows] for name in ("x", "y", "known_noise", "run")}
        return replace(self, **kept, base=np.searchsorted(rows, self.base[slopes]), axis=self.axis[slopes])

    def observed(self, at_points: Array) -> Array:
        """What the rows see of a function, from its values at their points, which are on the last axis."""
        if not len(self.base):
            return at_points
        slopes = (at_points[..., self.values :] - at_points[..., self.base]) / STEP
        return np.concatenate([at_points[..., : self.values], slopes], axis=-1)

    def spread_back(self, by_row: Array) -> Array:
        """The transpose of `observed`: weights on the points, from weights on the rows."""
        if not len(self.base):
            return by_row
        slopes = by_row[..., self.values :] / STEP
        return np.concatenate([by_row[..., : self.values] - slopes @ self._bases, slopes], axis=-1)

    @cached_property
    def _bases(self) -> Array:
        return np.asarray(self.base[:, None] == np.arange(self.values), dtype=float)
