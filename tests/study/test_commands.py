import io
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import lofty
from lofty.aero.programs import find_program
from lofty.workflows.study import run_point

SOLVER = """echo "$1" >> ../../../paid
awk "BEGIN { print \\"y,z\\"; print $1 + $2 \\",\\" $1 * $2 }" > r.csv
"""
HIGH = """[levels.high]
runs = 5
command = ["sh", "run.sh", "{a}", "{b}"]
template = "case"
results = "r.csv"
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tmp_path_factory.mktemp("finished") / "project"


@pytest.fixture
def finished(project, original):
    """The first test runs the study, and the others get a copy."""
    if original.exists():
        shutil.copytree(original, project.folder, dirs_exist_ok=True)
    else:
        project.write("case/run.sh", SOLVER)
        project.study(HIGH)
        project.run()
        shutil.copytree(project.folder, original)
    return project


def test_init_runs_as_it_is_to_a_model_and_a_report(project):
    project.lofty("init", "x")
    project.lofty("run", "x/study.toml", "--out", "out")
    runs = project.runs("ok")
    assert list(runs) == ["run", "level", "status", "alpha", "camber", "Re", "CL", "CD", "seconds", "reason"]
    assert runs.level.value_counts().to_dict() == {"low": 60, "high": 12}
    assert lofty.load("out/model.npz").predict([[0, 0.01, 5e5]])[0, 0] == pytest.approx(0.119, abs=0.03)
    assert "CL" in Path("out/report.html").read_text()
    assert "Estimated error" in project.lofty("status", "out").out
    assert "left alone" in project.lofty("init", "x", code=2).err


def test_status_loads_nothing_slow(finished):
    script = (
        "import sys, lofty.cli.app as a; a.app(['status', 'out'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "high" in words
    assert not {"numpy", "pandas", "scipy"} & set(words)


def test_a_larger_budget_changed_bounds_and_an_added_output_keep_every_run(finished):
    before = finished.runs()
    finished.edit("runs = 5", "runs = 7")
    finished.edit("a = [0, 1]", "a = [0.5, 2]")
    finished.edit('["y"]', '["y", "z"]')
    finished.run()
    after = finished.runs()
    assert len(finished.lines("paid")) == len(after) == 7
    assert after.a[:5].tolist() == before.a.tolist()
    assert after.a[5:].min() >= 0.5
    assert after.z.tolist() == pytest.approx((after.a * after.b).tolist(), rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "name", "message"),
    [
        ("b = [0, 1]", "b = [0, 1]\nc = [0, 1]", "study.toml", "with `was`"),
        ("levels.high", "levels.rans", "study.toml", "level high, which is gone"),
        ('"{b}"]', '"{b}", "--fine"]', "study.toml", "Changed: command"),
        ("$1 + $2", "$1 - $2", "case/run.sh", "Changed: template file run.sh"),
    ],
)
def test_a_change_that_makes_old_runs_meaningless_stops_and_loses_nothing(finished, old, new, name, message):
    finished.edit(old, new, name)
    assert message in finished.run(code=2)
    finished.edit(new, old, name)
    finished.run()
    assert len(finished.lines("paid")) == len(finished.runs("ok")) == 5


def test_a_changed_solver_can_be_vouched_for_and_old_runs_can_seed_a_new_study(finished):
    finished.edit('"{b}"]', '"{b}", "--quiet"]')
    finished.run("--same-solver")
    finished.run()
    shutil.move("out", "old")
    finished.edit("runs = 5", 'runs = 6\ntable = "old/runs.csv"')
    finished.run()
    assert len(finished.lines("paid")) == len(finished.runs("ok")) == 6


def test_reject_and_recollect(finished):
    finished.lofty("reject", "out", 2, "--reason", "=bad mesh")
    assert finished.runs("rejected").reason.tolist() == ["'=bad mesh"]
    assert len(lofty.load("out/model.npz").data.levels[0]) == 4
    finished.lofty("reject", "out", 2, "--undo")
    finished.write("out/runs/0003-high/r.csv", "y\n7\n")
    finished.lofty("recollect", "out", 3)
    Path("out/runs/0003-high/r.csv").unlink()
    assert "left as it was" in finished.lofty("recollect", "out", 3, code=2).err
    assert "no run 99" in finished.lofty("reject", "out", 1, 99, code=2).err
    assert "lofty reject" in finished.lofty("cancel", "out", 1, code=2).err
    assert finished.runs("ok").y[2] == 7
    assert len(finished.runs("ok")) == 5


def test_one_given_point_is_run_once_and_added(finished):
    for _ in range(2):
        assert run_point(Path("out"), {"a": 0.25, "b": 0.5})[0]["y"] == 0.75
    assert len(finished.lines("paid")) == len(finished.runs("ok")) == 6


def test_a_study_by_hand_over_a_table_that_grows(project):
    project.write("low.csv", "A;y\n0;1\n0,5;2\n")
    project.study('[levels.low]\ntable = "low.csv"\n[levels.high]\nruns = 5\n')
    assert "lofty ask" in project.run()
    points = pd.read_csv(io.StringIO(project.lofty("ask", "study.toml", "--out", "out", "-n", 4).out))
    points.assign(y=[1, 2, None, 4])[:3].round(4).to_csv("tunnel.csv")
    project.write("low.csv", "A;y\n0;1\n0,5;2,5\n1;3\n")
    assert "3 of 3" in project.lofty("tell", "study.toml", "tunnel.csv", "--out", "out").err
    assert "0 of 3" in project.lofty("tell", "study.toml", "tunnel.csv", "--out", "out").err
    assert "run 6 (high): to be run by hand" in project.lofty("status", "out").out
    project.lofty("cancel", "out", 6)
    runs = project.runs()
    assert runs[runs.level == "high"].status.tolist() == ["ok", "ok", "failed"]
    assert runs[runs.level == "low"].y.tolist() == [1, 2.5, 3]


def test_python_solvers_that_raise_crash_exit_or_hang_are_failed_runs(project):
    project.write("helper.py", "TEN = 10")
    project.write(
        "models.py",
        """import ctypes, os, sys, time
