"""Random hypervolume scalarisations (Zhang and Golovin, 2020): one number for how good a design is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lofty.acquisition import heuristics
from lofty.arrays import Array, Indices, Mask
from lofty.optimization.pareto import undominated

PENALTY = 10.0
LOWEST = -1e6


@dataclass(frozen=True)
class Scalarization:
    """How far a design's costs lie below a reference point, along each of some directions.

    The mean over the directions of the best length, to the power of the number of costs, is in proportion to
    the hypervolume. So one objective and a front are searched by the same code.
    """

    ideal: Array
    """No cost counts as lower than this. Otherwise a model's errors would draw all runs to a front's ends."""
    reference: Array
    ranges: Array
    directions: Array
    """(directions for each draw, draws, costs)."""
    scales: Array
    """Of the margins."""
    equal: Mask
    tolerances: Array

    @classmethod
    def around(
        cls, costs: Array, std: Array, scales: Array, equal: Mask, tolerances: Array, rng: np.random.Generator
    ) -> Self:
        """`costs` and their `std` are of feasible designs, the best first. `scales` are of all figures."""
        count = costs.shape[1]
        costs = np.nan_to_num(costs, posinf=0, neginf=0)
        if count == 1:
            directions = np.ones((1, heuristics.DRAWS, 1))
            ideal = np.array([-np.inf])
            return cls(ideal, costs[0] + scales[0], scales[:1], directions, scales[1:], equal, tolerances)
        std = np.nan_to_num(std, posinf=0)
        least = heuristics.LEAST_TRADE_OFF * scales[:count]
        cautious = costs + heuristics.CAUTION * std
        ideal = cautious.min(axis=0)
        # A model's errors make some designs look unbeaten, far from the true front. So the front reaches
        # only as far as it is sure, or promises much.
        sure = _front(costs + heuristics.CONFIDENCE * std, least, heuristics.LEAST_TRADE_OFF)
        promising = _front(cautious, least, heuristics.UNSURE_TRADE_OFF)
        nadir = costs[np.r_[sure, promising]].max(axis=0)
        ranges = np.maximum(nadir - ideal, least)
        directions = abs(rng.normal(size=(heuristics.DIRECTIONS, heuristics.DRAWS, count)))
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        reference = ideal + (1 + heuristics.BEYOND) * ranges
        return cls(ideal, reference, ranges, directions, scales[count:], equal, tolerances)

    def penalised(self, figures: Array, slack: Array | float = 0.0) -> Array:
        """(draws, designs), along each draw's first direction. It ranks the infeasible too.

        `figures` is (designs, figures), or has the draws before those.
        """
        misses = (self._misses(figures, slack) / self.scales).sum(axis=-1)
        merits: Array = self._lengths(figures, self.directions[0]) - PENALTY * misses
        return np.where(np.isfinite(merits), merits, LOWEST)

    def utility(self, figures: Array, slack: Array | float = 0.0) -> Array:
        """(directions * draws, designs): what a run is worth, which is nothing if it is infeasible."""
        value = np.maximum(self._lengths(figures, self.directions), 0) ** len(self.reference)
        feasible = (self._misses(figures, slack) == 0).all(axis=-1)
        return np.concatenate(np.where(np.isfinite(value) & feasible, value, 0.0))

    def slack(self, draws: Array) -> Array:
        """While the model is less sure of a margin than its tolerance, an equality holds within this."""
        return np.asarray(
            np.nan_to_num(draws[..., len(self.reference) :].std(axis=0).min(axis=0, initial=np.inf))
        )

    def _lengths(self, figures: Array, directions: Array) -> Array:
        costs = np.maximum(figures[..., : len(self.reference)], self.ideal)
        below = (self.reference - costs) / self.ranges
        lengths = (below[..., at] / directions[..., at, None] for at in range(len(self.reference)))
        return np.asarray(np.minimum.reduce([*lengths]))

    def _misses(self, figures: Array, slack: Array | float) -> Array:
        margins = figures[..., len(self.reference) :]
        unequal = abs(margins) - np.maximum(self.tolerances, slack)
        return np.maximum(np.where(self.equal, unequal, -margins - self.tolerances), 0)


def _front(costs: Array, least_ranges: Array, trade_off: float) -> Indices:
    """The undominated rows, less those that gain under about `trade_off` for each unit that they lose."""
    scaled = costs / np.maximum(np.ptp(costs[undominated(costs)], axis=0), least_ranges)
    return undominated(scaled + trade_off * scaled.sum(axis=1, keepdims=True))
