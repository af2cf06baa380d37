"""lofty's own split of a budget between two levels, over the best fixed split in hindsight."""

import argparse
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from designs import DESIGNS
from joblib import Parallel, delayed
from scipy.stats import gmean, qmc
from search_peers import optimum
from searching import expensive_points, study_of

BUDGET = 20
"""In expensive runs."""
MOST_CHEAP = 300


def cheap_level(design, quality, seed=0):
    """The problem's own; that with a smooth error nearly as large as the outputs; or only such an error."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 6 / design.inputs**0.5, (design.inputs, 8)), rng.uniform(0, 7, 8)
    mixing = rng.normal(0, 0.5, (8, design.survey.shape[1])) * design.survey.std(axis=0)

    def error(x):
        return np.sin(x @ waves + phases) @ mixing

    return {
        "good": design.low,
        "poor": lambda x: design.low(x) + 0.7 * error(x),
        "useless": lambda x: design.survey.mean(axis=0) + error(x),
    }[quality]


def score(name, aim, quality, seed, **spending):
    design = DESIGNS[name]
    study = study_of(design, seed, aim == "regret", cheap_level(design, quality), **spending)
    if aim == "regret":
        return design.regret(expensive_points(study), optimum(name))
    x = qmc.Sobol(design.inputs, seed=1).random(512)
    return gmean(
        np.sqrt(((study.model.predict(x) - design.high(x)) ** 2).mean(axis=0)) / design.survey.std(axis=0)
    )


@cache
def mean_score(names, seeds, aim, quality, **spending):
    if "low" in spending:
        spending = {"runs": spending}
    else:
        spending = {"costs": {"low": 1, "high": spending["ratio"]}, "budget": BUDGET * spending["ratio"]}
    studies = (delayed(score)(name, aim, quality, seed, **spending) for name in names for seed in seeds)
    return gmean(Parallel(-1)(studies))


def splits(ratio):
    """Runs of each level, when the cheap one gets what would pay for some of the expensive ones."""
    shares = [share for share in (1, 2, 4, 8) if 10 <= share * ratio <= MOST_CHEAP]
    return [{"low": share * ratio, "high": BUDGET - share} for share in shares]


def compare(aim, ratio, quality, names, seeds):
    mean = partial(mean_score, names, seeds, aim)
    fixed = {f"{runs['low']} + {runs['high']}": mean(quality, **runs) for runs in splits(ratio)}
    fixed[f"0 + {BUDGET}"] = mean("good", low=0, high=BUDGET)
    own, best = mean(quality, ratio=ratio), min(fixed, key=fixed.get)
    row = {"aim": aim, "ratio": ratio, "cheap level": quality, "lofty": own, "best split": best}
    return row | {"its score": fixed[best], "lofty over it": own / fixed[best]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["camel", "wells", "rotor"])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--aims", nargs="+", default=["error", "regret"])
    parser.add_argument("--ratios", nargs="+", type=int, default=[5, 30, 300])
    given = parser.parse_args()
    cases = product(given.aims, given.ratios, ["good", "poor", "useless"])
    table = pd.DataFrame(compare(*case, tuple(given.names), range(given.seeds)) for case in cases)
    print(table.to_markdown(index=False, floatfmt=".3g"))
