"""The units in which an output is modelled, and the cheap levels in those units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.arrays import Array
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.prior import CAMPAIGN_SPREAD, OTHER_UNITS, STALL, TRANSFORMS
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.transform import Transform
from lofty.gp.cokriging import Reading
from lofty.gp.outliers import robust_spread


@dataclass(frozen=True)
class Units:
    """The latent value of an output y is (transform(y) - centre) / spread."""

    transform: Transform
    centre: float
    spread: float
    gains: Array
    """The factor that takes each cheap level to the output's units."""
    cheap_centres: Array
    derivative_factor: float = 1.0
    """It mends derivatives that were all given with the other sign, or in other units."""

    def latent(self, y: Array) -> tuple[Array, Array]:
        """And the slope of this map."""
        z, slope = self.transform(y)
        return (z - self.centre) / self.spread, slope / self.spread

    def restore(self, latent: Array) -> Array:
        return self.transform.restore(self.centre + self.spread * latent)

    def cheap(self, means: Array) -> Array:
        """The latent values of the sources' (sources, points) means."""
        return (self.transform(self.gains[:, None] * means)[0] - self.cheap_centres[:, None]) / self.spread

    def cheap_slopes(self, reading: Reading) -> Array:
        """The factor from each source's error to a latent one.

        A logarithm is steepest at 0, but a source that is 0 to within its error is hardly ever just there.
        """
        sizes = reading.means
        if self.transform and reading.own:
            errors = np.stack([own.usual_errors for own in reading.own])
            sizes = np.sqrt(sizes * sizes + errors * errors)
        return self.transform(self.gains[:, None] * sizes)[1] * (self.gains[:, None] / self.spread)


@dataclass(frozen=True)
class Summary:
    """The values from which the units follow."""

    y: Array
    """The expensive ones, with their mirror images."""
    cheap: Array
    """(levels, values): the cheap levels at the same points."""
    whole: Array
    """(levels, probes): the cheap levels at points that are spread as their own runs are."""
    steepness: float
    """The spread that the derivatives imply."""
    odd: bool
    kinds: Array
    """As `Sources.kinds`."""
    noise_shares: Array
    """Of each cheap level's variance."""

    @classmethod
    def of(cls, rows: Observations, sources: Sources, probes: Array) -> Self:
        values = rows[rows.is_value]
        values = values[np.arange(0, len(values), len(values) // 1000 + 1)]
        y = values.y
        at_runs = sources.read(values.x).means
        if odd := bool(rows.mirror and rows.mirror.parity < 0):
            y = np.r_[y, -y]
            at_runs = np.hstack([at_runs, -at_runs])
        inputs = rows.x.shape[1]
        spread_out = [level.kriging.centres[:, :inputs] for level in sources.cheap.levels[:1]] or [
            np.vstack([values.x, probes])
        ]
        whole = sources.read(spread_out[0][:: len(spread_out[0]) // 200 + 1]).means
        # Derivatives may be in the wrong units, so they count only where the values cannot speak.
        steepness = np.sqrt(np.sum(rows.derivative**2) / 12) if len(values) < 3 else 0.0
        noise = np.array([np.mean(level.kriging.residuals() ** 2) for level in sources.cheap.levels])
        shares = noise / (noise + whole[: len(noise)].var(1) + 1e-300)
        return cls(y, at_runs, whole, float(steepness), odd, sources.kinds, shares)

    def units(self, transform: Transform) -> Units:
        gains = self.gains()
        z = transform(self.y)[0]
        own = max(robust_spread(z), self.steepness * float(transform(self.y)[1].mean()))
        theirs = transform(gains[:, None] * self.whole)[0].var(1)
        spread = float(np.sqrt((own**2 + theirs.mean()) / 2)) if len(theirs) else own
        centres = np.median(transform(gains[:, None] * self.cheap)[0], axis=1)
        centre = 0.0 if self.odd else float(np.median(z))
        return Units(transform, centre, spread or abs(centre) or 1.0, gains, centres)

    def gains(self) -> Array:
        """Near 1, as for two solvers of one quantity, unless the ratio of their spreads is far from it."""
        own = robust_spread(self.y)
        whole = self.whole.std(1)
        whole = np.where(whole > 0, whole, own or 1.0)
        seen = np.array([robust_spread(values) for values in self.cheap])
        ratio = np.log(own / np.maximum(seen, 0.3 * whole)) if own else 0 * whole
        # Runs that have seen little of a cheap level's range cannot show that its units differ.
        sureness = np.minimum(2 * seen / whole, 1) ** 2
        sureness[len(ratio) - len(self.kinds) :] = 0  # Earlier campaigns are in the same units.
        by_chance = OTHER_UNITS[0] + OTHER_UNITS[1] / max(len(self.y) - 1, 1) ** 2
        return np.asarray(np.exp(ratio * sureness * ratio**2 / (ratio**2 + by_chance)))

    def raw_difference(self) -> float:
        """The spread of the latent difference from the nearest cheap level."""
        units = self.units(Transform())
        latent = units.latent(self.y)[0]
        return min((robust_spread(latent - cheap) for cheap in units.cheap(self.cheap)), default=1.0)

    def difference(self) -> float:
        """The same, with one run's worth of 0.45."""
        return float(np.sqrt((len(self.y) * self.raw_difference() ** 2 + 0.2) / (len(self.y) + 1)))

    def agreement(self) -> Array:
        """For each kind of campaign source: the log of the usual spread between campaigns, over theirs."""
        latent = self.units(Transform()).cheap(self.whole)[len(self.whole) - len(self.kinds) :]
        latent = latent - latent.mean(1, keepdims=True)
        logs = np.zeros(2)
        for at, kind in enumerate(self.kinds.T > 0):
            if (count := kind.sum()) > 1:
                spread = np.sqrt(latent[kind].var(0, ddof=1).mean()) + 1e-3
                logs[at] = (1 - 1 / count) * np.log(CAMPAIGN_SPREAD / spread)
        return logs

    def stall_size(self) -> float:
        """The latent size that a stall or a drag rise may have, beyond the output's spread."""
        units = self.units(Transform())
        farthest = abs(units.latent(self.y)[0]).max()
        return float(min(STALL[0] * farthest, STALL[1] * abs(units.centre) / units.spread))

    def transforms(self) -> tuple[list[Transform], Array]:
        """The identity, a signed logarithm and the logarithm, with their prior probabilities."""
        sizes = abs(self.y)
        largest = float(np.median(sizes) + 20 * robust_spread(self.y))
        largest = min(largest, sizes.max())
        if not largest:
            return [Transform()], np.ones(1)
        reach = 2 * max(largest, abs(self.gains()[:, None] * self.whole).max(initial=0.0))
        least = max(self.y.min(), -self.y.max(), 1e-30 * largest)
        widths = np.array([2 * reach, 0.3 * np.minimum(sizes, largest).mean(), 0.01 * least])
        # Values within a narrow range say nothing of a transform, and one over many decades is of rounding.
        varied = (1 - sizes.min() / largest) ** 2
        decades = np.log10(largest / least)
        chances = np.multiply(TRANSFORMS, [1, varied, varied * np.exp(-((decades / 9) ** 6))])
        return [Transform(float(width / (2 * reach)), reach) for width in widths], chances / chances.sum()
