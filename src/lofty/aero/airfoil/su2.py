"""SU2's incompressible Spalart-Allmaras RANS, as a solver."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from lofty.aero.airfoil.grid import Grid, c_grid, chord_stations
from lofty.aero.airfoil.pressure import at_stations
from lofty.aero.airfoil.problem import AirfoilSolver, Polar, angle_folder
from lofty.aero.airfoil.section import Section
from lofty.aero.options import check_number
from lofty.aero.programs import require_program
from lofty.data.fields import Field
from lofty.errors import RunFailed
from lofty.solvers.process import run_program

SERIAL = {"OMP_NUM_THREADS": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self", "OMPI_MCA_osc": "^ucx"}
"""One core, and no search for a network, which would only slow the start."""
RESIDUAL = -10.5
"""The base-10 logarithm of the pressure residual that counts as converged."""
WINDOW = 20
DRIFT = {"CL": 1e-4, "CD": 1e-6}
"""How far each force may move over the last `WINDOW` iterations."""


@dataclass(frozen=True, kw_only=True)
class Su2(AirfoilSolver):
    """Fully turbulent RANS on a C-grid of 19,456 cells. Gives CL, CD and CM, and Cp as a field."""

    refinement: float = 1.0
    """Multiplies the number of cells in each direction."""
    cell_size: float = 1.0
    """Multiplies the size of every cell, and so divides `refinement`."""
    iterations: int = 400
    """A run that has not converged by then has failed."""
    timeout: float = 1800.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("refinement", self.refinement, 0.3, 4)
        check_number("cell_size", self.cell_size, self.refinement / 4, self.refinement / 0.3)
        check_number("iterations", self.iterations, WINDOW, 1e6)
        check_number("timeout", self.timeout, 1, 1e6)

    def check(self) -> None:
        require_program("SU2_CFD")

    def solve(self, section: Section, angles: list[float], flow: Mapping[str, Any], folder: Path) -> Polar:
        reynolds = float(flow["Re"])
        if len(angles) == 1:
            return {angles[0]: self._solve_angle(section, angles[0], reynolds, folder)}
        polar = {}
        reasons = []
        for alpha in angles:
            (subfolder := angle_folder(folder, alpha)).mkdir(exist_ok=True)
            try:
                polar[alpha] = self._solve_angle(section, alpha, reynolds, subfolder)
            except RunFailed as failure:
                reasons.append(f"at alpha = {alpha:g}, {failure}")
        if not polar:
            raise RunFailed(reasons[0])
        return polar

    def pressure(self, folder: Path) -> Field:
        wall = np.genfromtxt(folder / "surface.csv", delimiter=",", names=True)
        # The wall runs clockwise from the trailing edge. The flow has unit density and speed.
        x = np.r_[wall["x"], 1.0]
        cp = 2 * np.r_[wall["Pressure"], wall["Pressure"][0]]
        cells = len(wall) // 2
        return at_stations(x, np.arange(len(x)) >= cells, cp, chord_stations(cells))

    def _solve_angle(self, section: Section, alpha: float, reynolds: float, folder: Path) -> dict[str, float]:
        grid = c_grid(section, alpha, reynolds, self.refinement / self.cell_size)
        _write_mesh(grid, folder / "mesh.su2")
        config = Template(Path(__file__).with_name("su2.cfg").read_text()).substitute(
            alpha=alpha,
            u=np.cos(np.radians(alpha)),
            v=np.sin(np.radians(alpha)),
            viscosity=1 / reynolds,
            iterations=round(self.iterations),
            residual=RESIDUAL,
        )
        (folder / "airfoil.cfg").write_text(config)
        program = str(require_program("SU2_CFD"))
        run_program([program, "airfoil.cfg"], folder, timeout=self.timeout, env=SERIAL)
        return converged_forces(folder / "history.csv")


def converged_forces(history_file: Path) -> dict[str, float]:
    """The last forces of a history. SU2 exits 0 also when it only ran out of iterations."""
    history = np.genfromtxt(history_file, delimiter=",", names=True, ndmin=1)
    if not (residual := history["rmsP"][-1]) <= RESIDUAL:
        raise RunFailed(
            f"SU2 did not converge: the log of its residual is {residual:.1f} after {len(history)} "
            f"iterations, short of {RESIDUAL}"
        )
    for name, limit in DRIFT.items():
        if not (drift := np.ptp(history[name][-WINDOW:])) < limit:
            raise RunFailed(f"SU2 did not converge: {name} moved by {drift:.1e} in {WINDOW} iterations")
    last = history[-1]
    return {"CL": float(last["CL"]), "CD": float(last["CD"]), "CM": -float(last["CMz"])}


def _write_mesh(grid: Grid, path: Path) -> None:
    lines = ["NDIME= 2", f"NELEM= {len(grid.quads)}"]
    lines += [f"9 {a} {b} {c} {d}" for a, b, c, d in grid.quads.tolist()]
    lines += [f"NPOIN= {len(grid.points)}", *(f"{x} {y}" for x, y in grid.points.tolist()), "NMARK= 2"]
    for name, chain in {"wall": grid.wall, "far": grid.far_field}.items():
        lines += [f"MARKER_TAG= {name}", f"MARKER_ELEMS= {len(chain) - 1}"]
        lines += [f"3 {a} {b}" for a, b in pairwise(chain.tolist())]
    path.write_text("\n".join(lines) + "\n")
