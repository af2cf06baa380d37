"""Each loss term against its equation, written out with loops."""

import math
from dataclasses import asdict

import jax
import numpy as np
import pytest
from scipy.spatial import KDTree

from lofty import LossWeights
from lofty.networks import losses

rng = np.random.default_rng(0)
A, B = rng.normal(size=(2, 7, 3))
SHARE = np.array([0.2] * 5 + [0.0] * 2)  # The last two rows only pad.


def close(value):
    return pytest.approx(value, rel=2e-4)


def gaussian(a, b, bandwidth):
    return math.exp(-(math.dist(a, b) ** 2) / bandwidth)


def mmd(source, target, bandwidth):
    def mean(left, right):
        return np.mean([gaussian(a, b, bandwidth) for a in left for b in right])

    return mean(source, source) + mean(target, target) - 2 * mean(source, target)


def structure(source, target, bandwidth):
    graphs = np.zeros((2, len(source), len(source)))
    for graph, points in zip(graphs, (source, target), strict=True):
        for i, (_, *nearest) in enumerate(KDTree(points).query(points, losses.NEIGHBOURS + 1)[1]):
            graph[i, nearest] = [gaussian(points[i], points[j], bandwidth) for j in nearest]
    return np.linalg.norm(graphs[0] - graphs[1]) ** 2


def reconstruction(decoder, heads, features):
    rebuilt = np.maximum(heads @ decoder[:-1] + decoder[-1], 0)
    return np.mean([math.dist(a, b) ** 2 for a, b in zip(rebuilt, features, strict=True)])


def confusion(classifier, source, target):
    p, q = (1 / (1 + np.exp(-(s @ classifier[:-1] + classifier[-1]))) for s in (source, target))
    return -(np.log(1 - p).mean() + np.log(q).mean()) / 2


def test_mse_sums_over_outputs_and_averages_over_rows():
    predicted, y = np.array([[1.0, 2.0], [3.0, 5.0]]), np.array([[0.0, 0.0], [3.0, 2.0]])
    assert losses.mse(predicted, y, np.full((2, 2), 0.5)) == close((1 + 4 + 9) / 2)


def test_mmd():
    assert losses.mmd(A, B, SHARE, 3.0) == close(mmd(A, B[:5], 3.0))
    assert losses.mmd(np.zeros((1, 1)), np.ones((1, 1)), np.ones(1), 1.0) == close(2 - 2 / math.e)


def test_structure():
    assert losses.structure(A, B, 3.0) == close(structure(A, B, 3.0))
    turned = A @ np.linalg.qr(B[:3])[0] + 1
    assert losses.structure(A, turned, 3.0) < 1e-9


def test_reconstruction():
    assert losses.reconstruction(B[:4], A, abs(B), SHARE) == close(reconstruction(B[:4], A[:5], abs(B[:5])))


def test_specific():
    assert losses.specific(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[2.0, 2.0], [0.0, 6.0]])) == 1.5


def test_confusion_trains_the_classifier_and_reverses_the_features():
    classifier = B[:4, :1]
    assert losses.confusion(classifier, A, B, SHARE) == close(confusion(classifier, A, B[:5]))
    to_classifier, to_features = jax.grad(losses.confusion, (0, 1))(classifier, A, B, SHARE)
    base, step = confusion(classifier, A, B[:5]), 1e-6
    assert to_classifier.sum() == close((confusion(classifier + step, A, B[:5]) - base) / step)
    assert to_features.sum() == close(-(confusion(classifier, A + step, B[:5]) - base) / step)


def test_the_msd_loss_is_the_weighted_sum_of_its_terms():
    rng = np.random.default_rng(1)
    shapes = [(3, 64), (65, 32), (33, 16), (17, 32), (33, 1), (33, 16), (17, 1)]
    source, layers = ([rng.normal(0, 0.25, shape) for shape in shapes] for _ in range(2))
    x, cheap_x, y = rng.normal(size=(7, 2)), rng.normal(size=(8, 2)), rng.normal(size=(7, 1))

    def forward(network, points):
        for layer in network[:3]:
            points = np.maximum(points @ layer[:-1] + layer[-1], 0)
        return points, points @ layers[3][:-1] + layers[3][-1]

    features, heads = forward(layers, x[:5])
    before, after = forward(source, cheap_x)[1], forward(layers, cheap_x)[1]
    decoupling = (
        0.5 * reconstruction(layers[5], heads, features)
        + 11 * confusion(layers[6], before[:, :16], heads[:, :16])
        + 13 * abs(before[:, 16:] - after[:, 16:]).mean()
    )
    expected = (
        2 * np.mean((heads @ layers[4][:-1] + layers[4][-1] - y[:5]) ** 2)
        + 3 * mmd(before[:, :16], heads[:, :16], 4.0)
        + 5 * structure(before[:, :16], after[:, :16], 4.0)
        + 0.7 * decoupling
    )
    batch = losses.Batch(x, y, SHARE[:, None], np.zeros(2), 0)
    reference = losses.Reference(source[:3], cheap_x, 4.0, asdict(LossWeights(2, 3, 5, 0.7, 0.5, 11, 13)))
    assert jax.jit(losses.msd_loss)(layers, batch, (rng.random(999), reference)) == close(expected)
