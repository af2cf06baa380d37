"""Cross-validation on the expensive runs, and the verdict on the cheap ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.base import GaussianOutput, Predictor
from lofty.models.per_output import PerOutput

Refit = Callable[[Sequence[Runs]], Predictor]

MOST_FOLDS = 10
LEAST_RUNS = 3
"""With fewer expensive runs, cross-validation says nothing."""
CLEAR_RATIO = 1.25
"""Errors that are closer than this make no difference."""


class HeldOut(NamedTuple):
    """For each expensive row and output: the prediction and 95 % interval made without its run."""

    mean: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class Assessment:
    """How far one output can be trusted. Errors are RMSE over the standard deviation of the expensive runs."""

    error: float
    error_without_cheap: float
    rmse: float
    """The same as `error`, in the output's units."""
    correlation: float
    """Of the expensive runs with the model of the cheaper levels. Below 0, the signs are reversed."""
    verdict: str
    """The cheap data "helps", "makes no difference" or "misleads"; "unknown" without enough runs."""


def hold_out(model: Predictor, levels: Sequence[Runs], refit: Refit) -> HeldOut:
    """Leave out whole runs: each in turn where the model can do that in closed form, else in folds."""
    top = levels[-1]
    known = np.isfinite(top.y)
    held = _in_closed_form(model, top)
    if held is None:
        held = np.full((3, *top.y.shape), np.nan)
        folds = top.run % (MOST_FOLDS if len(top) < 1000 else 4)
        for out in (folds == fold for fold in np.unique(folds)):
            # An output that only this fold has cannot be learned without it: it gets a placeholder.
            orphaned = ~known[~out].any(0)
            if not orphaned.all():
                kept = top[~out]
                kept.y[0, orphaned] = 0.0
                fitted = refit([*levels[:-1], kept])
                held[:, out] = fitted.mean(top.x[out]), *fitted.interval(top.x[out], 0.95)
                held[:, out[:, None] & orphaned] = np.nan
    enough = [len(np.unique(top.run[rows])) >= LEAST_RUNS for rows in known.T]
    return HeldOut(*np.where(known & enough, held, np.nan))


def _in_closed_form(model: Predictor, top: Runs) -> Array | None:
    if not isinstance(model, PerOutput):
        return None
    held = np.full((3, *top.y.shape), np.nan)
    for column, single in enumerate(model.models):
        runs = top.output(column)
        if not isinstance(single, GaussianOutput) or (left_out := single.left_out(runs.run)) is None:
            return None
        mean, half = runs.y[:, 0] - left_out[0], 1.96 * np.sqrt(left_out[1])
        held[:, np.isfinite(top.y[:, column]), column] = mean, mean - half, mean + half
    return held


def scaled_error(y: Array, predicted: Array) -> float:
    """RMSE over the standard deviation of `y`, on the rows that have a prediction."""
    rows = np.isfinite(predicted + y)
    if not rows.any():
        return np.nan
    return float(np.sqrt(np.mean((predicted - y)[rows] ** 2)) / (y[rows].std() or 1.0))


def assess_output(runs: Runs, held_out: Array, held_out_alone: Array, cheap: Array) -> Assessment:
    """Judge one output by its held-out predictions with and without the cheap levels."""
    y = runs.y[:, 0]
    error, alone = scaled_error(y, held_out), scaled_error(y, held_out_alone)
    comparable = len(y) >= LEAST_RUNS and np.ptp(y) > 0 and np.ptp(cheap) > 0
    correlation = float(np.corrcoef(y, cheap)[0, 1]) if comparable else np.nan
    verdict = "unknown"
    if np.isfinite(error + alone):
        without, with_cheap = (
            np.bincount(runs.run, abs(held - y))[np.unique(runs.run)] for held in (held_out_alone, held_out)
        )
        # A gain that rests on one run is luck: it must stand out from the scatter between runs.
        gains = (without - with_cheap) / (without + with_cheap + 1e-6 * y.std() + 1e-300)
        consistent = abs(gains.mean()) > 2 * gains.std(ddof=1) / np.sqrt(len(gains))
        verdict = "makes no difference"
        if consistent and alone > CLEAR_RATIO * error and gains.mean() > 0:
            verdict = "helps"
        elif consistent and error > CLEAR_RATIO * alone and gains.mean() < 0:
            verdict = "misleads"
    return Assessment(error, alone, error * float(y.std()), correlation, verdict)
