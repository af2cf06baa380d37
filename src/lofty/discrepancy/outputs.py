"""Fit one output, by `auto` or by the paper's hierarchical kriging."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.discrepancy.campaigns import before_any_run
from lofty.discrepancy.conditioning import condition, derivative_factors_of, find_outliers
from lofty.discrepancy.discretisation import Meshes
from lofty.discrepancy.inference import Model, sample
from lofty.discrepancy.observations import Mirror, Observations
from lofty.discrepancy.response import EXPENSIVE, UNUSED, Response
from lofty.discrepancy.scatter import Scatter
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.thinning import thin
from lofty.gp.cokriging import Cokriging
from lofty.gp.kriging import MOST_CENTRES


@dataclass(frozen=True)
class Output:
    """All that one output is fitted to, in the encoding's columns."""

    levels: Sequence[Runs]
    campaigns: Sequence[Sequence[Runs]]
    """The levels of each earlier one."""
    mirror: Mirror | None
    probes: Array
    """Points all over the space."""
    previous: Cokriging
    """Krigings of an earlier fit, which save time if their rows are the same."""

    def cokriging(self, levels: Sequence[Runs], flexible: bool = True) -> Cokriging:
        chain = Cokriging()
        for runs in levels:
            chain = chain.extended(
                self.mirror.doubled(runs) if self.mirror else runs, self.previous, flexible
            )
        return chain


def fit_auto(output: Output, seed: int) -> Response:
    levels = output.levels
    family = [at for at, runs in enumerate(levels[:-1]) if runs.cell_size is not None] + [len(levels) - 1]
    top = Runs.joined([levels[at] for at in family])
    order = _by_size(levels[:-1], family)
    places = _places(order, len(levels))
    places[family] = EXPENSIVE
    used = tuple(at for at, campaign in enumerate(output.campaigns) if informative(campaign[-1:]))
    sources = _sources(output, order, used)
    if not len(top):
        process, weights = before_any_run(sources, output.mirror, output.probes)
        inputs = top.x.shape[1]
        none = np.empty((0, inputs + 1))
        return Response(
            process,
            places,
            output.mirror,
            None,
            weights,
            weights,
            none,
            np.full(inputs, np.nan),
            campaigns=used,
        )
    rng = np.random.default_rng(seed)
    rows = Observations.of(top, output.mirror).shuffled(rng)
    model = Model.of(rows, sources, output.probes)
    if np.ptp(top.y) or not rows.is_value.all() or len(sources):
        model, particles = sample(model, rng)
    else:  # Equal values have no scale, so they say nothing of the sizes.
        model, particles = model.from_prior(rng)
    kept, mean_weights, weights = thin(model.process(particles), output.probes, len(rows))
    particles = particles[kept]
    outlying = find_outliers(model, particles, weights)
    process = condition(model, particles, outlying)
    finest = np.array(
        [0.0 if runs.cell_size is None or not len(runs) else runs.cell_size.min() for runs in levels]
    )
    return Response(
        process,
        places,
        output.mirror,
        _scatter(top),
        mean_weights,
        weights,
        np.column_stack([rows.x, rows.y])[outlying],
        derivative_factors_of(model, process, weights),
        particles,
        None if top.cell_size is None else Meshes(float(top.cell_size.max()), finest),
        used,
    )


def fit_hierarchical(output: Output, seed: int) -> Response:
    """The paper's Method 5 (Han and Görtz, 2012)."""
    *below, top = output.levels
    mirror = output.mirror
    order = informative(below)
    chain = output.cokriging([*(below[at] for at in order), top], flexible=False)
    if order and 5 <= len(top) <= MOST_CENTRES:
        # A cheap level that is wrong in places can be worse than none.
        alone = output.cokriging([top], flexible=False)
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
    return of_cokriging(Cokriging((*lower, last)), _places(order, len(output.levels)), mirror, _scatter(top))


def of_cokriging(
    chain: Cokriging, places: Indices, mirror: Mirror | None, scatter: Scatter | None
) -> Response:
    last = chain.levels[-1]
    return Response(
        chain, places, mirror, scatter, np.ones(1), np.ones(1), last.outliers.rows, last.derivative_factors
    )


def _sources(output: Output, order: Sequence[int], used: Sequence[int]) -> Sources:
    """Of a campaign's cheap levels and the new ones, the two that agree best are taken for one solver."""
    cheap = output.cokriging([output.levels[at] for at in order])
    campaigns, partners = [], []
    for *below, top in (output.campaigns[at] for at in used):
        below = [below[at] for at in _by_size(below)]
        own = partner = 0
        if len(below) * len(cheap) > 1:
            own, partner = divmod(int(np.argmin([_gaps(runs, cheap) for runs in below])), len(cheap))
        campaigns.append(output.cokriging([*below[own : own + 1], top]))
        partners.append(partner)
    return Sources(cheap, tuple(campaigns), tuple(partners))


def _gaps(runs: Runs, cheap: Cokriging) -> Array:
    """How far each cheap level usually is from the runs, as a share of their spread."""
    some = runs[:: len(runs) // 300 + 1]
    means = cheap.read(np.nan_to_num(some.x, nan=0.5)).means
    return np.asarray(np.median(abs(means - some.y[:, 0]), axis=1) / runs.y.std())


def informative(levels: Sequence[Runs]) -> list[int]:
    """Those whose results vary. The others are not used."""
    return [at for at, runs in enumerate(levels) if len(runs) > 1 and np.ptp(runs.y)]


def _places(order: list[int], count: int) -> Indices:
    return np.array([order.index(at) if at in order else UNUSED for at in range(count - 1)] + [EXPENSIVE])


def _by_size(levels: Sequence[Runs], but: Sequence[int] = ()) -> list[int]:
    """A level borrows from those with more runs, so the order in which they were given does not matter."""
    places = (at for at in informative(levels) if at not in but)
    return sorted(places, key=lambda at: (-len(levels[at]), levels[at].y.std()))


def _scatter(runs: Runs) -> Scatter | None:
    if runs.scatter is None or not np.nan_to_num(runs.scatter).any():
        return None
    known = np.flatnonzero(np.isfinite(runs.scatter[:, 0]))
    some = known[:: len(known) // 5000 + 1]
    given = runs.scatter[some, 0]
    return Scatter.fitted(np.nan_to_num(runs.x[some], nan=0.5), given) if given.any() else None
