"""The scatter to expect of a new run, from that which was given with the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.arrays import Array

BUMPS = np.linspace(0, 1, 6)[:, None, None]
STEPS = 30


@dataclass(frozen=True)
class Scatter:
    """The log of its variance is a sum of smooth functions of each input: a ridge gamma regression."""

    log_mean: float
    weights: Array

    @classmethod
    def fitted(cls, x: Array, scatter: Array) -> Self:
        squares = scatter**2 / np.mean(scatter**2)
        basis = _basis(x)
        solver = np.linalg.inv(basis @ basis.T + np.eye(len(basis)))
        weights = np.zeros(len(basis))
        for _ in range(STEPS):  # Fisher scoring.
            step = solver @ (basis @ (squares * np.exp(-weights @ basis) - 1) - weights)
            weights += step / max(abs(step @ basis).max(), 1)
        return cls(float(np.log(np.mean(scatter**2))), weights)

    def variance(self, x: Array) -> Array:
        return np.exp(self.log_mean + self.weights @ _basis(x))


def _basis(x: Array) -> Array:
    bumps = np.exp(-((x.T - BUMPS) ** 2) / (2 * 0.2**2))
    return bumps.reshape(len(BUMPS) * x.shape[1], len(x))
