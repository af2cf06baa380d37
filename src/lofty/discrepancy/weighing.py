"""How much say each draw has in the mean, and which few can stand for them all."""

import numpy as np

from lofty.arrays import Array


def least_risk(means: Array, variances: Array, chances: Array, power: float) -> Array:
    """The shares of the draws whose average has the least expected log of its squared error.

    To halve a small error is worth as much as to halve a large one, so each draw's chance is divided by the
    squared error that the average would have if that draw were right. The error bars keep the chances.
    """
    shares: Array = chances / chances.sum()
    for _ in range(3):
        shares = chances / (variances + (means - shares @ means) ** 2).mean(1) ** power
        shares /= shares.sum()
    return shares


def herded(values: Array, weights: Array, count: int) -> Array:
    """Shares for at most `count` rows, whose average is near the weighted average of all the rows."""
    if len(weights) <= count:
        return weights
    off, total, shares = values - weights @ values, 0.0, np.zeros(len(weights))
    barred = np.where(weights > 0.1 / len(weights), 0, np.inf)
    for _ in range(count):
        best = np.argmin(((total + off) ** 2).sum(1) + barred)
        total, shares[best] = total + off[best], shares[best] + 1 / count
    return shares
