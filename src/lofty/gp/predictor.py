"""What samplers and analyses may ask of a fitted model. Points are in the unit box."""

from typing import Protocol, runtime_checkable

import numpy as np

from lofty.arrays import Array, Indices
from lofty.gp.belief import Belief


class Predictor(Protocol):
    """A fitted model: a frozen dataclass of arrays, numbers, strings, tuples and more such dataclasses."""

    def mean(self, x: Array) -> Array:
        """(points, outputs)."""

    def std(self, x: Array) -> Array:
        """(points, outputs): the spread of what a new expensive run would return."""

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper ends, each (points, outputs), for a new expensive run. `mean` is their middle."""

    def gradient(self, x: Array) -> Array:
        """(points, outputs, inputs): the exact derivative of `mean`."""

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        """The joint posterior at the points, each at its level. By default that is the most expensive."""


@runtime_checkable
class HasDropout(Protocol):
    def dropout_samples(self, x: Array, passes: int, rng: np.random.Generator) -> Array:
        """(passes, points, outputs), in standardised outputs."""
