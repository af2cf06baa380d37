import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.solvers.recorded import Recorded
from lofty.study.plan import fitter

BOX = {"a": (0, 1), "b": (0, 1)}


def high(point):
    return {"y": np.sin(4 * point["a"]) + point["b"]}


def low(point):
    return {"y": 0.8 * np.sin(4 * point["a"]) + point["b"] - 0.3}


def study(method="hk", **keys):
    return lofty.Study(BOX, ["y"], method=method, **keys)


def points(table, level):
    return table.loc[table.level == level, ["a", "b"]].to_numpy()


def test_a_study_spends_its_budgets_in_rounds_and_learns(capsys):
    seen = []
    done = study().run(
        {"high": high, "low": low},
        {"low": 30, "high": 10},
        on_round=lambda s: seen.append(len(s.model.data.levels[1])),
    )
    assert seen == [5, 7, 9, 10]
    assert done.model.data.levels[1].round.tolist() == [0] * 5 + [1, 1, 2, 2, 3]
    assert done.table().level.tolist() == ["low"] * 30 + ["high"] * 10
    assert done.model.predict([[0.4, 0.6]])[0, 0] == pytest.approx(np.sin(1.6) + 0.6, abs=0.02)
    assert capsys.readouterr() == ("", "")


def test_auto_runs_the_cheap_solver_at_each_expensive_point_within_its_budget():
    table = study("auto").run({"low": low, "high": high}, {"low": 20, "high": 7}).table()
    assert len(points(table, "low")) == 20
    assert {*map(tuple, points(table, "high"))} < {*map(tuple, points(table, "low"))}


@pytest.mark.parametrize("method", ["auto", "hk"])
def test_an_interrupted_study_ends_as_one_that_was_not(tmp_path, method):
    calls, budgets = [], {"low": 16, "high": 9}

    def interrupted(point):
        calls.append(point)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return high(point)

    with pytest.raises(KeyboardInterrupt):
        study(method, path=tmp_path).run({"low": low, "high": interrupted}, budgets)
    resumed = lofty.Study.open(tmp_path).run({"low": low, "high": interrupted})
    whole = study(method).run({"low": low, "high": high}, budgets)
    assert len(calls) == 10
    pd.testing.assert_frame_equal(*(s.table().drop(columns="seconds") for s in (resumed, whole)))
    assert resumed.model.data.levels[1].round.tolist() == whole.model.data.levels[1].round.tolist()
    assert lofty.load(tmp_path / "model.npz").predict([[0.3, 0.3]]) == whole.model.predict([[0.3, 0.3]])


def test_options_are_kept_with_the_study(tmp_path):
    options = lofty.NetworkOptions(passes=7)
    study("atl", options=options, path=tmp_path)
    assert lofty.Study.open(tmp_path).spec.options == options


def test_points_are_pending_at_their_level_until_told_even_rounded():
    asking = study()
    x = asking.ask(3)
    asking.tell(x, [1, 2, 3], level="low")
    assert asking.table().status.tolist() == ["pending"] * 3 + ["ok"] * 3
    asking.tell(x[:2].round(3), [[1.0], [np.nan]])
    assert asking.table().status.tolist()[:3] == ["ok", "failed", "pending"]
    assert len(asking.table()) == 6
    assert not {*map(tuple, asking.ask(4))} & {*map(tuple, x)}


def test_telling_again_adds_only_what_is_new():
    told = lofty.Study(BOX, ["y", "z"])
    x = [[0.1, 0.1], [0.2, 0.7], [0.9, 0.4]]
    assert told.tell(x, [[1, 2], [3, np.nan], [np.nan, np.nan]]) == 3
    assert told.tell(x, [[1, 2], [3, 4], [5, 6]]) == 2
    assert told.tell(x[:1], [[1.1, 2]]) == 1
    assert told.table()[["y", "z"]].to_numpy().tolist() == [[1, 2], [3, 4], [5, 6], [1.1, 2]]


