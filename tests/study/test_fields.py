"""Fields in studies: from solvers and tables into the store, and out again."""

import contextlib
import json
import os
import random
import sqlite3
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import lofty
from lofty.aero.programs import find_program

BOUNDS = {"a": (0, 1), "b": (0, 1)}
TAPS = np.linspace(0, 1, 9)
KILLS = int(os.environ.get("LOFTY_KILLS", "3"))
SOLVER = """echo "start $1 $2" >> ../../../log
printf 'x,p\\n0,-1\\n' > wall.csv
sleep ${PAUSE:-0}
printf 'x,p\\n0,%s\\n0.5,%s\\n1,2\\n' "$2" "$3" > wall.csv
echo "{\\"y\\": $2}" > results.json
"""
LATE_FIELD = """import lofty
class Wing(lofty.Solver):
    def run(self, point, folder):
        return {"y": point["a"]}
    def read_field(self, name, row, folder):
        return lofty.Field([1, 2], [0, 1]) if name == "Cp" else None
"""
LEVEL = '[levels.{0}]\nruns = {1}\ncommand = ["sh", "run.sh", "{0}", "{{a}}", "{{b}}"]\n'
WALL = 'fields = { Cp = { file = "wall.csv", column = "p" } }\n'


def pressure(a, b):
    return a * TAPS + b * TAPS**2


def solve(point):
    return {"y": point["a"], "Cp": lofty.Field(pressure(**point), TAPS)}


def stored(study, level=-1):
    return study.model.data.fields[0].levels[level]


def test_an_output_is_a_field_if_its_solver_returns_one(tmp_path):
    study = lofty.Study(BOUNDS, ["y", "Cp"], path=tmp_path, method="hk")
    study.run({"low": solve, "high": solve}, runs={"low": 12, "high": 7})
    runs = stored(lofty.Study.open(tmp_path))
    assert np.array_equal(runs.values, [pressure(*x) for x in runs.x])
    for model in (study.model, lofty.load(tmp_path / "model.npz")):
        assert (model.outputs, model.fields) == (("y",), ("Cp",))
        assert model.field("Cp", [[0.4, 0.6]]).values[0] == pytest.approx(pressure(0.4, 0.6), abs=0.02)
    assert study.tell(tmp_path / "runs.csv") == 0


def test_a_cheap_level_may_lack_a_declared_field_but_the_expensive_one_may_not():
    def numbers(point):
        return {"y": point["a"]}

    study = lofty.Study(BOUNDS, ["y"], fields=["Cp"], method="hk")
    study.run({"low": numbers, "high": solve}, runs={"low": 5, "high": 5})
    assert [len(stored(study, level)) for level in (0, 1)] == [0, 5]
    with pytest.raises(lofty.LoftyError, match="the results have no Cp"):
        lofty.Study(BOUNDS, ["y"], fields=["Cp"]).run(numbers, runs=5)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: TAPS, "Return lofty.Field"),
        (lambda: lofty.Field(TAPS * np.nan, TAPS), "no finite value"),
        (lambda: lofty.Field(TAPS, TAPS[1:]), "do not match"),
        (lambda: lofty.Field([TAPS, TAPS], TAPS), "holds 2 runs"),
    ],
)
def test_a_bad_field_is_a_failed_run(make, reason):
    with pytest.raises(lofty.LoftyError, match=reason):
        lofty.Study(BOUNDS, ["Cp"]).run(lambda _: {"Cp": make()}, runs=5)


def test_a_field_decides_where_the_runs_go():
    """The runs leave a gap in a, and another in b. The next goes into that of the input that matters."""
    a = np.array([0, 0.07, 0.14, 0.21, 0.28, 0.35, 0.42, 0.5, 0.93, 1])
    X = np.c_[a, a[[5, 9, 1, 7, 3, 8, 0, 4, 2, 6]]]
    for along, wanted in enumerate([[0.72, 0.25], [0.25, 0.72]]):
        study = lofty.Study(BOUNDS, ["Cp"], ["high"])
        study.tell(X, {"Cp": lofty.Field(np.sin(9 * X[:, [along]]) * TAPS, TAPS)})
        others = [[0.72, 0.25], [0.25, 0.72], [0.71, 0.26], [0.26, 0.71]]
        assert study.ask(1, candidates=others)[0] == pytest.approx(wanted, abs=0.02)


