"""The expensive level as one source plus a difference, averaged over what that difference may be."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.bayes.annealing import JITTER, anneal, base_gram
from lofty.models.bayes.features import Features, make_features
from lofty.models.bayes.prior import NOISE_TERMS, draw_stock
from lofty.models.bayes.terms import Patches, Polynomials
from lofty.models.hierarchical import Hierarchy, expected_slope
from lofty.models.kernel import TREND_VARIANCE
from lofty.models.left_out import leave_out

T = dict(N=160, M=768, keep=96, dev=0.0)
PROBES = 64
SPREAD_DRAWS = 32


@dataclass(frozen=True)
class Terms:
    polynomials: Polynomials
    patches: Patches

    def __call__(self, a: Array, b: Array) -> Array:
        return np.concatenate([self.polynomials(a, b), self.patches(a, b)])

    def diagonal(self, a: Array) -> Array:
        return np.concatenate([self.polynomials.diagonal(a), self.patches.diagonal(a)])

    def used_by(self, variances: Array) -> tuple["Terms", Array]:
        """The terms that some draw has, and the draws' variances of those alone."""
        used, split = variances.any(0), len(self.polynomials)
        return Terms(self.polynomials[used[:split]], self.patches[used[split:]]), variances[:, used]


@dataclass(frozen=True)
class Transfer:
    """Draws of a Gaussian process on the standardised difference from a multiple of the source."""

    features: Features
    terms: Terms
    centres: Array
    """The features of the expensive runs."""
    baseline: Array
    """Weights on the features that give the output before any difference is added."""
    spread: float
    variances: Array
    """(draws, terms)."""
    weights: Array
    """(draws, centres)."""
    noises: Array
    whiteners: Array
    """These two are kept for the first few draws only, which are enough for error bars."""

    def mean(self, x: Array) -> Array:
        features, (form, expansion, weights) = self.features(x), self._folded
        return np.vecdot(features @ form, features) + self.terms.patches.total(features, expansion, weights)

    def gradient(self, x: Array) -> Array:
        features, (form, expansion, weights) = self.features(x), self._folded
        slopes = 2 * features @ form + self.terms.patches.slopes(features, expansion, weights)
        return self.features.pull_back(x, features, slopes)

    def draws(self, x: Array) -> tuple[Array, Array]:
        """The means and variances of a new run under each of a few draws: (draws, points)."""
        features, (terms, variances) = self.features(x), self._few
        means, explained = self._conditioned(features)
        left = TREND_VARIANCE + variances @ terms.diagonal(features) - np.vecdot(explained, explained)
        return means, self.spread**2 * np.maximum(left, 0.0) + self._noise(x)

    def covariance(self, x: Array) -> tuple[Array, Array]:
        features, (terms, variances) = self.features(x), self._few
        means, explained = self._conditioned(features)
        prior = TREND_VARIANCE + sum(
            np.tensordot(part, family(features, features), 1)
            for part, family in zip(
                np.split(variances.mean(0), [len(terms.polynomials)]),
                (terms.polynomials, terms.patches),
                strict=True,
            )
        )
        within = prior - np.tensordot(explained, explained, ((0, 2), (0, 2))) / len(means)
        return self.spread**2 * within + np.cov(means.T, bias=True), self._noise(x).mean(0)

    def _conditioned(self, features: Array) -> tuple[Array, Array]:
        terms, variances = self._few
        cross = TREND_VARIANCE + np.tensordot(variances, terms(features, self.centres), 1)
        differences = np.vecdot(cross, self.weights[: len(cross), None])
        return features @ self.baseline + self.spread * differences, cross @ self.whiteners.mT

    def _noise(self, x: Array) -> Array:
        doubt = _source_variance(self.features, self.baseline, x)
        return self.spread**2 * (JITTER + self.noises[:, :1]) + self.noises[:, 1:] * doubt

    @cached_property
    def _few(self) -> tuple[Terms, Array]:
        return self.terms.used_by(self.variances[: len(self.whiteners)])

    @cached_property
    def _folded(self) -> tuple[Array, Array, Array]:
        """The mean is linear in the terms, so all the draws fold into one set of weights."""
        polynomials, patches = self.terms.polynomials, self.terms.patches
        weights = self.spread * self.variances.T @ self.weights / len(self.weights)
        form = polynomials.summed(self.centres, weights[: len(polynomials)])
        form[0, 0] += self.spread * TREND_VARIANCE * self.weights.sum(1).mean()
        form[0] += self.baseline / 2
        form[:, 0] += self.baseline / 2
        return (
            form,
            patches.expansion(self.centres),
            weights[len(polynomials) :] * patches.envelope(self.centres),
        )


class Fitted(NamedTuple):
    transfer: Transfer
    evidence: float
    left_out: tuple[Array, Array, Array]
    """As `leave_out` gives them for each draw, in the output's units."""


def fit_transfer(runs: Runs, source: Hierarchy | None, rng: np.random.Generator) -> Fitted:
    x, y = runs.x, runs.y[:, 0]
    probes = rng.random((PROBES, x.shape[1]))
    features, relevance = make_features(source, probes)
    centres = features(x)
    baseline, spread = _baseline(features, centres, y)
    target = (y - centres @ baseline) / spread
    thinning = max(len(y) / 30, 1)
    stock = draw_stock(features, relevance, features(probes), int(T["M"] / thinning), rng)
    terms = Terms(stock.polynomials, stock.patches)
    noises = [np.eye(len(y)), np.diag(_source_variance(features, baseline, x)) / spread**2]
    grams = np.concatenate([noises, terms(centres, centres)])
    grams[:, *np.diag_indices(len(y))] *= 1 + 1e-11
    variances, evidence = anneal(grams, target, stock.slots, int(T["N"] / thinning), rng)
    variances = rng.permutation(variances)[: T["keep"]]
    whiteners = np.linalg.inv(np.linalg.cholesky(base_gram(len(y)) + np.tensordot(variances, grams, 1)))
    weights = np.vecdot(whiteners, (whiteners @ target)[..., None], axis=1)
    terms, kept = terms.used_by(variances[:, NOISE_TERMS:])
    few = slice(int(SPREAD_DRAWS / np.sqrt(thinning)))
    transfer = Transfer(
        features,
        terms,
        centres,
        baseline,
        spread,
        kept,
        weights,
        variances[few, :NOISE_TERMS],
        whiteners[few],
    )
    return Fitted(
        transfer,
        evidence - len(y) * np.log(spread),
        leave_out(whiteners / spread, weights / spread, runs.run),
    )


def _baseline(features: Features, centres: Array, y: Array) -> tuple[Array, float]:
    """The output expected from the source alone, and the scale on which it may differ from that."""
    baseline, spread = np.zeros(features.columns.size), float(y.std())
    if features.source:
        response = features.columns.response[0]
        cheap = features.source.centre + features.source.spread * centres[:, response]
        baseline[response] = expected_slope(cheap, y) * features.source.spread
        spread = float(np.sqrt((len(y) * y.var() + 2 * baseline[response] ** 2) / (len(y) + 1)))
    baseline[0] = (y - centres @ baseline).mean()
    return baseline, spread or float(abs(y[0])) or 1.0


def _source_variance(features: Features, baseline: Array, x: Array) -> Array:
    if features.source is None:
        return np.zeros(len(x))
    slope = baseline[features.columns.response[0]] / features.source.spread
    return np.asarray(slope**2 * features.source.variance(x))
