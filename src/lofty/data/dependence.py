"""Telling a column that was computed from one that was chosen."""

import numpy as np

from lofty.data.arrays import Array

_MOST_ROWS = 2_000
_MOST_TO_PAIR = 12


def explained_share(others: Array, values: Array) -> float:
    """The share of a column, or its logarithm, that a polynomial in others predicts on held-out rows."""
    rows = np.c_[others, values]
    rows = np.unique(rows[np.isfinite(rows).all(axis=1)][:: len(rows) // _MOST_ROWS + 1], axis=0)
    if not others.size or len(rows) < 8 or np.ptp(rows[:, -1]) == 0:
        return 0.0
    rows = rows[:, np.ptp(rows, axis=0) > 0]
    best = 0.0
    for scaled in (rows, np.log(rows, out=rows.copy(), where=rows.min(axis=0) > 0)):
        unit = (scaled - scaled.min(axis=0)) / np.maximum(np.ptp(scaled, axis=0), np.finfo(float).tiny) - 0.5
        x, y = unit[:, :-1], unit[:, -1]
        linear = np.c_[np.ones(len(x)), x]
        designs = [linear]
        if x.shape[1] <= _MOST_TO_PAIR:
            first, second = np.triu_indices(x.shape[1])
            designs += [np.c_[linear, x**2, x**3], np.c_[linear, x[:, first] * x[:, second], x**3]]
        for design in (design for design in designs if len(y) >= 1.5 * design.shape[1] + 3 and y.var()):
            inverse = np.linalg.pinv(design.T @ design, hermitian=True) @ design.T
            leverage = np.einsum("ij,ji->i", design, inverse)
            held_out = (y - design @ (inverse @ y)) / np.maximum(1 - leverage, 1e-6)
            best = max(best, 1 - np.mean(held_out**2) / y.var())
    return float(best)


def is_evenly_spread(values: Array) -> bool:
    """Whether Kolmogorov's test, with enough values to tell, finds them uniform, as a design's are."""
    ordered = np.sort(values)
    distance = abs(ordered - np.linspace(ordered[0], ordered[-1], len(values))).max()
    return bool(len(values) >= 40 and distance < 1.36 * np.ptp(values) / np.sqrt(len(values)))
