"""The kriging kernel: a smooth part and a rough one, each with its own lengthscales, on warped inputs.

Work is done in place and in blocks, since the time goes on passes over memory. Points may be complex.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array
from lofty.gp.warp import warp

TREND_VARIANCE = 10.0
"""Wide, for a standardised output: the data alone sets the constant and any linear trend."""
BLOCK = 15_000
"""Kernel values that stay in cache, and below the size at which memory is fetched from the system."""


def squared_distances(a: Array, b: Array) -> Array:
    """For (..., points, inputs), as one matrix product. Rounding may leave them a little under zero."""
    return _as_rows(a) @ _as_columns(b)


def _as_rows(a: Array) -> Array:
    squares = (a * a) @ np.ones((a.shape[-1], 1))
    return np.concatenate([a, squares, np.ones_like(squares)], axis=-1)


def _as_columns(b: Array) -> Array:
    squares = (b * b) @ np.ones((b.shape[-1], 1))
    return np.concatenate([-2 * b, np.ones_like(squares), squares], axis=-1).mT.copy()


def distances_in_blocks(x: Array) -> Iterator[tuple[slice, Array]]:
    """`squared_distances(x, x)`, a few rows at a time."""
    rows, columns = _as_rows(x), _as_columns(x)
    return ((block, rows[block] @ columns) for block in _blocks(len(x), len(x)))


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
    np.sqrt(np.maximum(distance, 0.0, out=distance), out=distance)
    fall = -distance
    return distance, np.exp(fall, out=fall)


SHAPES = (gaussian, matern)
DECAYS = (gaussian_decay, matern_decay)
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

    def __call__(self, a: Array, b: Array, upper: bool = False) -> Array:
        """With `upper`, only the upper triangle is right, which is all that Cholesky's method reads."""
        total = self.flat_part(a, b)
        scaled = self.scaled(a)
        rows, columns = _as_rows(scaled), _as_columns(scaled if b is a else self.scaled(b))
        for block in _blocks(len(a), len(b)):
            wanted = slice(block.start if upper else 0, None)
            for part, shape in enumerate(SHAPES):
                total[block, wanted] += self.variances[part] * shape(
                    rows[part, block] @ columns[part, :, wanted]
                )
        return total

    def flat_part(self, a: Array, b: Array) -> Array:
        """All that `SHAPES` leave out: the trend, the constant, and the 1 of the Gaussian."""
        flat: Array = (a * self.trend) @ b.T
        flat += TREND_VARIANCE + self.variances[0]
        return flat

    def paired(self, a: Array, b: Array) -> Array:
        """The diagonal of `self(a, b)`."""
        flat: Array = (a * b) @ self.trend + TREND_VARIANCE + self.variances[0]
        squares = self.rates**2 @ (self.warped(a) - self.warped(b)) ** 2
        return flat + sum(self.variances[part] * shape(squares[part]) for part, shape in enumerate(SHAPES))

    def scaled(self, x: Array) -> Array:
        """(2, points, inputs): where the points lie for each part."""
        return (self.warped(x) * self.rates[..., None]).mT

    def warped(self, x: Array) -> Array:
        """(inputs, points), centred. NumPy is slow along a short last axis, so the points go there."""
        return warp(x.T.copy(), self.bends[:, None])[0] - 0.5


def _blocks(rows: int, columns: int) -> list[slice]:
    size = max(BLOCK // max(columns, 1), 8)
    return [slice(start, start + size) for start in range(0, rows, size)]
