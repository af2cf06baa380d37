"""Searches with a useless cheap level, beside those with as many expensive runs and no cheap level.

Each seed has a useless level of its own, since any one of them may happen to point at a basin.
"""

import argparse
from functools import cache

import pandas as pd
from designs import DESIGNS
from levels import cheap_level
from scipy.stats import gmean
from search_peers import optimum
from searching import expensive_points, study_of

BUDGET = 15
"""In expensive runs."""


@cache
def regret_alone(name, seed, runs):
    study = study_of(DESIGNS[name], seed, runs={"low": 0, "high": runs})
    return DESIGNS[name].regret(expensive_points(study), optimum(name))


def compare(name, seed, ratio):
    design = DESIGNS[name]
    spending = {"costs": {"low": 1, "high": ratio}, "budget": BUDGET * ratio}
    x = expensive_points(study_of(design, seed, low=cheap_level(design, "useless", seed), **spending))
    regret = design.regret(x, optimum(name))
    over = regret / regret_alone(name, seed, len(x))
    return {"ratio": ratio, "problem": name, "expensive runs": len(x), "regret": regret, "over none": over}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["camel", "wells", "spar"])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--ratios", nargs="+", type=int, default=[5, 100])
    given = parser.parse_args()
    cases = [
        (name, seed, ratio) for ratio in given.ratios for name in given.names for seed in range(given.seeds)
    ]
    table = pd.DataFrame(compare(*case) for case in cases)
    for keys in (["ratio", "problem"], ["ratio"]):
        means = table.groupby(keys)[["expensive runs", "regret", "over none"]].agg(gmean)
        print(means.to_markdown(floatfmt=".3g"), end="\n\n")
