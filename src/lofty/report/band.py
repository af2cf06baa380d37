"""A compact stand-in for a model's 95 % interval, where the exact one cannot go into the page."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lofty.arrays import Array
from lofty.export.model import rms, scattered
from lofty.gp.kriging import Kriging, fit_kriging
from lofty.surrogate.model import Surrogate

_FITTED, _CHECKED, _RUNS = 260, 100, 40


@dataclass(frozen=True)
class Band:
    """The square of the interval's reach is a part that is kept exact, plus the exponential of a kriging."""

    model: Surrogate
    fits: list[Kriging]
    deviation: float = 0.0
    """The relative RMS error of its width, at points that it was not fitted to, for the worst output."""

    @classmethod
    def fitted(cls, model: Surrogate) -> Self:
        space, runs = model.data.space, model.data.levels[-1].x
        x = np.vstack([scattered(space, _CHECKED + _FITTED), runs[:: len(runs) // _RUNS + 1]])
        unit = space.to_unit(x)
        lower, upper = model.predictor.estimate(unit, 0.95)[1:]
        squares = ((upper - lower) / 2) ** 2 + 1e-300
        rest = squares
        # Under a symmetry the two parts do not quite add up, so what is left may be negative.
        logs = np.log(np.maximum(rest, np.quantile(squares, 0.02, axis=0)))
        band = cls(model, [fit_kriging(unit[_CHECKED:], each, hasty=True) for each in logs[_CHECKED:].T])
        ratios = band._reach(x[:_CHECKED]) / np.sqrt(squares[:_CHECKED])
        return replace(band, deviation=float(rms(ratios - 1).max()))

    def ends(self, x: Array) -> tuple[Array, Array]:
        """As `Surrogate.interval_at` gives them."""
        model = self.model
        mean, reach = model.predictor.mean(model.data.space.to_unit(x)), self._reach(x)
        return model.limits(mean - reach), model.limits(mean + reach)

    def _reach(self, x: Array) -> Array:
        space, symmetry = self.model.data.space, self.model.data.symmetry
        images = [x, x * np.where(np.isin(space.names, symmetry.inputs), -1, 1)] if symmetry else [x]
        logs = sum(np.stack([fit.mean(space.to_unit(each)) for fit in self.fits], axis=1) for each in images)
        return np.sqrt(np.exp(logs / len(images)))
