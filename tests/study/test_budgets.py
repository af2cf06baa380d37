"""Studies that choose the level of each run, within a total budget."""

import time

import numpy as np
import pytest

import lofty

BOUNDS = dict.fromkeys("ab", (0, 1))
LEVELS = '[levels.low]\npython = "s.py:low"\ncost = 1\n[levels.high]\npython = "s.py:high"\ncost = 10\n'
SOLVERS = """
def high(p): return {"y": (p["a"] - 0.3) ** 2 + (p["b"] - 0.6) ** 2}
def low(p): return {"y": high(p)["y"] + 0.1 * p["a"]}
"""


def high(point):
    return {"y": np.sin(9 * point["a"]) * np.cos(7 * point["b"]) + point["a"]}


def low(point):
    return {"y": 0.9 * high(point)["y"] - 0.2 * point["b"]}


def counts(study):
    return study.table().level.value_counts().reindex(study.spec.levels, fill_value=0).to_numpy()


def test_a_good_cheap_level_is_run_and_a_useless_one_is_dropped():
    def useless(point):
        return {"y": np.cos(11 * point["a"] * point["b"] + 13 * point["b"])}

    def smooth(point):
        return {"y": np.sin(3 * point["a"]) + point["b"] ** 2}

    spent = {"costs": {"low": 1, "high": 10}, "budget": 140, "batch": 4}
    # About one pilot in ten takes so wavy a level for noise.
    studies = (lofty.Study(BOUNDS, ["y"], seed=seed) for seed in range(3))
    good = np.array([counts(study.run({"low": low, "high": high}, **spent)) for study in studies])
    bad = counts(lofty.Study(BOUNDS, ["y"]).run({"low": useless, "high": smooth}, **spent))
    assert np.median(good[:, 0]) >= 40
    assert bad[0] <= 30
    assert all(130 < runs @ [1, 10] <= 140 for runs in (*good, bad))


def test_three_levels_with_failures_never_overspend_and_more_budget_carries_on():
    def failing(point):
        return {"y": np.nan} if point["a"] > 0.85 else high(point)

    solvers = {"coarse": low, "medium": lambda p: {"y": high(p)["y"] + 0.1 * p["a"]}, "fine": failing}
    study = lofty.Study(BOUNDS, ["y"], list(solvers), method="hk", minimize="y")
    study.run(solvers, costs={"coarse": 0.1, "medium": 1, "fine": 10}, budget=80, batch=3)
    assert 70 < counts(study) @ [0.1, 1, 10] <= 80 + 1e-9
    assert 100 < counts(study.run(solvers, budget=110, batch=3)) @ [0.1, 1, 10] <= 110 + 1e-9
    assert study.best().y[0] < -0.8


def test_costs_are_measured_for_a_budget_of_time(monkeypatch):
    clock = [0.0]

    def taking(seconds, solver):
        def run(point):
            clock[0] += seconds
            return solver(point)

        return run

    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: clock[0])
    study = lofty.Study(BOUNDS, ["y"], method="hk")
    study.run({"low": taking(60, low), "high": taking(1800, high)}, budget="5 h", batch=4)
    assert 4.5 * 3600 < study.table().seconds.sum() <= 5 * 3600
    assert counts(study)[0] > 30 > counts(study)[1] >= 5


@pytest.mark.parametrize(
    ("spending", "said"),
    [
        ({"costs": {"low": 1, "high": 60}, "budget": 200}, "too small for a first design: 5 runs"),
        ({"costs": {"high": 60}, "budget": 1000}, "cost of a run at level low"),
        ({"budget": 1000}, "or give the budget as a time"),
        ({"costs": {"low": 60, "high": 1}, "budget": 1000}, "cheapest first"),
        ({"costs": {"lo": 1}, "budget": 1000}, "no level"),
        ({"costs": {"low": 0, "high": 1}, "budget": 1000}, "above 0"),
        ({"costs": {"low": 1, "high": 9}, "budget": float("nan")}, "above 0"),
        ({"costs": {"low": 1, "high": 9}, "budget": "3 h"}, "all be numbers"),
        ({"budget": "3 weeks"}, "s, min, h or d"),
    ],
)
def test_a_bad_budget_is_refused_before_any_run(spending, said):
    study = lofty.Study(BOUNDS, ["y"])
    with pytest.raises(lofty.DataError, match=said):
        study.run({"low": low, "high": high}, **spending)
    assert study.table().empty


def test_a_study_file_with_a_goal_and_a_budget_and_its_status_and_report(project):
    project.write("s.py", SOLVERS)
    project.study(LEVELS + '[goal]\nminimize = "y"\nsubject_to = "a >= 0.4"\n', top="budget = 20")
    assert "too small" in project.run(code=2)
    assert not (project.folder / "out").exists()
    project.edit("budget = 20", "budget = 100")
    project.run()
    best = lofty.Study.open("out").best()
    assert best.y[0] == pytest.approx(0.01, abs=1e-3)
    status = project.lofty("status", "out").out
    for said in (f"The best is run {best.run[0]},", "own optimum", "budget of 100", "worth"):
        assert said in status
    assert "more is to be gained" in status or "nothing worth a run is left to gain" in status
    assert f"The best is run {best.run[0]}," in (project.folder / "out/report.html").read_text()
    assert project.lofty("optimize", "out").out.splitlines()[1].startswith("0.4")

    front = project.lofty("optimize", "out", "--minimize", "y", "--minimize", "b").out.splitlines()
    assert front[0].startswith("design,a,b,y")
    assert len(front) > 20
    assert (project.folder / "out/front.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("goal", "spending"),
    [
        ({"minimize": "y"}, {"runs": {"low": 0, "high": 70}}),
        ({}, {"costs": {"low": 1, "high": 2}, "budget": 200}),
    ],
    ids=["goal", "costs"],
)
def test_the_batches_of_a_long_study_grow_if_its_runs_are_quick(goal, spending):
    rounds = set()
    study = lofty.Study(BOUNDS, ["y"], method="hk", **goal)
    study.run({"low": low, "high": high}, on_round=lambda study: rounds.add(counts(study)[1]), **spending)
    assert len(rounds) < counts(study)[1] / 4
    assert counts(study) @ [1, 2] in (140, 199, 200)
