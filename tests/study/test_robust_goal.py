"""A study whose goal has statistics."""

import numpy as np
import pytest
from scipy import stats

import lofty
from lofty.workflows.saved import report

pytestmark = pytest.mark.filterwarnings("ignore:Some points")
BOUNDS = {"x": (0, 1), "wind": (0, 1)}
WIND = {"wind": stats.uniform(0.1, 0.8)}
BEST = 0.25 + 0.8**2 / 12
"""The mean of wind². The nominal optimum is at 0.25."""


def solver(point):
    return {"drag": 1 + (point["x"] - point["wind"] ** 2) ** 2, "lift": point["x"] + point["wind"] / 2}


def cheap(point):
    return {name: 1.2 * value + 0.1 * point["x"] for name, value in solver(point).items()}


def test_runs_gather_at_the_robust_design_and_spread_over_the_uncertain_input(tmp_path):
    study = lofty.Study(BOUNDS, ["drag", "lift"], path=tmp_path, minimize="mean(drag)", uncertain=WIND)
    study.run({"low": cheap, "high": solver}, runs={"low": 20, "high": 10})
    best = study.best().iloc[0]
    assert best["x"] == pytest.approx(BEST, abs=0.02)
    truth = np.mean([solver({"x": best["x"], "wind": w})["drag"] for w in np.arange(0.1004, 0.9, 0.0008)])
    assert best["mean(drag)"] == pytest.approx(truth, abs=0.003)
    assert best["mean(drag)_lower"] < best["mean(drag)"] < best["mean(drag)_upper"]
    runs = study.table().query("level == 'high'")
    assert np.median(abs(runs.x - BEST)) < 0.1 and np.ptp(runs.wind) > 0.5
    assert lofty.Study.open(tmp_path).best().x[0] == pytest.approx(best["x"])
    assert "which is a prediction, has mean(drag)" in report(tmp_path, None, None).read_text()


def test_a_goal_set_later_serves_batches_and_held_inputs():
    study = lofty.Study(BOUNDS, ["drag", "lift"])
    goal = {"minimize": "mean(drag)", "subject_to": "quantile(lift, 0.05) >= 0.7", "tolerances": {"x": 0.01}}
    study.set_goal(**goal, uncertain={"wind": "uniform(low=0.1, high=0.9)"})
    with pytest.raises(lofty.Infeasible, match="No expensive run"):
        study.best()
    for count, fix in ((8, None), (5, None), (2, {"wind": 0.3})):
        x = np.asarray(study.ask(count, fix=fix))
        assert len(np.unique(x, axis=0)) == count and (fix is None or np.allclose(x[:, 1], 0.3))
        study.tell(x, [list(solver(dict(zip(BOUNDS, row, strict=True))).values()) for row in x])
    assert study.best().x[0] == pytest.approx(0.7 - 0.07, abs=0.01)


def test_a_distribution_without_a_name_cannot_be_stored():
    histogram = stats.rv_histogram(([1, 2], [0, 0.5, 1]), density=True)
    with pytest.raises(lofty.DataError, match="by name"):
        lofty.Study(BOUNDS, ["drag"], minimize="mean(drag)", uncertain={"wind": histogram})


def test_the_answer_keeps_out_of_a_region_where_runs_fail():
    def failing(point):
        return {"drag": 2 - point["x"], "lift": 1} if point["x"] < 0.6 else {"drag": np.nan, "lift": np.nan}

    study = lofty.Study(BOUNDS, ["drag", "lift"], levels=["high"], minimize="mean(drag)", uncertain=WIND)
    x = np.column_stack([np.linspace(0, 1, 24), np.resize([0.1, 0.5, 0.9], 24)])
    study.tell(x, [[*failing({"x": at}).values()] for at in x[:, 0]])
    assert 0.4 < study.best().x[0] < 0.75
