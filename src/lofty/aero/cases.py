"""The shipped cases: their bounds, their solvers, and the tables recorded from those solvers."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from lofty.aero.airfoil.pressure import AXES
from lofty.aero.airfoil.su2 import Su2
from lofty.aero.airfoil.xfoil import Xfoil
from lofty.aero.uav.lattice import Lattice
from lofty.aero.uav.openfoam import OpenFoam
from lofty.data.fields import Field
from lofty.errors import DataError
from lofty.solvers.base import Solver

TABLES = Path(__file__).with_name("tables")
CP_STEP = 1e-4
"""Recorded pressures are whole multiples of this, which keeps their files small."""

AIRFOIL_BOUNDS = {
    f"{surface}{term}": (-reach, reach)
    for surface in "ul"
    for term, reach in enumerate([0.04, 0.05, 0.08], 1)
}
UAV_BOUNDS = {
    "b": (6.0, 10.0),
    "b_sbw": (2.0, 6.0),
    "L_sbw": (0.4, 2.0),
    "h_pyl": (0.04, 0.2),
    "l_tail": (1.5, 3.0),
    "b_ht": (0.8, 1.5),
    "h_vt": (0.3, 0.6),
}


@dataclass(frozen=True)
class Case:
    """Each frame has the inputs, then the outputs, of runs that converged."""

    bounds: dict[str, tuple[float, float]]
    solvers: dict[str, Solver]
    """The live programs, of the levels "low" and "high"."""
    designs: str
    cheap_table: str
    expensive_table: str
    outputs: tuple[str, ...] = ("CL", "CD")

    @property
    def inputs(self) -> list[str]:
        return list(self.bounds)

    @property
    def cheap(self) -> pd.DataFrame:
        """Cheap runs to choose from: at every design of the pool and 300 more, but at no test design."""
        return self._runs(self.cheap_table, "pool", "cheap")

    @property
    def pool(self) -> pd.DataFrame:
        """Expensive runs to choose from."""
        return self._runs(self.expensive_table, "pool")

    @property
    def test(self) -> pd.DataFrame:
        """Expensive runs for testing only."""
        return self._runs(self.expensive_table, "test")

    def cheap_at(self, designs: pd.DataFrame) -> pd.DataFrame:
        """The cheap outputs at recorded designs, test designs included, row by row. NaN where it failed."""
        asked = designs[self.inputs].round(9)
        return asked.merge(_table(self.cheap_table), how="left", on=self.inputs)[list(self.outputs)]

    def pressures(self, level: str) -> tuple[pd.DataFrame, Field]:
        """The designs, with their roles, at which the level "low" or "high" has Cp recorded; and that Cp."""
        path = TABLES / f"{self.cheap_table if level == 'low' else self.expensive_table}-cp.npz"
        if level not in self.solvers or not path.exists():
            raise DataError(f"This case has no recorded pressures of the level {level!r}.")
        with np.load(path) as recorded:
            designs = _table(self.designs).iloc[recorded["designs"]].reset_index(drop=True)
            return designs, Field(recorded["steps"] * CP_STEP, recorded["coords"], AXES)

    def _runs(self, table: str, *roles: str) -> pd.DataFrame:
        runs = _table(self.designs).merge(_table(table), on=self.inputs)
        chosen = runs.loc[runs["role"].isin(roles), [*self.inputs, *self.outputs]]
        return chosen.dropna().reset_index(drop=True)


CASES = {
    "airfoil": Case(
        AIRFOIL_BOUNDS,
        {"low": Xfoil(transition="tripped"), "high": Su2()},
        "airfoil-designs",
        "airfoil-xfoil",
        "airfoil-su2",
    ),
    "airfoil-free": Case(
        AIRFOIL_BOUNDS,
        {"low": Xfoil(transition="free"), "high": Su2()},
        "airfoil-designs",
        "airfoil-xfoil-free",
        "airfoil-su2",
    ),
    "uav": Case(
        UAV_BOUNDS, {"low": Lattice(), "high": OpenFoam()}, "uav-designs", "uav-lattice", "uav-openfoam"
    ),
}


def get_case(name: str) -> Case:
    """The shipped case of this `name`: "airfoil", "airfoil-free" or "uav"."""
    if name not in CASES:
        raise DataError(f"There is no case {name}. The cases are: {', '.join(CASES)}.")
    return CASES[name]


def mesh_family() -> pd.DataFrame:
    """The airfoil's converged runs in SU2 on four meshes: alpha, u2, the cell size h, CL, CD and CM."""
    return _table("airfoil-su2-meshes").dropna().reset_index(drop=True)


@cache
def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(TABLES / f"{name}.csv")
