"""How well each draw of the hyperparameters explains the expensive runs, and the gradient of that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import Values
from lofty.discrepancy.kernel import REACH, Hyperparameters, Kernel, Pairs, Points, ramp_slope
from lofty.discrepancy.observations import Observations

LEAST_NOISE = 1e-8
JITTER = 1e-10
"""A share of each row's variance, against rounding."""
MOST_INVERTED_ROWS = 45
"""Up to here the precision is needed anyway. Past it, solving for the weights may save the inverse."""


@dataclass(frozen=True)
class Problem:
    """All that the likelihood needs, and that no hyperparameter changes. Units are the output's spread."""

    rows: Observations
    values: Values
    expected: Array
    """What the source leads one to expect at each row's point."""
    source_error: Array
    """The covariance of the source's own error between those points."""
    source_shares: Array
    """For each term, the multiple of the source that a weight of 1 on it stands for."""

    def some(self, rows: Indices) -> "Problem":
        error = self.source_error[np.ix_(rows, rows)]
        return Problem(
            self.rows.some(rows), self.values.at(rows), self.expected[rows], error, self.source_shares
        )


class Likelihood:
    """For each draw, the Gaussian density of the rows.

    `extra_noise` (draws, rows) discounts rows. `multiples` (draws,) say how much of the source the output
    is thought to hold, and so how much of the source's own error. `unseen` is a covariance that hides some
    combinations of rows.
    """

    def __init__(
        self,
        problem: Problem,
        hyper: Hyperparameters,
        extra_noise: Array,
        multiples: Array,
        unseen: Array | None = None,
    ) -> None:
        self.problem, self.kernel, rows = problem, Kernel(hyper), problem.rows
        self.points = Points(self.kernel, problem.values)
        self._pairs = Pairs(self.points, self.points)
        between = self._pairs.covariance
        between += multiples[:, None, None] ** 2 * problem.source_error
        self.covariance = np.ascontiguousarray(rows.observed(rows.observed(between).mT))
        if unseen is not None:
            self.covariance += unseen
        self._noise = self.points.noise()[:, : rows.values]
        if len(rows.base):
            slopes = rows.y[rows.values :]
            # A derivative may be off by a share of its own size, and of the size of the others.
            sizes = (slopes**2 + np.mean(slopes**2)) / 2
            rounding = 1e-7 * self.points.variance()[:, rows.values :]
            self._slope_noise = np.exp(2 * hyper.log_slope_noise[:, rows.axis]) * sizes
            self._noise = np.hstack([self._noise, self._slope_noise + rounding])
        diagonal = self.covariance.reshape(len(multiples), -1)[:, :: len(rows) + 1]
        diagonal += JITTER * diagonal + self._noise + extra_noise + (rows.known_noise + LEAST_NOISE)
        self._expected = rows.observed(problem.expected)
        self._misfit = rows.y - self.kernel.trust[:, None] * self._expected
        self.root: Array = np.linalg.cholesky(self.covariance)

    @cached_property
    def whiteners(self) -> Array:
        """The inverse of each root."""
        return np.asarray(np.array([lapack.dtrtri(root)[0] for root in self.root.mT]).mT)

    @cached_property
    def precision(self) -> Array:
        return np.asarray(self.whiteners.mT @ self.whiteners)

    @cached_property
    def weights(self) -> Array:
        if len(self.problem.rows) <= MOST_INVERTED_ROWS:
            return np.asarray(np.vecdot(self.precision, self._misfit[:, None]))
        return np.array(
            [lapack.dpotrs(r.T, misfit)[0] for r, misfit in zip(self.root, self._misfit, strict=True)]
        )

    def log_density(self) -> Array:
        half_log_determinant = np.log(self.root.diagonal(0, 1, 2)).sum(1)
        return np.asarray(-0.5 * np.vecdot(self.weights, self._misfit) - half_log_determinant)

    def multiples(self) -> Array:
        """How much of the source each draw now finds in the output."""
        pulls = self.weights @ self.problem.rows.observed(self.problem.values.terms).T
        learnt = (self.kernel.term_variances * pulls) @ self.problem.source_shares
        return np.asarray((self.kernel.trust + learnt).clip(-3, 3))

    def gradient(self) -> Hyperparameters:
        """With G = w w' - inverse(K), the derivative by anything that changes K is sum(G * dK) / 2."""
        kernel, points, pairs = self.kernel, self.points, self._pairs
        rows, values = self.problem.rows, self.problem.values
        by_row = self.weights[:, :, None] * self.weights[:, None] - self.precision
        g = rows.spread_back(rows.spread_back(by_row).mT) if len(rows.base) else by_row
        by_term = np.vecdot(values.terms @ g, values.terms) * kernel.term_variances

        # By the envelopes' values, shape by shape. Only the values of runs have white noise.
        on_diagonal = by_row.diagonal(0, 1, 2)
        white = points.envelopes * (on_diagonal * (np.arange(len(rows)) < rows.values))[:, None]
        shaped = [points.envelopes @ part for part in (g, g * pairs.smooth, g * pairs.rough)]
        by_envelope = np.stack([*shaped, white], axis=1) * kernel.variances[..., None]
        by_size = np.vecdot(by_envelope, points.envelopes[:, None])

        by_onset = by_envelope[:, :, 2:].sum(1)
        by_along = by_onset * ramp_slope(points.past)
        sideways = by_along @ points.axes.T - kernel.directions * np.vecdot(by_along, points.along)[..., None]
        by_sharpness = by_along * points.past / kernel.sharpness - by_onset * points.envelopes[:, 2:]

        # Each pair of points pulls together or pushes apart, by the kernel's slope between them.
        pulls = pairs.heights[:, 1:] * g[:, None]
        pulls[:, 0] *= pairs.smooth
        pulls[:, 1] *= 3 * pairs.fall
        forces = points.scaled @ pulls - np.ones((1, g.shape[1])) @ pulls * points.scaled
        by_rate = np.vecdot(forces, points.scaled)
        reach = REACH * by_size[:, 1].sum(1) / (kernel.total_rate * (1 + kernel.total_rate))
        by_rate[:, 0] -= reach[:, None] * kernel.rates[:, 0] ** 2

        by_slope_noise = np.zeros_like(kernel.hyper.log_slope_noise)
        if len(rows.base):
            np.add.at(by_slope_noise.T, rows.axis, (on_diagonal[:, rows.values :] * self._slope_noise).T)
        return Hyperparameters(
            log_terms=by_term * (1 - kernel.term_shares),
            log_sizes=by_size * (1 - kernel.size_shares),
            log_rates=by_rate,
            bends=(np.vecdot(forces, values.folded) * kernel.rates).sum(1),
            directions=sideways * np.cosh(kernel.hyper.directions) / kernel.lengths,
            thresholds=-by_along.sum(2),
            log_sharpness=by_sharpness.sum(2),
            distrust=-(self.weights @ self._expected) * kernel.trust * (1 - kernel.trust),
            log_slope_noise=by_slope_noise,
        )
