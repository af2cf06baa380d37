"""What the model makes of derivatives, scatter, a symmetry, limits and choices."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import lofty
from lofty.surrogate.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
BOX = {"a": (0, 2), "b": (1, 10, "log"), "c": (-1, 1), "d": (0, 1)}
ADJOINT = Path(__file__).parents[3] / "shared" / "data" / "tables" / "naca0012_adjoint" / "high.csv"


def points(count, seed=0):
    a, b, c, d = qmc.LatinHypercube(4, rng=seed).random(count).T
    return pd.DataFrame({"a": 2 * a, "b": 10**b, "c": 2 * c - 1, "d": d})


def cheap(x):
    return np.sin(1.5 * x.a) + 0.3 * np.log(x.b) + x.c * x.d


def expensive(x):
    return cheap(x) + 0.3 * np.sin(x.a + 1.5 * x.c) * (1 + x.d) + 0.04 * x.b * x.d**2


def table(x, solver, factors=None):
    slopes = {
        f"dy_d{name}": factor * (solver(x.assign(**{name: x[name] + 1e-6})) - solver(x)) / 1e-6
        for name, factor in zip(BOX, factors or (), strict=False)
    }
    return x.assign(y=solver(x), **slopes)


def judge(model, truth=expensive):
    x = points(300, 9)
    y, (lower, upper) = truth(x), model.interval(x)
    return np.sqrt(np.mean((model.predict(x).y - y) ** 2)) / y.std(), ((lower.y <= y) & (y <= upper.y)).mean()


def fit(high, low=None, **declared):
    low = table(points(100, 1), cheap) if low is None else low
    return lofty.fit(low, high, outputs=["y"], bounds=BOX, **declared)


@pytest.fixture(scope="module")
def plain():
    return judge(fit(table(points(15), expensive)))[0]


def test_derivatives_cut_the_error_threefold_and_are_stored(plain, tmp_path):
    model = fit(table(points(15), expensive, [1, 1, 1, 1]))
    error, coverage = judge(model)
    assert error < plain / 3 and coverage > 0.9 and not model.notes
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(
        lofty.load(tmp_path / "model.npz").data.levels[-1].slopes, model.data.levels[-1].slopes
    )


def test_derivatives_by_some_inputs_or_of_the_cheap_level_help(plain):
    assert judge(fit(table(points(15), expensive, [1, 1])))[0] < 0.7 * plain
    high, few = table(points(8), cheap), points(12, 1)
    informed, bare = (judge(fit(high, table(few, cheap, given)), cheap)[0] for given in ([1, 1, 1, 1], None))
    assert informed < 0.5 * bare


@pytest.mark.parametrize(
    ("factors", "named"), [([-1] * 4, "by a, b, c"), ([57.3] * 4, "by a, b, c"), ([57.3, 1, 1, 1], "by a ")]
)
def test_derivatives_in_the_wrong_sign_or_units_are_named_and_do_no_harm(plain, factors, named):
    model = fit(table(points(15), expensive, factors))
    assert judge(model)[0] < 1.1 * plain
    assert len(model.notes) == 1 and named in model.notes[0] and "sign and units" in model.notes[0]


def test_noisy_derivatives_do_no_harm(plain):
    factors = np.random.default_rng(0).normal(1, 0.1, (3, 4, 15))
    error, coverage = np.median([judge(fit(table(points(15), expensive, [*each]))) for each in factors], 0)
    assert error < 1.1 * plain and coverage > 0.9


@pytest.mark.skipif(not ADJOINT.exists(), reason="the table is not here")
def test_real_adjoints_in_eighteen_inputs():
    runs = pd.read_csv(ADJOINT)
    model = lofty.fit(runs[:15], outputs=["Drag"], inputs=list(runs.columns[:18]))
    assert (model.predict(runs[15:]).Drag - runs.Drag[15:]).std() < 0.35 * runs.Drag.std()


def test_known_scatter_lets_the_exact_rows_speak():
    x, scatter = points(45), np.where(np.arange(45) % 3, 0.5, 0.005)
    noisy = x.assign(y=1.1 * cheap(x) + 0.2 * x.a + scatter * np.random.default_rng(0).normal(size=45))
    told, untold = (
        judge(fit(high), lambda x: 1.1 * cheap(x) + 0.2 * x.a)
        for high in (noisy.assign(y_std=scatter), noisy)
    )
    assert told[0] < untold[0] / 3 and told[1] > 0.9


@pytest.mark.parametrize("method", ["auto", "hk"])
@pytest.mark.parametrize("lowest", [-10, 0])
def test_a_symmetry_is_exact(method, lowest):
    def loads(x, bias=0.0):
        alpha, beta = x.T
        return np.column_stack(
            [alpha * (0.1 + bias) * np.cos(beta / 12), np.tanh(beta / (7 + 50 * bias)) * (9 + alpha)]
        )

    rng, ends = np.random.default_rng(0), [(0, lowest), (12, 10)]
    low, high, x = (rng.uniform(*ends, (count, 2)) for count in (50, 9, 40))
    settings = {"outputs": ["CL", "Cn"], "bounds": {"alpha": (0, 12), "beta": (lowest, 10)}, "method": method}
    model = lofty.fit(
        (low, loads(low, 0.02)), (high, loads(high)), symmetry={"inputs": ["beta"], "odd": ["Cn"]}, **settings
    )
    mirror, signs = x * [1, -1], np.array([1, -1])
    np.testing.assert_allclose(model.predict(mirror), model.predict(x) * signs, atol=1e-9)
    np.testing.assert_allclose(model.std(mirror), model.std(x), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(model.gradient(mirror), model.gradient(x) * np.outer(signs, signs), atol=1e-8)
    assert not model.predict(x * [1, 0])[:, 1].any()
    assert ((model.predict(x) - loads(x)).std(0) < 0.05 * loads(x).std(0)).all()


def test_the_networks_refuse_a_symmetry():
    with pytest.raises(lofty.DataError, match="cannot take a symmetry"):
        fit(table(points(6), expensive), method="atl", symmetry={"inputs": ["c"]})


def test_limits_hold_in_predictions_intervals_and_draws():
    def efficiency(x):
        return np.minimum(0.5 + 0.3 * x.a, 1.0)

    low, x = table(points(40, 1), lambda x: 0.5 + 0.3 * x.a), points(200, 3)
    models = [fit(table(points(8, seed), efficiency), low, limits={"y": (0, 1)}) for seed in range(5)]
    model = models[0]
    assert max(model.predict(x).y.max(), model.interval(x, 0.999)[1].y.max(), model.sample(x, 50).max()) <= 1
    assert np.median([judge(model, efficiency)[0] for model in models]) < 0.15


def test_choices_share_what_they_have_in_common():
    gains = {"E387": 1.0, "S1223": 1.6, "MH32": 0.8}

    def polar(alpha, names, bias=0.0):
        gain = pd.Series(names).map(gains).to_numpy()
        return pd.DataFrame(
            {"alpha": alpha, "airfoil": names, "CL": gain * np.sin(alpha / 4) * (1 + bias * alpha)}
        )

    rng = np.random.default_rng(0)
    bounds, errors = {"alpha": (0, 12), "airfoil": {"choices": [*gains]}}, []
    for _ in range(5):
        low, high, test = (
            polar(rng.uniform(0, 12, 3 * n), n * [*gains], b) for n, b in ((15, 0.02), (3, 0), (30, 0))
        )
        model = lofty.fit(low, high, outputs=["CL"], bounds=bounds)
        errors.append((model.predict(test).CL - test.CL).std() / test.CL.std())
    assert np.median(errors) < 0.03


def test_the_sampler_knows_that_a_run_brings_derivatives(monkeypatch):
    requests, method = [], METHODS["auto"]
    monkeypatch.setitem(
        METHODS, "auto", replace(method, choose=lambda r: requests.append(r) or method.choose(r))
    )
    study, runs = lofty.Study(BOX, ["y"], levels=["high"]), table(points(4), expensive, [1, 1])
    study.tell(runs[list(BOX)], runs.drop(columns=list(BOX)))
    study.ask(2)
    (request,) = requests
    assert request.differentiated == (0, 1)
    assert not np.array_equal(method.choose(request), method.choose(replace(request, differentiated=())))


def test_derivatives_are_weighed_however_many_values_there_are(monkeypatch):
    monkeypatch.setattr("lofty.discrepancy.observations.FIRST_VALUES", 20)
    monkeypatch.setattr("lofty.discrepancy.observations.FIRST_DERIVATIVES", 16)
    monkeypatch.setattr("lofty.discrepancy.inference.MOST_ROWS", 36)
    model = fit(table(points(50), expensive, [-1, -1, -1, -1]))
    assert judge(model)[0] < 0.15 and model.errors()["y"] < 0.3
    assert "multiplied by -1:" in model.notes[0]


def test_known_scatter_does_not_spoil_the_cross_validation_of_hk():
    x = points(60)
    noisy = x.assign(y=cheap(x) + 0.2 * np.random.default_rng(0).normal(size=60), y_std=0.2)
    misses = fit(noisy, method="hk").held_out().mean[:, 0] - noisy.y
    assert misses.std() == pytest.approx(0.2, rel=0.3)


def test_a_cheap_level_may_pass_the_limits():
    low = table(points(40, 1), lambda x: x.a - 0.5)
    model = fit(table(points(8), lambda x: x.a + 0.1), low, limits={"y": (0, None)})
    assert judge(model.level(0), lambda x: x.a - 0.5)[0] < 0.01
