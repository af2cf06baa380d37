"""What a search believes of the expensive level, even before its first run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from lofty.analysis.predicted import Model
from lofty.data.arrays import Array, Indices
from lofty.models.base import Predictor
from lofty.models.belief import Belief
from lofty.sampling.tune import T

LENGTH = 0.5
"""Of the cheap level's unknown error, as a share of the box's diagonal."""


class Believed(Model, Protocol):
    @property
    def predictor(self) -> Predictor: ...


@dataclass(frozen=True)
class Outlook:
    """A model's joint posterior at the levels of a study, on points of the unit box.

    Before the first expensive result the model is of a cheap level, and a smooth error is added to it.
    """

    model: Believed
    levels: tuple[str, ...]
    """The study's, of which the model may lack some."""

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
        """(points, outputs), at the expensive level."""
        std = self.model.predictor.std(unit)
        return np.hypot(std, self._error(self.model.predictor.mean(unit))) if self.is_guess else std

    def _error(self, mean: Array) -> Array:
        """A cheap solver errs most where its output is unusual."""
        middle, spread = self._usual
        return np.asarray(T.guess * np.hypot(spread, mean - middle))

    @cached_property
    def _usual(self) -> tuple[Array, Array]:
        y = self.model.predictor.mean(np.random.default_rng(0).random((200, len(self.model.data.space))))
        return np.median(y, axis=0), y.std(axis=0)
