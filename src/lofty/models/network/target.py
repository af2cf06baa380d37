"""Transfer a source network to a dearer level, and fine-tune it with the MSD loss (Table 1, Algorithm 1)."""

from dataclasses import asdict

import numpy as np
from scipy.spatial.distance import pdist

from lofty.data.arrays import Array
from lofty.models.network.batches import deal, lengthened, moments, noise_table, solved_output, standardised
from lofty.models.network.descent import STRETCH, Descent, Layers, paces
from lofty.models.network.evidence import typical_size, weigh_source
from lofty.models.network.layers import (
    MOST_SPARE,
    TARGET_DROPOUT,
    WIDTHS,
    Network,
    Trained,
    affine,
    centred,
    hidden,
)
from lofty.models.network.losses import Reference, msd_loss
from lofty.models.network.options import LossWeights

BATCH = 16
STRETCHES = 6
SECOND_RATE, THIRD_RATE, NEW_RATE = 0.01, 0.002, 0.003
PULL, EPSILON, RIDGE = 0.3, 0.1, 0.1


def fine_tune(
    source: Network, cheap_x: Array, last: Trained | None, x: Array, y: Array, weights: LossWeights, seed: int
) -> tuple[Network, Layers]:
    """One round of Algorithm 1, from the last round's weights if there was one. Also gives `Trained.extras`."""
    slopes = _slopes(source, x, y)
    shift = moments(y - slopes * source.standardised(x))[0]
    scale = np.maximum(moments(y)[1], abs(slopes))
    x, y, cheap_x = centred(x), standardised(y, shift, scale), centred(cheap_x)
    anchor = _transferred(source, standardised(slopes, 0 * shift, scale), np.random.default_rng(seed))
    layers = anchor
    if last:
        heads, change, decoder, classifier = last.extras
        layers = (*last.network.layers[:3], heads, anchor[4] + change, decoder, classifier)

    rng = np.random.default_rng([seed, len(x)])
    descent = Descent(msd_loss, layers, anchor, PULL * min(BATCH / len(x), 1), EPSILON)
    noise, stretches = noise_table(rng), lengthened(STRETCHES, len(x), BATCH)
    for stretch, pace in enumerate(paces(stretches)):
        progress = (stretch + np.arange(STRETCH) / STRETCH) / stretches
        batches = deal(x, y, BATCH, np.column_stack([0 * progress, dropout_rate(progress)]), rng)
        points = cheap_x[rng.choice(len(cheap_x), BATCH, replace=len(cheap_x) < BATCH)]
        shared = affine(descent.layers[3], hidden(source.layers, points))[:, : WIDTHS[-1]]
        bandwidth = max(np.median(pdist(shared, "sqeuclidean")), 1e-3)
        reference = Reference(
            source.layers[:3], points, bandwidth, {k: float(w) for k, w in asdict(weights).items()}
        )
        descent.advance(rates(source, progress[0]), pace, batches, (noise, reference))

    *first, heads, output, decoder, classifier = descent.layers
    # The heads are linear, so with the output layer they are the one last layer of Table 1.
    folded = np.vstack([heads[:-1] @ output[:-1], affine(output, heads[-1])])
    network = Network((*first, solved_output(folded, hidden(first, x), y, RIDGE)), shift, scale)
    return network, (heads, output - anchor[4], decoder, classifier)


def dropout_rate(progress: Array) -> Array:
    """Section 5.1.2: from 0.10 down to a floor of 0.03, which it reaches at half way."""
    return np.interp(progress, [0, 0.5], TARGET_DROPOUT)


def rates(source: Network, progress: float) -> list[Array | float]:
    """Table 1: the first layer stays frozen; the third is released, and then the second."""
    first = source.layers[0]
    # The weights of an input that the source never saw are new, like the output layer.
    unseen = np.append(~first[:-1, MOST_SPARE:].any(axis=1), False)
    released = [SECOND_RATE * (progress >= 0.3), THIRD_RATE * (progress >= 0.15)]
    return [SECOND_RATE * unseen[:, None], *released, *[NEW_RATE] * 4]


def _slopes(source: Network, x: Array, y: Array) -> Array:
    """How each output scales with the source, allowing for a smooth difference between them."""
    slopes = np.zeros(y.shape[1])
    for column, values in enumerate(y.T):
        if (known := np.isfinite(values)).any():
            unit = typical_size(values[known], [source.scale[column]])
            slopes[column] = weigh_source(x[known], values[known], source, column, unit).slope
    return slopes


def _transferred(source: Network, slopes: Array, rng: np.random.Generator) -> Layers:
    """The source's hidden layers under two random heads, and new layers that give the source rescaled."""
    width = WIDTHS[-1]
    heads = np.hstack([np.linalg.qr(rng.normal(size=(width, width)))[0] for _ in range(2)])
    undo, last = heads.T / 2, source.layers[3]
    output = np.vstack([undo @ last[:-1], last[-1]]) * slopes
    heads, decoder = (np.pad(weights, [(0, 1), (0, 0)]) for weights in (heads, undo))
    return *source.layers[:3], heads, output, decoder, np.zeros((width + 1, 1))
