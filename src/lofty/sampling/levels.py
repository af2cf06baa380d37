"""Which level teaches most for its cost."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lofty.data.arrays import Array, Indices
from lofty.sampling.lessons import Lessons
from lofty.sampling.outlook import Outlook
from lofty.sampling.tune import T

TARGETS = 100


@dataclass(frozen=True)
class Offer:
    """The runs that one level could make."""

    rows: Indices
    cost: float
    most: int


def lessons_for_accuracy(
    outlook: Outlook, points: Array, pending: tuple[Array, ...], options: list[tuple[int, Array]]
) -> tuple[Lessons, int]:
    """What runs at (level, points) would teach about the whole box; and the first of their rows."""
    targets = points[:TARGETS]
    parts = [(outlook.top, targets), *((level, runs[-100:]) for level, runs in enumerate(pending)), *options]
    levels = np.concatenate([np.full(len(runs), level) for level, runs in parts])
    belief = outlook.belief(np.vstack([runs for _, runs in parts]), levels)
    # Each output counts by the share of its own doubt that is removed.
    doubts = (belief.covariance.diagonal(0, 1, 2) + belief.noise)[:, : len(targets)].sum(axis=1)
    lessons = Lessons(belief, np.eye(len(targets)) / np.sqrt(np.where(doubts > 0, doubts, 1))[:, None, None])
    first = len(levels) - sum(len(runs) for _, runs in options)
    lessons.run(range(len(targets), first))
    return lessons, first


def worthwhile(
    lessons: Lessons, cheap: Mapping[int, Offer], top: Offer | None, funds: float
) -> dict[int, int]:
    """By cheap level, how many runs in turn teach more for their cost than the best expensive run.

    With no `top`, the funds have no other use. A level whose runs together teach next to nothing gets none.
    """
    taken: dict[int, list[int]] = {level: [] for level in cheap}
    learned = dict.fromkeys(cheap, 0.0)
    while True:
        gains = lessons.gains()
        gains[[row for rows in taken.values() for row in rows]] = 0
        rates = {
            level: gains[offer.rows].max(initial=0) / offer.cost
            for level, offer in cheap.items()
            if len(taken[level]) < offer.most and offer.cost <= funds
        }
        rival = T.bias * gains[top.rows].max(initial=0) / top.cost if top else 0.0
        if max(rates.values(), default=0) <= rival:
            return {
                level: len(rows) * (learned[level] > T.help * lessons.variance)
                for level, rows in taken.items()
            }
        level = max(rates, key=rates.__getitem__)
        taken[level].append(row := int(cheap[level].rows[gains[cheap[level].rows].argmax()]))
        learned[level], funds = learned[level] + gains[row], funds - cheap[level].cost
        lessons.run([row])
