"""A field's model, against fields whose formulas are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.aero.airfoil.pressure import pressure_lift
from lofty.aero.airfoil.section import Section
from lofty.aero.cases import get_case
from lofty.fields import model as layer
from lofty.fields.mapping import _held_out_residuals

BOUNDS = {"a": (0, 1), "b": (0, 1)}
FINE, COARSE = np.linspace(0, 1, 40), np.linspace(0.02, 0.98, 17)
X = np.random.default_rng(0).random((140, 2))
TEST = X[60:]


def smooth(x, s):
    a, b = x[:, :1], x[:, 1:]
    return np.sin(8 * a) * np.sin(3 * s) + np.cos(5 * b + 2 * a) * s**2 + 0.3 * b * s


def shocked(x, s):
    a, b = x[:, :1], x[:, 1:]
    return (1 + 0.3 * b) * np.tanh((s - 0.2 - 0.5 * a - 0.1 * b) / 0.02)


def level(values, coords, rows):
    return X[rows], {"p": lofty.Field(values[rows], coords)}


class Scores(NamedTuple):
    error: float
    coverage: float
    stated: float
    """The error that the intervals imply. Like the real one, it is over the spread."""


def scores(model, true, name="p", x=TEST):
    field = model.field(name, x)
    spread = np.sqrt(true.var(axis=0).mean())
    return Scores(
        np.sqrt(np.mean((field.values - true) ** 2)) / spread,
        np.mean((field.lower <= true) & (true <= field.upper)),
        np.mean(field.upper - field.lower) / (3.92 * spread),
    )


LOW = level(0.8 * smooth(X, COARSE) + 0.2 * X[:, :1] * COARSE + 1, COARSE, slice(60))
HIGH = level(smooth(X, FINE), FINE, slice(10))


@pytest.fixture(scope="module")
def helped():
    return lofty.fit(LOW, HIGH, bounds=BOUNDS)


def test_a_cheap_level_on_other_points_helps_and_the_model_says_so(helped):
    true = smooth(TEST, FINE)
    error, coverage, stated = scores(helped, true)
    verdict = helped.assess()["p"]
    assert error < 0.05
    assert coverage > 0.9
    assert stated < 0.1
    assert verdict.verdict == "helps"
    assert verdict.error_without_cheap > 5 * verdict.cross_validated


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_runs_that_never_varied_an_input_leave_its_effect_uncertain():
    def true(x):
        return smooth(x, FINE) + 0.3 * (x[:, 1:] - 0.5) * np.cos(4 * FINE)

    x = np.c_[np.linspace(0, 1, 10), [0.5] * 10]
    found = scores(lofty.fit(LOW, (x, {"p": lofty.Field(true(x), FINE)}), bounds=BOUNDS), true(TEST))
    assert found.coverage > 0.9
    assert found.stated < 0.6


def test_answers_have_their_shapes_and_intervals_widen_with_their_level(helped):
    usual, wide = (
        helped.field("p", TEST[:3]),
        helped.field("P", pd.DataFrame(TEST[:3, ::-1], columns=["b", "a"]), 0.99),
    )
    assert usual.values.shape == usual.lower.shape == (3, 40)
    assert np.array_equal(usual.coords, FINE)
    assert np.array_equal(usual.values, wide.values)
    assert (wide.lower < usual.lower).all()
    assert helped.field("p", np.empty((0, 2))).values.shape == (0, 40)
    assert helped.field("p", TEST[1]).values[0] == pytest.approx(usual.values[1])
    with pytest.raises(lofty.DataError, match="no field 'Cp'"):
        helped.field("Cp", TEST)
    with pytest.warns(lofty.ExtrapolationWarning) as caught:
        helped.field("p", [[3, 0.5]])
    assert len(caught) == 1


def test_a_saved_model_gives_the_same_field(helped, tmp_path):
    helped.save(tmp_path / "model.npz")
    before, after = (model.field("p", TEST) for model in (helped, lofty.load(tmp_path / "model.npz")))
    assert np.array_equal(before.values, after.values)
    assert np.array_equal(before.upper, after.upper)


def test_export_says_what_it_does_with_a_field(helped, tmp_path):
    with pytest.raises(lofty.DataError, match="lofty predict"):
        helped.export(tmp_path / "wing.c")
    both = lofty.fit((HIGH[0], HIGH[1] | {"y": X[:10, 0]}), bounds=BOUNDS, method="hk")
    assert "Fields are left out: p." in repr(both.export(tmp_path / "wing.csv"))


def test_a_useless_cheap_level_does_little_harm_and_gets_no_credit():
    noise = np.random.default_rng(1).normal(size=(60, 17))
    high = level(smooth(X / 3, FINE), FINE, slice(12))
    models = [
        lofty.fit(*levels, bounds=BOUNDS) for levels in ([level(noise, COARSE, slice(60)), high], [high])
    ]
    (error, coverage, stated), (alone, _, _) = (scores(model, smooth(TEST / 3, FINE)) for model in models)
    assert error < 1.5 * alone + 0.01
    assert coverage > 0.9
    assert stated < 0.2
    assert [model.assess()["p"].verdict == "helps" for model in models] == [False, False]


def test_the_order_of_the_cheap_levels_does_not_matter():
    noise = level(np.random.default_rng(1).normal(size=(70, 9)), np.linspace(0, 1, 9), slice(70))
    first, second = (
        lofty.fit(*cheap, HIGH, bounds=BOUNDS, method="hk") for cheap in ([LOW, noise], [noise, LOW])
    )
    assert np.array_equal(first.field("p", TEST).values, second.field("p", TEST).values)
    assert np.array_equal(first.field_models[0].mapping.coords, COARSE)
    assert scores(first, smooth(TEST, FINE)).error < 0.1


def test_many_runs_are_left_to_kriging_which_is_accurate_and_knows_it(monkeypatch):
    monkeypatch.delattr("lofty.discrepancy.outputs.sample")
    model = lofty.fit(LOW, level(smooth(X, FINE), FINE, slice(50)), bounds=BOUNDS)
    error, coverage, stated = scores(model, smooth(TEST, FINE))
    assert error < 0.02
    assert coverage > 0.9
    assert stated < 0.02


@pytest.mark.parametrize("sign", [1, -1])
def test_lining_up_a_moving_shock_halves_the_error(monkeypatch, sign):
    high, true = level(sign * shocked(X, FINE), FINE, slice(12)), sign * shocked(TEST, FINE)
    error, coverage, stated = scores(lofty.fit(high, bounds=BOUNDS), true)
    monkeypatch.setattr(layer, "MOST_ALIGNED_POINTS", 0)
    assert error < scores(lofty.fit(high, bounds=BOUNDS), true).error / 2
    assert coverage > 0.9
    assert stated < 0.3


def test_intervals_hold_the_scatter_that_no_mode_does():
    noisy = X[:, :1] * FINE + 0.1 * np.random.default_rng(2).normal(size=(140, 40))
    model = lofty.fit(level(noisy, FINE, slice(20)), bounds=BOUNDS, method="hk")
    field = model.field("p", TEST)
    assert scores(model, noisy[60:]).coverage > 0.9
    assert np.mean(field.upper - field.lower) < 2 * 3.92 * 0.1


def test_dead_taps_on_a_scattered_surface():
    rng = np.random.default_rng(3)
    mesh = rng.random((150, 2))
    true = X[:, :1] * np.sin(3 * mesh[:, 0]) + X[:, 1:] ** 2 * mesh[:, 1]
    values = np.where(rng.random(true.shape) < 0.1, np.nan, true)
    values[:, 7] = np.nan
    model = lofty.fit(level(values, mesh, slice(12)), bounds=BOUNDS, method="hk")
    field = model.field("p", TEST)
    error, _, stated = scores(model, true[60:])
    assert error < 0.05
    assert stated < 0.05
    assert np.mean((field.lower[:, 7] < true[60:, 7]) & (true[60:, 7] < field.upper[:, 7])) > 0.9


@pytest.mark.parametrize("runs", [1, 2, 3])
def test_very_few_runs_give_wide_intervals(runs):
    model = lofty.fit(
        level(LOW[1]["p"].values, COARSE, slice(25)), level(smooth(X, FINE), FINE, slice(runs)), bounds=BOUNDS
    )
    _, coverage, stated = scores(model, smooth(TEST, FINE))
    assert coverage > 0.9
    assert stated < 4


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_a_field_that_never_changes_is_given_back():
    model = lofty.fit(level(np.tile(FINE, (140, 1)), FINE, slice(5)), bounds=BOUNDS)
    assert model.field("p", TEST).upper == pytest.approx(np.tile(FINE, (80, 1)), abs=1e-6)


def test_held_out_errors_of_the_ridge_are_those_of_refitting_without_each_sweep():
    rng = np.random.default_rng(4)
    features, values, run = rng.normal(size=(9, 3)), rng.normal(size=9), np.arange(9) // 3

    def solver(rows):
        return np.linalg.solve(features[rows].T @ features[rows] + np.eye(3), features[rows].T)

    refitted = [features[run == one] @ solver(run != one) @ values[run != one] for one in range(3)]
    errors = _held_out_residuals(features @ solver(run >= 0), run) @ values
    assert errors == pytest.approx(values - np.concatenate(refitted))


def test_the_airfoils_pressure_and_its_lift():
    case = get_case("airfoil")
    (designs, high), (cheap_designs, low) = case.pressures("high"), case.pressures("low")
    x, cheap_x = designs[case.inputs].to_numpy(), cheap_designs[case.inputs].to_numpy()
    model = lofty.fit(
        (cheap_x[:100], {"Cp": lofty.Field(low.values[:100], low.coords)}),
        (x[:15], {"Cp": lofty.Field(high.values[:15], high.coords)}),
        bounds=case.bounds,
    )
    error, coverage, stated = scores(model, high.values[100:], "Cp", x[100:])
    predicted, true = (
        [
            pressure_lift(Section(cst=shape), 5, cp, high.coords)
            for shape, cp in zip(x[100:], values, strict=True)
        ]
        for values in (model.field("Cp", x[100:]).values, high.values[100:])
    )
    assert error < 0.025
    assert 0.5 < model.errors()["Cp"] / error < 3
    assert coverage > 0.9
    assert stated < 0.03
    assert predicted == pytest.approx(true, rel=0.01)
