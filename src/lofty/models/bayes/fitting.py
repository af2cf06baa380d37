"""Fit `auto`: models on each cheap level, on their logarithm and on none, weighed by their evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.base import Predictor
from lofty.models.bayes.logarithm import exponential, logged
from lofty.models.bayes.model import Average, Member
from lofty.models.bayes.transfer import Evidence, Transfer, fit_transfer
from lofty.models.hierarchical import Hierarchy, fit_chain, fit_level
from lofty.models.kriging import MOST_CENTRES
from lofty.models.per_output import PerOutput

LEAST_TUNED_ROWS, MOST_SAMPLED_ROWS = 18, 120
"""Expensive rows. From the first, tuned kriging joins the average; past the second, it stands alone."""
LOG_RATIO = 1.3
"""Of the largest value to the least. Over a narrower range the logarithm is a straight line."""
GOOD_ENOUGH = 0.003
"""With a left-out error this small, further models have nothing to gain, and are not tried."""
LOG_ODDS_OF_NO_SOURCE = -1.9
LEAST_SHARE = 0.04

Fits = list[tuple[Member, Evidence]]


def fit_auto(levels: Sequence[Runs], options: object, seed: int, previous: Predictor | None) -> Predictor:
    def fit_output(column: int) -> Average:
        *cheap, top = (runs.output(column) for runs in levels)
        cheap = [runs for runs in cheap if len(runs) > 1 and np.ptp(runs.y)]
        earlier = previous.models[column] if isinstance(previous, PerOutput) else None
        top = replace(top, x=np.nan_to_num(top.x, nan=0.5))
        return _fit_average(cheap, top, earlier, seed)

    return PerOutput(tuple(map(fit_output, range(levels[-1].y.shape[1]))))


def _fit_average(cheap: list[Runs], top: Runs, earlier: Average | None, seed: int) -> Average:
    sources = fit_chain(cheap, earlier.source if earlier else None, flexible=True)
    source, log_source = sources[-1] if sources else None, None
    if len(top) > MOST_CENTRES:
        return Average((fit_level(top, source, flexible=True),), np.ones(1), None, source, None)
    fits: Fits = [fit for each in [*sources[:-1], source] for fit in _fits(top, each, seed)]
    if _suits_logarithm([*cheap, top]) and not _good_enough(fits, top):
        chain = fit_chain([*map(logged, cheap)], earlier.log_source if earlier else None, flexible=True)
        logs, log_source = logged(top), chain[-1] if chain else None
        fits += [exponential(*fit, logs, log_source) for fit in _fits(logs, log_source, seed)]
    if sources and len(top) > 2 and not _good_enough(fits, top):
        fits += _fits(top, None, seed, LOG_ODDS_OF_NO_SOURCE)
    members, shares, left_out = _weigh(fits)
    chosen = np.flatnonzero(shares >= min(LEAST_SHARE, shares.max()))
    shares = shares[chosen] / shares[chosen].sum()
    return Average(tuple(members[index] for index in chosen), shares, left_out, source, log_source)


def _good_enough(fits: Fits, top: Runs) -> bool:
    return bool(_weigh(fits)[2][0].std() <= GOOD_ENOUGH * top.y.std())


def _suits_logarithm(levels: list[Runs]) -> bool:
    top = levels[-1].y
    return len(top) > 2 and all((runs.y > 0).all() for runs in levels) and top.max() > LOG_RATIO * top.min()


def _fits(
    top: Runs, source: Hierarchy | None, seed: int, log_odds: float = 0.0
) -> Iterator[tuple[Transfer | Hierarchy, Evidence]]:
    if len(top) <= MOST_SAMPLED_ROWS:
        transfer, evidence = fit_transfer(top, source, np.random.default_rng(seed))
        yield transfer, evidence._replace(log_density=evidence.log_density + log_odds)
    if len(top) >= LEAST_TUNED_ROWS:
        tuned = fit_level(top, source, flexible=True)
        errors, variances = tuned.kriging.left_out(top.run)
        # Its hyperparameters have seen the rows left out, so their errors flatter it.
        errors = errors * tuned.kriging.caution**0.5
        yield tuned, Evidence(np.nan, errors[None], variances[None], np.zeros((1, len(top))))


def _weigh(fits: Fits) -> tuple[list[Member], Array, Array]:
    """The members, their shares, and the left-out errors and variances of their average.

    The sampled members are weighed by evidence. Tuned ones have none that compares, so each stands
    against the sampled ones together, by its left-out error.
    """
    tuned = [fit for fit in fits if np.isnan(fit[1].log_density)]
    sampled = [fit for fit in fits if not np.isnan(fit[1].log_density)]
    groups: list[tuple[Array, Array]] = [(np.ones(1), np.vstack(evidence[1:3])) for _, evidence in tuned]
    if sampled:
        groups.append(_pooled([evidence for _, evidence in sampled]))
    left_outs = np.array([left_out for _, left_out in groups])
    weights = softmax(-2 * np.log((left_outs[:, 0] ** 2).mean(1) + np.finfo(float).tiny))
    shares = np.concatenate([weight * own for weight, (own, _) in zip(weights, groups, strict=True)])
    return [member for member, _ in tuned + sampled], shares, np.tensordot(weights, left_outs, 1)


def _pooled(evidence: Sequence[Evidence]) -> tuple[Array, Array]:
    log_densities, *rows = zip(*evidence, strict=True)
    errors, variances, run_densities = map(np.vstack, rows)
    # Dividing a draw's weight by its density for a run makes the average forget that run.
    weights = softmax(np.repeat(log_densities, len(errors) // len(evidence))[:, None] - run_densities, axis=0)
    error = (weights * errors).sum(0)
    variance = (weights * (variances + (errors - error) ** 2)).sum(0)
    return softmax(log_densities), np.array([error, variance])
