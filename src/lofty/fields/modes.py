"""A few shapes that span a field's runs, and the scalar model of their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.gp.predictor import Predictor

NEGLIGIBLE = 1e-5
"""A mode this much smaller than the first is left out."""


class WeightsFit(NamedTuple):
    """A scalar model of some weights, and what it says of the last level's runs."""

    model: Predictor
    unit: Array
    """Their points, in the unit box."""
    held_mean: Array
    """(runs, weights): each run as predicted without it, as is `held_std`."""
    held_std: Array


FitWeights = Callable[[Sequence[Runs]], WeightsFit]


@dataclass(frozen=True)
class ModalBasis:
    mean: Array
    """(points,)."""
    modes: Array
    """(modes, points), orthonormal."""

    def weights(self, values: Array) -> Array:
        return (values - self.mean) @ self.modes.T

    def values(self, weights: Array) -> Array:
        return self.mean + weights @ self.modes


def principal_modes(values: Array, most: int) -> ModalBasis:
    """Proper orthogonal decomposition of (runs, points). There is always one mode, even if nothing varies."""
    mean = values.mean(axis=0)
    sizes, modes = np.linalg.svd(values - mean, full_matrices=False)[1:]
    count = int(np.clip((sizes > NEGLIGIBLE * sizes[0]).sum(), 1, most))
    return ModalBasis(mean, _signed(modes[:count]))


def localised(basis: ModalBasis) -> ModalBasis:
    """The same span, turned by varimax so that each mode keeps to one region.

    A shock that is hard to predict then spoils neither the other side's values nor its intervals.
    """
    modes = basis.modes
    turn = np.eye(len(basis.modes))
    for _ in range(30):
        turned = turn @ modes
        squares = turned**2
        left, _, right = np.linalg.svd((turned * (squares - squares.mean(axis=1, keepdims=True))) @ modes.T)
        turn = left @ right
    return ModalBasis(basis.mean, _signed(turn @ modes))


def _signed(modes: Array) -> Array:
    """With the largest entry of each positive: the sign that LAPACK leaves is arbitrary."""
    peaks = np.take_along_axis(modes, abs(modes).argmax(axis=1, keepdims=True), axis=1)
    return np.asarray(modes * np.sign(peaks))
