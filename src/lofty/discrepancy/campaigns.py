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
    trust, weights = _trust(sources)
    # The campaigns' mean stands in for runs where they set the units. The process is not conditioned on it.
    x = probes[:PROBES]
    rows = Observations.of(Runs.of(x, (weights @ trust @ sources.read(x).means)[:, None]), mirror)
    model = Model.of(rows, sources, probes)
    units = model.summary.units(Transform())
    units = replace(units, gains=np.ones(len(sources)), cheap_centres=np.full(len(sources), units.centre))
    slabs = np.zeros((len(weights), len(model.prior.slab_chances)), dtype=bool)
    hyper = Parameters(model.prior, np.zeros((len(weights), model.prior.size)), slabs).hyper
    # The draws stand for the campaigns' own terms, and for the offset, which come last.
    hyper.variances[:, -1 - len(model.features.campaign_terms) :] = 0
    hyper = replace(hyper, weights=trust, loads=trust @ sources.mixing)
    nothing = np.zeros((len(weights), 1))
    return Process(model.features, units, hyper, rows[:1], nothing, nothing[..., None], nothing), weights


def _trust(sources: Sources) -> tuple[Array, Array]:
    """(draws, sources), and the draws' weights. Their spread is that to expect of one more campaign."""
    each = np.eye(len(sources))
    campaigns = each[len(sources.cheap) :][sources.kinds[:, int(bool(sources.corrected))] > 0]
    count = len(campaigns)
    mean = campaigns.mean(0)
    apart = (campaigns - mean) * np.sqrt((count + 1) / max(count - 1, 1))
    correction = (mean - each[: len(sources.cheap)][:1].sum(0)) * CORRECTION_STD / count
    trust = mean + np.sqrt(2) * np.vstack([apart, correction, -correction])
    return trust, np.r_[np.full(count, 0.5 / count), 0.25, 0.25]
