"""The odds that a result is a mistake. A stall or a jump is not one, however badly the others predict it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices, Mask

LOG_ODDS = np.log(1e-3)
SLIPS = np.array([0.1, 10, -1])[:, None, None]
"""Factors that mend the usual slips: a misplaced decimal point, and a wrong sign."""
LEAST_MISS = 0.5
"""A run that is missed by less than this share of the output's spread is left to the noise."""


@dataclass(frozen=True)
class Suspicion:
    """A mistake is a usual slip, or else lies far outside all that the other runs and the source span."""

    y: Array
    """From the output's own zero, in units of its spread."""
    gross: Mask
    variance: Array
    """The extra noise that discounts each row."""

    @classmethod
    def of(cls, y: Array, expected: Array) -> Self:
        """`expected` holds what the source leads one to expect, all over the box."""
        others = np.r_[np.sort(y)[1:-1] if len(y) > 3 else y, expected]
        return cls(y, (y < others.min() - 1) | (y > others.max() + 1), 4 + (y - np.median(y)) ** 2)

    def some(self, rows: Indices) -> Self:
        return type(self)(self.y[rows], self.gross[rows], self.variance[rows])

    def log_ratio(self, errors: Array, variances: Array) -> Array:
        """Of each result's likelihood as a mistake and as true, from its left-out error and variance."""
        predicted = self.y - errors
        anything = -0.5 * (errors**2 / (variances + self.variance) + np.log1p(self.variance / variances))
        slips = np.log(abs(SLIPS) / 2) - 0.5 * (SLIPS * self.y - predicted) ** 2 / variances
        # Any small number is near a tenth of another, so a slip is known only by a clear prediction.
        slipped = np.where(predicted**2 > 4 * variances, np.logaddexp.reduce(slips), -np.inf)
        mistake = np.logaddexp(np.where(self.gross, anything, -np.inf), slipped)
        return np.where(abs(errors) > LEAST_MISS, mistake + 0.5 * errors**2 / variances, -np.inf)
