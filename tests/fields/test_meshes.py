"""Fields from and to VTK's files. The inputs are written by hand, and VTK's own readers open the outputs."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lofty
from lofty.aero.programs import find_program
from lofty.solvers.field_files import FieldFile
from lofty.workflows.predict import predict_file

vtk = pytest.importorskip("vtk")
from vtkmodules.util.numpy_support import vtk_to_numpy  # noqa: E402


def pressure(alpha, points):
    return alpha * (1 - points[:, 0]) + np.sin(points[:, 1]) * alpha**2 / 10


def plate(count):
    x, y = np.meshgrid(np.linspace(0, 1, count), np.linspace(0, 2, count))
    corner = np.arange(count**2).reshape(count, count)[:-1, :-1].ravel()
    return np.c_[x.ravel(), y.ravel(), 0.1 * (x * y).ravel()], corner[:, None] + [0, 1, count + 1, count]


def words(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def write(path, alpha, count=6, on_cells=False):
    points, quads = plate(count)
    values = pressure(alpha, points[quads].mean(axis=1) if on_cells else points)
    if path.suffix == ".vtk":
        path.write_text(
            f"# vtk DataFile Version 3.0\nplate\nASCII\nDATASET POLYDATA\nPOINTS {len(points)} double\n"
            f"{words(points)}\nPOLYGONS {len(quads)} {5 * len(quads)}\n"
            f"{words(np.c_[np.full(len(quads), 4), quads])}\n"
            f"{'CELL' if on_cells else 'POINT'}_DATA {len(values)}\n"
            f"SCALARS T double\nLOOKUP_TABLE default\n{words(0 * values)}\n"
            f"SCALARS Pressure_Coefficient double\nLOOKUP_TABLE default\n{words(values)}\n"
            f"VECTORS U double\n{words(np.c_[values, 2 * values, 3 * values])}\n"
        )
        return path

    def array(name, cells, kind="Float64", parts=1):
        return (
            f'<DataArray type="{kind}" Name="{name}" NumberOfComponents="{parts}" format="ascii">'
            f"{words(cells)}</DataArray>"
        )

    kind, cells = ("PolyData", "Polys") if path.suffix == ".vtp" else ("UnstructuredGrid", "Cells")
    place = "CellData" if on_cells else "PointData"
    path.write_text(
        f'<VTKFile type="{kind}"><{kind}><Piece NumberOfPoints="{len(points)}" '
        f'NumberOf{cells}="{len(quads)}">'
        f"<Points>{array('Points', points, parts=3)}</Points><{cells}>{array('connectivity', quads, 'Int32')}"
        f"{array('offsets', 4 + 4 * np.arange(len(quads)), 'Int32')}"
        f"{array('types', [9] * len(quads), 'UInt8')}"
        f"</{cells}><{place}>{array('Cp', values)}</{place}></Piece></{kind}></VTKFile>"
    )
    return path


def level(folder, suffix, on_cells=False, counts=(9, 9, 12, 9, 14)):
    folder.mkdir()
    for alpha, count in enumerate(counts):
        write(folder / f"{alpha}{suffix}", alpha, count, on_cells)
    (folder / "inputs.csv").write_text(
        "file,alpha\n" + "".join(f"{a}{suffix},{a}\n" for a in range(len(counts)))
    )
    return folder


def opened(path):
    reader = vtk.vtkDataSetReader() if path.suffix == ".vtk" else vtk.vtkXMLGenericDataObjectReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def predicted(model, folder, name, alphas=(2.5,), field="Cp"):
    model.save(folder / "model.npz")
    (folder / "points.csv").write_text("alpha\n" + "".join(f"{alpha}\n" for alpha in alphas))
    predict_file(folder / "model.npz", str(folder / "points.csv"), folder / name, field=field)
    return folder / name


@pytest.mark.parametrize("on_cells", [False, True])
@pytest.mark.parametrize("suffix", [".vtu", ".vtk", ".vtp"])
def test_runs_on_different_meshes_give_a_mesh_with_the_field(tmp_path, suffix, on_cells):
    model = lofty.fit(level(tmp_path / "runs", suffix, on_cells), fields="Cp", method="hk")
    grid = opened(predicted(model, tmp_path, f"out{suffix}"))
    assert (grid.GetNumberOfPoints(), grid.GetNumberOfCells(), grid.GetCellType(5)) == (81, 64, vtk.VTK_QUAD)
    places = vtk_to_numpy(grid.GetPoints().GetData())
    if on_cells:
        places = np.array(
            [places[[grid.GetCell(at).GetPointId(k) for k in range(4)]].mean(axis=0) for at in range(64)]
        )
    arrays = grid.GetCellData() if on_cells else grid.GetPointData()
    value, lower, upper = (vtk_to_numpy(arrays.GetArray(name)) for name in ("Cp", "Cp_lower", "Cp_upper"))
    assert value == pytest.approx(pressure(2.5, places), abs=0.03)
    field = model.field("Cp", {"alpha": 2.5})
    assert np.sort(upper - lower) == pytest.approx(np.sort(field.upper - field.lower)[0])


def test_several_points_give_a_numbered_series_that_names_its_inputs(tmp_path):
    model = lofty.fit(level(tmp_path / "runs", ".vtu"), fields="Cp", method="hk")
    predicted(model, tmp_path, "out.vtu", np.arange(10) / 4, field=None)
    files = sorted(tmp_path.glob("out*"))
    assert [path.name for path in files[::9]] == ["out_01.vtu", "out_10.vtu"]
    assert [opened(path).GetFieldData().GetArray("alpha").GetValue(0) for path in files] == list(
        np.arange(10) / 4
    )


def test_a_study_keeps_the_mesh_of_its_fields(tmp_path):
    def solver(point):
        write(tmp_path / "wall.vtu", point["alpha"])
        return {"Cp": FieldFile("wall.vtu", "Cp").read(tmp_path, point)}

    study = lofty.Study({"alpha": (0, 4)}, ["Cp"], method="hk", limits={"Cp": (None, 2)}).run(solver, runs=4)
    with pytest.warns(lofty.DataWarning, match="outside its limits"):
        grid = opened(predicted(study.model, tmp_path, "out.vtu"))
    assert (grid.GetNumberOfCells(), grid.GetPointData().GetArray("Cp_upper").GetRange()[1]) == (25, 2)


def test_a_field_with_no_mesh_is_written_as_points(tmp_path):
    alpha, span = np.arange(5.0), np.linspace(0, 1, 7)
    model = lofty.fit(({"alpha": alpha}, {"Cp": lofty.Field(np.outer(alpha, span), span)}), method="hk")
    grid = opened(predicted(model, tmp_path, "out.vtu"))
    assert vtk_to_numpy(grid.GetPoints().GetData()).tolist() == np.c_[span, np.zeros((7, 2))].tolist()
    assert vtk_to_numpy(grid.GetPointData().GetArray("Cp")) == pytest.approx(2.5 * span, abs=0.01)


def test_a_vector_is_read_by_its_components(tmp_path):
    path = write(tmp_path / "a.vtk", 2)
    field = lofty.read_field(path, "U_y", ["x", "y"])
    assert field.values == pytest.approx(2 * pressure(2, field.coords))
    with pytest.raises(lofty.DataError, match=r"no field 'U'.*U_x, U_y, U_z"):
        lofty.read_field(path, "U")


@pytest.mark.parametrize("share", [0, 0.3, 0.9])
@pytest.mark.parametrize("suffix", [".vtu", ".vtk", ".vtp"])
def test_a_file_that_is_cut_short_gets_one_message(tmp_path, capfd, suffix, share):
    path = write(tmp_path / f"a{suffix}", 2)
    path.write_text(path.read_text()[: int(share * path.stat().st_size)])
    with pytest.raises(lofty.DataError, match="cut short"):
        lofty.read_field(path)
    assert not capfd.readouterr().err


def test_a_mesh_is_no_table_of_runs(tmp_path):
    with pytest.raises(lofty.DataError, match=r"is a mesh.*--field"):
        lofty.fit(level(tmp_path / "runs", ".vtu"), outputs="Cp")


@pytest.mark.skipif(not find_program("SU2_CFD"), reason="SU2 is not installed")
def test_su2s_surfaces_go_through_evaluate_and_fit_to_a_mesh(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(find_program("SU2_CFD").parent), prepend=":")
    shutil.copytree(Path(__file__).parents[2] / "examples/su2/case", tmp_path / "case")
    config = tmp_path / "case/flow.cfg"
    settings = config.read_text().replace("SURFACE_CSV", "SURFACE_PARAVIEW").replace("{{mach}}", "0.4")
    config.write_text(settings + "MARKER_PLOTTING= ( wall )\n")
    (tmp_path / "study.toml").write_text(
        'outputs = ["CL", "Cp"]\ninputs = { alpha = [0, 3] }\n[levels.high]\nruns = 4\ntemplate = "case"\n'
        'command = ["sh", "run.sh", "0.12"]\nresults = "history.csv"\nfields = { Cp = "surface.vtu" }\n'
    )
    (tmp_path / "angles.csv").write_text("alpha\n0.5\n1\n2\n3\n")
    command = [sys.executable, "-c", "from lofty.cli.app import main; main()", "evaluate", "study.toml"]
    subprocess.run([*command, "angles.csv", "-o", "runs.csv"], cwd=tmp_path, check=True)
    model = lofty.fit(tmp_path / "runs.csv", outputs="CL", fields="Cp", method="hk")
    grid = opened(predicted(model, tmp_path, "out.vtu"))
    assert (grid.GetNumberOfCells(), grid.GetCellType(0)) == (64, vtk.VTK_LINE)
    x, cp = vtk_to_numpy(grid.GetPoints().GetData())[:, 0], vtk_to_numpy(grid.GetPointData().GetArray("Cp"))
    lift = np.trapezoid(np.r_[cp, cp[0]], np.r_[x, x[0]])
    assert abs(lift) == pytest.approx(model.predict({"alpha": 2.5})[0, 0], rel=0.02)
