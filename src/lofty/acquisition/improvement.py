"""Expected improvement of a batch, by Monte Carlo (qEI: Wilson and others, 2018).

`gains` is (draws, designs): by how much a run at each design would beat the incumbent, or 0.
"""

import numpy as np

from lofty.acquisition import heuristics
from lofty.arrays import Array, Mask


def best_batch(gains: Array, count: int, least: float = 0.0, twins: Mask | None = None) -> list[int]:
    """Up to `count` designs whose greatest gain has the highest mean: chosen in turn, and then exchanged.

    Each must add more than `least` to it. No two are `twins`, which is (designs, designs).
    """

    def best_beside(others: list[int]) -> int | None:
        # E[max(gain - the others' greatest gain, 0)]
        added = np.maximum(gains - gains[:, others].max(axis=1, initial=0.0)[:, None], 0).mean(axis=0)
        if twins is not None:
            added[twins[others].any(axis=0)] = 0
        return int(added.argmax()) if added.max() > least else None

    chosen: list[int] = []
    while len(chosen) < count and (design := best_beside(chosen)) is not None:
        chosen.append(design)
    for _ in range(2 * len(chosen) if len(chosen) > 1 else 0):
        design = best_beside(chosen[1:])
        chosen = [*chosen[1:], chosen[0] if design is None else design]
    return chosen


def for_one_objective(gains: Array, count: int, resolution: float, twins: Mask | None = None) -> list[int]:
    """A likely gain is worth more than a long shot of the same mean, which few runs could follow up.

    No design is chosen for an expected gain under the `resolution` (Jones and others, 1998).
    """
    modest = max(heuristics.MODEST_GAIN * float(np.median(gains.max(axis=1))), 5 * resolution, 1e-12)
    return best_batch(modest * np.log1p(gains / modest), count, resolution, twins)


def for_front(gains: Array, count: int, left: int) -> list[int]:
    """The best of a plan for all the runs that are `left`, so that they end up evenly spread."""
    plan = best_batch(gains, max(count, min(left, heuristics.LONGEST_PLAN)))
    return [plan[at] for at in best_batch(gains[:, plan], count)] if plan else []
