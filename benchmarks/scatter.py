"""Searches whose expensive runs scatter: the true regret of `best()`, beside that of the lowest result."""

import argparse
import warnings

import numpy as np
import pandas as pd
from designs import DESIGNS
from search_peers import optimum

import lofty

RUNS = {"low": 30, "high": 15}
SCATTER = 0.1
"""As a share of the objective's range."""


def regrets(name, seed, stated):
    design = DESIGNS[name]
    inputs = [f"x{at}" for at in range(design.inputs)]
    scatter = SCATTER * np.ptp(design.survey[:, 0])
    rng = np.random.default_rng(seed)

    def low(point):
        return {"y": design.low([*point.values()])[0, 0]}

    def high(point):
        result = {"y": design.high([*point.values()])[0, 0] + scatter * rng.normal()}
        return result | {"y_std": scatter} if stated else result

    study = lofty.Study(dict.fromkeys(inputs, (0, 1)), ["y"], minimize="y", seed=seed)
    with warnings.catch_warnings(action="ignore"):
        best = study.run({"low": low, "high": high}, RUNS).best()
    runs = study.table().query("level == 'high'")
    answers = {"best()": best, "lowest result": runs.nsmallest(1, "y"), "truly best run": runs}
    return {key: design.high(run[inputs].to_numpy()).min() - optimum(name) for key, run in answers.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="wells")
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    for stated in (True, False):
        means = pd.DataFrame(regrets(given.name, seed, stated) for seed in range(given.seeds)).mean()
        ratios = (means / means["lowest result"]).round(2).to_dict()
        print(
            f"Scatter {'stated' if stated else 'not stated'}: {means.round(4).to_dict()}, ratios {ratios}",
            flush=True,
        )
