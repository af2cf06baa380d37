"""The few draws that stand for them all, since each costs time in every prediction."""

from collections.abc import Sequence

import numpy as np

from lofty.arrays import Array, Indices
from lofty.discrepancy.process import Process

FOR_MEAN, FOR_VARIANCE = 4, 6
"""The variance has the mean's draws too. Many rows leave the draws alike, so fewer are then kept."""
PROBES = 64
RISK = 1.5
"""1 would give the least expected logarithm of the error. More leans a little further to the sure draws."""


def thin(process: Process, probes: Array, rows: int) -> tuple[Indices, Array, Array]:
    """The draws to keep; the weights of the first few in the mean; and those of all in the variance."""
    at = process.at(probes[:PROBES])
    variances = np.maximum(at.paired(at), 0) + at.noise
    fewer = np.sqrt(max(rows / 40, 1))
    for_mean = _herded(at.means, least_risk(at.means, variances), int(np.ceil(FOR_MEAN / fewer)))
    squares = variances + (at.means - for_mean @ at.means) ** 2
    even = np.full(len(squares), 1 / len(squares))
    first = np.flatnonzero(for_mean)
    for_variance = _herded(
        squares / (even @ squares), even, int(np.ceil(FOR_VARIANCE / fewer)), first.tolist()
    )
    kept = np.r_[first, np.setdiff1d(np.flatnonzero(for_variance), first)]
    return kept, for_mean[first], for_variance[kept]


def least_risk(means: Array, variances: Array) -> Array:
    """The weights of the average whose error is expected to be least, on a scale like the logarithm's.

    To halve a small error is worth as much as to halve a large one. So each draw counts inversely as a
    power of the mean square error that the average would have if that draw were right.
    """
    weights = np.full(len(means), 1 / len(means))
    for _ in range(3):
        weights = (variances + (means - weights @ means) ** 2).mean(1) ** -RISK
        weights /= weights.sum()
    return weights


def _herded(values: Array, weights: Array, count: int, given: Sequence[int] = ()) -> Array:
    """Weights on those rows and `count` more, whose average is near that of all: corrective Frank-Wolfe."""
    from scipy.optimize import nnls  # Loading a model and predicting do without it.

    departures = values - weights @ values
    scale = np.sqrt(weights @ (departures**2).sum(1)) or 1.0
    # The last column asks for weights that sum to 1.
    columns = np.column_stack([departures / scale, np.ones(len(values))])
    target = np.eye(columns.shape[1])[-1]
    lengths = np.linalg.norm(columns, axis=1)
    chosen = list(given)
    found = nnls(columns[chosen].T, target)[0] if chosen else np.empty(0)
    for _ in range(count):
        gains = columns @ (target - found @ columns[chosen]) / lengths
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        found = nnls(columns[chosen].T, target)[0]
    return np.asarray(np.bincount(chosen, found, len(values)) / found.sum())
