"""Where expensive runs lie: scattered, as a sampler puts them, or as engineers lay out a test."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import qmc


def at_random(rng, inputs, count):
    return rng.random((count, inputs))


def spread_out(rng, inputs, count):
    """Each run far from those before, as a sampler of variance has them."""
    pool = qmc.LatinHypercube(inputs, rng=rng).random(10 * count)
    rows = [0]
    while len(rows) < count:
        rows.append(cdist(pool, pool[rows]).min(1).argmax())
    return pool[rows]


def factorial(rng, inputs, count):
    """Two or three settings of each input: all their combinations, or as many as can be afforded."""
    settings = rng.choice([2, 3]) if inputs > 2 else int(count ** (1 / inputs))
    runs = np.unique(rng.integers(settings, size=(20 * count, inputs)), axis=0) / (settings - 1)
    return rng.permutation(runs)[: 2 * count]


def sweeps(rng, inputs, count):
    """The first input swept, at a few settings of the others."""
    others = rng.choice([0.0, 0.5, 1.0], (30, inputs)) if rng.random() < 0.5 else rng.random((30, inputs))
    others[:, 0] = 0
    others = rng.permutation(np.unique(others, axis=0))[: rng.integers(2, 5)]
    angles = np.linspace(0, 1, max(3 * count // (2 * len(others)), 4))
    return (others[:, None] + np.outer(angles, np.arange(inputs) == 0)).reshape(-1, inputs)


def one_factor_at_a_time(rng, inputs, count):
    steps, middle = np.linspace(0, 1, max(count // inputs + 1, 3)), rng.uniform(0.2, 0.6, inputs)
    return np.vstack([np.where(axis, steps[:, None], middle) for axis in np.eye(inputs, dtype=bool)])


def one_input_held(rng, inputs, count):
    runs = spread_out(rng, inputs, count)
    runs[:, rng.integers(1, inputs)] = rng.choice([0, 0.5, 0.5])
    return runs


def stopped_short(rng, inputs, count):
    runs = spread_out(rng, inputs, count)
    runs[:, 0] *= rng.uniform(0.5, 0.8)
    return runs


def closing_in(rng, inputs, count):
    """As an optimiser leaves them."""
    first = rng.random((count // 2, inputs))
    steps = rng.normal(size=(count - len(first), inputs))
    return np.vstack([first, first[0] + steps * np.geomspace(0.12, 0.005, len(steps))[:, None]]).clip(0, 1)


SCATTERED = (at_random, spread_out)
STRUCTURED = (factorial, sweeps, one_factor_at_a_time, one_input_held, stopped_short, closing_in)
