"""The kriging kernel: a smooth part and a rough one, each with its own lengthscales, on warped inputs."""

from dataclasses import dataclass

import numpy as np

from lofty.data.arrays import Array
from lofty.models.warp import warp

TREND_VARIANCE = 10.0
"""Wide, for a standardised output: the data alone sets the constant and any linear trend."""


def squared_distances(a: Array, b: Array) -> Array:
    squares: Array = a @ (-2 * b.T)
    squares += (a * a).sum(1)[:, None]
    squares += (b * b).sum(1)
    return np.maximum(squares, 0.0, out=squares)


def gaussian(squares: Array) -> Array:
    return np.exp(-0.5 * squares)


def matern(squares: Array) -> Array:
    """Matérn 5/2."""
    distance = np.sqrt(5 * squares)
    return (1 + distance + squares * (5 / 3)) * np.exp(-distance)


def matern_decay(squares: Array) -> Array:
    distance = np.sqrt(5 * squares)
    return (5 / 3) * (1 + distance) * np.exp(-distance)


SHAPES = (gaussian, matern)
DECAYS = (gaussian, matern_decay)
"""Each shape's derivative by the squared distance, times -2."""


@dataclass(frozen=True)
class Kernel:
    variances: Array
    """Of the smooth part and of the rough one."""
    rates: Array
    """(2, inputs): one over each part's lengthscales. 0 ignores an input."""
    bends: Array
    trend: Array
    """For each input, the variance of a linear trend along it."""

    def __call__(self, a: Array, b: Array) -> Array:
        total: Array = (a * self.trend) @ b.T + TREND_VARIANCE
        for variance, shape, squares in zip(self.variances, SHAPES, self.squares(a, b), strict=True):
            total += variance * shape(squares)
        return total

    def diagonal(self, x: Array) -> Array:
        return np.asarray(TREND_VARIANCE + self.variances.sum() + x**2 @ self.trend)

    def squares(self, a: Array, b: Array) -> list[Array]:
        """Each part's squared distances between the points."""
        left, right = (warp(x, self.bends)[0] - 0.5 for x in (a, b))
        return [squared_distances(left * rates, right * rates) for rates in self.rates]

    def gradient(self, x: Array, centres: Array, weights: Array) -> Array:
        """The derivative of `self(x, centres) @ weights` by `x`."""
        (warped, slope), fixed = warp(x, self.bends), warp(centres, self.bends)[0]
        total = np.zeros_like(x)
        parts = zip(self.variances, self.rates, DECAYS, self.squares(x, centres), strict=True)
        for variance, rates, decay, squares in parts:
            pull = decay(squares) * weights
            total += (pull @ fixed - pull.sum(1)[:, None] * warped) * (variance * rates**2)
        return total * slope + self.trend * (weights @ centres)
