"""SU2's adjoint derivatives beside central differences, and what they are worth in a model of five runs.

Needs SU2 on PATH, and about four minutes. The runs are kept in the folder given, so a second call is quick.
"""

import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

import lofty

STUDY = Path(__file__).parents[1] / "examples/su2/adjoint.toml"
BOUNDS = tomllib.loads(STUDY.read_text())["inputs"]
INPUTS = list(BOUNDS)
OUTPUTS = ["CL", "CD"]


def evaluated(points, folder, name):
    pd.DataFrame(points, columns=INPUTS).to_csv(folder / f"{name}-points.csv", index=False)
    command = ["lofty", "evaluate", STUDY, f"{name}-points.csv", "-o", f"{name}.csv"]
    subprocess.run(command, cwd=folder, check=True)
    return pd.read_csv(folder / f"{name}.csv")


def main(folder):
    folder.mkdir(exist_ok=True)
    centre = np.array([2, 0.68, 0.004, -0.003])
    steps = np.diag([0.02, 0.001, 2e-4, 2e-4])
    runs = evaluated([centre, *(centre + steps), *(centre - steps)], folder, "differences")
    for output in OUTPUTS:
        ahead, behind = runs[output][1:].to_numpy().reshape(2, -1)
        for name, slope in zip(INPUTS, (ahead - behind) / (2 * steps.diagonal()), strict=True):
            print(f"d{output}_d{name}: {runs[f'd{output}_d{name}'][0] / slope - 1:+.3%} from the difference")

    test = evaluated(
        qmc.scale(qmc.Sobol(4, seed=1).random(32), *np.transpose([*BOUNDS.values()])), folder, "test"
    )
    subprocess.run(["lofty", "run", STUDY, "--out", "study"], cwd=folder, check=True, capture_output=True)
    runs = pd.read_csv(folder / "study/runs.csv")
    for label, table in {"values alone": runs[INPUTS + OUTPUTS], "with derivatives": runs}.items():
        errors = lofty.fit(table, bounds=BOUNDS, outputs=OUTPUTS).predict(test[INPUTS]) - test[OUTPUTS]
        print(label, ((errors**2).mean() ** 0.5 / test[OUTPUTS].std()).round(3).to_dict())


if __name__ == "__main__":
    warnings.simplefilter("ignore", lofty.ExtrapolationWarning)
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "adjoint-runs").absolute())
