"""The prior covariance of the difference, under each of several draws of its hyperparameters.

    k(x, x') = sum over terms t of size_t^2 t(x) t(x')
             + sum over shapes s and envelopes e of size_se^2 e(x) e(x') s(x, x')

Arrays have the draws on their first axis. docs/model.md says what each part stands for.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from lofty.data.arrays import Array, Indices
from lofty.models.bayes.features import Values

SHAPES = ("flat", "smooth", "rough", "white")
"""A constant, a Gaussian kernel, a Matérn 3/2 kernel, and a run's noise."""
ENVELOPES = ("everywhere", "by the cheap value", "past onset 1", "past onset 2")
MOST_TERM, MOST_SHAPES = 1.5, np.array([4.0, 10.0, 4.0, 1.0])[:, None]
"""Sizes level off at these, in units of the output's spread."""
MOST_LOG_RATE = 3.0
REACH = 1.5
"""Long lengthscales leave little variation inside the box. The smooth variance makes up by this power."""


class Hyperparameters(NamedTuple):
    log_terms: Array
    """(draws, terms): sizes."""
    log_sizes: Array
    """(draws, shapes, envelopes)."""
    log_rates: Array
    """(draws, 2, coordinates): one over the lengthscales of the smooth and the rough shape."""
    bends: Array
    """(draws, coordinates)."""
    directions: Array
    """(draws, 2, 2 coordinates): of each onset, among the coordinates and their folded forms."""
    thresholds: Array
    log_sharpness: Array
    """(draws, 2): where along its direction each onset lies, and how suddenly it comes."""
    distrust: Array
    """(draws,): the log odds against expecting the source's shape."""
    log_slope_noise: Array
    """(draws, inputs): the error of given derivatives, as a share of their size."""

    def __call__(self, draws: Indices | slice) -> Self:
        return type(self)(*(part[draws] for part in self))


class Kernel:
    """The hyperparameters, in the forms that the covariance needs."""

    def __init__(self, hyper: Hyperparameters) -> None:
        self.hyper = hyper
        self.term_shares: Array = expit(hyper.log_terms - np.log(MOST_TERM))
        self.term_variances: Array = (MOST_TERM * self.term_shares) ** 2
        self.rates: Array = np.exp(np.minimum(hyper.log_rates, MOST_LOG_RATE))
        self.total_rate: Array = np.vecdot(self.rates[:, 0], self.rates[:, 0]) + 0.003
        self.size_shares: Array = expit(hyper.log_sizes - np.log(MOST_SHAPES))
        self.variances: Array = (MOST_SHAPES * self.size_shares) ** 2
        self.variances[:, 1] *= (1 + 1 / self.total_rate[:, None]) ** REACH
        # Through sinh, one coordinate often outweighs the rest, as the angle of attack does in a stall.
        pulls = np.sinh(hyper.directions)
        self.lengths: Array = np.sqrt(np.vecdot(pulls, pulls) + 0.01)[..., None]
        self.directions: Array = pulls / self.lengths
        self.sharpness: Array = np.exp(hyper.log_sharpness)[..., None]
        self.trust: Array = expit(-hyper.distrust)


class Points:
    """Some points, as the kernel of each draw sees them."""

    def __init__(self, kernel: Kernel, values: Values) -> None:
        self.kernel, self.values = kernel, values
        bent = values.coordinates + kernel.hyper.bends[:, None] * values.folded
        self.scaled: Array = bent[:, None] * kernel.rates[:, :, None]
        """(draws, 2, points, coordinates)."""
        self.axes: Array = np.concatenate([values.coordinates, values.folded], axis=1)
        self.along: Array = kernel.directions @ self.axes.T
        self.past: Array = kernel.sharpness * (self.along - kernel.hyper.thresholds[..., None])
        onsets = ramp(self.past) / kernel.sharpness
        everywhere = np.ones_like(onsets[:, :1])
        relative = everywhere * values.relative
        self.envelopes: Array = np.concatenate([everywhere, relative, onsets], axis=1)
        """(draws, envelopes, points)."""

    @cached_property
    def norms(self) -> Array:
        norms: Array = np.einsum("dspc,dspc->dsp", self.scaled, self.scaled)
        return norms

    @cached_property
    def variances(self) -> Array:
        """(draws, shapes, points)."""
        return self.kernel.variances @ self.envelopes**2

    def variance(self) -> Array:
        """(draws, points): the kernel's diagonal, without noise."""
        variance: Array = self.kernel.term_variances @ (self.values.terms**2).T + self.variances[:, :3].sum(1)
        return variance

    def noise(self) -> Array:
        return self.variances[:, 3]


class Pairs:
    """The kernel between two sets of points: (draws, a, b)."""

    def __init__(self, a: Points, b: Points) -> None:
        self.a, self.b = a, b
        squares = a.norms[..., None] + (b.norms[..., None, :] - 2 * a.scaled @ b.scaled.mT)
        # Gaussian: exp(-r^2 / 2). Matérn 3/2: (1 + sqrt(3) r) exp(-sqrt(3) r).
        self.smooth: Array = np.exp(-0.5 * squares[:, 0])
        distance = np.sqrt(3 * np.maximum(squares[:, 1], 1e-30))
        self.fall: Array = np.exp(-distance)
        self.rough: Array = (1 + distance) * self.fall
        self.heights: Array = a.envelopes.mT[:, None] @ (
            a.kernel.variances[:, :3, :, None] * b.envelopes[:, None]
        )
        """(draws, 3, a, b): what multiplies the flat, the smooth and the rough shape."""

    def covariance(self) -> Array:
        terms = self.a.values.terms @ (self.a.kernel.term_variances[..., None] * self.b.values.terms.T)
        total: Array = terms + self.heights[:, 0]
        total += self.heights[:, 1] * self.smooth
        total += self.heights[:, 2] * self.rough
        return total


def ramp(past: Array) -> Array:
    """Exactly 0 before an onset, straight well after it, and twice differentiable between."""
    t = np.maximum(past + 1.5, 0.0)
    values: Array = t * t * t / (4 + t * t)
    return values


def ramp_slope(past: Array) -> Array:
    square = np.maximum(past + 1.5, 0.0) ** 2
    return np.asarray(square * (12 + square) / (4 + square) ** 2)
