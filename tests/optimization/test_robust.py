"""Robust optima, and the interval of an objective that is an input, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore:Some points")
WIND = {"wind": stats.uniform(0.2, 0.6)}


def fitted(scatter):
    x, wind = stats.qmc.LatinHypercube(2, seed=0).random(40).T
    noise = scatter * np.random.default_rng(0).normal(size=40)
    runs = pd.DataFrame({"x": x, "wind": wind, "drag": 1 + (x - wind**2) ** 2, "lift": x + wind / 2 + noise})
    return lofty.fit(runs, bounds={"x": (0, 1), "wind": (0, 1)}, outputs=["drag", "lift"])


@pytest.fixture(scope="module")
def model():
    return fitted(0.0)


@pytest.fixture(scope="module")
def noisy():
    return fitted(0.03)


def test_the_least_mean_is_not_the_nominal_optimum(model):
    best = lofty.optimize(model, minimize="mean(drag)", uncertain=WIND)
    assert best.inputs == pytest.approx({"x": 0.28, "wind": 0.5}, abs=0.005)  # The mean of wind².
    asked = model.answer("mean(drag)", {"x": best.inputs["x"]}, uncertain=WIND)
    assert best.objective.value == pytest.approx(asked.value, rel=1e-4)
    width = best.objective.upper - best.objective.lower
    assert width == pytest.approx(asked.upper - asked.lower, rel=0.3)


@pytest.mark.parametrize(
    "rule",
    [
        "quantile(lift, 0.05) >= 0.8",
        "probability(lift >= 0.8) >= 0.95",
        "probability(lift < 0.8) < 0.05",
        "0.95 <= probability(lift >= 0.8)",
    ],
)
def test_a_chance_constraint_is_just_met(model, rule):
    best = lofty.optimize(model, minimize="mean(drag)", subject_to=rule, uncertain=WIND)
    assert best.inputs["x"] == pytest.approx(0.8 - 0.23 / 2, abs=0.003)


def test_a_confidence_adds_the_models_doubt(noisy):
    goal = {"minimize": "mean(drag)", "subject_to": "mean(lift) >= 0.8", "uncertain": WIND}
    best = lofty.optimize(noisy, **goal, confidence=0.95)
    lift = noisy.answer("mean(lift)", {"x": best.inputs["x"]}, uncertain=WIND, level=0.9)
    assert lift.lower == pytest.approx(0.8, abs=0.3 * (lift.value - lift.lower))


def test_a_tolerance_at_a_bound_is_warned_of(model):
    with pytest.warns(lofty.ExtrapolationWarning, match="50 % of the tolerance of x"):
        best = lofty.optimize(
            model, maximize="quantile(lift, 0.1)", fix={"wind": 0.4}, tolerances={"x": 0.02}
        )
    assert best.objective.value == pytest.approx(1.2 - 1.2816 * 0.02, abs=0.002)


def test_a_statistic_spans_flight_conditions(model):
    conditions = {"calm": {"wind": 0.2}, "rough": {"wind": 0.8}}
    goal = "mean(calm.drag + rough.drag)"
    best = lofty.optimize(model, minimize=goal, conditions=conditions, tolerances={"x": 0.1})
    assert best.inputs["x"] == pytest.approx(0.34, abs=0.01)
    assert best.objective.value == pytest.approx(2 * (1 + 0.3**2 + 0.1**2), abs=0.003)


def test_a_single_draw_is_refused(model):
    with pytest.raises(lofty.DataError, match="single draw"):
        lofty.optimize(model.draw(0), minimize="mean(drag)", uncertain=WIND)


def test_a_front_trades_one_statistic_for_another(model):
    front = lofty.optimize(model, minimize="mean(drag)", maximize="mean(lift)", uncertain=WIND).table()
    assert (front.x.min(), front.x.max()) == pytest.approx((0.28, 1), abs=0.01)
    assert list(front["mean(lift)"]) == pytest.approx(list(front.x + 0.25), abs=0.003)


def test_the_command_takes_distributions_by_name(model, tmp_path):
    model.save(tmp_path / "model.npz")
    words = [
        "--minimize",
        "mean(drag)",
        "--uncertain",
        "wind=uniform(low=0.2, high=0.8)",
        "--tolerance",
        "x=0.01",
    ]
    result = CliRunner().invoke(app, ["optimize", str(tmp_path / "model.npz"), *words])
    header, row = (line.split(",") for line in result.stdout.splitlines())
    assert float(row[header.index("x")]) == pytest.approx(0.28, abs=0.005)
    assert "mean(drag)_upper" in header


@pytest.mark.parametrize(
    "goal", [{"minimize": "x", "subject_to": "lift >= 0.7"}, {"maximize": "x", "subject_to": "lift == 0.7"}]
)
def test_an_input_that_a_constraint_places_is_as_uncertain_as_that(noisy, goal):
    best = lofty.optimize(noisy, **goal, fix={"wind": 0.4})
    lift = best.outputs["lift"]  # Its slope is 1.
    assert best.objective.lower < 0.5 < best.objective.upper
    assert best.objective.upper - best.objective.lower == pytest.approx(lift.upper - lift.lower, rel=0.25)


def test_an_input_has_no_interval_if_its_constraint_may_never_be_met(noisy):
    barely = noisy.predict({"x": 0.995, "wind": 0.4})[0, 1]
    best = lofty.optimize(noisy, minimize="x", subject_to=f"lift >= {barely}", fix={"wind": 0.4})
    assert np.isnan(best.objective.upper) and "no interval" in str(best)