def solve(point, log):
    from helper import TEN
    with open(log, "a") as file:
        turn = file.tell()
        file.write(".")
    print("turn", turn, "of the solver")
    mishaps = {1: lambda: 1 / 0, 2: lambda: ctypes.string_at(0), 3: lambda: os._exit(0)}
    mishaps |= {4: sys.exit, 5: lambda: time.sleep(600)}
    return mishaps.get(turn, lambda: {"y": TEN * point["a"]})()
""",
    )
    project.study(
        '[levels.high]\nruns = 3\npython = "models.py:solve"\noptions = { log = "turns" }\ntimeout = 3\n'
    )
    project.run()
    expected = ["ZeroDivisionError", "signal 11", "code 0: turn 3", "SystemExit", "timed out"]
    assert all(words in reason for words, reason in zip(expected, project.runs("failed").reason, strict=True))
    assert len(project.runs("ok")) == 3


def test_a_command_that_always_fails_shows_its_error_and_can_be_mended(project):
    project.write("case/run.sh", "echo 'no licence left'; exit 1")
    project.study(HIGH)
    assert "failed all of its 5 runs" in project.run(code=2)
    assert "no licence left" in project.lofty("status", "out").out
    project.write("case/run.sh", SOLVER)
    project.run()
    assert len(project.runs("ok")) == 5


def test_runs_that_were_only_misread_are_not_paid_for_again(project):
    project.write("case/run.sh", SOLVER)
    project.study(HIGH.replace("r.csv", "result.csv"))
    assert "wrote no result.csv" in project.run(code=2)
    project.edit("result.csv", "r.csv")
    project.run()
    assert len(project.runs("ok")) == len(project.lines("paid")) == 5


def test_evaluate_resumes_keeps_order_and_never_mixes_solvers(project):
    project.write(
        "case/run.sh",
        '[ "$1" = 1 ] && [ ! -e ../../mended ] && exit 1\n' + SOLVER.replace("../../../", "../../"),
    )
    project.study(HIGH, top='constraints = ["b < 0.9"]')
    command = ("evaluate", "study.toml", "points.csv", "-o", "table.csv", "--jobs", 2)
    project.write("points.csv", "id,B,a\nx,0.5,0.25\ny,0.5,1\n")
    project.lofty(*command)
    assert pd.read_csv("table.csv").reason.fillna("").tolist() == ["", "the command exited with code 1"]
    project.write("points.csv", "a,b\n0,0.5\n0.25,0.5\n1,0.5\n")
    project.write("mended", "")
    project.lofty(*command, "--retry")
    shutil.rmtree("table.csv.runs")
    project.lofty(*command)
    assert pd.read_csv("table.csv").to_dict("list") == {
        "a": [0, 0.25, 1],
        "b": [0.5] * 3,
        "y": [0.5, 0.75, 1.5],
    }
    assert len(project.lines("paid")) == 3
    assert "cannot also be written" in project.lofty(*command[:4], "points.csv", code=2).err
    project.write("notes.csv", "a,b\n1,2\n")
    assert "cannot be resumed" in project.lofty(*command[:4], "notes.csv", code=2).err
    project.edit('"{b}"]', '"{b}", "--fine"]')
    assert "another solver" in project.lofty(*command, code=2).err
    project.write("points.csv", "a,b\n0,1\n")
    assert "outside the constraints" in project.lofty(*command[:3], code=1).out


def test_evaluate_drops_no_row_that_it_cannot_read(project):
    project.write("wing.py", "def wing(p): return {'y': p['a']}")
    project.study('[levels.high]\npython = "wing.py:wing"\n')
    project.edit("b = [0, 1]", 'tip = { choices = ["plain", "winglet"] }')
    command = ("evaluate", "study.toml", "points.csv", "-o", "table.csv")
    project.write("points.csv", "a,tip\n0.5,plain\n0.25,winglet\n")
    project.lofty(*command)
    project.write("points.csv", "a,tip\n0.75,plain\n")
    project.edit("winglet", "fence")
    assert "'winglet', which is no choice" in project.lofty(*command, code=2).err
    project.edit("fence", "winglet")
    project.edit("winglet,0.25", "winglet,O.25", "table.csv")
    assert "'O.25', which is not a number" in project.lofty(*command, code=2).err
    assert len(project.lines("table.csv")) == 3


def test_evaluate_confuses_no_points_when_the_inputs_change_their_order(project):
    project.write("wing.py", "def wing(p): return {'y': p['a']}")
    project.study('[levels.high]\npython = "wing.py:wing"\n')
    for points in ("0,1", "1,0"):
        project.write("points.csv", f"a,b\n{points}\n")
        project.lofty("evaluate", "study.toml", "points.csv", "-o", "table.csv")
        project.study('[levels.high]\npython = "wing.py:wing"\n')
        project.edit("a = [0, 1]\nb = [0, 1]", "b = [0, 1]\na = [0, 1]")
    assert pd.read_csv("table.csv").to_dict("list") == {"a": [0, 1], "b": [1, 0], "y": [0, 1]}


def test_a_trial_point_is_run_again_for_a_mended_solver_and_only_read_again_for_mended_columns(project):
    project.write("case/run.sh", "exit 1")
    project.write("point.csv", "a,b\n0.5,0.25\n")
    project.study(HIGH + 'columns = { y = "lift" }\n')

    def trial(code=0):
        project.lofty("evaluate", "study.toml", "point.csv", "-o", "trial.csv", code=code)
        return pd.read_csv("trial.csv").iloc[0]

    assert "code 1" in trial(code=1).reason
    project.write("case/run.sh", SOLVER.replace("../../../", "../../"))
    assert "no column 'lift'" in trial(code=1).reason
    project.edit('"lift"', '"Lft"')
    assert "no column 'Lft'" in trial(code=1).reason
    project.edit('"Lft"', '"z"')
    assert trial().y == 0.125
    project.edit('"z"', '"y"')
    assert trial().y == 0.75
    Path("trial.csv").unlink()
    assert trial().y == 0.75
    assert len(project.lines("paid")) == 1


def test_evaluate_fails_only_if_none_of_its_points_has_a_result(project):
    project.write("case/run.sh", '[ "$1" = 1 ] && exit 1\n' + SOLVER.replace("../../../", "../../"))
    project.study(HIGH)
    command = ("evaluate", "study.toml", "points.csv", "-o", "table.csv")
    project.write("points.csv", "a,b\n0,0.5\n1,0.5\n")
    assert "1 failed" in project.lofty(*command).err
    project.write("points.csv", "a,b\n1,0.5\n")
    assert "No point has a result" in project.lofty(*command, code=1).err
    assert len(pd.read_csv("table.csv")) == 2
    assert "exited with code 1" in project.lofty(*command[:3], code=1).out


def test_evaluate_that_is_stopped_keeps_its_finished_runs_even_without_a_file(project, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(project.folder))
    project.write("case/run.sh", SOLVER.replace("../../../", "../../"))
    project.study(HIGH)
    project.write("points.csv", "a,b\n0,0.5\n1,0.5\n")
    with monkeypatch.context() as patched:
        patched.setattr("lofty.workflows.evaluate.table_of", lambda *_: signal.raise_signal(signal.SIGINT))
        assert "To resume" in project.lofty("evaluate", "study.toml", "points.csv", code=130).err
    assert project.lofty("evaluate", "study.toml", "points.csv").out == "a,b,y\n0.0,0.5,0.5\n1.0,0.5,1.5\n"
    assert len(project.lines("paid")) == 2
    assert not list(project.folder.glob("lofty-*"))


def test_running_out_of_memory_gets_one_message(project, monkeypatch):
    monkeypatch.setattr("lofty.study.status.status", lambda _: bytes(2**62))
    said = project.lofty("status", "out", code=2).err
    assert said.startswith("lofty: There is not enough memory.")
    assert said.count("\n") == 1


def test_a_run_under_way_when_the_columns_change_is_read_like_the_others(project):
    project.monkeypatch.setattr("lofty.study.run.loop.PATIENCE", 0)
    project.write(
        "case/run.sh", "touch ../../../started\nuntil [ -e ../../../gate ]; do sleep 0.05; done\n" + SOLVER
    )
    project.study(HIGH)
    project.run("--once")
    project.until(Path("started").exists)
    project.study(HIGH + 'columns = { y = "z" }\n')
    project.run("--once")
    project.write("gate", "")
    project.run()
    runs = project.runs()
    assert runs.y.tolist() == pytest.approx((runs.a * runs.b).tolist(), rel=1e-5)


def test_a_fixed_input_cannot_move_away_from_its_runs(project):
    project.write("case/run.sh", SOLVER)
    project.study(HIGH)
    project.edit("b = [0, 1]", "b = 0.2")
    project.run()
    project.edit("b = 0.2", "b = 0.3")
    assert "made with b = 0.2" in project.run(code=2)


@pytest.mark.parametrize("digits", ["%.15g", "%.9g", "%.5E"])
def test_results_that_a_spreadsheet_saved_again_are_no_news_and_stay_rejected(project, digits):
    project.study('[levels.low]\ntable = "r.csv"\n[levels.high]\n')
    results = pd.DataFrame({"a": [1 / 3, 1 / 7], "b": [2 / 3, 1 / 9], "y": [1 / 11, 1 / 13]})
    results.to_csv("r.csv", index=False)
    project.lofty("tell", "study.toml", "r.csv", "--out", "out")
    project.lofty("reject", "out", 1, 3)
    results.to_csv("r.csv", index=False, float_format=digits)
    assert "0 of 2" in project.lofty("tell", "study.toml", "r.csv", "--out", "out").err
    assert project.runs("ok").a.tolist() == pytest.approx([1 / 7] * 2, rel=1e-5)


def test_tell_says_when_it_starts_a_study_or_repeats_a_point(project):
    project.study("[levels.high]\n")
    project.write("r.csv", "a,b,y\n0,0,1\n1,1,20\n")
    assert "Started a new study" in project.lofty("tell", "study.toml", "r.csv", "--out", "out").err
    project.edit("20", "2", "r.csv")
    said = project.lofty("tell", "study.toml", "r.csv", "--out", "out").err
    assert "second result at the same point: 2." in said and "Started" not in said
    project.edit("0,0,1", "0,0,-999", "r.csv")
    assert "as failed: 1. They keep" in project.lofty("tell", "study.toml", "r.csv", "--out", "out").err


def test_results_typed_into_runs_csv_can_be_told(project):
    project.study("[levels.high]\n")
    project.lofty("ask", "study.toml", "--out", "out", "-n", 3)
    project.runs().assign(y=[1, None, 3]).to_csv("out/runs.csv", index=False)
    project.lofty("tell", "study.toml", "out/runs.csv", "--out", "out")
    assert project.runs().status.tolist() == ["ok", "pending", "ok"]


@pytest.mark.skipif(not find_program("SU2_CFD"), reason="SU2 is not installed")
def test_the_su2_tutorial(project, monkeypatch):
    monkeypatch.setenv("PATH", str(find_program("SU2_CFD").parent), prepend=":")
    project.lofty("run", Path(__file__).parents[2] / "examples/su2/study.toml", "--out", "out")
    assert project.runs().status.tolist() == ["ok"] * 37
    # Joukowski's exact lift for this thickness, with the Prandtl-Glauert rule.
    exact = 2 * 3.1416 * (1 + 0.77 * 0.12) * 0.0349 / (1 - 0.35**2) ** 0.5
    lift, moment = lofty.load("out/model.npz").predict({"alpha": [2], "mach": [0.35], "thickness": [0.12]})[0]
    assert lift == pytest.approx(exact, rel=0.08)
    assert moment == pytest.approx(exact / 4, rel=0.1)


def test_an_input_is_added_to_a_study_file_with_a_table_and_told_runs(project, recwarn):
    project.write("low.csv", "a,b,y\n0,0,1\n1,0,2\n0,1,3\n1,1,4\n")
    project.write("old.csv", "a,b,y\n0.2,0.3,2\n0.7,0.6,3\n")
    project.write("new.csv", "a,b,Ncrit,y\n0.2,0.3,,2\n0.7,0.6,,3\n0.5,0.5,5,4\n")
    project.study('[levels.low]\ntable = "low.csv"\n[levels.high]\n')
    project.lofty("tell", "study.toml", "old.csv", "--out", "out")
    project.edit("b = [0, 1]", "b = [0, 1]\nNcrit = { bounds = [4, 11] }")
    refusal = project.lofty("tell", "study.toml", "new.csv", "--out", "out", code=2).err
    assert "with `was`" in refusal and "depend" not in refusal + str([*map(str, recwarn)])
    project.edit("[4, 11]", "[4, 11], was = 9")
    assert "Stored 1 of 3" in project.lofty("tell", "study.toml", "new.csv", "--out", "out").err
    assert project.runs().Ncrit.tolist() == [9] * 6 + [5]


def test_fit_finds_the_inputs_and_ranges_that_go_with_when_and_was(project):
    a = [n * 7 % 12 / 12 for n in range(12)]
    plain = [f"{a[n]},plain,{'' if n % 2 else -999},{a[n]}" for n in range(6)]
    winglets = [f"{a[n]},winglet,{10 * n},{a[n] + n / 10}" for n in range(6, 12)]
    project.write("old.csv", "\n".join(["a,tip,cant,y", *plain, *winglets]))
    new = [row + f",{4 + n % 3}" for n, row in enumerate(plain + winglets)]
    project.write("new.csv", "\n".join(["a,tip,cant,y,Ncrit", *new]))
    options = ["--outputs", "y", "--when", "cant: tip == 'winglet'", "--was", "Ncrit=9", "--method", "hk"]
    for levels in (["old.csv", "new.csv"], ["new.csv", "old.csv"]):
        said = project.lofty("fit", *levels, *options).err
        assert "tip (plain, winglet), cant (60 to 110, when tip == 'winglet'), Ncrit (4 to 9)" in said
    points = {"a": [0.5] * 2, "tip": ["plain"] * 2, "cant": [None, 70], "Ncrit": [9] * 2}
    assert lofty.load("model.npz").predict(points) == pytest.approx(0.5, abs=0.02)


def test_an_inactive_input_goes_through_evaluate_fit_run_and_optimize(project):
    project.write("wing.py", "def wing(p): return {'y': p['a'] + (p['b'] - 1) * (p['tip'] == 'winglet')}")
    project.study('[levels.high]\nruns = 10\npython = "wing.py:wing"\n')
    tip = 'tip = { choices = ["plain", "winglet"] }'
    project.edit("b = [0, 1]", f"{tip}\nb = {{ bounds = [0, 1], when = \"tip == 'winglet'\" }}")
    rows = [f"{n / 12},winglet,{n * 5 % 12 / 12}" if n % 3 else f"{n / 12},plain," for n in range(12)]
    project.write("points.csv", "\n".join(["a,tip,b", *rows]))
    for _ in range(2):
        project.lofty("evaluate", "study.toml", "points.csv", "-o", "r.csv")
        assert lofty.read("r.csv").b.isna().tolist() == [True, False, False] * 4
    options = ["--inputs", "a,tip,b", "--bounds", "b=0:1", "--when", "b: tip == 'winglet'", "--method", "hk"]
    assert "when tip" in project.lofty("fit", "r.csv", *options).err
    assert lofty.load("model.npz").predict({"a": 0.5, "tip": "plain"})[0, 0] == pytest.approx(0.5, abs=0.02)
    project.run()
    assert "0.0,winglet,0.0" in project.lofty("optimize", "out", "--minimize", "y", "--verify").out
