"""Recognising a table that consists of sweeps, such as polars, so that each is held out whole."""

from collections.abc import Sequence

import numpy as np

from lofty.arrays import Array, Indices

_FEWEST_SWEEPS = 3
"""With fewer, to hold one out would leave nothing to say how the sweeps differ."""
_SHORTEST_SWEEP = 4
_JITTER = 0.02
"""How far a tunnel's measured setting may wander, as a share of that input's range."""


def find_sweeps(x: Array, among: Sequence[bool] | None = None) -> tuple[int, Indices] | None:
    """The swept input and each row's run, if most rows lie on lines along one input.

    A full grid has such lines along every input, and the finest is taken: its neighbours flatter most.
    The answer does not depend on the order of the rows, or on repeated rows.
    `among` says which inputs can be swept.
    """
    if x.shape[1] < 2 or len(x) < _FEWEST_SWEEPS * _SHORTEST_SWEEP:
        return None
    x = np.nan_to_num(x)
    gaps = np.diff(np.sort(x, axis=0), axis=0)
    if np.sum(np.quantile(gaps, 0.3, axis=0) > gaps.sum(axis=0) / (8 * len(x))) > 1:
        return None  # Scattered points: the usual case, and quick to see.
    points, point = np.unique(x, axis=0, return_inverse=True)
    settings = np.column_stack([_settings(column) for column in points.T]).astype(np.uint64)
    # One number stands for all of a row's settings. Overflow wraps round, as a hash should.
    parts = settings * np.random.default_rng(0).integers(2**62, size=x.shape[1], dtype=np.uint64)
    whole = parts.sum(axis=1)
    best: tuple[int, Indices] | None = None
    fewest = len(points)
    for swept in (at for at in range(x.shape[1]) if among is None or among[at]):
        _, run, lengths = np.unique(whole - parts[:, swept], return_inverse=True, return_counts=True)
        long = lengths[lengths >= _SHORTEST_SWEEP]
        if len(lengths) < fewest and 2 * long.sum() > len(points):
            best = (swept, run[point.ravel()])
            fewest = len(lengths)
    # To hold out all the rows of a choice would leave nothing to say how it differs.
    kinds = 0 if among is None or all(among) else len(np.unique(points[:, np.logical_not(among)], axis=0))
    return best if fewest >= max(_FEWEST_SWEEPS, kinds + 1) else None


def _settings(column: Array) -> Indices:
    """A number for each distinct setting. Values in tight, well-separated clusters count as one."""
    values, index = np.unique(column, return_inverse=True)
    reach = _JITTER * (values[-1] - values[0])
    gaps = np.diff(values)
    starts = np.r_[True, gaps > reach]
    widths = values[np.r_[starts[1:], True]] - values[starts]
    jittered = widths.max() <= 2 * reach and len(values) >= _SHORTEST_SWEEP * starts.sum()
    return np.cumsum(starts)[index] if jittered else index
