"""What a search believes of the expensive level, even before its first run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.spatial.distance import cdist

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Dataset
from lofty.gp.belief import Belief
from lofty.gp.predictor import Predictor
from lofty.optimization.predicted import Model

ERROR, LENGTH = 0.3, 0.5
"""Of the cheap level's unknown error: its size in the output's spreads, and its length in diagonals."""


class Fitted(Model, Protocol):
    @property
    def predictor(self) -> Predictor: ...
    def mean_at(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Squash:
    """z = width * asinh((y - centre) / width), for each output whose width is finite.

    That is straight near the centre, and a logarithm far from it.
    """

    centres: Array
    widths: Array

    @classmethod
    def none(cls, outputs: int) -> Self:
        return cls(np.zeros(outputs), np.full(outputs, np.inf))

    def __bool__(self) -> bool:
        return bool(self._bent.any())

    def __call__(self, y: Array) -> Array:
        return np.where(self._bent, self._widths * np.arcsinh((y - self.centres) / self._widths), y)

    def inverse(self, z: Array) -> Array:
        return np.where(self._bent, self.centres + self._widths * np.sinh(self._angle(z)), z)

    def stretch(self, z: Array) -> Array:
        """The derivative of `inverse`."""
        return np.asarray(np.cosh(self._angle(z)))

    def _angle(self, z: Array) -> Array:
        return np.asarray((z / self.widths).clip(-30, 30))

    @cached_property
    def _bent(self) -> Mask:
        return np.isfinite(self.widths)

    @cached_property
    def _widths(self) -> Array:
        return np.where(self._bent, self.widths, 1.0)


@dataclass(frozen=True)
class Outlook:
    """A model of squashed outputs, which predicts in the user's units, and its posterior at each level.

    Before the first expensive result the model is of a cheap level, and a smooth error is added to it.
    """

    model: Fitted
    levels: tuple[str, ...]
    """The study's, of which the model may lack some."""
    squash: Squash

    @classmethod
    def of(cls, model: Fitted, levels: tuple[str, ...]) -> Self:
        return cls(model, levels, Squash.none(len(model.data.outputs)))

    @property
    def data(self) -> Dataset:
        return self.model.data

    def predict(self, X: Array) -> Array:
        return self.squash.inverse(self.model.mean_at(X))

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        lower, upper = self.model.interval(X, level)
        return self.squash.inverse(lower), self.squash.inverse(upper)

    def gradient(self, X: Array) -> Array:
        gradient = self.model.gradient(X)
        return gradient * self.squash.stretch(self.model.mean_at(X))[..., None] if self.squash else gradient

    @property
    def top(self) -> int:
        return len(self.levels) - 1

    @property
    def is_guess(self) -> bool:
        return self.model.data.level_names[-1] != self.levels[-1]

    def knows(self, level: int) -> bool:
        """Whether it can say what a run at this level would teach."""
        names = self.model.data.level_names
        return (
            self.levels[level] in names and len(self.model.data.levels[names.index(self.levels[level])]) > 0
        )

    def belief(self, unit: Array, levels: Indices | None = None) -> Belief:
        """Of the squashed outputs, at points of the unit box."""
        levels = np.full(len(unit), self.top) if levels is None else levels
        names = self.model.data.level_names
        own = np.array([names.index(name) if name in names else len(names) - 1 for name in self.levels])
        belief = self.model.predictor.belief(unit, own[levels])
        if not self.is_guess:
            return belief
        size = self._error(belief.mean.T).T * (levels == self.top)
        distance = np.sqrt(5 / unit.shape[1]) / LENGTH * cdist(unit, unit)
        error = (1 + distance + distance**2 / 3) * np.exp(-distance) * size[:, None] * size[..., None]
        return replace(belief, covariance=belief.covariance + error)

    def std(self, unit: Array) -> Array:
        """(points, outputs): of the squashed outputs, at the expensive level."""
        std = self.model.predictor.std(unit)
        return np.hypot(std, self._error(self.model.predictor.mean(unit))) if self.is_guess else std

    def _error(self, mean: Array) -> Array:
        """A cheap solver errs most where its output is unusual."""
        middle, spread = self._usual
        return np.asarray(ERROR * np.hypot(spread, mean - middle))

    @cached_property
    def _usual(self) -> tuple[Array, Array]:
        y = self.model.predictor.mean(np.random.default_rng(0).random((200, len(self.model.data.space))))
        return np.median(y, axis=0), y.std(axis=0)
