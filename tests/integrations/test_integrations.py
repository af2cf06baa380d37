import numpy as np
import openmdao.api as om
import pandas as pd
import pytest
from openmdao.utils.assert_utils import assert_check_partials
from sklearn import clone, config_context
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lofty
from lofty.integrations.openmdao import SurrogateComponent
from lofty.integrations.sklearn import SurrogateRegressor


def runs(count, seed, bias=0.0):
    x = np.random.default_rng(seed).uniform([2, 1], [8, 4], (count, 2))
    alpha, camber = x.T
    return x, np.c_[
        np.sin(0.1 * (alpha + camber)) + bias, 0.01 + 1e-4 * (alpha**2 + 3 * camber**2) * (1 - bias)
    ]


@pytest.fixture(scope="module")
def model():
    return lofty.fit(
        runs(30, 0, 0.1), runs(10, 1), bounds={"alpha": (2, 8), "camber %": (1, 4)}, outputs=["CL", "CD"]
    )


def problem_of(model, **options):
    problem = om.Problem(reports=False)
    problem.model.add_subsystem("wing", SurrogateComponent(model=model, **options), promotes=["*"])
    return problem


def test_openmdao_partials(model):
    problem = problem_of(model, vec_size=3).setup()
    problem["alpha"] = [3, 5, 7]
    problem.run_model()
    assert_check_partials(
        problem.check_partials(out_stream=None, form="central", step=1e-3), atol=1e-6, rtol=1e-4
    )


def test_openmdao_takes_a_complex_step(model):
    problem = problem_of(model, vec_size=2)
    problem.model.approx_totals(method="cs")
    problem.setup(force_alloc_complex=True)
    problem["alpha"] = [3, 7]
    problem.run_model()
    before, after = (
        model.predict({"alpha": np.array([3, 7]) + step, "camber %": 2.5}) for step in (-0.01, 0.01)
    )
    totals = problem.compute_totals("CL", "alpha", return_format="array")
    np.testing.assert_allclose(totals, np.diag((after - before)[:, 0] / 0.02), rtol=1e-4)


def test_openmdao_finds_the_same_design(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    problem = problem_of(model)
    problem.driver = om.ScipyOptimizeDriver(optimizer="SLSQP", tol=1e-9, disp=False)
    problem.model.add_design_var("alpha", 2, 8)
    problem.model.add_design_var("camber__", 1, 4)
    problem.model.add_objective("CD", ref=1e-3)
    problem.model.add_constraint("CL", lower=0.6)
    assert problem.setup().run_driver().success
    best = lofty.optimize(model, minimize="CD", subject_to="CL >= 0.6")
    np.testing.assert_allclose([problem["alpha"][0], problem["camber__"][0]], best.points[0], rtol=1e-3)
    np.testing.assert_allclose(best.points[0], np.arcsin(0.6) * np.array([7.5, 2.5]), rtol=0.05)


def test_the_regressor_is_cloned_and_cross_validated():
    (x_cheap, y_cheap), (x, y) = runs(30, 0, 0.1), runs(12, 1)
    regressor = clone(SurrogateRegressor(cheap=(x_cheap, y_cheap[:, 0]), seed=3))
    assert regressor.get_params()["seed"] == 3
    assert cross_val_score(regressor, x, y[:, 0], cv=2).min() > 0.98


def test_a_pipeline_scales_the_cheap_runs_too():
    (x_cheap, y_cheap), (x, y), (x_new, y_new) = runs(30, 0, 0.1), runs(8, 1), runs(20, 2)
    with config_context(enable_metadata_routing=True):
        regressor = SurrogateRegressor().set_fit_request(X_cheap=True, y_cheap=True)
        pipeline = make_pipeline(StandardScaler(), regressor, transform_input=["X_cheap"])
        assert pipeline.fit(x, y, X_cheap=x_cheap, y_cheap=y_cheap).score(x_new, y_new) > 0.99
    with pytest.warns(lofty.DataWarning, match="X_cheap"):
        make_pipeline(StandardScaler(), SurrogateRegressor(cheap=(x_cheap, y_cheap))).fit(x, y)


def test_the_regressor_matches_names():
    cheap, expensive = (
        pd.DataFrame(np.hstack(pair), columns=["alpha", "camber", "CL", "CD"])
        for pair in (runs(30, 0, 0.1), runs(8, 1))
    )
    x = expensive[["camber", "alpha"]]
    regressor = SurrogateRegressor(cheap=cheap).fit(x, expensive.CL)
    assert np.array_equal(regressor.model_.data.levels[0].x, cheap[["camber", "alpha"]])
    mean, std = regressor.predict(x, return_std=True)
    assert mean.shape == std.shape == (8,)
