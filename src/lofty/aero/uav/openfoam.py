"""OpenFOAM's RANS round the whole aircraft, as a solver."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lofty.aero.options import check_number
from lofty.aero.programs import OPENFOAM, openfoam_environment, require_program
from lofty.aero.uav import geometry as g
from lofty.aero.uav.extrusion import extrude
from lofty.aero.uav.polymesh import polymesh, write_polymesh
from lofty.aero.uav.side_view import SideView
from lofty.errors import RunFailed, require
from lofty.rows.results import result_rows
from lofty.solvers.base import Point, Solver
from lofty.solvers.process import run_program
from lofty.solvers.results import Convergence, ResultReader

WINDOW = 20
"""The forces are the mean of this many last iterations."""
DRIFT = 2e-3
"""How far each force may still move, relative to its mean."""
FATAL_MESH_FAULTS = re.compile(r"\*\*\*(.*(?:negative cell volume|incorrectly oriented|[Oo]pen cells).*)")
"""checkMesh also flags aspect ratio and non-orthogonality, with which these cases converge."""


@dataclass(frozen=True, kw_only=True)
class OpenFoam(Solver):
    """Coarse, fully turbulent Spalart-Allmaras RANS on a half model. Gives CL and CD."""

    refinement: float = 1.0
    """Multiplies the number of cells in each direction. Any other value than 1 needs gmsh."""
    iterations: int = 140
    timeout: float = 7200.0
    """Seconds for each program."""

    def __post_init__(self) -> None:
        check_number("refinement", self.refinement, 0.5, 3)
        check_number("iterations", self.iterations, 2 * WINDOW, 1e5)
        check_number("timeout", self.timeout, 1, 1e6)

    def check(self) -> None:
        for program in OPENFOAM:
            require_program(program)
        if self.refinement != 1:
            require("gmsh", "aero")

    def run(self, point: Point, folder: Path) -> dict[str, float]:
        aircraft = g.Aircraft.at(point)
        self._write_case(aircraft, folder)
        self._run("checkMesh", folder)
        if fault := FATAL_MESH_FAULTS.search((folder / "log.checkMesh").read_text()):
            raise RunFailed(f"the mesh is invalid: {fault[1].strip()}")
        self._run("potentialFoam", folder)
        self._run("simpleFoam", folder)
        forces = settled_forces(folder / "postProcessing/forces/0/coefficient.dat")
        for bulky in ("0", "constant/polyMesh"):  # Some 40 MB, which a failed run keeps for inspection.
            shutil.rmtree(folder / bulky)
        return forces

    def _write_case(self, aircraft: g.Aircraft, folder: Path) -> None:
        shutil.rmtree(folder / "postProcessing", ignore_errors=True)  # OpenFOAM would not overwrite it.
        shutil.copytree(Path(__file__).with_name("case"), folder, dirs_exist_ok=True)
        mesh = polymesh(extrude(self._side_view(), aircraft, self.refinement))
        write_polymesh(mesh, folder / "constant/polyMesh")
        cos, sin = np.cos(np.radians(g.ALPHA)), np.sin(np.radians(g.ALPHA))
        settings = {
            "speed": g.SPEED,
            "velocity": f"({g.SPEED * cos} 0 {g.SPEED * sin})",
            "downstream": f"({cos} 0 {sin})",
            "upward": f"({-sin} 0 {cos})",
            "viscosity": g.VISCOSITY,
            "farNuTilda": 4 * g.VISCOSITY,
            "chord": g.WING_CHORD,
            "halfArea": aircraft.area / 2,
            "iterations": self.iterations,
        }
        (folder / "settings").write_text("".join(f"{name} {value};\n" for name, value in settings.items()))

    def _side_view(self) -> SideView:
        if self.refinement == 1:
            return SideView.load()
        from lofty.aero.uav.side_meshing import mesh_side_view

        return mesh_side_view(self.refinement)

    def _run(self, name: str, folder: Path) -> None:
        program = require_program(name)
        log = str(folder.absolute() / f"log.{name}")
        # OpenFOAM refuses a path with spaces or quotes, so it reaches the case through a link.
        with tempfile.TemporaryDirectory() as plain:
            Path(plain, "case").symlink_to(folder.absolute())
            command = [str(program), "-case", "case"]
            run_program(
                command, Path(plain), timeout=self.timeout, env=openfoam_environment(program), log=log
            )


def settled_forces(history_file: Path) -> dict[str, float]:
    """The mean forces at the end of a history. simpleFoam exits 0 even with a CL of 1e93."""
    # By name, since the columns differ between OpenFOAM's versions.
    history = ResultReader(history_file.name, {"CL": "Cl", "CD": "Cd"}, Convergence(WINDOW, DRIFT))
    (forces,) = result_rows(history.read(history_file.parent, ["CL", "CD"], ()), ["CL", "CD"])
    if not (abs(forces["CL"]) < 3 and 0 < forces["CD"] < 1):
        raise RunFailed(f"OpenFOAM diverged, to CL = {forces['CL']:.3g} and CD = {forces['CD']:.3g}")
    return {name: forces[name] for name in ("CL", "CD")}
