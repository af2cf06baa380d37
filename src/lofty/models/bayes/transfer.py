"""The expensive level as one source plus a difference, averaged over what that difference may be."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.bayes.annealing import anneal
from lofty.models.bayes.draws import Draws
from lofty.models.bayes.features import Features, make_features
from lofty.models.bayes.prior import draw_stock
from lofty.models.bayes.terms import Terms
from lofty.models.hierarchical import Hierarchy, expected_slope
from lofty.models.kernel import TREND_VARIANCE
from lofty.models.left_out import leave_out

PARTICLES, STOCK = 112, 1000
"""For 15 expensive rows. More rows narrow the posterior, and fewer of each will do."""
MEAN_DRAWS, SPREAD_DRAWS = 80, 32
PROBES = 64
JITTER = 1e-9
STRAY_PENALTY = 0.5


@dataclass(frozen=True)
class Transfer:
    """Draws of a Gaussian process on the standardised difference from a multiple of the source."""

    features: Features
    terms: Terms
    centres: Array
    """The features of the expensive rows."""
    baseline: Array
    """Weights on the features that give the output before any difference is added."""
    spread: float
    variances: Array
    """(draws, terms)."""
    weights: Array
    """(draws, centres)."""
    shares: Array
    """Of each draw in the mean."""
    noises: Array
    whiteners: Array
    """These two are kept for the first few draws only, which are enough for error bars."""

    def mean(self, x: Array) -> Array:
        features, (form, expansion, weights) = self.features(x), self._folded
        patches = self.terms.patches.total(features, expansion, weights)
        return np.asarray(np.vecdot(features @ form, features) + patches)

    def gradient(self, x: Array) -> Array:
        features, (form, expansion, weights) = self.features(x), self._folded
        slopes = 2 * features @ form + self.terms.patches.slopes(features, expansion, weights)
        return self.features.pull_back(x, features, slopes)

    def draws(self, x: Array) -> tuple[Array, Array]:
        """The mean and variance of a new run under each of a few draws: (draws, points)."""
        features = self.features(x)
        means, explained = self._conditioned(features)
        prior = TREND_VARIANCE + self.variances[: len(means)] @ self.terms.diagonal(features)
        unexplained = np.maximum(prior - np.vecdot(explained, explained), 0.0) + self.noises[:, None]
        return means, self.spread**2 * unexplained + _source_variance(self.features, self.baseline, x)

    def covariance(self, x: Array) -> tuple[Array, Array]:
        features = self.features(x)
        means, explained = self._conditioned(features)
        prior = self.terms.mixed(self.variances[: len(means)].mean(0, keepdims=True), features, features)[0]
        within = prior - np.tensordot(explained, explained, ((0, 2), (0, 2))) / len(means)
        noise = self.spread**2 * self.noises.mean() + _source_variance(self.features, self.baseline, x)
        return self.spread**2 * within + np.cov(means.T, bias=True), noise

    def _conditioned(self, features: Array) -> tuple[Array, Array]:
        few = slice(len(self.whiteners))
        cross = self.terms.mixed(self.variances[few], features, self.centres)
        differences = np.vecdot(cross, self.weights[few, None])
        return features @ self.baseline + self.spread * differences, cross @ self.whiteners.mT

    @cached_property
    def _folded(self) -> tuple[Array, Array, Array]:
        """The mean is linear in the terms, so all the draws fold into one set of weights."""
        polynomials, patches = self.terms.polynomials, self.terms.patches
        shared = self.spread * self.shares[:, None] * self.weights
        by_polynomial, by_patch = np.split(self.variances.T @ shared, [len(polynomials)])
        form = polynomials.summed(self.centres, by_polynomial)
        form[0] += self.baseline
        form[0, 0] += TREND_VARIANCE * shared.sum()
        return (form + form.T) / 2, patches.expansion(self.centres), by_patch * patches.envelope(self.centres)


class Evidence(NamedTuple):
    """How well a model explains the expensive rows."""

    log_density: float
    errors: Array
    variances: Array
    run_densities: Array
    """The last three are (draws, rows), as `leave_out` gives them."""


def fit_transfer(runs: Runs, source: Hierarchy | None, rng: np.random.Generator) -> tuple[Transfer, Evidence]:
    x, y = runs.x, runs.y[:, 0]
    probes: Array = rng.random((PROBES, x.shape[1]))
    features, relevance = make_features(source, probes)
    centres, probes = features(x), features(probes)
    baseline, spread = _baseline(features, centres, y)
    target = (y - centres @ baseline) / spread

    effort = min((15 / len(y)) ** 1.5, 6)
    terms, slots = draw_stock(Draws(features, relevance, int(STOCK * min(30 / len(y), 1)), rng), probes)
    grams = np.concatenate([[np.eye(len(y))], terms(centres, centres)])
    grams *= 1 + 1e-11 * np.eye(len(y))  # against rounding, however large a term is made
    doubts = _source_variance(features, baseline, x) / spread**2
    # Where the source is far less sure than usual, its error is no noise, but a difference to be learned.
    base = TREND_VARIANCE + np.diag(JITTER + np.minimum(doubts, 2 * np.quantile(doubts, 0.3)))
    drawn, log_density = anneal(
        base, grams, target, slots, max(int(PARTICLES * effort), MEAN_DRAWS // 2), rng
    )
    drawn = rng.permutation(drawn)[:MEAN_DRAWS]

    whiteners = np.linalg.inv(np.linalg.cholesky(base + np.tensordot(drawn, grams, 1)))
    weights = np.einsum("dij,di->dj", whiteners, whiteners @ target)
    used = drawn[:, 1:].sum(0) > 0
    terms, variances = terms[used], drawn[:, 1:][:, used]
    shares = _shares(np.vecdot(terms.mixed(variances, probes, centres), weights[:, None]))
    noises, few = JITTER + drawn[:SPREAD_DRAWS, 0], whiteners[:SPREAD_DRAWS]
    return (
        Transfer(features, terms, centres, baseline, spread, variances, weights, shares, noises, few),
        Evidence(
            log_density - len(y) * np.log(spread), *leave_out(whiteners / spread, weights / spread, runs.run)
        ),
    )


def _shares(predictions: Array) -> Array:
    """Less weight for draws that stray from the rest: a few wild ones would drag a plain mean."""
    strays = ((predictions - np.median(predictions, axis=0)) ** 2).mean(1)
    shares = (strays + 0.3 * np.median(strays) + 1e-30) ** -STRAY_PENALTY
    return np.asarray(shares / shares.sum())


def _baseline(features: Features, centres: Array, y: Array) -> tuple[Array, float]:
    """The output expected from the source alone, and the scale on which it may differ from that."""
    baseline, spread = np.zeros(features.columns.size), float(y.std())
    if source := features.source:
        response = features.columns.response[0]
        cheap = source.centre + source.spread * centres[:, response]
        baseline[response] = expected_slope(cheap, y) * source.spread
        spread = float(np.sqrt((y.var() + baseline[response] ** 2) / 2))
    baseline[0] = (y - centres @ baseline).mean()
    return baseline, spread or float(abs(y[0])) or 1.0


def _source_variance(features: Features, baseline: Array, x: Array) -> Array:
    """What is not known of the cheap level carries over, as noise."""
    if features.source is None:
        return np.zeros(len(x))
    slope = baseline[features.columns.response[0]] / features.source.spread
    return np.asarray(slope**2 * features.source.variance(x))
