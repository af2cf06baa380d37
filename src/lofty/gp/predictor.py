"""What may be asked of a fitted model. Points are in the unit box."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.gp.belief import Belief
from lofty.gp.draws import Draws

PREDICTED = -1
"""In place of a level: what the model predicts. That is the last level or, of meshes, zero cell size."""


@dataclass(frozen=True)
class Diagnostics:
    """What a fit has learnt of one output, besides its values."""

    campaigns: dict[int, float] = field(default_factory=dict)
    """For each earlier campaign that has the output, by its place: its share in the prior mean."""
    order: float = np.nan
    """Of convergence with the cell size."""
    erratic: float = np.nan
    """The part of a mesh's error that does not follow that order, over the part that does."""


class Predictor(Protocol):
    """A fitted model: a frozen dataclass of arrays, numbers, strings, tuples and more such dataclasses.

    With `noise`, an answer is about a new expensive run. Without, it is about the true value.
    """

    def mean(self, x: Array) -> Array:
        """(points, outputs)."""

    def gradient(self, x: Array) -> Array:
        """(points, outputs, inputs): the exact derivative of `mean`."""

    def std(self, x: Array, noise: bool = True) -> Array:
        """(points, outputs)."""

    def estimate(self, x: Array, level: float, noise: bool = True) -> tuple[Array, Array, Array]:
        """`mean`, and the lower and upper ends of an interval."""

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        """The joint posterior at the points, each at its level. By default that is `PREDICTED`."""

    def sample(self, x: Array, count: int, rng: np.random.Generator, noise: bool = True) -> Array:
        """(count, points, outputs): joint draws at the points."""

    def draws(self, count: int, rng: np.random.Generator, anchors: Array) -> Draws:
        """Draws of the true value, as functions. The `anchors` are points that are spread over the space."""

    def select(self, columns: Sequence[int]) -> "Predictor":
        """The same fit, for these outputs alone."""

    def level(self, index: int) -> "Predictor | None":
        """The fit's own model of a cheap level, if it has one for every output."""

    def left_out(self, runs: Runs, seed: int, quick: bool) -> Array | None:
        """(3, rows, outputs): `estimate` at 95 % for each expensive row, without the rows of its run.

        None if that takes a fit for each fold.
        """

    def outliers(self, level: int, runs: Runs) -> Mask:
        """(rows, outputs): the values of this level that are discounted."""

    def derivative_factors(self, level: int, inputs: int) -> Array:
        """(outputs, inputs): NaN, or the factor that derivatives lack, which contradict the values."""

    def diagnostics(self, output: int) -> Diagnostics: ...

    def at_cell_size(self, size: float) -> "Predictor":
        """The same fit, for a mesh of this cell size in place of 0."""


@runtime_checkable
class HasDropout(Protocol):
    def dropout_samples(self, x: Array, passes: int, rng: np.random.Generator) -> Array:
        """(passes, points, outputs), in standardised outputs."""
