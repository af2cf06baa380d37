"""The posterior at each of a study's levels, even before the first expensive run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from lofty.acquisition import heuristics
from lofty.arrays import Array, Indices
from lofty.gp.belief import Belief
from lofty.gp.kernel import matern, squared_distances
from lofty.gp.predictor import PREDICTED, Predictor
from lofty.optimization.predicted import Model


class Fitted(Model, Protocol):
    """A Surrogate."""

    @property
    def predictor(self) -> Predictor: ...
    def limits(self, y: Array, /) -> Array: ...


@dataclass(frozen=True)
class SearchModel:
    """Until there is an expensive result, `fitted` is of a cheap level, and a prior discrepancy is added.

    Points are in the unit box.
    """

    fitted: Fitted
    levels: tuple[str, ...]
    """The study's, of which the fit may lack some."""

    @property
    def top(self) -> int:
        return len(self.levels) - 1

    @property
    def is_prior(self) -> bool:
        return self.fitted.data.level_names[-1] != self.levels[-1]

    def knows(self, level: int) -> bool:
        """Whether it can say what a run at this level would teach."""
        data = self.fitted.data
        return bool(len(dict(zip(data.level_names, data.levels, strict=True)).get(self.levels[level], ())))

    def belief(self, x: Array, levels: Indices) -> Belief:
        names = self.fitted.data.level_names
        own = np.array([names.index(name) if name in names else len(names) - 1 for name in self.levels])
        belief = self.fitted.predictor.belief(x, np.where(levels == PREDICTED, PREDICTED, own[levels]))
        if not self.is_prior:
            return belief
        expensive = np.isin(levels, (self.top, PREDICTED))
        discrepancy = self._discrepancy(x).covariance * np.outer(expensive, expensive)
        return replace(belief, covariance=belief.covariance + discrepancy)

    def std(self, x: Array) -> Array:
        """(points, outputs), of an expensive run."""
        std = self.fitted.predictor.std(x)
        return np.hypot(std, self._discrepancy_std(x)) if self.is_prior else std

    def sample(self, x: Array, count: int, rng: np.random.Generator, noise: bool) -> Array:
        """(count, points, outputs): joint draws of the expensive level."""
        draws = self.fitted.predictor.sample(x, count, rng, noise)
        return self.fitted.limits(draws + self._discrepancy(x).draws(count, rng) if self.is_prior else draws)

    def _discrepancy(self, x: Array) -> Belief:
        std = self._discrepancy_std(x).T
        scaled = x / (heuristics.PRIOR_LENGTHSCALE * np.sqrt(x.shape[1]))
        correlation = matern(squared_distances(scaled, scaled))
        return Belief(0 * std, correlation * std[:, None] * std[..., None], 0 * std)

    def _discrepancy_std(self, x: Array) -> Array:
        """A cheap solver errs most where its output is unusual."""
        unusual = self.fitted.predictor.mean(x) - np.median(self._anywhere, axis=0)
        return np.asarray(heuristics.PRIOR_DISCREPANCY * np.hypot(self._anywhere.std(axis=0), unusual))

    @cached_property
    def _anywhere(self) -> Array:
        x = np.random.default_rng(0).random((heuristics.POOL, len(self.fitted.data.space)))
        return self.fitted.predictor.mean(x)
