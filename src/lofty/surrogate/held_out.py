"""Cross-validation: each expensive row, predicted without its run."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from lofty.arrays import Array, Indices
from lofty.data.runs import Dataset
from lofty.gp.predictor import Predictor
from lofty.gp.validation import LEAST_RUNS, HeldOut
from lofty.surrogate.preparation import in_unit_box, prepared

MOST_FOLDS = 10
NEAR, NEAR_SHARE = 0.02, 0.1
"""Twins are within this distance in the unit box, and within this share of the usual gap between rows."""
ALIKE = 0.05
"""Mirror images have outputs whose sizes are within this share of their spread."""


def hold_out(
    data: Dataset, model: Predictor, refit: Callable[[Dataset], Predictor], seed: int, quick: bool
) -> HeldOut:
    if not len(data.levels[-1]):
        return HeldOut(*np.empty((3, *data.levels[-1].y.shape)))
    top = replace(data.levels[-1], run=held_together(data))
    data, known = replace(data, levels=(*data.levels[:-1], top)), np.isfinite(top.y)
    held = model.left_out(in_unit_box(top, data.space), seed, quick)
    enough = np.array([len(np.unique(top.run[rows])) >= LEAST_RUNS for rows in known.T], dtype=bool)
    return HeldOut(*np.where(known & enough, _in_folds(data, refit) if held is None else held, np.nan))


def held_together(data: Dataset) -> Indices:
    """A label for each expensive row. A run shares its label with its near twins and its mirror images.

    Either would give its result away, and make the model look far better than it is.
    """
    top, space = data.levels[-1], data.space
    if not len(top):
        return top.run
    unit, spreads = np.nan_to_num(space.to_unit(top.x)), np.nanstd(top.y, axis=0)
    near = min(NEAR, NEAR_SHARE * len(top) ** (-1 / max(int(np.count_nonzero(np.ptp(unit, axis=0))), 1)))
    folded = np.nan_to_num(space.to_unit(np.where(space.lower < 0, abs(top.x), top.x)))
    first, second = KDTree(folded).query_pairs(near, output_type="ndarray").T
    twins = np.linalg.norm(unit[first] - unit[second], axis=1) <= near
    twins |= ~(abs(abs(top.y[first]) - abs(top.y[second])) > ALIKE * spreads).any(1)
    run = np.unique(top.run, return_inverse=True)[1]
    links = coo_array((np.ones(twins.sum()), (run[first[twins]], run[second[twins]])), (run.max() + 1,) * 2)
    count, labels = connected_components(links, directed=False)
    return np.asarray(labels[run] if count >= LEAST_RUNS else run)


def _in_folds(data: Dataset, refit: Callable[[Dataset], Predictor]) -> Array:
    *cheap, top = data.levels
    ordered, places = prepared(top, data.space)
    folds = ordered.run[places] % (MOST_FOLDS if len(top) < 1000 else 4)
    held, known = np.full((3, *top.y.shape), np.nan), np.isfinite(top.y)
    for out in (folds == fold for fold in np.unique(folds)):
        # An output that only this fold has cannot be learned without it: it gets a placeholder.
        orphaned = ~known[~out].any(0)
        if not orphaned.all():
            kept, x = top[~out], data.space.to_unit(top.x[out])
            kept.y[0, orphaned] = 0.0
            fitted = refit(replace(data, levels=(*cheap, kept)))
            held[:, out] = fitted.estimate(x, 0.95)
            held[:, out[:, None] & orphaned] = np.nan
    return held
