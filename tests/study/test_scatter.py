"""Which run is best where results scatter, and where a search goes once nothing is left to gain."""

import re

import numpy as np
import pandas as pd
import pytest

import lofty


def bowl(x):
    return (x - 0.3) ** 2


def told(**columns):
    study = lofty.Study({"x": (0, 1)}, ["y"], minimize="y")
    study.tell(pd.DataFrame(columns))
    return study


def test_a_lucky_run_whose_scatter_says_so_is_not_the_best():
    x = np.linspace(0, 1, 11)
    lucky = np.arange(11) == 8
    study = told(x=x, y=bowl(x) - 0.35 * lucky, y_std=np.where(lucky, 0.3, 0.001))
    best = study.best()
    assert best.x[0] == x[3]
    assert best.attrs["estimate"] == pytest.approx({"y": 0}, abs=0.003)
    assert "judged by the model's estimate of y" in " ".join(study.standing().lines())


def test_scatter_that_is_not_stated_is_seen_in_repeats():
    x = np.repeat(np.linspace(0, 1, 6), 4)
    errors = np.tile([-0.02, -0.01, 0.01, 0.02], 6) * np.where(x == 0, 3, 1)
    best = told(x=x, y=(x - 0.2) ** 2 + errors).best()
    assert best.x[0] == pytest.approx(0.2)
    assert best.attrs["estimate"]["y"] == pytest.approx(0, abs=0.02)


def test_exact_runs_are_judged_by_their_results():
    x = np.linspace(0, 1, 8)
    best = told(x=x, y=np.sin(7 * x)).best()
    assert best.y[0] == np.sin(7 * x).min()
    assert best.attrs["estimate"] is None


def test_the_last_runs_do_not_polish_an_optimum_that_is_known():
    study = lofty.Study({"x": (0, 1)}, ["y"], minimize="y").run(lambda point: {"y": bowl(point["x"])}, 14)
    assert study.best().y[0] < 1e-4
    assert (study.table().y < 1e-5).sum() <= 3
    assert "the search is done" in " ".join(study.standing().lines())


def test_the_digits_tell_runs_apart_and_claim_no_more_than_the_model_knows():
    x = np.linspace(0, 1, 9)
    best = told(x=x, y=101325 + (x - 0.2) ** 2 + 0.01).standing().lines()[1]
    assert "y = 101325.01" in best
    errors = 0.1 * (-1) ** np.arange(9)
    optimum = told(x=x, y=5 + bowl(x) + errors, y_std=0.1).standing().lines()[3]
    assert re.search(r"has y = \d(\.\d{1,3})? \(standard deviation 0\.\d+\)", optimum)


def test_a_front_lacks_no_more_than_all_of_its_hypervolume():
    study = lofty.Study({"x": (0, 1)}, ["y", "z"], minimize=["y", "z"])
    x = np.array([0.9, 0.94, 0.97, 1])
    study.tell(pd.DataFrame({"x": x, "y": x, "z": (x - 0.9) ** 2 - x}))
    assert 0.3 < study.best().attrs["gain"] <= 1


@pytest.mark.parametrize(
    ("objective", "known"),
    [("-CL / CD", False), ("-CL**1.5 * CD**-1", False), ("CD / CL", True), ("(CD - 0.03)**2", True)],
)
def test_no_gain_is_stated_while_a_denominator_may_be_zero(objective, known):
    """Three runs leave the drag between them very unsure."""
    alpha = np.array([0.05, 0.8, 1.0])
    study = lofty.Study({"alpha": (0, 1)}, ["CL", "CD"], minimize=objective)
    study.tell(pd.DataFrame({"alpha": alpha, "CL": 0.3 + alpha, "CD": 0.01 + 0.1 * alpha**4}))
    assert (study.best().attrs["gain"] is not None) == known
    assert ("to be gained" in " ".join(study.standing().lines())) == known
