"""Searches: lofty beside smt-optim's MFSEGO at equal cost, and its fronts beside BoTorch's qLogNEHVI."""

import argparse
from functools import partial

import pandas as pd
from designs import DESIGNS, FRONTS
from scipy.stats import gmean
from search_peers import front, mfsego, optimum, qlognehvi, shortfall
from searching import expensive_points, study_of

RATIO, BUDGET = 10, 15
"""An expensive run costs so many cheap ones, and the budget is worth so many expensive runs."""
RUNS = {"low": 100, "high": 15}


def regrets(name, seed, peers):
    design = DESIGNS[name]
    study = study_of(design, seed, costs={"low": 1, "high": RATIO}, budget=RATIO * BUDGET)
    points = {"lofty": expensive_points(study)}
    if peers:
        points["MFSEGO"] = mfsego(name, RATIO, BUDGET, seed)
    return {contender: design.regret(x, optimum(name)) for contender, x in points.items()}


def shortfalls(name, seed, peers):
    points = {"lofty": expensive_points(study_of(FRONTS[name], seed, runs=RUNS))}
    kinds = {"qLogNEHVI, both levels": True, "qLogNEHVI, expensive alone": False} if peers else {}
    for label, both_levels in kinds.items():
        points[label] = qlognehvi(name, *RUNS.values(), front(name)[0], seed, both_levels)
    return {contender: shortfall(name, x) for contender, x in points.items()}


def show(title, score, names, seeds):
    if names:
        scores = {name: pd.DataFrame(score(name, seed) for seed in range(seeds)).agg(gmean) for name in names}
        table = pd.DataFrame(scores).T
        table.loc["all"] = table.agg(gmean)
        print(f"{title}, as geometric means over {seeds} seeds\n\n{table.to_markdown(floatfmt='.4f')}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["camel", "wells", "pits", "racer", *FRONTS])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="the peers take far longer")
    given = parser.parse_args()
    singles = [name for name in given.names if name not in FRONTS]
    fronts = [name for name in given.names if name in FRONTS]
    show("Regret", partial(regrets, peers=given.peers), singles, given.seeds)
    show("Hypervolume that is lacking", partial(shortfalls, peers=given.peers), fronts, given.seeds)
