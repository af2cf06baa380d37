"""What samplers and analyses may ask of a fitted model. Points are in the unit box."""

from typing import Protocol, runtime_checkable

import numpy as np

from lofty.data.arrays import Array, Indices


class Predictor(Protocol):
    """A fitted model: a frozen dataclass of arrays, numbers, strings, tuples and more such dataclasses."""

    def mean(self, x: Array) -> Array:
        """(points, outputs)."""

    def std(self, x: Array) -> Array:
        """(points, outputs): the spread of what a new expensive run would return."""

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper ends, each (points, outputs), for what a new expensive run would return."""

    def gradient(self, x: Array) -> Array:
        """(points, outputs, inputs): the exact derivative of `mean`."""


@runtime_checkable
class HasDropout(Protocol):
    def dropout_samples(self, x: Array, passes: int, rng: np.random.Generator) -> Array:
        """(passes, points, outputs), in standardised outputs."""


@runtime_checkable
class GaussianOutput(Protocol):
    """One output of a model that is built of Gaussian processes."""

    def covariance(self, x: Array) -> tuple[Array, Array]:
        """The posterior covariance between the points, and the variance of a run's noise at each."""

    def left_out(self, run: Indices) -> tuple[Array, Array] | None:
        """Each training row's error and variance when predicted without its run, if known in closed form."""
