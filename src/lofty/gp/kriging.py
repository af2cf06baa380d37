"""Kriging of one output: exact on up to `MOST_CENTRES` rows, and sparse on more."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from lofty.arrays import Array, Indices, Mask
from lofty.gp.kernel import TREND_VARIANCE, Kernel, WeightedSum
from lofty.gp.left_out import leave_out
from lofty.gp.likelihood import Likelihood, Observations, prior
from lofty.gp.tuning import TRIAL_STEPS, tune
from lofty.gp.warp import Scaling

MOST_CENTRES = 1500
TUNING = ((300, 30), (1000, 2), (MOST_CENTRES, 3))
"""Rows and steps: hyperparameters are found on a subset, then polished on larger ones."""
BLOCK = 1000
OPTIMISM = 5.0
"""How much too small tuned variances are, for each tuned hyperparameter a row. Set on generated problems."""


@dataclass(frozen=True)
class Error:
    """What the runs leave unknown of a response at some points, without noise."""

    kernel: Kernel
    x: Array
    explained: Array
    """(points, centres): the whitened kernel."""
    stretch: Array
    """From the modelled values to the output's units, at each point."""
    below: "Error | None" = None
    loads: Array | float = 0.0
    """The error of the level below, and how much of it reaches this level at each point."""

    def variance(self) -> Array:
        unexplained = self.kernel.diagonal(self.x) - np.vecdot(self.explained, self.explained)
        own: Array = np.maximum(unexplained, 0.0) * self.stretch**2
        return own + self.loads**2 * self.below.variance() if self.below else own

    def covariance(self, other: "Error | None" = None) -> Array:
        """With the same response's error at other points or, by default, at the same ones."""
        other = other or self
        own: Array = self.kernel(self.x, other.x) - self.explained @ other.explained.T
        own *= self.stretch[:, None] * other.stretch
        if self.below:
            own = own + np.expand_dims(self.loads, 1) * other.loads * self.below.covariance(other.below)
        return own


@dataclass(frozen=True)
class Kriging:
    """Results are in the output's units. With a warped output, variances are taken to first order."""

    kernel: Kernel
    scaling: Scaling
    centres: Array
    weights: Array
    """(centres,). For the mean and its gradient there may be several rows, and as many results."""
    whitener: Array
    """The prior covariance that the data explains is the square of this times the kernel at the centres."""
    nugget: float
    caution: float
    """Widens variances, for hyperparameters that were tuned on the same rows."""
    exact: bool

    @property
    def noise(self) -> float:
        """The variance of the scatter of a run."""
        return float(self.caution * self.nugget * self.scaling.restore(np.zeros(1))[1][0] ** 2)

    def mean(self, x: Array) -> Array:
        return self.scaling.restore(self._sum(x))[0]

    def gradient(self, x: Array) -> Array:
        slope = self.scaling.restore(self._sum(x))[1]
        return self._sum.gradient(x) * slope[..., None]

    def error(self, x: Array) -> Error:
        cross = self.kernel(x, self.centres)
        stretch = self.scaling.restore(cross @ self.weights)[1] * np.sqrt(self.caution)
        return Error(self.kernel, x, cross @ self.whitener.T, stretch)

    def revised(self, x: Array, pulls: Array) -> "Kriging":
        """The model whose mean has moved by its error's covariance with the points `x`, times the `pulls`."""
        error = self.error(x)
        pulls = pulls * error.stretch * np.sqrt(self.caution)
        weights = np.r_[self.weights - pulls @ error.explained @ self.whitener, pulls]
        return replace(self, centres=np.vstack([self.centres, x]), weights=weights)

    def weights_for(self, changes: Array) -> Array:
        """The weights of means that differ from this one by `changes`, (means, centres), at the centres."""
        here = self.mean(self.centres)
        modelled = self.scaling.standardise(here + changes)[0] - self.scaling.standardise(here)[0]
        return np.asarray(self.weights + modelled @ self.whitener.T @ self.whitener)

    def left_out(self, run: Indices | None = None) -> tuple[Array, Array]:
        """Each centre's error and variance, when predicted without its run. By default each is a run."""
        run = np.arange(len(self.centres)) if run is None else run
        errors, variances = leave_out(self.whitener, self.weights, run)
        observed = self._sum(self.centres) + self.nugget * self.weights
        predicted, slope = self.scaling.restore(observed - errors)
        return self.scaling.restore(observed)[0] - predicted, self.caution * variances * slope**2

    @cached_property
    def _sum(self) -> WeightedSum:
        return WeightedSum(self.kernel, self.centres, self.weights)


