"""Studies with steps, choices, symmetry, scatter, derivatives and narrow spaces."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app
from lofty.rows.assembly import assemble
from lofty.solvers.recorded import Recorded
from lofty.study.tables import dataset

BOUNDS = {
    "foil": {"choices": ["E387", "0012", "S1223"]},
    "blades": {"values": [2, 3, 4]},
    "flap": {"bounds": (0, 30), "step": 5},
    "alpha": (0, 10),
}
CAMBER = {"E387": 0.4, "0012": 0.0, "S1223": 1.1}


def lift(point):
    return {"CL": CAMBER[point["foil"]] + 0.1 * point["alpha"] + 0.01 * point["flap"] * point["blades"]}


def data_of(study):
    return dataset(study.spec, [r for r in study.state.records.values() if r.status == "ok"], {})


def test_solvers_get_settable_points_with_choices_as_text(tmp_path):
    seen = []

    def solver(point):
        seen.append(point)
        return lift(point)

    study = lofty.Study(BOUNDS, ["CL"], path=tmp_path)
    study.run({"low": solver, "high": solver}, runs={"low": 21, "high": 7})
    assert all(type(point["blades"]) is int and point["flap"] % 5 == 0 for point in seen)
    assert {point["foil"] for point in seen} == set(CAMBER)
    table = pd.read_csv(tmp_path / "runs.csv", dtype={"foil": str})
    assert table.foil.tolist() == [point["foil"] for point in seen]
    assert lofty.Study.open(tmp_path).tell(tmp_path / "runs.csv") == 0


def test_choices_may_be_added_and_reordered_but_not_taken_from_their_runs(tmp_path):
    study = lofty.Study(BOUNDS, ["CL"], levels=["high"], path=tmp_path)
    asked = study.ask(6)
    study.tell(asked, [lift(point) for point in asked.to_dict("records")])
    before = study.table()
    again = lofty.Study(
        BOUNDS | {"foil": {"choices": ["MH45", "S1223", "E387", "0012"]}}, ["CL"], ["high"], path=tmp_path
    )
    assert again.table().equals(before) and before.foil.tolist() == asked.foil.tolist()
    with pytest.raises(lofty.DataError, match="not among its choices now"):
        lofty.Study(BOUNDS | {"foil": {"choices": ["MH45", "NACA"]}}, ["CL"], ["high"], path=tmp_path)
    assert lofty.Study.open(tmp_path).table().equals(before)


def test_no_setting_is_run_twice_and_a_study_ends_when_none_is_left():
    bounds = {"a": {"values": [1, 2, 3]}, "b": {"choices": ["x", "y"]}}
    study = lofty.Study(bounds, ["f"], ["high"]).run(
        lambda point: {"f": point["a"] + (point["b"] == "x")}, 15
    )
    assert len(study.table()) == len(study.table().drop_duplicates(["a", "b"])) == 6
    with pytest.raises(lofty.DataError, match="only 0 of the settings"):
        study.ask()


def test_a_recorded_table_may_have_choices():
    table = lofty.Study(BOUNDS, ["CL"]).ask(12, "low")
    table["CL"] = [lift(point)["CL"] for point in table.to_dict("records")]
    runs = lofty.Study(BOUNDS, ["CL"], ["high"]).run(Recorded(table), 5).table()
    assert len(runs.merge(table, on=list(table))) == 5


def test_ask_holds_inputs():
    study = lofty.Study(BOUNDS, ["CL"])
    for level in ("low", "high"):
        asked = study.ask(4, level, fix={"flap": 10, "foil": "S1223"})
        assert (set(asked.flap), set(asked.foil), asked.alpha.nunique()) == ({10}, {"S1223"}, 4)
    for fix, message in (({"flap": 12}, "is 10"), ({"alpha": 11}, "outside"), ({"flop": 5}, "mean 'flap'")):
        with pytest.raises(lofty.DataError, match=message):
            study.ask(fix=fix)


def test_a_result_at_the_nearest_stop_settles_the_run_that_was_asked_for(tmp_path):
    asked = lofty.Study({"flap": (0, 30), "alpha": (0, 10)}, ["CL"], path=tmp_path).ask(3)
    study = lofty.Study({"flap": BOUNDS["flap"], "alpha": (0, 10)}, ["CL"], path=tmp_path)
    measured = np.c_[5 * np.round(asked[:, 0] / 5) + 0.6, asked[:, 1]]
    study.tell(measured, [1, 2, 3])
    assert study.table().status.tolist() == ["ok"] * 3
    assert np.array_equal(study.table()[["flap", "alpha"]], measured)


@pytest.mark.parametrize("beta", [(-10, 10), {"bounds": (-10, 10), "step": 5}])
def test_no_run_is_spent_on_a_mirror_image(beta):
    bounds = {"alpha": {"values": [0, 4, 8]}, "beta": beta}
    study = lofty.Study(bounds, ["Cn"], ["high"], symmetry={"inputs": ["beta"], "odd": ["Cn"]})
    study.tell([[4, -5], [8, -10]], [-0.7, -1.8])
    asked = study.ask(6)
    assert asked[:, 1].min() >= 0 and not {(4, 5), (8, 10)} & set(map(tuple, asked.tolist()))
    study.tell(asked[0] * [1, -1], [0.0])
    assert len(study.table()) == 8


def test_declarations_are_stored_and_held_against_the_runs(tmp_path):
    declared = {"symmetry": {"inputs": ["beta"]}, "limits": {"eta": (None, 1)}}
    study = lofty.Study({"beta": (-1, 1)}, ["eta"], ["high"], path=tmp_path, **declared)
    opened = lofty.Study.open(tmp_path).spec
    assert (opened.symmetry, opened.limits) == (study.spec.symmetry, (("eta", -np.inf, 1),))
    study = lofty.Study({"beta": (-1, 1)}, ["eta"], ["high"], **declared)
    study.tell([[0.1], [0.5]], [0.9, 1.3])
    with pytest.warns(lofty.DataWarning, match="eta is outside its limits"):
        assert study.model.data.limits == opened.limits


def test_a_solvers_scatter_and_derivatives_reach_the_model_and_runs_csv(tmp_path):
    def solver(point):
        return {"cl": point["alpha"] ** 2, "cl_sigma": 0.1, "dcl_dAlpha": 2 * point["alpha"], "dcl_dq": 1}

    study = lofty.Study({"alpha": (0, 10)}, ["CL"], ["high"], path=tmp_path)
    with pytest.warns(lofty.DataWarning, match="derivative by q, which is no input"):
        study.run(solver, 3)
    for runs in (data_of(study).levels[0], assemble([tmp_path / "runs.csv"], outputs="CL").levels[0]):
        assert (runs.scatter == 0.1).all() and np.array_equal(runs.slopes[:, 0], 2 * runs.x)
    assert study.tell(tmp_path / "runs.csv") == 0


@pytest.mark.parametrize("sign", ["<=", "=="])
def test_a_study_of_ten_fractions(sign):
    names = [f"f{at}" for at in range(10)]
    study = lofty.Study(dict.fromkeys(names, (0, 1)), ["y"], constraints=[f"{' + '.join(names)} {sign} 1"])
    study.run(
        dict.fromkeys(["low", "high"], lambda point: {"y": point["f0"] - point["f1"]}), {"low": 20, "high": 7}
    )
    totals = np.r_[study.table()[names].sum(axis=1), study.ask(2, fix={"f3": 0.9}).sum(axis=1)]
    assert len(totals) == 29 and totals.max() < 1 + 1e-9 and (sign == "<=" or totals.min() > 1 - 1e-9)


STUDY = """outputs = ["CL"]
limits = { CL = [-inf, 9] }
[inputs]
foil = { choices = ["E387", "0012"] }
blades = { values = [2, 3] }
alpha = [0, 10]
[levels.high]
runs = 4
command = ["sh", "run.sh", "{foil:>5s}", "{blades}", "{alpha:.2f}"]
results = "out.csv"
columns = { CL = "lift" }
"""
SCRIPT = """case "$1" in " E387") base=1;; " 0012") base=0;; *) exit 1;; esac
echo $1 >>"{}"; printf 'lift,lift_std,dlift_dalpha\\n%s.%s,0.01,0\\n' $base $2 >out.csv
"""


def command(*args):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_choices_on_the_command_line(tmp_path):
    file, out, calls = tmp_path / "study.toml", tmp_path / "out", tmp_path / "calls"
    file.write_text(STUDY)
    (tmp_path / "run.sh").write_text(SCRIPT.format(calls))
    asked = command("ask", file, "--out", out, "-n", 2, "--fix", "foil=0012")
    assert [line.split(",")[0] for line in asked.splitlines()] == ["foil", "0012", "0012"]
    assert "foil = 0012" in command("status", out)

    points, results = tmp_path / "points.csv", tmp_path / "results.csv"
    points.write_text("foil,blades,alpha\n0012,2,1\nE387,3,1\n")
    command("evaluate", file, points, "-o", results)
    file.write_text(STUDY.replace('"E387", "0012"', '"0012", "E387"'))
    command("evaluate", file, points, "-o", results)
    table = pd.read_csv(io.StringIO(results.read_text()), dtype={"foil": str})
    assert table[["foil", "CL", "CL_std", "dCL_dalpha"]].values.tolist() == [
        ["0012", 0.2, 0.01, 0],
        ["E387", 1.3, 0.01, 0],
    ]
    assert len(calls.read_text().split()) == 2
