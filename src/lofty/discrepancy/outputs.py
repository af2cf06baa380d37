"""Fit one output, by `auto` or by the paper's hierarchical kriging."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.discrepancy.conditioning import condition, derivative_factors_of, find_outliers
from lofty.discrepancy.inference import Model, sample
from lofty.discrepancy.observations import Mirror, Observations
from lofty.discrepancy.response import EXPENSIVE, UNUSED, Response
from lofty.discrepancy.scatter import Scatter
from lofty.discrepancy.thinning import thin
from lofty.gp.cokriging import Cokriging
from lofty.gp.kriging import MOST_CENTRES

FitOutput = Callable[[Sequence[Runs], Mirror | None, Array, Cokriging, int], Response]
"""Takes one output's levels, its symmetry, points all over the space, a fit to reuse, and a seed."""


def fit_auto(
    levels: Sequence[Runs], mirror: Mirror | None, probes: Array, earlier: Cokriging, seed: int
) -> Response:
    *below, top = levels
    # A level borrows from those with more runs, so the order in which they were given does not matter.
    order = sorted(_informative(below), key=lambda at: (-len(below[at]), below[at].y.std()))
    cheap = _cokriging([below[at] for at in order], mirror, earlier, flexible=True)
    rng = np.random.default_rng(seed)
    rows = Observations.of(top, mirror).shuffled(rng)
    model = Model.of(rows, cheap)
    if np.ptp(top.y) or not rows.is_value.all() or any(map(len, below)):
        model, particles = sample(model, rng)
    else:  # Equal values have no scale, so they say nothing of the sizes.
        model, particles = model.from_prior(rng)
    kept, mean_weights, weights = thin(model.process(particles), probes, len(rows))
    particles = particles[kept]
    outlying = find_outliers(model, particles, weights)
    process = condition(model, particles, outlying)
    return Response(
        process,
        _places(order, len(below)),
        mirror,
        _scatter(top),
        mean_weights,
        weights,
        np.column_stack([rows.x, rows.y])[outlying],
        derivative_factors_of(model, process, weights),
        particles,
    )


def fit_hierarchical(
    levels: Sequence[Runs], mirror: Mirror | None, probes: Array, earlier: Cokriging, seed: int
) -> Response:
    """The paper's Method 5 (Han and Görtz, 2012)."""
    *below, top = levels
    order = _informative(below)
    chain = _cokriging([*(below[at] for at in order), top], mirror, earlier, flexible=False)
    if order and 5 <= len(top) <= MOST_CENTRES:
        # A cheap level that is wrong in places can be worse than none.
        alone = _cokriging([top], mirror, earlier, flexible=False)
        run = (mirror.doubled(top) if mirror else top).run
        errors = [
            each.levels[-1].kriging.left_out(run)[0].std()
            for each in (chain, alone)
            if each.levels[-1].kriging.exact
        ]
        if errors and errors[1] < errors[0]:
            chain, order = alone, []
    # The variance of Student's t, since the process's own variance was tuned on these few runs.
    *lower, last = chain.levels
    last = replace(
        last, kriging=replace(last.kriging, caution=last.kriging.caution * (1 + 2 / len(top))), fingerprint=""
    )
    return of_cokriging(Cokriging((*lower, last)), _places(order, len(below)), mirror, _scatter(top))


def of_cokriging(
    chain: Cokriging, places: Indices, mirror: Mirror | None, scatter: Scatter | None
) -> Response:
    last = chain.levels[-1]
    return Response(
        chain, places, mirror, scatter, np.ones(1), np.ones(1), last.outliers.rows, last.derivative_factors
    )


def _informative(levels: Sequence[Runs]) -> list[int]:
    return [at for at, runs in enumerate(levels) if len(runs) > 1 and np.ptp(runs.y)]


def _places(order: list[int], count: int) -> Indices:
    return np.array([order.index(at) if at in order else UNUSED for at in range(count)] + [EXPENSIVE])


def _cokriging(
    levels: Sequence[Runs], mirror: Mirror | None, earlier: Cokriging, flexible: bool
) -> Cokriging:
    chain = Cokriging()
    for runs in levels:
        chain = chain.extended(mirror.doubled(runs) if mirror else runs, earlier, flexible)
    return chain


def _scatter(runs: Runs) -> Scatter | None:
    if runs.scatter is None or not np.nan_to_num(runs.scatter).any():
        return None
    some = runs[:: len(runs) // 5000 + 1]
    given = np.nan_to_num(runs.scatter[:: len(runs) // 5000 + 1, 0])
    return Scatter.fitted(np.nan_to_num(some.x, nan=0.5), given) if given.any() else None
