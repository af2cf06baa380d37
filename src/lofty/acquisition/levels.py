"""Which level lowers the integrated variance most for its cost."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.integrated_variance import IntegratedVariance
from lofty.arrays import Indices


@dataclass(frozen=True)
class Offer:
    """The runs that one level could make."""

    rows: Indices
    cost: float
    most: int


def worthwhile(
    variance: IntegratedVariance, cheap: Mapping[int, Offer], top: Offer | None, funds: float
) -> dict[int, int]:
    """By cheap level, how many runs in turn teach more for their cost than the best expensive run.

    With no `top`, the funds have no other use. A level whose runs together teach next to nothing gets none.
    """
    taken: dict[int, list[int]] = {level: [] for level in cheap}
    learned = dict.fromkeys(cheap, 0.0)
    singles = np.arange(len(variance))[:, None]
    while True:
        reductions = variance.reductions(singles)
        reductions[[row for rows in taken.values() for row in rows]] = 0
        rates = {
            level: reductions[offer.rows].max(initial=0) / offer.cost
            for level, offer in cheap.items()
            if len(taken[level]) < offer.most and offer.cost <= funds
        }
        rival = reductions[top.rows].max(initial=0) / top.cost if top else 0.0
        if max(rates.values(), default=0) <= rival:
            return {
                level: len(rows) * (learned[level] > heuristics.LEAST_HELP * variance.initial)
                for level, rows in taken.items()
            }
        level = max(rates, key=rates.__getitem__)
        taken[level].append(row := int(cheap[level].rows[reductions[cheap[level].rows].argmax()]))
        learned[level] += reductions[row]
        funds -= cheap[level].cost
        variance = variance.given(singles[row])
