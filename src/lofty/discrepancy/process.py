"""The latent value of one output: a Gaussian process for each draw of the hyperparameters."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import UNSEEN, Features
from lofty.discrepancy.kernel import Hyperparameters, Pairs, Points
from lofty.discrepancy.likelihood import JITTER
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.prior import UNSEEN_TRUST
from lofty.discrepancy.units import Units


@dataclass(frozen=True)
class Process:
    features: Features
    units: Units
    hyper: Hyperparameters
    centres: Observations
    weights: Array
    """(draws, centres): the inverse covariance times the residuals."""
    whiteners: Array
    """(draws, centres, centres): the inverse covariance is the square of this."""
    outlier_noise: Array
    """(draws, centres). It is empty if the centres are only some of the rows."""

    @property
    def exact(self) -> bool:
        return bool(self.outlier_noise.size)

    def __getitem__(self, draws: Indices | slice) -> Self:
        parts = ("hyper", "weights", "whiteners", "outlier_noise")
        return replace(self, **{name: getattr(self, name)[draws] for name in parts})

    def at(self, x: Array, levels: Indices | None = None, cell_sizes: Array | None = None) -> "Conditioned":
        """`levels` may put a point at a cheap level, by its place in the co-kriging, and not at -1."""
        return Conditioned(self, Unconditioned(self.features, self.units, self.hyper, x, levels, cell_sizes))

    @cached_property
    def at_centres(self) -> "Unconditioned":
        return Unconditioned(
            self.features, self.units, self.hyper, self.centres.points, None, self.centres.cell_sizes
        )

    @cached_property
    def on_points(self) -> tuple[Array, Array]:
        """The weights and the whiteners, for the covariance with the centres' points."""
        return self.centres.spread_back(self.weights), self.centres.spread_back(self.whiteners)


class Unconditioned:
    """The process at some points, given the cheap runs alone. Arrays are (draws, points)."""

    def __init__(
        self,
        features: Features,
        units: Units,
        hyper: Hyperparameters,
        x: Array,
        levels: Indices | None = None,
        cell_sizes: Array | None = None,
    ) -> None:
        self.points = Points(hyper, features(x, cell_sizes))
        self.reading = self.points.basis.reading
        means = units.cheap(self.reading.means)
        slopes = units.cheap_slopes(self.reading)
        # No run has tested a cheap level beyond its range at the runs, so it keeps some trust there.
        unseen = (
            self.points.basis.families["unseen"]
            * (2 / UNSEEN)
            * features.cheap.spreads[:, None]
            * slopes[: len(features.cheap)]
        )
        distrust = 1 / max(len(unseen), 1) - hyper.weights[:, : len(unseen)]
        self.means: Array = hyper.weights @ means + UNSEEN_TRUST * distrust @ unseen
        self.loads: Array = hyper.loads[..., None] * slopes
        self.expensive = np.ones(len(x), dtype=bool) if levels is None else levels < 0
        self._cheap_noise: Array | float = 0.0
        if levels is not None and not self.expensive.all():
            cheap = features.cheap.among(self.reading, levels)
            self.means = np.where(self.expensive, self.means, cheap.means)
            self.loads = np.where(
                self.expensive, self.loads, np.pad(cheap.loads, [(0, len(slopes) - len(cheap.loads)), (0, 0)])
            )
            self._cheap_noise = cheap.noise

    @cached_property
    def noise(self) -> Array:
        return np.where(self.expensive, self.points.noise() + JITTER, self._cheap_noise)

    def covariance(self, other: Self, weights: Array) -> Array:
        """The weighted mean over the draws. They go one at a time, so that the work stays in cache."""
        pairs = zip(weights, self.points.each, other.points.each, strict=True)
        total: Array = reduce(add, (weight * Pairs(a, b).covariance[0] for weight, a, b in pairs))
        total = total * np.outer(self.expensive, other.expensive)
        for at, errors in enumerate(self.reading.covariances(other.reading)):
            total += ((self.loads[:, at].T * weights) @ other.loads[:, at]) * errors
        return total

    def paired(self, other: Self) -> Array:
        """The covariance of each point with its counterpart."""
        total = self.points.paired(other.points)
        for at, errors in enumerate(self.reading.paired(other.reading)):
            total = total + self.loads[:, at] * other.loads[:, at] * errors
        return total


class Cross:
    """The prior covariance between points at the expensive level and some others, under each draw."""

    def __init__(self, a: Unconditioned, b: Unconditioned) -> None:
        self._a = a
        self._b = b
        self._pairs = Pairs(a.points, b.points)
        self._errors = a.reading.covariances(b.reading)

    def covariance(self) -> Array:
        """(draws, a, b)."""
        total = self._expensive(self._pairs.covariance)
        for at, errors in enumerate(self._errors):
            total = total + self._a.loads[:, at, :, None] * errors * self._b.loads[:, at, None]
        return total

    def summed(self, weights: Array) -> Array:
        """As `Pairs.summed`."""
        total = self._expensive(self._pairs.summed(weights))
        for at, errors in enumerate(self._errors):
            total = total + ((weights * self._a.loads[:, at]) @ errors) * self._b.loads[:, at]
        return total

    def _expensive(self, discrepancy: Array) -> Array:
        return discrepancy if self._b.expensive.all() else discrepancy * self._b.expensive


class Conditioned:
    """The same, given the expensive runs too (Rasmussen and Williams, Algorithm 2.1)."""

    def __init__(self, process: Process, prior: Unconditioned) -> None:
        self.prior = prior
        weights, self._whiteners = process.on_points
        self._cross = Cross(process.at_centres, prior)
        self.means: Array = prior.means + self._cross.summed(weights)

    @property
    def noise(self) -> Array:
        return self.prior.noise

    def covariance(self, other: Self, weights: Array) -> Array:
        rows = self.explained.shape[0] * self.explained.shape[1]
        mine = (weights[:, None, None] * self.explained).reshape(rows, self.means.shape[1])
        theirs = other.explained.reshape(rows, other.means.shape[1])
        return self.prior.covariance(other.prior, weights) - mine.T @ theirs

    def paired(self, other: Self) -> Array:
        explained: Array = np.einsum("drp,drp->dp", self.explained, other.explained)
        return self.prior.paired(other.prior) - explained

    @cached_property
    def explained(self) -> Array:
        return self._whiteners @ self._cross.covariance()
