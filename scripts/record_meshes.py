"""Record the airfoil in SU2 on four meshes. Runs are kept in the given folder, and not repeated."""

import json
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import qmc

from lofty.aero.airfoil.su2 import Su2
from lofty.aero.cases import TABLES
from lofty.errors import RunFailed

CELL_SIZES = (2.25, 1.5, 1.0, 0.6667)
DESIGNS = 12

designs = qmc.scale(qmc.Halton(2, seed=0).random(DESIGNS), [0, -0.05], [8, 0.05]).round(3)
rows = []
for number, (alpha, u2) in enumerate(designs.tolist()):
    point = {"alpha": alpha, "u2": u2}
    for h in CELL_SIZES:
        folder = Path(sys.argv[1], f"{number}-{h:g}").absolute()
        forces = folder / "forces.json"
        if not forces.exists():
            folder.mkdir(parents=True, exist_ok=True)
            try:
                results = Su2(cell_size=h, iterations=800).run(point, folder)
            except RunFailed:
                results = {}
            forces.write_text(json.dumps(results))
        rows.append(point | {"h": h} | json.loads(forces.read_text()))
pd.DataFrame(rows).to_csv(TABLES / "airfoil-su2-meshes.csv", index=False)
