"""Filling in the points that a run lacks, such as dead taps."""

import numpy as np

from lofty.arrays import Array
from lofty.fields.interpolation import nearest_points, resample

MOST_EXAMPLES = 60
RIDGE = 1e-2
ROUNDS = 5
MOST_SMOOTHED_POINTS = 10_000


def filled(values: Array, coords: Array) -> Array:
    """(runs, points) without NaN.

    A run is matched, at its live points, by a sum of the other runs, which then gives its gaps (gappy POD).
    What that sum leaves out is interpolated from the points beside each gap.
    """
    live = np.isfinite(values)
    if live.all():
        return values
    seen = live.any(axis=0)
    if not seen.all():
        return _interpolated(filled(values[:, seen], coords[seen]), coords[seen], coords)
    whole = np.where(live, values, np.nanmean(values, axis=0))
    fullest = np.argsort(-live.sum(axis=1), kind="stable")[:MOST_EXAMPLES]
    for last in [False] * (ROUNDS - 1) + [True]:
        mean = whole.mean(axis=0)
        examples = whole[fullest] - mean
        gram = examples @ examples.T
        ridge = (RIDGE * gram.trace() / len(gram) or 1.0) * np.eye(len(gram))
        for row in np.flatnonzero(~live.all(axis=1)):
            known = live[row]
            others = fullest != row
            in_gaps = examples[:, ~known]
            own = np.where(known, values[row] - mean, 0)
            system = (gram - in_gaps @ in_gaps.T + ridge)[np.ix_(others, others)]
            amounts = np.zeros(len(gram))
            amounts[others] = np.linalg.solve(system, (examples @ own)[others])
            whole[row, ~known] = mean[~known] + amounts @ in_gaps
            if last and len(coords) <= MOST_SMOOTHED_POINTS:
                rest = (own - amounts @ examples)[None, known]
                whole[row, ~known] += _interpolated(rest, coords[known], coords[~known])[0]
    return whole


def _interpolated(values: Array, coords: Array, target: Array) -> Array:
    moved = resample(values, coords, target)
    assert moved is not None  # Both are points of one mesh.
    return moved


def unseen_variance(values: Array, whole: Array, coords: Array) -> Array:
    """(points,): the variance where no run has a value, from how far the neighbours lie from the filling."""
    seen = np.isfinite(values).any(axis=0)
    variance = np.zeros(len(coords))
    if not seen.all():
        nearest = nearest_points(coords[seen], coords[~seen], min(2, int(seen.sum())))[1]
        variance[~seen] = ((whole[:, seen][:, nearest] - whole[:, ~seen, None]) ** 2).mean(axis=(0, 2))
    return variance
