"""Quick tests of what a column depends on, made before there is a model."""

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.failures import failure_marks

_MOST_ROWS = 2_000
_MOST_TO_PAIR = 12
_MOST_FOR_KERNELS = 200
_LENGTHS = (0.25, 0.7, 2.0, 6.0)
"""Length scales to try, in ranges of the inputs."""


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
        x = unit[:, :-1]
        y = unit[:, -1]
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


def are_mingled(x: Array, kind: Indices) -> bool:
    """Whether a point's nearest neighbour is of another kind at least half as often as by chance."""
    rows = _sample(x, kind.astype(float))
    unit = _scaled(x[rows])
    distances = ((unit[:, None] - unit) ** 2).sum(axis=2)
    np.fill_diagonal(distances, np.inf)
    other = kind[rows, None] != kind[rows]
    return bool(2 * other[np.arange(len(rows)), distances.argmin(axis=1)].mean() >= other.mean())


def evidence_of_kinds(x: Array, kind: Indices, y: Array) -> float:
    """The log Bayes factor for results (rows, outputs) depending on each row's kind, as well as on x."""
    best = -np.inf
    for values in np.where(failure_marks(y), np.nan, y).T:
        rows = _sample(np.c_[x, kind], values)
        if len(rows) > 3 and np.ptp(values[rows]):
            same = kind[rows, None] == kind[rows]
            unit = _scaled(x[rows])
            kernels = [1 + _matern(unit, unit, length) for length in _LENGTHS]
            apart = [
                kernel * np.where(same, 1, shared) for kernel in kernels for shared in (0.7, 0.99, 0.9999)
            ]
            centred = values[rows] - values[rows].mean()
            best = max(best, _evidence(apart, centred, 1e-8) - _evidence(kernels, centred, 1e-8))
    return float(best)


def evidence_against_symmetry(x: Array, y: Array, signs: Array, parity: int) -> float:
    """The log Bayes factor for any smooth function, against one with y(signs x) = parity y(x)."""
    rows = _sample(x, y)
    unit = _scaled(x[rows])
    values = y[rows] - (y[rows].mean() if parity > 0 else 0)
    if len(rows) < 4 or not np.ptp(values):
        return 0.0
    pairs = [[1 + _matern(unit, other, length) for other in (unit, unit * signs)] for length in _LENGTHS]
    # Noise of 1 % is always allowed, as no mesh or model is quite symmetric.
    free = _evidence([direct for direct, _ in pairs], values, 1e-4)
    return free - _evidence([(direct + parity * mirrored) / 2 for direct, mirrored in pairs], values, 1e-4)


def _sample(x: Array, y: Array) -> Indices:
    """Some distinct rows that have a value: the same ones in whatever order they come."""
    known = np.flatnonzero(np.isfinite(y))
    rows = known[np.unique(np.c_[x, y][known], axis=0, return_index=True)[1]]
    return np.random.default_rng(0).permutation(rows)[:_MOST_FOR_KERNELS]


def _scaled(x: Array) -> Array:
    """Zero stays zero, so that mirror images remain so."""
    ranges: Array = np.ptp(x, axis=0)
    return x / np.where(ranges > 0, ranges, np.maximum(abs(x[0]), 1))


def _matern(first: Array, second: Array, length: float) -> Array:
    """(1 + r + r² / 3) exp(-r), for r = √5 distance / length."""
    r = np.sqrt(5 * ((first[:, None] - second) ** 2).sum(axis=2)) / length
    return np.asarray((1 + r + r**2 / 3) * np.exp(-r))


def _evidence(kernels: list[Array], y: Array, least_noise: float) -> float:
    """The highest log likelihood of y under a Gaussian process with one of the kernels, and any noise."""
    best = -np.inf
    y = y / abs(y).max()
    for kernel in kernels:
        variances, axes = np.linalg.eigh(kernel)
        noisy = variances.clip(0) + np.geomspace(least_noise, 100, 21)[:, None] * max(
            kernel.var() ** 0.5, 1e-6
        )
        size = ((y @ axes) ** 2 / noisy).mean(axis=1)
        best = max(best, -0.5 * (len(y) * np.log(size) + np.log(noisy).sum(axis=1)).min())
    return float(best)
