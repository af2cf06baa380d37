"""The designs that are expected to improve most on the best run so far."""

import numpy as np

from lofty.acquisition.prospects import Prospects
from lofty.arrays import Array, Mask

LONGEST_PLAN = 12
"""The runs of a front are taken from a plan for those that are left, so that they end up evenly spread."""
MODEST_GAIN, LEAST_GAIN = 0.1, 1e-3
"""Beyond this share of what is left to gain, or of the objective's spread, a gain counts by its logarithm."""


def contenders(prospects: Prospects, count: int) -> Array:
    """The model's optimum with several margins, and the more promising part of the cloud."""
    cloud = prospects.cloud
    promise = np.maximum(prospects.merit.value(cloud.figures, cloud.slack) - prospects.held[:, None], 0)
    better = np.argsort(-promise.mean(axis=0))[: max(len(cloud.designs) * 2 // 3, 2 * count)]
    return np.vstack([prospects.best, prospects.backed_off(), cloud.designs[better]])


def improving(
    prospects: Prospects, values: Array, waiting: Mask, fresh: Mask, count: int, left: int
) -> list[int]:
    """Up to `count` columns of `values`, (draws, designs), of those that are `fresh`.

    Designs that are `waiting` for their results count as run.
    """
    held = np.maximum(prospects.held, values[:, waiting].max(axis=1, initial=0.0))
    gains = np.maximum(values - held[:, None], 0)
    if len(prospects.problem.costs) == 1:
        # A likely gain is worth more than a long shot with the same mean, which few runs could follow up.
        modest = max(MODEST_GAIN * float(np.median(gains.max(axis=1))), LEAST_GAIN)
        return _best_set(np.log1p(gains / modest) * fresh, count)
    plan = _best_set(gains * fresh, max(count, min(left, LONGEST_PLAN)))
    return [plan[at] for at in _best_set(gains[:, plan], count)] if plan else []


def _best_set(gains: Array, count: int) -> list[int]:
    """The columns whose greatest gain has the highest mean: chosen one by one, and then exchanged."""

    def best_beside(others: list[int]) -> int | None:
        more = np.maximum(gains - gains[:, others].max(axis=1, initial=0.0)[:, None], 0).mean(axis=0)
        return int(more.argmax()) if more.max() > 0 else None

    chosen: list[int] = []
    while len(chosen) < count and (column := best_beside(chosen)) is not None:
        chosen.append(column)
    for _ in range(2 * len(chosen) if len(chosen) > 1 else 0):
        column = best_beside(chosen[1:])
        chosen = [*chosen[1:], chosen[0] if column is None else column]
    return chosen
