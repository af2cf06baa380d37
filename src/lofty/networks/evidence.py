"""What the expensive runs say of a source network: its scale, whether it helps, and how wrong a fit may be.

One output is modelled as a constant, plus a slope times the source, plus a linear, a smooth and a rough
function of the inputs, plus noise. The sizes of those parts are averaged over, by their evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp, softmax, stdtrit

from lofty.arrays import Array
from lofty.gp.kernel import matern, squared_distances
from lofty.networks.layers import Network

_FREE_CONSTANT = 1e4
_LENGTHSCALES = (2.0, 0.6, 0.15)
# The standard deviation of each part, relative to the whole: slope, linear, the three lengthscales, noise.
_SMALLEST = np.array([0.1, 0.05, 0.02, 0.003, 0.001, 0.001])
_LARGEST = np.array([30.0, 2.0, 3.0, 1.0, 1.0, 1.0])
_AMPLITUDES = np.geomspace(1e-4, 10, 40)
_LOG_PRIOR = -0.5 * (np.log(_AMPLITUDES / 0.3) / 1.2) ** 2
_ALIKE_ODDS = 1.0
_MOST_WEIGHED = 80
_MOST_KEPT = 600


@dataclass(frozen=True)
class Evidence:
    """The posterior of one output. `source` is always the source's standardised prediction at `x`."""

    x: Array
    source: Array
    variances: Array
    """Of each part, in units of `unit` squared."""
    whitener: Array
    """The inverse Cholesky factor of the runs' covariance."""
    weights: Array
    """The inverse covariance times the residuals."""
    shift: float
    unit: float
    prior_slope: float
    log_evidence: float

    @property
    def slope(self) -> float:
        """The output's change, in the user's units, for a change of 1 in the standardised source."""
        return self.prior_slope + self.unit * float(self.variances[0] * self.source @ self.weights)

    def squared_error(self, x: Array, source: Array, predicted: Array) -> Array:
        """The expected squared difference between a prediction and a new expensive run."""
        kernels = _kernels(x, source, self.x, self.source)
        between = _FREE_CONSTANT + np.moveaxis(kernels, 0, -1) @ self.variances[:-1]
        own = self.variances[0] * source**2 + self.variances[1] * np.mean((2 * x - 1) ** 2, axis=1)
        explained = np.sum((between @ self.whitener.T) ** 2, axis=1)
        variance = np.maximum(_FREE_CONSTANT + own + self.variances[2:-1].sum() - explained, 0)
        mean = self.shift + self.prior_slope * source + self.unit * between @ self.weights
        squares: Array = self.unit**2 * (variance + self.variances[-1]) + (predicted - mean) ** 2
        return squares

    @property
    def left_out_error(self) -> float:
        """The RMSE of the runs, each predicted from the others."""
        return self.unit * float(np.sqrt(np.mean((self.weights / np.sum(self.whitener**2, axis=0)) ** 2)))

    def quantile(self, level: float) -> float:
        """Student's t: the sizes of the parts are themselves known only from these runs."""
        return float(stdtrit(max(len(self.x) - 1, 2), (1 + level) / 2))


def _weigh(x: Array, y: Array, source: Array, prior_slope: float, unit: float) -> Evidence:
    """`unit` is the size of the output's variation; evidences with the same unit can be compared."""
    kept = np.random.default_rng(0).permutation(len(x))[:_MOST_KEPT]
    x = x[kept]
    residuals = (y - prior_slope * source)[kept]
    source = source[kept]
    shift = float(residuals.mean())
    residuals = (residuals - shift) / unit
    parts = np.concatenate([_kernels(x, source, x, source), np.eye(len(x))[None]])
    some = slice(_MOST_WEIGHED)
    variances, log_evidence = _averaged(parts[:, some, some], residuals[some])
    variances[-1] += 1e-12 * _FREE_CONSTANT  # or a constant output cannot be factorised
    factor = np.linalg.cholesky(_FREE_CONSTANT + np.tensordot(variances, parts, 1))
    whitener = solve_triangular(factor, np.eye(len(x)), lower=True)
    weights = whitener.T @ (whitener @ residuals)
    return Evidence(x, source, variances, whitener, weights, shift, unit, prior_slope, log_evidence)


def _kernels(a: Array, source_a: Array, b: Array, source_b: Array) -> Array:
    inputs = a.shape[1]
    linear = (2 * a - 1) @ (2 * b - 1).T / inputs
    squares = squared_distances(a, b) / inputs
    return np.stack(
        [source_a[:, None] * source_b, linear, *(matern(squares / length**2) for length in _LENGTHSCALES)]
    )


@cache
def _mixes() -> Array:
    """Draws from the prior on the parts' variances."""
    draws = np.random.default_rng(0).random((256, len(_SMALLEST)))
    return np.asarray((_SMALLEST * (_LARGEST / _SMALLEST) ** draws) ** 2)


def _averaged(parts: Array, residuals: Array) -> tuple[Array, float]:
    """The posterior mean of the parts' variances, and the log evidence, up to a constant."""
    # Differences from the first run do not depend on the unknown constant.
    parts = parts[:, 1:, 1:] - parts[:, :1, 1:] - parts[:, 1:, :1] + parts[:, :1, :1]
    differences = residuals[1:] - residuals[0]
    count = len(differences)
    # The last row of this bordered factor is the whitened data: one batched call, and no solve.
    bordered = np.full((len(_mixes()), count + 1, count + 1), 1e30)
    bordered[:, :-1, :-1] = np.tensordot(_mixes(), parts, 1)
    bordered[:, -1, :-1] = differences
    factors = np.linalg.cholesky(bordered)
    misfit = np.sum(factors[:, -1, :-1] ** 2, axis=1)
    volume = np.log(np.diagonal(factors, axis1=1, axis2=2)[:, :-1]).sum(axis=1)
    joint = _LOG_PRIOR - count * np.log(_AMPLITUDES) - volume[:, None] - misfit[:, None] / _AMPLITUDES**2 / 2
    return softmax(joint) @ _AMPLITUDES**2 @ _mixes(), float(logsumexp(joint))


def weigh_source(x: Array, y: Array, source: Network | None, column: int, unit: float) -> Evidence:
    """Given a source, the likelier of two hypotheses: it has the output's own scale, or any scale at all."""
    if source is None:
        return _weigh(x, y, np.zeros(len(x)), 0.0, unit)
    predicted = source.standardised(x)[:, column]
    alike, free = (_weigh(x, y, predicted, slope, unit) for slope in (float(source.scale[column]), 0.0))
    return alike if alike.log_evidence + _ALIKE_ODDS > free.log_evidence else free


def typical_size(y: Array, cheap_spreads: Sequence[float]) -> float:
    """How much an output varies. One or two runs cannot say, so the cheap levels do."""
    spread = max([float(y.std()), *(cheap_spreads if len(y) < 3 else [])])
    return spread or float(abs(y[0])) or 1.0
