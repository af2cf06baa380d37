"""The error of a mesh of cell size h, which vanishes with h. Sizes are shares of the coarsest mesh's.

    k = ((h h')^p + erratic² min(h, h')^(2 p)) (flat² + sum over kernels s of size_s² s(x, x'))

The first part is Richardson's error of order p. The second is that of Tuo, Wu and Yu (2014), and stands for
higher orders and for meshes that do not converge. The kernels are those of the discrepancy.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array, Indices
from lofty.gp.predictor import PREDICTED


@dataclass(frozen=True)
class Meshes:
    """Cell sizes, in the user's units."""

    coarsest: float
    of_levels: Array
    """The finest of each level of the data, or 0."""
    predicted: float = 0.0

    def at(self, levels: Indices | None, count: int) -> Array | None:
        """For points at these levels or, by default, on the mesh that is predicted."""
        levels = np.full(count, PREDICTED) if levels is None else levels
        sizes = np.where(levels == PREDICTED, self.predicted, self.of_levels[levels])
        return sizes / self.coarsest if sizes.any() else None


class Discretisation:
    def __init__(self, hyper: Array, a: Array, b: Array) -> None:
        """`hyper` is (draws, 5): p, erratic, flat and the two sizes. `a` and `b` broadcast together."""
        self._order, erratic, *sizes = hyper.T.reshape(5, -1, *[1] * a.ndim)
        self._variances = [size**2 for size in sizes]
        self._logs = np.log(a * b + 1e-300), 2 * np.log(np.minimum(a, b) + 1e-150)
        self._parts = np.exp(self._order * self._logs[0]), erratic**2 * np.exp(self._order * self._logs[1])
        self.heights = [variance * (self._parts[0] + self._parts[1]) for variance in self._variances]
        """What multiplies 1, and each kernel."""

    def gradient(self, by_points: Array, shapes: Sequence[Array]) -> Array:
        """By the logarithms of `hyper`. `by_points` is twice that by the covariance."""
        weighted = [by_points, *(by_points * shape for shape in shapes)]
        by_part = sum(variance * each for variance, each in zip(self._variances, weighted, strict=True))
        by_order = (
            self._order * by_part * (self._logs[0] * self._parts[0] + self._logs[1] * self._parts[1]) / 2
        )
        by_sizes = (height * each for height, each in zip(self.heights, weighted, strict=True))
        return np.column_stack([each.sum((1, 2)) for each in (by_order, by_part * self._parts[1], *by_sizes)])
