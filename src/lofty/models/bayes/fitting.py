"""Fit the difference between one output's expensive runs and its source."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lofty.data.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.models.bayes.features import SOURCE_TERMS, Features, make_features
from lofty.models.bayes.observations import Observations
from lofty.models.bayes.prior import Latent, Prior, Traits
from lofty.models.bayes.sampler import Particles, Sampler, pick
from lofty.models.bayes.transfer import Frame, Transfer
from lofty.models.bayes.wild import Suspicion
from lofty.models.hierarchical import Hierarchy, expected_slope, robust_spread
from lofty.models.spacing import spread_order

PARTICLES, TRIES = 36, 6
"""At 15 rows. Each particle starts as the best of a few draws from the prior, which cost less than moves."""
STAGES = ((45, 11), (130, 7), (350, 5))
"""Rows and rounds. The hyperparameters are found on some of the rows, and then refined on more."""
MEAN_DRAWS = 12
PROBES = 200


class Fit:
    """One output's runs and source, with all that follows from them before any sampling."""

    def __init__(self, runs: Runs, source: Hierarchy | None, prior: Prior) -> None:
        y, self.prior = runs.y[:, 0], prior
        self.frame, self.traits, self.probes = _describe(runs, source)
        frame, self.rows = self.frame, Observations.of(runs, self.frame.middle, self.frame.spread)
        self.problem = frame.problem(self.rows)
        self.latent = Latent(prior, self.traits, frame.features, with_slopes=len(self.rows.base) > 0)
        self._at_probes = frame.features(self.probes)
        expected = frame.expected(self._at_probes) + frame.middle / frame.spread
        self.suspicion = Suspicion.of(y / frame.spread, expected)

    def sampler(self, hidden: Mask | None = None) -> Sampler:
        hidden = np.zeros((1, len(self.rows)), dtype=bool) if hidden is None else hidden
        return Sampler(self.problem, self.latent, self.suspicion, hidden)

    def sample(self, rng: np.random.Generator) -> Particles:
        """More rows narrow the posterior and cost more, so fewer particles go on from stage to stage."""
        values, rows = self.rows.values, len(self.rows)
        order = np.r_[_mixed_order(self.rows.x[:values], rng), values + rng.permutation(rows - values)]
        particles, earlier = None, 0
        for size, rounds in STAGES:
            some = np.sort(order[:size])
            own, count = some[some < values], _particles(len(some))
            hidden = np.zeros((1, len(some)), dtype=bool)
            sampler = Sampler(self.problem.some(some), self.latent, self.suspicion.some(own), hidden)
            if particles is None:
                particles = sampler.from_prior(count, TRIES, rounds, rng)
            else:
                start, power = (
                    particles._replace(wild=particles.wild[:, own]),
                    np.array([earlier / len(some)]),
                )
                particles = sampler.wander(sampler.temper(start, power, count, 2, rng)[0], rounds - 2, rng)
            wild = np.zeros((count, values), dtype=bool)
            wild[:, own] = particles.wild
            particles, earlier = particles._replace(wild=wild), size
            if rows <= size:
                return particles
        # A wild run among rows that no stage has seen shows at once, since so many others predict it.
        assert particles
        return self.sampler().with_wild_runs(particles)

    def even_transfer(self, particles: Particles) -> Transfer:
        """The posterior in which every draw has the same share, and nothing is left untested."""
        sampler, count = self.sampler(), len(particles.vectors)
        likelihood, extra_noise = sampler.likelihood(particles), sampler.extra_noise(particles)
        weights, hyper = self.rows.spread_back(likelihood.weights), tuple(likelihood.kernel.hyper)
        shares = np.full(count, 1 / count)
        even = Transfer(self.frame, self.rows, hyper, extra_noise, particles.multiples, weights, shares)
        return even.knowing(likelihood)

    def transfer(self, particles: Particles, rng: np.random.Generator) -> Transfer:
        even, untested = self.even_transfer(particles), self.untested_share()
        chosen = pick(least_risk(*even.draws(self.probes[:64]))[None], MEAN_DRAWS, rng)[0]
        shares = np.bincount(chosen, minlength=len(even.shares)) / MEAN_DRAWS
        dropped = float(np.clip(1 - shares @ particles.multiples, -1, 1))
        lean, doubt = (
            self.prior.untested["lean"] * untested * dropped,
            self.prior.untested["beyond"] * untested**0.5,
        )
        return replace(even, shares=shares, lean=lean, beyond_doubt=doubt).knowing(even.likelihood)

    def untested_share(self) -> float:
        """Of the source's variance, that which lies past the range that the source has at the runs."""
        whole = self.frame.expected(self._at_probes).var()
        return float(self.frame.beyond(self._at_probes).var() / whole) if whole else 0.0


