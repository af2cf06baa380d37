"""The expensive field as a linear function of the cheap one.

    expensive(x) = offset + cheap weights(x) @ (gain * cheap modes + ridge regression of the rest)

The first term passes on the cheap field's local value, which reaches shapes that no expensive run has shown.
The second needs no common coordinates, and lets a point draw on the whole cheap field.
"""

from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import FieldRuns
from lofty.data.runs import Runs
from lofty.fields.interpolation import resample
from lofty.fields.modes import FitWeights, ModalBasis, principal_modes
from lofty.gp.predictor import Predictor

MODES = 12
RIDGES = np.logspace(-6, 1, 15)
SHARPNESS = 4
"""Ridges are averaged, each weighted by this inverse power of its held-out mean square error."""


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

    def cheap_field(self, x: Array) -> Array:
        return self.basis.values(self.cheap.mean(x))

    def mean(self, x: Array) -> Array:
        return np.asarray(self.offset + self.cheap.mean(x) @ self.response)


def fit_mapping(
    cheap: FieldRuns, top: FieldRuns, unit: Array, fit: FitWeights
) -> tuple[FieldMapping, Array, Array]:
    """The mapping; each expensive run as predicted without it; and the cheap model's variance (points,)."""
    basis = principal_modes(cheap.values, MODES)
    weights = basis.weights(cheap.values)
    fitted = fit([Runs(cheap.x, weights, cheap.run, np.zeros_like(cheap.run))])
    # At the expensive runs the cheap level is usually known. Anywhere else its model adds an error.
    doubt = np.nan_to_num(((fitted.held_mean - weights) ** 2).mean(axis=0))
    local = resample(basis.modes, cheap.coords, top.coords)
    local = np.zeros((len(basis.modes), len(top.coords))) if local is None else local
    features = fitted.model.mean(unit)
    centre = features.mean(axis=0)
    mean = top.values.mean(axis=0)
    if len(np.unique(top.run)) < 3:
        response = local
        errors = np.full_like(top.values, np.nan)
    else:
        response, errors = _regressed(features - centre, top.values - mean, local, doubt, top.run)
    return (
        FieldMapping(fitted.model, basis, cheap.coords, mean - centre @ response, response),
        top.values - errors,
        doubt @ response**2,
    )


def _regressed(
    features: Array, values: Array, local: Array, doubt: Array, run: Indices
) -> tuple[Array, Array]:
    """The response, and the held-out errors. Features and values are about their means."""
    gram = features.T @ features
    tiny = np.finfo(float).tiny
    size = np.trace(gram) / len(features) + tiny**0.5
    spread = (values**2).sum() + tiny
    total = 0.0
    response = np.zeros_like(local)
    errors = np.zeros_like(values)
    for ridge in RIDGES:
        solver = np.linalg.solve(gram + ridge * size * np.eye(len(gram)), features.T)
        held = _held_out_residuals(features @ solver + 1 / len(features), run)
        misses = held @ values
        local_misses = (held @ features) @ local
        passed = local - (solver @ features) @ local
        strength = (local_misses**2).sum() + len(values) * doubt @ (passed**2).sum(axis=1)
        gain = (misses * local_misses).sum() / (strength + tiny)
        one = solver @ values + gain * passed
        misses = misses - gain * local_misses
        risk = (misses**2).sum() + len(values) * doubt @ (one**2).sum(axis=1)
        weight = (risk / spread + 1e-30) ** -SHARPNESS
        total = total + weight
        response = response + weight * one
        errors = errors + weight * misses
    return response / total, errors / total


def _held_out_residuals(hat: Array, run: Indices) -> Array:
    """The matrix that takes values to their errors when each run is left out of a linear smoother."""
    residuals = np.eye(len(hat)) - hat
    for rows in (np.flatnonzero(run == one) for one in np.unique(run)):
        residuals[rows] = np.linalg.solve(residuals[np.ix_(rows, rows)], residuals[rows])
    return residuals