def test_a_study_is_told_how_a_field_is_mirrored_before_it_makes_a_run():
    with pytest.raises(lofty.DataError, match="Cp is a field, so name its coordinate"):
        lofty.Study({"a": (-1, 1)}, ["y"], fields=["Cp"], symmetry={"inputs": ["a"]})


def test_a_study_of_the_second_format_carries_on_with_its_field_unmirrored(tmp_path):
    settings = {"bounds": {"a": (-1, 1)}, "outputs": ["y", "Cp"], "path": tmp_path, "method": "hk"}
    a = np.linspace(-1, 1, 5)
    lofty.Study(**settings).tell(a, {"y": a, "Cp": lofty.Field(np.outer(a, TAPS), TAPS)})
    symmetry = {"inputs": ["a"], "odd": ["y"]}
    with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as db, db:
        change = "UPDATE notes SET value = json_set(value, '$.symmetry', json(?)) WHERE key = 'definition'"
        db.execute(change, [json.dumps(symmetry)])
        db.execute("PRAGMA user_version = 2")
    for study in (lofty.Study.open(tmp_path), lofty.Study(**settings, symmetry=symmetry)):
        assert study.model.field("Cp", [-0.7]).values[0] == pytest.approx(-0.7 * TAPS, abs=0.02)


def test_a_symmetry_does_not_stand_in_for_the_other_half_of_a_field_with_no_mirror():
    symmetry = {"inputs": ["a"], "odd": ["y"], "mirror": {"Cp": "none"}}
    study = lofty.Study({"a": (-1, 1), "b": (0, 1)}, ["y", "Cp"], symmetry=symmetry)
    X = np.c_[np.linspace(0.3, 1, 6), [0.1, 0.9, 0.5, 0.3, 0.7, 0]]
    study.tell(X, {"y": X[:, 0], "Cp": lofty.Field([pressure(*x) for x in X], TAPS)})
    with pytest.warns(lofty.ExtrapolationWarning):
        study.model.field("Cp", [[-0.8, 0.5]])
    assert study.ask(3)[:, 0].min() < -0.3


def test_fields_are_told_as_arrays_or_as_a_long_table_and_only_once():
    study = lofty.Study(BOUNDS, ["y"], fields={"Cp": ["s"]}, method="hk")
    X = study.ask(4)
    values = np.array([pressure(*x) for x in X])
    assert study.tell(X[:2], {"y": X[:2, 0], "Cp": lofty.Field(values[:2], TAPS, ["s"])}) == 2
    long = pd.DataFrame(np.repeat(X, 9, axis=0), columns=["a", "b"])
    assert study.tell(long.assign(y=long.a, s=np.tile(TAPS, 4), Cp=values.ravel())) == 2
    assert study.table().status.tolist() == ["ok"] * 4
    assert np.array_equal(stored(study).values, values[X[:, 0].argsort()])


def test_a_field_is_added_from_kept_folders_and_outlives_its_files(project):
    project.write("run.sh", SOLVER)
    project.study(LEVEL.format("high", 5))
    project.run()
    project.study(LEVEL.format("high", 5) + WALL)
    project.run()
    for file in project.folder.glob("out/runs/*/wall.csv"):
        file.unlink()
    project.lofty("recollect", "out", 1)
    runs = stored(lofty.Study.open("out"))
    assert np.array_equal(runs.values, np.c_[runs.x, [2] * 5])
    assert len(project.lines("log")) == 5

    project.write("points.csv", "a,b\n0.5,0.5\n")
    project.lofty("predict", "out", "points.csv", "-o", "predicted.csv")
    table = pd.read_csv("predicted.Cp.csv")
    assert list(table) == ["a", "b", "x", "Cp", "Cp_lower", "Cp_upper"]
    assert table.Cp.tolist() == pytest.approx([0.5, 0.5, 2], abs=0.1)


def test_recollecting_a_run_that_cannot_be_read_again_keeps_its_added_field(project):
    project.write("models.py", LATE_FIELD)
    project.study('[levels.high]\nruns = 1\npython = "models.py:Wing"\n')
    project.run()
    project.edit('["y"]', '["y", "Cp"]')
    project.run()
    refusal = project.lofty("recollect", "out", 1, code=2).err
    assert "left as it was" in refusal and "lofty tell" in refusal
    assert stored(lofty.Study.open("out")).values.tolist() == [[1, 2]]


