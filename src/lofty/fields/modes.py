"""A few shapes that span a field's runs, and the scalar model of their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Runs

NEGLIGIBLE = 1e-5
"""A mode this much smaller than the first is left out."""


class Scalars(Protocol):
    """What the layer asks of the scalar model. Points are in the user's units."""

    def predict(self, X: Any) -> Any: ...

    def std(self, X: Any) -> Any: ...

    def held_out(self) -> tuple[Array, Array, Array]: ...


Fit = Callable[[Sequence[Runs]], Scalars]


@dataclass(frozen=True)
class Basis:
    mean: Array
    """(points,)."""
    modes: Array
    """(modes, points), orthonormal."""

    def weights(self, values: Array) -> Array:
        return (values - self.mean) @ self.modes.T

    def values(self, weights: Array) -> Array:
        return self.mean + weights @ self.modes


def principal_modes(values: Array, most: int) -> Basis:
    """Proper orthogonal decomposition of (runs, points). There is always one mode, even if nothing varies."""
    mean = values.mean(axis=0)
    sizes, modes = np.linalg.svd(values - mean, full_matrices=False)[1:]
    count = int(np.clip((sizes > NEGLIGIBLE * sizes[0]).sum(), 1, most))
    return Basis(mean, _signed(modes[:count]))


def localised(basis: Basis) -> Basis:
    """The same span, turned by varimax so that each mode keeps to one region.

    A shock that is hard to predict then spoils neither the other side's values nor its intervals.
    """
    modes, turn = basis.modes, np.eye(len(basis.modes))
    for _ in range(30):
        turned = turn @ modes
        squares = turned**2
        left, _, right = np.linalg.svd((turned * (squares - squares.mean(axis=1, keepdims=True))) @ modes.T)
        turn = left @ right
    return Basis(basis.mean, _signed(turn @ modes))


def _signed(modes: Array) -> Array:
    """With the largest entry of each positive: the sign that LAPACK leaves is arbitrary."""
    peaks = np.take_along_axis(modes, abs(modes).argmax(axis=1, keepdims=True), axis=1)
    return np.asarray(modes * np.sign(peaks))


def held_out_moments(scalars: Scalars) -> tuple[Array, Array]:
    """The mean and variance of each run's weights, predicted without that run."""
    mean, lower, upper = scalars.held_out()
    return mean, ((upper - lower) / 3.92) ** 2
