"""XFOIL, as a solver."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.io import FortranEOFError, FortranFile, FortranFormattingError

from lofty.aero.airfoil.pressure import at_stations
from lofty.aero.airfoil.problem import AirfoilSolver, Polar, angle_folder
from lofty.aero.airfoil.section import Section, cosine_spacing
from lofty.aero.options import check_number
from lofty.aero.programs import install_folder, require_program
from lofty.arrays import Array
from lofty.data.fields import Field
from lofty.errors import DataError, NotInstalled, RunFailed
from lofty.io.writing import replacing
from lofty.solvers.process import run_program, with_last_lines

TRIPS = {"tripped": 0.02, "free": 1.0}
"""The share of the chord at which transition is forced."""
SIDES = ("xtr_top", "xtr_bottom")
USUAL_NCRIT = 9.0
COLUMNS = {"CL": 1, "CD": 2, "CM": 4}
STATIONS = cosine_spacing(81)
"""Where Cp is given on each side, since the panels move with the shape."""


@dataclass(frozen=True, kw_only=True)
class Xfoil(AirfoilSolver):
    """Viscous XFOIL on 240 panels. Gives CL, CD and CM, and Cp as a field."""

    variables: ClassVar[tuple[str, ...]] = (*AirfoilSolver.variables, "Ncrit", *SIDES)

    transition: Literal["tripped", "free"] | None = None
    """Tripped at 2 % of the chord, XFOIL follows fully turbulent RANS far better. That is the default,
    unless Ncrit or a transition point is given: such a trip would leave Ncrit with no effect."""
    Ncrit: float | None = None
    """The amplification at which free transition occurs. By default 9."""
    xtr_top: float | None = None
    """The share of the chord at which transition is forced, if it has not occurred by then."""
    xtr_bottom: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.transition not in [None, *TRIPS]:
            raise DataError(f'The option transition must be "tripped" or "free", not {self.transition!r}.')

    def check_variables(self, values: Mapping[str, Any]) -> None:
        super().check_variables(values)
        for name, ends in {"Ncrit": (0.01, 20), **dict.fromkeys(SIDES, (0, 1))}.items():
            if values[name] is not None:
                check_number(name, values[name], *ends)

    def check(self) -> None:
        require_program("xfoil")
        _without_traps()

    def solve(self, section: Section, angles: list[float], flow: Mapping[str, Any], folder: Path) -> Polar:
        np.savetxt(
            folder / "airfoil.dat",
            section.outline(cosine_spacing(121)),
            "%.12f",
            header="airfoil",
            comments="",
        )
        program = str(require_program("xfoil"))
        environment = _without_traps()
        polar: Polar = {}
        for attempt, route in enumerate(_routes(angles, polar), 1):
            text = folder / f"polar{attempt}.txt"
            dump = folder / f"polar{attempt}.bin"
            for old in (text, dump, folder / "panels.dat"):
                old.unlink(missing_ok=True)  # XFOIL would append to it, or ask what to do.
            script = self._script(route, flow, text.name, dump.name)
            command = ["sh", "-c", _limits(len(route)) + '; exec "$0"', program]
            with suppress(RunFailed):  # The angles before a crash or a hang are still good.
                run_program(
                    command, folder, timeout=None, stdin=script, env=environment, log=f"log{attempt}.txt"
                )
            for row in _converged_rows(text, dump):
                for angle in angles:
                    if abs(row[0] - angle) < 6e-4 and angle not in polar:
                        polar[angle] = {name: float(row[i]) for name, i in COLUMNS.items()}
                        kept = angle_folder(folder, angle) if len(angles) > 1 else folder
                        _keep_pressure(folder / f"step{abs(np.array(route) - angle).argmin()}.cp", kept)
            for step in folder.glob("step*.cp"):
                step.unlink()
        if not polar:
            raise RunFailed(with_last_lines("XFOIL did not converge", folder / "log1.txt", count=3))
        return polar

    def pressure(self, folder: Path) -> Field:
        x, _, cp = np.loadtxt(folder / "cp.txt", skiprows=1).T
        # The panels start on the upper side. The foremost node is on the side of its farther neighbour.
        nose = int(x.argmin())
        return at_stations(x, np.arange(len(x)) < nose + (x[nose - 1] > x[nose + 1]), cp, STATIONS)

    def _script(self, route: list[float], flow: Mapping[str, Any], text: str, dump: str) -> str:
        stated = {name: flow[name] for name in ("Ncrit", *SIDES) if flow[name] is not None}
        trip = TRIPS[self.transition or ("free" if stated else "tripped")]
        top, bottom = (stated.get(side, trip) for side in SIDES)
        commands = [
            *("PLOP", "G F", ""),  # No graphics.
            *("LOAD airfoil.dat", "PPAR", "N 240", "", "", "PSAV panels.dat"),
            *("OPER", f"VISC {float(flow['Re'])}", "ITER 200"),
            *("VPAR", f"N {stated.get('Ncrit', USUAL_NCRIT)}", f"XTR {top} {bottom}", ""),
            *("PACC", text, dump),
            *(f"ALFA {angle}\nCPWR step{step}.cp" for step, angle in enumerate(route)),
            *("", "QUIT", ""),
        ]
        return "\n".join(commands)


def _routes(angles: list[float], solved: Polar) -> Iterator[list[float]]:
    """Angles to solve in turn, each from the boundary layer of the one before.

    First outwards from zero; then each angle still missing from `solved`, from a fresh start nearby.
    A sweep tries less hard than a lone angle, since it may have many angles far beyond the stall.
    """
    yield from filter(None, [[a for a in angles if a >= 0], [a for a in reversed(angles) if a < 0]])
    lead_ins = [[-2, -1, 0], [2, 1, 0]] if len(angles) == 1 else [[-1, 0]]
    for angle, lead_in in product(angles, lead_ins):
        if angle not in solved:
            yield [angle + step * (-1 if angle < 0 else 1) for step in lead_in]


def _keep_pressure(written: Path, folder: Path) -> None:
    """Keep XFOIL's Cp beside its panels' exact places. Its own five decimals of x blur the nose."""
    with suppress(OSError, ValueError):  # The forces hold even if XFOIL crashed just after them.
        panels = np.loadtxt(written.with_name("panels.dat"))
        cp = np.loadtxt(written)[:, -1]
        folder.mkdir(exist_ok=True)
        np.savetxt(folder / "cp.txt", np.column_stack([panels, cp]), "%.7g", header="x y Cp", comments="")


def _limits(angles: int) -> str:
    """XFOIL can loop for ever, printing NaN. Limits on CPU time and file size stop it whatever the load."""
    return f"ulimit -c 0; ulimit -t {5 + 3 * angles}; ulimit -f {2000 * (1 + angles)}"


def _converged_rows(text: Path, dump: Path) -> Iterator[Array]:
    """Rows of alpha, CL, CD, pressure drag and CM. XFOIL leaves out the angles that did not converge.

    The text rounds CD to a hundredth of its range over a design space, so the dump supplies the digits.
    """
    if not (text.exists() and dump.exists()):
        return
    exact = []
    with FortranFile(dump) as records, suppress(FortranEOFError, FortranFormattingError):
        while True:
            if len(record := records.read_record(np.uint8)) == 7 * 8:
                exact.append(record.view(np.float64))
    for line in text.read_text().rpartition("-----")[2].strip().splitlines():
        row = np.genfromtxt([line], ndmin=1)[:5]
        if len(row) == 5 and np.isfinite(row).all() and row[COLUMNS["CD"]] > 0:
            yield next((e for e in exact if np.allclose(e[:3], row[:3], rtol=0, atol=6e-4)), row)


def _without_traps() -> dict[str, str]:
    """The environment in which Linux builds survive with graphics off.

    Debian's traps a floating-point error in a plot that is never drawn. Preloading an empty function in
    place of gfortran's keeps the traps from being set.
    """
    if sys.platform != "linux":
        return {}
    library = install_folder() / "libno_fpe_traps.so"
    if not library.exists():
        if not (compiler := shutil.which("cc")):
            raise NotInstalled("XFOIL needs a C compiler (cc) once. Install gcc, or run `make solvers`.")
        library.parent.mkdir(parents=True, exist_ok=True)
        with replacing(library) as built:
            command = [compiler, "-shared", "-fPIC", "-nostdlib", "-x", "c", "-", "-o", str(built)]
            subprocess.run(command, input="void _gfortran_set_fpe(int traps) {}", text=True, check=True)
    search = filter(None, [str(library.parent.absolute()), os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": os.pathsep.join(search)}
