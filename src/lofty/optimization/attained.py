"""The designs that runs have shown, and which of them are the best."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.optimization.pareto import undominated
from lofty.optimization.problem import Problem, spread
from lofty.space.space import NEAR

SAME = 1e-5
"""Inputs that differ by less than this share of their range are equal, as after a solver has printed them."""
EQUAL = 0.005
"""No run meets an equality exactly. It may miss by this share of the range that the runs cover."""
MOST_COMBINATIONS = 20_000


@dataclass(frozen=True)
class Attained:
    """A design is one row for each flight condition, all with the same shared inputs."""

    problem: Problem
    rows: Indices
    """(designs, conditions)."""
    figures: Array
    """(designs, figures)."""
    tolerances: Array
    """By how much each constraint may be missed."""

    @classmethod
    def among(
        cls,
        problem: Problem,
        x: Array,
        y: Array,
        cheap: tuple[Array, Array] | None = None,
        measured: Mask | bool = False,
    ) -> Self:
        """From expensive rows in the user's units. The `cheap` rows only help to say how wide a range is.

        The inputs of the `measured` rows were read from a gauge, or rounded, and need only be near a setting.
        """
        rows = _design_rows(problem, x, y, np.broadcast_to(measured, len(x)))
        figures = problem.figures(x[rows], y[rows])
        known = np.isfinite(figures).all(axis=1)
        everywhere = (np.vstack(pair) for pair in zip((x, y), cheap or (x, y), strict=True))
        alike = problem.figures(*(np.repeat(part[:, None], problem.conditions, 1) for part in everywhere))
        margins = np.vstack([figures, alike])[:, len(problem.costs) :]
        ranges = np.array([np.ptp(found) if len(found := m[np.isfinite(m)]) else 0.0 for m in margins.T])
        return cls(problem, rows[known], figures[known], ranges * np.where(problem.equal, EQUAL, 1e-12))

    @property
    def costs(self) -> Array:
        return self.figures[:, : len(self.problem.costs)]

    @cached_property
    def misses(self) -> Array:
        """(designs, constraints): by how much each is missed, or 0."""
        misses = misses_of(self.problem, self.figures)
        return np.where(misses > self.tolerances, misses, 0.0)

    @cached_property
    def feasible(self) -> Mask:
        return np.asarray(~self.misses.any(axis=1))

    @cached_property
    def best(self) -> Indices:
        """The best feasible design, or those on the front. Empty if none is feasible."""
        return np.flatnonzero(self.feasible)[undominated(self.costs[self.feasible])]

    @property
    def nearest(self) -> int:
        return int((self.misses / spread(self.figures)[len(self.problem.costs) :]).sum(axis=1).argmin())


def misses_of(problem: Problem, figures: Array) -> Array:
    margins = figures[:, len(problem.costs) :]
    return np.where(problem.equal, abs(margins), np.maximum(-margins, 0))


def _design_rows(problem: Problem, x: Array, y: Array, measured: Mask) -> Indices:
    space = problem.space
    unit, fixed = space.to_unit(x), space.to_unit(problem.fixed)
    tolerance = np.where(measured, NEAR, SAME)[:, None]
    inside = abs(space.to_unit(np.clip(x, space.lower, space.upper)) - unit) < tolerance
    # Discrete values may lie closer together than the tolerance.
    elsewhere = np.isin(range(len(space)), list(space.discrete)) & (
        abs(space.snap(unit) - fixed[:, None]) > SAME
    )
    held = (abs(unit - fixed[:, None]) < tolerance) & ~elsewhere
    suits = (np.where(np.isnan(fixed)[:, None], inside, held) | ~space.active(x)).all(axis=2)
    suits &= space.allows(x, measured)
    if problem.conditions == 1:
        return np.flatnonzero(suits[0])[:, None]
    free = problem.shared & np.isnan(fixed[0])
    shapes = np.unique((unit[:, free] / SAME).round(), axis=0, return_inverse=True)[1].ravel()
    misses, most = _misses_alone(problem, x, y), int(MOST_COMBINATIONS ** (1 / problem.conditions))
    designs = [np.empty((0, problem.conditions), dtype=int)]
    for shape in np.unique(shapes):
        options = (np.flatnonzero(suited & (shapes == shape)) for suited in suits)
        nearest = [rows[np.argsort(miss[rows])[:most]] for rows, miss in zip(options, misses, strict=True)]
        designs.append(np.stack(np.meshgrid(*nearest), axis=-1).reshape(-1, problem.conditions))
    return np.vstack(designs)


def _misses_alone(problem: Problem, x: Array, y: Array) -> Array:
    """(conditions, rows): how far each row is from the constraints that concern that condition alone."""
    misses = []
    for alone in np.eye(problem.conditions, dtype=bool)[..., None]:
        figures = problem.figures(*(np.where(alone, part[:, None], np.nan) for part in (x, y)))
        misses.append(np.nansum(misses_of(problem, figures / spread(figures)), axis=1))
    return np.array(misses)
