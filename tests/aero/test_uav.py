from dataclasses import replace

import numpy as np
import pytest

from lofty.aero.cases import get_case
from lofty.aero.uav import openfoam as solver
from lofty.aero.uav.extrusion import extrude
from lofty.aero.uav.geometry import Aircraft
from lofty.aero.uav.lattice import Lattice
from lofty.aero.uav.openfoam import OpenFoam, settled_forces
from lofty.aero.uav.polymesh import polymesh
from lofty.aero.uav.side_view import SideView, Zone
from lofty.errors import RunFailed

DISTORTED = Aircraft(b=6, b_sbw=6, L_sbw=0.4, h_pyl=0.04, l_tail=1.5, b_ht=1.5, h_vt=0.3)


@pytest.fixture(scope="module")
def mesh():
    return polymesh(extrude(SideView.load(), DISTORTED))


@pytest.fixture
def gmsh():
    try:
        import gmsh  # noqa: F401
    except (ImportError, OSError) as error:
        pytest.skip(f"gmsh cannot be loaded: {error}")


def face_areas(mesh):
    a, b, c, d = np.moveaxis(mesh.points[mesh.faces], 1, 0)
    return np.cross(c - a, d - b) / 2


def test_every_cell_is_closed_and_has_volume(mesh):
    areas, inner = face_areas(mesh), len(mesh.neighbours)

    def out_of_each_cell(flux):
        cells = mesh.owners.max() + 1
        return np.bincount(mesh.owners, flux, cells) - np.bincount(mesh.neighbours, flux[:inner], cells)

    assert max(abs(out_of_each_cell(part)).max() for part in areas.T) < 1e-10
    assert out_of_each_cell(np.vecdot(areas, mesh.points[mesh.faces].mean(axis=1))).min() > 0
    assert np.all(mesh.owners[:inner] < mesh.neighbours)


def test_the_walls_have_the_designs_dimensions(mesh):
    def extent(zone):
        points = mesh.points[mesh.faces[mesh.patches == zone]].reshape(-1, 3)
        return points.min(axis=0), points.max(axis=0)

    planform = abs(face_areas(mesh)[mesh.patches == Zone.WING, 2]).sum() / 2
    assert planform == pytest.approx(0.55 * 3, rel=0.03)  # The pod hides a little.
    assert extent(Zone.WING)[1][1] == pytest.approx(3)
    assert extent(Zone.STRUT)[1][1] == pytest.approx(2.7, abs=0.02)
    assert extent(Zone.TAILPLANE)[1][1] == pytest.approx(0.75)
    assert extent(Zone.TAILPLANE)[0][0] + 0.3 / 4 - 0.55 / 4 == pytest.approx(1.5)
    assert extent(Zone.BODY)[1][2] == pytest.approx(-0.14 + 0.3, abs=0.05)  # To within a cell.
    assert extent(Zone.PYLON)[0][2] == pytest.approx(-0.064, abs=0.005)


def test_every_design_has_the_same_topology(mesh):
    other = polymesh(extrude(SideView.load(), Aircraft()))
    assert np.array_equal(other.faces, mesh.faces)
    assert not np.allclose(other.points, mesh.points)


def test_gmsh_remakes_the_shipped_side_view(gmsh):
    from lofty.aero.uav.side_meshing import mesh_side_view

    made, shipped = mesh_side_view(), SideView.load()
    assert np.bincount(made.zones) == pytest.approx(np.bincount(shipped.zones), rel=0.2)
    walls = [np.unique(side.cells[side.zones == Zone.WING]) for side in (made, shipped)]
    assert np.ptp(made.points[walls[0]], axis=0) == pytest.approx(np.ptp(shipped.points[walls[1]], axis=0))


@pytest.mark.parametrize(("point", "reason"), [({"span": 8}, "no input span"), ({"b": -8}, "positive")])
def test_a_point_that_is_no_aircraft_is_a_failed_run(tmp_path, point, reason):
    with pytest.raises(RunFailed, match=reason):
        OpenFoam().run(point, tmp_path)


@pytest.mark.parametrize(
    ("lift", "reason"), [(np.full(40, 1e93), "diverged"), (np.linspace(0.5, 0.6, 40), "not converged")]
)
def test_bad_forces_are_a_failed_run(tmp_path, lift, reason):
    rows = np.column_stack([np.arange(40), np.full(40, 0.03), lift])
    np.savetxt(history := tmp_path / "coefficient.dat", rows, header="Time Cd Cl")
    with pytest.raises(RunFailed, match=reason):
        settled_forces(history)


@pytest.mark.parametrize("header", ["Time Cd Cl", "Time Cd Cs Cl", "Time Cd Cd(f) Cd(r) Cl Cl(f)"])
def test_forces_are_found_among_any_versions_columns(tmp_path, header):
    row = [{"Cd": 0.03, "Cl": 0.6}.get(name, 0.01) for name in header.split()[1:]]
    np.savetxt(history := tmp_path / "coefficient.dat", [[step, *row] for step in range(40)], header=header)
    assert settled_forces(history) == pytest.approx({"CL": 0.6, "CD": 0.03})


def test_the_lattice_repeats_its_table_and_agrees_with_lifting_line_theory(tmp_path):
    pytest.importorskip("aerosandbox")
    case = get_case("uav")
    row = case.cheap.iloc[0]
    result = Lattice().run(row[case.inputs].to_dict(), tmp_path)
    assert result == pytest.approx({"CL": row["CL"], "CD": row["CD"]}, rel=1e-5)
    assert result["CD"] == pytest.approx(result["CL"] ** 2 / (np.pi * row["b"] / 0.55), rel=0.1)


def test_a_small_openfoam_case_is_near_the_full_one(openfoam, gmsh, tmp_path):
    """Any coarser, and the drag moves by several per cent with the version of gmsh."""
    case = get_case("uav")
    row = case.pool.iloc[0]
    (folder := tmp_path / "run 1").mkdir()
    result = OpenFoam(refinement=0.6).run(row[case.inputs].to_dict(), folder)
    assert result == pytest.approx({"CL": row["CL"], "CD": row["CD"]}, rel=0.2)


def test_a_folded_mesh_is_a_failed_run(openfoam, tmp_path, monkeypatch):
    def folded(*arguments):
        extrusion = extrude(*arguments)
        return replace(extrusion, points=extrusion.points[np.r_[:20, 21, 20, 22 : len(extrusion.points)]])

    monkeypatch.setattr(solver, "extrude", folded)
    with pytest.raises(RunFailed, match="the mesh is invalid"):
        OpenFoam().run({}, tmp_path)
