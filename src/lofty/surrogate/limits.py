"""The limits that the user has declared, as the last step of the output transform."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Dataset

KNEE = 0.1
"""An output starts to bend away from a limit at this share of the gap between that limit and the runs."""
MOST_KNEE = 0.02
"""As a share of the runs' range."""


@dataclass(frozen=True)
class Limits:
    """A rising map of each output, which is the identity wherever a run lies, and never passes a limit.

    It is smooth unless a run lies on the limit. Then the output is censored there, as one that saturates is.
    """

    ends: tuple[tuple[int, float, float, float], ...] = ()
    """For each: the output's column; 1 for a lower limit, or -1; the limit; and the knee."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        ends = []
        for name, *both in data.limits:
            column = data.outputs.index(name)
            y = data.direct.output(column).y[:, 0]
            if data.symmetry and name in data.symmetry.odd:
                y = np.r_[y, -y]
            for side, limit in zip((1.0, -1.0), both, strict=True):
                if np.isfinite(limit):
                    gap = max(float((side * (y - limit)).min()), 0.0) if len(y) else 0.0
                    knee = gap and min(KNEE * gap, MOST_KNEE * (float(np.ptp(y)) or gap))
                    ends.append((column, side, limit, max(knee, 1e-30)))
        return cls(tuple(ends))

    def __bool__(self) -> bool:
        return bool(self.ends)

    def __call__(self, y: Array) -> Array:
        """The outputs are on the last axis."""
        for column, side, limit, knee in self.ends:
            inside = side * (y - limit)
            bent = limit + side * knee * np.exp(np.minimum(inside / knee - 1, 0.0))
            y = np.where((np.arange(y.shape[-1]) == column) & (inside < knee), bent, y)
        return y
