"""Draw the designs of the recorded tables. `record_tables.sh` solves them."""

import numpy as np
import pandas as pd
from scipy.stats import qmc

from lofty.aero.cases import CASES, TABLES
from lofty.io.writing import write_csv

CHEAP_ONLY = 300


def designs(case: str, pool: int, test: int) -> pd.DataFrame:
    """Scrambled Sobol points. Pool and test designs alternate, so an unfinished table has both."""
    bounds = CASES[case].bounds
    training, testing = (qmc.Sobol(len(bounds), rng=seed).random(512) for seed in (0, 1))
    unit = np.vstack([training[:pool], testing[:test], training[pool : pool + CHEAP_ONLY]])
    frame = pd.DataFrame(qmc.scale(unit, *np.transpose(list(bounds.values()))).round(6), columns=list(bounds))
    frame["role"] = np.repeat(["pool", "test", "cheap"], [pool, test, CHEAP_ONLY])
    turn = np.r_[np.arange(pool) / pool, np.arange(test) / test, np.ones(CHEAP_ONLY)]
    return frame.iloc[np.argsort(turn, kind="stable")]


if __name__ == "__main__":
    for case, pool, test in [("airfoil", 200, 100), ("uav", 60, 40)]:
        write_csv(designs(case, pool, test), TABLES / f"{CASES[case].designs}.csv")
