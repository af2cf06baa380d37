"""Hierarchical kriging: each level is a multiple of the one below, plus kriging."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.gp.kriging import MOST_CENTRES, Error, Kriging, fit_kriging
from lofty.gp.slopes import as_values
from lofty.gp.spacing import uncrowded

MOST_SPIKES = 4


@dataclass(frozen=True)
class Hierarchy:
    """One output at one level. The level below is a trend, and one more input of the kriging."""

    kriging: Kriging
    source: "Hierarchy | None"
    """The level below."""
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
        if self.source is None:
            return gradient
        return gradient[..., :-1] + self._sensitivity(gradient)[..., None] * self.source.gradient(x)

    def error(self, x: Array) -> Error:
        inputs = self._inputs(x)[0]
        own = self.kriging.error(inputs)
        if self.source is None:
            return own
        return replace(own, below=self.source.error(x), loads=self._loads(inputs))

    def estimate(self, x: Array) -> tuple[Array, Array]:
        """The mean, and the variance of what a new run would return."""
        return self.mean(x), self.error(x).variance() + self.kriging.noise

    def joint(self, x: Array, depths: Indices) -> tuple[Array, Array, Array]:
        """The mean, covariance and noise of rows at several levels. Depth 0 is this one, and 1 the next."""
        own, inputs = depths == 0, self._inputs(x)[0]
        mean, noise = self.mean(x), np.full(len(x), self.kriging.noise)
        covariance = self.kriging.error(inputs).covariance() * np.outer(own, own)
        if self.source is not None:
            cheap, error, cheap_noise = self.source.joint(x, np.maximum(depths - 1, 0))
            loads = np.where(own, self._loads(inputs), 1.0)
            covariance += np.outer(loads, loads) * error
            mean, noise = np.where(own, mean, cheap), np.where(own, noise, cheap_noise)
        return mean, covariance, noise

    def revised(self, x: Array, pulls: Array) -> "Hierarchy":
        """As `Kriging.revised`, to first order."""
        inputs = self._inputs(x)[0]
        below = self.source and self.source.revised(x, pulls * self._loads(inputs))
        return replace(self, kriging=self.kriging.revised(inputs, pulls), source=below)

    def moved_weights(self, moves: Array) -> Array:
        """(moves, centres): weights with which the mean at x is nearly this one's at x plus each move."""
        x = self.kriging.centres[:, : moves.shape[1]]
        moved = self.mean((x + moves[:, None]).reshape(-1, x.shape[1])).reshape(len(moves), -1)
        return self.kriging.weights_for(moved - self.mean(x))

    def with_weights(self, weights: Array) -> "Hierarchy":
        return replace(self, kriging=replace(self.kriging, weights=weights))

    def _inputs(self, x: Array) -> tuple[Array, Array | float]:
        if self.source is None:
            return x, 0.0
        below = self.source.mean(x)
        return np.column_stack([x, self.source.as_input(below)]), below

    def as_input(self, values: Array) -> Array:
        """This level's values, spread about as the unit interval is."""
        return 0.5 + (values - self.centre) / (4 * self.spread)

    def _loads(self, inputs: Array) -> Array:
        return self._sensitivity(self.kriging.gradient(inputs))

    def _sensitivity(self, gradient: Array) -> Array:
        assert self.source
        return self.slope + gradient[..., -1] / (4 * self.source.spread)


def robust_spread(y: Array) -> float:
    """The root mean square about the median, which one wild value cannot swell."""
    off = np.sort(abs(y - np.median(y)))
    if len(off) > 4 and off[-2]:
        off[-1] = min(off[-1], 2 * off[-2])
    return float(np.sqrt(np.mean(off**2)))


def rank_correlation(a: Array, b: Array) -> float:
    return float(np.corrcoef(a.argsort().argsort(), b.argsort().argsort())[0, 1])


def expected_slope(cheap: Array, expensive: Array, cheap_spread: float) -> float:
    """1, as for two solvers of one quantity, unless the runs clearly show other units or another sign.

    `cheap` is the cheap level at the expensive runs, and `cheap_spread` its spread over the whole box.
    """
    spread, own = robust_spread(cheap), robust_spread(expensive)
    usual = min(np.median(abs(y - np.median(y))) / (robust_spread(y) or 1.0) for y in (cheap, expensive))
    if spread < 0.2 * cheap_spread or usual < 0.1:
        # The runs have seen too little of the response to compare its sizes, or only its onset.
        sizes = np.median(abs(expensive)) / (np.median(abs(cheap)) or np.inf)
        if 0 < sizes < 1 / 30 and abs(cheap).min() > cheap_spread:
            return float(sizes)
        return max(own / cheap_spread, float(sizes)) if own > 4 * cheap_spread else 1.0
    ranks = rank_correlation(cheap, expensive)
    limit = 4 if (abs(ranks) > 0.8 and len(cheap) > 2) or len(cheap) > 7 else 30
    size = 1.0 if 1 / limit < own / spread < limit else own / spread
    return -size if ranks < -0.7 and (len(cheap) > 3 or size != 1) else size


