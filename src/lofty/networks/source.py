"""Train a network on one level alone: the paper's source network, or its Method 1."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.networks.adam import Adam, Layers, paces
from lofty.networks.batches import deal, lengthened, moments, noise_table, solved_output, standardised
from lofty.networks.layers import (
    MOST_SPARE,
    SOURCE_DROPOUT,
    TARGET_DROPOUT,
    WIDTHS,
    Network,
    affine,
    centred,
    hidden,
)
from lofty.networks.losses import plain_loss

BATCH = 64
EPSILON = 1e-3
PATIENCE = 6
"""Training stops after so many stretches without a better validation error."""
LEAST_TO_SPLIT = 20


@dataclass(frozen=True)
class Recipe:
    """What the paper leaves open. Tuned on generated problems and on designs that are not for testing."""

    rate: float
    pull: float
    """Weight decay, for up to 100 rows."""
    with_dropout: int
    """Stretches of steps, for up to 100 rows."""
    without_dropout: int
    gain: float
    """The size of the random weights. The first layer's are half of it."""
    first_bias: float
    bias: float
    ridge: float


MANY_ROWS = Recipe(0.01, 0.6, 16, 30, gain=1.0, first_bias=0.5, bias=0.2, ridge=1e-6)
FEW_ROWS = Recipe(0.005, 1.0, 8, 12, gain=0.55, first_bias=2.0, bias=0.6, ridge=1e-3)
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
    return network, np.sqrt(
        ((errors**2).sum(axis=0) / np.ma.masked_equal(errors.count(axis=0), 0)).filled(np.nan)
    )


def train_alone(x: Array, y: Array, seed: int) -> Network:
    """Method 1: the target network with no source. Expensive runs are too few to hold any back."""
    rows = np.arange(len(x))
    dropout = np.array([0, np.mean(TARGET_DROPOUT)])
    return _train(x, y, rows, rows[:0], dropout, np.random.default_rng(seed))


def _train(
    x: Array, y: Array, training: Indices, validation: Indices, dropout: Array, rng: np.random.Generator
) -> Network:
    recipe = FEW_ROWS if len(x) < 40 else MANY_ROWS
    shift, scale = moments(y[training])
    x = centred(x)
    y = standardised(y, shift, scale)
    layers, rates = _start(np.ptp(x, axis=0) > 0, y.shape[1], recipe, rng)
    anchor = tuple(np.vstack([0 * layer[:-1], layer[-1]]) for layer in layers)
    adam = Adam(plain_loss, layers, anchor, recipe.pull * min(100 / len(x), 1), EPSILON)
    noise = noise_table(rng)
    planned = lengthened(recipe.with_dropout, len(x), 100)

    rows = (x[training], y[training])
    least = np.inf
    useful = 0
    for stretch, pace in enumerate(paces(planned), start=1):
        adam.advance(rates, pace, deal(*rows, BATCH, dropout, rng), noise)
        error = _validation_error(adam.layers, x[validation], y[validation])
        if error <= least:
            layers = adam.layers
            least = error
            useful = stretch
        elif stretch - useful >= PATIENCE * planned / recipe.with_dropout:
            break

    # Dropout leaves a bias in the network that predicts without it. So it ends without, on the validation
    # rows too, and for only as long as those rows showed to be of use.
    adam.layers = layers
    both = np.concatenate([training, validation])
    rows = x[both], y[both]
    for pace in paces(round(recipe.without_dropout * max(useful / recipe.with_dropout, 0.5))):
        adam.advance(rates, pace, deal(*rows, BATCH, 0.0, rng), noise)
    *first, last = adam.layers
    features = hidden(first, rows[0])
    carried = features[:, : min(x.shape[1], MOST_SPARE)]
    carried *= np.ptp(carried, axis=0) > 0  # An input that never varied must not stand in for the bias.
    return Network((*first, solved_output(last, features, rows[1], recipe.ridge)), shift, scale)


def _validation_error(layers: Layers, x: Array, y: Array) -> float:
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
    first[:-1] *= varied[:, None] / 2
    rates[0][:-1][~varied] = 0  # Nothing can be learned of an input that this level lacks or holds fixed.
    kinks = rng.uniform(-1, 1, first[:-1].shape)
    first[-1] = recipe.first_bias * np.linalg.norm(first[:-1], axis=0) - np.sum(first[:-1] * kinks, axis=0)

    # Training keeps only what this level needs, and the layers are then frozen. Spare units keep the
    # inputs themselves, so that a dearer level can differ from this one by a linear trend.
    spare = min(inputs, MOST_SPARE)
    directions = np.eye(inputs) if inputs == spare else np.linalg.qr(rng.normal(size=(inputs, spare)))[0]
    first[:, :spare] = 2 * np.vstack([directions, np.ones(spare)])
    for layer, rate in zip(rest, rates[1:], strict=True):
        layer[:spare] = rate[:spare] = 0
    for layer in rest[:2]:
        layer[:, :spare] = np.eye(len(layer), spare)
    for rate in rates[:3]:
        rate[:, :spare] = 0
    return (first, *rest), rates
