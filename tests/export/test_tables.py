import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.io import loadmat
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app
from lofty.export.model import scattered

pytestmark = pytest.mark.filterwarnings("ignore:Some points lie outside")


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_default_tables_meet_the_tolerance_and_say_how_closely(wing, inputs, tmp_path):
    model = wing(inputs)
    written = model.export(tmp_path / "wing.mat")
    saved = loadmat(tmp_path / "wing.mat", squeeze_me=True)
    axes, x = [saved[name] for name in model.inputs], scattered(model.data.space, 4000, seed=7)
    assert [[axis[0], axis[-1]] for axis in axes] == [[-4, 16], [1e5, 2e6], [0, 30]][:inputs]
    closeness = []
    for name, y in zip(model.outputs, model.predict(x).T, strict=True):
        deviation = np.sqrt(np.mean((RegularGridInterpolator(axes, saved[name])(x) - y) ** 2))
        closeness.append(deviation / max(0.1 * model.assess()[name].rmse, 1e-4 * y.std()))
        assert written.deviation[name] == pytest.approx(deviation, rel=0.15)
    assert 0.4 < max(closeness) < 1  # Neither too coarse nor wastefully fine.
    corner = [axis[1] for axis in axes]
    assert saved["CD_upper"][(1,) * inputs] == pytest.approx(model.interval([corner])[1][0, 1])
    assert "Outside the bounds" in " ".join(saved["about"])


