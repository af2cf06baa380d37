"""Draw one output's hyperparameters from their posterior, by sequential Monte Carlo (Chopin, 2002)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import Features, make_features
from lofty.discrepancy.kernel import Hyperparameters
from lofty.discrepancy.likelihood import Problem
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.parameters import Parameters, Prior
from lofty.discrepancy.process import Process
from lofty.discrepancy.sampler import Particles, Sampler, likelihood_of
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.units import Summary, Units

PARTICLES = 24
"""For up to `FIRST_ROWS` rows. More rows cost more and leave less open, so they get fewer."""
CANDIDATES = 4 * PARTICLES
"""Draws from the prior, of which the first particles are chosen."""
GROWTH = 1.5
"""Of the likelihood's weight, from one sweep to the next."""
CARRIED = 0.5
KEPT_SWEEPS = 4
FIRST_ROWS = 24
MOST_ROWS = 350
"""The hyperparameters are drawn on no more than these. Predictions use every row."""


@dataclass(frozen=True)
class Model:
    """One output's rows, features and prior."""

    rows: Observations
    features: Features
    summary: Summary
    units: tuple[Units, ...]
    """One for each transform that is still in question."""
    chances: Array
    """Their prior probabilities."""

    @classmethod
    def of(cls, rows: Observations, sources: Sources, probes: Array) -> Self:
        """The `probes` are points all over the space."""
        summary = Summary.of(rows, sources, probes)
        transforms, chances = summary.transforms()
        features = make_features(sources, rows, summary.whole)
        return cls(rows, features, summary, tuple(map(summary.units, transforms)), chances)

    @cached_property
    def prior(self) -> Prior:
        return Prior(self.features, self.units[0].gains, self.summary.difference(), self.rows)

    @cached_property
    def derivative_sizes(self) -> Array:
        """The root mean square of those by each input."""
        rows = self.rows[~self.rows.is_value]
        inputs = rows.x.shape[1]
        counts = np.maximum(np.bincount(rows.axis, minlength=inputs), 1)
        return np.sqrt(np.bincount(rows.axis, rows.derivative**2, inputs) / counts)

    def problem(self, rows: Observations) -> Problem:
        return Problem(rows, self.features, self.units, self.derivative_sizes)

    def hyperparameters(self, particles: Particles) -> Hyperparameters:
        return Parameters(self.prior, particles.z, particles.slabs).hyper

    def process(self, particles: Particles) -> Process:
        """Conditioned on the rows that the particles have seen."""
        problem = self.problem(self.rows[: particles.outliers.shape[1]])
        likelihood = likelihood_of(self.prior, problem, particles)[0]
        return Process(
            self.features,
            self.units[0],
            likelihood.hyper,
            problem.rows,
            likelihood.weights,
            likelihood.whiteners,
            particles.outliers * problem.outlier_variances,
        )

    def settled(self, particles: Particles) -> tuple[Self, Particles]:
        """With one transform, at the particles' mean linearity. It is a logarithm only if all agree."""
        linearity = float(np.mean([self.units[at].transform.linearity for at in particles.choice]))
        units = self.summary.units(replace(self.units[0].transform, linearity=linearity))
        return replace(self, units=(units,), chances=np.ones(1)), replace(
            particles, choice=0 * particles.choice
        )

    def from_prior(self, rng: np.random.Generator) -> tuple[Self, Particles]:
        particles = Sampler(self.prior, rng).from_prior(CANDIDATES, self.chances)
        return self.settled(particles.seeing(min(len(self.rows), FIRST_ROWS)))


def sample(model: Model, rng: np.random.Generator) -> tuple[Model, Particles]:
    """The likelihood of the first rows is tempered in, and the other rows then join in growing batches."""
    sampler = Sampler(model.prior, rng)
    total = min(len(model.rows), MOST_ROWS)
    problem = model.problem(model.rows[:FIRST_ROWS])
    particles = sampler.from_prior(CANDIDATES, model.chances).seeing(len(problem.rows))
    particles = sampler.flipped(problem, particles, 1 / len(problem.rows))
    power = 0.0
    log_weights = np.zeros(len(particles))
    # The likelihood's weight, counted in rows.
    for weight in np.geomspace(1, total, int(np.log(total) / np.log(GROWTH)) + 2):
        before = after = sampler.log_likelihood(problem, particles)
        if round(weight) > len(problem.rows):
            problem = model.problem(model.rows[: round(weight)])
            particles = sampler.flipped(problem, particles.seeing(len(problem.rows)), 1.0)
            after = sampler.log_likelihood(problem, particles)
        before = power * before
        power = min(weight / len(problem.rows), 1)
        count = round(PARTICLES * min(FIRST_ROWS / len(problem.rows), 1) ** 0.65)
        log_weights = log_weights + power * after - before
        # Part of each weight is carried on, so that an explanation which is slow to show its worth lives on.
        chosen = resampled(softmax((1 - CARRIED) * log_weights), count, rng)
        particles = particles[chosen]
        log_weights = CARRIED * log_weights[chosen]
        particles = sampler.move(problem, particles, model.chances, power, adapt=True)
    model, particles = model.settled(particles[resampled(softmax(log_weights), len(particles), rng)])
    problem = model.problem(problem.rows)
    # Fewer particles must each go further.
    settling = 4 * PARTICLES // max(count, 8) - 3
    sweeps = []
    for sweep in range(settling + KEPT_SWEEPS):
        particles = sampler.move(problem, particles, model.chances, adapt=sweep < settling)
        sweeps.append(particles)
    return model, Particles.joined(sweeps[settling:])


def resampled(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling."""
    return np.searchsorted(np.cumsum(weights)[:-1], (rng.random() + np.arange(count)) / count)
