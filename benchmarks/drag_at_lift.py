"""A live search for the least drag at two lifts: NeuralFoil, and 10 XFOIL polars. It needs both.

Its answer is checked by XFOIL at those lifts, as is the best of a grid of 100 sections by NeuralFoil.
"""

import argparse
import tempfile
import warnings
from itertools import product
from pathlib import Path

import neuralfoil
import numpy as np

import lofty
from lofty.aero.airfoil.section import CST_TERMS, Section, cosine_spacing
from lofty.aero.airfoil.xfoil import Xfoil

CAMBER = {"front": (0.0, 0.2), "middle": (0.0, 0.3), "rear": (0.0, 0.3)}
"""Terms that are added to both surfaces of a NACA 0012."""
GRID = (5, 5, 4)
CONDITIONS = {"cruise": (1e6, 0.45), "climb": (4e5, 0.95)}
"""The Reynolds number, and the lift."""
ANGLES = np.arange(-4.0, 10)
RUNS = {"low": 40, "high": 10}


def terms(point):
    return [point[name] for name in CAMBER] * 2


def low(point):
    outline = Section(cst=terms(point)).outline(cosine_spacing(61))
    aero = neuralfoil.get_aero_from_coordinates(outline, ANGLES, point["Re"], model_size="xsmall")
    return [
        {"alpha": a, "CL": CL, "CD": CD} for a, CL, CD in zip(ANGLES, aero["CL"], aero["CD"], strict=True)
    ]


def high(point, alpha=ANGLES):
    solver = Xfoil(transition="free", alpha=np.asarray(alpha).tolist())
    with tempfile.TemporaryDirectory() as folder:
        return solver.run(dict(zip(CST_TERMS, terms(point), strict=True)) | {"Re": point["Re"]}, Path(folder))


def on_polar(rows, name, lift):
    lifts = np.maximum.accumulate([row["CL"] for row in rows])
    return np.interp(lift, lifts, [row[name] for row in rows], np.inf, np.inf)


def by_neuralfoil(shape):
    return sum(on_polar(low(shape | {"Re": Re}), "CD", lift) for Re, lift in CONDITIONS.values())


def by_xfoil(shape, Re, lift):
    """The drag at this lift, from runs a tenth of a degree apart."""
    point = shape | {"Re": Re}
    guess = on_polar(low(point), "alpha", lift)
    return on_polar(high(point, round(guess, 1) + np.arange(-8, 9) / 10), "CD", lift)


def search(seed):
    study = lofty.Study(
        {"alpha": (ANGLES[0], ANGLES[-1]), "Re": (4e5, 1e6, "log"), **CAMBER},
        ["CL", "CD"],
        sweep=["alpha"],
        minimize="cruise.CD + climb.CD",
        subject_to=[f"{name}.CL == {lift}" for name, (_, lift) in CONDITIONS.items()],
        conditions={name: {"Re": Re, "alpha": None} for name, (Re, _) in CONDITIONS.items()},
        seed=seed,
    )
    with warnings.catch_warnings(action="ignore"):
        return study.run({"low": low, "high": high}, RUNS).best()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    axes = (np.linspace(*ends, count) for ends, count in zip(CAMBER.values(), GRID, strict=True))
    chosen = min((dict(zip(CAMBER, values, strict=True)) for values in product(*axes)), key=by_neuralfoil)
    drags = [by_xfoil(chosen, *condition) for condition in CONDITIONS.values()]
    print(f"The grid's best: XFOIL gives {np.round(drags, 5)}, in all {sum(drags):.5f}", flush=True)
    for seed in range(parser.parse_args().seeds):
        best = search(seed)
        drags = [by_xfoil(best[list(CAMBER)].iloc[0].to_dict(), *each) for each in CONDITIONS.values()]
        print(
            f"Seed {seed}: lofty reports {best.CD.to_numpy().round(5)}, and XFOIL gives "
            f"{np.round(drags, 5)}, in all {sum(drags):.5f}",
            flush=True,
        )
