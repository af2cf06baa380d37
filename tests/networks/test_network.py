"""The networks, through `lofty.fit` where that is possible. All have two inputs and two outputs, so that
JAX compiles once."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import qmc

import lofty
from lofty.data.runs import Runs
from lofty.networks import target
from lofty.networks.criterion_search import GRID, fit_active, weight_errors
from lofty.networks.layers import Network
from lofty.networks.source import split, train_source
from lofty.networks.transfer import fit_transferred

pytestmark = [
    pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning"),
    pytest.mark.xdist_group("network"),
]
BOX = {"a": (0, 1), "b": (0, 1)}
OPTIONS = lofty.NetworkOptions()


def points(count, seed=0):
    return qmc.LatinHypercube(2, rng=seed).random(count)


def high(x):
    a, b = x.T
    return np.column_stack([np.sin(7 * a) + b * np.cos(5 * b), np.cos(6 * a * b) - a])


def low(x):
    return 0.7 * high(x) + 0.4 * x[:, :1] - 1


CHEAP, RUNS, TEST = points(150), points(12, 1), points(400, 2)


def fit(cheap=low, runs=RUNS, method="atl", truth=high, **more):
    return lofty.fit((CHEAP, cheap(CHEAP)), (runs, truth(runs)), bounds=BOX, method=method, **more)


def error(model, truth=high):
    return np.sqrt(np.mean((model.predict(TEST) - truth(TEST)) ** 2, axis=0)) / truth(TEST).std(axis=0)


def coverage(model):
    lower, upper = model.interval(TEST)
    return np.mean((lower < high(TEST)) & (high(TEST) < upper))


def stated_error(model):
    return np.median(model.std(TEST), axis=0) / high(TEST).std(axis=0)


def in_rounds(count=12):
    runs = replace(Runs.of(RUNS, high(RUNS)), round=np.arange(12) // 4)
    return [Runs.of(CHEAP, low(CHEAP)), runs[:count]]


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.fixture(scope="module")
def alone():
    return fit(method="mse")


def test_transfer_beats_the_expensive_runs_alone(model, alone):
    assert (error(model) < 0.15).all()
    assert (error(model) < error(alone) / 2).all()


def test_the_source_is_tested_on_rows_that_it_never_saw():
    training, validation, test = split(150, np.random.default_rng(0))
    assert (len(training), len(validation), len(test)) == (120, 15, 15)
    spoiled = low(CHEAP)
    spoiled[test] += 100
    (network, good), (same, bad) = train_source(CHEAP, low(CHEAP), 0), train_source(CHEAP, spoiled, 0)
    np.testing.assert_array_equal(network.mean(TEST), same.mean(TEST))
    assert (good < 0.15).all()
    assert (bad > 50).all()


def test_early_stopping_saves_steps_on_pure_noise(monkeypatch):
    calls = []
    advance = target.Adam.advance
    monkeypatch.setattr(target.Adam, "advance", lambda *given: (calls.append(1), advance(*given)))

    def steps(y):
        calls.clear()
        train_source(CHEAP, y, 0)
        return len(calls)

    # Now and then, noise seems to go on improving on the 15 rows that validate.
    noises = np.random.default_rng(0).normal(size=(7, 150, 2))
    assert np.median([steps(noise) for noise in noises]) < 0.7 * steps(low(CHEAP))


def test_frozen_layers_do_not_move_and_the_others_are_released_in_turn(model, monkeypatch):
    source, moved, advance = model.predictor.trained[0].network, [], target.Adam.advance

    def watched(descent, *given):
        advance(descent, *given)
        moved.append([not np.array_equal(descent.layers[i], source.layers[i]) for i in range(3)])

    monkeypatch.setattr(target.Adam, "advance", watched)
    network, _ = target.fine_tune(source, CHEAP, None, RUNS, high(RUNS), OPTIONS.loss, 0)
    assert moved[:3] == [[False, False, False], [False, False, True], [False, True, True]]
    np.testing.assert_array_equal(network.layers[0], source.layers[0])
    assert [layer.shape[1] for layer in network.layers] == [64, 32, 16, 2]


def test_the_dropout_rate_decays_to_its_floor():
    assert target.dropout_rate(np.array([0, 0.25, 0.5, 1])) == pytest.approx([0.1, 0.065, 0.03, 0.03])


def test_dropout_samples_have_the_binomial_spread():
    """Thirty-two units of value 1 are summed. All but the spare one are kept with probability 0.97."""
    second = np.vstack([np.zeros((64, 32)), np.ones(32)])
    layers = np.zeros((2, 64)), second, np.vstack([np.ones((32, 16)), np.zeros(16)]), np.eye(17, 1)
    samples = Network(layers, np.zeros(1), np.ones(1)).dropout_samples(
        np.zeros((3, 1)), 100_000, np.random.default_rng(0)
    )
    assert samples.shape == (100_000, 3, 1)
    assert samples.mean() == pytest.approx(32, rel=1e-3)
    assert samples.var() == pytest.approx(31 * 0.03 / 0.97, rel=0.03)


@pytest.mark.parametrize(
    "name", ["mmd", "structure", "decoupling", "reconstruction", "confusion", "specific"]
)
def test_each_loss_weight_reaches_the_training(model, name):
    options = lofty.NetworkOptions(loss=lofty.LossWeights(**{name: 0}))
    assert not np.array_equal(fit(options=options).predict(TEST), model.predict(TEST))


def test_an_earlier_fit_saves_rounds_and_never_changes_the_result(monkeypatch):
    afresh, earlier = (fit_transferred(in_rounds(count), OPTIONS, 0, None) for count in (12, 8))
    rounds, fine_tune = [], target.fine_tune
    monkeypatch.setattr(target, "fine_tune", lambda *given: (rounds.append(1), fine_tune(*given))[1])
    carried_on = fit_transferred(in_rounds(), OPTIONS, 0, earlier)
    assert len(rounds) == 1
    np.testing.assert_array_equal(carried_on.mean(TEST), afresh.mean(TEST))
    np.testing.assert_array_equal(
        fit_transferred(in_rounds(8), OPTIONS, 0, afresh).mean(TEST), earlier.mean(TEST)
    )
    assert not np.array_equal(fit_transferred(in_rounds(), OPTIONS, 1, afresh).mean(TEST), afresh.mean(TEST))


def test_the_grid_search_takes_the_weights_of_least_error():
    levels, options = in_rounds(), lofty.NetworkOptions(search_criterion=True)
    model = fit_active(levels, options, 0, None)
    errors = weight_errors(levels, [model.criterion, *GRID], options, 0, model)
    assert errors[0] <= errors.min() < errors.max()
    assert fit_active(in_rounds(4), options, 0, model).criterion == options.criterion


@pytest.mark.parametrize("method", ["atl", "atl-kriging", "mse"])
def test_gradients_match_finite_differences(method):
    model = fit(lambda x: low(x) * [1, 0], method=method)  # The second output gets a network of its own.
    slopes = [
        (model.predict(TEST[:20] + step) - model.predict(TEST[:20] - step)) / 2e-7
        for step in 1e-7 * np.eye(2)
    ]
    np.testing.assert_allclose(model.gradient(TEST[:20]), np.stack(slopes, axis=2), atol=1e-4)


def test_kriging_takes_up_the_residuals(model):
    corrected = fit(method="atl-kriging")
    assert (
        np.std(corrected.predict(RUNS) - high(RUNS), axis=0)
        < np.std(model.predict(RUNS) - high(RUNS), axis=0)
    ).all()


def test_intervals_hold_and_widen_outside_the_data(model, alone):
    for fitted in (model, alone):
        assert coverage(fitted) > 0.85
        assert (fitted.std([[2, 2]]) > 2 * np.median(fitted.std(TEST), axis=0)).all()
        assert (stated_error(fitted) < 3 * error(fitted)).all()


def test_intervals_allow_for_noise():
    rng = np.random.default_rng(0)
    noisy = fit(runs=points(60, 3), truth=lambda x: high(x) + rng.normal(0, 0.2, (len(x), 2)))
    assert np.median(noisy.std(TEST)) == pytest.approx(0.22, abs=0.06)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("method", ["atl", "atl-kriging", "mse"])
def test_one_or_two_runs_give_wide_intervals(count, method):
    models = [fit(runs=some[:count], method=method) for some in np.split(RUNS, 6)]
    assert np.mean([coverage(model) for model in models]) > 0.8
    assert (np.median([stated_error(model) for model in models], axis=0) < 15).all()


def test_one_run_shifts_the_cheap_model():
    assert (error(fit(lambda x: high(x) + 5, RUNS[:1])) < 0.2).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9)])
def test_the_units_of_the_outputs_do_not_matter(model, scale, shift):
    def truth(x):
        return high(x) * scale + shift

    assert error(fit(lambda x: low(x) * scale + shift, truth=truth), truth) == pytest.approx(
        error(model), rel=0.3
    )


@pytest.mark.parametrize("factor", [-1, 1000])
@pytest.mark.filterwarnings("ignore:.*different units")
def test_a_cheap_level_with_another_sign_or_unit_still_helps(factor):
    assert (error(fit(lambda x: factor * low(x))) < 0.15).all()


def test_useless_cheap_data_is_dropped(alone):
    useless = fit(lambda x: np.sin(40 * x @ [[1, 2], [3, -1]]))
    assert useless.predictor.sources == (None, None)
    assert (error(useless) < 1.1 * error(alone)).all()


def test_missing_values_and_a_missing_cheap_output(model):
    def holed(function):
        return lambda x: np.where((np.arange(len(x)) % 6 == 0)[:, None] & [True, False], np.nan, function(x))

    assert (error(fit(holed(low), truth=holed(high))) < 0.2).all()
    cheap = Runs.of(CHEAP, low(CHEAP) * [1, np.nan])
    partial = fit_transferred([cheap, Runs.of(RUNS, high(RUNS))], OPTIONS, 0, None)
    assert partial.sources == (0, None)
    assert np.std(partial.mean(TEST) - high(TEST), axis=0)[0] < 0.15


def test_an_input_that_the_cheap_level_lacks_is_learned():
    def truth(x):
        return np.sin(x[:, :1] * [7, 9]) + x[:, 1:]

    cheap = Runs.of(CHEAP * [1, np.nan], truth(CHEAP * [1, 0]))
    fitted = fit_transferred([cheap, Runs.of(RUNS, truth(RUNS))], OPTIONS, 0, None)
    assert np.std(fitted.mean(TEST) - truth(TEST)) < 0.1  # Ignoring the input would leave 0.29.


def test_one_level_or_an_empty_cheap_one_is_the_network_alone():
    top = Runs.of(RUNS, high(RUNS))
    only, beside = (fit_transferred(levels, OPTIONS, 0, None) for levels in ([top], [top[:0], top]))
    np.testing.assert_array_equal(only.mean(TEST), beside.mean(TEST))
    assert np.std(only.mean(RUNS) - top.y) < 0.2


def test_three_levels_use_whichever_cheap_one_is_good():
    def useless(x):
        return np.cos(9 * x[:, ::-1])

    for first, second in [(low, useless), (useless, low), (low, low)]:
        levels = [(x, f(x)) for x, f in [(CHEAP, first), (points(120, 4), second), (RUNS, high)]]
        assert (error(lofty.fit(*levels, bounds=BOX, method="msd")) < 0.2).all()


def test_the_error_falls_with_more_runs_on_one_level():
    errors = [error(lofty.fit((points(n), high(points(n))), bounds=BOX, method="mse")) for n in (16, 64, 256)]
    assert (np.diff(errors, axis=0) < 0).all()


def test_twenty_thousand_cheap_rows(model):
    x = np.random.default_rng(0).random((20_000, 2))
    assert (
        error(lofty.fit((x, low(x)), (RUNS, high(RUNS)), bounds=BOX, method="atl")).mean()
        < error(model).mean()
    )


def test_a_saved_model_predicts_the_same_without_jax(model, tmp_path):
    model.save(tmp_path / "model.npz")
    script = (
        "import sys, lofty; model = lofty.load(sys.argv[1]); x = [[0.3, 0.6]]; model.gradient(x);"
        "print(model.interval(x)[1][0, 0]); assert 'jax' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.npz"])
    assert float(printed) == pytest.approx(model.interval([[0.3, 0.6]])[1][0, 0])


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: lofty.LossWeights(mmd=-1), "mmd"),
        (lambda: lofty.LossWeights(structure=float("nan")), "structure"),
        (lambda: lofty.LossWeights(mse=0), "mse"),
        (lambda: lofty.CriterionWeights(consistency=0.8), "sum to 1"),
        (lambda: lofty.NetworkOptions(pool=0), "pool"),
        (lambda: lofty.NetworkOptions(passes=2.5), "passes"),
        (lambda: lofty.NetworkOptions(loss={"mmd": 1}), "LossWeights"),
    ],
)
def test_bad_options_are_named(make, named):
    with pytest.raises(lofty.DataError, match=named):
        make()
