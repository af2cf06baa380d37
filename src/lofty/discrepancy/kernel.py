"""The prior covariance of the difference, under each of several draws of its hyperparameters.

    k(x, x') = sum over terms t of size_t^2 t(x) t(x')
             + sum over shapes s and envelopes e of size_se^2 e(x) e(x') s(x, x')

Arrays have the draws on their first axis. docs/model.md says what each part stands for.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import Values

SHAPES = ("flat", "smooth", "rough", "white")
"""A constant, a Gaussian kernel, a Matérn 3/2 kernel, and a run's noise."""
ENVELOPES = ("everywhere", "by the cheap value", "past onset 1", "past onset 2")
MOST_TERM, MOST_SHAPES = 1.5, np.array([4.0, 10.0, 4.0, 1.0])[:, None]
"""Sizes level off at these, in units of the output's spread."""
MOST_LOG_RATE = 3.0
SQUARE_FACTORS = np.array([-0.5, 3.0])[:, None, None]
"""On the squared distance r^2. Gaussian: exp(-r^2 / 2). Matérn 3/2: (1 + sqrt(3 r^2)) exp(-sqrt(3 r^2))."""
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
        bent = values.coordinates + kernel.hyper.bends[..., None] * values.folded
        self.scaled: Array = bent[:, None] * kernel.rates[..., None]
        """(draws, 2, coordinates, points)."""
        self.norms: Array = np.einsum("dscp,dscp->dsp", self.scaled, self.scaled)[:, :, None]
        self.axes: Array = np.concatenate([values.coordinates, values.folded])
        self.along: Array = kernel.directions @ self.axes
        self.past: Array = kernel.sharpness * (self.along - kernel.hyper.thresholds[..., None])
        onsets = ramp(self.past) / kernel.sharpness
        everywhere = np.ones_like(onsets[:, :1])
        relative = everywhere * values.relative
        self.envelopes: Array = np.concatenate([everywhere, relative, onsets], axis=1)
        """(draws, envelopes, points)."""

    @cached_property
    def as_rows(self) -> tuple[Array, Array, Array]:
        """All the kernel's constants go with these points: for the distances, the envelopes and the terms."""
        distances = np.concatenate([-2 * self.scaled, np.ones_like(self.norms), self.norms], axis=2)
        terms = self.kernel.term_variances[:, None] * self.values.terms.T
        return (
            (SQUARE_FACTORS * distances).mT,
            (self.kernel.variances[:, :3, :, None] * self.envelopes[:, None]).mT,
            terms.reshape(-1, terms.shape[2]),
        )

    @cached_property
    def variances(self) -> Array:
        """(draws, shapes, points)."""
        return self.kernel.variances @ self.envelopes**2

    def variance(self) -> Array:
        """(draws, points): the kernel's diagonal, without noise."""
        variance: Array = self.kernel.term_variances @ self.values.terms**2 + self.variances[:, :3].sum(1)
        return variance

    def noise(self) -> Array:
        return self.variances[:, 3]


class Pairs:
    """The kernel between two sets of points: (draws, a, b). It is quickest if `a` is the smaller."""

    def __init__(self, a: Points, b: Points) -> None:
        distances, envelopes, terms = a.as_rows
        squares = distances @ np.concatenate([b.scaled, b.norms, np.ones_like(b.norms)], axis=2)
        self.smooth: Array = np.exp(squares[:, 0])
        distance = np.sqrt(np.maximum(squares[:, 1], 1e-30))
        self.fall: Array = np.exp(-distance)
        distance += 1
        self.rough: Array = np.multiply(distance, self.fall, out=distance)
        self.heights: Array = envelopes @ b.envelopes[:, None]
        """(draws, 3, a, b): what multiplies the flat, the smooth and the rough shape."""
        self.covariance: Array = (terms @ b.values.terms).reshape(distance.shape)
        self.covariance += self.heights[:, 0]
        self.covariance += self.heights[:, 1] * self.smooth
        self.covariance += self.heights[:, 2] * self.rough


def ramp(past: Array) -> Array:
    """Exactly 0 before an onset, straight well after it, and twice differentiable between."""
    t = np.maximum(past + 1.5, 0.0)
    values: Array = t * t * t / (4 + t * t)
    return values


def ramp_slope(past: Array) -> Array:
    square = np.maximum(past + 1.5, 0.0) ** 2
    return np.asarray(square * (12 + square) / (4 + square) ** 2)
