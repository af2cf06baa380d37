"""Given derivatives: whether they agree with the values, and how kriging can use them."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array
from lofty.data.runs import Runs

NEIGHBOURS = 3
MOST_FACTOR = 4.0
"""Derivatives that are off by more than this factor are in other units."""
NUDGE = 0.1
"""A derivative teaches about as much as another run would, this far along its input."""
STEP = 0.005
MOST_ROWS = 1200


def contradictions(runs: Runs) -> Array:
    """For each input, the factor that would bring one output's derivatives into line, or NaN if they are.

    Between neighbouring runs, the output changes by about the mean of their gradients times the step.
    """
    factors = np.full(runs.x.shape[1], np.nan)
    if runs.slopes is None or len(runs := runs[np.flatnonzero(np.isfinite(runs.slopes).any((1, 2)))]) < 4:
        return factors
    assert runs.slopes is not None
    x, slopes, given = (
        np.nan_to_num(runs.x),
        np.nan_to_num(runs.slopes[:, 0]),
        np.isfinite(runs.slopes).any((0, 1)),
    )
    nearest = KDTree(x).query(x, NEIGHBOURS + 1)[1][:, 1:]
    first, second = np.unique(
        np.sort([np.repeat(np.arange(len(x)), NEIGHBOURS), nearest.ravel()], axis=0), axis=1
    )
    changes, steps = runs.y[first, 0] - runs.y[second, 0], x[first] - x[second]
    parts = ((slopes[first] + slopes[second]) / 2 * steps)[:, given]
    if len(x) >= 2 * x.shape[1] + 3:
        factors[given] = _wrong_factors(np.hstack([parts, steps[:, ~given]]), changes, len(x), 0.9)[
            : given.sum()
        ]
    if np.isnan(factors).all() or (factors[given] < 0).mean() > 0.5:
        whole = _wrong_factors(parts.sum(1, keepdims=True), changes, len(x), 0.4)[0]
        factors[given] = factors[given] if np.isnan(whole) else whole
    return factors


def _wrong_factors(parts: Array, changes: Array, runs: int, least_explained: float) -> Array:
    """By least squares. A factor counts as wrong only if the fit is good, and it is clearly so."""
    inverse = np.linalg.pinv(parts)
    factors = inverse @ changes
    misfit = np.sum((changes - parts @ factors) ** 2)
    margins = 3 * np.sqrt(misfit / max(runs - 1 - len(factors), 1) * (inverse**2).sum(1))
    wrong = (abs(factors) > margins) & (
        (factors + margins < 1 / MOST_FACTOR) | (factors - margins > MOST_FACTOR)
    )
    return np.where(wrong & (misfit < (1 - least_explained) * changes @ changes), factors, np.nan)


def contradiction_of(expected: Array, given: Array) -> float:
    """The factor that would bring the given gradients into line with a model's, or NaN if they are."""
    expected, given = expected[np.isfinite(given)], given[np.isfinite(given)]
    overlap, tiny = expected @ given, np.finfo(float).tiny
    cosine, factor = (
        overlap / (np.linalg.norm(expected) * np.linalg.norm(given) + tiny),
        overlap / (given @ given + tiny),
    )
    wrong = cosine < -0.7 or (cosine > 0.9 and not 1 / MOST_FACTOR**2 < factor < MOST_FACTOR)
    return float(factor) if wrong and len(given) >= 8 else np.nan


def without_contradicted(runs: Runs, factors: Array) -> Runs:
    if runs.slopes is None:
        return runs
    return replace(runs, slopes=np.where(np.isnan(factors), runs.slopes, np.nan))[:]


def curvature_metric(gradients: Array) -> Array | None:
    """From (runs, inputs) gradients, some NaN: a symmetric stretch of the directions in which they vary most.

    The fourth root goes half of the way, since a few runs show those directions only roughly.
    """
    given = np.flatnonzero(np.isfinite(gradients).any(0))
    whole = gradients[np.isfinite(gradients[:, given]).all(1)][:, given]
    if len(whole) < 4 or len(given) < 2 or not np.ptp(whole, axis=0).any():
        return None
    strengths, axes = np.linalg.eigh(np.cov(whole.T))
    stretches, metric = (strengths / strengths.mean() + 0.1) ** 0.25, np.eye(gradients.shape[1])
    metric[np.ix_(given, given)] = axes * stretches / np.sqrt(np.mean(stretches**2)) @ axes.T
    return metric


def as_values(runs: Runs) -> Runs:
    """One output's rows, and for each derivative another a short step away, as far as there is room."""
    if runs.slopes is None:
        return runs
    rows, axes = np.nonzero(np.isfinite(runs.slopes[:, 0]))
    kept = np.random.default_rng(0).permutation(len(rows))[: max(MOST_ROWS - len(runs), 0)]
    rows, axes = rows[kept], axes[kept]
    steps = np.where(runs.x[rows, axes] < 0.5, STEP, -STEP)
    more = replace(runs, slopes=None)[np.r_[np.arange(len(runs)), rows]]
    more.x[len(runs) + np.arange(len(rows)), axes] += steps
    more.y[len(runs) :, 0] += steps * runs.slopes[rows, 0, axes]
    return more
