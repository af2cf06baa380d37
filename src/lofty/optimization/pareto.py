"""The designs that no other beats in every objective, traced one gap at a time."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from lofty.arrays import Array, Indices, Mask, distinct
from lofty.gp.spacing import spread_order
from lofty.optimization.descent import STARTS, Descent
from lofty.optimization.problem import spread
from lofty.space.expression import Expression

TIE_BREAK = 1e-4
"""The weight of the other costs beside the one that is minimised, so that none is needlessly high."""
SAME_COST = 1e-3
"""Designs whose costs differ by less than this share of the front's extent are one."""


def undominated(costs: Array) -> Indices:
    """The rows of (designs, costs) that no other equals or beats in every cost, by their first cost."""
    left = np.lexsort(costs.T[::-1])
    kept = []
    left = left[np.isfinite(costs[left]).all(axis=1)]
    while len(left):
        kept.append(left[0])
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return np.array(kept, dtype=int)


def trace_front(descent: Descent, pool: Array, size: int, starts: int = STARTS) -> Array:
    """Up to about `size` feasible designs on the front. With no `starts`, those of the pool that are on it.

    Each is found by minimising the first cost with the others capped (the epsilon-constraint method), which
    also reaches the concave parts of a front. The caps are put in the middle of the widest gap.
    """
    count = len(descent.problem.costs)
    figures = descent.figures(pool)
    scales = spread(figures)
    pool_costs = _costs(descent, pool)
    widths = spread(pool_costs)

    def front(designs: Array) -> tuple[Array, Array]:
        designs = (
            designs[descent.met(descent.figures(designs) / scales).all(axis=1)] if len(designs) else designs
        )
        costs = _costs(descent, designs) if len(designs) else np.empty((0, count))
        kept = undominated(costs)
        return designs[kept], costs[kept]

    def capped(caps: Array, start: Array) -> Array:
        below = [
            Expression("", (float(cap), *cost.steps, "Sub")) for cap, cost in zip(caps, costs, strict=True)
        ]
        within = replace(
            _favouring(descent, np.arange(count) == 0, widths),
            margins=(*below[1:], *descent.margins),
            equalities=(False,) * (count - 1) + descent.equalities,
            sure=count - 1,
        )
        return within.optimum(start, np.r_[widths, scales[1:]])

    costs = descent.problem.costs
    seeds, seed_costs = front(pool)
    if not starts:
        return seeds
    # An end of the front is best in one cost, or gives up one cost for all the others.
    alone = np.eye(count, dtype=bool)
    favoured = (_favouring(descent, some, widths) for some in np.unique(np.vstack([alone, ~alone]), axis=0))
    ends = [one.optima(pool, one.figures(pool), starts)[0] for one in favoured]
    # The pool's own front reaches basins that the ends do not.
    spaced = spread_order(seed_costs / widths, size // 4)
    designs, found = front(np.vstack([*ends, *map(capped, seed_costs[spaced], seeds[spaced])]))
    tried = np.empty((0, count))
    while len(designs) < size and len(tried) < 1.5 * size:
        extent = np.maximum(np.ptp(found, axis=0), SAME_COST * widths) if len(found) else widths
        if (gap := _widest_gap(found / extent, tried / extent)) is None:
            break
        tried = np.vstack([tried, found[gap].mean(axis=0)])
        start = (
            designs[gap[found[gap, 1].argmin()]] if descent.problem.discrete else designs[gap].mean(axis=0)
        )
        new, new_costs = front(capped(tried[-1], start)[None])
        if len(new) and cdist(new_costs / extent, found / extent).min() > SAME_COST:
            designs = np.vstack([designs, new])
            found = np.vstack([found, new_costs])
            designs = designs[kept := undominated(found)]
            found = found[kept]
    return designs[distinct((found / (SAME_COST * widths)).round())]


def _costs(descent: Descent, designs: Array) -> Array:
    return descent.predicted.figures(designs)[:, : len(descent.problem.costs)]


def _favouring(descent: Descent, favoured: Mask, widths: Array) -> Descent:
    """Its cost is in the units of the first."""
    weights = np.where(favoured, 1.0, TIE_BREAK) * widths[0] / widths
    return replace(descent, cost=descent.problem.weighted_cost(weights))


def _widest_gap(points: Array, tried: Array) -> Indices | None:
    """The two neighbours that are furthest apart, of those whose middle was not tried."""
    pairs = np.array(list(combinations(range(len(points)), 2)), dtype=int).reshape(-1, 2)
    if not len(pairs):
        return None
    halves = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1) / 2
    nearest = cdist(points[pairs].mean(axis=1), np.vstack([points, tried])).min(axis=1)
    room = np.where(nearest > 0.9 * halves, nearest, 0.0)
    return pairs[room.argmax()] if room.max() > SAME_COST else None
