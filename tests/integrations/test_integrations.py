from contextlib import nullcontext

import numpy as np
import openmdao.api as om
import pandas as pd
import pytest
from openmdao.utils.assert_utils import assert_check_partials
from sklearn import clone, config_context
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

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


def test_openmdao_has_no_slope_along_an_inactive_input():
    cant = np.random.default_rng(0).uniform(0, 90, 16)
    winglet = np.arange(16) % 2
    table = {"tip": np.array(["plain", "winglet"])[winglet], "cant": cant, "CL": 1 + 0.01 * cant * winglet}
    bounds = {"tip": {"choices": ["plain", "winglet"]}}
    bounds["cant"] = {"bounds": (0, 90), "when": "tip == 'winglet'"}
    model = lofty.fit(pd.DataFrame(table), bounds=bounds, outputs=["CL"])
    problem = problem_of(model, vec_size=3).setup()
    problem["tip"] = [0, 0, 1]
    problem["cant"] = [10, 70, 70]
    problem.run_model()
    np.testing.assert_allclose(problem["CL"], [1, 1, 1.7], atol=0.02)
    slopes = problem.compute_totals("CL", "cant", return_format="array").diagonal()
    np.testing.assert_allclose(slopes, [0, 0, 0.01], rtol=0.1)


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


@pytest.mark.parametrize("alpha", ["alpha", "AoA (deg)"])
def test_openmdao_converts_to_the_units_of_the_model(alpha):
    x = np.random.default_rng(0).uniform([-4, 20], [16, 80], (15, 2))
    bounds = {alpha: (-4, 16), "V": {"bounds": (20, 80), "unit": "knots"}}
    model = lofty.fit((x, x[:, 0] * x[:, 1]), bounds=bounds, outputs=["lift [kN]"], method="hk")
    problem = om.Problem(reports=False)
    flight = problem.model.add_subsystem("flight", om.IndepVarComp())
    flight.add_output("alpha", np.radians(10), units="rad")
    flight.add_output("V", 50 * 1.852, units="km/h")
    problem.model.add_subsystem("wing", SurrogateComponent(model=model))
    problem.model.connect("flight.alpha", "wing.alpha" if alpha == "alpha" else "wing.AoA__deg_")
    problem.model.connect("flight.V", "wing.V")
    problem.setup().run_model()
    assert problem.get_val("wing.lift__kN_", units="N") == pytest.approx(1e3 * model.predict([10, 50])[0])


@pytest.mark.parametrize(("bounds", "unit"), [((-4, 6), "deg"), ((-3.2, 3.2), None), ((0, 2 * np.pi), None)])
def test_openmdao_takes_an_angle_for_degrees_only_if_it_cannot_be_radians(bounds, unit):
    x = np.linspace(*bounds, 6)
    problem = problem_of(lofty.fit((x, 0.1 * x), bounds={"alpha": bounds}, method="hk"))
    problem.model.add_subsystem("flight", om.IndepVarComp("angle", 0.05, units="rad"))
    problem.model.connect("flight.angle", "alpha")
    with nullcontext() if unit else pytest.warns(om.UnitsWarning, match="no units"):
        problem.setup().run_model()
    assert problem["y"] == pytest.approx(0.1 * (np.degrees(0.05) if unit else 0.05), abs=1e-3)


def test_openmdao_gets_only_units_that_it_knows():
    units = {"a": "kg/m³", "b": "N·m", "c": "°C", "d": "%", "e": "().__class__", "f": "furlongs"}
    x = np.random.default_rng(0).random((12, 6))
    bounds = {name: {"bounds": (0, 1), "unit": unit} for name, unit in units.items()}
    model = lofty.fit((x, x.sum(axis=1)), bounds=bounds, method="hk")
    with pytest.warns(lofty.DataWarning, match="does not know the unit") as caught:
        problem = problem_of(model, units={"y": "W", "d": None}).setup()
    assert len(caught) == 2
    declared = [each["units"] for each in problem.model.wing.get_io_metadata().values()]
    assert declared == ["kg/m**3", "N*m", "degC", None, None, None, "W"]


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
        SurrogateRegressor(cheap=(x_cheap, y_cheap)).fit(StandardScaler().fit_transform(x), y)


@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler(), FunctionTransformer(np.tanh)])
def test_a_pipeline_that_would_miss_the_cheap_runs_is_refused(step):
    (x_cheap, y_cheap), (x, y) = runs(30, 0, 0.1), runs(8, 1)
    # About zero, scaled runs lie among the unscaled ones.
    regressor = SurrogateRegressor(cheap=(x_cheap - [5, 2.5], y_cheap), method="hk")
    x = x - [5, 2.5]
    with pytest.raises(lofty.DataError, match="X_cheap"):
        make_pipeline(step, regressor).fit(x, y)
    assert make_pipeline("passthrough", regressor).fit(x, y).score(x, y) > 0.99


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
