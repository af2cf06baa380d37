"""Kriging of one output."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from lofty.data.arrays import Array


@dataclass(frozen=True)
class Kriging:
    x: Array
    scales: Array
    size: float
    noise: float
    offset: float
    weights: Array
    whitener: Array

    def _prior(self, a: Array, b: Array) -> Array:
        return self.size * np.exp(-0.5 * cdist(a * self.scales, b * self.scales, "sqeuclidean"))

    def mean(self, x: Array) -> Array:
        return self.offset + self._prior(x, self.x) @ self.weights

    def gradient(self, x: Array) -> Array:
        pull = self._prior(x, self.x) * self.weights
        return (pull @ self.x - pull.sum(1)[:, None] * x) * self.scales**2

    def variance(self, x: Array) -> Array:
        return np.maximum(self.size - ((self._prior(x, self.x) @ self.whitener.T) ** 2).sum(1), 0)

    def covariance(self, a: Array, b: Array) -> Array:
        left, right = (self._prior(x, self.x) @ self.whitener.T for x in (a, b))
        return self._prior(a, b) - left @ right.T

    def left_out(self) -> tuple[Array, Array]:
        precision = (self.whitener**2).sum(0)
        return self.weights / precision, 1 / precision


def fit_kriging(x: Array, y: Array) -> Kriging:
    known = np.isfinite(x).all(0)
    x, spread = np.nan_to_num(x), float(y.std() or abs(y[0]) or 1.0)
    target = (y - y.mean()) / spread
    centre = np.r_[np.full(x.shape[1], -np.log(0.5 * np.sqrt(x.shape[1]))), 0, -10]

    def factor(logs: Array) -> Array:
        z = x * np.exp(logs[:-2])
        gram = np.exp(-0.5 * cdist(z, z, "sqeuclidean")) + np.eye(len(x)) * (np.exp(logs[-1]) + 1e-10)
        return np.linalg.cholesky(np.exp(logs[-2]) * gram)

    def loss(logs: Array) -> float:
        root = factor(logs)
        misfit = (solve_triangular(root, target, lower=True) ** 2).sum()
        prior = ((logs - centre)[:-1] ** 2).sum() / 4 + (logs[-1] + 10) ** 2 / 50
        return float(0.5 * misfit + np.log(root.diagonal()).sum() + prior)

    logs = minimize(loss, centre, bounds=[(-20, 8)] * len(centre), options={"maxiter": 15}).x
    root = factor(logs) * spread
    size = float(np.exp(logs[-2]) * spread**2)
    return Kriging(
        x, np.exp(logs[:-2]) * known, size, size * float(np.exp(logs[-1]) + 1e-10), float(y.mean()),
        cho_solve((root, True), y - y.mean()), np.linalg.inv(root),
    )  # fmt: skip
