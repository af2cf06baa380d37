"""What XFOIL and SU2 share: which airfoil, in which flow, a point stands for."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lofty.aero.airfoil.baselines import load_baseline
from lofty.aero.airfoil.section import CST_TERMS, Section, Surfaces, naca0012, surfaces_cross
from lofty.aero.options import check_number
from lofty.data.fields import Field
from lofty.errors import RunFailed
from lofty.solvers.base import Point, Solver

Polar = dict[float, dict[str, float]]
"""CL, CD and CM by angle of attack."""

REYNOLDS = (1e3, 1e9)
VARIABLES = ("alpha", "Re", *CST_TERMS)
"""Each may be an input of the study, or else is fixed by the option of that name."""


def angle_folder(folder: Path, alpha: float) -> Path:
    """Where a sweep keeps the files of one angle."""
    return folder / f"alpha{alpha:g}"


@dataclass(frozen=True, kw_only=True)
class AirfoilSolver(Solver):
    """The options of both airfoil solvers. An input of the same name takes an option's place."""

    baseline: str | Path | None = None
    """A Selig or Lednicer file, or a code such as "NACA 2412". By default, NASA's sharp NACA 0012."""
    alpha: float | list[float] = 5.0
    """Degrees. Several angles make a sweep: a row for each one that converges."""
    Re: float = 6e5
    u1: float = 0.0
    u2: float = 0.0
    u3: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    l3: float = 0.0
    _surfaces: Surfaces = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        angles = np.atleast_1d(np.array(self.alpha, dtype=object)).tolist()
        for angle in angles or [self.alpha]:
            check_number("alpha", angle, -90, 90)
        check_number("Re", self.Re, *REYNOLDS)
        for name in CST_TERMS:
            check_number(name, getattr(self, name))
        surfaces = naca0012 if self.baseline is None else load_baseline(self.baseline)
        object.__setattr__(self, "_surfaces", surfaces)

    def run(self, point: Point, folder: Path) -> dict[str, float] | list[dict[str, float]]:
        known = {name.lower(): name for name in VARIABLES}
        if unknown := [name for name in point if name.lower() not in known]:
            raise RunFailed(f"the airfoil has no input {unknown[0]}: it takes {', '.join(VARIABLES)}")
        values = {name: getattr(self, name) for name in VARIABLES}
        values |= {known[name.lower()]: value for name, value in point.items()}
        if not REYNOLDS[0] <= values["Re"] <= REYNOLDS[1]:
            raise RunFailed(f"Re must be from {REYNOLDS[0]:g} to {REYNOLDS[1]:g}, not {values['Re']:g}")
        section = Section(self._surfaces, [values[name] for name in CST_TERMS])
        if surfaces_cross(section.surfaces):
            raise RunFailed("the CST terms make the upper and lower surfaces cross")

        angles = sorted(set(np.atleast_1d(values["alpha"]).astype(float).tolist()))
        polar = self.solve(section, angles, float(values["Re"]), folder)
        if np.ndim(values["alpha"]) == 0:
            return polar[angles[0]]
        return [{"alpha": angle, **polar[angle]} for angle in angles if angle in polar]

    def read_field(self, name: str, row: Point, folder: Path) -> Field | None:
        """Cp, against x and the side: 1 for the upper surface and -1 for the lower."""
        if name.casefold() != "cp":
            return None
        angles = [value for key, value in row.items() if key.lower() == "alpha"]
        swept = angle_folder(folder, angles[0]) if angles else folder
        try:
            return self.pressure(swept if swept.is_dir() else folder)
        except FileNotFoundError:
            return None

    @abstractmethod
    def pressure(self, folder: Path) -> Field:
        """Cp from the files of one angle."""

    @abstractmethod
    def solve(self, section: Section, angles: list[float], reynolds: float, folder: Path) -> Polar:
        """The angles that converged. Raises `RunFailed` if none did."""
