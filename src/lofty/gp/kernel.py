"""The kriging kernel: a smooth part and a rough one, each with its own lengthscales, on warped inputs.

Work is done in place and in blocks, since the time goes on passes over memory. Points may be complex.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lofty.arrays import Array
from lofty.gp.warp import warp

TREND_VARIANCE = 10.0
"""Wide, for a standardised output: the data alone sets the constant and any linear trend."""
BLOCK = 15_000
"""Kernel values that stay in cache, and below the size at which memory is fetched from the system."""


class Scaled:
    """Points in units of their lengthscales: (..., inputs, points). NumPy is slow along a short last axis.

    `a.rows @ b.columns` is their squared distances.
    """

    def __init__(self, points: Array) -> None:
        self.points = points
        inputs = points.shape[-2]
        # They are too large by the most that rounding can take off a squared distance, so none is negative.
        self._norms: Array = np.full((1, inputs), 1 + (inputs + 2) * 4e-16) @ (points * points)
        self._ones = np.ones(self._norms.shape)

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([-2 * self.points, self._ones, self._norms], axis=-2).mT

    @cached_property
    def columns(self) -> Array:
        return np.concatenate([self.points, self._norms, self._ones], axis=-2)


def squared_distances(a: Array, b: Array) -> Array:
    """For (..., points, inputs)."""
    return Scaled(a.mT).rows @ Scaled(b.mT).columns


def distances_in_blocks(x: Array) -> Iterator[tuple[slice, Array]]:
    """`squared_distances(x, x)`, a few rows at a time."""
    scaled = Scaled(x.T)
    return ((block, scaled.rows[block] @ scaled.columns) for block in _blocks(len(x), len(x)))


def gaussian(squares: Array) -> Array:
    """exp(-r² / 2) - 1. With long lengthscales, the 1 would swamp the digits that vary."""
    values = squares * -0.5
    np.expm1(values, out=values)
    return values


def gaussian_decay(squares: Array) -> Array:
    values = squares * -0.5
    np.exp(values, out=values)
    return values


def matern(squares: Array) -> Array:
    """Matérn 5/2: (1 + d + d² / 3) exp(-d), where d² is 5 times the squared distance."""
    distance, fall = _distance_and_fall(squares)
    distance += 1
    distance += squares * (5 / 3)
    return np.multiply(distance, fall, out=fall)


def matern_decay(squares: Array) -> Array:
    distance, fall = _distance_and_fall(squares)
    distance += 1
    distance *= 5 / 3
    return np.multiply(distance, fall, out=fall)


def _distance_and_fall(squares: Array) -> tuple[Array, Array]:
    distance = squares * 5
    np.sqrt(distance, out=distance)
    fall = -distance
    return distance, np.exp(fall, out=fall)


SHAPES = (gaussian, matern)
DECAYS = (gaussian_decay, matern_decay)
"""Each shape's derivative by the squared distance, times -2."""


class Points(NamedTuple):
    x: Array
    scaled: Scaled
    """For the smooth part and for the rough one."""


@dataclass(frozen=True)
class Kernel:
    variances: Array
    """Of the smooth part and of the rough one."""
    rates: Array
    """(2, inputs): one over each part's lengthscales. 0 ignores an input."""
    bends: Array
    trend: Array
    """For each input, the variance of a linear trend along it."""

    def __call__(self, a: Array, b: Array, upper: bool = False) -> Array:
        """With `upper`, only the upper triangle is right, which is all that Cholesky's method reads."""
        first = self.at(a)
        return self.between(first, first if b is a else self.at(b), upper)

    def at(self, x: Array) -> Points:
        warped = warp(x.T.copy(), self.bends[:, None])[0] - 0.5
        return Points(x, Scaled(warped * self.rates[..., None]))

    def between(self, a: Points, b: Points, upper: bool = False) -> Array:
        # All that `SHAPES` leave out: the trend, the constant, and the 1 of the Gaussian.
        total: Array = (a.x * self.trend) @ b.x.T
        total += TREND_VARIANCE + self.variances[0]
        for block in _blocks(len(a.x), len(b.x)):
            wanted = slice(block.start if upper else 0, None)
            for part, shape in enumerate(SHAPES):
                values = shape(a.scaled.rows[part, block] @ b.scaled.columns[part, :, wanted])
                values *= self.variances[part]
                total[block, wanted] += values
        return total

    def paired(self, a: Points, b: Points) -> Array:
        """The diagonal of `between`."""
        flat: Array = (a.x * b.x) @ self.trend + TREND_VARIANCE + self.variances[0]
        squares = ((a.scaled.points - b.scaled.points) ** 2).sum(1)
        return flat + sum(self.variances[part] * shape(squares[part]) for part, shape in enumerate(SHAPES))


def _blocks(rows: int, columns: int) -> list[slice]:
    size = max(BLOCK // max(columns, 1), 8)
    return [slice(start, start + size) for start in range(0, rows, size)]
