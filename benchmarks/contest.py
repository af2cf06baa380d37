"""Fit lofty to a `Problem`, and score any model on it."""

import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import qmc

import lofty

LEAST_ERROR = 1e-3
"""Below this, a difference between two models is of no use to anyone."""


def unit_bounds(inputs):
    return {f"x{index}": (0, 1) for index in range(inputs)}


def fit_to(levels, seed=0):
    return lofty.fit(*levels, bounds=unit_bounds(levels[0][0].shape[1]), seed=seed)


def choose_and_fit(problem, seed):
    """The model, and the rows of the pool that a study chose for it: five, then two at a time."""
    study, rows = lofty.Study(unit_bounds(problem.pool_x.shape[1]), ["y"], seed=seed), []
    study.tell(problem.cheap_x, problem.cheap_y, level="low")
    while len(rows) < problem.budget:
        count = min(2 if rows else 5, problem.budget - len(rows))
        x = study.ask(count, candidates=np.delete(problem.pool_x, rows, axis=0))
        new = cdist(x, problem.pool_x).argmin(1).tolist()
        if problem.pool_cheap is not None:
            study.tell(x, problem.pool_cheap[new], level="low")
        study.tell(x, problem.pool_y[new])
        rows += new
    return study.model, rows


def spread_rows(problem, seed):
    design = qmc.LatinHypercube(problem.pool_x.shape[1], optimization="random-cd", rng=seed).random(
        problem.budget
    )
    return linear_sum_assignment(cdist(design, problem.pool_x, "sqeuclidean"))[1]


def score(model, problem):
    """RMSE over the test set's standard deviation, and the coverage of the 95 % intervals."""
    with warnings.catch_warnings(action="ignore"):
        mean, lower, upper = map(np.ravel, (model.predict(problem.test_x), *model.interval(problem.test_x)))
    y = problem.test_y
    return max(np.sqrt(np.mean((mean - y) ** 2)) / y.std(), LEAST_ERROR), np.mean((lower <= y) & (y <= upper))
