"""The marginal likelihood of the expensive runs, and its gradient (Rasmussen and Williams, eq. 5.8, 5.9)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import Features
from lofty.discrepancy.kernel import Hyperparameters, Pairs, Points
from lofty.discrepancy.observations import STEP, Observations
from lofty.discrepancy.slips import outlier_chances
from lofty.discrepancy.units import Units
from lofty.gp import outliers
from lofty.gp.kernel import matern_decay

JITTER = 1e-9
"""The least noise, without which rounding would roughen the predictions."""
ROUNDING = 1e-13
"""Of the kernel, as a share of its variance."""


class Problem:
    """All that does not depend on the hyperparameters. The first axis of each array is over the `units`."""

    def __init__(self, rows: Observations, features: Features, units: Sequence[Units], sizes: Array) -> None:
        """`sizes` has the root mean square of the derivatives by each input."""
        self.rows = rows
        self.basis = features(rows.points, rows.cell_sizes)
        self.terms = rows.observed(self.basis.terms)
        latent, slopes = np.array([each.latent(rows.y) for each in units]).swapaxes(0, 1)
        self.known_noise: Array = (slopes * rows.scatter) ** 2 + JITTER
        slopes = slopes * np.where(rows.is_value, 1.0, [[each.derivative_factor] for each in units])
        self.targets: Array = np.where(rows.is_value, latent, slopes * rows.derivative)
        self.log_jacobians: Array = np.log(abs(slopes))
        self.by_input: Array = 1.0 * (rows.axis == np.arange(len(sizes))[:, None])
        self.derivative_squares: Array = (slopes * (sizes @ self.by_input)) ** 2
        self.outlier_variances: Array = outliers.gross_variance(latent)
        self.cheap_means = rows.observed(np.array([each.cheap(self.basis.reading.means) for each in units]))
        slopes = np.array([each.cheap_slopes(self.basis.reading) for each in units])
        count = len(rows.points)
        errors = np.reshape(
            [_positive(own.covariance(own)) for own in self.basis.reading.own], (-1, count, count)
        )
        self.cheap_errors = rows.observed_covariance(errors * slopes[..., None] * slopes[:, :, None])
        """(units, levels, rows, rows)."""
        self._units = units[0]

    @cached_property
    def outlier_chances(self) -> Array:
        """For each row. A derivative has none, since it has an error of its own."""
        values = self.rows.is_value
        trend = np.vstack([self.basis.families[name] for name in ("offset", "linear")])
        regressors = np.vstack([self.rows.observed(trend), self.cheap_means[0]])[:, values]
        chances = np.zeros(len(values))
        chances[values] = outlier_chances(self.rows.y[values], regressors, self._units)
        return chances


class Likelihood:
    """For each draw: with its hyperparameters, in the units of its `choice`, and with `extra_noise`."""

    def __init__(self, problem: Problem, hyper: Hyperparameters, choice: Indices, extra_noise: Array) -> None:
        self.problem = problem
        self.hyper = hyper
        self.choice = choice
        rows = problem.rows
        self.points = Points(hyper, problem.basis)
        self.pairs = Pairs(self.points, self.points)
        self._chosen = np.eye(len(problem.targets))[choice][..., None]
        loads = (self._chosen * hyper.loads[:, None] ** 2).reshape(len(choice), -1)
        self._cheap_errors = problem.cheap_errors.reshape(loads.shape[1], len(rows) ** 2)
        self.covariance = rows.observed_covariance(self.pairs.covariance)
        self.covariance = self.covariance + (loads @ self._cheap_errors).reshape(self.covariance.shape)
        self.noise: Array = problem.known_noise[choice] + self.points.noise() @ rows.averaging.T + extra_noise
        self.noise += rounding_noise(rows, self.pairs.covariance)
        # A given derivative is c times the true one plus noise, where c = 1 / sqrt(1 + error²). So one with a
        # large error says nothing, and does not pull the wrong way.
        self._errors_squared: Array = (
            hyper.derivative_errors**2 @ problem.by_input[: hyper.derivative_errors.shape[1]]
        )
        self._derivative_noise: Array = problem.derivative_squares[choice] * self._errors_squared
        self.noise += self._derivative_noise
        self._targets: Array = problem.targets[choice] * np.sqrt(1 + self._errors_squared)
        self.residuals: Array = self._targets - (hyper.weights[:, None] @ problem.cheap_means[choice])[:, 0]

    @cached_property
    def whiteners(self) -> Array:
        """The inverse Cholesky factors. One that fails is zero."""
        matrices = self.covariance.copy()
        np.einsum("dii->di", matrices)[:] += self.noise
        for matrix in matrices.mT:  # In Fortran's order, which LAPACK overwrites.
            if lapack.dpotrf(matrix, 0, 1, 1)[1] or lapack.dtrtri(matrix, 0, 0, 1)[1]:
                matrix[:] = 0
        return matrices

    @cached_property
    def precision(self) -> Array:
        return self.whiteners.mT @ self.whiteners

    @cached_property
    def weights(self) -> Array:
        return np.asarray((self._whitened[:, None] @ self.whiteners)[:, 0])

    @cached_property
    def log_density(self) -> Array:
        """Up to a constant."""
        volume = np.log(self.whiteners.diagonal(0, 1, 2) + 1e-300).sum(1)
        jacobian = self.problem.log_jacobians.sum(1)[self.choice] + np.log1p(self._errors_squared).sum(1) / 2
        return np.asarray(volume + jacobian - 0.5 * np.vecdot(self._whitened, self._whitened))

    def gradient(self) -> Hyperparameters:
        """Of `log_density`. That by the amplitudes, rates and derivative errors is by their logarithms.

        By any entry of the covariance it is (weights weights' - precision) / 2.
        """
        problem, hyper, points, pairs = self.problem, self.hyper, self.points, self.pairs
        rows = problem.rows
        by_rows = self.weights[..., None] * self.weights[:, None] - self.precision
        by_noise = by_rows.diagonal(0, 1, 2)
        by_points = rows.spread_back(rows.spread_back(by_rows).mT)
        by_errors = (by_rows.reshape(len(by_rows), -1) @ self._cheap_errors.T).reshape(
            *self._chosen.shape[:2], -1
        )
        by_amplitudes = np.empty_like(points.amplitudes)
        by_scaled = np.empty_like(points.scaled.points)
        for at, decay in enumerate((pairs.shapes[0], matern_decay(pairs.squares[:, 1]))):
            by_amplitudes[:, at] = points.amplitudes[:, at] @ (by_points * pairs.shapes[at])
            pulls = by_points * pairs.heights[:, at] * decay
            scaled = points.scaled.points[:, at]
            by_scaled[:, at] = scaled @ pulls - scaled * (np.ones(pulls.shape[1]) @ pulls)[:, None]
        by_amplitudes[:, 2] = points.amplitudes[:, 2] * (by_noise @ rows.averaging)[:, None]
        by_amplitudes *= points.amplitudes
        by_error = by_noise * self._derivative_noise
        by_error += (1 - self.weights * self._targets) * self._errors_squared / (1 + self._errors_squared)
        projected = (by_rows.reshape(-1, len(rows)) @ problem.terms.T).reshape(*by_noise.shape, -1)
        return Hyperparameters(
            discretisation=pairs.meshes.gradient(by_points, pairs.shapes)
            if pairs.meshes
            else 0 * hyper.discretisation,
            weights=(problem.cheap_means[self.choice] @ self.weights[..., None])[..., 0],
            loads=(by_errors * self._chosen).sum(1) * hyper.loads,
            variances=np.einsum("drt,rt->dt", projected, problem.terms.T) / 2,
            amplitudes=np.einsum("dsep->dse", by_amplitudes),
            envelopes=((by_amplitudes[:, :, 0] + by_amplitudes[:, :, 1]) * (1 - points.saturation**2))
            @ points.axes.T,
            rates=np.einsum("dscp,dscp->dsc", by_scaled, points.scaled.points),
            warps=(np.einsum("dscp,cp->dsc", by_scaled, points.folded) * hyper.rates).sum(1),
            derivative_errors=(by_error @ problem.by_input.T)[:, : hyper.derivative_errors.shape[1]],
        )

    @cached_property
    def _whitened(self) -> Array:
        return np.asarray((self.whiteners @ self.residuals[..., None])[..., 0])


def rounding_noise(rows: Observations, covariance: Array) -> Array:
    """(draws, rows), from the covariance between their points. A difference magnifies it."""
    variance = covariance.diagonal(0, 1, 2).max(1, keepdims=True)
    return np.asarray(ROUNDING * variance * np.where(rows.is_value, 1, STEP**-2))


def _positive(covariance: Array) -> Array:
    """Rounding leaves a kriging's posterior covariance a little short of positive."""
    strengths, axes = np.linalg.eigh(covariance)
    return np.asarray((axes * np.maximum(strengths, 0)) @ axes.T)
