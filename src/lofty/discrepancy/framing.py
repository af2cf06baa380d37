"""Before any sampling: the units in which an output is modelled, and what its source says of it."""

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.discrepancy.features import SOURCE_TERMS, Features, make_features
from lofty.discrepancy.prior import Traits
from lofty.discrepancy.transfer import Frame
from lofty.gp.hierarchical import Hierarchy, expected_slope, rank_correlation, robust_spread
from lofty.gp.slopes import curvature_metric
from lofty.gp.spacing import spread_order

PROBES = 200


def describe(runs: Runs, source: Hierarchy | None) -> tuple[Frame, Traits, Array]:
    """The frame, the traits, and points that stand for where the model will be used."""
    x, y, inputs = runs.x, runs.y[:, 0], runs.x.shape[1]
    middle, spread, size = float(np.median(y)), robust_spread(y), np.log(inputs / 3)
    if runs.slopes is not None and len(y) < 3:
        spread = max(spread, float(np.sqrt(np.nansum(runs.slopes**2) / (12 * len(y)))))
    rng, probes = np.random.default_rng(0), x
    if source is None:
        probes = (x[rng.integers(len(x), size=PROBES)] + rng.random((PROBES, inputs))) / 2
        # Beside a source, what is left of the gradients is too often their noise to be a guide.
        metric = None if runs.slopes is None else curvature_metric(runs.slopes[:, 0])
        features = Features(inputs, None, np.arange(inputs), metric=metric)
        frame = Frame(features, middle, spread or abs(middle) or 1.0, 0.0, np.zeros(3))
        return frame, Traits(np.array([1, size, 0, 0]), np.zeros((inputs, 2))), probes

    probes = source.kriging.centres[:, :inputs]
    probes = rng.permutation(probes[spread_order(probes, PROBES)])
    probes = np.where(np.ptp(probes, axis=0) > 0, probes, rng.random(probes.shape))
    slopes = source.gradient(probes)
    steepness = np.sqrt((slopes**2).mean(0))
    relevance = steepness / (steepness.max() or 1.0)
    features = make_features(source, probes, relevance)
    cheap = source.mean(x)
    slope = expected_slope(cheap, y, features.spread)
    # A source that does not follow the runs says little of which inputs matter to them.
    compared = len(y) > 2 and np.ptp(y) and robust_spread(cheap) > 0.2 * features.spread
    agreement = rank_correlation(cheap, y) ** 2 if compared else 1.0
    # An input that the cheap solver ignores altogether is as likely to be physics that it lacks.
    ignored = relevance < 0.005
    importance = np.log(np.where(ignored, 0.3, relevance + 0.03))
    curvature = np.where(ignored, 0, 2 * slopes.std(0) / (steepness + 1e-300) - 1)
    assert features.sizes is not None
    wiggles, kriging = features.sizes[SOURCE_TERMS.index("detail")], source.kriging
    error = (robust_spread(kriging.left_out()[0]) if kriging.exact else kriging.noise**0.5) / features.spread
    both = float(np.hypot(spread, slope * features.spread) / np.sqrt(2))
    # Each trait is shifted and scaled to be near 0 for a usual problem.
    traits = Traits(
        np.array([1, size, np.log(wiggles + 0.02) + 1.5, (np.log(min(error, 1) + 0.002) + 3.5) / 2]),
        np.column_stack([agreement * (importance - importance.mean()), curvature]),
        np.log(max(spread / both, 0.05)) if compared else 0.0,
    )
    tested = np.quantile(cheap, [0, 0.5, 1]) / features.spread
    return Frame(features, middle, both, slope, tested), traits, probes
