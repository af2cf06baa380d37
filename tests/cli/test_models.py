"""`lofty fit`, `predict`, `report` and `optimize`."""

import io
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.cli.app import main
from lofty.io.formats import delimited

SOLVERS = """
def solve(point, bias=0.0):
    alpha, camber = point["alpha"], point["camber"]
    return {"CL": 0.1 * (alpha + camber) + bias, "CD": 0.01 + 1e-4 * (alpha**2 + 3 * camber**2)}
"""
STUDY = """
outputs = ["CL", "CD"]
inputs = { alpha = [0, 10], camber = [0, 4] }
levels.low = { runs = 25, python = "solvers.py:solve", options = { bias = 0.1 } }
levels.high = { runs = 5, python = "solvers.py:solve" }
"""


def table(count, bias=0.0):
    alpha, camber = np.random.default_rng(count).uniform([0, 0], [10, 4], (count, 2)).T
    drag = 0.01 + 1e-4 * (alpha**2 + 3 * camber**2)
    return pd.DataFrame({"alpha": alpha, "camber": camber, "CL": 0.1 * (alpha + camber) + bias, "CD": drag})


@pytest.fixture(scope="module")
def model():
    return lofty.fit(table(30, 0.1), table(8), outputs=["CL", "CD"])


@pytest.fixture
def command(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table(30, 0.1).to_csv("low.csv")
    table(8).to_csv("high.csv")
    model.save("wing.npz")

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["lofty", *arguments])
        with pytest.raises(SystemExit) as exit_, warnings.catch_warnings(action="default"):
            main()
        out, err = capsys.readouterr()
        assert exit_.value.code == code, err
        return out, err

    return run


def test_fit_shows_what_it_took_and_saves_the_same_model(command, model):
    out, err = command("fit", "low.csv", "high.csv", "--outputs", "CL, CD", "-o", "new/model.npz")
    assert "Inputs: alpha (" in err
    assert "Unnamed: 0 (label)" in err
    assert out.strip() == str(model.assess())
    assert np.array_equal(lofty.load("new/model.npz").predict([5, 2]), model.predict([5, 2]))


def test_predict_streams_with_one_header_and_one_warning(command, model, monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "_CELLS_IN_A_BLOCK", 4)
    (tmp_path / "points.csv").write_text("Camber;alpha\n2;5\n2;50\n1,5;3\n40;5\n1;1\n")
    out, err = command("predict", "wing.npz", "points.csv", "--derivatives")
    found = pd.read_csv(io.StringIO(out))
    assert list(found)[:6] == ["alpha", "camber", "CL", "CL_lower", "CL_upper", "CD"]
    assert found.camber.tolist() == [2, 2, 1.5, 40, 1]
    assert found.CD_upper[0] == pytest.approx(model.interval([5, 2])[1][0, 1])
    assert [found.dCL_dalpha[0], found.dCD_dcamber[0]] == pytest.approx([0.1, 12e-4], rel=0.03)
    assert err.count("warning") == 1


def test_a_bad_point_leaves_the_old_predictions(command, tmp_path):
    (tmp_path / "points.csv").write_text("alpha,camber\n5,2\n5,x\n")
    (tmp_path / "out.csv").write_text("old")
    assert "line 3" in command("predict", "wing.npz", "points.csv", "-o", "out.csv", code=2)[1]
    assert (tmp_path / "out.csv").read_text() == "old"


def test_no_points_give_only_a_header(command, tmp_path):
    (tmp_path / "points.csv").write_text("alpha,camber\n")
    assert command("predict", "wing.npz", "points.csv")[0].count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit low.csv high.csv", "Say which columns are the outputs"),
        ("fit low.csv high.csv --outputs CL CD", "--outputs CL,CD"),
        ("fit low.csv -o high.csv --outputs CL", "high.npz"),
        ("fit low.csv high.csv --outputs CL --method krig", "krig"),
        ("predict wing.npz high.csv -o high.csv", "cannot also be written"),
        ("predict wing.npz high.csv -o new.ods", "new.csv"),
        ("predict high.csv wing.npz", "high.csv"),
        ("report wing.npz -o wing.npz", "wing.html"),
        ("optimize wing.npz --minimize CD --fix alpha", "Re=5e5"),
        ("optimize wing.npz --minimize CD --subject-to CL>=9", "No feasible design"),
        ("optimize wing.npz --minimize CD --verify", "study's folder"),
    ],
)
def test_mistakes_get_one_message_and_lose_nothing(command, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    out, err = command(*arguments.split(), code=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_optimize_over_two_conditions(command):
    out, _ = command(
        *("optimize", "wing.npz", "--minimize", "cruise.CD + climb.CD"),
        *("--condition", "cruise:alpha", "--condition", "climb:alpha=8", "--subject-to", "cruise.CL == 0.7"),
    )
    found = pd.read_csv(io.StringIO(out), index_col="condition")
    np.testing.assert_allclose(found[["alpha", "camber"]], [[6, 1], [8, 1]], atol=0.1)


def test_a_study_is_optimised_verified_and_reported(command, tmp_path):
    (tmp_path / "solvers.py").write_text(SOLVERS)
    (tmp_path / "study.toml").write_text(STUDY)
    command("run", "study.toml", "--out", "wing")
    out, err = command("optimize", "wing", "--minimize", "CD", "--subject-to", "CL >= 0.6", "--verify")
    last = lofty.read("wing/runs.csv").query("level == 'high'").iloc[-1]
    assert last.alpha == lofty.read(_saved(tmp_path, out)).alpha[0] == pytest.approx(4.5, abs=0.2)
    assert f"CL: the solver gives {last.CL:.5g}" in err
    command("report", "wing", "--test", "high.csv", "-o", "page.html")
    assert "6 expensive runs" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_sweep_is_verified_at_its_nearest_row(command, tmp_path, monkeypatch):
    monkeypatch.setattr("lofty.workflows.study.write_study_report", lambda *_: None)  # It is tested above.
    polar = (
        "def polar(point):\n    return [{'alpha': a} | solve(point | {'alpha': a}) for a in range(0, 11, 2)]"
    )
    (tmp_path / "solvers.py").write_text(SOLVERS + polar)
    (tmp_path / "study.toml").write_text(
        STUDY.replace(
            '5, python = "solvers.py:solve" }', '5, python = "solvers.py:polar", sweep = ["alpha"] }'
        )
    )
    command("run", "study.toml", "--out", "wing")
    _, err = command("optimize", "wing", "--minimize", "CD", "--subject-to", "CL >= 0.6", "--verify")
    last = lofty.read("wing/runs.csv").query("level == 'high' and alpha == 4").iloc[-1]
    assert last.camber == pytest.approx(1.5, abs=0.2)
    assert "nearest row has alpha = 4." in err
    assert f"CL: the solver gives {last.CL:.5g}" in err


def _saved(folder, text):
    (folder / "best.csv").write_text(text)
    return folder / "best.csv"
