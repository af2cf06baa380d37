"""Train a network on one level alone: the paper's source network, or its Method 1."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lofty.data.arrays import Array, Indices, Mask
from lofty.models.network.batches import deal, lengthened, moments, noise_table, solved_output, standardised
from lofty.models.network.descent import Descent, Layers, paces
from lofty.models.network.layers import (
    MOST_SPARE,
    SOURCE_DROPOUT,
    TARGET_DROPOUT,
    WIDTHS,
    Network,
    affine,
    centred,
    hidden,
)
from lofty.models.network.losses import mse, plain_loss

BATCH = 64
PATIENCE = 6
"""Training stops after so many stretches without a better validation error."""
LEAST_TO_SPLIT = 20


@dataclass(frozen=True)
class Recipe:
    rate: float
    pull: float
    epsilon: float
    stretches: int
    first_gain: float
    gain: float
    first_bias: float
    bias: float
    ridge: float
    spare_gain: float = 2.0
    polish: int = 20


MANY_ROWS = Recipe(
    rate=0.01,
    pull=0.6,
    epsilon=1e-3,
    stretches=16,
    first_gain=0.5,
    gain=1,
    first_bias=0.5,
    bias=0.2,
    ridge=1e-6,
)
FEW_ROWS = Recipe(
    rate=0.005,
    pull=1,
    epsilon=1e-3,
    stretches=8,
    first_gain=0.3,
    gain=0.5,
    first_bias=1.5,
    bias=0.2,
    ridge=1e-3,
    polish=12,
)
"""Large biases start the network almost linear, which is the best guess from a few runs."""


def split(rows: int, rng: np.random.Generator) -> list[Indices]:
    """Training, validation and test rows: 80, 10 and 10 %, where there are enough to spare."""
    held = min(rows // 10, 1000) if rows >= LEAST_TO_SPLIT else 0
    return np.split(rng.permutation(rows), [rows - 2 * held, rows - held])


def train_source(x: Array, y: Array, seed: int) -> tuple[Network, Array]:
    """The source network of Table 1, and its error on the test rows."""
    rng = np.random.default_rng(seed)
    training, validation, test = split(len(x), rng)
    network = _train(x, y, training, validation, np.full(2, SOURCE_DROPOUT), rng)
    errors = np.ma.masked_invalid(
        network.standardised(x[test]) - standardised(y[test], network.shift, network.scale)
    )
    return network, np.sqrt((errors**2).mean(axis=0).filled(np.nan))


def train_alone(x: Array, y: Array, seed: int) -> Network:
    """Method 1: the target network with no source. Expensive runs are too few to hold any back."""
    rows, dropout = np.arange(len(x)), np.array([0, np.mean(TARGET_DROPOUT)])
    return _train(x, y, rows, rows[:0], dropout, np.random.default_rng(seed))


def _train(
    x: Array, y: Array, training: Indices, validation: Indices, dropout: Array, rng: np.random.Generator
) -> Network:
    recipe = FEW_ROWS if len(x) < 40 else MANY_ROWS
    shift, scale = moments(y[training])
    x, y = centred(x), standardised(y, shift, scale)
    layers, rates = _start(np.ptp(x, axis=0) > 0, y.shape[1], recipe, rng)
    anchor = tuple(np.vstack([0 * layer[:-1], layer[-1]]) for layer in layers)
    descent = Descent(plain_loss, layers, anchor, recipe.pull * min(100 / len(x), 1), recipe.epsilon)
    noise, planned = noise_table(rng), lengthened(recipe.stretches, len(x), 100)

    rows, least, useful = (x[training], y[training]), np.inf, 0
    for stretch, pace in enumerate(paces(planned), start=1):
        descent.advance(rates, pace, deal(*rows, BATCH, dropout, rng), noise)
        error = _validation_error(descent.layers, x[validation], y[validation], *rows)
        if error <= least:
            layers, least, useful = descent.layers, error, stretch
        elif stretch - useful >= PATIENCE * planned / recipe.stretches:
            break

    # Dropout leaves a bias in the network that predicts without it. So it ends without, on the validation
    # rows too, and for only as long as those rows showed to be of use.
    descent.layers, both = layers, np.concatenate([training, validation])
    rows = x[both], y[both]
    for pace in paces(round(recipe.polish * max(useful / recipe.stretches, 0.5))):
        descent.advance(rates, pace, deal(*rows, BATCH, 0.0, rng), noise)
    *first, last = descent.layers
    return Network((*first, solved_output(last, hidden(first, rows[0]), rows[1], recipe.ridge)), shift, scale)


def _validation_error(layers: Layers, x: Array, y: Array, tx, ty) -> float:
    return float(np.nansum((affine(layers[-1], hidden(layers, x)) - y) ** 2))


def _start(
    varied: Mask, outputs: int, recipe: Recipe, rng: np.random.Generator
) -> tuple[Layers, list[Array]]:
    """Random layers, and the learning rate of each weight."""
    inputs = len(varied)
    first, *rest = (
        np.vstack(
            [rng.normal(0, recipe.gain / np.sqrt(rows), (rows, columns)), np.full(columns, recipe.bias)]
        )
        for rows, columns in pairwise((inputs, *WIDTHS, outputs))
    )
    rates = [np.full(layer.shape, recipe.rate) for layer in (first, *rest)]
    first[:-1] *= recipe.first_gain / recipe.gain * varied[:, None]
    rates[0][:-1][~varied] = 0  # Nothing can be learned of an input that this level lacks or holds fixed.
    kinks = rng.uniform(-1, 1, first[:-1].shape)
    first[-1] = recipe.first_bias * np.linalg.norm(first[:-1], axis=0) - np.sum(first[:-1] * kinks, axis=0)

    # Training keeps only what this level needs, and the layer is then frozen. Spare units keep the inputs.
    spare = min(inputs, MOST_SPARE)
    directions = np.eye(inputs) if inputs == spare else np.linalg.qr(rng.normal(size=(inputs, spare)))[0]
    first[:, :spare] = recipe.spare_gain * np.vstack([directions, np.ones(spare)])
    rest[0][:spare] = rates[0][:, :spare] = rates[1][:spare] = 0
    return (first, *rest), rates
