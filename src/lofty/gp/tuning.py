"""Find kriging's most probable hyperparameters."""

import numpy as np

from lofty.arrays import Array
from lofty.gp.likelihood import Likelihood, Observations, Settings, prior

STARTS = ((0, -3, -5, 0), (1, -14, -9, 1.2))
"""Logs of the smooth part's, the rough part's and the noise's variance, and of a factor on the rates.
From the first alone, the rough part often takes over a response that is smooth."""
TRIAL_STEPS = 7
MOST_BEND = 6.0


def tune(data: Observations, bend_output: bool, start: Array | None, steps: int) -> tuple[Likelihood, float]:
    """The best fit, and the number of hyperparameters that the data really set."""
    centre, precision = prior(data.x.shape[1], bend_output)
    if start is None:
        starts = (Likelihood(data, _guess(centre, *guess)) for guess in STARTS)
        trials = [_descend(first, centre, precision, TRIAL_STEPS) for first in starts]
        leader = min(trials, key=lambda trial: trial[2])[0]
    else:
        leader = Likelihood(data, start)
    fit, curvature, _ = _descend(leader, centre, precision, steps)
    return fit, float(len(centre) - np.trace(np.linalg.solve(curvature, precision)))


def without_output_warp(fit: Likelihood, steps: int) -> tuple[Likelihood, float]:
    vector = fit.vector.copy()
    Settings.of(vector).output_bend[:] = 0
    return tune(fit.data, False, vector, steps)


def _guess(centre: Array, smooth: float, rough: float, noise: float, shorter: float) -> Array:
    vector = centre.copy()
    settings = Settings.of(vector)
    settings.log_variances[:], settings.log_noise[:] = (smooth, rough), noise
    settings.log_rates[:] += shorter
    return vector


def _descend(fit: Likelihood, centre: Array, precision: Array, steps: int) -> tuple[Likelihood, Array, float]:
    """Levenberg-Marquardt. On the average information it takes a dozen steps where L-BFGS takes a hundred."""

    def loss(trial: Likelihood) -> float:
        return float(trial.loss + 0.5 * (trial.vector - centre) @ precision @ (trial.vector - centre))

    damping, bends = 1.0, slice(3, 4 + fit.data.x.shape[1])
    for _ in range(steps):
        gradient, curvature = fit.derivatives()
        gradient, curvature = gradient + precision @ (fit.vector - centre), curvature + precision
        for _ in range(8):
            step = -np.linalg.solve(curvature + damping * np.eye(len(centre)), gradient)
            vector = fit.vector + step.clip(-3, 3)
            vector[bends] = vector[bends].clip(-MOST_BEND, MOST_BEND)
            trial = Likelihood(fit.data, vector)
            if (gain := loss(fit) - loss(trial)) > 0:
                break
            damping = 4 * damping + 0.5
        else:
            break
        promised = -step @ (gradient + 0.5 * curvature @ step)
        fit, damping = (
            trial,
            damping * (0.3 if gain > 0.6 * promised else 1 if gain > 0.25 * promised else 2.5),
        )
        if gain < 5e-4 * max(len(fit.weights), 100):
            break
    return fit, curvature, loss(fit)