def fit_level(runs: Runs, below: Hierarchy | None, *, flexible: bool) -> Hierarchy:
    """Fit one output on top of the level below. If `flexible`, it may be any function of that level."""
    fingerprint = _fingerprint(runs)
    if flexible:
        runs = as_values(runs[~_spikes(runs.y[:, 0])])
    x, y, slope = runs.x, runs.y[:, 0], 0.0
    scatter = None if runs.scatter is None else runs.scatter[:, 0]
    if below is None:
        kriging = _fit_lowest(x, y, scatter) if flexible else fit_kriging(x, y, scatter=scatter)
    else:
        cheap = below.mean(np.nan_to_num(x, nan=0.5))
        slope, last = expected_slope(cheap, y, below.spread), np.arange(x.shape[1] + 1) == x.shape[1]
        kriging = fit_kriging(
            np.column_stack([x, below.as_input(cheap)]),
            y - slope * cheap,
            scatter=scatter,
            trend=last & (len(y) > 2),
            ignored=last & (not flexible),
            least_span=0.0 if len(y) > 2 else abs(slope) * below.spread,
        )
    spread = y.std() if len(y) > 2 or below is None else abs(slope) * below.spread
    return Hierarchy(kriging, below, slope, float(y.mean()), float(spread or abs(y[0]) or 1.0), fingerprint)


def _fit_lowest(x: Array, y: Array, scatter: Array | None) -> Kriging:
    """A crowd of rows in one corner can tune the kernel to that corner. If so, it is thinned."""

    def fit(rows: Indices) -> Kriging:
        return fit_kriging(
            x[rows], y[rows], scatter=None if scatter is None else scatter[rows], robust=len(x) >= 20
        )

    whole, kept = fit(np.arange(len(x))), uncrowded(np.nan_to_num(x))
    if len(kept) == len(x) or len(kept) > MOST_CENTRES:
        return whole
    thinned = fit(kept)
    harmless = whole.exact and whole.left_out()[0][kept].std() <= thinned.left_out()[0].std()
    return whole if harmless else thinned


def _spikes(y: Array) -> Mask:
    """The few values, if any, that lie far beyond all the others, on a log scale too.

    They would set the scale of the fit, which could then no longer tell that they are wild.
    """
    spikes, few = np.zeros(len(y), dtype=bool), min(len(y) // 20, MOST_SPIKES)
    for signed in (y, -y):
        ranked = np.sort(signed)
        for kept in range(len(y) - few, len(y)):
            ends = ranked[[few, kept - 1, kept]]
            rest, gap = np.diff(np.log(ends) if ends[0] > 0 else ends)
            # Where most values are equal, the few others are an onset.
            varied = np.ptp(ranked[len(y) // 4 : -len(y) // 4]) > 0.05 * (ends[1] - ends[0])
            if varied and gap > rest and ends[2] - ends[1] > 2 * (ends[1] - ends[0]):
                spikes |= signed >= ends[2]
    return spikes


def fit_chain(levels: Sequence[Runs], earlier: Hierarchy | None, *, flexible: bool) -> Hierarchy | None:
    """A model of the last level, on top of the others. Levels that `earlier` has unchanged are kept."""
    kept: list[Hierarchy] = []
    while earlier is not None:
        kept, earlier = [earlier, *kept], earlier.source
    chain: list[Hierarchy] = []
    for index, runs in enumerate(levels):
        if index < len(kept) and kept[index].fingerprint == _fingerprint(runs):
            chain.append(kept[index])
        else:
            chain, kept = [*chain, fit_level(runs, chain[-1] if chain else None, flexible=flexible)], []
    return chain[-1] if chain else None


def _fingerprint(runs: Runs) -> str:
    parts = (part.tobytes() for part in (runs.x, runs.y, runs.scatter, runs.slopes) if part is not None)
    return hashlib.blake2b(b"".join(parts), digest_size=16).hexdigest()
