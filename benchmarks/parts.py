"""What each part of `auto` is worth: how much the error on unseen generated problems grows without it."""

import argparse
from unittest.mock import patch

import numpy as np
from accuracy import UNSEEN
from contest import choose_and_fit, fit_to, score
from generated import generate

from lofty.models import tuning
from lofty.models.bayes import fitting, prior, transfer


def without(*kinds):
    return patch.dict(prior.SLOTS, dict.fromkeys(kinds, (0, 0.0)))


PARTS = {
    "Averaging over differences (tuned kriging alone)": patch.multiple(
        fitting, MOST_SAMPLED_ROWS=0, LEAST_TUNED_ROWS=0
    ),
    "Tilts, products and curvature": without("tilt", "one input", "product", "curvature"),
    "The moved source, and a varying scale": without("moved", "varying scale"),
    "Smooth and local differences": without("smooth", "local"),
    "The logarithm": patch.object(fitting, "LOG_RATIO", np.inf),
    "The model with no cheap level": patch.object(fitting, "GOOD_ENOUGH", np.inf),
    "Warps, in the cheap level's model": patch.object(tuning, "MOST_BEND", 0.0),
    "Less weight for stray draws": patch.object(transfer, "STRAY_PENALTY", 0.0),
}


def log_errors(problems, fit):
    return np.log([score(fit(problem), problem)[0] for problem in problems])


def on_random_rows(problem):
    return fit_to(problem.levels(np.arange(problem.budget)), 0)


def report(name, growth):
    print(
        f"| {name} | {np.expm1(growth.mean()):+.0%} ± {growth.std() / np.sqrt(len(growth)):.0%} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=96)
    problems = [generate(UNSEEN + seed) for seed in range(parser.parse_args().problems)]
    whole = log_errors(problems, on_random_rows)
    report(
        "Choosing the runs (random runs instead)",
        whole - log_errors(problems, lambda p: choose_and_fit(p, 0)[0]),
    )
    for name, removal in PARTS.items():
        with removal:
            report(name, log_errors(problems, on_random_rows) - whole)


if __name__ == "__main__":
    main()
