"""A compact stand-in for a model's 95 % interval, where the exact one would make the page too heavy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.data.arrays import Array
from lofty.data.space import Space
from lofty.export.model import scattered
from lofty.models.kriging import Kriging, fit_kriging
from lofty.surrogate.model import Surrogate

_FITTED, _CHECKED, _RUNS = 200, 200, 50


@dataclass(frozen=True)
class Band:
    """Kriging of the logarithm of how far the interval reaches below and above the prediction."""

    space: Space
    reaches: list[list[Kriging]]
    """Below and above, for each output."""
    limits: Array
    """(2, outputs)."""
    deviation: float
    """The relative RMS error of its width, at points that it was not fitted to, for the worst output."""

    @classmethod
    def fitted(cls, model: Surrogate) -> Self:
        space, runs = model.data.space, model.data.levels[-1].x
        x = np.vstack([scattered(space, _CHECKED + _FITTED), runs[:: len(runs) // _RUNS + 1]])
        mean, lower, upper = np.array([model.predict(x), *model.interval(x)])
        floor = 1e-3 * (upper - lower).mean(axis=0) + 1e-300
        unit, logs = space.to_unit(x[_CHECKED:]), np.log(abs(np.array([lower, upper]) - mean) + floor)
        reaches = [[fit_kriging(unit, each, hasty=True) for each in side[_CHECKED:].T] for side in logs]
        declared = {name: ends for name, *ends in model.data.limits}
        limits = np.transpose([declared.get(name, [-np.inf, np.inf]) for name in model.outputs])
        limits[0] = np.maximum(limits[0], np.where(lower.min(axis=0) > 0, 0.0, -np.inf))
        ends = cls(space, reaches, limits, 0.0).ends(x[:_CHECKED], mean[:_CHECKED])
        ratios = (ends[1] - ends[0] + floor) / ((upper - lower)[:_CHECKED] + floor)
        return cls(space, reaches, limits, float(np.sqrt(np.mean((ratios - 1) ** 2, axis=0)).max()))

    def ends(self, x: Array, mean: Array) -> tuple[Array, Array]:
        unit = self.space.to_unit(x)
        below, above = (np.exp(np.stack([each.mean(unit) for each in side], axis=1)) for side in self.reaches)
        return np.clip(mean - below, *self.limits), np.clip(mean + above, *self.limits)
