"""Where the runs can speak, and where a prediction goes beyond them."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from lofty.arrays import Array, Mask
from lofty.data.runs import Dataset
from lofty.gp.spacing import spread_order
from lofty.rows.knowledge import mirror_signs

MARGIN = 0.05
"""How far past the data, as a share of an input's range, a point may lie without a warning."""
UNVARIED = 0.04
"""Runs that span less of an input's range than this have not varied it."""
MOST_RUNS = 200
BLOCK = 4096


@dataclass(frozen=True)
class Reach:
    """Everything is in the unit box."""

    names: tuple[str, ...]
    lower: Array
    upper: Array
    """The range of all the data, with the gap that so few rows leave at each end of the bounds."""
    runs: Array
    """Expensive points, with their mirror images under a symmetry."""
    unvaried: Mask
    """The inputs that have a range, but which no expensive run has varied."""
    radius: float
    """As many runs at random would leave hardly any point this far from them all."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        space, levels = data.space, [runs.x for runs in (*data.levels[:-1], data.direct)]
        if data.symmetry:
            signs = mirror_signs(data.symmetry, space)
            levels = [np.vstack([x, x * signs]) for x in levels]
        unit = space.to_unit(np.vstack(levels))
        first, last, gap = np.fmin.reduce(unit), np.fmax.reduce(unit), 2 / len(unit)
        fixed = space.lower == space.upper
        lower = np.where(fixed, first - 1e-9, np.minimum(first, np.maximum(first - gap, 0)) - MARGIN)
        upper = np.where(fixed, last + 1e-9, np.maximum(last, np.minimum(last + gap, 1)) + MARGIN)
        runs = np.unique(np.nan_to_num(space.to_unit(levels[-1]), nan=0.5), axis=0)
        slopes = data.direct.slopes
        unvaried = ~fixed & (np.ptp(runs, axis=0) < UNVARIED) & (len(runs) > 2)
        unvaried &= slopes is None or np.isnan(slopes).all((0, 1))
        runs = runs[spread_order(runs, MOST_RUNS)]
        return cls(space.names, lower, upper, runs, unvaried, _radius(len(runs), max((~fixed).sum(), 1)))

    def far(self, unit: Array) -> Mask:
        """Which points are far from every expensive run, or move an input that none has varied."""
        blocks = (unit[start : start + BLOCK] for start in range(0, len(unit) or 1, BLOCK))
        far = np.concatenate([cdist(self.runs, block).min(0) for block in blocks]) > self.radius
        return np.asarray(far | self._moved(unit).any(1) if self.unvaried.any() else far)

    def warning(self, unit: Array) -> str:
        """Why some of the points should be trusted less, or nothing."""
        if (outside := (unit < self.lower) | (unit > self.upper)).any():
            return (
                f"Some points lie outside the range of the data in {self._named(outside)}: trust them less."
            )
        if self.unvaried.any() and (moved := self._moved(unit)).any():
            return (
                f"Some points move {self._named(moved)}, which no expensive run has varied: trust them less."
            )
        return "Some points lie far from every expensive run: trust them less." * bool(self.far(unit).any())

    def _moved(self, unit: Array) -> Mask:
        return np.asarray(self.unvaried & (abs(unit - self.runs[0]) > UNVARIED + MARGIN))

    def _named(self, marks: Mask) -> str:
        return ", ".join(np.array(self.names)[marks.any(0)])


@cache
def _radius(runs: int, inputs: int) -> float:
    rng = np.random.default_rng(0)
    corners = rng.integers(2, size=(32, inputs))
    gaps = [cdist(corners, rng.random((runs, inputs))).min(1).max() for _ in range(12)]
    # Among many runs, a gap of a tenth of the box is no reason for a warning.
    return max(float(max(gaps)), 0.15)
