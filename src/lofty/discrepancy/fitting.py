"""Fit the difference between one output's expensive runs and its source."""

from dataclasses import replace

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.discrepancy.framing import describe
from lofty.discrepancy.likelihood import Likelihood
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.prior import Latent, Prior
from lofty.discrepancy.sampler import Particles, Sampler, resampled
from lofty.discrepancy.transfer import Transfer
from lofty.discrepancy.untested import is_laid_out
from lofty.discrepancy.weighing import herded, least_risk
from lofty.discrepancy.wild import Suspicion
from lofty.gp.hierarchical import Hierarchy
from lofty.gp.spacing import spread_order

PARTICLES, TRIES = 44, 5
"""At 15 rows. Each particle starts as the best of a few draws from the prior, which cost less than moves."""
FEW_ROWS = 45
STAGES = ((FEW_ROWS, 10), (130, 7), (350, 4))
"""Rows and rounds. The hyperparameters are found on some of the rows, and then refined on more."""
EXTRA_ROUNDS = 2
"""For the first stage, if none follows it."""
SPREAD_DRAWS, MEAN_DRAWS = 24, 8
"""The most draws that are kept for the error bars, and for the mean."""
RARE = 0.2
"""Draws under this share of an even chance lie outside an interval, but would swell the variance."""
UNSEEN_TRUST, UNSEEN_DOUBT = 0.5, 1.0
"""What no run has seen of the source may hold in full or not at all: its least weight, and the spread."""
USELESS, IGNORED = 0.6, 0.1
"""A source is dropped if this share of the mean is from draws that hold under this multiple of it."""
DECADE = 10
JUDGED = 64
"""The probes at which draws are compared."""


