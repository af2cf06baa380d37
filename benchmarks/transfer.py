"""What earlier campaigns and coarser meshes are worth, and what unrelated campaigns cost."""

import argparse
import time
import warnings

import generated
import numpy as np
import pandas as pd
from scipy.linalg import solve_banded
from scipy.optimize import brentq
from scipy.stats import gmean, qmc

import lofty
from lofty.aero.cases import mesh_family

FAMILIES = (generated.smooth, generated.power_laws, generated.nearly_linear, generated.products)
UNSEEN = 70_000
MESH_RUNS = (40, 14, 6)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def table(x, y, **more):
    return pd.DataFrame(x).add_prefix("x").assign(y=y, **more)


def unrelated(rng, inputs, like):
    """A campaign on other solvers, with the mean and spread of `like`, so that no size betrays it."""
    count = 0
    while count != inputs:
        count, cheap, expensive = generated.spoiled_pair(rng, FAMILIES[rng.integers(len(FAMILIES))])
    low, high = map(qmc.LatinHypercube(inputs, rng=rng).random, (100, 40))
    y = expensive(high)
    stretch = like.std() / y.std()
    return tuple(
        table(x, like.mean() + stretch * (values - y.mean())) for x, values in ((low, cheap(low)), (high, y))
    )


def campaign_scores(seed, runs):
    rng = np.random.default_rng(UNSEEN + seed)
    inputs, cheap, expensive = generated.spoiled_pair(rng, FAMILIES[seed % len(FAMILIES)])
    low, high, test = map(qmc.LatinHypercube(inputs, rng=rng).random, (100, runs, 300))
    levels = table(low, cheap(low)), table(high, expensive(high))
    truth = expensive(test)
    bounds = {f"x{at}": (0, 1) for at in range(inputs)}

    def scores(earlier):
        start = time.process_time()
        model = lofty.fit(*levels, outputs=["y"], bounds=bounds, earlier=earlier)
        seconds = time.process_time() - start
        mean, lower, upper = map(np.ravel, model.predict_with_interval(test))
        return np.array([rms(mean - truth), seconds]), np.mean((lower <= truth) & (truth <= upper))

    alone, _ = scores(None)
    helped, coverage = scores([unrelated(rng, inputs, truth) for _ in range(4)])
    return *(helped / alone), coverage


def campaigns(pairs):
    rows = []
    for runs in (6, 15):
        errors, times, coverage = np.transpose([campaign_scores(seed, runs) for seed in range(pairs)])
        rows.append([runs, gmean(errors), errors.max(), coverage.mean(), gmean(times), times.max()])
    columns = ["expensive runs", "error over none", "at worst", "coverage", "time over none", "at worst"]
    return pd.DataFrame(rows, columns=columns)


def decay(x, cells):
    """y' = b - a y from y(0) = 1, by Euler's explicit method: y(1)."""
    a = 0.5 + 2 * x[0]
    b = x[1] - 1
    return b / a + (1 - b / a) * ((1 - a / cells) ** cells if cells else np.exp(-a))


