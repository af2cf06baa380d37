"""A robust airfoil and a nominal one, each from one study of 25 XFOIL polars, and then compared in XFOIL."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import lofty
from lofty.aero.airfoil.xfoil import Xfoil

LIFT = 0.6
RUNS = 25
SHAPE = dict.fromkeys(["u1", "u2", "l1", "l2"], (-0.06, 0.06))
TOLERANCE = 0.004
NCRIT = stats.uniform(4, 7)
AREA = "u1 + u2 >= l1 + l2"
XFOIL = Xfoil(baseline="NACA 2412", Re=1e6, transition="free", alpha=[0, 1, 2, 3, 4, 5, 6])


def design(seed, inputs, **goal):
    study = lofty.Study(
        {"alpha": (0, 6)} | SHAPE | inputs,
        ["CL", "CD"],
        levels=["high"],
        sweep={"high": ["alpha"]},
        seed=seed,
        **goal,
    )
    return study.run(XFOIL, runs=RUNS).best().iloc[0]


def mean_drag(shape):
    """At the angle whose mean lift is the target, over the same 16 samples for every shape."""
    shares = stats.qmc.LatinHypercube(1 + len(SHAPE), scramble=False, rng=0).random(16)
    polars = []
    for first, *rest in shares:
        point = {
            name: shape[name] + TOLERANCE * stats.norm.ppf(one) for name, one in zip(SHAPE, rest, strict=True)
        }
        with tempfile.TemporaryDirectory() as folder:
            rows = pd.DataFrame(XFOIL.run(point | {"Ncrit": NCRIT.ppf(first)}, Path(folder)))
        polars.append([np.interp(XFOIL.alpha, rows.alpha, rows[name]) for name in ("CL", "CD")])
    return np.interp(LIFT, *np.mean(polars, axis=0))


def compared(seed):
    nominal = design(seed, {}, minimize="CD", subject_to=[f"CL == {LIFT}", AREA])
    robust = design(
        seed,
        {"Ncrit": (4, 11)},
        minimize="mean(CD)",
        subject_to=[f"mean(CL) == {LIFT}", AREA],
        uncertain={"Ncrit": NCRIT},
        tolerances=dict.fromkeys(SHAPE, TOLERANCE),
    )
    drags = {
        "nominal, at Ncrit 9": nominal["CD"],
        "nominal, mean": mean_drag(nominal),
        "robust, mean": mean_drag(robust),
        "as predicted": robust["mean(CD)"],
        "from": robust["mean(CD)_lower"],
        "to": robust["mean(CD)_upper"],
    }
    return {name: 1e4 * drag for name, drag in drags.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    warnings.simplefilter("ignore")
    rows = [compared(seed) for seed in range(parser.parse_args().seeds)]
    print(pd.DataFrame(rows).rename_axis("seed").to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
