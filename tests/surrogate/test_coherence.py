"""Properties that any honest model has, and the inputs on which special rules once broke them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import lofty

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning", "ignore::lofty.DataWarning")
BOX = {"a": (0, 1), "b": (0, 1)}


def points(count, seed=0, inputs=2):
    return qmc.LatinHypercube(inputs, rng=np.random.default_rng([seed, count])).random(count)


TEST = points(200, 99)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def smooth(x):
    return 1 + 0.5 * np.sin(3 * x[:, 0]) + 0.3 * x[:, 1] ** 2


def random_problem(seed):
    """Tables of each level, and the arguments of `fit`, with a random mix of features."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 2.5, (2, 4)), rng.uniform(0, 6, 4)
    symmetric, limited, sloped, chosen = rng.random(4) < 0.4

    def table(count, sizes):
        x = points(count, seed) * [1, 2] - [0, 1]
        angles = np.c_[x[:, 0], x[:, 1] ** (1 + symmetric) / 2] @ waves + phases
        rows = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 3 + np.cos(angles) @ sizes})
        if chosen:
            rows["tip"] = np.resize(["plain", "raked", "winglet"], count)
            rows["y"] += 0.2 * (rows.tip == "raked")
        return rows.assign(dy_da=-np.sin(angles) @ (sizes * waves[0])) if sloped and count < 20 else rows

    cheap = [table(count, np.array([1, 0.5, 0, 0]) + rng.normal(0, 0.1, 4)) for count in (50, 30)]
    levels = [*cheap[: rng.integers(3)], table(12, np.array([1, 0.5, 0.2, 0.1]))]
    bounds = {"a": (0, 1), "b": (-1, 1)} | (
        {"tip": {"choices": ["plain", "raked", "winglet"]}} if chosen else {}
    )
    declared = {
        "symmetry": {"inputs": ["b"]} if symmetric else None,
        "limits": {"y": (0, None)} if limited else None,
    }
    return levels, {"bounds": bounds, "outputs": ["y"], **declared}, table(100, np.zeros(4))


def answers(levels, declared, test, scale=1.0):
    """The predictions and the stated error, at two seeds."""
    models = (lofty.fit(*levels, **declared, seed=seed) for seed in range(2))
    return [(model.predict(test).y / scale, rms(model.std(test)) / abs(scale)) for model in models]


def assert_alike(firsts, seconds):
    """To within a part of the stated error, for some seeds: about one fit in ten strays further."""
    assert any(
        rms(first - second) < max(std, other) and 1 / 3 < std / other < 3
        for first, std in firsts
        for second, other in seconds
    )


@pytest.mark.parametrize("seed", range(8))
def test_small_changes_order_units_and_sign_do_not_matter_and_runs_are_held(seed):
    levels, declared, test = random_problem(seed)
    model = lofty.fit(*levels, **declared)
    first = answers(levels, declared, test)
    lower, upper = model.interval(levels[-1])
    assert model.notes or ((lower.y <= levels[-1].y) & (levels[-1].y <= upper.y)).all()

    nudged = [rows.assign(a=rows.a * (1 - 1e-6), y=rows.y + 1e-6 * np.sin(rows.index)) for rows in levels]
    assert_alike(first, answers(nudged, declared, test))

    shuffled = [rows.iloc[::-1, ::-1] for rows in [*levels[-2::-1], levels[-1]]]
    turned = declared | {"bounds": dict(reversed(declared["bounds"].items()))}
    assert_alike(first, answers(shuffled, turned, test))

    scaled = [
        rows.assign(**{name: -1e4 * rows[name] for name in ("y", "dy_da") if name in rows}) for rows in levels
    ]
    negative = declared | {"limits": declared["limits"] and {"y": (None, 0)}}
    assert_alike(first, answers(scaled, negative, test, -1e4))


@pytest.mark.parametrize("seed", range(3))
def test_a_margin_that_is_positive_at_every_run_may_be_negative_between_them(seed):
    def margin(x):
        return ((x - [0.55, 0.5]) ** 2).sum(1) - 0.012

    x = points(20, seed)
    x = x[margin(x) > 0][:12]
    mean, lower, upper = np.ravel(lofty.fit((x, margin(x)), bounds=BOX).predict_with_interval([[0.55, 0.5]]))
    assert mean == pytest.approx(-0.012, abs=0.002) and lower <= -0.012 <= upper


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_narrow_peak_on_one_cheap_run_is_named_allowed_for_and_believed_if_confirmed(confirmed):
    low = points(100)
    peak = low[[np.linalg.norm(low - 0.5, axis=1).argmin()]]

    def peaked(x):
        return smooth(x) + 3 * np.exp(-(((x - peak) / 0.01) ** 2).sum(1))

    x = np.vstack([points(10), peak][: 1 + confirmed])
    model = lofty.fit((low, peaked(low)), (x, 1.05 * peaked(x)), bounds=BOX)
    mean, lower, upper = np.ravel(model.predict_with_interval(peak))
    assert len(model.notes) == 1 and "narrow peak" in model.notes[0]
    assert lower <= 1.05 * peaked(peak)[0] <= upper
    assert not confirmed or mean == pytest.approx(1.05 * peaked(peak)[0], rel=0.01)
    away = TEST[np.linalg.norm(TEST - peak, axis=1) > 0.15]
    assert rms(model.predict(away)[:, 0] - 1.05 * peaked(away)) < 0.005


