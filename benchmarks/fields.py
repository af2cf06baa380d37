"""Measure fields: the shipped airfoil's Cp from 100 + 15 runs, and the cost of a fit at two sizes."""

import resource
import time
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean

import lofty
from lofty.aero.airfoil.pressure import pressure_lift
from lofty.aero.airfoil.section import Section
from lofty.aero.cases import get_case

CHEAP, EXPENSIVE, DRAWS = 100, 15, 3


def airfoil(seed):
    """With XFOIL and without: the error in Cp, the coverage, and the RMS and largest errors in lift."""
    case = get_case("airfoil")
    (designs, su2), (cheap_designs, xfoil) = case.pressures("high"), case.pressures("low")
    x = designs[case.inputs].to_numpy()
    cheap = xfoil.values[designs.merge(cheap_designs.reset_index(), on=case.inputs)["index"]]
    rows = np.random.default_rng(seed).permutation(len(x))
    low, high, test = rows[:CHEAP], rows[:EXPENSIVE], rows[CHEAP:]
    levels = [
        (x[low], {"Cp": lofty.Field(cheap[low], xfoil.coords)}),
        (x[high], {"Cp": lofty.Field(su2.values[high], su2.coords)}),
    ]
    true = su2.values[test]
    true_lift = designs.merge(pd.concat([case.pool, case.test]), on=case.inputs)["CL"].to_numpy()[test]
    for given in (levels, levels[1:]):
        cp = lofty.fit(*given, bounds=case.bounds).field("Cp", x[test])
        lift = [
            pressure_lift(Section(cst=shape), 5, one, cp.coords)
            for shape, one in zip(x[test], cp.values, strict=True)
        ]
        misses = lift / true_lift - 1
        yield (
            np.sqrt(np.mean((cp.values - true) ** 2) / true.var(axis=0).mean()),
            np.mean((cp.lower <= true) & (true <= cp.upper)),
            np.sqrt(np.mean(misses**2)),
            abs(misses).max(),
        )


def cost(points, dimensions):
    """A front that moves, which on a line needs all three ways of predicting."""
    rng = np.random.default_rng(0)
    x, levels = rng.random((CHEAP, 4)), []
    for runs, shift in ((CHEAP, 0.1), (EXPENSIVE, 0.0)):
        coords = rng.random((points, dimensions))
        front = 0.2 + 0.4 * x[:runs, :1] + (0.2 - 2 * shift) * x[:runs, 1:2] ** 2 + shift * x[:runs, 2:3]
        values = np.tanh((coords[:, 0] - front) / (0.02 + shift)) + x[:runs, 3:] * coords[:, -1]
        levels.append((x[:runs], {"f": lofty.Field(values, coords)}))
    start = time.process_time()
    lofty.fit(*levels)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    warnings.simplefilter("ignore", lofty.ExtrapolationWarning)
    scores = np.array([list(airfoil(seed)) for seed in range(DRAWS)])
    for name, (error, coverage, usual, worst) in zip(
        ["with XFOIL", "SU2 alone"], scores.transpose(1, 2, 0), strict=True
    ):
        lift = f"lift {usual.mean():.2%} RMS and {worst.max():.2%} at most"
        print(f"Cp {name}: error {gmean(error):.2%}, coverage {coverage.mean():.1%}, {lift}")
    for points, dimensions in ((200, 1), (100_000, 3)):
        print("{:,} points: {:.1f} CPU s, {:.2f} GB at most".format(points, *cost(points, dimensions)))
