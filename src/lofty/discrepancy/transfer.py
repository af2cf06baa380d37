"""The posterior of one output: the source plus a difference, averaged over draws of the hyperparameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.discrepancy.features import Features, Values
from lofty.discrepancy.kernel import Hyperparameters, Kernel, Pairs, Points, ramp
from lofty.discrepancy.likelihood import LEAST_NOISE, Likelihood, Problem
from lofty.discrepancy.observations import Observations
from lofty.gp.hierarchical import Hierarchy
from lofty.gp.kriging import Error

COMPLEX_STEP = 1e-30


@dataclass(frozen=True)
class Frame:
    """Relates the output to the source. Inside the model, both are in units of the output's `spread`."""

    features: Features
    middle: float
    spread: float
    slope: float
    """The output's expected change for a change of 1 in the source: 1, unless their units differ."""
    tested: Array
    """The least, the median and the most of the `cheap` feature at the runs."""

    @property
    def gain(self) -> float:
        """Takes the source's values to the model's units."""
        return self.slope / self.spread

    def expected(self, values: Values) -> Array:
        expected: Array = self.gain * self.features.spread * (values.cheap - self.tested[1])
        return expected

    def beyond(self, values: Values) -> Array:
        """How far the source is past the range that it has at the runs. No run can have tested this part."""
        above, below = values.cheap - self.tested[2], self.tested[0] - values.cheap
        return self.gain * self.features.spread * (ramp(8 * above - 1.5) - ramp(8 * below - 1.5)) / 8

    def problem(self, rows: Observations) -> Problem:
        values, source, error = self.features(rows.x), self.features.source, np.zeros((len(rows), len(rows)))
        if source is None:
            return Problem(rows, values, self.expected(values), error, np.zeros(len(values.terms)))
        # Rounding leaves the source's covariance a little short of positive.
        strengths, axes = np.linalg.eigh(source.error(rows.x).covariance() * self.gain**2)
        shares = self.features.response_slopes(len(values.terms))
        error = (axes * np.maximum(strengths, 0)) @ axes.T
        return Problem(
            rows, values, self.expected(values), error, shares / (self.gain * self.features.spread)
        )


