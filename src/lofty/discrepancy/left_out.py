"""Predict each expensive run from the others."""

from dataclasses import replace

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.discrepancy.fitting import FEW_ROWS, STAGES, Fit, logged
from lofty.discrepancy.prior import learnt_prior
from lofty.discrepancy.sampler import HIDDEN
from lofty.discrepancy.transfer import Transfer
from lofty.gp.belief import quantile
from lofty.gp.left_out import leave_out

LEAST_RUNS_TO_CALIBRATE, LEAST_FACTOR = 20, 0.25
GROUPS = 6
"""Of rows, by their variance. Each gets a factor of its own."""
MOST_FOLDS = 15
PARTICLES, TRIES, ROUNDS = 12, 3, 6
"""For each fold."""


def refit_without_each(model: Transfer, runs: Runs, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each value's error and variance, with the hyperparameters found anew without its run.

    With many rows, one run hardly moves them, and they are kept.
    """
    if len(model.rows) > FEW_ROWS:
        return keep_hyperparameters(model, runs.run)
    fit = Fit(runs if model.ceiling is None else logged(runs), model.source, learnt_prior())
    folds = np.unique(fit.rows.run, return_inverse=True)[1] % min(MOST_FOLDS, 10 + 200 // len(fit.rows))
    hidden = folds == np.arange(folds.max() + 1)[:, None]
    sampler, values = fit.sampler(hidden), fit.rows.values
    particles, chances = sampler.from_prior(PARTICLES, TRIES, ROUNDS, rng)
    likelihood, chances = sampler.likelihood(particles), chances[folds[:values]].T
    # A hidden row has so much noise that its weight is its error over that noise.
    own = folds[:values] * len(chances) + np.arange(len(chances))[:, None], np.arange(values)
    errors = HIDDEN * likelihood.weights[own]
    variances = HIDDEN - HIDDEN**2 * likelihood.precision.diagonal(0, 1, 2)[own]
    return _mixed(errors, np.maximum(variances, 0), chances, model)


def keep_hyperparameters(model: Transfer, run: Indices) -> tuple[Array, Array]:
    """In closed form. It is a little optimistic, since the hyperparameters have seen every run."""
    values, every = model.rows.values, np.r_[run, run[model.rows.base]]
    errors, variances = leave_out(model.likelihood.whiteners, model.likelihood.weights, every)
    variances = np.maximum(variances - model.extra_noise, 0)
    return _mixed(errors[:, :values], variances[:, :values], model.chances[:, None], model)


def calibrated(model: Transfer, run: Indices) -> Transfer:
    """Many rows leave few draws, but they can say for themselves how wide the intervals must be."""
    if model.rows.values <= STAGES[1][0] or len(np.unique(run)) < LEAST_RUNS_TO_CALIBRATE:
        return model
    errors, variances = keep_hyperparameters(replace(model, ceiling=None).knowing(model.likelihood), run)
    logs, ratios = np.log(variances[~model.wild]), (errors**2 / variances)[~model.wild]
    groups = np.array_split(np.argsort(logs), GROUPS)
    places = np.array([np.median(logs[group]) for group in groups]) + 1e-6 * np.arange(GROUPS)
    factors = np.array([np.quantile(ratios[group], 0.9) for group in groups]) / quantile(0.9) ** 2
    calibration = np.array([places, np.log(np.maximum(factors, LEAST_FACTOR))])
    return replace(model, calibration=calibration).knowing(model.likelihood)


def _mixed(errors: Array, variances: Array, chances: Array, model: Transfer) -> tuple[Array, Array]:
    """The surer draws have more say in the mean, as in the model itself."""
    error = (chances * errors).sum(0)
    error = np.average(errors, axis=0, weights=chances / (variances + (errors - error) ** 2 + 1e-12))
    variance, frame = (chances * (variances + (errors - error) ** 2)).sum(0), model.frame
    observed = frame.middle + frame.spread * model.rows.y[: len(error)]
    predicted, slope = model.restored(observed - frame.spread * error)
    return model.restored(observed)[0] - predicted, variance * (frame.spread * slope) ** 2
