"""Doubt about what the layout of the runs has left untested.

Runs at the corners of a box say nothing of curvature, and runs that vary one input at a time say nothing
of interactions, however well a model fits them. So a smooth function that is zero at every run is added to
the posterior. No result can shrink it. Scattered runs would show such a function, so it counts
only for runs that were laid out, and only where they leave more unknown than scattered ones would.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from lofty.arrays import Array
from lofty.gp.kernel import matern, squared_distances
from lofty.gp.spacing import spread_order

MOST_RUNS = 150
FEW_SWEEPS = 30
"""Past this many, sweeps are held against as many scattered runs, and not against as many as their rows."""
LENGTH = 1.0
"""As a share of the box's diagonal."""
CONSTANT, QUADRATIC, NUGGET = 5.0, 0.3, 1e-6
ALLOWANCE = 1.5
"""One scattered design may leave this many times the variance that another does."""
TIED, TIED_SHARE = 0.07, 0.55
"""An input was set, not scattered, if this share of its values have another within `TIED` usual gaps."""
SHORT = 0.7
"""An input stops short if the runs span less than this share of what as many scattered runs would."""


@dataclass(frozen=True)
class Smooth:
    """A smooth function that is known at some points."""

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
        prior = 1 + CONSTANT + _quadratic(np.vecdot(x - 0.5, x - 0.5), x.shape[1])
        variance: Array = np.maximum(prior - np.vecdot(explained, explained), NUGGET)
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
    """The variance that scattered runs would leave. It is infinite if the runs are scattered."""
    size: float = 1.0
    """The variance of the function, in the output's units."""

    @classmethod
    def of(cls, x: Array, runs: int, probes: Array) -> Self:
        """`probes` are scattered over the space. The first stand in for the runs, and the last for users."""
        laid_out, x = is_laid_out(x, probes), x[spread_order(x, MOST_RUNS)]
        scattered = Smooth.known_at(probes[: min(len(x), max(runs, FEW_SWEEPS), len(probes) // 2)])
        allowed = scattered.variance(probes[len(probes) // 2 :]).mean() if laid_out else np.inf
        return cls(Smooth.known_at(x), ALLOWANCE * float(allowed))

    def sized(self, size: float) -> Self:
        return replace(self, size=size)

    def variance(self, x: Array) -> Array:
        if np.isinf(self.allowed):
            return 0 * x[:, 0]
        variance: Array = self.size * np.maximum(self.smooth.variance(x) - self.allowed, 0.0)
        return variance

    def covariance(self, x: Array) -> Array:
        shares = np.sqrt(self.variance(x) / self.smooth.variance(x))
        return np.asarray(np.outer(shares, shares) * self.smooth.covariance(x))


def is_laid_out(x: Array, probes: Array) -> bool:
    """Whether the runs share values of an input, as those of a test matrix do, or stop short in one."""

    def tied(points: Array) -> Array:
        gaps = np.diff(np.sort(points, axis=0), axis=0, prepend=-np.inf, append=np.inf)
        return np.asarray((np.minimum(gaps[1:], gaps[:-1]) < TIED / len(points)).mean(0))

    short = np.ptp(x, axis=0) < SHORT * (1 - 3 / len(x)) * np.ptp(probes, axis=0)
    return bool((short | (tied(x) > TIED_SHARE) & (tied(probes) < TIED_SHARE)).any())


def _kernel(a: Array, b: Array) -> Array:
    scale = 1 / (LENGTH * a.shape[1] ** 0.5)
    return (
        matern(squared_distances(a * scale, b * scale))
        + CONSTANT
        + _quadratic((a - 0.5) @ (b - 0.5).T, a.shape[1])
    )


def _quadratic(products: Array, inputs: int) -> Array:
    """Curvature and interactions of two inputs, which are what a test matrix most often misses."""
    return QUADRATIC * (12 * products / inputs) ** 2
