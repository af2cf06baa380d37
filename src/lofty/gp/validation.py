"""How far each output can be trusted, and the verdict on the cheap runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.gp.kriging import fit_kriging

LEAST_RUNS = 3
"""With fewer expensive runs, nothing can be said of the error."""
NEGLIGIBLE = 0.005
"""Errors that differ by less than this share of the output's spread make no difference."""
CLEAR_RATIO = 1.25
"""Errors that are closer than this ratio make none either."""
LEAST_CORRELATION = 0.5
"""A modest gain from a cheap level that follows the expensive runs less well than this is taken for luck."""
HUGE_RATIO = 2.0
"""A gain this large counts even if it comes from a few runs."""


class HeldOut(NamedTuple):
    """For each expensive row and output: the prediction and 95 % interval made without its run."""

    mean: Array
    lower: Array
    upper: Array


@dataclass(frozen=True)
class Assessment:
    """How far one output can be trusted. Errors are RMSE over the expensive runs' standard deviation."""

    error: float
    """To expect over the whole box."""
    rmse: float
    """The same as `error`, in the output's units."""
    cross_validated: float
    """Of the expensive runs, each predicted without itself. It cannot know of places where none lies."""
    error_without_cheap: float
    """The same as `cross_validated`, for a model of the expensive runs alone."""
    correlation: float
    """Of the expensive runs with the cheap level that follows them best. Below 0, the signs are reversed."""
    verdict: str
    """The cheap data "helps", "makes no difference" or "misleads"; "unknown" without enough runs."""
    error_without: Mapping[str, float] = field(default_factory=dict)
    """For each cheap level: the same as `cross_validated`, for a model that has all the others."""
    campaigns: Mapping[str, float] = field(default_factory=dict)
    """For each earlier campaign that has this output: the share of the result that it gives, from 0 to 1."""
    order: float = np.nan
    """The observed order of convergence, for a model of meshes."""


def scaled_error(y: Array, predicted: Array) -> float:
    """RMSE over the standard deviation of `y`, on the rows that have a prediction."""
    rows = np.isfinite(predicted + y)
    if not rows.any():
        return np.nan
    return float(np.sqrt(np.mean((predicted - y)[rows] ** 2)) / (y[rows].std() or 1.0))


def assess_output(
    cheap: Mapping[str, Runs],
    runs: Runs,
    helped: Array,
    alone: Array,
    lacking: Mapping[str, Array],
    error: float,
    rmse: float,
) -> Assessment:
    """Judge one output by its held-out predictions: with all cheap levels, none, and `lacking` each."""
    y = runs.y[:, 0]
    held, without = scaled_error(y, helped), scaled_error(y, alone)
    below = {name: level for name, level in cheap.items() if len(level)}
    if not below or np.isnan(held + without):
        return Assessment(error, rmse, held, np.nan, np.nan, "unknown")
    misses, misses_alone = (
        np.bincount(runs.run, abs(each - y))[np.unique(runs.run)] for each in (helped, alone)
    )
    correlation = max((_correlation(level, runs) for level in below.values()), key=abs)
    spread = y.std() or 1.0
    verdict = judge_cheap(held, without, misses / spread, misses_alone / spread, correlation)
    each = {name: scaled_error(y, lacking[name]) for name in below}
    return Assessment(error, rmse, held, without, correlation, verdict, each)


def judge_cheap(held: float, without: float, misses: Array, misses_alone: Array, correlation: float) -> str:
    """From the held-out errors with the cheap levels and without, in all and of each run, over the spread."""
    gains = (misses_alone - misses) / (misses_alone + misses + 1e-6)
    # A gain that rests on one run may be luck: it must stand out from the scatter between runs.
    sureness = gains.mean() * np.sqrt(len(gains)) / (gains.std(ddof=1) + 1e-9)
    clear = without > CLEAR_RATIO * held and sureness > 2 and abs(correlation) > LEAST_CORRELATION
    if without > held + NEGLIGIBLE and (clear or without > HUGE_RATIO * held):
        return "helps"
    if held > max(CLEAR_RATIO * without, without + NEGLIGIBLE) and sureness < -2:
        return "misleads"
    return "makes no difference"


def _correlation(cheap: Runs, expensive: Runs) -> float:
    """Through a quick kriging of the cheap level, which need share no points with the expensive one."""
    order = np.lexsort(np.nan_to_num(cheap.x).T)
    cheap = cheap[np.random.default_rng(0).permutation(order)[:300]]
    values = fit_kriging(cheap.x, cheap.y[:, 0]).mean(np.nan_to_num(expensive.x, nan=0.5))
    return (
        float(np.corrcoef(values, expensive.y[:, 0])[0, 1])
        if np.ptp(cheap.y) and np.ptp(values) and np.ptp(expensive.y)
        else 0.0
    )