def test_told_points_may_omit_a_fixed_input_and_slips_are_pointed_out():
    told = lofty.Study(BOX | {"mach": (0.2, 0.2)}, ["y"])
    with pytest.warns(UserWarning, match="a far outside"):
        told.tell({"a": [57.3], "b": [0.5]}, [1])
    with pytest.warns(UserWarning, match="has no b"):
        told.tell({"a": [0.5], "beta": [0.5]}, [1], level="low")
    assert told.table().mach.tolist() == [0.2, 0.2]


def test_candidates_come_back_exactly_and_only_once():
    asking = lofty.Study({"Re": (1e5, 1e6, "log"), "a": (0, 1)}, ["y"], constraints=["a < 0.9"], method="hk")
    pool = np.random.default_rng(0).uniform([1e5, 0], [1e6, 0.8], (6, 2))
    offered = np.vstack([pool, pool, [[2e5, 0.95]]])
    chosen = np.vstack([asking.ask(count, candidates=offered) for count in (4, 2)])
    assert sorted(chosen.tolist()) == sorted(pool.tolist())
    with pytest.raises(lofty.DataError, match="only 0 of the candidates"):
        asking.ask(1, candidates=offered)


def test_a_recorded_table_is_chosen_from_until_it_is_used_up():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["A", "b"]).eval("y = A + b")
    frame.loc[0, "y"] = np.nan
    table = (
        study()
        .run({"low": Recorded(frame[1:]), "high": Recorded(frame[:8])}, {"low": 20, "high": 12})
        .table()
    )
    assert sorted(points(table, "high").tolist()) == sorted(frame[:8][["A", "b"]].to_numpy().tolist())
    assert table.status.value_counts().to_dict() == {"ok": 27, "failed": 1}


@pytest.mark.parametrize("rule", ["a + b <= 1", "a + b <= 0.2"])
def test_a_thousand_points_all_meet_the_constraints(rule):
    x = study(constraints=[rule]).ask(1000)
    assert len(np.unique(x, axis=0)) == 1000
    assert x.sum(axis=1).max() <= float(rule.split()[-1])


def test_every_run_meets_the_constraints():
    table = (
        study("auto", constraints=["a + b <= 0.2"])
        .run({"low": low, "high": high}, {"low": 14, "high": 7})
        .table()
    )
    assert len(table) == 21
    assert (table.a + table.b).max() <= 0.2


def test_constraints_without_room_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(lofty.DataError, match="no room"):
        study(constraints=["a + b > 3"], path=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_sweep_is_one_run_that_keeps_its_good_angles():
    def polar(point):
        assert list(point) == ["b"]
        return [
            {"a": a, "y": np.nan if a > 0.9 else high({"a": a, **point})["y"]} for a in np.linspace(0, 1, 6)
        ]

    swept = study("auto", levels=["high"], sweep=["a"]).run(polar, 6)
    assert swept.table().groupby("run").size().tolist() == [5] * 6
    assert len(np.unique(swept.model.data.levels[0].run)) == 6
    ((a, b),) = swept.ask(1)
    assert np.isnan(a)
    swept.tell([[0.1, b], [0.2, b]], [1, 2])
    assert swept.table().tail(2)[["run", "status"]].to_numpy().tolist() == [[7, "ok"]] * 2


def test_a_long_study_refits_seldom_and_still_resumes_as_if_never_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("lofty.study.plan.planner.LONG_STUDY", 8)
    fits, calls, fit = [], [], fitter.fit_dataset
    monkeypatch.setattr(fitter, "fit_dataset", lambda data, *rest: fits.append(data) or fit(data, *rest))

    def interrupted(point):
        calls.append(point)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return high(point)

    whole = study("auto").run({"low": low, "high": high}, {"low": 30, "high": 16}).table()
    assert [len(data.levels[1]) for data in fits] == [5, 10]
    with monkeypatch.context() as slow_solver:
        slow_solver.setattr("lofty.study.plan.planner.QUICK_RUN", 0)
        study("auto").run({"low": low, "high": high}, {"low": 12, "high": 9})
        assert [len(data.levels[1]) for data in fits[2:]] == [5, 7]
    with pytest.raises(KeyboardInterrupt):
        study("auto", path=tmp_path).run({"low": low, "high": interrupted}, {"low": 30, "high": 16})
    resumed = lofty.Study.open(tmp_path).run({"low": low, "high": high}).table()
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), whole.drop(columns="seconds"))


