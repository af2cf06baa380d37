"""Draw hyperparameters from their posterior: sequential Monte Carlo, with Langevin moves.

All the particles move in one array, since at these sizes the time goes on calls and not on sums.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from lofty.arrays import Array, Indices, Mask
from lofty.discrepancy.likelihood import Likelihood, Problem
from lofty.discrepancy.prior import Latent
from lofty.discrepancy.wild import LOG_ODDS, Suspicion

STEPS_A_ROUND = 6
"""Between rounds, particles are resampled and each run may become wild or cease to be."""
FIT_POWER = 0.5
"""A regime counts by its particles' likelihood to this power. That stands in for its evidence, which so few
particles would give too roughly."""
EFFECTIVE_SHARE = 0.6
FIRST_STEP, LONGEST_STEP = 0.6, 0.6
FRESH_MOMENTUM = 0.25
HIDDEN = 1e5
"""The extra noise that hides a row."""
ASYMMETRY = 30.0


class Particles(NamedTuple):
    vectors: Array
    regimes: Indices
    wild: Mask
    """(particles, values)."""
    multiples: Array

    def __call__(self, chosen: Indices) -> Self:
        return type(self)(
            self.vectors[chosen], self.regimes[chosen], self.wild[chosen], self.multiples[chosen]
        )


@dataclass(frozen=True)
class Sampler:
    problem: Problem
    latent: Latent
    suspicion: Suspicion
    hidden: Mask
    """(groups, rows): each group of particles samples a posterior of its own, without these rows."""

    def extra_noise(self, particles: Particles) -> Array:
        noise: Array = HIDDEN * np.repeat(self.hidden, len(particles.vectors) // len(self.hidden), axis=0)
        noise[:, : self.problem.rows.values] += particles.wild * self.suspicion.variance
        return noise

    def likelihood(self, particles: Particles) -> Likelihood:
        hyper = self.latent(particles.vectors, particles.regimes)
        return Likelihood(
            self.problem, hyper, self.extra_noise(particles), particles.multiples, self._asymmetry
        )

    def from_prior(
        self, count: int, tries: int, rounds: int, rng: np.random.Generator
    ) -> tuple[Particles, Array]:
        """About `count` particles a group, and their chances, (groups, particles).

        Each starts as the best of some `tries`, since draws cost less than moves do. Each regime is sampled
        by itself, or one that fits best only in the end would die out before that.
        """
        log_odds, groups = self.latent.log_odds, len(self.hidden)
        each, strata = -(-count // len(log_odds)), groups * len(log_odds)
        regimes = np.tile(np.repeat(np.arange(len(log_odds)), each * tries), groups)
        wild = np.tile(self.suspicion.gross, (len(regimes), 1))
        start = Particles(
            rng.normal(size=(len(regimes), self.latent.size)), regimes, wild, np.ones(len(regimes))
        )
        tempered = -(-rounds // 2)
        particles = self.wander(
            self.temper(start, np.zeros(strata), each, tempered, rng), rounds - tempered, rng
        )
        fits = self.likelihood(particles).log_density().reshape(groups, -1, each).mean(2)
        return particles, np.repeat(softmax(log_odds + FIT_POWER * fits, axis=1), each, axis=1) / each

    def temper(
        self, particles: Particles, powers: Array, count: int, rounds: int, rng: np.random.Generator
    ) -> Particles:
        """Raise each stratum's power of the likelihood to 1, and keep `count` particles in each."""
        steps = self._first_steps(particles)
        for number in range(rounds):
            now = self.likelihood(particles)
            densities = now.log_density().reshape(len(powers), -1)
            rises, weights = _rises(
                densities - densities.max(1, keepdims=True), 1 - powers, rounds - number, count
            )
            powers, chosen = powers + rises, resampled(weights, count, rng)
            each_power = np.repeat(powers, count)
            # Early on, runs become wild easily, before the kernel has bent itself to fit them.
            log_odds = LOG_ODDS * min(0.4 + number / rounds, 1)
            wild = each_power[:, None] * self._log_ratios(now, particles)[chosen] + log_odds
            particles = particles._replace(multiples=now.multiples())(chosen)
            particles = particles._replace(wild=self._drawn_wild(wild, rng))
            particles, steps = self._move(particles, each_power, steps[chosen], rng)
        return particles

    def wander(self, particles: Particles, rounds: int, rng: np.random.Generator) -> Particles:
        """Move within the posterior."""
        steps = self._first_steps(particles)
        for _ in range(rounds):
            now = self.likelihood(particles)
            wild = self._drawn_wild(self._log_ratios(now, particles) + LOG_ODDS, rng)
            particles = particles._replace(wild=wild, multiples=now.multiples())
            particles, steps = self._move(particles, np.ones(len(steps)), steps, rng)
        return particles._replace(multiples=self.likelihood(particles).multiples())

    @cached_property
    def _asymmetry(self) -> Array | None:
        """Hides that mirror images agree, which would otherwise suggest that the input does not matter."""
        (twins, signs), each = self.problem.rows.mirrors, np.eye(len(self.problem.rows))
        if not signs.any():
            return None
        differences = abs(signs[:, None]) * each[: len(twins)] - signs[:, None] * each[twins]
        return np.asarray(ASYMMETRY * differences.T @ differences)

    def _drawn_wild(self, log_odds: Array, rng: np.random.Generator) -> Mask:
        twins = self.problem.rows.mirrors[0]
        return np.asarray(rng.logistic(size=log_odds.shape) < log_odds)[
            :, np.minimum(twins, np.arange(len(twins)))
        ]

    def _first_steps(self, particles: Particles) -> Array:
        return np.full(len(particles.vectors), FIRST_STEP / np.sqrt(max(len(self.problem.rows), 10)))

    def with_wild_runs(self, particles: Particles) -> Particles:
        """The particles, each with every run wild that is more likely so than not."""
        return particles._replace(wild=self._log_ratios(self.likelihood(particles), particles) > -LOG_ODDS)

    def _log_ratios(self, now: Likelihood, particles: Particles) -> Array:
        """A value and its mirror image are left out together."""
        (twins, signs), precision = self.problem.rows.mirrors, now.precision
        own = np.arange(len(twins))
        variances = 1 / (
            precision[:, own, own]
            + signs * (2 * precision[:, own, twins] + signs * precision[:, twins, twins])
        )
        plain = np.maximum(variances - particles.wild * self.suspicion.variance / (1 + signs**2), 1e-9)
        return self.suspicion.log_ratio(
            (now.weights[:, own] + signs * now.weights[:, twins]) * variances, plain
        )

    def _move(
        self, particles: Particles, powers: Array, steps: Array, rng: np.random.Generator
    ) -> tuple[Particles, Array]:
        """Leapfrog steps. One that gains much energy is refused, and each particle adapts its own length."""
        seats, extra_noise = self.latent.seats(particles.regimes), self.extra_noise(particles)

        def energy_and_force(vectors: Array) -> tuple[Array, Array]:
            hyper, pull_back = self.latent.with_pull_back(vectors, seats)
            at = Likelihood(self.problem, hyper, extra_noise, particles.multiples, self._asymmetry)
            force = powers[:, None] * pull_back(at.gradient()) - vectors
            return 0.5 * np.vecdot(vectors, vectors) - powers * at.log_density(), force

        vectors, momenta = particles.vectors, rng.normal(size=particles.vectors.shape)
        energy, force = energy_and_force(vectors)
        for _ in range(STEPS_A_ROUND):
            momenta = np.sqrt(1 - FRESH_MOMENTUM**2) * momenta + FRESH_MOMENTUM * rng.normal(
                size=momenta.shape
            )
            halfway = momenta + steps[:, None] / 2 * force
            halfway /= np.maximum(np.sqrt(np.vecdot(halfway, halfway) / (4 * self.latent.size)), 1)[:, None]
            moved = vectors + steps[:, None] * halfway
            new_energy, new_force = energy_and_force(moved)
            onward = halfway + steps[:, None] / 2 * new_force
            gain = new_energy - energy + 0.5 * (np.vecdot(onward, onward) - np.vecdot(momenta, momenta))
            taken = (gain < 1 + rng.exponential(size=len(gain)))[:, None]
            vectors, force = np.where(taken, moved, vectors), np.where(taken, new_force, force)
            momenta, energy = np.where(taken, onward, -momenta), np.where(taken[:, 0], new_energy, energy)
            steps = np.minimum(steps * np.where(abs(gain) < 1, 1.07, 0.8), LONGEST_STEP)
        return particles._replace(vectors=vectors), steps


def resampled(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """`count` particles from each row of weights, by their places among all the rows.

    They are drawn at even steps along the cumulative sum, which scatters least.
    """
    ends = weights.cumsum(1)[:, :-1] / weights.sum(1, keepdims=True)
    marks = (np.arange(count) + rng.random((len(weights), 1))) / count
    return np.ravel(
        (marks[..., None] > ends[:, None]).sum(2) + weights.shape[1] * np.arange(len(weights))[:, None]
    )


def _rises(densities: Array, left: Array, rounds: int, count: int) -> tuple[Array, Array]:
    """For each group, the largest rise in power that leaves enough particles effective; and their weights."""
    trials = left[:, None] * 0.8 ** np.arange(60)
    weights = np.exp(trials[..., None] * densities[:, None])
    enough = weights.sum(2) ** 2 >= EFFECTIVE_SHARE * count * np.vecdot(weights, weights)
    enough[:, -1] = True
    rises = np.maximum(trials[np.arange(len(left)), enough.argmax(1)], left / rounds**2)
    return rises, np.exp(rises[:, None] * densities)
