"""Record the airfoil's Cp into src/lofty/aero/tables. Runs are kept in the given folder, and not repeated."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from lofty.aero.cases import CP_STEP, TABLES, get_case

EXPENSIVE_RUNS = 130

case = get_case("airfoil")
designs = pd.read_csv(TABLES / f"{case.designs}.csv")
levels = {
    "low": (designs, case.cheap_table),
    "high": (designs[designs["role"] != "cheap"].head(EXPENSIVE_RUNS), case.expensive_table),
}
for level, (chosen, table) in levels.items():
    solver, fields = case.solvers[level], []
    for number, point in chosen[case.inputs].to_dict("index").items():
        folder = Path(sys.argv[1], level, str(number)).absolute()
        if not (folder / "done").exists():
            folder.mkdir(parents=True, exist_ok=True)
            solver.run(point, folder)
            (folder / "done").touch()
        fields.append(solver.read_field("Cp", point, folder))
    steps = np.round([field.values / CP_STEP for field in fields]).astype(np.int32, order="F")
    np.savez_compressed(
        TABLES / f"{table}-cp.npz", designs=chosen.index, steps=steps, coords=fields[0].coords
    )
