"""Predict each expensive run from the others."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.discrepancy.inference import Model, resampled
from lofty.discrepancy.parameters import Prior
from lofty.discrepancy.process import Process
from lofty.discrepancy.response import Response
from lofty.discrepancy.sampler import HIDDEN, Particles, Sampler, likelihood_of
from lofty.discrepancy.units import Summary
from lofty.gp.belief import quantile
from lofty.gp.cokriging import Cokriging
from lofty.gp.left_out import leave_out

FEW_ROWS = 45
"""Among more, one run hardly moves the hyperparameters, and they are kept."""
MOST_FOLDS = 15
PARTICLES, SWEEPS = 6, 6
"""For each fold."""


def left_out(response: Response, runs: Runs, rng: np.random.Generator, quick: bool) -> Array | None:
    """(3, rows): the mean and the 95 % interval. None if the process is sparse."""
    process = response.process
    x = np.nan_to_num(runs.x, nan=0.5)
    if isinstance(process, Cokriging):
        kriging = process.levels[-1].kriging
        if not kriging.exact:
            return None
        centres = kriging.centres[:, : x.shape[1]]
        images = np.vstack([x, response.mirror(x)]) if response.mirror else x
        errors, variances = kriging.left_out(runs.run[KDTree(images).query(centres)[1] % len(x)])
        own = KDTree(centres).query(x)[1]
        mean = (process.at(centres).means[0] + kriging.residuals() - errors)[own]
    else:
        rows = process.centres
        own = nearest(runs, np.column_stack([rows.x, rows.y])[rows.is_value])
        if (own < 0).any() or not process.exact:
            return None
        # A run on another mesh that is not among those given stays in, unless it is of the same point.
        distances, closest = KDTree(x).query(rows.x)
        labels = np.where(distances < 1e-9, runs.run[closest], runs.run.max() + 1 + np.arange(len(rows)))
        assert response.particles is not None
        if quick or len(rows) > FEW_ROWS:
            errors, variances = _with_the_same_draws(process, response.weights, labels)
        else:
            errors, variances = _with_new_draws(process, response.particles, response.weights, labels, rng)
        own = np.flatnonzero(rows.is_value)[own]
        mean = (response.units.latent(rows.y)[0] - errors)[own]
    half = quantile(0.95) * np.sqrt(variances[own])
    return response.units.restore(np.array([mean, mean - half, mean + half]))


def nearest(runs: Runs, known: Array) -> Indices:
    """For each row of one output, the place of the same point and value among `known`, or else -1."""
    if not len(known):
        return np.full(len(runs), -1)
    scale = np.r_[np.ones(runs.x.shape[1]), abs(known[:, -1]).max() or 1.0]
    distances, places = KDTree(known / scale).query(
        np.hstack([np.nan_to_num(runs.x, nan=0.5), runs.y]) / scale
    )
    return np.where(distances < 1e-11, places, -1)


def _with_the_same_draws(process: Process, weights: Array, labels: Indices) -> tuple[Array, Array]:
    """In closed form. It is a little optimistic, since the hyperparameters have seen every run."""
    errors, variances = leave_out(process.whiteners, process.weights, labels)
    return _mixed(errors, np.maximum(variances - process.outlier_noise, 0), weights[:, None])


def _with_new_draws(
    process: Process, particles: Particles, weights: Array, labels: Indices, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each fold's particles start from the posterior, and move on without the fold's rows."""
    rows = process.centres
    summary = Summary.of(rows, process.features.sources, rows.x)
    prior = Prior(process.features, summary, rows)
    model = Model(rows, process.features, summary, (process.units,), np.ones(1), prior)
    problem = model.problem(rows)
    sampled = model.problem(model.sampled_rows())
    folds = np.unique(labels, return_inverse=True)[1] % min(MOST_FOLDS, 6 + 150 // len(rows))
    count = folds.max() + 1
    hidden = np.repeat(folds == np.arange(count)[:, None], PARTICLES, axis=0)
    particles = particles[rng.permutation(resampled(weights, len(hidden), rng))].seeing(len(rows))
    particles = replace(particles, outliers=particles.outliers & ~hidden)
    sampler = Sampler(model.prior, rng)
    own = PARTICLES * folds + np.arange(PARTICLES)[:, None], np.arange(len(rows))
    errors, variances = [], []
    for sweep in range(SWEEPS):
        particles = sampler.move(sampled, particles, model.chances, adapt=True, hidden=hidden)
        if sweep >= SWEEPS // 2:
            # A hidden row has so much noise that its weight is its error over that noise.
            seen = replace(particles, outliers=model.with_images(particles).outliers & ~hidden)
            likelihood = likelihood_of(model.prior, problem, seen, hidden)[0]
            errors.append(HIDDEN * likelihood.weights[own])
            variances.append(HIDDEN - HIDDEN**2 * likelihood.precision.diagonal(0, 1, 2)[own])
    draws = len(errors) * PARTICLES
    return _mixed(np.vstack(errors), np.maximum(np.vstack(variances), 0), np.full((draws, 1), 1 / draws))


def _mixed(errors: Array, variances: Array, weights: Array) -> tuple[Array, Array]:
    """At each row, the surer draws have more say in the mean."""
    error = (weights * errors).sum(0)
    error = np.average(errors, axis=0, weights=weights / (variances + (errors - error) ** 2 + 1e-12))
    return error, (weights * (variances + (errors - error) ** 2)).sum(0)
