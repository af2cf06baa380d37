"""Fit the posterior of `auto`, or of the paper's hierarchical kriging."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.discrepancy.fitting import fit_transfer
from lofty.discrepancy.left_out import calibrated
from lofty.discrepancy.posterior import Posterior, Response
from lofty.discrepancy.prior import learnt_prior
from lofty.discrepancy.transfer import Transfer
from lofty.discrepancy.untested import Untested
from lofty.gp.hierarchical import Hierarchy, fit_chain, fit_level, robust_spread
from lofty.gp.kriging import MOST_CENTRES
from lofty.gp.slopes import NUDGE, contradiction_of, contradictions, without_contradicted

LEAST_TO_JUDGE = 5
"""Fewer values than this may look surer than they are."""
FitProcess = Callable[[Sequence[Runs], Runs, Hierarchy | None, int], Transfer | Hierarchy]
"""Takes one output's cheap levels and expensive runs, an earlier source that may save time, and a seed."""


def fit_auto(cheap: Sequence[Runs], top: Runs, earlier: Hierarchy | None, seed: int) -> Transfer | Hierarchy:
    source = fit_chain(cheap, earlier, flexible=True)
    if len(top) > MOST_CENTRES:
        return fit_level(top, source, flexible=True)
    return calibrated(fit_transfer(top, source, learnt_prior(), seed), top.run)


def fit_hierarchical(cheap: Sequence[Runs], top: Runs, earlier: Hierarchy | None, seed: int) -> Hierarchy:
    """The paper's Method 5."""
    model = fit_level(top, fit_chain(cheap, earlier, flexible=False), flexible=False)
    if model.source and 5 <= len(top) <= MOST_CENTRES:
        # A cheap level that is wrong in places can be worse than none.
        alone = fit_level(top, None, flexible=False)
        model = min(model, alone, key=lambda each: np.std(each.kriging.left_out(top.run)[0]))
    # The variance of Student's t, since the process's own variance was tuned on these few runs.
    return replace(model, kriging=replace(model.kriging, caution=model.kriging.caution * (1 + 2 / len(top))))


def fit_posterior(
    fit_process: FitProcess, levels: Sequence[Runs], probes: Array, seed: int, previous: Posterior | None
) -> Posterior:
    """`probes` are scattered over the space. `previous` only saves time."""

    def fit_response(column: int) -> Response:
        own = [runs.output(column) for runs in levels]
        factors = np.array([contradictions(runs) for runs in own])
        *cheap, top = map(without_contradicted, own, factors)
        used = np.array([len(runs) > 1 and np.ptp(runs.y) > 0 for runs in cheap], dtype=bool)
        cheap, top = list(compress(cheap, used)), replace(top, x=np.nan_to_num(top.x, nan=0.5))
        earlier = previous.responses[column].process.source if previous else None
        process = fit_process(cheap, replace(top, slopes=None), earlier, seed)
        if top.slopes is not None:
            # The values alone say whether the derivatives can be right, and whether they add anything.
            factor = contradiction_of(process.gradient(top.x), top.slopes[:, 0])
            factors[-1, np.isfinite(top.slopes).any((0, 1))] = factor
            if np.isnan(factor):
                informed = fit_process(cheap, top, process.source, seed)
                surer = informed.estimate(probes[:100])[1].mean() < process.estimate(probes[:100])[1].mean()
                process = informed if surer or len(top) < LEAST_TO_JUDGE else process
        depths = np.where(used & bool(process.source), used[::-1].cumsum()[::-1], -1)
        untested, sizes = measure_untested(top, process, probes)
        weights = learnt_prior().untested
        size = sum((weights[name] * size) ** 2 for name, size in sizes.items())
        return Response(process, untested.sized(float(size)), np.r_[depths, 0], factors)

    return Posterior(tuple(map(fit_response, range(levels[-1].y.shape[1]))))


def measure_untested(
    top: Runs, process: Transfer | Hierarchy, probes: Array
) -> tuple[Untested, dict[str, float]]:
    """The untested function, and guides to its size.

    One is how much the levels differ at the runs. The other is how much of the source's own shape a smooth
    function through the runs would miss, since that part is taken on trust.
    """
    x = top.x
    if top.slopes is not None:
        rows, axes = np.nonzero(np.isfinite(top.slopes[:, 0]))
        x = np.vstack([x, x[rows] + NUDGE * np.eye(x.shape[1])[axes]])
    untested, y = Untested.of(x, len(np.unique(top.run)), probes), top.y[:, 0]
    if process.source is None:
        return untested, {"difference": robust_spread(y), "source": 0.0}
    smooth, probes = untested.smooth, probes[-100:]
    cheap = process.slope * process.source.mean(np.vstack([top.x, smooth.known, probes]))
    at_runs, at_known, at_probes = np.split(cheap, [len(y), -len(probes)])
    missed = np.mean((at_probes - smooth.interpolate(at_known, probes)) ** 2) / smooth.variance(probes).mean()
    return untested, {
        "difference": robust_spread(y - at_runs),
        "source": missed**0.5,
    }
