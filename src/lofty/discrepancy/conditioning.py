"""From draws of the hyperparameters, which have seen a few hundred rows at most, to the whole process."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lofty.arrays import Array, Mask
from lofty.discrepancy.inference import Model
from lofty.discrepancy.likelihood import Likelihood, rounding_noise
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.process import Cross, Process, Unconditioned
from lofty.discrepancy.sampler import Particles
from lofty.gp import outliers
from lofty.gp.cokriging import derivative_factors
from lofty.gp.kriging import MOST_CENTRES
from lofty.gp.sparse import Block, condition_sparsely

BLOCK = 400


def find_outliers(model: Model, particles: Particles, weights: Array) -> Mask:
    """The rows that most draws take for outliers. Those that the sampler has not seen, it predicts."""
    found = [weights @ particles.outliers > 0.5]
    if len(rest := model.rows[len(found[0]) :]):
        process = model.process(particles[np.array([weights.argmax()])])
        for rows in _blocks(rest):
            at = process.at(rows.points, None, rows.cell_sizes)
            latent = process.units.latent(rows.y)[0]
            errors = latent - rows.observed(at.means)[0]
            variances = (np.maximum(at.paired(at), 0) + at.noise)[0] @ rows.averaging.T
            variances += (process.units.latent(rows.y)[1] * rows.scatter) ** 2
            found.append(rows.is_value & (outliers.log_odds(errors, variances, latent - errors) > 0))
    return np.concatenate(found)


def condition(model: Model, particles: Particles, outlying: Mask) -> Process:
    """Exact on up to `MOST_CENTRES` points, and sparse on more."""
    rows = model.rows
    seen = particles.outliers.shape[1]
    particles = replace(
        particles, outliers=np.hstack([particles.outliers, np.tile(outlying[seen:], (len(particles), 1))])
    )
    centres = rows[: MOST_CENTRES // (2 if rows.mirror else 1)]
    if len(centres) == len(rows):
        return model.process(particles)
    each = [_sparse(model, particles[at : at + 1], centres) for at in range(len(particles))]
    weights, whiteners = map(np.array, zip(*each, strict=True))
    return Process(
        model.features,
        model.units[0],
        model.hyperparameters(particles),
        centres,
        weights,
        whiteners,
        weights[:, :0],
    )


def derivative_factors_of(model: Model, process: Process, weights: Array) -> Array:
    """By input: NaN, or the factor that would bring derivatives which the draws distrust into line."""
    rows = model.rows[~model.rows.is_value][:BLOCK]
    if not len(rows):
        return np.full(rows.x.shape[1], np.nan)
    expected = (
        rows.observed(weights @ process.at(rows.points, None, rows.cell_sizes).means)
        / process.units.latent(rows.y)[1]
    )
    shares = weights @ process.hyper.derivative_errors + (process.units.derivative_factor != 1)
    errors = shares * model.derivative_sizes
    return derivative_factors(rows.derivative, expected, rows.axis, errors)


def _sparse(model: Model, particle: Particles, centres: Observations) -> tuple[Array, Array]:
    hyper = model.hyperparameters(particle)
    at_centres = Unconditioned(
        model.features, model.units[0], hyper, centres.points, None, centres.cell_sizes
    )

    def block(rows: Observations, outlying: Mask) -> Block:
        problem = model.problem(rows)
        own = Likelihood(problem, hyper, particle.choice, outlying * problem.outlier_variances)
        cross = Cross(
            at_centres,
            Unconditioned(model.features, model.units[0], hyper, rows.points, None, rows.cell_sizes),
        ).covariance()[0]
        return Block(
            centres.observed(rows.observed(cross).T),
            own.covariance[0].diagonal(),
            own.noise[0],
            own.residuals[0],
        )

    between = Cross(at_centres, at_centres).covariance()
    gram = centres.observed_covariance(between[0]) + np.diag(rounding_noise(centres, between)[0])
    outlying = np.split(particle.outliers[0], range(BLOCK, len(model.rows), BLOCK))
    return condition_sparsely(gram, map(block, _blocks(model.rows), outlying))


def _blocks(rows: Observations) -> Iterator[Observations]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))
