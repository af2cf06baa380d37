"""How much runs would teach about the quantities that matter."""

from collections.abc import Iterable

import numpy as np

from lofty.data.arrays import Array
from lofty.models.belief import Belief


class Lessons:
    """The fall in the summed variance of some linear readings of a belief, as runs are added one by one.

    A run at row r lowers the variance of a reading t by cov(t, r)² / (var(r) + noise(r)).
    """

    def __init__(self, belief: Belief, readings: Array) -> None:
        """`readings` is (outputs, readings, rows), and may leave out the belief's last rows."""
        self._covariance = belief.covariance.copy()
        self._cross = readings @ self._covariance[:, : readings.shape[2]]
        largest = abs(belief.covariance.diagonal(0, 1, 2)).max(axis=1, keepdims=True)
        self._noise = belief.noise + 1e-9 * largest + np.finfo(float).tiny
        self.variance = float((self._cross[..., : readings.shape[2]] * readings).sum())
        """Before any run."""

    def gains(self) -> Array:
        """Of a run at each row."""
        return np.asarray(((self._cross**2).sum(axis=1) / self._totals()).sum(axis=0))

    def run(self, rows: Iterable[int]) -> None:
        for row in rows:
            weights = (self._covariance[:, row] / self._totals()[:, [row]])[:, None]
            self._cross -= self._cross[..., [row]] * weights
            self._covariance -= self._covariance[..., [row]] * weights

    def _totals(self) -> Array:
        return np.asarray(np.maximum(self._covariance.diagonal(0, 1, 2), 0) + self._noise)
