"""The expensive field as a linear function of the cheap one.

    expensive(x) = offset + cheap weights(x) @ (gain * cheap modes + ridge regression of the rest)

The first term passes on the cheap field's local value, which reaches shapes that no expensive run has shown.
The second needs no common coordinates, and lets a point draw on the whole cheap field.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import FieldRuns
from lofty.data.runs import Runs
from lofty.fields.interpolation import resample
from lofty.fields.modes import FitWeights, ModalBasis, principal_modes
from lofty.gp.predictor import Predictor
from lofty.gp.validation import LEAST_RUNS

MODES = 15
RIDGES = np.logspace(-6, 1, 15)
"""As shares of the mean square of the cheap weights."""
USUAL_RIDGE = 1e-3
SHARPNESS = 4
"""Ridges are averaged, each weighted by this inverse power of its held-out mean square error."""
_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True)
class FieldMapping:
    cheap: Predictor
    """Of the weights of the cheap field's modes."""
    basis: ModalBasis
    coords: Array
    """Those modes, and the cheap level's points that they are on."""
    offset: Array
    response: Array
    """(cheap modes, points)."""
    centre: Array
    """The mean of the cheap weights at the expensive runs."""
    inverse_gram: Array
    """Of those weights about their mean, with the usual ridge."""
    usual_variance: float
    """The mean of 1 + leverage at the expensive runs, when each is held out."""

    def cheap_field(self, x: Array) -> Array:
        return self.basis.values(self.cheap.mean(x))

    def mean(self, x: Array) -> Array:
        return np.asarray(self.offset + self.cheap.mean(x) @ self.response)

    def relative_variance(self, weights: Array) -> Array:
        """(rows, 1): the regression's variance at these cheap weights, over that at a held-out run."""
        return (1 + _leverage(weights - self.centre, self.inverse_gram)) / self.usual_variance


class MappingFit(NamedTuple):
    mapping: FieldMapping
    held_out: Array
    """(runs, points): each expensive run, predicted without it."""
    cheap_variance: Array
    """(points,): what the cheap level's model adds, away from its runs."""
    risk: Array
    """(points,): the mean square error of both."""


def fit_mapping(cheap: Sequence[FieldRuns], top: FieldRuns, unit: Array, fit: FitWeights) -> MappingFit:
    """From the cheap level that predicts best. With too few runs to tell, from the first."""
    return min((_fit_level(runs, top, unit, fit) for runs in cheap), key=lambda one: np.nansum(one.risk))


def _fit_level(cheap: FieldRuns, top: FieldRuns, unit: Array, fit: FitWeights) -> MappingFit:
    basis = principal_modes(cheap.values, MODES)
    weights = basis.weights(cheap.values)
    fitted = fit([Runs(cheap.x, weights, cheap.run, np.zeros_like(cheap.run))])
    # At the expensive runs the cheap level is usually known. Anywhere else its model adds an error.
    variances = np.nan_to_num(((fitted.held_mean - weights) ** 2).mean(axis=0))
    local = resample(basis.modes, cheap.coords, top.coords)
    local = np.zeros((len(basis.modes), len(top.coords))) if local is None else local
    at_runs = fitted.model.mean(unit)
    centre = at_runs.mean(axis=0)
    features = at_runs - centre
    mean = top.values.mean(axis=0)
    if len(np.unique(top.run)) < LEAST_RUNS:
        response = local
        errors = np.full_like(top.values, np.nan)
    else:
        response, errors = _regressed(features, top.values - mean, local, variances, top.run)
    inverse_gram = np.linalg.inv(_gram(features, USUAL_RIDGE))
    usual_variance = float(np.mean(1 / (1 - _leverage(features, inverse_gram))))
    offset = mean - centre @ response
    mapping = FieldMapping(
        fitted.model, basis, cheap.coords, offset, response, centre, inverse_gram, usual_variance
    )
    cheap_variance = variances @ response**2
    return MappingFit(mapping, top.values - errors, cheap_variance, (errors**2).mean(axis=0) + cheap_variance)


def _regressed(
    features: Array, values: Array, local: Array, variances: Array, run: Indices
) -> tuple[Array, Array]:
    """The response, and the held-out errors. Features and values are about their means."""
    spread = (values**2).sum() + _TINY
    total = 0.0
    response = np.zeros_like(local)
    errors = np.zeros_like(values)
    for ridge in RIDGES:
        solver = np.linalg.solve(_gram(features, ridge), features.T)
        held = _held_out_residuals(features @ solver + 1 / len(features), run)
        local_misses = (held @ features) @ local
        passed = local - (solver @ features) @ local
        strength = (local_misses**2).sum() + len(values) * variances @ (passed**2).sum(axis=1)
        misses = held @ values
        gain = (misses * local_misses).sum() / (strength + _TINY)
        misses -= gain * local_misses
        own_response = solver @ values + gain * passed
        risk = (misses**2).sum() + len(values) * variances @ (own_response**2).sum(axis=1)
        weight = (risk / spread + 1e-30) ** -SHARPNESS
        total += weight
        response += weight * own_response
        errors += weight * misses
    return response / total, errors / total


def _gram(features: Array, ridge: float) -> Array:
    gram = features.T @ features
    size = np.trace(gram) / len(features) + _TINY**0.5
    return np.asarray(gram + ridge * size * np.eye(len(gram)))


def _leverage(features: Array, inverse_gram: Array) -> Array:
    leverage: Array = ((features @ inverse_gram) * features).sum(axis=1, keepdims=True)
    return leverage


def _held_out_residuals(hat: Array, run: Indices) -> Array:
    """The matrix that takes values to their errors when each run is left out of a linear smoother."""
    residuals = np.eye(len(hat)) - hat
    for rows in (np.flatnonzero(run == one) for one in np.unique(run)):
        residuals[rows] = np.linalg.solve(residuals[np.ix_(rows, rows)], residuals[rows])
    return residuals
