"""Fit `auto`: transfers from each cheap level, from their logarithm and from none, weighed by evidence."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.base import Predictor
from lofty.models.bayes.logarithm import fit_log_transfer, logged
from lofty.models.bayes.model import Average, Member
from lofty.models.bayes.transfer import Evidence, fit_transfer
from lofty.models.hierarchical import Hierarchy, fit_chain, fit_level
from lofty.models.per_output import PerOutput

LEAST_TUNED_ROWS, MOST_SAMPLED_ROWS = 25, 120
"""Expensive rows. From the first, tuned kriging joins the average; past the second, it stands alone."""
MOST_LOG_ROWS = 60
CLOSE_CORRELATION = 0.9
"""With a cheap level this close, a model without it has no chance, and is not fitted."""
ODDS_OF_NO_SOURCE = 0.15
LEAST_SHARE = 0.04
OPT = 1.0


def fit_auto(levels: Sequence[Runs], options: object, seed: int, previous: Predictor | None) -> Predictor:
    def fit_output(column: int) -> Average:
        *cheap, top = (runs.output(column) for runs in levels)
        cheap = [runs for runs in cheap if len(runs) > 1 and np.ptp(runs.y)]
        earlier = previous.models[column] if isinstance(previous, PerOutput) else None
        return _fit_average(cheap, top, earlier, np.random.default_rng(seed))

    return PerOutput(tuple(map(fit_output, range(levels[-1].y.shape[1]))))


def _fit_average(cheap: list[Runs], top: Runs, earlier: Average | None, rng: np.random.Generator) -> Average:
    sources = fit_chain(cheap, earlier.source if earlier else None, flexible=True)
    source, log_source = sources[-1] if sources else None, None
    members: list[Member] = []
    shares, left_out = np.empty(0), None
    if len(top) <= MOST_SAMPLED_ROWS:
        fits: list[tuple[Member, Evidence]] = [fit_transfer(top, each, rng) for each in sources]
        if _suits_logarithm([*cheap, top]):
            chain = fit_chain([*map(logged, cheap)], earlier.log_source if earlier else None, flexible=True)
            log_source = chain[-1] if chain else None
            fits.append(fit_log_transfer(top, log_source, rng))
        odds = np.ones(len(fits))
        if not any(_is_close(each, top) for each in sources):
            fits.append(fit_transfer(top, None, rng))
            odds = np.append(odds, ODDS_OF_NO_SOURCE if sources else 1.0)
        members, evidence = map(list, zip(*fits, strict=True))
        shares = softmax([each.log_density for each in evidence] + np.log(odds))
        left_out = _left_out(evidence, shares)
    if len(top) >= LEAST_TUNED_ROWS:
        tuned = fit_level(top, source, flexible=True)
        share, left_out = _blend(tuned, top, left_out)
        members, shares = [*members, tuned], np.append(shares * (1 - share), share)
    kept = np.flatnonzero(shares >= min(LEAST_SHARE, shares.max()))
    return Average(
        tuple(members[i] for i in kept), shares[kept] / shares[kept].sum(), left_out, source, log_source
    )


def _suits_logarithm(levels: list[Runs]) -> bool:
    """Over a narrow range, the logarithm is a straight line and adds nothing."""
    top = levels[-1].y
    return (
        3 <= len(top) <= MOST_LOG_ROWS
        and all((runs.y > 0).all() for runs in levels)
        and top.max() > 1.3 * top.min()
    )


def _is_close(source: Hierarchy, top: Runs) -> bool:
    cheap, y = source.mean(top.x), top.y[:, 0]
    return len(y) < 3 or bool(
        np.ptp(cheap) and np.ptp(y) and abs(np.corrcoef(cheap, y)[0, 1]) > CLOSE_CORRELATION
    )


def _left_out(evidence: Sequence[Evidence], shares: Array) -> Array:
    """Each row's error and variance. Dividing a draw by its density for a run makes it forget that run."""
    _, *rows = zip(*evidence, strict=True)
    errors, variances, densities = map(np.vstack, rows)
    log_shares = np.log(np.repeat(shares, len(errors) // len(shares)) + 1e-300)
    weights = softmax(log_shares[:, None] - densities, axis=0)
    error = np.vecdot(weights, errors, axis=0)
    return np.array([error, np.vecdot(weights, variances + (errors - error) ** 2, axis=0)])


def _blend(tuned: Hierarchy, top: Runs, sampled: Array | None) -> tuple[float, Array | None]:
    """The share of tuned kriging, by its left-out error against the others'; and the blend's left-out rows."""
    own = tuned.left_out(top.run)
    if own is None or sampled is None:
        return 1.0, None if own is None else np.array(own)
    # Its hyperparameters have seen the rows left out, so its error flatters it.
    ratio = tuned.kriging.caution**OPT * (own[0] ** 2).mean() / ((sampled[0] ** 2).mean() + 1e-150)
    share = float(1 / (1 + min(ratio, 1e9) ** 2))
    return share, share * np.array(own) + (1 - share) * sampled
