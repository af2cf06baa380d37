"""The posterior density of kriging's hyperparameters, with its gradient and curvature."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, lapack

from lofty.arrays import Array, Mask
from lofty.gp.kernel import DECAYS, TREND_VARIANCE, Kernel, distances_in_blocks, matern
from lofty.gp.left_out import leave_out
from lofty.gp.warp import LEAST_BEND, Scaling, warp

JITTER = 1e-10
"""The least noise, as a share of the kernel's variance: any less, and rounding roughens predictions."""
STEP = 1e-4
"""For derivatives by a bend, which only steer the search."""


class Settings(NamedTuple):
    """The hyperparameters, in the order in which they stand in a vector."""

    log_variances: Array
    log_noise: Array
    output_bend: Array
    bends: Array
    log_rates: Array

    @classmethod
    def of(cls, vector: Array) -> "Settings":
        inputs = (len(vector) - 4) // 3
        return cls(vector[:2], vector[2:3], vector[3:4], vector[4 : 4 + inputs], vector[4 + inputs :])


def prior(inputs: int, bend_output: bool) -> tuple[Array, Array]:
    """The centre and precision of the Gaussian prior on the vector of `Settings`."""
    log_rate = -np.log(0.5 * np.sqrt(inputs))
    centre = Settings(
        np.array([0, -3]), np.array([-9]), np.zeros(1), np.zeros(inputs), np.full(2 * inputs, log_rate)
    )
    # An input that matters to one part is likely to matter to the other.
    rates = 1.5**2 * np.kron(np.ones((2, 2)), np.eye(inputs)) + np.kron(
        np.eye(2), 0.7**2 * np.eye(inputs) + 1
    )
    spreads = np.r_[6, 5, 8, 1 if bend_output else LEAST_BEND, np.ones(inputs)]
    return np.concatenate(centre), block_diag(np.diag(spreads**-2.0), np.linalg.inv(rates))


@dataclass(frozen=True)
class Observations:
    x: Array
    y: Array
    scaling: Scaling
    varies: Mask
    """The inputs that the smooth and rough parts may use."""
    trend: Array
    scatter: Array
    """The known standard deviation of each row, in the output's units."""


class Likelihood:
    """Minus the log likelihood of the observations, at one vector of hyperparameters."""

    def __init__(self, data: Observations, vector: Array) -> None:
        settings = Settings.of(vector)
        self.data, self.vector = data, vector
        rates = np.exp(settings.log_rates).reshape(2, -1) * data.varies
        self.kernel = Kernel(np.exp(settings.log_variances), rates, settings.bends + LEAST_BEND, data.trend)
        self.scaling = data.scaling.bent(data.y, float(settings.output_bend[0]) + LEAST_BEND)
        self.noise = float(np.exp(vector[2]) + JITTER * (TREND_VARIANCE + self.kernel.variances.sum()))
        gram = self.kernel(data.x, data.x, upper=True)
        known = self.scaling.variances(data.y, data.scatter) if data.scatter.any() else 0.0
        gram[np.diag_indices_from(gram)] += self.noise + known
        self._root, failed = lapack.dpotrf(gram.T, lower=1, overwrite_a=1)
        self.targets, self._log_slope = self.scaling.standardise(data.y)
        self.weights = lapack.dpotrs(self._root, self.targets, lower=1)[0]
        self.loss = np.inf
        if not failed:
            self.loss = (
                0.5 * self.targets @ self.weights + np.log(self._root.diagonal()).sum() - self._log_slope
            )

    @cached_property
    def whitener(self) -> Array:
        return np.asarray(lapack.dtrtri(self._root, lower=1)[0])

    def left_out_error(self) -> float:
        """The mean square, in the output's units, of each row's error when the others predict it."""
        errors = leave_out(self.whitener, self.weights)[0]
        return float(np.mean((self.scaling.restore(self.targets - errors)[0] - self.data.y) ** 2))

    def derivatives(self) -> tuple[Array, Array]:
        """The gradient of the loss, and its average information: a curvature that is never negative.

        With G = inverse(K) - w w', each gradient is sum(G * dK) / 2, and the curvature needs only dK w.
        """
        kernel, w = self.kernel, self.weights[:, None]
        misfit = self.whitener.T @ self.whitener
        misfit -= w * w.T
        z = warp(self.data.x, kernel.bends)[0] - 0.5
        # How the points move with the log of a rate, and with a bend.
        moves = np.array([z, (warp(self.data.x, kernel.bends + STEP)[0] - 0.5 - z) / STEP])
        gradient, pushes = np.zeros(len(self.vector)), np.zeros((len(self.vector), len(w)))
        slope, push = Settings.of(gradient), Settings.of(pushes)
        weighted = np.hstack([w, *(moves * w), *(moves * z * w)])
        for part, (variance, rates) in enumerate(zip(kernel.variances, kernel.rates, strict=True)):
            force, sums = np.empty_like(z), np.empty_like(weighted)
            for block, squares in distances_in_blocks(z * rates):
                decay = DECAYS[part](squares)
                shape = matern(squares) if part else decay  # The Gaussian is its own decay.
                slope.log_variances[part] += 0.5 * variance * np.vdot(misfit[block], shape)
                push.log_variances[part, block] = variance * (shape @ self.weights)
                pull = misfit[block] * decay
                force[block], sums[block] = pull @ z - pull.sum(1)[:, None] * z[block], decay @ weighted
            size, own = variance * rates**2, slice(part * len(rates), (part + 1) * len(rates))
            force, plain = force * size, sums[:, :1]
            firsts, seconds = sums[:, 1:].reshape(len(z), 2, 2, -1).transpose(1, 2, 0, 3)
            by_rate, by_bend = -(size * (moves * (z * plain - firsts[0]) - z * firsts + seconds)).mT
            slope.log_rates[own], push.log_rates[own] = (force * z).sum(0), by_rate
            slope.bends[:] += (force * moves[1]).sum(0)
            push.bends[:] += by_bend
        free_noise = np.exp(self.vector[2])
        slope.log_noise[:], push.log_noise[:] = 0.5 * free_noise * np.trace(misfit), free_noise * self.weights
        target, log_slope = self.data.scaling.bent(self.data.y, self.scaling.bend + STEP).standardise(
            self.data.y
        )
        change = (target - self.targets) / STEP
        slope.output_bend[:] = change @ self.weights - (log_slope - self._log_slope) / STEP
        push.output_bend[:] = -2 * change
        whitened = pushes @ self.whitener.T
        return gradient, 0.5 * whitened @ whitened.T
