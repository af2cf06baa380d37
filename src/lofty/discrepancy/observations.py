"""The expensive runs of one output, as rows: each is linear in the response at some points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.spatial.distance import cdist

from lofty.arrays import Array, Indices, Mask, distinct
from lofty.data.runs import Runs
from lofty.gp.kernel import gaussian_decay
from lofty.gp.kriging import MOST_CENTRES
from lofty.gp.outliers import robust_spread
from lofty.gp.spacing import spread_order

STEP = 5e-4
"""A derivative is the difference between its run's point and one this far away, over that distance."""
FIRST_VALUES, FIRST_DERIVATIVES = 250, 100
"""Once shuffled, the rows start with up to so many of each kind."""
NEAR = 0.01
"""How far a mirror image may be off, as a share of the box and of the output's spread."""


@dataclass(frozen=True)
class Mirror:
    """A symmetry. The response is the mean of a process at a point and, times `parity`, at its image."""

    flips: Array
    """-1 for an input that is mirrored about the middle of the box, else 1."""
    parity: float

    def __call__(self, x: Array) -> Array:
        return (x - 0.5) * self.flips + 0.5

    def doubled(self, runs: Runs) -> Runs:
        """The rows, and their images that are not among them. An image is of the same run as its row."""
        both = runs[np.tile(np.arange(len(runs)), 2)]
        both.x[len(runs) :] = self(runs.x)
        both.y[len(runs) :] *= self.parity
        if both.slopes is not None:
            both.slopes[len(runs) :] *= self.parity * self.flips
        keys = np.nan_to_num(np.hstack([both.x.round(12), both.y + 0.0]))
        return both[distinct(keys)]


@dataclass(frozen=True)
class Observations:
    """A row for each value, and for each derivative."""

    x: Array
    y: Array
    """The value of each row's run."""
    axis: Indices
    """The input that a derivative is by, or -1 for a value."""
    derivative: Array
    scatter: Array
    run: Indices
    cell_size: Array
    """As a share of the coarsest mesh's, or 0."""
    mirror: Mirror | None

    @classmethod
    def of(cls, runs: Runs, mirror: Mirror | None) -> Self:
        slopes = np.full(runs.x.shape, np.nan) if runs.slopes is None else runs.slopes[:, 0]
        owners, axes = np.nonzero(np.isfinite(slopes))
        rows = np.r_[np.arange(len(runs)), owners]
        scatter = np.zeros(len(runs)) if runs.scatter is None else np.nan_to_num(runs.scatter[:, 0])
        return cls(
            np.nan_to_num(runs.x[rows], nan=0.5),
            runs.y[rows, 0],
            np.r_[np.full(len(runs), -1), axes],
            np.r_[np.zeros(len(runs)), slopes[owners, axes]],
            np.r_[scatter, np.zeros(len(owners))],
            runs.run[rows],
            np.zeros(len(rows)) if runs.cell_size is None else runs.cell_size[rows] / runs.cell_size.max(),
            mirror,
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        names = ("x", "y", "axis", "derivative", "scatter", "run", "cell_size")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def shuffled(self, rng: np.random.Generator) -> Self:
        """So that the first few stand for all: spread values, others to show the noise, and derivatives."""
        values = int(self.is_value.sum())
        spread = spread_order(self.x[:values], min(values - 1, MOST_CENTRES) or 1)
        both = np.column_stack([spread, rng.permutation(values)[: len(spread)]]).ravel()
        order = np.r_[both, rng.permutation(values)]
        derivatives = values + rng.permutation(len(self) - values)
        groups = np.split(order[distinct(order)], [FIRST_VALUES]), np.split(derivatives, [FIRST_DERIVATIVES])
        return self[np.concatenate([rows for pair in zip(*groups, strict=True) for rows in pair])]

    def mirrored(self) -> tuple[Indices, Array]:
        """For each row, the earlier one that is most like its mirror image, and that likeness, up to 1."""

        def nearness(*columns: Array | Indices) -> Array:
            points = np.column_stack(columns) / NEAR
            return gaussian_decay(cdist(points, points, "sqeuclidean"))

        sizes = abs(self.y) / (robust_spread(self.y) or 1.0)
        middles = 0.5, (self.x.min(0) + self.x.max(0)) / 2  # Of the box, and of the runs.
        alike = [nearness(abs(self.x - middle), sizes, self.axis) for middle in middles]
        likeness = np.tril(np.maximum(*alike) * (1 - nearness(self.x)), -1)
        return likeness.argmax(1), likeness.max(1)

    @cached_property
    def is_value(self) -> Mask:
        return self.axis < 0

    @property
    def points(self) -> Array:
        return self._layout[0][:, :-1]

    @property
    def cell_sizes(self) -> Array | None:
        """At the points, if the rows are of meshes."""
        return self._layout[0][:, -1] if self.cell_size.any() else None

    def observed(self, at_points: Array) -> Array:
        """What the rows see of a function, from its values at the points, which are on the last axis."""
        operator = self._layout[1]
        return at_points if operator is None else _applied(operator, at_points)

    def observed_covariance(self, between_points: Array) -> Array:
        return self.observed(self.observed(between_points).mT)

    def spread_back(self, by_row: Array) -> Array:
        """The transpose of `observed`."""
        operator = self._layout[1]
        return by_row if operator is None else _applied(operator.T, by_row)

    @cached_property
    def averaging(self) -> Array:
        """(rows, points): the mean over a value's point and its image. It is 0 for a derivative."""
        return abs(self.spread_back(np.diag(1.0 * self.is_value)))

    @cached_property
    def _layout(self) -> tuple[Array, csr_array | None]:
        """The points, with their cell sizes in a last column; and the rows' weights on them."""
        x = np.column_stack([self.x, self.cell_size])
        if self.is_value.all() and self.mirror is None:
            return x, None
        moved = x + STEP * (self.axis[:, None] == np.arange(x.shape[1]))
        points, places = np.unique(np.vstack([x, moved]), axis=0, return_inverse=True)
        weights = np.where(self.is_value, 0.5, [[-1 / STEP], [1 / STEP]]).ravel()
        operator = csr_array((weights, (np.tile(np.arange(len(self)), 2), places)), (len(self), len(points)))
        if self.mirror is None:
            return points, operator
        images = np.column_stack([self.mirror(points[:, :-1]), points[:, -1]])
        return np.vstack([points, images]), hstack([operator, self.mirror.parity * operator]) / 2


def _applied(operator: csr_array, values: Array) -> Array:
    """To the last axis."""
    columns = np.moveaxis(values, -1, 0)
    applied = operator @ columns.reshape(len(columns), math.prod(values.shape[:-1]))
    return np.ascontiguousarray(np.moveaxis(applied.reshape(len(applied), *columns.shape[1:]), 0, -1))