def fit_kriging(
    x: Array,
    y: Array,
    *,
    trend: Mask | None = None,
    ignored: Mask | None = None,
    least_span: float = 0.0,
    scatter: Array | None = None,
    robust: bool = False,
    hasty: bool = False,
) -> Kriging:
    """Fit one output. A column of NaN is an input that these rows lack.

    `trend` marks inputs with a linear trend, and `ignored` those that have nothing but that. `least_span`
    says how far the output may vary, where the rows are too few to tell. `scatter` is each row's known
    standard deviation, or NaN. A `robust` fit may warp the output, and discounts wild rows. A `hasty` one
    takes a few steps from one start.
    """
    x, scatter = np.nan_to_num(x, nan=0.5), np.zeros(len(y)) if scatter is None else np.nan_to_num(scatter)
    varies = (np.ptp(x, axis=0) > 0) | (len(x) < 3)
    varies = varies if ignored is None else varies & ~ignored
    linear = np.zeros(x.shape[1]) if trend is None else TREND_VARIANCE * 12.0 * trend
    # One row may be off by its own size, but several equal ones are a constant.
    span = max(float(np.ptp(y)), least_span) or (abs(float(y[0])) or 1.0) * (1 if len(y) == 1 else 1e-9)
    scaling = Scaling(float(y.min()), span)
    order = np.random.default_rng(0).permutation(len(x))
    start = prior(x.shape[1], robust)[0] if hasty else None
    for size, steps in TUNING:
        rows = np.sort(order[:size])
        data = Observations(x[rows], y[rows], scaling, varies, linear, np.zeros(len(rows)), scatter[rows])
        fit, freedom = tune(data, robust, start, TRIAL_STEPS if hasty else steps)
        start = fit.vector
        if len(rows) == len(x):
            caution = 1 + OPTIMISM * freedom / len(x)
            return Kriging(fit.kernel, fit.scaling, x, fit.weights, fit.whitener, fit.noise, caution, True)
    return _sparse(fit, x, y, scatter)


def _sparse(fit: Likelihood, x: Array, y: Array, scatter: Array) -> Kriging:
    """Let every row speak through the subset that was tuned on (the FITC approximation)."""
    kernel, centres = fit.kernel, fit.data.x
    identity = np.eye(len(centres))

    def whiten(matrix: Array) -> Array:
        return np.asarray(lapack.dtrtri(np.linalg.cholesky(matrix), lower=1)[0])

    root = whiten(kernel(centres, centres) + 1e-12 * kernel.diagonal(centres).max() * identity)
    noise = fit.noise + fit.scaling.variances(y, scatter)
    precision, pull = identity.copy(), np.zeros(len(centres))
    for start in range(0, len(x), BLOCK):
        block = x[start : start + BLOCK]
        features = kernel(block, centres) @ root.T
        spread = np.sqrt(
            noise[start : start + BLOCK] + np.maximum(kernel.diagonal(block) - (features**2).sum(1), 0.0)
        )
        features /= spread[:, None]
        precision += features.T @ features
        pull += (fit.scaling.standardise(y[start : start + BLOCK])[0] / spread) @ features
    strengths, axes = np.linalg.eigh(precision)
    strengths, rotated = np.maximum(strengths, 1.0), axes.T @ root
    weights = (pull @ axes / strengths) @ rotated
    whitener = np.sqrt(1 - 1 / strengths)[:, None] * rotated
    return Kriging(kernel, fit.scaling, centres, weights, whitener, fit.noise, 1.0, False)
