"""Ranking the inputs by Sobol index."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from lofty.arrays import Array

_FEWEST_SAMPLES = 256


class Sobol(NamedTuple):
    """Shares of each output's variance over the box: each is (outputs, inputs)."""

    alone: Array
    """Due to the input by itself: the first-order index."""
    total: Array
    """Due to the input and all its interactions."""


def sobol_indices(
    predict: Callable[[Array], Array], inputs: int, predictions: int = 10_240, seed: int = 0
) -> Sobol:
    """The indices of a function from (points, inputs) in the unit box to (points, outputs)."""
    samples = max(2 ** int(np.log2(predictions / (inputs + 2) + 1)), _FEWEST_SAMPLES)
    a, b = np.split(stats.qmc.Sobol(2 * inputs, rng=seed).random(samples), 2, axis=1)
    at_a, at_b = predict(a), predict(b)
    mixed = np.array([predict(np.where(np.arange(inputs) == at, b, a)) for at in range(inputs)])
    both = np.vstack([at_a, at_b])
    variance = np.where(np.ptp(both, axis=0) > 0, both.var(axis=0), np.inf)
    # Saltelli's and Jansen's estimators. SciPy has them too, but fails on one input and output.
    alone = np.mean((at_b - both.mean(axis=0)) * (mixed - at_a), axis=1) / variance
    total = np.clip(np.mean((mixed - at_a) ** 2, axis=1) / (2 * variance), 0, 1)
    return Sobol(np.clip(alone, 0, total).T, total.T)
