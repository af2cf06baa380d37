"""How likely each run is to have a gross error, before the model has seen it.

A run at the edge that is far off may be a stall. But one that a decimal point or a sign would put just where
the others predict it is more likely a slip.
"""

import numpy as np
from scipy.special import poch

from lofty.arrays import Array
from lofty.discrepancy.units import Units
from lofty.gp import outliers

FACTORS = np.array([10.0, 0.1, -1.0])[:, None]
PROBABILITY = 3e-4
"""Of each."""
SIGNAL = 1e4
"""The variance of each coefficient of the regression, over that of what it leaves."""


def outlier_chances(y: Array, regressors: Array, units: Units) -> Array:
    """The others predict each run by Bayesian linear regression on the (terms, runs) `regressors`."""
    latent, slope = units.latent(y)
    precision = np.linalg.inv(SIGNAL * regressors.T @ regressors + np.eye(len(y)))
    weights = precision @ latent
    misses = weights / precision.diagonal()
    squares = (np.maximum(latent @ weights - weights * misses, 0) + 1e-6) / precision.diagonal()
    mended, mended_slopes = units.latent(FACTORS * y)
    # Student's t for the mended value, and the normal density of any gross error.
    height = poch(len(y) / 2, 0.5) / np.sqrt(np.pi * squares)
    slipped = height * (1 + (mended - latent + misses) ** 2 / squares) ** (-(len(y) + 1) / 2)
    gross = slope / np.sqrt(2 * np.pi * outliers.gross_variance(latent))
    odds = outliers.PROBABILITY + PROBABILITY * (abs(FACTORS) * mended_slopes * slipped).sum(0) / gross
    return np.asarray(odds / (1 + odds))
