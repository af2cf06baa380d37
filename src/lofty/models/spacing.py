"""Choose rows that are spread out."""

import numpy as np

from lofty.data.arrays import Array, Indices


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