def test_a_target_ends_the_study_early():
    done = study().run({"low": low, "high": high}, {"low": 30, "high": 40}, target=0.1)
    assert len(points(done.table(), "high")) < 20
    assert done.model.errors()["y"] <= 0.1


def test_a_solver_that_always_fails_stops_the_study_with_its_own_error_until_it_is_mended():
    broken = study()
    with pytest.raises(lofty.LoftyError, match=r"failed all of its 5 runs.*KeyError: 'alpha'"):
        broken.run({"low": lambda point: point["alpha"], "high": high}, {"low": 30, "high": 6})
    table = broken.run({"low": low, "high": high}).table()
    assert table.status.value_counts().to_dict() == {"ok": 36, "failed": 5}


def test_the_cap_on_failures_ends_the_study():
    answers = iter([{"y": 1.0}])
    with pytest.raises(lofty.LoftyError, match=r"3 runs have failed.*max_failures"):
        study().run(lambda point: next(answers, {"y": np.nan}), 10, max_failures=3)


@pytest.mark.parametrize("pool", [True, False])
def test_a_free_worker_gets_a_point_while_another_is_busy(pool):
    turns, others_done = iter(range(99)), threading.Event()

    def uneven(point):
        turn = next(turns)
        if turn == 8:
            others_done.set()
        return high(point) if turn or others_done.wait(120) else {}

    with ThreadPoolExecutor(2) as executor:
        table = study().run(uneven, 9, **{"executor": executor} if pool else {"jobs": 2}).table()
    assert table.status.tolist() == ["ok"] * 9
    assert len(np.unique(points(table, "high"), axis=0)) == 9


def test_many_workers_keep_to_their_number_and_to_the_budget():
    room = threading.Semaphore(16)

    def counted(point):
        assert room.acquire(blocking=False)
        time.sleep(0.05 * point["a"])
        room.release()
        return high(point)

    assert study().run(counted, 50, jobs=16).table().status.tolist() == ["ok"] * 50


def test_a_solver_that_cannot_be_sent_to_a_process_is_no_failed_run():
    unsent = study()
    with ProcessPoolExecutor(1) as executor, pytest.raises(lofty.LoftyError, match="top of a module"):
        unsent.run(lambda point: high(point), 5, executor=executor)
    assert unsent.run(high).table().status.tolist() == ["ok"] * 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: study().ask(0), "whole number"),
        (lambda: study().ask(2, level="hihg"), "Did you mean 'high'"),
        (lambda: study().tell([[0, 0], [1, 1]], [1]), "2 rows but Y has 1"),
        (lambda: study().tell([[0, np.nan]], [1]), "row 1 of column b"),
        (lambda: study().tell({"a": [0]}, [1]), "no column 'b'"),
        (lambda: study().run({"high": high}), "no budget"),
        (lambda: study().run({"high": "run.sh"}, 5), "must be a function"),
        (lambda: study().run(high, 5, target=-1), "target"),
        (lambda: study().model, "no expensive run"),
        (lambda: lofty.Study({"run": (0, 1)}, ["y"]), "Rename"),
        (lambda: study(levels=["high", "low"]), "cheapest first"),
        (lambda: lofty.Study({"a": (1, 1)}, ["y"]), "Every input is fixed"),
        (lambda: lofty.Study(BOX, ["a"]), "both an input and an output"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(lofty.DataError, match=message):
        mistake()
