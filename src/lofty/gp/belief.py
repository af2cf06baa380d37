"""The joint posterior at some points: what samplers, searches and draws all work from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from lofty.arrays import Array, Indices

FREEDOM = 7
"""Errors follow Student's t, since the size of the error is itself known only from a few runs."""


def quantile(level: float) -> float:
    """The half-width of the interval that holds this share of the errors, in standard deviations."""
    return float(stdtrit(FREEDOM, 0.5 + level / 2) * np.sqrt(1 - 2 / FREEDOM))


def tails(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Factors that turn normal numbers into Student's, with the same variance."""
    return np.sqrt((FREEDOM - 2) / rng.chisquare(FREEDOM, shape))


_QUANTILES = stdtrit(FREEDOM, (np.arange(16) + 0.5) / 16)
_TYPICAL_ERRORS = _QUANTILES / _QUANTILES.std()


def mapped_std(function: Callable[[Array], Array], mean: Array, std: Array) -> Array:
    """The standard deviation of a rising function of a value, by quadrature."""
    values = function(mean + std * _TYPICAL_ERRORS.reshape(-1, *[1] * mean.ndim))
    spread: Array = np.sqrt(((values - values.mean(0)) ** 2).mean(0))
    return spread


@dataclass(frozen=True)
class Belief:
    """Each row is a point at a level. Outputs are independent."""

    mean: Array
    """(outputs, rows)."""
    covariance: Array
    """(outputs, rows, rows), of the response itself."""
    noise: Array
    """(outputs, rows): the variance that a run adds to that."""

    def of_runs(self) -> Array:
        """(outputs, rows, rows): the covariance of what runs at the rows would return."""
        return self.covariance + self.noise[..., None] * np.eye(self.noise.shape[1])

    def given(self, rows: Sequence[int] | Indices, values: Array | None = None) -> Self:
        """After runs at these rows. The covariance does not depend on their `values`, (rows, outputs)."""
        rows = np.asarray(rows, dtype=int)
        cross = self.covariance[:, rows]
        own = cross[:, :, rows]
        # Rounding is a share of the largest variance, and a constant output has none at all.
        least = 1e-10 * abs(self.covariance.diagonal(0, 1, 2)).max(1, keepdims=True) + np.finfo(float).tiny
        gains = np.linalg.solve(own + (self.noise[:, rows] + least)[..., None] * np.eye(len(rows)), cross)
        mean = (
            self.mean
            if values is None
            else self.mean + ((values.T - self.mean[:, rows])[:, None] @ gains)[:, 0]
        )
        return replace(self, mean=mean, covariance=self.covariance - cross.mT @ gains)

    def draws(self, count: int, rng: np.random.Generator, noisy: bool = False) -> Array:
        """(count, rows, outputs): joint draws of the response or, if `noisy`, of runs."""
        strengths, axes = np.linalg.eigh(self.of_runs() if noisy else self.covariance)
        normal = rng.normal(size=(*self.mean.shape, count))
        normal *= tails((len(normal), 1, count), rng)
        departures = (axes * np.sqrt(np.maximum(strengths, 0))[:, None]) @ normal
        return np.asarray(self.mean[..., None] + departures).T
