"""Kriging of one output: exact on up to `MOST_CENTRES` rows, and sparse on more."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.gp.complex_step import complex_step
from lofty.gp.kernel import TREND_VARIANCE, Kernel, Points
from lofty.gp.left_out import leave_out
from lofty.gp.likelihood import Likelihood, Observations, prior
from lofty.gp.spacing import uncrowded
from lofty.gp.sparse import Block, condition_sparsely
from lofty.gp.tuning import TRIAL_STEPS, tune, without_output_warp
from lofty.gp.warp import Scaling

MOST_CENTRES = 1500
TUNING = ((300, 30), (1000, 2), (MOST_CENTRES, 3))
"""Rows and steps: hyperparameters are found on a subset, then polished on larger ones."""
BLOCK = 1000
OPTIMISM = 5.0
"""How much too small tuned variances are, for each tuned hyperparameter a row. Set on generated problems."""


@dataclass(frozen=True)
class Kriging:
    """Results are in the output's units. With a warped output, variances are taken to first order."""

    kernel: Kernel
    scaling: Scaling
    centres: Array
    weights: Array
    whitener: Array
    """The prior covariance that the data explains is the square of this times the kernel at the centres."""
    nugget: float
    caution: float
    """Widens variances, for hyperparameters that were tuned on the same rows."""
    exact: bool
    targets: Array = field(default_factory=lambda: np.empty(0))
    """The modelled values at the centres. A network's stored correction may lack them, and needs none."""

    @cached_property
    def at_centres(self) -> Points:
        return self.kernel.at(self.centres)

    @cached_property
    def noise(self) -> float:
        """The variance of the scatter of a run."""
        return float(self.caution * self.nugget * self.scaling.restore(np.zeros(1))[1][0] ** 2)

    @cached_property
    def usual_error(self) -> float:
        """Roughly, the standard deviation between the centres, before the output's warp is undone."""
        variances = leave_out(self.whitener, self.weights)[1] if self.exact else self.nugget
        return float(np.sqrt(np.median(variances)))

    def at(self, x: Array) -> "Prediction":
        return Prediction(self, x)

    def mean(self, x: Array) -> Array:
        return self.at(x).mean

    def gradient(self, x: Array) -> Array:
        return complex_step(self.mean, x)

    def interpolating(self, values: Array) -> Array:
        """Weights on the kernel at the centres, for functions that take these (functions, centres) values."""
        return values @ self.whitener.T @ self.whitener

    def residuals(self) -> Array:
        """The values at the centres, less the mean there."""
        return self.scaling.restore(self.targets)[0] - self.mean(self.centres)

    def left_out(self, run: Indices | None = None) -> tuple[Array, Array]:
        """Each centre's error and variance, when predicted without its run. By default each is a run."""
        errors, variances = leave_out(self.whitener, self.weights, run)
        predicted, slope = self.scaling.restore(self.targets - errors)
        return self.scaling.restore(self.targets)[0] - predicted, self.caution * variances * slope**2


class Prediction:
    """The posterior of a response at some points, without noise."""

    def __init__(self, kriging: Kriging, x: Array) -> None:
        self.kriging = kriging
        self._points = kriging.kernel.at(x)
        self.cross = kriging.kernel.between(kriging.at_centres, self._points)
        self.modelled = kriging.weights @ self.cross
        self.mean, slope = kriging.scaling.restore(self.modelled)
        self._stretch = slope * np.sqrt(kriging.caution)

    @property
    def usual_errors(self) -> Array:
        """`Kriging.usual_error` in the output's units. It costs far less than the variance at each point."""
        errors: Array = self.kriging.usual_error * self._stretch
        return errors

    def covariance(self, other: "Prediction") -> Array:
        """(these points, the other's). It is quickest if these are the fewer, or are used again."""
        unexplained = self.kriging.kernel.between(self._points, other._points) - self._solved @ other.cross
        values: Array = unexplained * self._stretch[:, None] * other._stretch
        return values

    def paired(self, other: "Prediction") -> Array:
        """The diagonal of `covariance`."""
        explained: Array = np.einsum("cp,cp->p", self._whitened, other._whitened)
        prior = self.kriging.kernel.paired(self._points, other._points)
        values: Array = (prior - explained) * self._stretch * other._stretch
        return values

    @cached_property
    def _whitened(self) -> Array:
        return self.kriging.whitener @ self.cross

    @cached_property
    def _solved(self) -> Array:
        return self._whitened.T @ self.kriging.whitener


