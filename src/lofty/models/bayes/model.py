"""The model of `auto`: a weighted average of transfers from each cheap level and from none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erf, ndtri, softmax

from lofty.data.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.models.base import Predictor
from lofty.models.bayes.transfer import Fitted, Transfer, fit_transfer
from lofty.models.hierarchical import Hierarchy, fit_chain, fit_level
from lofty.models.per_output import PerOutput

M = dict(alone=0.9, prior=-1.5, tuned=25, most=150, opt=1.0)
LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Average:
    """One output."""

    members: tuple[Transfer | Hierarchy, ...]
    shares: Array
    source: Hierarchy | None
    """The chain of cheap levels, kept so that a later fit need not repeat it."""
    left_out_rows: Array | None

    def mean(self, x: Array) -> Array:
        return self.shares @ np.array([member.mean(x) for member in self.members])

    def gradient(self, x: Array) -> Array:
        return np.tensordot(self.shares, [member.gradient(x) for member in self.members], 1)

    def std(self, x: Array) -> Array:
        _, shares, variances = self._draws(x)
        return np.sqrt(shares @ variances)

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        """The quantiles of the mixture, by bisection: its tails are heavier than any one draw's."""
        mean, shares, variances = self._draws(x)
        halves = ndtri(0.5 + level / 2) * np.sqrt(variances)
        narrow, wide, rates = halves.min(0), halves.max(0), (2 * variances) ** -0.5
        for _ in range(12):
            half = np.sqrt(narrow * wide)
            enough = shares @ erf(half * rates) >= level
            narrow, wide = np.where(enough, narrow, half), np.where(enough, half, wide)
        return mean - wide, mean + wide

    def covariance(self, x: Array) -> tuple[Array, Array]:
        covariances, noises = zip(*(member.covariance(x) for member in self.members), strict=True)
        return np.tensordot(self.shares, covariances, 1), self.shares @ np.array(noises)

    def left_out(self, run: Indices) -> tuple[Array, Array] | None:
        return None if self.left_out_rows is None else (self.left_out_rows[0], self.left_out_rows[1])

    def _draws(self, x: Array) -> tuple[Array, Array, Array]:
        """The mean; and each draw's share and expected squared distance from that mean."""
        mean, shares, variances = self.mean(x), [], []
        for share, member in zip(self.shares, self.members, strict=True):
            means, own = (
                member.draws(x)
                if isinstance(member, Transfer)
                else (member.mean(x), member.std(x)[None] ** 2)
            )
            shares.append(np.full(len(own), share / len(own)))
            variances.append(own + (means - mean) ** 2)
        return mean, np.concatenate(shares), np.vstack(variances)


def fit_auto(levels: Sequence[Runs], options: object, seed: int, previous: Predictor | None) -> Predictor:
    def fit_output(column: int) -> Average:
        *cheap, top = (runs.output(column) for runs in levels)
        earlier = previous.models[column].source if isinstance(previous, PerOutput) else None
        return _average(top, fit_chain(cheap, earlier, flexible=True), np.random.default_rng(seed))

    return PerOutput(tuple(map(fit_output, range(levels[-1].y.shape[1]))))


def _average(top: Runs, sources: list[Hierarchy], rng: np.random.Generator) -> Average:
    source = sources[-1] if sources else None
    members: list[Transfer | Hierarchy] = []
    shares, left_out = np.empty(0), None
    if len(top) <= M["most"]:
        candidates: list[Hierarchy | None] = [*sources]
        if not any(_follows(top, source) for source in sources):
            candidates.append(None)
        fits = [fit_transfer(top, candidate, rng) for candidate in candidates]
        shares = softmax(
            [fit.evidence + (M["prior"] if c is None else 0) for fit, c in zip(fits, candidates, strict=True)]
        )
        members, left_out = [fit.transfer for fit in fits], _left_out(fits, shares)
    if len(top) >= M["tuned"]:
        tuned = fit_level(top, source, flexible=True)
        own, share = tuned.left_out(top.run), 1.0
        if left_out is not None and own is not None:
            ratio = (
                (own[0] ** 2).mean()
                * tuned.kriging.caution ** M["opt"]
                / ((left_out[0] ** 2).mean() + 1e-300)
            )
            share = 1 / (1 + ratio**2)
        members, shares = [*members, tuned], np.append(shares * (1 - share), share)
        left_out = (
            None
            if own is None
            else share * np.array(own) + (0 if left_out is None else (1 - share) * left_out)
        )
    kept = np.flatnonzero(shares >= LEAST_SHARE)
    return Average(
        tuple(members[index] for index in kept), shares[kept] / shares[kept].sum(), source, left_out
    )


def _follows(top: Runs, source: Hierarchy) -> bool:
    cheap, y = source.mean(top.x), top.y[:, 0]
    return len(y) < 3 or bool(np.ptp(cheap) and np.ptp(y) and abs(np.corrcoef(cheap, y)[0, 1]) > M["alone"])


def _left_out(fits: Sequence[Fitted], shares: Array) -> Array:
    """Each row's error and variance. Dividing a draw by its density for a run makes it forget that run."""
    errors, variances, densities = (
        np.vstack(part) for part in zip(*(fit.left_out for fit in fits), strict=True)
    )
    weights = softmax(
        np.log(np.repeat(shares, len(errors) // len(fits)) + 1e-300)[:, None] - densities, axis=0
    )
    error = np.vecdot(weights, errors, axis=0)
    return np.array([error, np.vecdot(weights, variances + (errors - error) ** 2, axis=0)])
