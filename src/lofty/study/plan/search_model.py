"""The model that a search goes by: of the goal's outputs alone, with their wild values drawn in."""

from dataclasses import replace

import numpy as np

from lofty.acquisition.outlook import Squash
from lofty.arrays import Array, Indices
from lofty.data.runs import Dataset, Runs
from lofty.optimization.attained import misses_of
from lofty.optimization.pareto import undominated
from lofty.optimization.problem import Problem, spread
from lofty.surrogate.model import fit_dataset

LEAST_ROWS = 12
MOST_ROWS = 200
LONG_TAIL = 3.0
"""An output is a candidate if a run lies this many times further from the best runs than the median does."""
WIDTHS = np.array([np.inf, 1.0, 0.25])
"""Of the part that stays straight, in such medians."""
EVIDENCE = 0.05
"""By how much squashing must raise the mean log density of held-out runs."""


def for_goal(data: Dataset, problem: Problem) -> Dataset | None:
    """The goal's outputs, up to the dearest level that has them all. None if no level has."""
    if not {*problem.outputs} <= {*data.outputs}:
        return None
    data = data.only([*map(data.outputs.index, problem.outputs)])
    for count in range(len(data.levels), 0, -1):
        if np.isfinite(data.levels[count - 1].y).any(axis=0).all():
            return replace(data, levels=data.levels[:count], level_names=data.level_names[:count])
    return None


def squashed(data: Dataset, problem: Problem) -> tuple[Dataset, Squash]:
    """A stalled wing has twenty times the drag of the best, and would leave a model unsure everywhere.

    Each output is squashed if that predicts the runs of the level with most better, and above all the best.
    """
    count, guide = len(data.outputs), max(data.levels[::-1], key=lambda runs: np.isfinite(runs.y).sum())
    guide = guide[np.flatnonzero(np.isfinite(guide.y).all(axis=1))]
    guide = guide[:: len(guide) // MOST_ROWS + 1]
    if len(guide) < LEAST_ROWS:
        return data, Squash.none(count)
    best = guide.y[_best_rows(guide, problem)]
    centres, widths, shifts = (
        np.median(best, axis=0),
        np.full(count, np.inf),
        np.zeros((len(data.levels), count)),
    )
    for at, name in enumerate(data.outputs):
        gaps = abs(guide.y[:, at] - centres[at])
        odd = data.symmetry and name in data.symmetry.odd
        if not odd and 0 < LONG_TAIL * np.median(gaps) < gaps.max():
            tried = np.maximum(WIDTHS * np.median(gaps), np.ptp(best[:, at]) / 2)
            widths[at], shifts[:, at] = _best_width(data, guide, at, centres[at], tried)
    squashes = [Squash(centres + shift, widths) for shift in shifts]
    levels = tuple(map(_squashed_runs, data.levels, squashes))
    limits = tuple(limit for limit in data.limits if np.isinf(widths[data.outputs.index(limit[0])]))
    return replace(data, levels=levels, limits=limits), squashes[-1]


def _best_rows(runs: Runs, problem: Problem) -> Indices:
    """The best few, or the front, with each row standing for every flight condition."""
    x = np.where(np.isnan(runs.x), problem.space.from_unit(np.full(len(problem.space), 0.5)), runs.x)
    figures = problem.figures(*(np.repeat(part[:, None], problem.conditions, 1) for part in (x, runs.y)))
    figures /= spread(figures)
    misses = np.maximum(misses_of(problem, figures) - 0.1 * problem.equal, 0).sum(axis=1)
    feasible = np.flatnonzero(misses == 0)
    front = feasible[undominated(figures[feasible, : len(problem.costs)])]
    return np.union1d(front, np.lexsort([figures[:, 0], misses])[:3])


def _best_width(data: Dataset, guide: Runs, at: int, centre: float, widths: Array) -> tuple[float, Array]:
    """One of the widths; and by how much each level's values lie above the guide's, near the centre."""
    options, none = Squash(np.full(len(widths), centre), widths), np.zeros(len(data.levels))
    y = np.repeat(guide.y[:, [at]], len(widths), axis=1)
    names, runs = tuple(map(str, range(len(widths)))), Runs(guide.x, options(y), guide.run, guide.round)
    trial = fit_dataset(Dataset(data.space, names, ("guide",), (runs,)), "hk")
    mean, lower, upper = trial.held_out(quick=True)
    std = (upper - lower) / 4 + np.finfo(float).tiny
    # Student's t with four degrees of freedom, so that one run cannot decide.
    densities = -np.log(std * options.stretch(runs.y)) - 2.5 * np.log1p(((runs.y - mean) / std) ** 2 / 4)
    gaps = abs(y[:, 0] - centre)
    scores = np.average(densities, axis=0, weights=np.where(gaps <= np.median(gaps), 3, 1))
    scores = np.nan_to_num(scores) - EVIDENCE * np.isfinite(widths)
    if (best := int(scores.argmax())) == 0:
        return np.inf, none
    shifts = none.copy()
    for level, others in enumerate(runs.output(at) for runs in data.levels):
        if len(others):
            x = np.where(np.isnan(others.x), data.space.from_unit(np.full(len(data.space), 0.5)), others.x)
            guessed = options.inverse(trial.mean_at(x))[:, best]
            near = np.argsort(abs(guessed - centre))[: max(len(others) // 2, 1)]
            shifts[level] = np.median((others.y[:, 0] - guessed)[near])
    # Levels that are this far apart are in other units, or unrelated.
    return (float(widths[best]), shifts) if abs(shifts).max() < gaps.max() else (np.inf, none)


def _squashed_runs(runs: Runs, squash: Squash) -> Runs:
    y = squash(runs.y)
    stretch = squash.stretch(y)
    scatter = None if runs.scatter is None else runs.scatter / stretch
    return replace(
        runs, y=y, scatter=scatter, slopes=None if runs.slopes is None else runs.slopes / stretch[..., None]
    )
