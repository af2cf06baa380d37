"""Test error of lofty beside SMT and BoTorch, for the same number of cheap and expensive runs.

The peers get the pool's rows nearest to an optimised Latin hypercube, with a cheap run at each where
that can be had. The peers' scores are kept in .benchmarks/, since they take most of the time.
"""

import argparse

import numpy as np
import pandas as pd
from contest import choose_and_fit, fit_to, score, spread_rows
from generated import Problem, generate
from joblib import Parallel, delayed
from peers import PEERS, peer_score
from scipy.stats import gmean

from lofty.aero.cases import CASES
from lofty.paper.scoring import baselines
from lofty.space.space import Space

UNSEEN = 100_000
"""Generated problems from this seed on were never used to choose anything."""
GENERATED = 36
BOTORCH_SEEDS = 5


def recorded(name, output, seed):
    case = CASES[name]
    space, rng = Space.from_bounds(case.bounds), np.random.default_rng(seed)
    pool = case.pool[case.cheap_at(case.pool)[output].notna().to_numpy()]
    apart = case.cheap.merge(pool[case.inputs], how="left", indicator=True).query("_merge == 'left_only'")
    cheap = apart.sample(85, random_state=rng)
    x, y = ([f(table) for table in (cheap, pool, case.test)] for f in (
        lambda table: space.to_unit(table[case.inputs].to_numpy()), lambda table: table[output].to_numpy()
    ))  # fmt: skip
    pool_cheap = case.cheap_at(pool)[output].to_numpy()
    return Problem(f"{name} {output}", 15, x[0], y[0], x[1], pool_cheap, y[1], x[2], y[2])


def contest(problem, seed, peers, cheap_at_test=None):
    model, rows = choose_and_fit(problem, seed)
    scores = {
        "lofty": score(model, problem),
        "lofty, the peers' runs": score(fit_to(problem.levels(spread_rows(problem, seed)), seed), problem),
        "lofty, no cheap runs": score(fit_to(problem.levels(rows)[1:], seed), problem),
    }
    scores |= {peer.name: peer_score(peer, problem, seed) for peer in peers}
    if cheap_at_test is not None:
        guesses = baselines(problem.pool_cheap[rows, None], problem.pool_y[rows, None], cheap_at_test)
        for name, guess in guesses.items():
            scores[name] = (
                np.sqrt(np.nanmean((guess[:, 0] - problem.test_y) ** 2)) / problem.test_y.std(),
                np.nan,
            )
    return [(problem.family, name, *values) for name, values in scores.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "generated"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    contests = []
    for name in arguments.cases:
        if name == "generated":
            contests += [(generate(UNSEEN + seed), seed, PEERS) for seed in range(GENERATED)]
            continue
        for output in CASES[name].outputs:
            at_test = CASES[name].cheap_at(CASES[name].test)[[output]].to_numpy()
            contests += [
                (recorded(name, output, seed), seed, PEERS if seed < BOTORCH_SEEDS else PEERS[:1], at_test)
                for seed in range(arguments.seeds)
            ]
    rows = Parallel(arguments.jobs)(delayed(contest)(*each) for each in contests)
    table = pd.DataFrame(
        [row for each in rows for row in each], columns=["problem", "contender", "error", "coverage"]
    )
    errors = table.dropna(subset="error").pivot_table("error", "problem", "contender", gmean, sort=False)
    print(
        "RMSE over the test set's standard deviation, geometric mean",
        errors.round(4).to_markdown(),
        sep="\n\n",
    )
    print(
        "\nOver lofty's error, geometric mean",
        errors.div(errors["lofty"], axis=0).dropna(axis=1).agg(gmean).round(2),
        sep="\n",
    )
    print(
        "\nCoverage of 95 % intervals",
        table.groupby("contender")["coverage"].mean().dropna().round(2),
        sep="\n",
    )


if __name__ == "__main__":
    main()
