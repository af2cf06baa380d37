"""The data on which speed is measured. Every level is a pair of X, in the unit box, and Y."""

import numpy as np
from contest import unit_bounds
from scipy.special import expit
from scipy.stats import qmc

import lofty
from lofty.aero.cases import CASES
from lofty.space.space import Space


def drag(x, expensive, output=0):
    """A drag polar through stall: the first input is the angle, and the rest are shape."""
    rng = np.random.default_rng(output)
    camber, stall, friction = ((x[:, 1:] - 0.5) @ rng.normal(size=(x.shape[1] - 1, 3)) / x.shape[1] ** 0.5).T
    separated = expit(14 * (x[:, 0] - 0.8 - 0.2 * stall + 0.06 * expensive))
    lift = (x[:, 0] + 0.3 * camber) * (1 - 0.2 * separated) * (1 - 0.07 * expensive)
    return 0.1 * np.exp(friction * (1 + 0.3 * expensive)) + 0.4 * lift**2 + 0.3 * separated


def design(rows, inputs, angles=1):
    x = np.repeat(qmc.LatinHypercube(inputs, rng=rows).random(rows // angles), angles, axis=0)
    if angles > 1:
        x[:, 0] = np.tile(np.linspace(0, 1, angles), rows // angles)
    return x


def polars(cheap, expensive, inputs=8, outputs=1, angles=1):
    """Two levels of `drag`, with a cheap run at each expensive one, as SMT needs."""
    high = design(expensive, inputs, angles)
    low = np.vstack([high, design(cheap - expensive, inputs, angles)])
    return [
        (x, np.column_stack([drag(x, top, output) for output in range(outputs)]))
        for top, x in enumerate([low, high])
    ]


def recorded(name, output):
    """100 cheap and 15 expensive runs from one of the shipped tables, nested likewise."""
    case = CASES[name]
    high = case.pool[case.cheap_at(case.pool)[output].notna().to_numpy()][:15]
    low = case.cheap.merge(high[case.inputs], how="left", indicator=True)
    low = low.sort_values("_merge", ascending=False, kind="stable")[:100]
    unit = Space.from_bounds(case.bounds).to_unit
    return [(unit(table[case.inputs].to_numpy()), table[[output]].to_numpy()) for table in (low, high)]


PROBLEMS = {
    "polar, 2 inputs": lambda: polars(100, 15, 2),
    "airfoil CD, 6": lambda: recorded("airfoil", "CD"),
    "free transition CL, 6": lambda: recorded("airfoil-free", "CL"),
    "UAV CD, 7": lambda: recorded("uav", "CD"),
    "polar, 12": lambda: polars(100, 15, 12),
    "polar, 20": lambda: polars(100, 15, 20),
}


def fit_polars(cheap, expensive, inputs=8, outputs=1, angles=1):
    """A model of `polars`, whose inputs are x0, x1 and so on, and whose outputs are y0, y1 and so on."""
    names = [f"y{output}" for output in range(outputs)]
    levels = polars(cheap, expensive, inputs, outputs, angles)
    return lofty.fit(*levels, bounds=unit_bounds(inputs), outputs=names)


def fit_with_derivatives(cheap, expensive, inputs=4):
    low, (x, y) = polars(cheap, expensive, inputs)
    steps = 1e-6 * np.eye(inputs)
    slopes = {f"dy_dx{at}": (drag(x + h, True) - drag(x - h, True)) / 2e-6 for at, h in enumerate(steps)}
    tables = [dict(zip(unit_bounds(inputs), x.T, strict=True)) | {"y": y[:, 0]} for x, y in (low, (x, y))]
    return lofty.fit(tables[0], tables[1] | slopes, bounds=unit_bounds(inputs), outputs=["y"])


def fit_with_choices(cheap, expensive, inputs=4):
    names, tables = np.array(["a", "b", "c"]), []
    for top, (x, _) in enumerate(polars(cheap, expensive, inputs)):
        x[:, -1] = (3 * x[:, -1]).astype(int) / 2
        columns = dict(zip(unit_bounds(inputs), x.T, strict=True))
        tables.append(columns | {f"x{inputs - 1}": names[(2 * x[:, -1]).astype(int)], "y": drag(x, top)})
    bounds = unit_bounds(inputs) | {f"x{inputs - 1}": {"choices": list(names)}}
    return lofty.fit(*tables, bounds=bounds, outputs=["y"])


def fit_with_field(cheap, expensive, inputs=4):
    """A pressure at 200 points, with a suction peak that grows and a shock that moves."""
    chord, levels = np.linspace(0, 1, 200), []
    for top, (x, y) in enumerate(polars(cheap, expensive, inputs)):
        shock = np.tanh(20 * (chord - 0.3 - 0.3 * x[:, 1:2] - 0.03 * top))
        levels.append((x, {"Cp": lofty.Field(-y * np.exp(-5 * chord) + 0.2 * x[:, :1] * shock, chord)}))
    return lofty.fit(*levels, bounds=unit_bounds(inputs))


def run_study(cheap, expensive, path=None, costs=False, **goal):
    """A whole study in 4 inputs, with solvers that answer at once, and then its model."""

    def solver(top):
        return lambda point: {"y": drag(np.array([[*point.values()]]), top)[0]}

    study, solvers = (
        lofty.Study(unit_bounds(4), ["y"], path=path, **goal),
        {"low": solver(0), "high": solver(1)},
    )
    if costs:
        return study.run(solvers, costs={"low": 1, "high": 60}, budget=cheap + 60 * expensive).model
    return study.run(solvers, runs={"low": cheap, "high": expensive}).model
