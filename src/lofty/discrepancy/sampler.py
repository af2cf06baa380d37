"""Markov moves that leave the posterior of the hyperparameters, or a tempered one, as it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logit

from lofty.arrays import Array, Indices, Mask
from lofty.discrepancy.likelihood import Likelihood, Problem
from lofty.discrepancy.parameters import Parameters, Prior

TRAJECTORY = 1.3
LEAPFROG_STEPS = 4, 12
"""The least and the most. Between them, as many are made as a trajectory of that length takes."""
ACCEPTANCE = 0.6
SWITCHING = 0.2
"""The share of moves that try another transform."""
MEMORY = 64
"""The masses follow about this many of the latest gradients."""
FIRST_CHANCE = 0.02
"""Tempering starts with no slab or outlier rarer than this, so that some particles find it early."""
CLEAR_MISS = 0.5
HIDDEN = 1e6
"""The noise variance of a row that is held out."""


@dataclass(frozen=True)
class Particles:
    z: Array
    """(particles, numbers): standard normal under the prior."""
    slabs: Mask
    """(particles, terms)."""
    outliers: Mask
    """(particles, rows)."""
    choice: Indices
    """Of the transform."""

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, some: Indices | slice) -> Self:
        return type(self)(*(part[some] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))

    def seeing(self, rows: int) -> Self:
        """For more rows, of which none is an outlier yet."""
        return replace(self, outliers=np.pad(self.outliers, [(0, 0), (0, rows - self.outliers.shape[1])]))


def likelihood_of(
    prior: Prior, problem: Problem, particles: Particles, hidden: Mask | bool = False
) -> tuple[Likelihood, Parameters]:
    parameters = Parameters(prior, particles.z, particles.slabs)
    noise = np.where(hidden, HIDDEN, particles.outliers * problem.outlier_variances[particles.choice])
    return Likelihood(problem, parameters.hyper, particles.choice, noise), parameters


class Sampler:
    """Hamiltonian Monte Carlo (Neal, 2011) for the numbers, and Gibbs sampling for the indicators."""

    def __init__(self, prior: Prior, rng: np.random.Generator) -> None:
        self.prior = prior
        self.rng = rng
        self.step = 0.4
        self.masses = np.ones(prior.size)

    def from_prior(self, count: int, chances: Array) -> Particles:
        """`chances` are the prior probabilities of the transforms."""
        z = self.rng.normal(size=(count, self.prior.size))
        odds = Parameters(self.prior, z).slab_odds + _boost(self.prior.slab_chances)
        choice = self.rng.choice(len(chances), count, p=chances)
        return Particles(
            z, self.rng.logistic(size=odds.shape) < odds, np.zeros((count, 0), dtype=bool), choice
        )

    def log_likelihood(self, problem: Problem, particles: Particles) -> Array:
        """With the part of the indicators' prior that is tempered too."""
        boost = np.hstack([particles.slabs, particles.outliers]) @ _boost(self._chances(problem))
        return np.asarray(likelihood_of(self.prior, problem, particles)[0].log_density - boost)

    def flipped(self, problem: Problem, particles: Particles, power: float) -> Particles:
        """After a Gibbs scan alone."""
        likelihood = likelihood_of(self.prior, problem, particles)[0]
        return self._scan(problem, particles, likelihood.precision, likelihood.weights, power)

    def move(
        self,
        problem: Problem,
        particles: Particles,
        chances: Array,
        power: float = 1.0,
        *,
        adapt: bool = False,
        hidden: Mask | bool = False,
    ) -> Particles:
        """One sweep, for the prior times the likelihood to this power. It is exact unless it must `adapt`."""

        def evaluated(at: Particles) -> tuple[Likelihood, Parameters, Array]:
            likelihood, parameters = likelihood_of(self.prior, problem, at, hidden)
            return likelihood, parameters, parameters.gradient(likelihood.gradient(), power)

        rng = self.rng
        count = len(particles)
        start, parameters, gradient = evaluated(particles)
        if adapt:
            self._adapt_masses(gradient + particles.z)
        # Some particles stand still and try a transform from its prior.
        choice = np.where(
            rng.random(count) < SWITCHING, rng.choice(len(chances), count, p=chances), particles.choice
        )
        moving = choice == particles.choice
        steps = (moving * self.step * rng.lognormal(0, 0.5, count))[:, None]
        momentum = rng.normal(size=particles.z.shape)
        energy = np.vecdot(momentum, momentum) / 2 - parameters.log_prior - power * start.log_density
        moved = replace(particles, choice=choice)
        force = self._force(gradient)
        for _ in range(int(np.clip(TRAJECTORY / self.step, *LEAPFROG_STEPS))):
            momentum += steps / 2 * force
            moved = replace(moved, z=moved.z + steps * momentum / np.sqrt(self.masses))
            end, parameters, gradient = evaluated(moved)
            force = self._force(gradient)
            momentum += steps / 2 * force
        gain = energy + parameters.log_prior + power * end.log_density - np.vecdot(momentum, momentum) / 2
        accepted = np.log(rng.random(count)) < gain
        if adapt and moving.any():
            self.step *= np.exp(np.exp(np.minimum(gain[moving], 0)).mean() - ACCEPTANCE)

        def either(new: Array, old: Array) -> Array:
            return np.where(accepted.reshape(-1, *[1] * (new.ndim - 1)), new, old)

        particles = replace(
            particles, z=either(moved.z, particles.z), choice=np.where(accepted, choice, particles.choice)
        )
        precision = either(end.precision, start.precision)
        return self._scan(
            problem, particles, precision, either(end.weights, start.weights), power, hidden, adapt
        )

    def _scan(
        self,
        problem: Problem,
        particles: Particles,
        precision: Array,
        weights: Array,
        power: float,
        hidden: Mask | bool = False,
        warming_up: bool = True,
    ) -> Particles:
        """Over the slabs and the outliers, each of which adds v f f' to the covariance.

        That changes the log likelihood by (v q² / (1 + v s) - log(1 + v s)) / 2, where s = f' precision f and
        q = f' weights (Tipping and Faul, 2003). Few flip, so each pass goes straight to the next that does.
        """
        count, terms = particles.slabs.shape
        vectors = np.vstack([problem.terms, np.eye(len(problem.rows))])
        gross = np.where(hidden, 0.0, problem.outlier_variances[particles.choice])
        on = np.hstack([particles.slabs, particles.outliers])
        signs = np.where(on, -1.0, 1.0)
        parameters = Parameters(self.prior, particles.z)
        changes = signs * np.hstack([parameters.slab_variances, gross])
        chances = self._chances(problem)
        odds = np.hstack([parameters.slab_odds, np.tile(logit(chances[terms:]), (count, 1))])
        odds += (1 - power) * _boost(chances)
        needed = 2 * (self.rng.logistic(size=on.shape) - signs * odds) / power
        solutions = np.concatenate([problem.terms @ precision, precision], axis=1)
        s = np.einsum("dtr,tr->dt", solutions, vectors)
        q = weights @ vectors.T
        if warming_up:  # A small miss may be the first sign of a feature, which the moves need time to find.
            needed[:, terms:][~particles.outliers & (abs(q / s.clip(1e-300))[:, terms:] < CLEAR_MISS)] = (
                np.inf
            )
        every = np.arange(count)
        places = np.arange(len(vectors))
        # The flips so far have taken the product of these two off the precision.
        left = right = solutions[:, :0]
        while True:
            growth = 1 + changes * s
            possible = growth > 1e-14  # Rounding may leave less.
            growth[~possible] = 1
            factors = changes / growth
            flips = possible & (factors * q * q - np.log(growth) > needed)
            first = flips.argmax(1)
            found = flips[every, first]
            if not found.any():
                return replace(particles, slabs=on[:, :terms], outliers=on[:, terms:])
            np.putmask(needed, places <= np.where(found, first, len(places))[:, None], np.inf)
            on[every, first] ^= found
            solved = solutions[every, first] - (vectors[first, None] @ left.mT @ right)[:, 0]
            factor = (found * factors[every, first])[:, None]
            overlaps = solved @ vectors.T
            scaled = factor * overlaps
            s -= scaled * overlaps
            q -= scaled * q[every, first, None]
            left = np.concatenate([left, (factor * solved)[:, None]], axis=1)
            right = np.concatenate([right, solved[:, None]], axis=1)

    def _chances(self, problem: Problem) -> Array:
        values: Array = np.r_[self.prior.slab_chances, problem.outlier_chances]
        return values

    def _force(self, gradient: Array) -> Array:
        """Its length is bounded, so that a trajectory which meets a wall stays finite."""
        force = gradient / np.sqrt(self.masses)
        return np.asarray(
            force / np.sqrt(np.maximum(np.vecdot(force, force) / (4 * force.shape[1]), 1))[:, None]
        )

    def _adapt_masses(self, gradient: Array) -> None:
        """At equilibrium, the mean square of the gradient is the mean curvature."""
        lengths = np.linalg.norm(gradient, axis=1, keepdims=True)
        usual = gradient / np.maximum(lengths / (2 * np.median(lengths) + 1e-9), 1)
        kept = np.exp(-len(gradient) / MEMORY)
        self.masses = kept * self.masses + (1 - kept) * (1 + np.mean(usual**2, axis=0))


def _boost(chances: Array) -> Array:
    """What tempering adds to the log odds of each indicator at its start."""
    return np.asarray(np.maximum(logit(FIRST_CHANCE) - logit(np.where(chances > 0, chances, 1)), 0))