def fit_kriging(
    x: Array,
    y: Array,
    *,
    trend: Mask | None = None,
    ignored: Mask | None = None,
    least_span: float = 0.0,
    scatter: Array | None = None,
    warped: bool = False,
) -> Kriging:
    """Fit one output. A column of NaN is an input that these rows lack.

    `trend` marks inputs with a linear trend, and `ignored` those that have nothing but that. `least_span`
    says how far the output may vary, where the rows are too few to tell. `scatter` is each row's known
    standard deviation, or NaN. A `warped` fit may warp the output.
    """
    x, scatter = np.nan_to_num(x, nan=0.5), np.zeros(len(y)) if scatter is None else np.nan_to_num(scatter)
    varies = (np.ptp(x, axis=0) > 0) | (len(x) < 3)
    varies = varies if ignored is None else varies & ~ignored
    linear = np.zeros(x.shape[1]) if trend is None else TREND_VARIANCE * 12.0 * trend
    # One row may be off by its own size, but several equal ones are a constant.
    span = max(float(np.ptp(y)), least_span) or (abs(float(y[0])) or 1.0) * (1 if len(y) == 1 else 1e-9)
    scaling = Scaling(float(y.min()), span)
    # A crowd of rows in one corner would tune the kernel to that corner.
    order = np.random.default_rng(0).permutation(uncrowded(x))
    start = None

    def observations(rows: Indices) -> Observations:
        rows = np.sort(rows)
        return Observations(x[rows], y[rows], scaling, varies, linear, scatter[rows])

    if len(y) < 3:  # Two rows that happen to agree would tune the variance to nothing.
        return _exact(Likelihood(observations(order), prior(x.shape[1], warped)[0]), freedom=0.0)
    for size, steps in TUNING:
        fit, freedom = tune(observations(order[:size]), warped, start, steps)
        if warped:
            # The likelihood favours a steep warp where many values are equal, as wave drag is before its
            # onset. So the warp must also predict better than none.
            plain = without_output_warp(fit, min(steps, TRIAL_STEPS))
            if plain[0].left_out_error() < fit.left_out_error():
                fit, freedom = plain
                warped = False
        start = fit.vector
        if size >= len(order):
            break
    if len(fit.weights) < (centres := min(len(x), TUNING[-1][0])):
        rest = np.setdiff1d(np.arange(len(x)), order)
        fit = Likelihood(observations(np.r_[order, rest][:centres]), fit.vector)
    return _sparse(fit, x, y, scatter) if centres < len(x) else _exact(fit, freedom)


def _exact(fit: Likelihood, freedom: float) -> Kriging:
    x = fit.data.x
    caution = 1 + OPTIMISM * freedom / len(x)
    return Kriging(
        fit.kernel, fit.scaling, x, fit.weights, fit.whitener, fit.noise, caution, True, fit.targets
    )


def _sparse(fit: Likelihood, x: Array, y: Array, scatter: Array) -> Kriging:
    """Every row speaks through the subset that was tuned on."""
    kernel = fit.kernel
    centres = fit.data.x
    at_centres = kernel.at(centres)
    noise = fit.noise + fit.scaling.variances(y, scatter)
    target = fit.scaling.standardise(y)[0]

    def block(rows: Indices) -> Block:
        points = kernel.at(x[rows])
        cross = kernel.between(points, at_centres)
        return Block(cross, kernel.paired(points, points), noise[rows], target[rows])

    blocks = map(block, np.array_split(np.arange(len(x)), len(x) // BLOCK + 1))
    weights, whitener = condition_sparsely(kernel.between(at_centres, at_centres), blocks)
    return Kriging(kernel, fit.scaling, centres, weights, whitener, fit.noise, 1.0, False, fit.targets)
