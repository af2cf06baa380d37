"""What a question is worked out on: a model's prediction, or many draws of its true value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.gp.complex_step import STEP
from lofty.gp.draws import Draws
from lofty.gp.predictor import Predictor
from lofty.space.space import Space

MOST_ANCHORS = 256
_CHUNK = 256
_SLOPE_STEPS = (-0.03, -0.005, 0.005, 0.03)
"""Anchors at these distances, in the unit box, let the draws see the variance of a derivative."""


class Answerable(Protocol):
    """A Surrogate."""

    @property
    def data(self) -> Dataset: ...
    @property
    def predictor(self) -> Predictor: ...
    @property
    def limits(self) -> Callable[[Array], Array]: ...
    def only(self, outputs: Sequence[str]) -> "Answerable": ...
    def checked(self, X: Any) -> Array: ...


@dataclass(frozen=True)
class Truths:
    space: Space
    function: Draws

    @classmethod
    def predicted(cls, model: Answerable) -> Self:
        """The prediction, as the one truth."""
        return cls(model.data.space, lambda unit: model.limits(model.predictor.mean(unit))[:, None])

    @classmethod
    def drawn(cls, model: Answerable, near: Array, count: int, seed: int, slopes: Sequence[int] = ()) -> Self:
        """Draws that are most exact at the points `near`, and in their derivatives by the inputs `slopes`."""
        space = model.data.space
        rng = np.random.default_rng(seed)
        moves = [step * np.eye(len(space))[at] for at in slopes for step in _SLOPE_STEPS]
        unit = space.to_unit(near.reshape(-1, len(space)))
        anchors = np.vstack([unit, *(unit + move for move in moves)])
        draws = model.predictor.draws(count, rng, rng.permutation(anchors)[:MOST_ANCHORS])
        return cls(space, lambda unit: model.limits(draws(unit)))

    def towards(self, others: "Truths", index: int, share: float) -> "Truths":
        """This one truth, moved by a `share` of the way to one of the `others`."""
        return Truths(
            self.space, lambda x: (1 - share) * self.function(x) + share * others.function(x)[:, [index]]
        )

    def values(self, x: Array) -> Array:
        """(..., truths, outputs), at points (..., inputs) in the user's units."""
        return self._at(x, 0.0)

    def slopes(self, x: Array, by: int) -> Array:
        """The exact derivatives of `values` by one input."""
        stepped = self._at(x, 1j * STEP * np.eye(len(self.space))[by])
        return np.asarray(stepped.imag / STEP * self.space.unit_slope(x)[..., by, None, None])

    def _at(self, x: Array, step: Any) -> Array:
        unit = self.space.to_unit(x.reshape(-1, x.shape[-1])) + step
        values = np.concatenate([self.function(unit[at : at + _CHUNK]) for at in range(0, len(unit), _CHUNK)])
        return values.reshape(*x.shape[:-1], *values.shape[1:])