def test_an_expensive_run_beside_a_narrow_peak_does_not_rule_it_out():
    low = points(100)
    low = np.vstack([[0.5, 0.5], low[np.linalg.norm(low - 0.5, axis=1) > 0.1]])
    x = np.vstack([[0.53, 0.5], points(10)])
    model = lofty.fit((low, smooth(low) + 3 * (np.arange(len(low)) == 0)), (x, smooth(x)), bounds=BOX)
    assert model.interval(low[:1])[1][0, 0] > smooth(low)[0] + 2


def test_rounding_the_inputs_or_changing_the_seed_leaves_the_stated_error():
    def truth(x):
        return 1.1 * smooth(x) + 0.1 * np.sin(4 * x[:, 1] + x[:, 2] + 2 * x[:, 0])

    low, x = points(80, inputs=3), points(15, inputs=3)
    stated = [
        np.mean(
            [lofty.fit((low, smooth(low)), (runs, truth(runs)), seed=seed).errors()["y"] for seed in range(3)]
        )
        for runs in (x, x.round(1))
    ]
    assert 0.5 < stated[1] / stated[0] < 2


@pytest.mark.parametrize("place", range(3))
def test_one_good_cheap_level_is_found_in_any_place_and_its_worth_is_stated(place):
    def waves(x):
        return np.sin(7 * x[:, 0]) * np.cos(4 * x[:, 1])

    levels = [(x, np.cos(x @ [3 + seed, 9 - 4 * seed])) for seed in range(2) for x in [points(60, seed)]]
    levels.insert(place, (points(60, 5), waves(points(60, 5))))
    model = lofty.fit(*levels, (points(10), 1.1 * waves(points(10)) + 0.2), bounds=BOX)
    assert rms(model.predict(TEST)[:, 0] - 1.1 * waves(TEST) - 0.2) < 0.02
    worth = model.assess()["y"].error_without
    assert max(worth, key=worth.get) == model.data.level_names[place]


@pytest.mark.parametrize("seed", range(3))
def test_a_drag_rise_that_only_the_handbook_has_is_in_the_result_or_its_interval(seed):
    def rise(x):
        return 0.4 * np.maximum(x[:, 1] - 0.8, 0) ** 2

    def lattice(x):
        return 0.03 * x[:, 0] ** 2

    def truth(x):
        return 0.01 + 1.05 * lattice(x) + rise(x)

    first, second, x = points(100, seed), points(60, seed), points(12, seed) * [1, 0.8]
    handbook = 0.012 + 0.02 * first[:, 0] + rise(first)
    model = lofty.fit((first, handbook), (second, lattice(second)), (x, truth(x)), bounds=BOX)
    assert rms(model.predict(TEST)[:, 0] - truth(TEST)) < 3 * model.assess()["y"].rmse


@pytest.mark.parametrize("scatter", [lambda x: 0.05 + 0 * x[:, 0], lambda x: 0.01 + 0.2 * x[:, 0] ** 2])
def test_known_scatter_is_in_a_new_runs_interval_and_not_in_the_true_values(scatter):
    rng, x, test = np.random.default_rng(0), points(200), points(1000)
    runs = pd.DataFrame(x, columns=[*BOX]).assign(CL=rng.normal(smooth(x), scatter(x)), CL_std=scatter(x))
    model, new = lofty.fit(runs, outputs=["CL"], bounds=BOX), rng.normal(smooth(test), scatter(test))
    lower, upper = (ends[:, 0] for ends in model.interval(test))
    for half in (test[:, 0] < 0.5, test[:, 0] > 0.5):
        assert 0.91 < ((lower <= new) & (new <= upper))[half].mean() < 0.995
    lower, upper = (ends[:, 0] for ends in model.interval(test, noise=False))
    assert ((lower <= smooth(test)) & (smooth(test) <= upper)).mean() > 0.75
    assert (upper - lower).mean() < 2 * scatter(test).mean()


@pytest.mark.parametrize("limits", [None, {"y": (0, None)}])
def test_an_output_over_six_decades_is_right_at_its_least_run_and_stays_positive(limits):
    def decades(x):
        return 10 ** (-6 * x[:, 0] + 0.3 * np.sin(3 * x[:, 1]))

    x = points(20)
    model = lofty.fit((x, decades(x)), bounds=BOX, limits=limits)
    np.testing.assert_allclose(model.predict(x)[:, 0], decades(x), rtol=0.05)
    assert (
        min(model.interval(TEST)[0].min(), model.sample(TEST, 20).min(), model.draw().predict(TEST).min()) > 0
    )


