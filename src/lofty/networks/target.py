"""Transfer a source network to a dearer level, and fine-tune it with the MSD loss (Table 1, Algorithm 1)."""

from dataclasses import asdict

import numpy as np
from scipy.spatial.distance import pdist

from lofty.arrays import Array
from lofty.networks.adam import STRETCH, Adam, Layers, paces
from lofty.networks.batches import deal, lengthened, moments, noise_table, solved_output, standardised
from lofty.networks.evidence import typical_size, weigh_source
from lofty.networks.layers import (
    TARGET_DROPOUT,
    WIDTHS,
    Network,
    Trained,
    affine,
    centred,
    hidden,
)
from lofty.networks.losses import Reference, msd_loss
from lofty.networks.options import LossWeights

BATCH = 16
STRETCHES = 6
SECOND_RATE, THIRD_RATE, NEW_RATE = 0.003, 0.002, 0.0003
PULL = 3.0
"""Weight decay towards the source, which lets a round forget what fewer runs had suggested."""
EPSILON = 0.03
RIDGE = 0.003
TILT_RIDGE = 0.3


def fine_tune(
    source: Network, cheap_x: Array, last: Trained | None, x: Array, y: Array, weights: LossWeights, seed: int
) -> tuple[Network, Layers]:
    """One round of Algorithm 1, from the last round's weights, if any. Also gives `Trained.extras`."""
    slopes = _slopes(source, x, y)
    shift = moments(y - slopes * source.standardised(x))[0]
    scale = np.maximum(moments(y)[1], abs(slopes))
    x = centred(x)
    y = standardised(y, shift, scale)
    cheap_x = centred(cheap_x)
    start = _tilted(source, standardised(slopes, 0 * shift, scale), x, y)
    layers = anchor = _transferred(source, start, np.random.default_rng(seed))
    if last:
        heads, change, decoder, classifier = last.extras
        layers = (*last.network.layers[:3], heads, anchor[4] + change, decoder, classifier)

    rng = np.random.default_rng([seed, len(x)])
    adam = Adam(msd_loss, layers, anchor, PULL * min(BATCH / len(x), 1), EPSILON)
    noise = noise_table(rng)
    stretches = lengthened(STRETCHES, len(x), BATCH)
    # The shift alone fits a single run, so the other losses could only bend the network out of shape.
    for stretch, pace in enumerate(paces(stretches) if len(x) > 1 else ()):
        progress = (stretch + np.arange(STRETCH) / STRETCH) / stretches
        batches = deal(x, y, BATCH, np.column_stack([0 * progress, dropout_rate(progress)]), rng)
        points = cheap_x[rng.choice(len(cheap_x), BATCH, replace=len(cheap_x) < BATCH)]
        shared = affine(adam.layers[3], hidden(source.layers, points))[:, : WIDTHS[-1]]
        bandwidth = max(np.median(pdist(shared, "sqeuclidean")), 1e-3)
        reference = Reference(
            source.layers[:3], points, bandwidth, {k: float(w) for k, w in asdict(weights).items()}
        )
        adam.advance(rates(source, progress[0]), pace, batches, (noise, reference))

    *first, heads, output, decoder, classifier = adam.layers
    # The heads are linear, so with the output layer they are the one last layer of Table 1.
    folded = np.vstack([heads[:-1] @ output[:-1], affine(output, heads[-1])])
    network = Network((*first, solved_output(folded, hidden(first, x), y, RIDGE)), shift, scale)
    return network, (heads, output - anchor[4], decoder, classifier)


def dropout_rate(progress: Array) -> Array:
    """Section 5.1.2: from 0.10 down to a floor of 0.03, which it reaches at half way."""
    return np.interp(progress, [0, 0.5], TARGET_DROPOUT)


def rates(source: Network, progress: float) -> list[Array | float]:
    """Table 1: the first layer stays frozen; the third is released, and then the second."""
    # The weights of an input that the source never saw are new, like the output layer.
    unseen = np.append(~source.layers[0][:-1, source.spare :].any(axis=1), False)
    released = SECOND_RATE * unseen[:, None], SECOND_RATE * (progress >= 0.3), THIRD_RATE * (progress >= 0.15)
    sparing = (np.arange(width) >= source.spare for width in WIDTHS)
    return [*(rate * units for rate, units in zip(released, sparing, strict=True)), *[NEW_RATE] * 4]


def _slopes(source: Network, x: Array, y: Array) -> Array:
    """How each output scales with the source, allowing for a smooth difference between them."""
    slopes = np.zeros(y.shape[1])
    for column, values in enumerate(y.T):
        if (known := np.isfinite(values)).any():
            unit = typical_size(values[known], [source.scale[column]])
            slopes[column] = weigh_source(x[known], values[known], source, column, unit).slope
    return slopes


def _tilted(source: Network, slopes: Array, x: Array, y: Array) -> Array:
    """The source's output layer, rescaled, plus the linear trend in the inputs that the runs then ask for."""
    layer = source.layers[3] * slopes
    features = hidden(source.layers[:3], x)
    inputs = features[:, : source.spare]
    rows = np.r_[: source.spare, -1]
    middle = inputs.mean(axis=0)
    tilt = solved_output(0 * layer[rows], inputs - middle, y - affine(layer, features), TILT_RIDGE / len(x))
    tilt[-1] -= middle @ tilt[:-1]
    layer[rows] += tilt
    return layer


def _transferred(source: Network, last: Array, rng: np.random.Generator) -> Layers:
    """The source's hidden layers, under two random heads and an output layer that together equal `last`."""
    width = WIDTHS[-1]
    heads = np.hstack([np.linalg.qr(rng.normal(size=(width, width)))[0] for _ in range(2)])
    undo = heads.T / 2
    output = np.vstack([undo @ last[:-1], last[-1]])
    heads, decoder = (np.pad(weights, [(0, 1), (0, 0)]) for weights in (heads, undo))
    return *source.layers[:3], heads, output, decoder, np.zeros((width + 1, 1))
