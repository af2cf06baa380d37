"""Choose rows that are spread out."""

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Indices

CELLS, CROWD = 64, 4
LEAST_CROWDED = 200


def uncrowded(x: Array) -> Indices:
    """The rows, less the surplus of any part of the space that has far more than the others."""
    if len(x) < LEAST_CROWDED:
        return np.arange(len(x))
    cells = KDTree(x[spread_order(x, CELLS)]).query(x)[1]
    counts = np.bincount(cells, minlength=CELLS)
    usual = int(np.median(counts)) + 1
    counts[counts > CROWD * usual] = usual
    members = [np.flatnonzero(cells == cell) for cell in range(CELLS)]
    kept = np.sort(
        np.concatenate([rows[spread_order(x[rows], counts[at])] for at, rows in enumerate(members)])
    )
    return kept if len(kept) < 0.7 * len(x) else np.arange(len(x))


def spread_order(x: Array, count: int | None = None) -> Indices:
    """The first `count` rows, each the farthest from those before it. With no more rows than that, all."""
    if count is not None and len(x) <= count:
        return np.arange(len(x))
    rows, norms = np.zeros(count or len(x), dtype=int), np.vecdot(x, x)
    gaps = np.full(len(x), np.inf)
    for place in range(1, len(rows)):
        last = rows[place - 1]
        np.minimum(gaps, norms + norms[last] - 2 * x @ x[last], out=gaps)
        gaps[last] = -1
        rows[place] = gaps.argmax()
    return rows
