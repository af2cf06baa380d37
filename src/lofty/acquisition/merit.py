"""One number for how good a design is, with one objective or several."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.arrays import Array, Mask
from lofty.optimization.pareto import undominated
from lofty.optimization.problem import Problem

BEYOND = 0.1
"""The reference point lies so far past the front's worst corner, as a share of the front's extent."""
STEEPEST = 0.05
"""A design does not stretch the front if it gains less than this in one cost for each unit lost in others.
A model's small errors make such designs look unbeaten, far from the true front."""
PENALTY = 10.0
LOWEST = -1e6


@dataclass(frozen=True)
class Merit:
    """How far a design's costs lie below a reference point, along one direction for each draw.

    The mean over directions of the best reach, to the power of the number of costs, is in proportion to the
    hypervolume (Zhang and Golovin, 2020). So one objective and a front are searched by the same code.
    """

    reference: Array
    ranges: Array
    directions: Array
    """(draws, costs)."""
    scales: Array
    """Of the margins."""
    equal: Mask
    tolerances: Array

    @classmethod
    def around(
        cls,
        problem: Problem,
        front: Array,
        scales: Array,
        tolerances: Array,
        draws: int,
        rng: np.random.Generator,
    ) -> Self:
        """`front` holds the costs of the model's best designs, and `scales` the spreads of all figures."""
        count = len(problem.costs)
        front = np.nan_to_num(front, posinf=0, neginf=0)
        scaled = front / scales[:count]
        front = front[undominated(scaled + STEEPEST * scaled.sum(axis=1, keepdims=True))]
        ranges = scales[:1] if count == 1 else np.maximum(np.ptp(front, axis=0), 0.05 * scales[:count])
        reference = front.max(axis=0) + ranges * (1 if count == 1 else BEYOND)
        directions = abs(rng.normal(size=(draws, count)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return cls(reference, ranges, directions, scales[count:], problem.equal, tolerances)

    def penalised(self, figures: Array, slack: Array | float = 0.0, draws: int | None = None) -> Array:
        """(draws, designs), from figures (draws or none, designs, figures). It ranks the infeasible too."""
        misses = (self._misses(figures, slack) / self.scales).sum(axis=-1)
        merits: Array = self._reach(figures, draws) - PENALTY * misses
        return np.where(np.isfinite(merits), merits, LOWEST)

    def value(self, figures: Array, slack: Array | float = 0.0) -> Array:
        """(draws, designs): what a run with these figures is worth, which is nothing if it is infeasible."""
        value = np.maximum(self._reach(figures, None), 0) ** len(self.reference)
        return np.where(np.isfinite(value) & (self._misses(figures, slack) == 0).all(axis=-1), value, 0.0)

    def _reach(self, figures: Array, draws: int | None) -> Array:
        below = (self.reference - figures[..., : len(self.reference)]) / self.ranges
        return np.asarray((below / self.directions[:draws, None]).min(axis=-1))

    def _misses(self, figures: Array, slack: Array | float) -> Array:
        """An equality holds within its tolerance or, while the model is less sure than that, the `slack`."""
        margins = figures[..., len(self.reference) :]
        return np.maximum(
            np.where(
                self.equal, abs(margins) - np.maximum(self.tolerances, slack), -margins - self.tolerances
            ),
            0,
        )