def test_a_command_that_writes_no_field_fails_and_one_that_names_no_file_is_refused(project):
    project.write("run.sh", SOLVER)
    project.study(LEVEL.format("high", 1), top='fields = ["Cp"]\nmax_failures = 1')
    assert "say where its field is written" in project.run(code=2)
    project.study(LEVEL.format("high", 1) + 'fields = { Cp = "surface.csv" }', top="max_failures = 1")
    assert "wrote no surface.csv" in project.run(code=2)


def test_evaluate_lists_a_file_for_each_run_which_fit_reads(project):
    project.write("run.sh", SOLVER)
    project.study(LEVEL.format("high", 1) + WALL)
    project.write("points.csv", "a,b\n0.1,0.9\n0.5,0.2\n0.9,0.6\n0.3,0.4\n")
    for _ in range(2):
        project.lofty("evaluate", "study.toml", "points.csv", "-o", "runs.csv")
    assert len(list(project.folder.glob("runs.csv.fields/*"))) == 4
    assert len(next(project.folder.parent.rglob("log")).read_text().splitlines()) == 4
    said = project.lofty("fit", "runs.csv", "--inputs", "a,b", "--field", "Cp", "--method", "hk")
    assert "Cp" in said.out
    runs = lofty.load("model.npz").data.fields[0].levels[-1]
    assert np.array_equal(runs.values[:, :2], runs.x)


def test_evaluate_keeps_the_rows_of_a_cheap_level_that_has_no_field(project):
    project.write("run.sh", SOLVER)
    project.study(LEVEL.format("low", 1) + LEVEL.format("high", 1) + WALL)
    for a in (0.25, 0.5):
        project.write("points.csv", f"a,b\n{a},0.5\n")
        project.lofty("evaluate", "study.toml", "points.csv", "--level", "low", "-o", "low.csv")
    assert pd.read_csv("low.csv").y.tolist() == [0.25, 0.5]


@pytest.mark.skipif(not find_program("xfoil"), reason="xfoil is not installed")
def test_xfoils_sweeps_give_cp_when_it_is_asked_for_later(tmp_path):
    from lofty.aero.airfoil.xfoil import Xfoil

    def run(*outputs):
        bounds = {"Re": (5e5, 1e6), "alpha": (0, 4)}
        study = lofty.Study(bounds, outputs, ["xfoil"], sweep=["alpha"], path=tmp_path, method="hk")
        return study.run(Xfoil(alpha=[0, 2, 4]), runs=2)

    run("CL")
    runs = stored(run("CL", "Cp"))
    assert len(list(tmp_path.glob("runs/0*"))) == 2
    assert (np.diff(runs.values.min(axis=1).reshape(2, 3)) < 0).all()


def test_a_study_with_fields_that_is_killed_at_random_moments_keeps_each_whole(project, monkeypatch):
    """The solver writes an interim field first. LOFTY_KILLS=30 gives the long form."""
    rng, count = random.Random(0), 3 * KILLS
    monkeypatch.setenv("PAUSE", "0.3")
    project.write("run.sh", SOLVER)
    project.study(LEVEL.format("low", count) + WALL + LEVEL.format("high", count) + WALL)
    for turn in range(KILLS):
        before = len(project.lines("log"))
        driver = project.start("--jobs", "2")
        project.until(lambda: len(project.lines("log")) > before or driver.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.8))
        assert driver.poll() is None, driver.stderr.read()
        others = psutil.Process(driver.pid).children(recursive=turn % 3 == 2) if turn % 3 else []
        for process in (driver, *others):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        driver.wait()
        driver.stderr.close()
    project.run("--jobs", "2")

    study = lofty.Study.open("out")
    for runs in (stored(study, 0), stored(study, 1)):
        assert np.array_equal(runs.values, np.c_[runs.x, [2] * count])
    cut_off = [path.read_text().split() for path in project.folder.glob("out/runs/*.cut-off*/.exit")]
    assert not [words for words in cut_off if words[1:] == ["0"]]
    assert len(project.lines("log")) <= 2 * count + len(cut_off)
