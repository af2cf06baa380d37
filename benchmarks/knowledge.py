"""What derivatives and known scatter are worth, on generated pairs that the prior was not learnt from."""

import argparse
import warnings

import generated
import numpy as np
import pandas as pd
from scipy.stats import qmc

import lofty

FAMILIES = (generated.smooth, generated.power_laws, generated.nearly_linear, generated.products)
UNSEEN = 50_000


def pairs(count):
    """Pairs of 4 to 10 inputs, each with the random numbers to go on with."""
    for seed in range(UNSEEN, UNSEEN + 100 * count):
        rng = np.random.default_rng(seed)
        inputs, cheap, expensive = FAMILIES[count % len(FAMILIES)](rng)
        if 4 <= inputs <= 10:
            yield rng, inputs, cheap, expensive
            if not (count := count - 1):
                return


def table(x, y, **more):
    return pd.DataFrame(x).add_prefix("x").assign(y=y, **more)


def derivatives(solver, x):
    steps = 1e-5 * np.eye(x.shape[1])
    return np.transpose([(solver(x + step) - solver(x - step)) / 2e-5 for step in steps])


def named(slopes):
    return {f"dy_dx{at}": column for at, column in enumerate(slopes.T)}


def scores(rng, inputs, cheap, expensive):
    low, x, test = map(qmc.LatinHypercube(inputs, rng=rng).random, (100, 15, 300))
    y, truth, slopes = expensive(x), expensive(test), derivatives(expensive, x)
    many = qmc.LatinHypercube(inputs, rng=rng).random(45)
    scatter = truth.std() * np.where(np.arange(45) % 3, 1.0, 0.01)
    scattered = expensive(many) + scatter * rng.normal(size=45)
    plain, with_slopes = table(low, cheap(low)), table(low, cheap(low), **named(derivatives(cheap, low)))
    cases = {
        "15 runs": (plain, table(x, y)),
        "with derivatives": (plain, table(x, y, **named(slopes))),
        "with derivatives at both levels": (with_slopes, table(x, y, **named(slopes))),
        "with 10 % noise in them": (plain, table(x, y, **named(slopes * rng.normal(1, 0.1, slopes.shape)))),
        "with the wrong sign": (plain, table(x, y, **named(-slopes))),
        "45 runs, a third 100 times more exact": (plain, table(many, scattered)),
        "with their scatter given": (plain, table(many, scattered, y_std=scatter)),
    }
    for name, levels in cases.items():
        model = lofty.fit(*levels, outputs=["y"], bounds={f"x{at}": (0, 1) for at in range(inputs)})
        (lower, upper), error = model.interval(test), model.predict(test)[:, 0] - truth
        covered = np.mean((lower[:, 0] <= truth) & (truth <= upper[:, 0]))
        yield {
            "case": name,
            "error": max(np.sqrt(np.mean(error**2)) / truth.std(), 1e-4),
            "coverage": covered,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=12)
    warnings.simplefilter("ignore")
    results = pd.DataFrame([row for pair in pairs(parser.parse_args().pairs) for row in scores(*pair)])
    summary = results.groupby("case", sort=False).agg(
        error=("error", lambda errors: np.exp(np.log(errors).mean())), coverage=("coverage", "mean")
    )
    print(summary.to_markdown(floatfmt=".3g"))
    return results


if __name__ == "__main__":
    main()
