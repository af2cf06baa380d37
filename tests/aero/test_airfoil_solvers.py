import itertools
import pickle

import numpy as np
import pytest

import lofty
from lofty.aero.airfoil.baselines import load_baseline, naca_outline
from lofty.aero.airfoil.grid import c_grid
from lofty.aero.airfoil.section import Section, cosine_spacing
from lofty.aero.airfoil.su2 import Su2, converged_forces
from lofty.aero.airfoil.xfoil import Xfoil
from lofty.aero.cases import get_case, mesh_family
from lofty.errors import DataError, RunFailed


def area(points):
    x, y = np.moveaxis(points, -1, 0)
    return np.sum(x * np.roll(y, -1, axis=-1) - y * np.roll(x, -1, axis=-1), axis=-1) / 2


def test_the_cells_fill_the_space_between_the_two_boundaries():
    grid = c_grid(Section(), 5, 6e5)
    cells = area(grid.points[grid.quads])
    wall, far = (abs(area(grid.points[chain])) for chain in (grid.wall, grid.far_field))
    assert len(cells) == 19_456
    assert cells.min() > 0
    assert cells.sum() == pytest.approx(far - wall, abs=1e-6)
    assert wall == pytest.approx(0.685 * 0.12 / 1.009**2, rel=5e-3)
    assert grid.wall[0] == grid.wall[-1]
    assert np.linalg.norm(grid.points[grid.far_field], axis=1).min() > 400


def test_every_corner_of_the_box_has_the_same_topology():
    centre = c_grid(Section(), 5, 6e5)
    for corner in itertools.product(*get_case("airfoil").bounds.values()):
        assert np.array_equal(c_grid(Section(cst=corner), 5, 6e5).quads, centre.quads)


@pytest.mark.parametrize("code", ["0006", "0024", "6409", "23015"])
@pytest.mark.parametrize(("alpha", "reynolds"), [(-8, 5e4), (16, 3e7)])
def test_other_airfoils_and_flows_get_a_valid_grid(code, alpha, reynolds):
    grid = c_grid(Section(load_baseline(code)), alpha, reynolds)
    assert area(grid.points[grid.quads]).min() > 0


