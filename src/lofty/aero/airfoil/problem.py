"""What XFOIL and SU2 share: which airfoil, in which flow, a point stands for."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lofty.aero.airfoil.baselines import load_baseline
from lofty.aero.airfoil.section import CST_TERMS, Section, Surfaces, naca0012, surfaces_cross
from lofty.aero.options import check_number
from lofty.data.fields import Field
from lofty.errors import DataError, RunFailed
from lofty.solvers.base import Point, Solver

Polar = dict[float, dict[str, float]]
"""CL, CD and CM by angle of attack."""

REYNOLDS = (1e3, 1e9)


def angle_folder(folder: Path, alpha: float) -> Path:
    """Where a sweep keeps the files of one angle."""
    return folder / f"alpha{alpha:g}"


@dataclass(frozen=True, kw_only=True)
class AirfoilSolver(Solver):
    """The options of both airfoil solvers. An input of the same name takes an option's place."""

    variables: ClassVar[tuple[str, ...]] = ("alpha", "Re", *CST_TERMS)
    """Each may be an input of the study, or else is fixed by the option of that name."""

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
        self.check_variables(self._options())
        surfaces = naca0012 if self.baseline is None else load_baseline(self.baseline)
        object.__setattr__(self, "_surfaces", surfaces)

    def run(self, point: Point, folder: Path) -> dict[str, float] | list[dict[str, float]]:
        known = {name.lower(): name for name in self.variables}
        if unknown := [name for name in point if name.lower() not in known]:
            raise RunFailed(
                f"{type(self).__name__} has no input {unknown[0]}: it takes {', '.join(self.variables)}"
            )
        values = self._options() | {known[name.lower()]: value for name, value in point.items()}
        try:
            self.check_variables(values)
        except DataError as error:
            raise RunFailed(str(error)) from None
        section = Section(self._surfaces, [values[name] for name in CST_TERMS])
        if surfaces_cross(section.surfaces):
            raise RunFailed("the CST terms make the upper and lower surfaces cross")

        angles = sorted(set(np.atleast_1d(values["alpha"]).astype(float).tolist()))
        polar = self.solve(section, angles, values, folder)
        if np.ndim(values["alpha"]) == 0:
            return polar[angles[0]]
        return [{"alpha": angle, **polar[angle]} for angle in angles if angle in polar]

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.variables}

    def check_variables(self, values: Mapping[str, Any]) -> None:
        angles = np.atleast_1d(np.array(values["alpha"], dtype=object)).tolist()
        for angle in angles or [values["alpha"]]:
            check_number("alpha", angle, -90, 90)
        check_number("Re", values["Re"], *REYNOLDS)
        for name in CST_TERMS:
            check_number(name, values[name])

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
    def solve(self, section: Section, angles: list[float], flow: Mapping[str, Any], folder: Path) -> Polar:
        """The angles that converged. `flow` has each variable. Raises `RunFailed` if none did."""
