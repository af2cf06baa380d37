"""Studies with a goal. The wing's optima can be worked out by hand."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.solvers.recorded import Recorded

BOUNDS = {"alpha": (0, 10), "camber": (0, 4)}
GOAL = {"minimize": "CD", "subject_to": ["CL >= 0.6"]}
LEAST_DRAG = 0.0127
"""At alpha = 4.5 and camber = 1.5."""


def high(point):
    alpha, camber = point["alpha"], point["camber"]
    return {"CL": 0.1 * (alpha + camber), "CD": 0.01 + 1e-4 * (alpha**2 + 3 * camber**2)}


def low(point):
    """Its own optimum has too little lift, and too much camber."""
    return {"CL": 1.1 * high(point)["CL"], "CD": high(point)["CD"] - 4e-4 * point["camber"]}


SOLVERS = {"low": low, "high": high}


def wing(bounds=BOUNDS, **settings):
    return lofty.Study(bounds, ["CL", "CD"], **settings)


def test_the_best_run_is_the_optimum_and_was_really_made():
    study = wing(**GOAL).run(SOLVERS, runs={"low": 24, "high": 9})
    best, table = study.best(), study.table()
    assert table.level.value_counts().to_dict() == {"low": 24, "high": 9}
    pd.testing.assert_frame_equal(best, table[table.run == best.run[0]].reset_index(drop=True))
    assert best.CL[0] >= 0.6
    assert best.CD[0] == pytest.approx(LEAST_DRAG, abs=1e-5)
    assert best.attrs["optimum"] == pytest.approx({"alpha": 4.5, "camber": 1.5, "CD": LEAST_DRAG}, rel=0.05)
    assert 0 <= best.attrs["gain"] < 2e-5


def test_cheap_runs_gather_at_the_optimum_while_they_have_something_to_teach():
    def rippled(solver):
        def solve(point):
            x, y = point["alpha"] / 10 - 0.45, point["camber"] / 4 - 0.375
            return {"CD": solver(point)["CD"] + 0.002 * (2 - np.cos(14 * x) * np.cos(11 * y) + 9 * y**2)}

        return lambda point: solver(point) | solve(point)

    solvers = {"low": rippled(low), "high": rippled(high)}
    studies = (wing(seed=seed, **GOAL).run(solvers, {"low": 40, "high": 6}) for seed in range(4))
    late = pd.concat(study.table().query("level == 'low'").tail(8) for study in studies)
    assert np.median(np.hypot(late.alpha / 10 - 0.45, late.camber / 4 - 0.375)) < 0.15


def test_a_search_that_was_stopped_makes_the_same_runs(tmp_path):
    def stop(study):
        if len(study.table().query("level == 'high'")) == 5:
            raise KeyboardInterrupt

    runs = {"low": 18, "high": 7}
    with pytest.raises(KeyboardInterrupt):
        wing(initial=3, path=tmp_path, **GOAL).run(SOLVERS, runs, on_round=stop)
    tables = (
        study.run(SOLVERS, runs).table() for study in (lofty.Study.open(tmp_path), wing(initial=3, **GOAL))
    )
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables))


def test_by_hand_with_pending_points_and_a_goal_that_is_added_and_changed():
    study = wing(runs=12)
    with pytest.raises(lofty.DataError, match="no goal"):
        study.best()

    def make(count, level):
        x = np.vstack([study.ask(1, level) for _ in range(count)] if count < 4 else study.ask(count, level))
        assert len(np.unique(x.round(4), axis=0)) == count
        study.tell(
            x, [list(SOLVERS[level](dict(zip(BOUNDS, row, strict=True))).values()) for row in x], level
        )

    make(15, "low")
    make(8, "high")
    study.set_goal(**GOAL)
    make(2, "high")
    make(2, "high")
    assert study.best().CD[0] == pytest.approx(LEAST_DRAG, abs=5e-5)
    study.set_goal(maximize="CL", subject_to="CD <= 0.02")
    assert study.best().CL[0] == study.table().query("level == 'high' and CD <= 0.02").CL.max()
    alpha, camber = study.ask(2, fix={"camber": 1}).T
    assert (camber == 1).all()
    assert np.ptp(alpha) >= 0.05


def test_with_nothing_feasible_the_nearest_is_shown():
    study = wing(minimize="CD", subject_to="CL >= 2").run(high, 6)
    with pytest.raises(lofty.Infeasible, match=r"No expensive run is feasible.*alpha=10, camber=4.*by 0\.6"):
        study.best()


def test_the_search_and_optimize_keep_out_of_a_region_where_runs_fail(tmp_path):
    def stalling(point):
        return high(point) if point["alpha"] < 7 else {"CL": np.nan, "CD": np.nan}

    study = wing().run(stalling, 14)
    study.model.save(tmp_path / "model.npz")
    best = lofty.optimize(lofty.load(tmp_path / "model.npz"), maximize="CL")
    assert 5 < best.inputs["alpha"] < 7.5
    assert "runs fail" in str(best)
    study.set_goal(maximize="CL")
    failed = (study.table().status == "failed").sum()
    assert study.run(stalling, 18).best().CL[0] > 1.03
    assert (study.table().status == "failed").sum() - failed <= 4


def test_an_optimum_far_from_every_expensive_run_says_so():
    x = np.random.default_rng(0).random((50, 2)) * [10, 4]
    x[40:] *= 0.3
    y = np.array([list(high({"alpha": a, "camber": c}).values()) for a, c in x])
    model = lofty.fit((x[:40], y[:40]), (x[40:], y[40:]), bounds=BOUNDS, outputs=["CL", "CD"], method="hk")
    assert "far from every expensive run" in str(lofty.optimize(model, maximize="CL"))
    assert not lofty.optimize(model, minimize="CD", subject_to="CL >= 0.2").notes


@pytest.mark.parametrize("asked", [False, True], ids=["run", "asked one at a time"])
def test_each_design_is_run_at_every_flight_condition(asked):
    """With alpha = 10 CL - camber at each, the least total drag has a camber of 1.5."""
    study = wing(
        minimize="cruise.CD + climb.CD",
        subject_to=["cruise.CL >= 0.4", "climb.CL == 0.8"],
        conditions={"cruise": {"alpha": None}, "climb": {"alpha": None}},
        runs={"low": 20, "high": 12},
    )
    study.run({"low": low} if asked else SOLVERS)
    for _ in range(12 * asked):
        x = study.ask(1)
        study.tell(x, [list(high(dict(zip(BOUNDS, x[0], strict=True))).values())])
    best = study.best()
    assert list(best.condition) == ["cruise", "climb"]
    assert best.camber[0] == best.camber[1] == pytest.approx(1.5, abs=0.4)
    assert list(best.CL) == pytest.approx([0.4, 0.8], abs=0.01)
    assert (study.table().query("level == 'high'").camber.value_counts() % 2 == 0).all()


def test_a_sweep_serves_every_condition_with_one_run():
    def polar(point):
        return [{"alpha": alpha} | high(point | {"alpha": alpha}) for alpha in range(11)]

    conditions = {"slow": {"alpha": 8}, "fast": {"alpha": 2}}
    study = wing(sweep=["alpha"], maximize="slow.CL - 300 * fast.CD", conditions=conditions).run(polar, 7)
    best = study.best()
    assert (list(best.alpha), best.run.nunique()) == ([8, 2], 1)
    assert best.camber[0] == pytest.approx(0.1 / 0.18, abs=0.1)


def test_steps_choices_and_constraints_on_inputs_with_runs_in_parallel():
    def solver(point):
        return high(point) | {"CD": high(point)["CD"] + 0.002 * (point["kind"] != "b")}

    bounds = {"alpha": (0, 10), "camber": {"bounds": (0, 4), "step": 1}, "kind": {"choices": ["a", "b", "c"]}}
    study = wing(bounds, constraints=["alpha <= 2.2 * camber"], **GOAL)
    with ThreadPoolExecutor(2) as pool:
        table = study.run({"low": solver, "high": solver}, {"low": 30, "high": 9}, executor=pool).table()
    assert (table.alpha <= 2.2 * table.camber + 1e-9).all()
    assert not table.duplicated(["level", *bounds]).any()
    assert (study.best().kind[0], study.best().camber[0]) == ("b", 2)


def test_a_small_space_is_searched_until_nothing_is_left():
    study = wing({"alpha": {"values": [2, 5, 8]}, "camber": {"values": [1, 3]}}, initial=2, **GOAL).run(
        high, 9
    )
    assert len(study.table()) == 6
    assert study.best()[["alpha", "camber"]].to_numpy().tolist() == [[5, 1]]


@pytest.mark.parametrize(
    "rise", [0.01, pytest.param(0.2, marks=pytest.mark.xfail(reason="400 times the least drag is too much."))]
)
def test_one_stalled_corner_does_not_draw_the_search_away(rise):
    def stalling(solver):
        return lambda p: (
            solver(p) | {"CD": solver(p)["CD"] + rise * max(p["alpha"] + p["camber"] - 9, 0) ** 2}
        )

    solvers = {level: stalling(solver) for level, solver in SOLVERS.items()}
    study = wing(**GOAL).run(solvers, {"low": 40, "high": 9})
    assert study.best().CD[0] == pytest.approx(LEAST_DRAG, abs=1e-4)


def test_the_best_row_of_a_recorded_table_is_found():
    x = pd.DataFrame(np.random.default_rng(0).random((200, 2)) * [10, 4], columns=list(BOUNDS))
    tables = {level: x.assign(**solver(x)) for level, solver in SOLVERS.items()}
    study = wing(**GOAL).run(
        {level: Recorded(table) for level, table in tables.items()}, {"low": 20, "high": 9}
    )
    assert study.best().CD[0] == tables["high"].query("CL >= 0.6").CD.min()


def test_the_runs_spread_along_the_front():
    best = wing(minimize="CD", maximize="CL", initial=3).run(SOLVERS, {"low": 20, "high": 9}, batch=3).best()
    assert len(best) >= 7
    assert np.diff(best.CL).max() < 0.35
    assert np.median(best.CD - (0.01 + 0.0075 * best.CL**2)) < 1e-4


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"minimize": "drag"}, "unknown name 'drag'"),
        ({"subject_to": "CL >= 0.6"}, "Give an objective"),
        ({"minimize": "CD", "subject_to": "CL"}, "needs >="),
        ({"minimize": 3}, "must be text"),
        ({"minimize": ["CD", "cd"]}, "twice"),
        ({"minimize": ["CD", "CL", "alpha", "camber"]}, "at most 3"),
        ({"minimize": "CD", "fix": {"alpha": 20}}, "outside its bounds"),
        ({"minimize": "CD", "fix": {"alpha": 2, "camber": 1}}, "nothing to search"),
        ({"minimize": "CD", "conditions": ["cruise"]}, "by name"),
        ({"minimize": "CD", "conditions": {"cruise": {"alpha": 2}}}, "cruise.CD"),
        ({"minimize": "CD", "method": "atl"}, "atl cannot search"),
    ],
)
def test_a_bad_goal_is_refused_before_anything_is_written(tmp_path, settings, said):
    with pytest.raises(lofty.DataError, match=said):
        wing(path=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_a_search_starts_with_three_runs_unless_it_is_told_otherwise():
    def first_round(**settings):
        rounds = []
        wing(**settings).run(SOLVERS, {"low": 12, "high": 10}, on_round=lambda s: rounds.append(s.table()))
        return (rounds[0].level == "high").sum()

    assert [first_round(**GOAL), first_round(**GOAL, initial=4), first_round()] == [3, 4, 5]


def test_an_optimum_on_the_faces_of_the_box_does_not_send_runs_to_the_far_corners():
    """Such runs share values, as those of a test matrix do, and the error bars allow for that."""

    def solver(error):
        def solve(point):
            x = np.array([*point.values()])
            power = np.prod(2 - x[:3]) * (1 + (x[3] - 0.6 - 0.1 * error) ** 2) * (1 - 0.3 * error * x[0])
            return {"power": power}

        return solve

    study = lofty.Study(dict.fromkeys("abcd", (0, 1)), ["power"], minimize="power")
    study.run({"low": solver(1), "high": solver(0)}, {"low": 40, "high": 9})
    assert study.best().power[0] < 1.001
