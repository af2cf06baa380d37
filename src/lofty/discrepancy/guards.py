"""What holds of an output whatever the model: its limits, that it keeps its sign, or that it is constant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import stdtrit

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.gp.belief import FREEDOM
from lofty.gp.kriging import fit_kriging

FLAT_SLOPE = 0.6
"""An output flattens out if its slope among its lowest values is under this share of its slope elsewhere."""
JUDGED_ROWS = 50
KNEE = 0.1
"""An output starts to bend away from a limit at this share of the gap between that limit and the runs."""
_QUANTILES = stdtrit(FREEDOM, (np.arange(32) + 0.5) / 32)
TYPICAL_ERRORS = _QUANTILES / _QUANTILES.std()
SIDES = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Guards:
    """A smooth, rising map of each output, so that it takes intervals to intervals."""

    constants: Array
    """Each output's only value, or NaN."""
    limits: Array
    knees: Array
    """(2, outputs): the lower and upper limits; and how far inside each the output bends away, or else 0."""

    def __bool__(self) -> bool:
        """Whether the map changes anything."""
        return bool(self._bends or self._has_constants)

    def apply(self, y: Array) -> Array:
        for side, limit, knee in self._bends:
            inside = side * (y - limit)
            y = np.where((knee > 0) & (inside < knee), limit + side * knee * _bending(inside, knee), y)
        return (
            np.where(np.isnan(self.constants), y, np.nan_to_num(self.constants)) if self._has_constants else y
        )

    def slope(self, y: Array) -> Array:
        slope: Array = np.ones_like(y) * np.isnan(self.constants)
        for side, limit, knee in self._bends:
            slope *= np.where(knee > 0, _bending(side * (y - limit), knee), 1.0)
        return slope

    def shrinkage(self, mean: Array, spread: Array) -> Array:
        """The share of the spread that the map leaves, for (points, outputs)."""
        mapped = self.apply(mean + spread * TYPICAL_ERRORS[:, None, None])
        left = np.divide(mapped.std(0), spread, out=np.ones_like(spread), where=spread > 0)
        return np.where(self.knees.any(0), left, 1.0) * np.isnan(self.constants)

    def only(self, columns: Sequence[int]) -> "Guards":
        return Guards(self.constants[..., columns], self.limits[:, columns], self.knees[:, columns])

    @cached_property
    def _bends(self) -> list[tuple[float, Array, Array]]:
        return [end for end in zip(SIDES, self.limits, self.knees, strict=True) if end[2].any()]

    @cached_property
    def _has_constants(self) -> bool:
        return bool(np.isfinite(self.constants).any())


def _bending(inside: Array, knee: Array) -> Array:
    bending: Array = np.exp(np.minimum(inside / np.where(knee > 0, knee, 1.0) - 1, 0.0))
    return bending


def find_guards(levels: Sequence[Runs], declared: Array, odd: Sequence[bool]) -> Guards:
    """`declared` (2, outputs) holds the user's limits, with infinities for open ends."""
    constants, limits, knees = np.full(len(odd), np.nan), np.zeros(declared.shape), np.zeros(declared.shape)
    for column, ends in enumerate(declared.T):
        own = [runs.output(column) for runs in levels]
        y = own[-1].y[:, 0]
        # Equal results may be chance, or all short of an onset, unless the cheap levels are flat too.
        if (
            len(y) > 1
            and not any(len(runs) and np.ptp(runs.y) for runs in own)
            and not (odd[column] and y[0])
        ):
            constants[column] = np.clip(y[0], *ends)
        for end, (side, limit) in enumerate(zip(SIDES, ends, strict=True)):
            if np.isfinite(limit):
                span = min(np.ptp(y) or abs(y[0] - limit) or 1.0, ends[1] - ends[0])
                gap = (abs(limit) - abs(y)).min() if odd[column] else (side * (y - limit)).min()
                limits[end, column], knees[end, column] = limit, np.clip(KNEE * gap, 1e-3 * span, 0.02 * span)
            elif not odd[column] and _keeps_sign([replace(runs, y=side * runs.y) for runs in own]):
                knees[end, column] = KNEE * (side * y).min()
    return Guards(constants, limits, knees)


def _keeps_sign(levels: list[Runs]) -> bool:
    """Whether the output is positive, and flattens out towards zero as drag does."""
    varied = [runs for runs in levels if len(runs) >= 5 and np.ptp(runs.y)]
    # One or two runs may share the sign of a biased cheap level by chance.
    if (
        len(levels[-1]) < 3
        or levels[-1].y.min() <= 0
        or any(runs.y.min() < -0.05 * np.ptp(runs.y) for runs in varied)
    ):
        return False
    return any(map(_flattens, varied))


def _flattens(runs: Runs) -> bool:
    ranked = runs[np.argsort(runs.y[:, 0], kind="stable")]
    ranked = ranked[np.linspace(0, len(runs) - 1, min(len(runs), JUDGED_ROWS)).astype(int)]
    return _starts_flat(np.hstack([ranked.x, ranked.y]).tobytes(), len(ranked))


@lru_cache(maxsize=256)  # A study asks about the same cheap level in every round.
def _starts_flat(table: bytes, rows: int) -> bool:
    x, y = np.hsplit(np.frombuffer(table).reshape(rows, -1), [-1])
    slopes = np.linalg.norm(fit_kriging(x, y[:, 0], hasty=True).gradient(np.nan_to_num(x, nan=0.5)), axis=1)
    lowest = max(rows // 8, 1)
    return bool(slopes[:lowest].mean() < FLAT_SLOPE * slopes[lowest:].mean())