def test_an_efficiency_that_saturates_holds_its_own_runs():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"load": rng.random(18), "yaw": rng.uniform(-1, 1, 18), "kind": [*"ABC"] * 6})
    runs["eta"] = np.minimum(0.7 + runs.load - 0.1 * runs.yaw**2 + 0.05 * (runs.kind == "B"), 1)
    bounds = {"load": (0, 1), "yaw": (-1, 1), "kind": {"choices": [*"ABC"]}}
    model = lofty.fit(
        runs, outputs=["eta"], bounds=bounds, symmetry={"inputs": ["yaw"]}, limits={"eta": (0, 1)}
    )
    lower, upper = model.interval(runs)
    assert model.notes or ((lower.eta <= runs.eta) & (runs.eta <= upper.eta)).all()
    assert upper.eta.max() <= 1


def test_equal_results_alone_leave_the_error_unknown_and_meet_no_target():
    model = lofty.fit((points(4), np.zeros(4)), bounds=BOX)
    assert np.isnan(model.errors()["y"]) and "not known" in model.notes[0] and model.std(TEST).mean() > 0.01
    study = lofty.Study(BOX, ["y"], levels=["rig"]).run(lambda point: {"y": 0.0}, runs=8, target=0.1)
    assert len(study.table()) == 8


def test_four_runs_whose_derivatives_have_the_wrong_sign_are_allowed_for():
    covered, test = [], np.linspace(0, 1, 50)
    for seed in range(4):
        x = points(4, seed)[:, 0]
        runs = pd.DataFrame({"a": x, "y": np.sin(3 * x) + x, "dy_da": -3 * np.cos(3 * x) - 1})
        lower, upper = lofty.fit(runs, outputs=["y"], bounds={"a": (0, 1)}).interval(test[:, None])
        covered.append((lower[:, 0] <= np.sin(3 * test) + test) & (np.sin(3 * test) + test <= upper[:, 0]))
    assert np.mean(covered) > 0.8


def test_rows_past_the_exact_limit_still_count(monkeypatch):
    monkeypatch.setattr("lofty.discrepancy.inference.MOST_ROWS", 40)
    monkeypatch.setattr("lofty.discrepancy.conditioning.MOST_CENTRES", 60)
    rng, x = np.random.default_rng(0), points(1500)
    y = rng.normal(smooth(x), 0.05)
    y[700] = 30
    model = lofty.fit((x, y), bounds=BOX)
    errors = model.predict(TEST)[:, 0] - smooth(TEST)
    assert rms(errors) < 0.01 and rms(errors / model.std(TEST, noise=False)[:, 0]) < 2
    assert len(model.notes) == 1 and "y = 30" in model.notes[0]


@pytest.mark.parametrize("method", ["auto", "hk"])
def test_draws_are_smooth_symmetric_functions_that_agree_with_the_true_values_spread(method):
    def loads(x):
        return np.c_[np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]), np.sin(2 * x[:, 1]) * (1 + x[:, 0] ** 2)]

    low, x, test = (points(count) * [1, 2] - [0, 1] for count in (25, 7, 30))
    declared = {"bounds": {"a": (0, 1), "beta": (-1, 1)}, "symmetry": {"inputs": ["beta"], "odd": ["Cn"]}}
    noisy = loads(x) + np.random.default_rng(0).normal(0, 0.03, (7, 2))
    model = lofty.fit((low, 0.9 * loads(low)), (x, noisy), outputs=["CL", "Cn"], method=method, **declared)
    world, many = model.draw(3), model.draws(3000, 3).predict(test)
    values = world.predict(test)
    np.testing.assert_allclose(many[0], values, atol=1e-9)
    np.testing.assert_allclose(world.predict(test[5:6]), values[5:6], atol=1e-7)
    np.testing.assert_allclose(world.predict(test * [1, -1]), values * [1, -1], atol=1e-7)
    np.testing.assert_allclose(many.std(0), model.std(test, noise=False), rtol=0.15)
    assert not world.predict(test * [1, 0])[:, 1].any()
    assert abs(model.sample(test * [1, 0], 5, noise=False)[..., 1]).max() < 1e-9
    slopes = (world.predict(test + np.array([1e-3, 0])) - world.predict(test - np.array([1e-3, 0]))) / 2e-3
    np.testing.assert_allclose(world.gradient(test)[..., 0], slopes, atol=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_a_mesh_error_does_not_take_over_the_response(seed):
    def truth(x):
        return 0.9 * x[:, 0] + 0.45 * x[:, 1] ** 2 + 0.2 * np.sin(4 * x[:, 0])

    h = np.repeat([4.0, 2.0, 1.0], [40, 14, 6])
    x = np.random.default_rng(seed).random((60, 2))
    runs = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "h": h, "y": truth(x) + 0.01 * h**2})
    model = lofty.fit(runs, outputs=["y"], mesh="h", bounds={"a": (0, 1), "b": (0, 1)})
    assert rms(model.predict(TEST)[:, 0] - truth(TEST)) < 0.05
