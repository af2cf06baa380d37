"""Results as gauges, spreadsheets and solvers really give them."""

import numpy as np
import pandas as pd
import pytest

import lofty

BOX = {"a": (0, 1), "b": (0, 1)}


def by_hand(bounds=BOX, outputs=("y",), **more):
    return lofty.Study(bounds, outputs, ["rig"], method="hk", **more)


@pytest.mark.parametrize("form", ["{:.6g}", "{:.2f}"])
def test_rounded_runs_on_an_equality_count_for_the_best(form):
    study = by_hand(dict.fromkeys("abc", (0, 1)), constraints=["a + b + c == 1"], minimize="y")
    x = np.vectorize(lambda value: float(form.format(value)))(np.r_[study.ask(11), [[1 / 3] * 3]])
    excess = x.sum(axis=1) - 1
    assert excess.min() < -5e-7
    study.tell(x, excess)
    study.tell([[0.3, 0.3, 0.2]], [-0.2])
    assert study.best().y[0] == excess.min()
    assert len(study.standing().results.attained.rows) == 12


def test_a_rounded_run_on_an_inequality_counts_and_one_beyond_it_does_not():
    study = by_hand(constraints=["a + 2 * b <= 1"], minimize="y")
    study.tell([[0.1, 0.1], [0.666667, 0.166667], [0.67, 0.167]], [3, 2, 1])
    assert study.best().y[0] == 2


@pytest.mark.parametrize("Re", [(1e5, 1e6, "log"), (4e5, 6e5), (1e5, 5e5), (5e5, 5e5)])
def test_runs_at_a_held_input_as_it_was_measured_count_for_the_best(Re):
    study = by_hand({"a": (0, 1), "Re": Re}, minimize="y", fix={"Re": 5e5})
    x = study.ask(9)
    x[:, 1] *= 1 + np.linspace(2e-4, 7e-4, 9) * (-1) ** np.arange(9)
    study.tell(x, 1 + (x[:, 0] - x[-1, 0]) ** 2)
    study.tell([[0.5, 4.8e5]], [0.99])
    assert study.best().Re.tolist() == [x[-1, 1]]


def test_a_neighbouring_discrete_value_is_not_the_held_one():
    study = by_hand({"a": (0, 1), "n": {"bounds": (0, 500), "step": 1}}, minimize="y", fix={"n": 100})
    study.tell([[0.1, 100], [0.2, 100.1], [0.3, 101]], [3, 2, 1])
    assert study.best().y[0] == 2


CLOSE = np.array([[0.501, 0.301], [0.502, 0.299], [0.498, 0.303], [0.499, 0.298], [0.503, 0.297]])


@pytest.mark.parametrize("growing", [False, True])
def test_results_that_round_to_earlier_ones_each_settle_their_run(growing):
    study, told = by_hand(), np.empty((0, 2))
    for points in (np.array([[0.123, 0.877]]), CLOSE[:2], CLOSE[2:3], CLOSE[3:]):
        new = study.ask(len(points), candidates=points).round(2)
        told = np.vstack([told, new]) if growing else new
        assert study.tell(told, told.sum(axis=1)) == len(points)
        assert set(study.table().status) == {"ok"}
    assert study.tell(told, told.sum(axis=1)) == 0
    assert len(study.table()) == 6


def test_an_old_file_that_is_told_again_settles_no_new_run():
    study, old = by_hand(), np.array([[0.12, 0.88], [0.5, 0.3]])
    study.tell(old, [1, 2])
    study.ask(1, candidates=CLOSE[:1])
    assert study.tell(old, [1, 2]) == 0
    assert study.table().status.tolist() == ["ok", "ok", "pending"]


def test_rounding_that_is_coarse_for_a_narrow_input_still_settles_the_runs():
    study = by_hand({"alpha": (-4, 12), "camber": (0, 0.06)})
    x = study.ask(8).round(2)
    study.tell(x, x.sum(axis=1))
    assert study.table().status.tolist() == ["ok"] * 8


THRUSTS = [9000, 9500, 10500, 9999]
DENSITIES = [1e16, 1e18, 3e17, 1e20, 1e22]


@pytest.mark.parametrize("values", [THRUSTS, THRUSTS[::-1], DENSITIES, DENSITIES[::-1], [-9000, -9999]])
@pytest.mark.parametrize("door", ["tell", "table", "solver"])
def test_a_value_that_fits_the_others_is_a_value(tmp_path, door, values):
    study = by_hand(outputs=["y", "z"], path=tmp_path)
    x = np.random.default_rng(0).random((len(values), 2))
    rows = [{"y": value, "z": 1.5} for value in values]
    if door == "solver":
        answers = iter(rows)
        study.run(lambda _: next(answers), len(values), batch=1)
    elif door == "table":
        study.tell(x, rows)
    for point, row in zip(x, rows, strict=True) if door == "tell" else ():
        lofty.Study.open(tmp_path).tell([point], [row])
    assert study.table().y.tolist() == values
    assert sorted(study.model.data.levels[-1].y[:, 0]) == sorted(values)


