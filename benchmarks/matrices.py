"""Whether the error bars hold on test matrices. None of these tasks had a say in the model or its prior."""

import warnings
from itertools import product

import aerosandbox as asb
import numpy as np
import pandas as pd
from scipy.stats import gmean, qmc

import lofty

SEEDS = 8


def flapped(x, network, reynolds, output):
    """A Clark Y by angle of attack, flap angle and Mach number."""
    section = asb.Airfoil("clarky").to_kulfan_airfoil()
    flap = asb.ControlSurface(deflection=20 * x[:, 1], hinge_point=0.75)
    values = section.get_aero_from_neuralfoil(
        -4 + 15 * x[:, 0], reynolds, 0.1 + 0.4 * x[:, 2], model_size=network, control_surfaces=[flap]
    )
    return values[output]


def section(output):
    return lambda x: flapped(x, "xsmall", 3e5, output), lambda x: flapped(x, "xxlarge", 3e6, output)


def thrust(x, losses):
    """A propeller by advance ratio, pitch and solidity."""
    advance, pitch, solidity = 0.2 + 0.7 * x[:, 0], 0.7 + 0.5 * x[:, 1], 0.06 + 0.08 * x[:, 2]
    incidence = np.arctan(pitch / 2.36) - np.arctan(advance / 2.36)
    incidence = np.tanh(incidence * 4) / 4 if losses else incidence
    return 9 * solidity * incidence / (1 + losses * 3 * solidity / (advance + 0.3))


def roll(x, separation):
    """Rolling moment by angle of attack, sideslip and aileron."""
    alpha, beta, aileron = 16 * x[:, 0], 24 * x[:, 1] - 12, 40 * x[:, 2] - 20
    lost = separation * (alpha / 16) ** 3
    return -beta * (0.001 + 7e-5 * alpha * (1 - lost)) + 0.03 * np.tanh(aileron / (25 - 8 * separation)) * (
        1 - lost / 2
    )


def deflection(x, shear):
    """A cantilever by length, depth, width and load."""
    length, depth, width, load = (1 + x * [1, 0.8, 0.6, 0.5]).T
    return (
        load * length**3 / (width * depth**3) * (1 + shear * 0.25 * (depth / length) ** 2)
        + shear * 0.1 * load * length
    )


def pair(solver):
    return lambda x: solver(x, 0), lambda x: solver(x, 1)


def grid(*settings):
    return np.array([*product(*settings)], dtype=float)


def cross(centre):
    return np.vstack([np.where(axis, np.linspace(0, 1, 5)[:, None], centre) for axis in np.eye(len(centre))])


TASKS = {
    "Lift, polars at two flap settings": (*section("CL"), grid(np.linspace(0, 1, 8), [0, 1], [0.25])),
    "Drag, a 3 x 3 x 2 grid": (*section("CD"), grid([0, 0.5, 1], [0, 0.5, 1], [0, 1])),
    "Moment, one factor at a time": (*section("CM"), cross([0.3, 0, 0.25])),
    "Thrust, the corners": (*pair(thrust), grid([0, 1], [0, 1], [0, 1])),
    "Roll, with no sideslip": (*pair(roll), grid([0, 0.33, 0.67, 1], [0.5], [0, 0.5, 1])),
    "Deflection, a half factorial": (*pair(deflection), grid(*4 * [[0, 1]])[[0, 3, 5, 6, 9, 10, 12, 15]]),
}


def score(cheap, expensive, x, seed):
    low, test = map(qmc.LatinHypercube(x.shape[1], rng=seed).random, (100, 400))
    bounds, y = {f"x{at}": (0, 1) for at in range(x.shape[1])}, expensive(test)
    model = lofty.fit((low, cheap(low)), (x, expensive(x)), bounds=bounds, seed=seed)
    (lower, upper), rmse = model.interval(test), np.sqrt(np.mean((model.predict(test)[:, 0] - y) ** 2))
    return {
        "error": rmse / y.std(),
        "cheap solver alone": np.sqrt(np.mean((cheap(test) - y) ** 2)) / y.std(),
        "true over stated error": rmse / model.assess()["y"].rmse,
        "coverage": np.mean((lower[:, 0] <= y) & (y <= upper[:, 0])),
    }


def main():
    warnings.simplefilter("ignore")
    rows = pd.DataFrame(
        {"task": name} | score(*task, seed) for name, task in TASKS.items() for seed in range(SEEDS)
    )
    means = dict.fromkeys(rows.columns[1:], gmean) | {"coverage": "mean"}
    print(rows.groupby("task", sort=False).agg(means).to_markdown(floatfmt=".2g"))


if __name__ == "__main__":
    main()
