"""Draws of a process, as smooth functions.

A draw is made jointly at some anchors, and kriged between them (the Nyström method). It is then stretched,
point by point, to the process's own variance, which makes up for what the anchors cannot see.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.arrays import Array
from lofty.gp.belief import tails

Draws = Callable[[Array], Array]
"""From (points, inputs) to (points, draws, outputs)."""
NUGGET = 1e-7
"""As a share of the mean variance. It keeps rounding out of the draws."""


@dataclass(frozen=True)
class Departures:
    """Of one output's draws from its mean."""

    whitener: Array
    normal: Array
    """(anchors, draws), with Student's tails."""
    nugget: float

    @classmethod
    def drawn(cls, covariance: Array, count: int, rng: np.random.Generator) -> Self:
        """`covariance` is that between the anchors."""
        strengths, axes = np.linalg.eigh(covariance)
        # A negative eigenvalue shows the size of the rounding.
        nugget = NUGGET * strengths.mean() + 10 * abs(min(strengths[0], 0)) + 1e-100
        whitener = (axes / np.sqrt(np.maximum(strengths, 0) + nugget)) @ axes.T
        # Each stream is read draw by draw, so the first of many is the same as one alone.
        shapes, sizes = rng.spawn(2)
        normal = shapes.normal(size=(count, len(covariance))) * tails((count, 1), sizes)
        return cls(whitener, normal.T, nugget)

    def __call__(self, cross: Array, variance: Array) -> Array:
        """(points, draws), from the (anchors, points) covariance and the points' own variance."""
        features = self.whitener @ cross
        seen = np.einsum("ap,ap->p", features, features)
        values: Array = np.sqrt((variance + self.nugget) / (seen + self.nugget))[:, None] * (
            features.T @ self.normal
        )
        return values