@pytest.mark.parametrize(
    "options", [{"Re": -1}, {"alpha": "five"}, {"alpha": []}, {"u1": [0, 1]}, {"transition": "laminar"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(DataError, match=next(iter(options))):
        Xfoil(**options)


@pytest.mark.parametrize(
    "options", [{"refinement": 0}, {"iterations": 0}, {"refinement": "fine"}, {"cell_size": 0}]
)
def test_a_bad_su2_option_is_named(options):
    with pytest.raises(DataError, match=next(iter(options))):
        Su2(**options)


@pytest.mark.parametrize(("point", "reason"), [({"Mach": 0.7}, "no input Mach"), ({"l2": 0.9}, "cross")])
def test_a_point_that_makes_no_sense_is_a_failed_run(tmp_path, point, reason):
    with pytest.raises(RunFailed, match=reason):
        Su2().run(point, tmp_path)


@pytest.mark.parametrize(
    ("residual", "lift", "reason"),
    [(-7, [0.5] * 30, "residual"), (-11, np.linspace(0.5, 0.51, 30), "CL moved"), (-11, [np.nan] * 30, "CL")],
)
def test_an_unconverged_history_is_a_failed_run(tmp_path, residual, lift, reason):
    rows = "".join(f"{residual}, {value}, 0.01, 0\n" for value in lift)
    (history := tmp_path / "history.csv").write_text('"rms[P]", "CL", "CD", "CMz"\n' + rows)
    with pytest.raises(RunFailed, match=reason):
        converged_forces(history)


@pytest.mark.parametrize("name", ["airfoil", "airfoil-free"])
def test_xfoil_repeats_its_table(xfoil, tmp_path, name):
    case = get_case(name)
    row = case.cheap.iloc[3]
    result = case.solvers["low"].run(row[case.inputs].to_dict(), tmp_path)
    assert [result["CL"], result["CD"]] == pytest.approx([row["CL"], row["CD"]], rel=1e-4)


def test_xfoil_gives_ladsons_lift_and_drag(xfoil, tmp_path):
    result = Xfoil(baseline="NACA 0012", alpha=4.04, Re=6e6).run({}, tmp_path)
    assert result["CL"] == pytest.approx(0.4316, rel=0.08)  # NASA TM 4074, tripped with 80 grit.
    assert result["CD"] == pytest.approx(0.00823, rel=0.05)


def test_an_input_and_an_option_mean_the_same(xfoil, tmp_path):
    values = {"alpha": 2.0, "Re": 1e6, "u2": 0.03}
    as_inputs = Xfoil().run({name.upper(): value for name, value in values.items()}, tmp_path)
    assert as_inputs == pickle.loads(pickle.dumps(Xfoil(**values))).run({}, tmp_path)
    assert as_inputs != Xfoil().run({}, tmp_path)


def test_ncrit_and_the_transition_points_reach_xfoil(xfoil, tmp_path):
    Xfoil(alpha=2).run({"ncrit": 5, "xtr_top": 0.1}, tmp_path)
    polar = lofty.read(tmp_path / "polar1.txt")
    assert (polar.attrs["case"]["Ncrit"], polar.attrs["case"]["forced transition"]) == ("5", "0.1 and 1")
    assert polar["Top_Xtr"][0] == pytest.approx(0.1)


def test_more_laminar_flow_has_less_drag(xfoil, tmp_path):
    points = [{}, {"xtr_top": 0.2, "xtr_bottom": 0.2}, {"Ncrit": 3}, {"Ncrit": 9}]
    drags = [Xfoil(alpha=1, Re=2e6).run(point, tmp_path)["CD"] for point in points]
    assert (np.diff(drags) < -2e-4).all()
    assert drags[-1] == Xfoil(alpha=1, Re=2e6, transition="free").run({}, tmp_path)["CD"]
    with pytest.raises(RunFailed, match="xtr_top must be from 0 to 1"):
        Xfoil().run({"xtr_top": 30}, tmp_path)


def test_a_sweep_skips_the_angle_that_does_not_converge(xfoil, tmp_path):
    rows = Xfoil(alpha=[4, -4, 0, 89]).run({}, tmp_path)
    assert [row["alpha"] for row in rows] == [-4, 0, 4]
    assert [row["CL"] for row in rows] == pytest.approx([-0.42, 0, 0.42], abs=0.01)


def test_a_file_with_more_points_than_xfoil_takes_is_repanelled(xfoil, tmp_path):
    np.savetxt(dense := tmp_path / "dense.dat", naca_outline("2412", cosine_spacing(200)), "%.5f")
    expected = Xfoil(baseline="2412").run({}, tmp_path)
    assert Xfoil(baseline=dense).run({}, tmp_path) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("selig_e387", 0.6, 0.8),
        ("selig_e63", 1, 1.2),
        ("lednicer_clarky", 0.6, 0.8),
        ("lednicer_b737a", 0.3, 0.6),
    ],
)
def test_published_files_run_in_xfoil(xfoil, shared, tmp_path, name, least, most):
    assert least < Xfoil(baseline=shared / f"data/files/{name}.dat", alpha=3).run({}, tmp_path)["CL"] < most


def test_su2_gives_nasas_lift_and_drag(su2, tmp_path):
    result = Su2(alpha=10, Re=6e6).run({}, tmp_path)
    assert result["CL"] == pytest.approx(1.091, rel=0.01)  # The Turbulence Modeling Resource's, for SA.
    assert result["CD"] == pytest.approx(0.01231, rel=0.05)


def test_su2_repeats_its_table(su2, tmp_path):
    case = get_case("airfoil")
    row = case.pool.iloc[0]
    result = case.solvers["high"].run(row[case.inputs].to_dict(), tmp_path)
    assert [result["CL"], result["CD"]] == pytest.approx([row["CL"], row["CD"]], rel=1e-4)


def test_su2_and_xfoil_agree_on_a_cambered_airfoil(su2, xfoil, tmp_path):
    (rans,) = Su2(baseline="NACA 2412", alpha=[3], refinement=0.6).run({}, tmp_path)
    (panel,) = Xfoil(baseline="NACA 2412", alpha=[3]).run({}, tmp_path)
    assert [rans["CL"], rans["CM"]] == pytest.approx([panel["CL"], panel["CM"]], rel=0.1)


def test_su2_repeats_a_recorded_run_on_its_mesh(su2, tmp_path):
    row = mesh_family().query("h > 2").iloc[0]
    forces = Su2(cell_size=row["h"]).run(row[["alpha", "u2"]].to_dict(), tmp_path)
    assert forces["CD"] == pytest.approx(row["CD"], rel=1e-3)


def test_su2_out_of_iterations_is_a_failed_run(su2, tmp_path):
    with pytest.raises(RunFailed, match="did not converge"):
        Su2(alpha=[0, 2], refinement=0.3, iterations=20).run({}, tmp_path)
