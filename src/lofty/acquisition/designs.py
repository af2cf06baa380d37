"""Space-filling designs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy  # Its larger parts load on first use, and a prediction needs none of them.
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from lofty.acquisition.base import Request
from lofty.arrays import Array, Indices, Mask, distinct
from lofty.errors import DataError
from lofty.space.region import Region

MOST_TRIES = 300_000
"""If none of this many random points is allowed, there is no room."""
MOST_WALKED = 10_000
MOST_MATCHED = 500
"""Larger plans are neither polished nor matched to candidates: both cost too much and gain nothing."""


def draw(count: int, inputs: int, allows: Callable[[Array], Mask], rng: np.random.Generator) -> Array:
    """A Latin hypercube (the paper's Eq. 1), topped up from larger ones where points are not allowed.

    If `allows` is a Region, the points are settable, and it may be however narrow.
    """
    kept: Array = np.empty((0, inputs))
    tried = 0
    while len(kept) < count:
        if len(kept) and tried > max(20 * count, 5_000) and _is_discrete(allows):
            break  # There may be no more.
        if not len(kept) and tried > (MOST_WALKED if _is_narrow(allows) else MOST_TRIES):
            raise DataError(
                "There is no room for a run: no point was found that is allowed. "
                "Loosen the constraints, or move the bounds to where they hold."
            )
        size = min(max(count, tried), MOST_TRIES)
        if isinstance(allows, Region):
            points = allows.propose(size, rng)
        else:
            points = scipy.stats.qmc.LatinHypercube(inputs, rng=rng).random(size)
        kept = _distinct_settings(np.vstack([kept, points[allows(points)]]), allows)
        tried = tried + size
    return kept[:count]


def pool(request: Request, size: int) -> Array:
    """The given candidates, or else fresh allowed points."""
    if request.candidates is not None:
        return request.candidates
    return draw(max(size, 4 * request.count), len(request.swept), request.allows, request.rng())


def latin_hypercube(request: Request) -> Array:
    """The next points of one Latin hypercube planned for the whole budget; after those, maximin."""
    free = ~request.swept
    taken = np.vstack([request.done, request.pending])[:, free]
    plan = _plan(
        request, max(request.budget, len(taken) + request.count) if not len(taken) else request.budget
    )
    if request.candidates is not None and len(plan) > MOST_MATCHED:
        plan = plan[:0]
    planned = plan[_unserved(plan[:, free], taken)]
    planned = _distinct_settings(planned[request.allows(planned)], request.allows)[: request.count]
    if request.candidates is None and len(planned) == request.count:
        return planned
    points = pool(request, 2000)
    if request.candidates is not None:
        rows = scipy.optimize.linear_sum_assignment(cdist(planned[:, free], points[:, free], "sqeuclidean"))[
            1
        ]
        planned = points[rows]
        points = np.delete(points, rows, axis=0)
    extra = maximin(points[:, free], np.vstack([taken, planned[:, free]]), request.count - len(planned))
    return np.vstack([planned, points[extra]])


def first_batch(request: Request) -> Array:
    """A Latin hypercube for a sampler that has too few runs to go on."""
    return latin_hypercube(replace(request, budget=request.initial))


def maximin(points: Array, taken: Array, count: int) -> Indices:
    """The rows that are in turn farthest from all that is taken."""
    gaps = KDTree(taken).query(points)[0] if len(taken) else np.full(len(points), np.inf)
    rows = np.empty(count, dtype=int)
    for pick in range(count):
        rows[pick] = row = gaps.argmax()
        gaps = np.minimum(gaps, cdist(points[[row]], points)[0])
        gaps[row] = -1
    return rows


def _plan(request: Request, size: int) -> Array:
    """The most even of a few Latin hypercubes. It depends on the seed and the size alone."""
    rng = np.random.default_rng([request.seed, size])
    region = replace(request.allows, tests=()) if isinstance(request.allows, Region) else None
    if region and (region.is_narrow or region.signs is not None):
        points = draw(max(size, 2000), len(request.swept), region, rng)
        return (
            points[_representatives(points[:, ~request.swept], size)]
            if size <= MOST_MATCHED
            else points[:size]
        )
    tries = max(2000 // size, 1) if 1 < size <= MOST_MATCHED else 1
    inputs = len(request.swept)
    strata = rng.random((tries, size, inputs)).argsort(axis=1)
    plans = (strata + rng.random(strata.shape)) / size
    plan = np.asarray(min(plans, key=scipy.stats.qmc.discrepancy) if tries > 1 else plans[0])
    return region.spread(plan) if region else plan


def _representatives(points: Array, count: int) -> list[int]:
    """The rows that in turn most lower the energy distance to them all: far apart, yet spread as they are."""
    distances = cdist(points, points)
    to_all = distances.mean(axis=1)
    to_chosen = np.zeros(len(points))
    gaps = np.full(len(points), np.inf)
    rows: list[int] = []
    for pick in range(min(count, len(points))):
        # In many dimensions the energy alone lets two points come close.
        apart = (gaps > 0) & (gaps >= np.median(gaps))
        rows.append(int(np.where(apart, to_all - to_chosen / max(pick, 1), np.inf).argmin()))
        to_chosen = to_chosen + distances[rows[-1]]
        gaps = np.minimum(gaps, distances[rows[-1]])
    return rows


def _distinct_settings(points: Array, allows: object) -> Array:
    if not isinstance(allows, Region) or not allows.space.discrete:
        return points
    return points[distinct(points[:, ~allows.swept])]


def _is_discrete(allows: object) -> bool:
    return isinstance(allows, Region) and bool(allows.space.discrete)


def _is_narrow(allows: object) -> bool:
    return isinstance(allows, Region) and allows.is_narrow


def _unserved(plan: Array, taken: Array) -> Mask:
    """Each point taken, whether planned or the user's own, stands in for one planned point near it."""
    left = np.full(len(plan), len(taken) < len(plan))
    if len(taken) and left.any():
        if len(plan) <= MOST_MATCHED:
            left[scipy.optimize.linear_sum_assignment(cdist(taken, plan))[1]] = False
        else:
            left[KDTree(plan).query(taken)[1]] = False
    return left
