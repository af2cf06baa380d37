"""The designs that runs have shown, and which of them are the best."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.optimization.pareto import undominated
from lofty.optimization.problem import Problem, spread
from lofty.optimization.sweeps import Rows, figures_of_one, trims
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
        rows: Rows,
        runs: Indices,
        cheap: tuple[Array, Array],
        measured: Mask,
        swept: Mask,
    ) -> Self:
        """From the expensive `rows` and their `runs`. The `cheap` ones only show how wide a range is.

        The inputs of the `measured` rows were read from a gauge, or rounded, and need only be near a setting.
        """
        outputs = len(problem.outputs)
        designs = _design_rows(problem, rows, runs, measured, swept)
        figures = problem.figures(rows.x[designs], rows.y[designs, :outputs])
        known = np.isfinite(figures).all(axis=1)
        everywhere = np.vstack([rows.x, cheap[0]]), np.vstack([rows.y[:, :outputs], cheap[1]])
        alike = problem.figures(*(np.repeat(part[:, None], problem.conditions, 1) for part in everywhere))
        margins = np.vstack([figures, alike])[:, len(problem.costs) :]
        ranges = np.array([np.ptp(found) if len(found := m[np.isfinite(m)]) else 0.0 for m in margins.T])
        # A sweep that reaches an equality at all is interpolated right onto it.
        trimmed = np.isin(range(len(ranges)), [trim.constraint for trim in trims(problem, swept)])
        tolerances = ranges * np.where(problem.equal & ~trimmed, EQUAL, 1e-12)
        return cls(problem, designs[known], figures[known], tolerances)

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


def design_labels(problem: Problem, unit: Array, runs: Indices, measured: Mask, swept: Mask) -> Indices:
    """For each row, a label that is the same for the rows of one design.

    A gauge reads a little differently in each run. So `measured` rows that make up no whole design by their
    exact values join others of their kind that are `NEAR`.
    """
    space = problem.space
    free = problem.shared & np.isnan(problem.fixed[0])
    shapes = np.nan_to_num(space.snap(unit))[:, free]
    labels = np.unique((shapes / SAME).round(), axis=0, return_inverse=True)[1].ravel()
    counts = np.bincount(np.unique(np.c_[labels, runs], axis=0)[:, 0])
    loose = measured & (counts[labels] < problem.runs_per_design(swept))
    tolerances = np.where(np.isin(np.flatnonzero(free), list(space.discrete)), SAME, NEAR)
    while loose.any():
        first = loose.argmax()
        near = loose & (abs(shapes - shapes[first]) < tolerances).all(axis=1)
        labels[near] = labels[first]
        loose &= ~near
    return labels


def _design_rows(problem: Problem, rows: Rows, runs: Indices, measured: Mask, swept: Mask) -> Indices:
    space = problem.space
    x = rows.x
    unit = space.to_unit(x)
    fixed = space.to_unit(problem.fixed)
    tolerance = np.where(measured, NEAR, SAME)[:, None]
    inside = abs(space.to_unit(np.clip(x, space.lower, space.upper)) - unit) < tolerance
    # Discrete values may lie closer together than the tolerance.
    elsewhere = np.isin(range(len(space)), list(space.discrete)) & (
        abs(space.snap(unit) - fixed[:, None]) > SAME
    )
    held = (abs(unit - fixed[:, None]) < tolerance) & ~elsewhere
    suits = (np.where(np.isnan(fixed)[:, None], inside, held) | ~space.active(x)).all(axis=2)
    suits &= space.allows(x, measured) & rows.counts
    if problem.conditions == 1:
        return np.flatnonzero(suits[0])[:, None]
    shapes = design_labels(problem, unit, runs, measured, swept)
    alone = (figures_of_one(problem, at, x, rows.y) for at in range(problem.conditions))
    misses = [np.nansum(misses_of(problem, figures / spread(figures)), axis=1) for figures in alone]
    most = int(MOST_COMBINATIONS ** (1 / problem.conditions))
    designs = [np.empty((0, problem.conditions), dtype=int)]
    for shape in np.unique(shapes):
        options = (np.flatnonzero(suited & (shapes == shape)) for suited in suits)
        nearest = [some[np.argsort(miss[some])[:most]] for some, miss in zip(options, misses, strict=True)]
        designs.append(np.stack(np.meshgrid(*nearest), axis=-1).reshape(-1, problem.conditions))
    return np.vstack(designs)
