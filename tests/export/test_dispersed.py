"""Draws of a table, and its split into a baseline and an increment."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import interpn
from scipy.io import loadmat
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
GRID = {"alpha": "-4:16:4", "Re": [1e5, 5e5, 2e6], "flap": [10, 20, 30]}


def cells(written):
    return np.stack(np.meshgrid(*written.grid.values(), indexing="ij"), axis=-1)


def test_the_draws_are_the_models_own_and_keep_its_symmetry_and_limits(fin, tmp_path):
    written = fin.export(tmp_path / "fin.mat", {"beta": "-10:10:2.5"}, draws=200, seed=3)
    saved = loadmat(tmp_path / "fin.mat")
    side = saved["CY_draws"]
    assert side.shape == (*saved["CY"].shape, 200) == (9, 3, 2, 200)
    x = cells(written).reshape(-1, 4)
    np.testing.assert_allclose(side[..., 0].ravel(), fin.draw(3).predict(x)[:, 0], atol=1e-8)
    np.testing.assert_allclose(side, -side[::-1], atol=1e-8)
    assert saved["eta_draws"].max() <= 1
    np.testing.assert_allclose(side.std(axis=-1).ravel(), fin.std(x, noise=False)[:, 0], rtol=0.4, atol=1e-5)


def test_an_increment_is_0_at_the_baseline_and_has_its_own_interval(wing, tmp_path):
    model = wing(3)
    written = model.export(tmp_path / "wing.mat", GRID | {"flap": [1, 30]}, baseline={"flap": 0})
    saved = loadmat(tmp_path / "wing.mat", squeeze_me=True)
    assert saved["flap"].tolist() == [0, 1, 30]
    np.testing.assert_allclose(
        saved["CL_baseline"][..., None] + saved["CL_increment"], saved["CL"], atol=1e-14
    )
    assert not any(saved[f"CL_increment{end}"][..., 0].any() for end in ("", "_lower", "_upper"))
    line = cells(written)[2, 1]
    assert saved["CL_baseline_upper"][2, 1] == pytest.approx(model.interval(line, noise=False)[1][0, 0])
    drawn = model.sample(line, 20_000, noise=False)[..., 0]
    expected = np.ptp(np.quantile(drawn - drawn[:, :1], [0.025, 0.975], axis=0), axis=0)
    widths = (saved["CL_increment_upper"] - saved["CL_increment_lower"])[2, 1]
    np.testing.assert_allclose(widths, expected, rtol=0.06)


def test_the_command_writes_the_same_in_rows(fin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fin.save("fin.npz")
    for name in ("fin.csv", "fin.xlsx", "fin.mat"):
        command = f"export fin.npz -o {name} --grid beta=0,5 --draws 3 --baseline flap=0,fin=small"
        assert CliRunner().invoke(app, command).exit_code == 0
    rows, saved = pd.read_csv("fin.csv"), loadmat("fin.mat")
    np.testing.assert_allclose(rows["CY_draw_3"], saved["CY_draws"][..., 2].ravel(), atol=1e-15)
    np.testing.assert_allclose(rows["eta_baseline"] + rows["eta_increment"], rows["eta"])
    assert not rows.query("flap == 0 and fin == 'small'").filter(like="increment").any(axis=None)
    sheet = pd.read_excel("fin.xlsx", engine="openpyxl")
    pd.testing.assert_frame_equal(rows.drop(columns="fin"), sheet.drop(columns="fin"), check_dtype=False)


@pytest.mark.parametrize("baseline", [None, {"flap": 10}])
def test_jsbsim_flies_a_draw(wing, glider, tmp_path, baseline):
    model = wing(3)
    written = model.export(tmp_path / "aircraft/glider/Systems/wing.xml", GRID, draws=3, baseline=baseline)
    assert [path.name for path in written.paths] == [
        "wing.xml",
        "wing-001.xml",
        "wing-002.xml",
        "wing-003.xml",
    ]
    x = cells(written)
    drawn = model.draws(3).predict(x.reshape(-1, 3))[1].reshape(*x.shape[:3], 2)
    fdm = glider("wing-002", Re=4e5, flap=12)
    for _ in range(30):
        point = [fdm["aero/alpha-deg"], 4e5, 12]
        assert fdm.run()
        expected = interpn(list(written.grid.values()), drawn, point)[0]
        np.testing.assert_allclose([fdm["wing/CL"], fdm["wing/CD"]], expected, rtol=1e-7)
    if baseline:
        assert fdm["wing/CL_increment"] > 0
        fdm["wing/flap"] = 10
        fdm.run()
        assert fdm["wing/CL_increment"] == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.c", {"draws": 2}, r"model.draw\(seed\)"),
        ("a.onnx", {"baseline": {"flap": 0}}, "takes no baseline"),
        ("a.xml", {"intervals": True}, "no room for intervals"),
        ("a.mat", {"draws": -1}, "whole number"),
        ("a.mat", {"draws": 2.5}, "whole number"),
        ("a.xml", {"draws": 2, "seed": -1, "grid": GRID}, "seed"),
        ("a.mat", {"baseline": "flap=0"}, "by name"),
        ("a.mat", {"baseline": {"flaps": 0}}, "Did you mean 'flap'"),
        ("a.mat", {"baseline": {"Re": 0}}, "above 0"),
        ("a.xlsx", {"draws": 9000, "grid": GRID}, "columns"),
        ("a.mat", {"draws": 9000, "grid": GRID | {"alpha": "0:10:0.01"}}, "fewer draws"),
    ],
)
def test_bad_requests_write_nothing(wing, tmp_path, name, options, message):
    with pytest.raises(lofty.DataError, match=message):
        wing(3).export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_file_of_the_users_own_is_not_replaced_by_a_draw(wing, tmp_path):
    (tmp_path / "wing-002.xml").write_text("<mine/>")
    with pytest.raises(lofty.DataError, match="a file of yours"):
        wing(3).export(tmp_path / "wing.xml", GRID, draws=2)
