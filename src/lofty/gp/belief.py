"""The joint posterior at some points: what samplers, searches and draws all work from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from lofty.arrays import Array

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

    def draws(self, count: int, rng: np.random.Generator, noisy: bool = False) -> Array:
        """(count, rows, outputs): joint draws of the response or, if `noisy`, of runs."""
        strengths, axes = np.linalg.eigh(self.of_runs() if noisy else self.covariance)
        normal = rng.normal(size=(*self.mean.shape, count))
        normal *= tails((len(normal), 1, count), rng)
        departures = (axes * np.sqrt(np.maximum(strengths, 0))[:, None]) @ normal
        return np.asarray(self.mean[..., None] + departures).T
