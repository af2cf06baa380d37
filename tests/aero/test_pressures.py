import numpy as np
import pytest

from lofty.aero.airfoil.pressure import pressure_lift
from lofty.aero.airfoil.section import Section
from lofty.aero.airfoil.su2 import Su2
from lofty.aero.airfoil.xfoil import Xfoil
from lofty.aero.cases import get_case
from lofty.errors import DataError
from lofty.fields.files import read_field
from lofty.fields.interpolation import resample

CASE = get_case("airfoil")


@pytest.mark.parametrize(("level", "count"), [("low", 600), ("high", 130)])
def test_the_recorded_pressures_give_the_recorded_lift(level, count):
    designs, cp = CASE.pressures(level)
    table = CASE._runs(CASE.cheap_table if level == "low" else CASE.expensive_table, "pool", "test", "cheap")
    shapes = designs[CASE.inputs].to_numpy()
    lift = [
        pressure_lift(Section(cst=shape), 5, run, cp.coords)
        for shape, run in zip(shapes, cp.values, strict=True)
    ]
    assert len(lift) == count
    assert lift == pytest.approx(designs.merge(table, on=CASE.inputs)["CL"].to_numpy(), rel=2e-3)


def test_a_case_without_pressures_says_so():
    with pytest.raises(DataError, match="no recorded pressures"):
        get_case("uav").pressures("high")


def test_xfoil_repeats_its_recorded_pressure(xfoil, tmp_path):
    designs, cp = CASE.pressures("low")
    point = designs.loc[7, CASE.inputs].to_dict()
    Xfoil().run(point, tmp_path)
    assert Xfoil().read_field("Cp", point, tmp_path).values == pytest.approx(cp.values[7], abs=1e-3)
    assert Xfoil().read_field("Cf", point, tmp_path) is None


def test_each_angle_of_a_sweep_has_its_own_pressure(xfoil, tmp_path):
    solver = Xfoil(alpha=[-3, 0.5, 4])
    for row in solver.run({}, tmp_path):
        cp = solver.read_field("Cp", row, tmp_path)
        assert pressure_lift(Section(), row["alpha"], cp.values, cp.coords) == pytest.approx(
            row["CL"], abs=1e-3
        )


def test_su2s_pressure_gives_its_lift_and_matches_its_surface_file(su2, tmp_path):
    solver = Su2(alpha=3, refinement=0.4)
    lift, cp = solver.run({}, tmp_path)["CL"], solver.read_field("Cp", {}, tmp_path)
    assert pressure_lift(Section(), 3, cp.values, cp.coords) == pytest.approx(lift, rel=3e-3)
    wall = read_field(tmp_path / "surface.csv", "Pressure")
    inner = cp.coords[:, 0] < 0.99
    moved = resample(2 * wall.values[None], wall.coords, cp.coords[inner])[0]
    assert np.allclose(moved, cp.values[inner], atol=1e-3)
