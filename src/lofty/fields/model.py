"""A field's model: up to three ways to predict it from scalar models, blended by their held-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import FieldRuns
from lofty.data.runs import Runs
from lofty.fields.alignment import Aligned, fit_aligned
from lofty.fields.gaps import filled, unseen_variance
from lofty.fields.interpolation import resample
from lofty.fields.lines import LEAST_POINTS, Line, find_lines
from lofty.fields.mapping import FieldMapping, fit_mapping
from lofty.fields.modes import FitWeights, ModalBasis, localised, principal_modes
from lofty.gp.belief import quantile
from lofty.gp.predictor import Predictor

LEAST_MODES, MOST_MODES = 6, 24
ALIGNED_ERROR = 0.1
"""Below this held-out error, over the spread of the runs, there is no front worth lining up."""
OPTIMISM = 2.0
"""Below it, hyperparameters that have seen a run also flatter the modes' mean square error this much."""
MOST_ALIGNED_POINTS = 5_000
VALUES_AT_A_TIME = 500_000
RELIEF = 0.75
"""The share of the modes' variance that is dropped where the mapping takes their place."""
UNSEEN = 0.1
"""Far from the runs the field may take shapes that none showed, so all points share this much variance."""
SHARPNESS = 2
"""Each way is weighted by this inverse power of its held-out mean square error."""


