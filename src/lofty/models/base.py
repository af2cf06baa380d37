"""What samplers and analyses may ask of a fitted model. Points are in the unit box."""

from typing import Protocol, runtime_checkable

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Runs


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
class HasCovariance(Protocol):
    def covariance(self, x: Array, output: int) -> tuple[Array, Array]:
        """The posterior covariance between the points, and the variance of a run's noise at each."""


@runtime_checkable
class HoldsOut(Protocol):
    def hold_out(self, runs: Runs, level: float) -> tuple[Array, Array, Array]:
        """For one output's training rows: the mean and interval of each, predicted without its run."""
