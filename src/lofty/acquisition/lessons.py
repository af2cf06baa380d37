"""How much runs would teach about the quantities that matter."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from lofty.acquisition.outlook import Outlook
from lofty.acquisition.prospects import Prospects
from lofty.arrays import Array, Indices
from lofty.gp.belief import Belief

Options = Sequence[tuple[int, Array]]
"""Levels, each with points of the unit box."""
MOST_PENDING = 100
LIKELY_OPTIMA = 80
MARGIN_OFFSET = 0.7
"""The share of a margin's common error that is not counted, since the last runs will settle it anyway."""


class Lessons:
    """The fall in the summed variance of some linear readings of a belief, as runs are added one by one.

    A run at row r lowers the variance of a reading t by cov(t, r)² / (var(r) + noise(r)).
    """

    def __init__(self, belief: Belief, readings: Array, rows: list[Indices]) -> None:
        """`readings` is (outputs, readings, the first rows). `rows` are those of each set of options."""
        self.rows, self._covariance = rows, belief.covariance.copy()
        self._cross = readings @ self._covariance[:, : readings.shape[2]]
        largest = abs(belief.covariance.diagonal(0, 1, 2)).max(axis=1, keepdims=True)
        self._noise = belief.noise + 1e-9 * largest + np.finfo(float).tiny
        self.variance = float((self._cross[..., : readings.shape[2]] * readings).sum())
        """Before any run."""

    @classmethod
    def about_box(cls, outlook: Outlook, points: Array, pending: Sequence[Array], options: Options) -> Self:
        """About the expensive level at points that stand for the whole space."""

        def readings(belief: Belief) -> Array:
            """Each output counts by the share of its own doubt that is removed."""
            doubts = (belief.covariance.diagonal(0, 1, 2) + belief.noise)[:, : len(points)].sum(axis=1)
            return np.asarray(np.eye(len(points)) / np.sqrt(np.where(doubts > 0, doubts, 1))[:, None, None])

        return cls._about(outlook, points, readings, pending, options)

    @classmethod
    def about_optima(
        cls, prospects: Prospects, pending: Sequence[Array], options: Options, anywhere: bool = False
    ) -> Self:
        """About the goal's figures at the likely optima or, if `anywhere`, at the long shots."""
        winners, counts = np.unique(prospects.cloud.winners, return_counts=True)
        most = np.argsort(-counts, kind="stable")[: max(LIKELY_OPTIMA // prospects.problem.conditions, 20)]
        designs, shares = prospects.cloud.designs[winners[most]], counts[most].astype(float)
        if anywhere:
            shares = np.ones(len(designs := prospects.long_shots))
        readings = _figures(prospects, designs, shares / shares.sum())
        return cls._about(prospects.outlook, prospects.unit(designs), lambda _: readings, pending, options)

    @classmethod
    def _about(
        cls,
        outlook: Outlook,
        points: Array,
        readings: Callable[[Belief], Array],
        pending: Sequence[Array],
        options: Options,
    ) -> Self:
        waiting = [(level, runs[-MOST_PENDING:]) for level, runs in enumerate(pending)]
        parts = [(outlook.top, points), *waiting, *options]
        levels = np.concatenate([np.full(len(runs), level) for level, runs in parts])
        belief = outlook.belief(np.vstack([runs for _, runs in parts]), levels)
        ends = np.cumsum([len(runs) for _, runs in parts])[len(waiting) :]
        lessons = cls(belief, readings(belief), [np.arange(*span) for span in pairwise(ends)])
        lessons.run(range(len(points), ends[0]))
        return lessons

    def gains(self) -> Array:
        """Of a run at each row."""
        return np.asarray(((self._cross**2).sum(axis=1) / self._totals()).sum(axis=0))

    def run(self, rows: Iterable[int]) -> None:
        for row in rows:
            weights = (self._covariance[:, row] / self._totals()[:, [row]])[:, None]
            self._cross -= self._cross[..., [row]] * weights
            self._covariance -= self._covariance[..., [row]] * weights

    def choose(self, groups: Indices, count: int, least: float = 0.0) -> list[int]:
        """Up to `count` of the groups of rows, (groups, rows), each the best once those before it are run.

        Each must remove at `least` this share of the variance.
        """
        chosen: list[int] = []
        for _ in range(min(count, len(groups))):
            gains = self.gains()[groups].sum(axis=1)
            gains[chosen] = -1
            if gains.max() < least * self.variance:
                break
            chosen.append(int(gains.argmax()))
            self.run(groups[chosen[-1]])
        return chosen

    def _totals(self) -> Array:
        return np.asarray(np.maximum(self._covariance.diagonal(0, 1, 2), 0) + self._noise)


def _figures(prospects: Prospects, designs: Array, shares: Array) -> Array:
    """The designs' figures, as linear in the outputs at their points: (outputs, readings, points).

    Of a single objective only the differences between designs matter. A margin matters where it is active.
    """
    costs, scales, doubts = len(prospects.problem.costs), prospects.scales, prospects.doubts(designs)
    # A long shot would outweigh all others by its variance alone.
    sizes = np.linalg.norm(doubts / scales, axis=1) + 1e-12
    shares = shares * np.minimum(np.exp(shares @ np.log(sizes)) / sizes, 1) ** 2
    shares /= shares.sum()
    distances = prospects.predicted.figures(designs) / np.hypot(1.5 * doubts, 0.03 * scales)
    weights = np.nan_to_num(np.exp(-0.25 * distances**2)) / scales
    weights[:, :costs] = 1 / prospects.merit.ranges
    offsets = np.where(np.arange(len(scales)) < costs, costs == 1, MARGIN_OFFSET)
    centred = np.eye(len(designs)) - offsets[:, None, None] * shares
    slopes = prospects.sensitivities(designs) * weights[..., None, None]
    readings = np.einsum("t,ftd,dfco->oftdc", np.sqrt(shares), centred, slopes)
    return np.asarray(readings.reshape(slopes.shape[3], -1, len(designs) * slopes.shape[2]))
