import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.aero.cases import CASES
from lofty.cli.app import main
from lofty.workflows.demo import run_demo


def test_the_demo_prints_the_error_of_the_model_that_it_writes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["lofty", "demo", "--method", "hk", "--out", str(tmp_path)])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == 0

    case, runs = CASES["airfoil"], pd.read_csv(tmp_path / "runs.csv")
    assert runs["level"].value_counts().to_dict() == {"low": 100, "high": 15}
    assert runs.merge(case.test, on=case.inputs).empty
    misses = lofty.load(tmp_path / "model.npz").predict(case.test[case.inputs])["CL"] - case.test["CL"]
    rmse = [float(line.split()[-3]) for line in capsys.readouterr().out.splitlines() if line.startswith("CL")]
    alone = case.cheap_at(case.test)["CL"] - case.test["CL"]
    assert rmse[:2] == pytest.approx([np.sqrt(np.mean(m**2)) for m in (misses, alone)], rel=0.01)
    assert rmse[0] < rmse[2] < rmse[1]
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
    assert "Predictions of test runs" in (tmp_path / "report.html").read_text()


class Formula(lofty.Solver):
    def __init__(self, offset):
        self.offset, self.calls = offset, 0

    def run(self, point, folder):
        self.calls += 1
        return {"CL": self.offset + point["b"] / 100, "CD": self.offset / point["b"]}


def test_a_second_live_demo_repeats_no_expensive_run(tmp_path, monkeypatch):
    expensive = Formula(0.5)
    monkeypatch.setattr("lofty.workflows.demo.write_report", lambda *_, **__: None)  # Slow, and tested above.
    monkeypatch.setitem(CASES, "uav", replace(CASES["uav"], solvers={"low": Formula(0.4), "high": expensive}))
    first = run_demo("uav", tmp_path, live=True, method="hk")
    pd.testing.assert_frame_equal(run_demo("uav", tmp_path, live=True, method="hk"), first)
    assert expensive.calls == 15
    assert (tmp_path / "aircraft.png").exists()


@pytest.mark.parametrize("name", ["runs.csv", "model.npz", "study.db"])
def test_the_demo_leaves_the_users_own_files_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(lofty.LoftyError, match=name):
        run_demo("airfoil", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"name": "airfol"}, "airfoil"), ({"method": "best"}, "atl"), ({"live": True}, "make solvers")],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("LOFTY_SOLVERS", str(tmp_path))
    with pytest.raises(lofty.LoftyError, match=message):
        run_demo(**{"name": "airfoil", "out": tmp_path / "out", **arguments})
    assert not (tmp_path / "out").exists()


def test_the_pressure_demo_scores_the_field_of_the_model_that_it_writes(tmp_path, monkeypatch):
    monkeypatch.setattr("lofty.workflows.demo.write_report", lambda *_, **__: None)
    monkeypatch.setattr("lofty.workflows.pressure_demo.RUNS", {"low": 30, "high": 7})
    scores = run_demo("airfoil-cp", tmp_path, method="hk").set_index(["output", "method"])["rmse"]
    case = CASES["airfoil"]
    designs, cp = case.pressures("high")
    test = (designs["role"] == "test").to_numpy()
    predicted = lofty.load(tmp_path / "model.npz").field("Cp", designs[test][case.inputs]).values
    assert scores["Cp", "hk"] == pytest.approx(np.sqrt(np.mean((predicted - cp.values[test]) ** 2)))
    assert pd.read_csv(tmp_path / "runs.csv").merge(case.test, on=case.inputs).empty
