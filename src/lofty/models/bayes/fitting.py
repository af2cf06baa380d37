"""Fit `auto`: models on each cheap level, on their logarithm and on none, weighed by their evidence."""

from collections.abc import Sequence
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


def fit_auto(levels: Sequence[Runs], options: object, seed: int, previous: Predictor | None) -> Predictor:
    def fit_output(column: int) -> Average:
        *cheap, top = (runs.output(column) for runs in levels)
        cheap = [runs for runs in cheap if len(runs) > 1 and np.ptp(runs.y)]
        earlier = previous.models[column] if isinstance(previous, PerOutput) else None
        top = replace(top, x=np.nan_to_num(top.x, nan=0.5))
        return _fit_average(cheap, top, earlier, seed)

    return PerOutput(tuple(map(fit_output, range(levels[-1].y.shape[1]))))


def _fit_average(cheap: list[Runs], top: Runs, earlier: Average | None, seed: int) -> Average:
    kept = earlier.source if earlier else None
    sources: Sequence[Hierarchy | None] = fit_chain(cheap, kept, flexible=True) or [None]
    log_sources: Sequence[Hierarchy | None] = [None]
    if len(top) > MOST_CENTRES:
        return Average((fit_level(top, sources[-1], flexible=True),), np.ones(1), None, sources[-1], None)
    contest = _Contest(top, seed)
    for level, source in enumerate(sources):
        contest.enter(level, source)
    if _suits_logarithm([*cheap, top]) and not contest.is_settled():
        kept = earlier.log_source if earlier else None
        log_sources = fit_chain([*map(logged, cheap)], kept, flexible=True) or [None]
        for level, source in enumerate(log_sources):
            contest.enter(level, source, in_logs=True)
    if cheap and len(top) > 2 and not contest.is_settled():
        contest.enter(0, None, log_odds=LOG_ODDS_OF_NO_SOURCE)
    members, shares, left_out = contest.result()
    chosen = np.flatnonzero(shares >= min(LEAST_SHARE, shares.max()))
    shares = shares[chosen] / shares[chosen].sum()
    return Average(tuple(members[index] for index in chosen), shares, left_out, sources[-1], log_sources[-1])


def _suits_logarithm(levels: list[Runs]) -> bool:
    top = levels[-1].y
    return len(top) > 2 and all((runs.y > 0).all() for runs in levels) and top.max() > LOG_RATIO * top.min()


class _Contest:
    """Candidate members, in teams. Within a team they are weighed by evidence; teams, by left-out error.

    Evidence would stake everything on one cheap level for being precise in part of the box, and tuned
    kriging has none that compares. So each level's transfers are a team, and each tuned kriging is one.
    """

    def __init__(self, top: Runs, seed: int) -> None:
        self.top, self.seed = top, seed
        self.teams: dict[object, list[tuple[Member, Evidence]]] = {}

    def enter(
        self, level: int, source: Hierarchy | None, in_logs: bool = False, log_odds: float = 0.0
    ) -> None:
        runs = logged(self.top) if in_logs else self.top
        fits: dict[object, tuple[Transfer | Hierarchy, Evidence]] = {}
        if len(runs) <= MOST_SAMPLED_ROWS:
            transfer, evidence = fit_transfer(runs, source, np.random.default_rng(self.seed))
            fits[level] = transfer, evidence._replace(log_density=evidence.log_density + log_odds)
        if len(runs) >= LEAST_TUNED_ROWS:
            tuned = fit_level(runs, source, flexible=True)
            errors, variances = tuned.kriging.left_out(runs.run)
            # Its hyperparameters have seen the rows left out, so their errors flatter it.
            errors = errors * tuned.kriging.caution**0.5
            fits[object()] = tuned, Evidence(0.0, errors[None], variances[None], np.zeros((1, len(runs))))
        for team, fit in fits.items():
            self.teams.setdefault(team, []).append(exponential(*fit, runs, source) if in_logs else fit)

    def result(self) -> tuple[list[Member], Array, Array]:
        """The members, their shares, and the left-out errors and variances of their average."""
        teams = self.teams.values()
        within, left_outs = zip(*(_pooled([evidence for _, evidence in team]) for team in teams), strict=True)
        squared_errors = np.array([np.mean(errors**2) for errors, _ in left_outs]) + np.finfo(float).tiny
        # More rows tell the teams apart more surely.
        weights = softmax(-np.sqrt(len(self.top) / 15) * np.log(squared_errors))
        shares = np.concatenate([weight * own for weight, own in zip(weights, within, strict=True)])
        return [member for team in teams for member, _ in team], shares, np.tensordot(weights, left_outs, 1)

    def is_settled(self) -> bool:
        return bool(self.result()[2][0].std() <= GOOD_ENOUGH * self.top.y.std())


def _pooled(evidence: Sequence[Evidence]) -> tuple[Array, Array]:
    log_densities, *rows = zip(*evidence, strict=True)
    errors, variances, run_densities = map(np.vstack, rows)
    # Dividing a draw's weight by its density for a run makes the average forget that run.
    weights = softmax(np.repeat(log_densities, len(errors) // len(evidence))[:, None] - run_densities, axis=0)
    error = (weights * errors).sum(0)
    variance = (weights * (variances + (errors - error) ** 2)).sum(0)
    return softmax(log_densities), np.array([error, variance])
