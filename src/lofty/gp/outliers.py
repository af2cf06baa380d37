"""The outlier model of every level: a few rows have a gross error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.gp.belief import FREEDOM
from lofty.gp.kriging import Kriging

PROBABILITY = 1e-4
"""It is low, since a real stall or shock that is taken for an outlier does more harm than the reverse."""
SIZE = 2.0
"""Of a gross error, in units of the output's spread."""
MISFIT, CHEAP_MISFIT = 0.2, 0.07
"""Under one set of hyperparameters, a sharp feature may be missed by this share of the response there.
A cheap level is judged more strictly, since an expensive run can still show that its outlier is real."""


def robust_spread(y: Array) -> float:
    """The root mean square about the median, with the largest tenth held to twice the next (winsorised)."""
    off = np.sort(abs(y - np.median(y)))
    most = 2 * off[-1 - (len(y) + 5) // 10]
    return float(np.sqrt(np.mean(np.minimum(off, most or np.inf) ** 2)))


@dataclass(frozen=True)
class Outliers:
    rows: Array
    """(outliers, inputs + 1): the point and the value."""
    gaps: Array
    """The distance to the nearest other run."""
    excess: Array
    """The value less what the other runs predict."""


def gross_variance(value: Array) -> Array:
    """Of a gross error. A misplaced decimal point makes one as large as the value that it gives."""
    return SIZE**2 + value**2


def log_odds(errors: Array, variances: Array, predicted: Array, misfit: float = MISFIT) -> Array:
    """That rows are outliers, from how the others predict them. Values are standardised."""
    variances = variances + misfit**2 * (1 + predicted**2)
    # An ordinary miss follows Student's t, whose density at 0 is 0.385, and whose median square is 0.5.
    usual = np.log(0.385 / np.sqrt(variances)) - (FREEDOM + 1) / 2 * np.log1p(errors**2 / variances / FREEDOM)
    gross = gross_variance(predicted + errors)
    return np.asarray(np.log(PROBABILITY / np.sqrt(2 * np.pi * gross)) - errors**2 / gross / 2 - usual)


def find_outliers(
    kriging: Kriging, x: Array, y: Array, scatter: Array, refit: Callable[[Indices], Kriging]
) -> Mask:
    """The most probable outliers among the rows that `kriging` was fitted to. `refit` fits some of them."""
    if not kriging.exact:  # No one row moves a sparse fit.
        errors = y - np.concatenate([kriging.mean(part) for part in np.array_split(x, len(x) // 1000)])
        return _log_odds(y, errors, np.nan_to_num(scatter) ** 2 + kriging.noise, np.arange(len(y))) > 0
    precision = kriging.whitener.T @ kriging.whitener
    weights = kriging.weights.copy()
    modelled = kriging.scaling.standardise(y)[0]
    kept = np.arange(len(y))
    # An outlier spoils its neighbours' predictions too, so they are taken out one by one.
    while len(kept) > 0.9 * len(y):
        variances = 1 / precision.diagonal()[kept]
        predicted, slope = kriging.scaling.restore(modelled[kept] - weights[kept] * variances)
        odds = _log_odds(y, y[kept] - predicted, variances * slope**2, kept)
        worst = odds.argmax()
        row = kept[worst]
        without = partial(refit, kept[kept != row])
        if odds[worst] <= 0 and not _masked(x, y, scatter, row, predicted[worst], without):
            break
        gains = precision[row] / precision[row, row]
        weights -= gains * weights[row]
        precision -= np.outer(gains, precision[row])
        kept = kept[kept != row]
    return ~np.isin(np.arange(len(y)), kept)


def _masked(
    x: Array, y: Array, scatter: Array, row: int, predicted: float, without: Callable[[], Kriging]
) -> bool:
    """Whether the row is an outlier that has bent the hyperparameters to itself, and so looks usual.

    So may the tip of a real rise, which is why the larger misfit is allowed for.
    """
    spread = robust_spread(y) or 1.0

    def outlying(mean: Array, variance: Array) -> bool:
        variance = variance + np.nan_to_num(scatter[row]) ** 2
        odds = log_odds((y[row] - mean) / spread, variance / spread**2, (mean - np.median(y)) / spread)
        return bool(odds[0] > 0)

    if not outlying(np.array([predicted]), np.zeros(1)):  # Then it needs no new fit.
        return False
    at = without().at(x[[row]])
    return outlying(at.mean, at.paired(at).clip(0) + at.kriging.noise)


def _log_odds(y: Array, errors: Array, variances: Array, rows: Indices) -> Array:
    """The variances were tuned with the outliers in, so the median row rescales them."""
    spread = robust_spread(y) or 1.0
    variances = variances * np.median(errors**2 / variances) / 0.5
    predicted = y[rows] - errors - np.median(y)
    return log_odds(errors / spread, variances / spread**2, predicted / spread, CHEAP_MISFIT)
