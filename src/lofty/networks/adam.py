"""Adam (Eq. 4 and 5) in JAX. Every stretch of steps has the same shapes, so a loss is compiled once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from lofty.arrays import Array
from lofty.networks.layers import Tensor

STRETCH = 50
"""The steps in one compiled call. Between calls, NumPy draws batches and checks progress."""

Layers = tuple[Array, ...]
Loss = Callable[[Any, Any, Any], Tensor]
"""Takes the layers, one step's batch, and what is the same for the whole stretch."""


class Adam:
    """Layers in training. `pull` is a weight decay towards `anchor`; `epsilon` is that of Eq. 5."""

    def __init__(self, loss: Loss, layers: Layers, anchor: Layers, pull: float, epsilon: float) -> None:
        self.layers = layers
        self._loss = loss
        self._anchor = _flat(anchor)
        self._settings = np.array([pull, epsilon], float)
        zeros = np.zeros_like(self._anchor)
        self._moments = optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros)

    def advance(self, rates: Sequence[Array | float], pace: Array, batches: Any, fixed: Any) -> None:
        """Take a stretch of steps, at each layer's rate times each step's pace. A rate of 0 freezes."""
        each = _flat([np.broadcast_to(r, layer.shape) for r, layer in zip(rates, self.layers, strict=True)])
        given = jax.tree.map(_single, (self.layers, self._anchor, self._settings, each, pace, batches, fixed))
        with jax.default_device(jax.devices("cpu")[0]):
            layers, self._moments = _stretch(self._loss, self._moments, *given)
        self.layers = tuple(np.asarray(layer, dtype=float) for layer in layers)


def paces(stretches: int) -> Iterator[Array]:
    """The share of the learning rate at each step of each stretch: a short rise, then a cosine to 0."""
    progress = (np.arange(stretches * STRETCH) + 0.5) / (stretches * STRETCH)
    pace = np.minimum(progress * 20, 1) * (1 + np.cos(np.pi * progress)) / 2
    yield from pace.reshape(stretches, STRETCH)


def _single(values: Any) -> Any:
    values = np.asarray(values)
    return values.astype(np.float32 if values.dtype.kind == "f" else np.int32, copy=False)


def _flat(layers: Sequence[Array]) -> Array:
    return np.concatenate([layer.ravel() for layer in layers], dtype=np.float32)


@partial(jax.jit, static_argnums=0)
def _stretch(
    loss: Loss,
    moments: Any,
    layers: Any,
    anchor: Any,
    settings: Any,
    rates: Any,
    pace: Any,
    batches: Any,
    fixed: Any,
) -> Any:
    pull, epsilon = settings
    start, unravel = ravel_pytree(layers)

    def step(carry: Any, given: Any) -> Any:
        weights, moments = carry
        share, batch = given
        slope, _ = ravel_pytree(jax.grad(loss)(unravel(weights), batch, fixed))
        direction, moments = optax.scale_by_adam(b2=0.99, eps=epsilon).update(slope, moments)
        return (weights - share * rates * (direction + pull * (weights - anchor)), moments), None

    (weights, moments), _ = jax.lax.scan(step, (start, moments), (pace, batches))
    return unravel(weights), moments