def boundary_value(left, middle, right, load, ends, cells):
    """The middle node of a three-point scheme."""
    bands = np.outer([right, middle, left], np.ones(cells - 1))
    loads = np.full(cells - 1, float(load))
    loads[[0, -1]] -= np.multiply([left, right], ends)
    return solve_banded((1, 1), bands, loads)[cells // 2 - 1]


def convection(x, cells):
    """Pe u' = u'' + s between u = 0 and u = 1, by upwind differences: u(1/2)."""
    peclet = 1 + 3 * x[0]
    source = 2 * x[1]
    if not cells:
        return source / peclet / 2 + (1 - source / peclet) / (1 + np.exp(peclet / 2))
    step = peclet / cells
    return boundary_value(-1 - step, 2 + step, -1, source / cells**2, (0, 1), cells)


def fin(x, cells):
    """u'' = m² u between u = 1 and u = b, by central differences: u(1/2)."""
    m = 1 + 4 * x[0]
    if not cells:
        return (1 + x[1]) / (2 * np.cosh(m / 2))
    return boundary_value(1, -2 - (m / cells) ** 2, 1, 0, (1, x[1]), cells)


def integral(x, cells):
    """Of exp(a t) cos(b t) from 0 to 1, by the trapezium rule."""
    rate = complex(2 * x[0], 1 + 3 * x[1])
    if not cells:
        return ((np.exp(rate) - 1) / rate).real
    return np.trapezoid(np.exp(rate * np.linspace(0, 1, cells + 1)).real, dx=1 / cells)


def mesh_scores(solver, meshes, seed):
    design = qmc.LatinHypercube(2, rng=seed).random
    points = {cells: design(count) for cells, count in zip(meshes, MESH_RUNS, strict=True)}
    runs = [table(x, [solver(row, cells) for row in x], h=1 / cells) for cells, x in points.items()]
    model = lofty.fit(*runs, outputs=["y"], bounds={"x0": (0, 1), "x1": (0, 1)}, mesh="h", seed=seed)
    test = design(200)
    truth, finest = (np.array([solver(row, cells) for row in test]) for cells in (0, meshes[-1]))
    mean, lower, upper = map(np.ravel, model.predict_with_interval(test))
    own = rms(finest - truth)
    covered = np.mean((lower <= truth) & (truth <= upper))
    return rms(mean - truth) / own, covered, rms(upper - lower) / own, model.assess()["y"].order


def closed_forms(seeds):
    rows = []
    for solver, order in ((decay, 1), (convection, 1), (fin, 2), (integral, 2)):
        for meshes in ((4, 8, 16), (8, 16, 32)):
            scores = np.mean([mesh_scores(solver, meshes, seed) for seed in range(seeds)], axis=0)
            rows.append([solver.__name__, meshes, order, *scores])
    scored = ["error over finest mesh's", "coverage", "width over it", "observed order"]
    return pd.DataFrame(rows, columns=["problem", "cells", "order", *scored])


def richardson(sizes, values, target):
    """From three meshes, coarsest first, with the order that they show. NaN unless they converge steadily."""
    first, second = np.diff(values)

    def mismatch(order):
        steps = np.diff(sizes**order)
        return first * steps[1] - second * steps[0]

    if not mismatch(0.01) * mismatch(30) < 0:
        return np.nan
    order = brentq(mismatch, 0.01, 30)
    return values[2] + second * (target**order - sizes[2] ** order) / np.diff(sizes**order)[1]


def finer_mesh(runs, inputs, outputs):
    """The three coarsest meshes in the column h predict the finest. Errors are RMS, at the shared points."""
    sizes = np.sort(runs["h"].unique())[::-1]
    model = lofty.fit(runs[runs["h"] >= sizes[2]], inputs=inputs, outputs=outputs, mesh="h")
    for output in outputs:
        values = runs.pivot_table(output, inputs, "h")[[*sizes[:3], sizes[-1]]].dropna()
        points = values.index.to_frame(index=False)
        mean, lower, upper = (y[output] for y in model.at_mesh(sizes[-1]).predict_with_interval(points))
        truth = values.to_numpy()[:, 3]
        classic = np.array([richardson(sizes[:3], row[:3], sizes[-1]) for row in values.to_numpy()])
        defined = np.isfinite(classic)
        yield {
            "output": output,
            "points": len(truth),
            "coverage": np.mean((lower <= truth) & (truth <= upper)),
            "lofty": rms(mean - truth),
            "third mesh": rms(values.to_numpy()[:, 2] - truth),
            "Richardson's points": defined.sum(),
            "lofty there": rms((mean - truth)[defined]),
            "Richardson": rms((classic - truth)[defined]),
            "observed order": model.assess()[output].order,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    su2 = pd.DataFrame(finer_mesh(mesh_family(), ["alpha", "u2"], ["CL", "CD", "CM"]))
    for results in (campaigns(arguments.pairs), closed_forms(arguments.seeds), su2):
        print(results.to_markdown(index=False, floatfmt=".3g"), end="\n\n")


if __name__ == "__main__":
    main()
