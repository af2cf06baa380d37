"""Integrated variance reduction (Sacks and others, 1989): how much runs would teach about some targets."""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.goal_posterior import GoalPosterior
from lofty.acquisition.search_model import SearchModel
from lofty.arrays import Array, Indices
from lofty.gp.belief import Belief
from lofty.gp.predictor import PREDICTED

Options = Sequence[tuple[int, Array]]
"""Levels, each with points of the unit box."""
MOST_PENDING = 100


class IntegratedVariance:
    """The summed variance of some targets, each linear in a belief's first rows, as runs are added."""

    def __init__(self, belief: Belief, targets: Array, rows: Sequence[Indices] = ()) -> None:
        """`targets` is (outputs, targets, the first rows). `rows` are those of each set of options."""
        self.rows = rows
        self._covariance = belief.covariance
        self._cross: Array = self._covariance[..., : targets.shape[2]] @ targets.mT
        largest = abs(belief.covariance.diagonal(0, 1, 2)).max(axis=1, keepdims=True)
        self._noise = belief.noise + 1e-9 * largest + np.finfo(float).tiny
        self.initial = float((self._cross[:, : targets.shape[2]] * targets.mT).sum())

    def __len__(self) -> int:
        return len(self._noise.T)

    @classmethod
    def of(
        cls,
        model: SearchModel,
        points: Array,
        targets: Array | None,
        pending: Sequence[Array],
        options: Options,
    ) -> Self:
        """Without `targets`, these are the expensive outputs at the `points`, which all count alike."""
        waiting = [(level, runs[-MOST_PENDING:]) for level, runs in enumerate(pending)]
        parts = [(PREDICTED, points), *waiting, *options]
        levels = np.concatenate([np.full(len(runs), level) for level, runs in parts])
        belief = model.belief(np.vstack([runs for _, runs in parts]), levels)
        if targets is None:
            totals = (belief.covariance.diagonal(0, 1, 2) + belief.noise)[:, : len(points)].sum(axis=1)
            targets = np.eye(len(points)) / np.sqrt(np.where(totals > 0, totals, 1))[:, None, None]
        ends = np.cumsum([len(runs) for _, runs in parts])[len(waiting) :]
        variance = cls(belief, targets, [np.arange(*span) for span in pairwise(ends)])
        return variance.given(np.arange(len(points), ends[0]))

    def reductions(self, groups: Indices) -> Array:
        """By the runs at each of the groups of rows, (groups, rows), which are made together.

        For a single row, it is the sum over the targets of cov(target, row)² / var(run at row).
        """
        cross = self._cross[:, groups]
        return np.asarray(np.linalg.solve(self._of_runs(groups), cross @ cross.mT).trace(0, 2, 3).sum(0))

    def given(self, rows: Indices) -> Self:
        """After runs at these rows. The covariance does not depend on their results."""
        weights = np.linalg.solve(self._of_runs(rows), self._covariance[:, rows]).mT
        after = copy(self)
        after._cross = self._cross - weights @ self._cross[:, rows]
        after._covariance = self._covariance - weights @ self._covariance[:, rows]
        return after

    def choose(self, groups: Indices, count: int) -> list[int]:
        """Up to `count` of the groups of rows, each the best once those before it are run."""
        variance = self
        chosen: list[int] = []
        for _ in range(min(count, len(groups))):
            if chosen:
                variance = variance.given(groups[chosen[-1]])
            reductions = variance.reductions(groups)
            reductions[chosen] = -np.inf
            chosen.append(int(reductions.argmax()))
        return chosen

    def _of_runs(self, rows: Indices) -> Array:
        """The covariance between the runs at the rows on the last axis."""
        own = self._covariance[:, rows[..., None], rows[..., None, :]]
        rounding = np.maximum(-own.diagonal(0, -2, -1), 0)
        return np.asarray(own + (self._noise[:, rows] + rounding)[..., None] * np.eye(rows.shape[-1]))


def goal_targets(goal: GoalPosterior, designs: Array, shares: Array, scales: Array) -> Array:
    """The designs' figures over their `scales`, as linear in the outputs: (outputs, targets, points).

    Of a single objective only the differences between designs matter. A margin matters where it is active.
    """
    costs = len(goal.problem.costs)
    std = goal.std(designs)
    # A long shot would outweigh all others by its variance alone.
    sizes = np.linalg.norm(std / scales, axis=1) + 1e-12
    shares = shares * np.minimum(np.exp(np.average(np.log(sizes), weights=shares)) / sizes, 1) ** 2
    shares /= shares.sum()
    activity = np.nan_to_num(np.exp(-((goal.mean(designs) / np.hypot(3 * std, 0.06 * scales)) ** 2)))
    activity[:, :costs] = 1
    offsets = np.where(np.arange(len(scales)) < costs, costs == 1, heuristics.MARGIN_OFFSET)
    centred = np.eye(len(designs)) - offsets[:, None, None] * shares
    slopes = goal.sensitivities(designs) * (activity / scales)[..., None, None]
    targets = np.einsum("t,ftd,dfco->oftdc", np.sqrt(shares), centred, slopes)
    return np.asarray(targets.reshape(slopes.shape[3], -1, len(designs) * slopes.shape[2]))