def test_the_csv_is_what_predict_gives_and_the_workbook_holds_the_same(wing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wing().save("wing.npz")
    for name in ("wing.csv", "wing.xlsx"):
        done = CliRunner().invoke(app, f"export wing.npz -o {name} --grid alpha=-4:16:0.1 Re=2e5,1e6")
        assert "201 alpha × 2 Re" in done.stdout and "linear interpolation" in done.stdout
    table = pd.read_csv("wing.csv")
    assert table["alpha"].unique().tolist() == [tenths / 10 for tenths in range(-40, 161)]
    assert CliRunner().invoke(app, "predict wing.npz wing.csv -o again.csv").exit_code == 0
    pd.testing.assert_frame_equal(table, pd.read_csv("again.csv"))
    pd.testing.assert_frame_equal(table, pd.read_excel("wing.xlsx", engine="openpyxl"), check_dtype=False)
    assert f"error {wing().assess()['CL'].rmse:.3g}" in (tmp_path / "wing.csv.txt").read_text()


def test_a_table_keeps_symmetry_limits_and_choices(fin, tmp_path):
    written = fin.export(tmp_path / "fin.csv")
    assert "OVER" not in str(written)
    beta, *others = (points.tolist() for points in written.grid.values())
    assert others == [[0, 10, 20], [0, 1], [0.2]]
    assert all(-point in beta for point in beta if point <= 10)
    table = pd.read_csv(tmp_path / "fin.csv")
    assert set(table["fin"]) == {"small", "'=large"}
    assert table.loc[table["beta"] == 0, "CY"].abs().max() < 1e-12
    assert table["eta_upper"].max() <= 1
    fin.export(tmp_path / "fin.xlsx", ["fin==large", "beta=0,5"])
    assert pd.read_excel(tmp_path / "fin.xlsx", engine="openpyxl")["fin"].tolist() == ["=large"] * 6
    with pytest.raises(lofty.DataError, match="fin has no choice 'smal'"):
        fin.export(tmp_path / "fin.csv", {"fin": "smal"})


def test_a_coarse_grid_is_written_and_called_coarse(wing, tmp_path):
    written = wing(3).export(tmp_path / "wing.csv", {"alpha": [16, -4], "flap": 10})
    assert "OVER" in str(written)
    assert [len(points) for points in written.grid.values()][::2] == [2, 1]
    with pytest.warns(lofty.ExtrapolationWarning, match=r"past the bounds of alpha \(-4 to 16\)"):
        assert wing().export(tmp_path / "wing.csv", "alpha=0:20:8").grid["alpha"].tolist() == [0, 8, 16, 20]


@pytest.mark.parametrize("inputs", [1, 2, 3, 4])
def test_jsbsim_flies_on_the_tables(wing, glider, inputs, tmp_path):
    model, folder = wing(inputs, "hk"), tmp_path / "aircraft/glider"
    grid = [("alpha", "-4:16:1"), ("Re", [1e5, 3e5, 2e6]), ("flap", "0:30:10"), ("Mach", [0.1, 0.5])][:inputs]
    axes = model.export(folder / "Systems/wing.xml", dict(grid)).grid.values()
    held = dict(list({"Re": 4e5, "flap": 12, "Mach": 0.2}.items())[: inputs - 1])
    fdm = glider("wing", **held)
    cells = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    linear = RegularGridInterpolator(
        tuple(axes), model.predict(cells.reshape(-1, inputs)).reshape(*cells.shape[:-1], 2)
    )
    for _ in range(30):
        alpha = fdm["aero/alpha-deg"]
        assert fdm.run()
        np.testing.assert_allclose([fdm["wing/CL"], fdm["wing/CD"]], linear([alpha, *held.values()])[0])
    assert fdm["aero/lift"] == pytest.approx(fdm["aero/qbar-area"] * fdm["wing/CL"])
    assert 0 < alpha < 8.9  # The lift has bent the path upwards.


def test_jsbsim_names_an_input_that_is_not_set(wing, glider, tmp_path):
    folder = tmp_path / "aircraft/glider"
    wing(2, "hk").export(folder / "Systems/wing.xml", ["alpha=-4:16:4", "Re=1e5,2e6"])
    glider("wing", Re=4e5)
    script = "import jsbsim; fdm = jsbsim.FGFDMExec('.'); fdm.load_model('glider'); fdm.run_ic()"
    # JSBSim ends its process after this error.
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "wing/Re does not exist" in done.stderr


def test_a_keyword_of_matlab_is_renamed(tmp_path):
    x = np.random.default_rng(0).random((12, 2))
    model = lofty.fit((x, x.sum(axis=1)), inputs=["case", "until"], outputs="function", method="hk")
    model.export(tmp_path / "a.mat")
    saved = loadmat(tmp_path / "a.mat", squeeze_me=True)
    assert not {"case", "until", "function"} & set(saved)
    assert saved["function_2"].shape == (len(saved["case_2"]), len(saved["until_2"]))
    assert "case is called case_2." in list(saved["about"])


def test_a_table_takes_few_predictions_and_no_further_fit(wing, tmp_path, monkeypatch):
    model, counts = wing(3), []
    rmse = [model.assess()[name].rmse for name in model.outputs]
    predict = lofty.Surrogate.predict
    monkeypatch.setattr(lofty.Surrogate, "predict", lambda self, x: counts.append(len(x)) or predict(self, x))
    monkeypatch.delattr(lofty.Surrogate, "assess")
    written = model.export(tmp_path / "wing.xml")
    assert sum(counts) - np.prod([len(points) for points in written.grid.values()]) < 40_000
    np.testing.assert_allclose(list(written.tolerance.values()), np.multiply(rmse, 0.1))


def test_a_slow_export_shows_its_progress(wing, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lofty.progress.PATIENCE", 0)
    wing(2, "hk").export(tmp_path / "wing.csv", ["alpha=-4:16:0.1", "Re=1e5:2e6:2e4"])
    assert "Writing the rows: 2 of 5" in capsys.readouterr().err


def test_names_stay_text(tmp_path):
    names = ["=cmd|' /C calc'!A0", "</description>&\x01", "C L", "C_L"]
    x = np.random.default_rng(0).random((12, 2))
    runs = pd.DataFrame(np.c_[x, x[:, 0] + x[:, 1] ** 2, x[:, 0] * x[:, 1]], columns=names)
    model = lofty.fit(runs, inputs=names[:2], outputs=names[2:], method="hk")
    for suffix in ("csv", "xlsx", "xml", "mat"):
        model.export(tmp_path / f"a.{suffix}", dict.fromkeys(names[:2], (0.4, 0.5)))
    assert (tmp_path / "a.csv").read_text().startswith("'=cmd")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book["Table"]["A1"].value == names[0]
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}
    system = ElementTree.parse(tmp_path / "a.xml")
    assert "</description>&" in system.findtext("description")
    assert [each.get("name") for each in system.findall("function")] == ["a/C_L_2", "a/C_L"]
    assert loadmat(tmp_path / "a.mat")["C_L"][0, 1] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("name", "grid", "message"),
    [
        ("a.csv", ["alpha=0:1:1e-4", "Re=1e5:2e6:100"], "over 10,000,000 cells"),
        ("a.csv", "alpha=0:1:1e-30", "over 10,000,000 cells"),
        ("a.csv", "alpha=0:9:2e-5", "over 1,000,000 cells. Use --grid to .* some of Re, as in"),
        ("a.xlsx", ["alpha=0:10:0.001", "Re=1e5:2e6:1e4"], "an Excel sheet holds"),
        ("a.csv", "alpah=0:1:1", "Did you mean 'alpha'"),
        ("a.csv", ["alpha=1", "Alpha=2"], "names alpha twice"),
        ("a.csv", "0:10:1", "Name the input"),
        *(
            ("a.csv", f"alpha={bad}", "first:last:step")
            for bad in ["0:9", "0:9:0", "9:0:1", "nan", "", "0:inf:1"]
        ),
        ("a.csv", {"alpha": ["0:9:1", 12]}, "first:last:step"),
        ("a.csv", {"Re": [0, 1e6]}, "above 0"),
        ("a.c", "alpha=0:9:1", "takes no grid"),
        ("a.json", None, r"\.csv, \.xlsx"),
    ],
)
def test_bad_requests_get_a_message_and_write_nothing(wing, tmp_path, name, grid, message):
    with pytest.raises(lofty.DataError, match=message):
        wing().export(tmp_path / name, grid)
    assert not list(tmp_path.iterdir())
