"""Run lofty on a `Design`, and score fronts."""

import warnings

import numpy as np
from scipy.stats import qmc

import lofty
from lofty.optimization.pareto import undominated


def study_of(design, seed, goal=True, low=None, **budget):
    """A finished study. `low` takes the place of the design's own cheap level."""
    inputs = [f"x{at}" for at in range(design.inputs)]
    outputs = [f"y{at}" for at in range(design.survey.shape[1])]
    aims = {"minimize": outputs[: design.objectives]}
    aims["subject_to"] = [f"{margin} >= 0" for margin in outputs[design.objectives :]]
    study = lofty.Study(dict.fromkeys(inputs, (0, 1)), outputs, seed=seed, **(aims if goal else {}))

    def solver(solve):
        return lambda point: dict(zip(outputs, solve(np.array([[*point.values()]]))[0], strict=True))

    with warnings.catch_warnings(action="ignore"):
        return study.run({"low": solver(low or design.low), "high": solver(design.high)}, **budget)


def expensive_points(study):
    table = study.table()
    return table.loc[table["level"] == "high", list(study.spec.space.names)].to_numpy()


def front_of(design, x):
    """The feasible points that no other beats, and their objectives."""
    y = design.high(x)
    feasible = np.flatnonzero((y[:, design.objectives :] >= 0).all(axis=1))
    kept = feasible[undominated(y[feasible, : design.objectives])]
    return x[kept], y[kept, : design.objectives]


def true_front(design):
    """By breeding the points of the front, in ever smaller steps."""
    rng = np.random.default_rng(0)
    x, y = front_of(design, qmc.Sobol(design.inputs, seed=0).random(4096))
    for step in np.geomspace(0.2, 0.005, 16):
        children = x[rng.integers(len(x), size=1000)] + step * rng.normal(size=(1000, design.inputs))
        x, y = front_of(design, np.vstack([rng.permutation(x)[:2000], children.clip(0, 1)]))
    return y


def hypervolume(y, reference):
    """Exactly, in slices along the last objective."""
    y = y[(y < reference).all(axis=1)]
    if y.shape[1] == 1:
        return reference[0] - y.min(initial=reference[0])
    y = y[y[:, -1].argsort()]
    depths = np.diff(np.r_[y[:, -1], reference[-1]])
    if y.shape[1] == 2:
        return depths @ (reference[0] - np.minimum.accumulate(y[:, 0]))
    return sum(depth * hypervolume(y[: at + 1, :-1], reference[:-1]) for at, depth in enumerate(depths))
