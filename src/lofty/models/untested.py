"""Doubt about what the layout of the runs has left untested.

Runs at the corners of a box say nothing of curvature, and runs that vary one input at a time say nothing
of interactions, however well a model fits them. So a smooth function that is zero at every run is added to
the posterior. No result can shrink it. It counts only where the runs leave more unknown than as many
scattered ones would.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from lofty.data.arrays import Array
from lofty.models.kernel import matern, squared_distances
from lofty.models.spacing import spread_order

MOST_RUNS = 150
LENGTH = 1.0
"""As a share of the box's diagonal."""
CONSTANT, NUGGET = 5.0, 1e-6
ALLOWANCE = 1.5
"""A point is untested by as much as its variance is above this many times the mean for scattered runs."""


@dataclass(frozen=True)
class Smooth:
    """A smooth function of unit variance that is known at some points."""

    known: Array
    whitener: Array

    @classmethod
    def known_at(cls, x: Array) -> Self:
        root = np.linalg.cholesky(_kernel(x, x) + NUGGET * np.eye(len(x)))
        return cls(x, solve_triangular(root, np.eye(len(x)), lower=True))

    def interpolate(self, values: Array, x: Array) -> Array:
        return np.asarray(self._explained(x) @ self.whitener @ (values - values.mean()) + values.mean())

    def variance(self, x: Array) -> Array:
        explained = self._explained(x)
        variance: Array = np.maximum(1 + CONSTANT - np.vecdot(explained, explained), NUGGET)
        return variance

    def covariance(self, x: Array) -> Array:
        explained = self._explained(x)
        return _kernel(x, x) - explained @ explained.T

    def _explained(self, x: Array) -> Array:
        return _kernel(x, self.known) @ self.whitener.T


@dataclass(frozen=True)
class Untested:
    smooth: Smooth
    allowed: float
    size: float = 1.0
    """The variance of the function, in the output's units."""

    @classmethod
    def of(cls, x: Array, probes: Array) -> Self:
        """`probes` are scattered over the space. The first stand in for the runs, and the last for users."""
        x = x[spread_order(x, MOST_RUNS)]
        scattered = Smooth.known_at(probes[: min(len(x), len(probes) // 2)])
        return cls(
            Smooth.known_at(x), ALLOWANCE * float(scattered.variance(probes[len(probes) // 2 :]).mean())
        )

    def sized(self, size: float) -> Self:
        return replace(self, size=size)

    def variance(self, x: Array) -> Array:
        variance: Array = self.size * np.maximum(self.smooth.variance(x) - self.allowed, 0.0)
        return variance

    def covariance(self, x: Array) -> Array:
        shares = np.sqrt(self.variance(x) / self.smooth.variance(x))
        return np.asarray(np.outer(shares, shares) * self.smooth.covariance(x))


def _kernel(a: Array, b: Array) -> Array:
    scale = 1 / (LENGTH * a.shape[1] ** 0.5)
    return matern(squared_distances(a * scale, b * scale)) + CONSTANT
