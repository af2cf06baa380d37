"""The multilayer perceptron of Table 1 and Eq. 22, evaluated with NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lofty.arrays import Array

WIDTHS = (64, 32, 16)
SOURCE_DROPOUT = 0.2
TARGET_DROPOUT = (0.10, 0.03)
"""Where the rate after the target's second layer starts, and its floor."""
MOST_SPARE = 8
"""The first unit of each hidden layer carries the first input on unchanged, and so on up to this many."""

Tensor = Any
"""An array of NumPy's or of JAX's."""


def affine(layer: Tensor, x: Tensor) -> Tensor:
    """A layer is one matrix, whose last row is its biases."""
    return x @ layer[:-1] + layer[-1]


def relu(z: Tensor) -> Tensor:
    return z * (z > 0)


def hidden(layers: Sequence[Tensor], x: Tensor, kept: Sequence[Tensor] = (1, 1, 1)) -> Tensor:
    """The last hidden features of centred inputs. `kept` holds each layer's dropout factors."""
    for layer, factors in zip(layers, kept, strict=False):
        x = relu(affine(layer, x)) * factors
    return x


def dropout_factors(noise: Tensor, rate: Tensor, inputs: int) -> Tensor:
    """From uniform noise, (rows, units). The spare units learn nothing, so they are never dropped."""
    rates = rate * (np.arange(noise.shape[1]) >= min(inputs, MOST_SPARE))
    return (noise >= rates) / (1 - rates)


def centred(x: Array) -> Array:
    """The unit box of Eq. 23, moved to [-1, 1]. An input that a level lacks sits in the middle."""
    return np.nan_to_num(2 * x - 1)


@dataclass(frozen=True)
class Network:
    """Three hidden layers and an output layer, which gives standardised outputs (Eq. 2)."""

    layers: tuple[Array, ...]
    shift: Array
    scale: Array
    """0 for an output that it knows nothing of, or that is constant."""

    @property
    def spare(self) -> int:
        return min(len(self.layers[0]) - 1, MOST_SPARE)

    def standardised(self, x: Array) -> Array:
        outputs: Array = affine(self.layers[-1], hidden(self.layers, centred(x)))
        return outputs

    def mean(self, x: Array) -> Array:
        return self.shift + self.scale * self.standardised(x)

    def gradient(self, x: Array) -> Array:
        """(points, outputs, inputs)."""
        values = centred(x)
        active = []
        for layer in self.layers[:-1]:
            values = relu(affine(layer, values))
            active.append(values > 0)
        slopes = (self.layers[-1][:-1] * self.scale).T[:, None, :]
        for layer, on in zip(self.layers[-2::-1], active[::-1], strict=True):
            slopes = (slopes * on) @ layer[:-1].T
        return np.asarray(2 * slopes.transpose(1, 0, 2))

    def dropout_samples(self, x: Array, passes: int, rng: np.random.Generator) -> Array:
        """(passes, points, outputs), standardised. Each pass is one thinned network, seen at every point."""
        second = hidden(self.layers[:2], centred(x))
        kept = dropout_factors(rng.random((passes, WIDTHS[1])), TARGET_DROPOUT[1], x.shape[1])
        third, output = self.layers[2:]
        batches = np.array_split(kept, min(1 + passes * len(x) // 10_000, passes))
        thirds = (relu(second @ (factors[:, :, None] * third[:-1]) + third[-1]) for factors in batches)
        return np.concatenate([affine(output, features) for features in thirds])


@dataclass(frozen=True)
class Trained:
    """A network, with what lets a later fit reuse it or carry on from it."""

    key: str
    """A digest of all that it was trained from."""
    network: Network
    test_error: Array
    """Of a source network: each output's RMSE on its test rows, in standard deviations. Else NaN."""
    extras: tuple[Array, ...] = ()
    """Of a target network: its heads, the change to its output layer, its decoder and its classifier."""
