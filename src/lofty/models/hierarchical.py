"""Hierarchical kriging, the paper's Method 5: each level is a multiple of the one below, plus kriging."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.base import Predictor
from lofty.models.kriging import Kriging, fit_kriging
from lofty.models.per_output import PerOutput


@dataclass(frozen=True)
class Hierarchy:
    levels: tuple[Kriging, ...]

    def mean(self, x: Array) -> Array:
        return np.sum([level.mean(x) for level in self.levels], axis=0)

    def gradient(self, x: Array) -> Array:
        return np.sum([level.gradient(x) for level in self.levels], axis=0)

    def std(self, x: Array) -> Array:
        return np.sqrt(np.sum([level.variance(x) + level.noise for level in self.levels], axis=0))

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        mean, half = self.mean(x), ndtri(0.5 + level / 2) * self.std(x)
        return mean - half, mean + half


def fit_hierarchical(
    levels: Sequence[Runs], options: object, seed: int, previous: Predictor | None
) -> Predictor:
    def chain(column: int) -> Hierarchy:
        fitted: list[Kriging] = []
        for runs in filter(len, (level.output(column) for level in levels)):
            below = sum(model.mean(np.nan_to_num(runs.x)) for model in fitted)
            fitted.append(fit_kriging(runs.x, runs.y[:, 0] - below))
        return Hierarchy(tuple(fitted))

    return PerOutput(tuple(map(chain, range(levels[-1].y.shape[1]))))