class Fit:
    """One output's runs and source, with all that follows from them before any sampling."""

    def __init__(self, runs: Runs, source: Hierarchy | None, prior: Prior) -> None:
        y = runs.y[:, 0]
        self.frame, self.traits, self.probes = describe(runs, source)
        frame, self.rows = self.frame, Observations.of(runs, self.frame.middle, self.frame.spread)
        self.problem = frame.problem(self.rows)
        self.latent = Latent(prior, self.traits, frame.features, with_slopes=len(self.rows.base) > 0)
        self.laid_out = is_laid_out(runs.x, self.probes)
        self._at_probes = frame.features(self.probes)
        expected = frame.expected(self._at_probes) + frame.middle / frame.spread
        self.suspicion = Suspicion.of(y / frame.spread, expected)

    def sampler(self, hidden: Mask | None = None) -> Sampler:
        hidden = np.zeros((1, len(self.rows)), dtype=bool) if hidden is None else hidden
        return Sampler(self.problem, self.latent, self.suspicion, hidden)

    def sample(self, rng: np.random.Generator) -> tuple[Particles, Array]:
        """Draws of the hyperparameters, and their chances.

        More rows narrow the posterior and cost more, so fewer particles go on from stage to stage.
        """
        values, rows = self.rows.values, len(self.rows)
        order = np.r_[_mixed_order(self.rows.x[:values], rng), values + rng.permutation(rows - values)]
        seen = np.sort(order[:FEW_ROWS])
        sampler = self._sampler_of(seen)
        particles, chances = sampler.from_prior(_particles(len(seen)), TRIES, self._first_rounds, rng)
        for size, rounds in STAGES[1:]:
            if len(seen) < rows:
                earlier, seen = seen, np.sort(order[:size])
                sampler, count = self._sampler_of(seen), _particles(len(seen))
                start = _widened(particles(resampled(chances, 3 * count, rng)), earlier, seen[seen < values])
                particles = sampler.temper(start, np.array([len(earlier) / len(seen)]), count, 2, rng)
                particles = sampler.wander(particles, rounds - 2, rng)
                chances = np.full((1, count), 1 / count)
        if len(seen) < rows:
            # A wild run among the rest shows at once, since so many others predict it.
            particles = self.sampler().with_wild_runs(_widened(particles, seen, np.arange(values)))
        return particles, chances[0]

    def trial(self, seed: int) -> tuple[float, Indices]:
        """A quick measure of how well the model suits the output: the log likelihood of some values."""
        rng = np.random.default_rng(seed)
        rows = np.sort(_mixed_order(self.rows.x[: self.rows.values], rng)[:FEW_ROWS])
        sampler = self._sampler_of(rows)
        particles, _ = sampler.from_prior(_particles(len(rows)) // 2, TRIES, self._first_rounds // 2, rng)
        fits = sampler.likelihood(particles).log_density()
        return float(fits.mean() - len(rows) * np.log(self.frame.spread)), rows

    @property
    def _first_rounds(self) -> int:
        return STAGES[0][1] + EXTRA_ROUNDS * (len(self.rows) <= FEW_ROWS)

    def _sampler_of(self, rows: Indices) -> Sampler:
        suspicion = self.suspicion.some(rows[rows < self.rows.values])
        hidden = np.zeros((1, len(rows)), dtype=bool)
        return Sampler(self.problem.some(rows), self.latent, suspicion, hidden)

    def even_transfer(self, particles: Particles) -> Transfer:
        """The posterior in which every draw has the same share, and nothing is left untested."""
        sampler, count = self.sampler(), len(particles.vectors)
        extra_noise, drawn = sampler.extra_noise(particles), self.latent(particles.vectors, particles.regimes)
        likelihood = Likelihood(self.problem, drawn, extra_noise, particles.multiples)
        weights, hyper = self.rows.spread_back(likelihood.weights), tuple(likelihood.kernel.hyper)
        shares = np.full(count, 1 / count)
        even = Transfer(
            self.frame, self.rows, hyper, extra_noise, particles.multiples, weights, shares, shares
        )
        return even.knowing(likelihood)

    def transfer(self, particles: Particles, chances: Array) -> Transfer:
        """The posterior, cut down to the few draws that stand best for them all."""
        even = self.even_transfer(particles)
        means, variances = even.draws(self.probes[:JUDGED])
        shares = herded(means, self._shares(means, variances + _dismissed(even), chances), MEAN_DRAWS)
        mean = shares @ means
        squares = variances + (means - mean) ** 2
        chances = np.where(chances < RARE / len(chances), 0, chances)
        chances /= chances.sum()
        chances = herded(squares / (chances @ squares), chances, SPREAD_DRAWS)
        if len(kept := np.flatnonzero(shares + chances)) < len(shares):
            even, shares, chances = self.even_transfer(particles(kept)), shares[kept], chances[kept]
        # Runs that have seen little of the source's range cannot have shown that the rest of it is wrong.
        unseen, expected = self._unseen(), self.frame.spread * self.frame.expected(self._at_probes)[:JUDGED]
        followed = np.cov(mean, expected)[0, 1] / expected.var(ddof=1) if unseen and np.ptp(expected) else 1.0
        lean = unseen * max(UNSEEN_TRUST - max(float(followed), 0), 0)
        model = replace(
            even, shares=shares, chances=chances, lean=lean, beyond_doubt=UNSEEN_DOUBT * unseen**0.5
        )
        return model.knowing(even.likelihood)

    def _shares(self, means: Array, variances: Array, chances: Array) -> Array:
        """On a test matrix, the surest draw may just be blind to what lies between the runs."""
        return least_risk(means, variances, *((chances, 1.0) if self.laid_out else (chances**0.5, 1.5)))

    def _unseen(self) -> float:
        """From 0 to 1, as the share of the source's variance that no run has seen goes from a half to all."""
        whole = self.frame.expected(self._at_probes).var()
        return float(max(2 * self.frame.beyond(self._at_probes).var() / whole - 1, 0)) if whole else 0.0


def fit_transfer(runs: Runs, source: Hierarchy | None, prior: Prior, seed: int) -> Transfer:
    """An output that spans decades, with no source to carry that shape, may be better as its logarithm."""
    y, fit = runs.y[:, 0], Fit(runs, source, prior)
    if source is None and 0 < DECADE * y.min() < y.max():
        in_logs = Fit(logged(runs), None, prior)
        (plain, rows), logs = fit.trial(seed), in_logs.trial(seed)[0]
        if logs - np.log(y[rows]).sum() > plain:
            model = in_logs.transfer(*in_logs.sample(np.random.default_rng(seed)))
            return replace(model, ceiling=float(np.log(y.max())) + 0.5).knowing(model.likelihood)
    model = fit.transfer(*fit.sample(np.random.default_rng(seed)))
    ignoring = model.shares @ (abs(model.multiples) < IGNORED)
    if source and ignoring > USELESS and not (fit.laid_out or model.beyond_doubt):
        # All the particles can then go to the one regime that counts, and nothing need read the source.
        return fit_transfer(runs, None, prior, seed)
    return model


def logged(runs: Runs) -> Runs:
    scatter = None if runs.scatter is None else runs.scatter / runs.y
    slopes = None if runs.slopes is None else runs.slopes / runs.y[..., None]
    return replace(runs, y=np.log(runs.y), scatter=scatter, slopes=slopes)


def _dismissed(model: Transfer) -> Array:
    """(draws, 1): the most that each draw puts down to noise far above the usual run's, squared.

    A lone run past a stall could be such noise, but to predict as if it were would be to ignore the stall.
    Many rows can tell the two apart.
    """
    values = slice(model.rows.values)
    noise = model.likelihood.points.noise()[:, values]
    misses = noise * model.likelihood.weights[:, values]
    beyond_usual = np.maximum((misses**2).max(1) - 9 * np.median(noise, axis=1), 0)
    return np.asarray(model.frame.spread**2 * beyond_usual[:, None] * (model.rows.values <= FEW_ROWS))


def _widened(particles: Particles, earlier: Indices, values: Indices) -> Particles:
    """The particles for more values than the `earlier` rows held. None of the new ones is wild yet."""
    wild = np.zeros((len(particles.wild), len(values)), dtype=bool)
    wild[:, np.isin(values, earlier)] = particles.wild
    return particles._replace(wild=wild)


def _particles(rows: int) -> int:
    return int(np.clip(PARTICLES * (15 / rows) ** 0.75, 3, PARTICLES))


def _mixed_order(x: Array, rng: np.random.Generator) -> Indices:
    """Rows that are spread out show the trend, and rows at random have neighbours, which show the noise."""
    if len(x) <= FEW_ROWS:
        return np.arange(len(x))
    both = np.column_stack([spread_order(x), rng.permutation(len(x))]).ravel()
    return both[np.sort(np.unique(both, return_index=True)[1])]