@dataclass(frozen=True)
class Transfer:
    frame: Frame
    rows: Observations
    hyper: tuple[Array, ...]
    """The fields of `Hyperparameters`."""
    extra_noise: Array
    multiples: Array
    weights: Array
    """(draws, rows): of the kernel at each row's point."""
    shares: Array
    chances: Array
    """Each draw's share in the mean, and in the variance."""
    lean: float = 0.0
    beyond_doubt: float = 0.0
    """The mean and the standard deviation of the weight on the part of the source that no run has tested."""
    ceiling: float | None = None
    """Given if the process is of the output's logarithm. Above it, the exponential goes on straight."""
    calibration: Array | None = None
    """Some log variances of the process, and the log of the factor on each that the left-out runs ask for."""

    @property
    def source(self) -> Hierarchy | None:
        return self.frame.features.source

    @property
    def slope(self) -> float:
        return self.frame.slope

    @property
    def wild(self) -> Mask:
        """The values that most draws take for mistakes."""
        return np.asarray(self.chances @ (self.extra_noise[:, : self.rows.values] > 0) > 0.5)

    def mean(self, x: Array) -> Array:
        readings, revision = self._read(x)
        return self.restored(self._mean(x, readings))[0] + revision

    def gradient(self, x: Array) -> Array:
        """By a complex step along each input, which has no rounding error."""
        features, (count, inputs) = self.frame.features, x.shape
        slopes = features.read_gradient(x)
        stepped = x[:, None] + 1j * COMPLEX_STEP * np.eye(inputs)
        readings = features.read(x)[..., None] + 1j * COMPLEX_STEP * slopes
        mean = self._mean(stepped.reshape(-1, inputs), readings.reshape(len(slopes), count * inputs))
        gradient: Array = self.restored(mean)[0].imag.reshape(x.shape) / COMPLEX_STEP
        if self._revised:
            gradient = gradient + self.slope * (self._revised.gradient(x) - slopes[0])
        return gradient

    def estimate(self, x: Array) -> tuple[Array, Array]:
        """The mean, and the variance of what a new run would return."""
        readings, revision = self._read(x)
        points = Points(self._kernel, self.frame.features.of(x, readings))
        cross = Pairs(self._centres, points).covariance
        mean = self.restored(self.shares @ self._means(points.values, cross))[0] + revision
        means, variances = self._draws(x, points, cross)
        middle = self.shares @ means
        variance = self.chances @ (variances + (means - middle) ** 2)
        return mean, variance * self._factor(variance) * self.restored(middle)[1] ** 2

    def restored(self, modelled: Array) -> tuple[Array, Array | float]:
        """The output from the values of the process, and the slope of that map."""
        if self.ceiling is None:
            return modelled, 1.0
        slope = np.exp(np.minimum(modelled, self.ceiling))
        return slope * (1 + np.maximum(modelled - self.ceiling, 0.0)), slope

    def draws(self, x: Array) -> tuple[Array, Array]:
        """(draws, points): the mean and the variance of a new run under each draw."""
        points = Points(self._kernel, self.frame.features(x))
        return self._draws(x, points, Pairs(self._centres, points).covariance)

    def joint(self, x: Array, depths: Indices) -> tuple[Array, Array, Array]:
        """The mean, covariance and noise of rows at several levels. Depth 0 is this one, and 1 its source."""
        own, count = depths == 0, len(x)
        points = Points(self._kernel, self.frame.features(x[own]))
        cross, covariance = np.zeros((len(self.shares), count, len(self.rows))), np.zeros((count, count))
        cross[:, own] = Pairs(self._centres, points).covariance.mT
        beyond = self.beyond_doubt * self.frame.beyond(points.values)
        covariance[np.ix_(own, own)] = _mean_kernel(points, self.chances) + np.outer(beyond, beyond)
        means, noise, units = (
            np.zeros(cross.shape[:2]),
            np.zeros(count),
            np.where(own, self.frame.spread * self._widening**0.5, 1),
        )
        if self.source:
            # The source's error is in the cheap rows as it is, and in the expensive ones by each draw's load.
            below = np.r_[np.maximum(depths - 1, 0), np.zeros(len(self.rows), dtype=int)]
            cheap, error, cheap_noise = self.source.joint(np.vstack([x, self.rows.x]), below)
            loads = np.where(own, self._loads[:, None], 1.0)
            cross += (loads * self._loads[:, None])[..., None] * error[:count, count:]
            covariance += (loads.T * self.chances) @ loads * error[:count, :count]
            means[:], noise[:] = cheap[:count] + np.vecdot(cross, self.weights[:, None]), cheap_noise[:count]
        means[:, own] = self._means(points.values, cross[:, own].mT)
        noise[own] = self._widening * self.frame.spread**2 * (self.chances @ points.noise() + LEAST_NOISE)
        roots, mean = np.sqrt(self.chances)[:, None], self.shares @ means
        explained = np.hstack(
            list(self.rows.observed(cross) @ (roots[..., None] * self.likelihood.whiteners.mT))
        )
        between = roots * (means - mean)
        covariance = np.outer(units, units) * (covariance - explained @ explained.T) + between.T @ between
        mean, slope = self.restored(mean)
        slope = slope * np.where(own, self._factor(abs(covariance.diagonal()) + noise), 1.0) ** 0.5
        return mean, covariance * np.outer(slope, slope), noise * slope**2

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.frame.problem(self.rows), self._kernel.hyper, self.extra_noise, self.multiples)

    def knowing(self, likelihood: Likelihood) -> Self:
        """Take the likelihood from the fit, which has just worked it out."""
        vars(self)["likelihood"] = likelihood
        return self

    def _factor(self, variance: Array) -> Array | float:
        if self.calibration is None:
            return 1.0
        places, logs = self.calibration
        along = np.clip((np.log(variance)[:, None] - places[:-1]) / np.diff(places), 0.0, 1.0)
        factor: Array = np.exp(logs[0] + along @ np.diff(logs))
        return factor

    def _draws(self, x: Array, points: Points, cross: Array) -> tuple[Array, Array]:
        prior = points.variance() + points.noise()
        if self.source:
            loads, error = self._loads[:, None] ** 2, self.source.error(x)
            cross = cross + loads[..., None] * self._source_error.covariance(error)
            prior = prior + loads * error.variance()
        explained = self.likelihood.whiteners @ self.rows.observed(cross.mT).mT
        left = np.maximum(prior - np.einsum("drp,drp->dp", explained, explained), 0.0) + LEAST_NOISE
        if self.beyond_doubt:
            left = left + (self.beyond_doubt * self.frame.beyond(points.values)) ** 2
        return self._means(points.values, cross), self._widening * self.frame.spread**2 * left

    def _means(self, values: Values, cross: Array, draws: Indices | slice = slice(None)) -> Array:
        """`cross` is (draws, rows, points)."""
        inside = self._kernel.trust[draws, None] * self.frame.expected(values)
        inside = inside + (self.weights[draws, None] @ cross)[:, 0]
        if self.lean:
            inside = inside + self.lean * self.frame.beyond(values)
        means: Array = self.frame.middle + self.frame.spread * inside
        return means

    def _mean(self, x: Array, readings: Array) -> Array:
        """Of the process, without what the expensive runs say of the source's own error."""
        values, centres, used = self.frame.features.of(x, readings), self._used_centres, self._used
        cross = Pairs(centres, Points(centres.kernel, values)).covariance
        return self.shares[used] @ self._means(values, cross, used)

    def _read(self, x: Array) -> tuple[Array, Array | float]:
        """The source's readings, and what the revision of the source adds to the mean."""
        if self._reader:
            both = self._reader.mean(x)
            return both[:-1], self.slope * (both[-1] - both[0])
        readings = self.frame.features.read(x)
        return readings, self.slope * (self._revised.mean(x) - readings[0]) if self._revised else 0.0

    @cached_property
    def _reader(self) -> Hierarchy | None:
        """The readings, and last the revised source. With no level below it, one kernel serves them all."""
        revised, weights = self._revised, self.frame.features.weights
        if revised is None or weights is None or revised.source:
            return None
        padded = np.pad(weights, [(0, 0), (0, len(self.rows))])
        return revised.with_weights(np.vstack([padded, revised.kriging.weights]))

    @cached_property
    def _source_error(self) -> Error:
        assert self.source
        return self.source.error(self.rows.x)

    @cached_property
    def _revised(self) -> Hierarchy | None:
        """The source, moved by what the expensive runs say of its error. None if that is next to nothing."""
        if self.source is None:
            return None
        pulls = self.frame.spread * (self.shares * self._loads**2) @ self.weights
        moved = abs(self._source_error.covariance() @ pulls).max()
        return (
            self.source.revised(self.rows.x, pulls / self.slope) if moved > 1e-5 * self.frame.spread else None
        )

    @property
    def _widening(self) -> float:
        """Derivatives fix hyperparameters as firmly as values do, but say less of what lies between runs."""
        return 1 + len(self.rows.base) / len(self.rows)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(Hyperparameters(*self.hyper))

    @cached_property
    def _loads(self) -> Array:
        return self.frame.gain * self.multiples

    @cached_property
    def _centres(self) -> Points:
        return Points(self._kernel, self.frame.features(self.rows.x))

    @cached_property
    def _used(self) -> Indices:
        return np.flatnonzero(self.shares)

    @cached_property
    def _used_centres(self) -> Points:
        return Points(Kernel(self._kernel.hyper(self._used)), self._centres.values)


def _mean_kernel(points: Points, chances: Array) -> Array:
    """The draws' mean covariance between the points. One draw at a time, so that the work stays in cache."""
    hyper, total = points.kernel.hyper, np.zeros((len(points.values.cheap),) * 2)
    for draw in np.flatnonzero(chances):
        one = Points(Kernel(hyper(slice(draw, draw + 1))), points.values)
        total += chances[draw] * Pairs(one, one).covariance[0]
    return total
