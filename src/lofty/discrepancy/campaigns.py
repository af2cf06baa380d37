"""The model before its first expensive run: the cheap level, corrected as those of earlier campaigns were."""

from dataclasses import replace

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.discrepancy.inference import Model
from lofty.discrepancy.observations import Mirror, Observations
from lofty.discrepancy.parameters import Parameters
from lofty.discrepancy.prior import CORRECTION_STD
from lofty.discrepancy.process import Process
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.transform import Transform

PROBES = 30


def before_any_run(sources: Sources, mirror: Mirror | None, probes: Array) -> tuple[Process, Array]:
    """The prior at its median, with draws as far apart as the campaigns; and those draws' weights."""
    x = probes[:PROBES]
    values = sources.read(x).means
    trust, weights = _trust(sources, values)
    # The campaigns' mean stands in for runs where they set the units. The process is not conditioned on it.
    rows = Observations.of(Runs.of(x, (weights @ trust @ values)[:, None]), mirror)
    model = Model.of(rows, sources, probes)
    units = model.summary.units(Transform())
    units = replace(units, gains=np.ones(len(sources)), cheap_centres=np.full(len(sources), units.centre))
    hyper = Parameters(model.prior, np.zeros((len(weights), model.prior.size))).hyper
    # The draws stand for the campaigns' own terms, and for the offset.
    hyper.variances[:, np.isin(model.prior.families, ["campaign", "offset"])] = 0
    hyper = replace(hyper, weights=trust, loads=trust @ sources.mixing)
    nothing = np.zeros((len(weights), 1))
    return Process(model.features, units, hyper, rows[:1], nothing, nothing[..., None], nothing), weights


def _trust(sources: Sources, values: Array) -> tuple[Array, Array]:
    """(draws, sources), and the draws' weights. Their spread is that to expect of one more campaign.

    `values` is (sources, points). A campaign speaks through its correction, or else through its response.
    """
    count = len(sources.campaigns)
    cheap, responses, corrections = np.split(np.eye(len(sources)), np.cumsum([len(sources.cheap), count]))
    campaigns = responses.copy()
    campaigns[sources.corrected] = corrections
    mean = campaigns.mean(0)
    apart = (campaigns - mean) * np.sqrt((count + 1) / max(count - 1, 1))
    nearest = min(cheap, key=lambda level: np.linalg.norm((mean - level) @ values), default=0.0)
    correction = (mean - nearest) * CORRECTION_STD / count
    gap = (mean - responses.mean(0)) * _uncertain_share(
        corrections @ values, responses[sources.corrected] @ values
    )
    trust = mean + np.sqrt(3) * np.vstack([apart, correction, -correction, gap, -gap])
    return trust, np.r_[np.full(count, 1 / count), np.full(4, 0.5)] / 3


def _uncertain_share(corrections: Array, responses: Array) -> float:
    """That of the change by the new cheap level, which may be the solver and not the wing.

    It is small if the campaigns differed, and their cheap levels accounted for that.
    """
    left, whole = (each.var(0).mean() if len(each) else 0.0 for each in (corrections, responses))
    return float(np.sqrt(left / (left + whole) if whole else 0.5))