def least_risk(means: Array, variances: Array) -> Array:
    """The shares of the draws whose average has the least expected log of its squared error.

    To halve a small error is worth as much as to halve a large one, so each share is one over the squared
    error that the average would have if that draw were right. The error bars do not use these shares.
    """
    shares = np.full(len(means), 1 / len(means))
    for _ in range(3):
        shares = softmax(-np.log((variances + (means - shares @ means) ** 2).mean(1)))
    return shares


def _particles(rows: int) -> int:
    return int(np.clip(PARTICLES * (15 / rows) ** 0.75, 3, PARTICLES))


def _mixed_order(x: Array, rng: np.random.Generator) -> Indices:
    """Rows that are spread out show the trend, and rows at random have neighbours, which show the noise."""
    if len(x) <= STAGES[0][0]:
        return np.arange(len(x))
    both = np.column_stack([spread_order(x), rng.permutation(len(x))]).ravel()
    return both[np.sort(np.unique(both, return_index=True)[1])]


def _describe(runs: Runs, source: Hierarchy | None) -> tuple[Frame, Traits, Array]:
    """The frame, the traits, and points that stand for where the model will be used."""
    x, y, inputs = runs.x, runs.y[:, 0], runs.x.shape[1]
    middle, spread, size = float(np.median(y)), robust_spread(y), np.log(inputs / 3)
    if runs.slopes is not None and len(y) < 3:
        spread = max(spread, float(np.sqrt(np.nansum(runs.slopes**2) / (12 * len(y)))))
    rng, probes = np.random.default_rng(0), x
    if source is None:
        probes = (x[rng.integers(len(x), size=PROBES)] + rng.random((PROBES, inputs))) / 2
        frame = Frame(
            Features(inputs, None, np.arange(inputs)), middle, spread or abs(middle) or 1.0, 0.0, np.zeros(3)
        )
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
    agreement = np.corrcoef(cheap, y)[0, 1] ** 2 if compared else 1.0
    # An input that the cheap solver ignores altogether is as likely to be physics that it lacks.
    ignored = relevance < 0.005
    importance = np.log(np.where(ignored, 0.3, relevance + 0.03))
    curvature = np.where(ignored, 0, 2 * slopes.std(0) / (steepness + 1e-300) - 1)
    terms = features(probes).terms
    wiggles = (terms[:, inputs] - terms[:, SOURCE_TERMS.index("parabolas") - len(SOURCE_TERMS)]).std()
    error = robust_spread(source.kriging.left_out()[0]) / features.spread
    both = float(np.hypot(spread, slope * features.spread) / np.sqrt(2))
    traits = Traits(
        np.array([1, size, np.log(wiggles + 0.02) + 1.5, (np.log(min(error, 1) + 0.002) + 3.5) / 2]),
        np.column_stack([agreement * (importance - importance.mean()), curvature]),
        np.log(max(spread / both, 0.05)),
    )
    return (
        Frame(features, middle, both, slope, np.quantile(cheap, [0, 0.5, 1]) / features.spread),
        traits,
        probes,
    )
