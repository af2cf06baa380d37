"""Data that breaks comparable tools, through every model."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import lofty

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::lofty.ExtrapolationWarning", "ignore::lofty.DataWarning"
)
# `atl-pool` and `msd` differ from `atl` only in their samplers.
MODELS = ["auto", "hk", "atl", "atl-kriging", "mse"]
TRANSFERRING = MODELS[:-1]
every_model = pytest.mark.parametrize("method", MODELS)
every_transfer = pytest.mark.parametrize("method", TRANSFERRING)


def points(count, inputs=2, seed=0):
    return qmc.LatinHypercube(inputs, rng=np.random.default_rng([seed, count])).random(count)


def cheap(x):
    return np.sin(3 * x[:, 0]) + x[:, 1] ** 2


def expensive(x):
    return 1.1 * cheap(x) + 0.3 * x[:, 0] - 0.2


LOW, HIGH, TEST = points(60), points(12), 0.02 + 0.96 * points(200)


def fit(method, low=LOW, high=HIGH, cheap=cheap, expensive=expensive, seed=0):
    return lofty.fit((low, cheap(low)), (high, expensive(high)), method=method, seed=seed)


def error(model, x=TEST, truth=expensive):
    return np.sqrt(np.mean((model.predict(x)[:, 0] - truth(x)) ** 2)) / truth(x).std()


def coverage(model, x=TEST, truth=expensive):
    lower, upper = model.interval(x)
    return np.mean((lower[:, 0] <= truth(x)) & (truth(x) <= upper[:, 0]))


@every_model
def test_order_and_exact_repeats_change_nothing(method):
    shuffled = fit(method, np.vstack([LOW[::-1], LOW[:5]]), np.vstack([HIGH[::-1], HIGH[:2]]))
    np.testing.assert_array_equal(shuffled.predict(TEST), fit(method).predict(TEST))


@every_model
def test_a_repeat_with_another_result_is_noise(method):
    x, y = np.vstack([HIGH, HIGH[:3]]), np.r_[expensive(HIGH), expensive(HIGH[:3]) + 0.1]
    model = lofty.fit((LOW, cheap(LOW)), (x, y), method=method)
    assert error(model) < 0.4
    assert (model.std(HIGH[:3]) > 0.01).all()


@every_transfer
def test_near_twins_and_a_dense_grid(method):
    grid = np.stack(np.meshgrid(*2 * [np.linspace(0, 1, 30)]), axis=-1).reshape(-1, 2)
    assert error(fit(method, grid, np.vstack([HIGH, HIGH[:1] + 1e-9]))) < 0.1


@every_model
def test_more_runs_do_no_harm(method):
    errors = [error(lofty.fit((x, expensive(x)), method=method)) for x in map(points, (16, 64, 256))]
    assert errors[1] <= max(errors[0], 1e-4) and errors[2] <= max(errors[1], 1e-4)


@every_model
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0.0), (1.0, 1e9)])
def test_units_do_not_matter(method, scale, offset):
    stretch = np.array([10, 1e7])
    model = fit(
        method, LOW * stretch, HIGH * stretch,
        lambda x: offset + scale * cheap(x / stretch), lambda x: offset + scale * expensive(x / stretch),
    )  # fmt: skip
    misses = (model.predict(TEST * stretch)[:, 0] - offset) / scale - expensive(TEST)
    assert np.sqrt(np.mean(misses**2)) / expensive(TEST).std() < 1.5 * error(fit(method)) + 1e-3


@every_model
def test_gradients_match_finite_differences(method):
    bounds = {"alpha": (-4, 12), "Re": (1e5, 1e7, "log")}

    def place(unit):
        return np.column_stack([16 * unit[:, 0] - 4, 1e5 * 100 ** unit[:, 1]])

    def drag(unit):
        return 0.004 + 0.05 * (unit[:, 0] - 0.3) ** 2 * np.exp(-unit[:, 1])

    levels = [
        (place(x), np.column_stack([cheap(x) + bump * np.cos(7 * x[:, 1]), drag(x) * (1 + bump * x[:, 0])]))
        for x, bump in [(LOW, 0), (points(25), 0.05), (HIGH, 0.1)]
    ]
    model, x = lofty.fit(*levels, bounds=bounds, method=method), place(1.2 * TEST[:20] - 0.1)
    for column, step in enumerate(np.diag([1e-4, 1e-5])):
        step = step * np.column_stack([np.ones(len(x)), x[:, 1]])
        slopes = (model.predict(x + step) - model.predict(x - step)) / (2 * step[:, [column]])
        misses = abs(model.gradient(x)[..., column] - slopes) / abs(slopes).max(0)
        assert np.quantile(misses, 0.9) < 1e-3  # A network has kinks.


@every_model
def test_constants(method):
    def table(x, f):
        return np.column_stack([x, np.full(len(x), 7.0)]), np.column_stack([f(x), np.full(len(x), 0.25)])

    model, (x, y) = (
        lofty.fit(table(LOW, cheap), table(HIGH, expensive), method=method),
        table(TEST, expensive),
    )
    assert (model.predict(x)[:, 1] == 0.25).all()
    assert not model.gradient(x)[:, 1].any()
    assert np.std(model.predict(x)[:, 0] - y[:, 0]) < 0.3 * y[:, 0].std()


@every_model
@pytest.mark.parametrize("runs", [1, 2])
def test_one_or_two_runs_give_wide_intervals(method, runs):
    assert np.mean([coverage(fit(method, high=some[:runs])) for some in np.split(HIGH, 6)]) > 0.8


@every_transfer
def test_one_run_shifts_the_cheap_model(method):
    def shifted(x):
        return cheap(x) + 0.5

    seeds = range(41 if method == "auto" else 1)  # One run leaves nearly the prior, whose draws differ.
    models = [fit(method, high=HIGH[:1], expensive=shifted, seed=seed) for seed in seeds]
    assert np.median([error(model, truth=shifted) for model in models]) < 0.15


@every_transfer
def test_fewer_runs_than_inputs(method):
    slopes = np.linspace(0.1, 1, 15)

    def low(x):
        return x @ slopes + np.sin(3 * x[:, 0])

    def high(x):
        return low(x) + 0.3 * x[:, 3] * x[:, 7] + 0.2 * x[:, 12]

    model, x = fit(method, points(100, 15), points(10, 15), low, high), points(200, 15)
    assert error(model, x, high) < 0.5
    assert coverage(model, x, high) > 0.8


@every_model
def test_each_output_skips_only_its_own_missing_rows(method):
    y = np.column_stack([expensive(HIGH), -expensive(HIGH)])
    y[0, 0], y[1, 1] = np.nan, np.inf
    low, seeds = (LOW, np.column_stack([cheap(LOW), -cheap(LOW)])), range(4)  # One network is too random.
    models = [lofty.fit(low, (HIGH, y), method=method, seed=seed) for seed in seeds]
    alone = [fit(method, high=HIGH[1:], seed=seed) for seed in seeds]
    assert np.mean([*map(error, models)]) < 1.5 * np.mean([*map(error, alone)]) + 0.05
    assert np.array_equal(np.isfinite(models[0].held_out().mean), np.isfinite(y))


@every_model
def test_drag_that_flattens_out_keeps_to_its_limit(method):
    def drag(x):
        return 1e-4 + 0.1 * (x[:, 0] - 0.2) ** 2 * (1 + x[:, 1])

    levels = (LOW, 0.8 * drag(LOW)), (HIGH[:6], drag(HIGH[:6]))
    model, x = lofty.fit(*levels, method=method, limits={"y": (0, None)}), 1.4 * TEST - 0.2
    assert (model.predict(x) >= 0).all()
    assert (model.interval(x, 0.999)[0] >= 0).all()
    assert method == "mse" or error(model, truth=drag) < 0.5


@pytest.mark.parametrize(("method", "cheap_from"), [*((m, -5) for m in TRANSFERRING), ("auto", 2), ("hk", 2)])
def test_lift_that_heads_through_zero_goes_negative(method, cheap_from):
    low, high = np.linspace(cheap_from, 10, 30)[:, None], np.linspace(2, 10, 6)[:, None]
    model = lofty.fit((low, 0.11 * low), (high, 0.1 * high), method=method)
    assert model.predict([[-4.0]])[0, 0] < -0.05


@every_transfer
@pytest.mark.parametrize("fault", ["useless", "reversed", "wrong in a region"])
def test_bad_cheap_data_is_no_worse_than_none(method, fault, request):
    if (method, fault) == ("auto", "wrong in a region"):
        reason = "A cheap level that is right at most runs is believed where it is wrong: twice the error."
        request.applymarker(pytest.mark.xfail(reason=reason))

    def spoiled(x):
        noise = np.random.default_rng(len(x)).normal(size=len(x))
        region = 2 * np.exp(-30 * ((x - 0.7) ** 2).sum(1))
        return {"useless": noise, "reversed": -cheap(x)}.get(fault, cheap(x) + region)

    ratios = []
    for seed in range(4):
        x = points(12, seed=seed)
        model = fit(method, points(60, seed=seed), x, spoiled)
        ratios.append(max(error(model), 1e-3) / max(error(lofty.fit((x, expensive(x)), method=method)), 1e-3))
    # Hierarchical kriging cannot see a wrong region in which no expensive run fell.
    assert np.exp(np.mean(np.log(ratios))) < (1.6 if (method, fault) == ("hk", "wrong in a region") else 1.1)


@every_transfer
def test_intervals_hold_when_both_levels_share_a_few_points(method):
    def low(x):
        return np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1]) + x[:, 2] ** 2

    def high(x):
        return 1.2 * low(x) + 0.1

    shared = (points(16, 3, seed) for seed in range(4))
    assert np.mean([coverage(fit(method, x, x, low, high), points(200, 3), high) for x in shared]) > 0.8


@every_transfer
def test_the_cheap_level_may_lack_an_input(method):
    def high(x):
        return np.sin(5 * x[:, 0]) + 0.5 * x[:, 1]

    low = pd.DataFrame({"A": LOW[:, 0], "cl": np.sin(5 * LOW[:, 0])})
    model = lofty.fit(
        low,
        pd.DataFrame({"a": HIGH[:, 0], "b": HIGH[:, 1], "CL": high(HIGH)}),
        outputs=["CL"],
        inputs=["a", "b"],
        method=method,
    )
    assert error(model, truth=high) < 0.2
    assert model.assess()["CL"].error < 0.5
    assert np.isfinite(model.level(0).predict(TEST)).all()


@every_model
def test_outside_the_data_is_answered_with_wider_intervals_and_one_warning(method):
    model = fit(method)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        inside, outside = model.std(TEST), model.std(TEST + 1.5)
    assert [warning.category for warning in caught] == [lofty.ExtrapolationWarning]
    assert outside.mean() > 1.5 * inside.mean()


@pytest.mark.parametrize("seed", range(40))
def test_any_degenerate_table_gives_finite_answers(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.choice([1, 2, 5])

    def level(rows):
        x = rng.random((rows, inputs))
        x = [x, x.round(), x[:1] + 1e-9 * x, x[:, :1] * np.ones(inputs)][rng.integers(4)]
        wave = np.sin(4 * x.sum(1))
        spiked = wave + 1e6 * (rng.random(rows) < 0.2)
        return x, [wave, np.exp(25 * wave), 1.0 * (wave > 0), 0 * wave, 1e-30 * wave, spiked][rng.integers(6)]

    levels = [level(rng.choice([1, 2, 3, 7, 19])) for _ in range(rng.integers(1, 4))]
    model, x = lofty.fit(*levels, method=["auto", "hk"][seed % 4 == 0]), 3 * rng.random((20, inputs)) - 1
    x = np.where(model.data.space.log, abs(x), x)
    (lower, upper), mean = model.interval(x), model.predict(x)
    assert np.isfinite([lower, upper, model.gradient(x).sum(2)]).all()
    assert ((lower <= mean) & (mean <= upper)).all()


def test_a_constant_output_of_many_runs_can_be_assessed():
    x = points(30)
    model = lofty.fit((x, np.column_stack([expensive(x), np.zeros(30)])), outputs=["CL", "CY"])
    assert model.assess()["CL"].cross_validated < 0.1
    assert "no result varies" in str(model.assess())


@pytest.mark.parametrize(("base", "spike"), [(0, 0.01), (0.01, 0.01), (0.01, 50)])
def test_a_cheap_level_that_is_flat_but_for_one_row_does_no_harm(base, spike):
    model = fit("auto", cheap=lambda x: base + spike * (np.arange(len(x)) == 7))
    assert error(model) < 0.3 and "narrow peak" in model.notes[0]
    assert np.median(model.std(TEST)) < expensive(TEST).std()
    assert model.errors()["y"] < 100  # The peak may be real, but is not measured against rounding.