@pytest.mark.parametrize(
    ("mark", "values"),
    [
        (9999, [0.4, 1.2, 0.8]),
        (9999, [280, 300, 310]),
        (-999, [-150, -120, 100]),
        (1e20, [3e5, 4e6, 1e7]),
        (1e29, DENSITIES),
    ],
)
def test_a_mark_among_other_values_stays_a_failure(mark, values):
    answers = iter([mark, *values[:-1], mark, values[-1]])
    table = by_hand().run(lambda _: {"y": next(answers)}, len(values), batch=1).table()
    assert table.query("status == 'ok'").y.tolist() == values
    assert table.query("status == 'failed'").y.isna().tolist() == [True, True]


def test_asking_for_a_sweep_says_what_to_sweep(project):
    points = by_hand({"alpha": (-4, 12), "flap": (0, 30)}, sweep=["alpha"]).ask(2)
    assert "sweep alpha from -4 to 12" in str(points) and "sweep alpha" in repr(points)
    assert points.attrs["sweep"] == {"alpha": (-4, 12)}
    assert np.isnan(points[:, 0]).all() and type(points + 1) is np.ndarray

    frame = by_hand({"alpha": (-4, 12), "foil": {"choices": ["A", "B"]}}, sweep=["alpha"]).ask(2)
    assert isinstance(frame, pd.DataFrame) and "sweep alpha from -4 to 12" in str(frame)

    project.study('[levels.high]\nsweep = ["a"]\n')
    printed = project.lofty("ask", "study.toml", "--out", "out")
    assert printed.out.startswith("b\n") and "sweep a from 0 to 1" in printed.err


@pytest.mark.parametrize("target", ["demo", "demo/model.npz"])
def test_the_report_of_a_bare_model_leaves_that_of_a_demo(project, target):
    project.write("demo/report.html", "the search, and the test results")
    project.write("demo/runs.csv", "")
    by_hand().run(lambda point: {"y": point["a"]}, 5).model.save("demo/model.npz")
    assert "model-report.html" in project.lofty("report", target).err
    assert project.lines("demo/report.html") == ["the search, and the test results"]
    assert "<html" in (project.folder / "demo/model-report.html").read_text()


def test_a_value_that_is_read_again_is_judged_among_the_others(project):
    project.write("run.sh", "echo '{\"y\": 9500}' > results.json")
    project.study('[levels.high]\nruns = 3\ncommand = ["sh", "run.sh", "{a}"]\n')
    project.run()
    project.write("out/runs/0002-high/results.json", '{"y": 9999}')
    project.lofty("recollect", "out", 2)
    assert project.runs("ok").y.tolist() == [9500, 9999, 9500]


def two_conditions(**more):
    bounds = {"a": (0, 1), "Re": (1e5, 1e6)}
    conditions = {"slow": {"Re": 2e5}, "fast": {"Re": 8e5}}
    return by_hand(bounds, minimize="slow.y + fast.y", conditions=conditions, **more)


def test_the_runs_of_a_design_whose_shared_input_was_measured_count_together():
    study = two_conditions()
    a = np.array([0.2, 0.201, 0.502, 0.499, 0.8, 0.803])
    study.tell(np.c_[a, [2.001e5, 8e5] * 3], (a - 0.5) ** 2)
    assert study.best().a.tolist() == [0.502, 0.499]


def test_close_designs_that_were_told_exactly_are_not_mixed():
    study = two_conditions()
    study.tell([[0.5, 2e5], [0.504, 2e5], [0.5, 8e5], [0.504, 8e5]], [1, 2, 3, 1])
    assert study.best().a.tolist() == [0.504, 0.504]


def test_a_design_that_is_asked_for_run_by_run_is_completed_though_its_inputs_are_measured():
    study = two_conditions()
    study.tell([[a, Re] for a in (0.1, 0.6, 0.9) for Re in (2e5, 8e5)], [4, 5, 1, 2, 3, 4])
    asked = []
    for error in (1.001, 0.999, 1.002):
        asked.append(study.ask(1)[0])
        study.tell([asked[-1] * error], [2.5])
    assert [x[1] for x in asked] == pytest.approx([2e5, 8e5, 2e5])
    assert asked[1][0] == pytest.approx(asked[0][0], abs=0.002)
