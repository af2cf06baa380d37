"""Draw one output's hyperparameters, by sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006)."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mode
from typing import Self

import numpy as np
from scipy.special import softmax

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import Features, make_features
from lofty.discrepancy.kernel import Hyperparameters
from lofty.discrepancy.likelihood import Likelihood, Problem
from lofty.discrepancy.observations import FIRST_DERIVATIVES, FIRST_VALUES, Observations
from lofty.discrepancy.parameters import Parameters, Prior
from lofty.discrepancy.prior import DERIVATIVE_FACTORS
from lofty.discrepancy.process import Process
from lofty.discrepancy.sampler import Particles, Sampler
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.units import Summary, Units
from lofty.gp.outliers import robust_spread

PARTICLES = 24
"""For up to `FEW_ROWS` rows. More rows cost more and leave less open, so they get fewer."""
CANDIDATES = 4
"""Draws from the prior for each particle, among which the first are chosen."""
GROWTH = 1.5
"""Of the likelihood's power, from one sweep to the next."""
CARRIED = 0.5
KEPT_SWEEPS = 4
FEW_ROWS = 24
MOST_ROWS = FIRST_VALUES + FIRST_DERIVATIVES
"""The hyperparameters are drawn on no more than these. Predictions use every row."""


@dataclass(frozen=True)
class Model:
    """One output's rows, features and prior."""

    rows: Observations
    features: Features
    summary: Summary
    units: tuple[Units, ...]
    """One for each transform, and factor on the derivatives, that is still in question."""
    chances: Array
    """Their prior probabilities."""
    prior: Prior

    @classmethod
    def of(cls, rows: Observations, sources: Sources, probes: Array) -> Self:
        """The `probes` are points all over the space."""
        summary = Summary.of(rows, sources, probes)
        transforms, chances = summary.transforms()
        features = make_features(sources, rows, summary.whole)
        units = tuple(map(summary.units, transforms))
        if not rows.is_value.all():
            units = tuple(
                replace(each, derivative_factor=factor) for factor in DERIVATIVE_FACTORS for each in units
            )
            chances = np.outer([*DERIVATIVE_FACTORS.values()], chances).ravel()
        return cls(rows, features, summary, units, chances, Prior(features, summary, rows))

    @cached_property
    def derivative_sizes(self) -> Array:
        """The root mean square of those by each input."""
        rows = self.rows[~self.rows.is_value]
        inputs = rows.x.shape[1]
        counts = np.maximum(np.bincount(rows.axis, minlength=inputs), 1)
        return np.sqrt(np.bincount(rows.axis, rows.derivative**2, inputs) / counts)

    def sampled_rows(self) -> Observations:
        """The rows on which the hyperparameters are drawn. One that mirrors another has more scatter.

        A table is often filled in by a symmetry that nobody declares. Taken as new evidence, its images
        would prove that the kernels, which know of no symmetry, have no part in the response.
        """
        rows = self.rows[:MOST_ROWS]
        size = self.summary.raw_difference() * robust_spread(rows.y)
        return replace(rows, scatter=np.hypot(rows.scatter, size * self._mirrored[1]))

    def with_images(self, particles: Particles) -> Particles:
        """The image of an outlier is one too, though its scatter in `sampled_rows` may have hidden that."""
        originals, likeness = self._mirrored
        outliers = particles.outliers.copy()
        for row in np.flatnonzero(likeness > 0.5):
            outliers[:, row] |= outliers[:, originals[row]]
        return replace(particles, outliers=outliers)

    @cached_property
    def _mirrored(self) -> tuple[Indices, Array]:
        return self.rows[:MOST_ROWS].mirrored()

    def problem(self, rows: Observations) -> Problem:
        return Problem(rows, self.features, self.units, self.derivative_sizes)

    def hyperparameters(self, particles: Particles) -> Hyperparameters:
        """To predict with: a source that is exact at the runs may still err elsewhere, as it states."""
        parameters = Parameters(self.prior, particles.z, particles.slabs)
        return replace(parameters.hyper, loads=parameters.loads)

    def process(self, particles: Particles) -> Process:
        """Conditioned on the rows that the particles have seen."""
        problem = self.problem(self.rows[: particles.outliers.shape[1]])
        noise = particles.outliers * problem.outlier_variances
        likelihood = Likelihood(problem, self.hyperparameters(particles), particles.choice, noise)
        return Process(
            self.features,
            self.units[0],
            likelihood.hyper,
            problem.rows,
            likelihood.weights,
            likelihood.whiteners,
            noise,
        )

    def settled(self, particles: Particles) -> tuple[Self, Particles]:
        """With one transform, at the particles' mean linearity. It is a logarithm only if all agree."""
        linearity = float(np.mean([self.units[at].transform.linearity for at in particles.choice]))
        units = self.summary.units(replace(self.units[0].transform, linearity=linearity))
        units = replace(
            units, derivative_factor=mode(self.units[at].derivative_factor for at in particles.choice)
        )
        return replace(self, units=(units,), chances=np.ones(1)), replace(
            particles, choice=0 * particles.choice
        )

    def from_prior(self, rng: np.random.Generator) -> tuple[Self, Particles]:
        particles = Sampler(self.prior, rng).from_prior(CANDIDATES * PARTICLES, self.chances)
        return self.settled(particles.seeing(min(len(self.rows), FEW_ROWS)))


def sample(model: Model, rng: np.random.Generator) -> tuple[Model, Particles]:
    """The likelihood is tempered in, from one row's worth of it to the whole."""
    problem = model.problem(model.sampled_rows())
    rows = len(problem.rows)
    # Derivatives settle less than values do, since they may be wrong.
    count = round(
        PARTICLES * min(FEW_ROWS / np.sqrt(rows * model.rows.is_value.sum().clip(1, rows)), 1) ** 0.5
    )
    powers = np.geomspace(1 / rows, 1, int(np.log(rows) / np.log(GROWTH)) + 2)
    sampler = Sampler(model.prior, rng)
    particles = sampler.from_prior(CANDIDATES * count, model.chances).seeing(rows)
    particles = sampler.flipped(problem, particles, powers[0])
    log_weights = np.zeros(len(particles))
    for power, rise in zip(powers, np.diff(powers, prepend=0), strict=True):
        log_weights = log_weights + rise * sampler.log_likelihood(problem, particles)
        # Part of each weight is carried on, so that an explanation which is slow to show its worth lives on.
        chosen = resampled(softmax((1 - CARRIED) * log_weights), count, rng)
        log_weights = CARRIED * log_weights[chosen]
        particles = sampler.move(problem, particles[chosen], model.chances, power, adapt=True)
    model, particles = model.settled(particles[resampled(softmax(log_weights), count, rng)])
    problem = model.problem(problem.rows)
    for _ in range(min(PARTICLES // count, KEPT_SWEEPS)):  # Fewer particles must each go further.
        particles = sampler.move(problem, particles, model.chances, adapt=True)
    sweeps = [particles := sampler.move(problem, particles, model.chances) for _ in range(KEPT_SWEEPS)]
    return model, model.with_images(Particles.joined(sweeps))


def resampled(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling."""
    return np.searchsorted(np.cumsum(weights)[:-1], (rng.random() + np.arange(count)) / count)
