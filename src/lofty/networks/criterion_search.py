"""The optional grid search for the weights of Eq. 11, and the fits that go with the criterion's samplers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.gp.predictor import Predictor
from lofty.networks.criterion import ScoredPool
from lofty.networks.model import NetworkModel
from lofty.networks.options import CriterionWeights, NetworkOptions
from lofty.networks.transfer import corrected, fit_transferred

GRID = tuple(CriterionWeights(a, b, round(1 - a - b, 1)) for a, b in product((0.2, 0.3, 0.5), repeat=2))
FOLDS = 3
LEAST_RUNS = 6


def fit_active(
    levels: Sequence[Runs], options: NetworkOptions, seed: int, previous: Predictor | None
) -> NetworkModel:
    """The transferred network, with the weights by which its next runs are to be chosen."""
    model = fit_transferred(levels, options, seed, previous)
    if not options.search_criterion or len(np.unique(levels[-1].run)) < LEAST_RUNS:
        return model
    choices = (options.criterion, *GRID)  # The user's own weights win a tie.
    return replace(
        model, criterion=choices[int(weight_errors(levels, choices, options, seed, model).argmin())]
    )


def fit_active_kriging(
    levels: Sequence[Runs], options: NetworkOptions, seed: int, previous: Predictor | None
) -> NetworkModel:
    return corrected(fit_active(levels, options, seed, previous), levels[-1])


def weight_errors(
    levels: Sequence[Runs],
    choices: Sequence[CriterionWeights],
    options: NetworkOptions,
    seed: int,
    full: NetworkModel,
) -> Array:
    """The cross-validated squared error of each choice of weights.

    A third of the expensive runs is held out. A network learns from a third of the rest; the weights pick
    half of what then remains; and the network, retrained with those, predicts the runs held out.
    """
    *cheap, top = levels
    runs = np.random.default_rng(seed).permutation(np.unique(top.run))
    units = np.array([evidence.unit for evidence in full.evidence])
    errors = np.zeros(len(choices))
    for fold in range(FOLDS):
        held = top[np.isin(top.run, runs[fold::FOLDS])]
        rest = np.delete(runs, slice(fold, None, FOLDS))
        first, offered = np.split(rest, [max(len(rest) // 3, 2)])

        def refit(picked: Indices, previous: NetworkModel, first: Indices = first) -> NetworkModel:
            rounds = replace(top, round=np.isin(top.run, picked).astype(int))
            return fit_transferred(
                [*cheap, rounds[np.isin(top.run, [*first, *picked])]], options, seed, previous
            )

        if not np.isfinite(top.y[np.isin(top.run, first)]).any(axis=0).all():
            continue
        start = refit(offered[:0], full)
        done = _centres(top, first)
        free = np.ones(top.x.shape[1], dtype=bool)
        pool = ScoredPool.of(start, _centres(top, offered), done, ~free, options.passes, seed)
        picks = [tuple(sorted(pool.best(len(offered) // 2, done, free, weights))) for weights in choices]
        misses = {rows: refit(offered[list(rows)], start).mean(held.x) - held.y for rows in set(picks)}
        errors += [np.nansum((misses[rows] / units) ** 2) for rows in picks]
    return errors


def _centres(top: Runs, runs: Indices) -> Array:
    """One point for each run, be it a single row or a sweep."""
    return np.nan_to_num([top.x[top.run == run].mean(axis=0) for run in runs], nan=0.5)
