"""Standardised rows, dealt out in batches of a fixed shape."""

import numpy as np

from lofty.arrays import Array
from lofty.networks.adam import STRETCH
from lofty.networks.losses import Batch

_OFFSETS = 2**15


def noise_table(rng: np.random.Generator) -> Array:
    return rng.random(2 * _OFFSETS, dtype=np.float32)


def deal(x: Array, y: Array, size: int, dropout: Array | float, rng: np.random.Generator) -> Batch:
    """A stretch of batches. Fewer rows than `size` are all in every batch, with padding of no weight."""
    if len(x) <= size:
        rows = np.broadcast_to(np.arange(size) % len(x), (STRETCH, size))
    else:
        rows = np.resize(rng.choice(len(x), min(len(x), STRETCH * size), replace=False), (STRETCH, size))
    known = np.isfinite(y[rows]) & (np.arange(size) < len(x))[:, None]
    share = known / min(size, len(x))
    rates = np.broadcast_to(dropout, (STRETCH, 2))
    return Batch(x[rows], np.nan_to_num(y[rows]), share, rates, rng.integers(_OFFSETS, size=STRETCH))


def moments(y: Array) -> tuple[Array, Array]:
    """Each output's mean and standard deviation over the rows that have it (Eq. 2); 0 and 0 if none has."""
    known = np.ma.masked_invalid(y)
    return known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)


def solved_output(layer: Array, features: Array, y: Array, ridge: float) -> Array:
    """The output layer that fits best, by ridge regression towards the one given."""
    layer = layer.copy()
    for column, values in enumerate(y.T):
        known = np.isfinite(values)
        design = np.column_stack([features[known], np.ones(known.sum())])
        normal = design.T @ design + ridge * max(len(design), 1) * np.eye(len(layer))
        layer[:, column] += np.linalg.solve(normal, design.T @ (values[known] - design @ layer[:, column]))
    return layer


def standardised(y: Array, shift: Array, scale: Array) -> Array:
    return (y - shift) / np.where(scale > 0, scale, 1.0)


def lengthened(stretches: int, rows: int, usual_rows: int) -> int:
    """More rows are worth more steps, up to a point."""
    return round(stretches * min(max(rows / usual_rows, 1) ** 0.5, 10))
