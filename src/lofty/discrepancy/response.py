"""One output's posterior: Student's t for its latent value, with the moments of the draws' mixture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from lofty.arrays import Array, Indices
from lofty.discrepancy.discretisation import Meshes
from lofty.discrepancy.observations import Mirror
from lofty.discrepancy.process import Process
from lofty.discrepancy.sampler import Particles
from lofty.discrepancy.scatter import Scatter
from lofty.discrepancy.transform import Transform
from lofty.discrepancy.units import Units
from lofty.gp.belief import Belief, mapped_std, quantile
from lofty.gp.cokriging import Cokriging
from lofty.gp.draws import Departures

EXPENSIVE, UNUSED = -1, -2
_AS_GIVEN = Units(Transform(), 0.0, 1.0, np.empty(0), np.empty(0))


class Gaussians(Protocol):
    """A process at some points, under each draw of its hyperparameters. Arrays are (draws, points)."""

    @property
    def means(self) -> Array: ...
    @property
    def noise(self) -> Array: ...
    def paired(self, other: Any) -> Array:
        """The covariance of each point with its counterpart among the other points."""

    def covariance(self, other: Any, weights: Array) -> Array:
        """(these points, the others): its weighted mean over the draws."""


@dataclass(frozen=True)
class Mirrored:
    """The mean of a process at some points and, times the parity, at their mirror images."""

    own: Gaussians
    image: Gaussians
    parity: float

    @cached_property
    def means(self) -> Array:
        return (self.own.means + self.parity * self.image.means) / 2

    @property
    def noise(self) -> Array:
        return (self.own.noise + self.image.noise) / 2

    def paired(self, other: Self) -> Array:
        return self._averaged(other, lambda a, b: a.paired(b))

    def covariance(self, other: Self, weights: Array) -> Array:
        return self._averaged(other, lambda a, b: a.covariance(b, weights))

    def _averaged(self, other: Self, between: Callable[[Gaussians, Gaussians], Array]) -> Array:
        own, image = (
            between(a, other.own) + self.parity * between(a, other.image) for a in (self.own, self.image)
        )
        return (own + self.parity * image) / 4


@dataclass(frozen=True)
class Response:
    process: Process | Cokriging
    """A co-kriging stands for its last level, as in `hk`."""
    places: Indices
    """For each level of the data: its place in the co-kriging, `EXPENSIVE` or `UNUSED`."""
    mirror: Mirror | None
    scatter: Scatter | None
    mean_weights: Array
    """Of the first few draws, which give the mean."""
    weights: Array
    """Of every draw, in the covariance."""
    outliers: Array
    """(outliers, inputs + 1): the points and values of the expensive level's."""
    derivative_factors: Array
    particles: Particles | None = None
    """The draws as the sampler holds them, from which cross-validation starts."""
    meshes: Meshes | None = None
    campaigns: tuple[int, ...] = ()
    """The data's earlier campaigns that have this output."""

    @property
    def cheap(self) -> Cokriging:
        return self.process if isinstance(self.process, Cokriging) else self.process.features.cheap

    @property
    def fitted(self) -> Cokriging:
        """Every kriging in it."""
        return self.process if isinstance(self.process, Cokriging) else self.process.features.sources.fitted

    @property
    def units(self) -> Units:
        return _AS_GIVEN if isinstance(self.process, Cokriging) else self.process.units

    def mean(self, x: Array) -> Array:
        return self.units.restore(self._mean(self._at(self._for_mean, x)))

    def std(self, x: Array, noise: bool) -> Array:
        mean, variance = self._moments(x, self._at(self.process, x), noise)
        if not self.units.transform:
            return self.units.spread * np.sqrt(variance)
        return mapped_std(self.units.restore, mean, np.sqrt(variance))

    def estimate(self, x: Array, level: float, noise: bool) -> Array:
        """(3, points): the mean, and the ends of the interval."""
        mean, variance = self._moments(x, self._at(self.process, x), noise)
        half = quantile(level) * np.sqrt(variance)
        return self.units.restore(np.stack([mean, mean - half, mean + half]))

    def belief(self, x: Array, levels: Indices | None) -> Belief:
        """In the output's units, to first order in the transform."""
        places = np.full(len(x), EXPENSIVE) if levels is None else self.places[levels]
        expensive = places < 0
        latent = self._latent_belief(x, np.maximum(places, EXPENSIVE), levels)
        mean = np.where(expensive, self.units.restore(latent.mean), latent.mean)
        slopes = np.where(expensive, 1 / self.units.latent(mean)[1], 1.0)
        # A run at a level that is not used would teach nothing.
        used = slopes * (places != UNUSED)
        return Belief(mean, latent.covariance * used * used.T, latent.noise * slopes**2)

    def sample(self, x: Array, count: int, rng: np.random.Generator, noise: bool) -> Array:
        latent = self._latent_belief(x, np.full(len(x), EXPENSIVE))
        return self.units.restore(latent.draws(count, rng, noise)[..., 0])

    def draws(self, count: int, rng: np.random.Generator, anchors: Array) -> Callable[[Array], Array]:
        """A function from (points, inputs) to (points, draws)."""
        at_anchors = self._at(self.process, anchors)
        departures = Departures.drawn(self._covariance(at_anchors, at_anchors), count, rng)

        def values(x: Array) -> Array:
            here = self._at(self.process, x)
            mean, variance = self._moments(x, here, noise=False)
            return self.units.restore(
                mean[:, None] + departures(self._covariance(at_anchors, here), variance)
            )

        return values

    def _at(
        self,
        process: Process | Cokriging,
        x: Array,
        places: Indices | None = None,
        levels: Indices | None = None,
    ) -> Gaussians:
        sizes = self.meshes.at(levels, len(x)) if self.meshes else None
        own = process.at(x, places, sizes)
        return (
            Mirrored(own, process.at(self.mirror(x), places, sizes), self.mirror.parity)
            if self.mirror
            else own
        )

    def _mean(self, at: Gaussians) -> Array:
        return self.mean_weights @ at.means[: len(self.mean_weights)]

    def _moments(self, x: Array, at: Gaussians, noise: bool) -> tuple[Array, Array]:
        mean = self._mean(at)
        variance = self.weights @ (np.maximum(at.paired(at), 0.0) + (at.means - mean) ** 2)
        return mean, variance + self.weights @ at.noise + self._scatter(x, mean) if noise else variance

    def _covariance(self, a: Gaussians, b: Gaussians) -> Array:
        between = ((a.means - self._mean(a)).T * self.weights) @ (b.means - self._mean(b))
        return a.covariance(b, self.weights) + between

    def _latent_belief(self, x: Array, places: Indices, levels: Indices | None = None) -> Belief:
        at = self._at(self.process, x, places, levels)
        mean = self._mean(at)
        noise = self.weights @ at.noise + np.where(places == EXPENSIVE, self._scatter(x, mean), 0.0)
        return Belief(mean[None], self._covariance(at, at)[None], noise[None])

    def _scatter(self, x: Array, mean: Array) -> Array | float:
        if self.scatter is None:
            return 0.0
        variance = self.scatter.variance(x)
        if self.mirror:
            variance = (variance + self.scatter.variance(self.mirror(x))) / 2
        return variance * self.units.latent(self.units.restore(mean))[1] ** 2

    @cached_property
    def _for_mean(self) -> Process | Cokriging:
        return self.process if isinstance(self.process, Cokriging) else self.process[: len(self.mean_weights)]