@dataclass(frozen=True)
class FieldModel:
    """Points of the design space, `x`, are in the unit box."""

    basis: ModalBasis
    scalars: Predictor
    """Of the weights of the basis."""
    mapping: FieldMapping | None
    aligned: Aligned | None
    shares: Array
    """(ways, points): how much each counts, in the order above."""
    held_out: Array
    """(runs, points): each expensive run, predicted without it. NaN with fewer than three."""
    held_variance: Array
    """(points,): the mean square error of those predictions."""
    usual_variance: float
    """The summed variance of the weights, at a run that is held out."""
    misfit: Array
    """(points,): the variance that is left even at a run, such as what the basis leaves out."""

    def predict(self, x: Array, level: float) -> tuple[Array, Array]:
        """The mean, and half the width of the interval: both (len(x), points)."""
        mean, half = np.empty((2, len(x), len(self.misfit)))
        for rows in self._chunks(x):
            mean[rows], variance = self.moments(x[rows])
            half[rows] = quantile(level) * np.sqrt(variance)
        return mean, half

    def expected_rmse(self, x: Array) -> float:
        """Over these points of the design space, and all the field's own."""
        return float(
            np.sqrt(sum(self.moments(x[rows])[1].mean(axis=1).sum() for rows in self._chunks(x)) / len(x))
        )

    def _chunks(self, x: Array) -> list[slice]:
        size = int(np.clip(VALUES_AT_A_TIME // len(self.misfit), 1, 256))
        return [slice(start, start + size) for start in range(0, len(x), size)]

    def usual_half_width(self, level: float) -> Array:
        """(points,): half the width of the interval for a run that is held out."""
        return np.asarray(quantile(level) * np.sqrt(self.held_variance + self.misfit))

    def moments(self, x: Array, points: Indices | slice = slice(None)) -> tuple[Array, Array]:
        """The mean and variance of a new run: both (len(x), points). The report traces this.

        The mean is the same at fewer `points`. The variance is not, since each has a share of the others'.
        """
        weight_variances = self.scalars.std(x) ** 2
        relative = weight_variances.sum(axis=1, keepdims=True) / self.usual_variance
        ways, of_mapping = self._ways(x, points)
        means = np.stack(ways)
        # The modes count for more where they are surer than usual, or where the mapping is less so.
        boosts = [of_mapping / np.maximum(relative, 1e-9), *[np.ones(relative.shape)] * (len(ways) - 1)]
        shares = self.shares[:, None, points] * np.stack(boosts)
        shares /= shares.sum(axis=0)
        mean = (shares * means).sum(axis=0)
        disagreement = (shares * (means - mean) ** 2).sum(axis=0)
        # One estimate comes from the scalar model, and one from the errors at runs that were held out.
        through_modes = weight_variances @ self.basis.modes[:, points] ** 2
        variance = (through_modes + relative * self.held_variance[points]) / 2
        if self.mapping:
            variance *= 1 - RELIEF * shares[1]
        unseen = UNSEEN * (1 - 1 / np.maximum(relative, 1)) * variance.mean(axis=1, keepdims=True)
        return mean, variance + unseen + disagreement + self.misfit[points]

    def _ways(self, x: Array, points: Indices | slice) -> tuple[list[Array], Array | float]:
        """The field by each way that the model has, and the mapping's relative variance."""
        weights = self.scalars.mean(x)
        modes = self.basis.modes
        aligned = [self.aligned.mean(x)[:, points]] if self.aligned else []
        if not (mapping := self.mapping):
            return [self.basis.mean[points] + weights @ modes[:, points], *aligned], 1.0
        cheap = mapping.cheap.mean(x)
        mapped = mapping.offset[points] + cheap @ mapping.response[:, points]
        # As in `_completed`, but without a pass over all the points for each row.
        weights = weights - self.basis.weights(mapping.offset) - cheap @ (mapping.response @ modes.T)
        return [mapped + weights @ modes[:, points], mapped, *aligned], mapping.relative_variance(cheap)


def fit_field(levels: Sequence[FieldRuns], fit: FitWeights, fit_cheap: FitWeights) -> FieldModel:
    """Fit a field's levels, of which the last is the expensive one, with these ways of fitting scalars."""
    *cheap, top = (replace(runs, values=filled(runs.values, runs.coords)) for runs in levels if len(runs))
    cheap.sort(key=lambda runs: (-len(runs), runs.values.std()))  # So the order given does not matter.
    placed = [(runs, resample(runs.values, runs.coords, top.coords)) for runs in [*cheap, top]]
    local = [Runs(runs.x, y, runs.run, np.zeros_like(runs.run)) for runs, y in placed if y is not None]

    # Without a cheap field, nothing supplies what the modes leave out.
    count = max(len(top) // 3, top.x.shape[1] + 2, LEAST_MODES if cheap else 2 * LEAST_MODES)
    basis = localised(principal_modes(top.values, min(count, MOST_MODES)))
    scalars = fit([replace(runs, y=basis.weights(runs.y)) for runs in local])
    mapped = fit_mapping(cheap, top, scalars.unit, fit_cheap) if cheap else None
    held = [_completed(basis, scalars.held_mean, mapped.held_out if mapped else None)]
    risks = [_mean_square(held[0] - top.values)]
    if mapped:
        held.append(mapped.held_out)
        risks.append(mapped.risk)

    aligned = None
    rough = np.sum(risks, axis=1).min() > ALIGNED_ERROR**2 * top.values.var(axis=0).sum()
    if not rough:
        risks[0] *= OPTIMISM
    elif lines := _lines_to_align(top.coords):
        aligned, lined_up = fit_aligned(local, lines, fit)
        held.append(lined_up)
        risks.append(_mean_square(lined_up - top.values))

    shares = _shares(np.array(risks))
    held_out = np.einsum("wp,wrp->rp", shares, np.array(held))
    held_variance = np.zeros(len(top.coords))
    usual_variance = 1.0
    unknown = unseen_variance(levels[-1].values, top.values, top.coords)
    if np.isnan(held_out).any():
        unknown += _blind_variance(top.values, [runs.y for runs in local[:-1]])
    else:
        held_variance += _mean_square(held_out - top.values)
        held_variance += mapped.cheap_variance * shares[1] ** 2 if mapped else 0
        usual_variance = (scalars.held_std**2).sum(axis=1).mean() or 1.0
    mapping = mapped.mapping if mapped else None
    model = FieldModel(
        basis, scalars.model, mapping, aligned, shares, held_out, held_variance, usual_variance, unknown
    )
    return replace(model, misfit=unknown + _mean_square(model.predict(scalars.unit, 0.5)[0] - top.values))


def _lines_to_align(coords: Array) -> list[Line]:
    lines = find_lines(coords) if len(coords) <= MOST_ALIGNED_POINTS else []
    return lines if all(len(line.points) >= LEAST_POINTS for line in lines) else []


def _completed(basis: ModalBasis, weights: Array, mapped: Array | None) -> Array:
    """The field with these weights. What the basis leaves out comes from the cheap field, if there is one."""
    if mapped is None:
        return basis.values(weights)
    return mapped + (weights - basis.weights(mapped)) @ basis.modes


def _mean_square(errors: Array) -> Array:
    return np.asarray(np.mean(errors**2, axis=0))


def _shares(risks: Array) -> Array:
    """From each way's mean square error at each point, (ways, points). Few runs tell little of one point."""
    if np.isnan(risks).any():
        return np.eye(len(risks))[:, [0]].repeat(risks.shape[1], axis=1)
    pooled = risks + risks.mean(axis=1, keepdims=True) + np.finfo(float).tiny
    shares = (pooled.min(axis=0) / pooled) ** SHARPNESS
    return np.asarray(shares / shares.sum(axis=0))


def _blind_variance(values: Array, cheap: Sequence[Array]) -> Array:
    """With too few runs to hold one out, the error may be as large as any level's variation, or the field."""
    variance = sum(level.var(axis=0) for level in [*cheap, values]) + np.zeros(values.shape[1])
    return np.asarray(
        variance + variance.mean() if variance.any() else _mean_square(values) + np.mean(values**2)
    )
