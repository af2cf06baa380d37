"""The mathematics of `auto`, against SciPy, finite differences and plain conditioning."""

import numpy as np
import pytest

import lofty

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
BOX = {"a": (0, 1), "b": (0, 1)}


def cheap(x):
    return np.sin(7 * x[:, 0]) * np.cos(4 * x[:, 1])


def expensive(x):
    return 1.2 * cheap(x) + 0.4 * x[:, 0] * x[:, 1] + 0.1 * np.sin(9 * x[:, 1])


def levels(count=2):
    rng = np.random.default_rng(0)
    low, mid, high = rng.random((25, 2)), rng.random((18, 2)), rng.random((10, 2))
    middle = [(mid, cheap(mid) + 0.3 * mid[:, 0])] * (count - 2)
    return (low, cheap(low)), *middle, (high, expensive(high))


@pytest.mark.parametrize(
    ("method", "count", "declared"),
    [
        ("auto", 2, {}),
        ("auto", 3, {}),
        ("hk", 3, {}),
        ("auto", 2, {"symmetry": {"inputs": ["b"]}}),
        ("auto", 2, {"limits": {"y": (-1.5, 1.5)}}),
    ],
)
def test_std_interval_covariance_and_draws_are_one_posterior(method, count, declared):
    model = lofty.fit(*levels(count), bounds=BOX, method=method, **declared)
    x = np.random.default_rng(1).random((12, 2))
    x[1] = x[0] + 0.01
    draws, covariance, std = model.sample(x, 40_000)[..., 0], model.covariance(x)[0], model.std(x)[:, 0]
    lower, upper = (ends[:, 0] for ends in model.interval(x, 0.9))
    np.testing.assert_allclose(covariance.diagonal(), std**2, rtol=1e-5)
    np.testing.assert_allclose(
        np.cov(draws.T) / np.outer(std, std), covariance / np.outer(std, std), atol=0.15
    )
    np.testing.assert_allclose((np.median(draws, axis=0) - model.predict(x)[:, 0]) / std, 0, atol=0.03)
    np.testing.assert_allclose(((lower <= draws) & (draws <= upper)).mean(0), 0.9, atol=0.01)
    assert covariance[0, 1] > 0.8 * std[0] * std[1]
    np.testing.assert_array_equal(model.sample(x, 3, seed=4), model.sample(x, 3, seed=4))


def test_a_cheap_run_is_worth_what_it_turns_out_to_teach():
    low, (high, _) = levels()
    model, x = lofty.fit(low, (high, 1.2 * cheap(high)), bounds=BOX), np.random.default_rng(2).random((60, 2))
    belief = model.predictor.belief(np.vstack([x, x]), np.repeat([1, 0], 60))
    mean, covariance = belief.mean[0], belief.of_runs()[0]
    gains = np.linalg.solve(covariance[60:, 60:], covariance[60:, :60]).T
    misses = mean[:60] - 1.2 * cheap(x)
    assert np.std(misses + gains @ (cheap(x) - mean[60:])) < 0.6 * np.std(misses)
    assert np.trace(gains @ covariance[60:, :60]) > 0.4 * belief.covariance[0].diagonal()[:60].sum()
    assert np.linalg.eigvalsh(belief.covariance[0]).min() > -1e-8


def test_cross_validation_is_near_that_of_real_refits():
    ratios, (low, _) = [], levels()
    for x in np.random.default_rng(3).random((10, 8, 2)):
        kept = (np.delete(x, at, axis=0) for at in range(len(x)))
        refits = [lofty.fit(low, (runs, expensive(runs)), bounds=BOX) for runs in kept]
        misses = np.array(
            [refit.predict(point)[0, 0] for refit, point in zip(refits, x, strict=True)]
        ) - expensive(x)
        stated = lofty.fit(low, (x, expensive(x)), bounds=BOX).assess()["y"].cross_validated
        ratios.append(stated * expensive(x).std() / np.sqrt(np.mean(misses**2)))
    assert 0.85 < np.exp(np.mean(np.log(ratios))) < 1.4


@pytest.mark.parametrize("method", ["auto", "atl"])
def test_some_outputs_of_a_model_answer_as_they_did(method):
    both = [(x, np.column_stack([y, -np.exp(y)])) for x, y in levels()]
    model, x = lofty.fit(*both, outputs=["CL", "Cm"], method=method), both[0][0]
    np.testing.assert_allclose(model.only(["Cm"]).interval(x), np.array(model.interval(x))[..., 1:])
    np.testing.assert_allclose(model.only(["Cm"]).covariance(x), model.covariance(x)[1:])
