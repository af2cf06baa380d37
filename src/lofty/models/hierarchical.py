"""Hierarchical kriging, the paper's Method 5: each level is a multiple of the one below, plus kriging."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from lofty.data.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.models.base import Predictor
from lofty.models.kriging import MOST_CENTRES, Kriging, fit_kriging
from lofty.models.per_output import PerOutput


@dataclass(frozen=True)
class Hierarchy:
    """One output at one level. The level below is a trend, and one more input of the kriging."""

    kriging: Kriging
    below: "Hierarchy | None"
    slope: float
    """The multiple of the level below that was taken out before kriging."""
    centre: float
    spread: float
    """The mean and standard deviation of this level's values."""
    fingerprint: str
    """Of this level's rows, so that a later fit can tell that they are the same."""

    def mean(self, x: Array) -> Array:
        inputs, below = self._inputs(x)
        return self.kriging.mean(inputs) + self.slope * below

    def gradient(self, x: Array) -> Array:
        gradient = self.kriging.gradient(self._inputs(x)[0])
        if self.below is None:
            return gradient
        return gradient[:, :-1] + self._sensitivity(gradient)[:, None] * self.below.gradient(x)

    def variance(self, x: Array) -> Array:
        """Of the response itself, without noise."""
        inputs = self._inputs(x)[0]
        variance = self.kriging.variance(inputs)
        if self.below is not None:
            variance += self._sensitivity(self.kriging.gradient(inputs)) ** 2 * self.below.variance(x)
        return variance

    def covariance(self, x: Array) -> tuple[Array, Array]:
        inputs = self._inputs(x)[0]
        return self.kriging.covariance(inputs, inputs), np.full(len(x), self.kriging.noise)

    def std(self, x: Array) -> Array:
        return np.asarray(np.sqrt(self.variance(x) + self.kriging.noise))

    def draws(self, x: Array) -> tuple[Array, Array]:
        """The mean and variance of a new run, as a member of an average with a single draw."""
        return self.mean(x)[None], self.std(x)[None] ** 2

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        mean, half = self.mean(x), stdtrit(len(self.kriging.centres) + 1, 0.5 + level / 2) * self.std(x)
        return mean - half, mean + half

    def left_out(self, run: Indices) -> tuple[Array, Array] | None:
        return self.kriging.left_out(run) if self.kriging.exact else None

    def _inputs(self, x: Array) -> tuple[Array, Array | float]:
        if self.below is None:
            return x, 0.0
        below = self.below.mean(x)
        return np.column_stack([x, self.below.as_input(below)]), below

    def as_input(self, values: Array) -> Array:
        """This level's values, spread about as the unit interval is."""
        return 0.5 + (values - self.centre) / (4 * self.spread)

    def _sensitivity(self, gradient: Array) -> Array:
        assert self.below
        return self.slope + gradient[:, -1] / (4 * self.below.spread)


def expected_slope(cheap: Array, expensive: Array) -> float:
    """1, as for two solvers of one quantity, unless the runs show other units or another sign."""
    if len(cheap) < 2 or not np.ptp(cheap):
        return 1.0
    slope = float(np.cov(cheap, expensive)[0, 1] / cheap.var(ddof=1))
    if len(cheap) == 2:
        return slope if abs(slope) > 30 or abs(expensive).max() < abs(cheap).max() / 30 else 1.0
    ratio = expensive.std() / cheap.std()
    return 1.0 if 1 / 4 < ratio < 4 and slope > -0.5 * ratio else slope


def fit_level(runs: Runs, below: Hierarchy | None, *, flexible: bool) -> Hierarchy:
    """Fit one output on top of the level below. If `flexible`, it may be any function of that level."""
    x, y, slope = runs.x, runs.y[:, 0], 0.0
    if below is None:
        kriging = fit_kriging(x, y, robust=flexible and len(x) >= 20)
    else:
        cheap = below.mean(np.nan_to_num(x, nan=0.5))
        slope, last = expected_slope(cheap, y), np.arange(x.shape[1] + 1) == x.shape[1]
        kriging = fit_kriging(
            np.column_stack([x, below.as_input(cheap)]),
            y - slope * cheap,
            trend=last & (len(y) > 2),
            ignored=last & (not flexible),
            least_span=0.0 if len(y) > 2 else abs(slope) * below.spread,
        )
    spread = y.std() if len(y) > 2 or below is None else abs(slope) * below.spread
    return Hierarchy(
        kriging, below, slope, float(y.mean()), float(spread or abs(y[0]) or 1.0), _fingerprint(runs)
    )


def fit_chain(levels: Sequence[Runs], earlier: Hierarchy | None, *, flexible: bool) -> list[Hierarchy]:
    """A model of each level of one output that has rows. Levels that `earlier` has unchanged are kept."""
    kept: list[Hierarchy] = []
    while earlier is not None:
        kept, earlier = [earlier, *kept], earlier.below
    chain: list[Hierarchy] = []
    for index, runs in enumerate(filter(len, levels)):
        if index < len(kept) and kept[index].fingerprint == _fingerprint(runs):
            chain.append(kept[index])
        else:
            chain, kept = [*chain, fit_level(runs, chain[-1] if chain else None, flexible=flexible)], []
    return chain


def fit_hierarchical(
    levels: Sequence[Runs], options: object, seed: int, previous: Predictor | None
) -> Predictor:
    def fit_output(column: int) -> Hierarchy:
        earlier = previous.models[column] if isinstance(previous, PerOutput) else None
        own = [runs.output(column) for runs in levels]
        model = fit_chain(own, earlier, flexible=False)[-1]
        if model.below and 5 <= len(own[-1]) <= MOST_CENTRES:
            # A cheap level that is wrong in places can be worse than none.
            alone = fit_level(own[-1], None, flexible=False)
            return min(model, alone, key=lambda each: np.std(each.kriging.left_out(own[-1].run)[0]))
        return model

    return PerOutput(tuple(map(fit_output, range(levels[-1].y.shape[1]))))


def _fingerprint(runs: Runs) -> str:
    return hashlib.blake2b(runs.x.tobytes() + runs.y.tobytes(), digest_size=16).hexdigest()
