"""The mathematics of `auto`, against SciPy, finite differences and plain conditioning."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

import lofty
from lofty.data.runs import Runs
from lofty.discrepancy.fitting import Fit
from lofty.discrepancy.prior import learnt_prior
from lofty.discrepancy.sampler import Particles
from lofty.gp.belief import Belief
from lofty.gp.hierarchical import fit_level

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
BOX = {"a": (0, 1), "b": (0, 1)}


def cheap(x):
    return np.sin(7 * x[:, 0]) * np.cos(4 * x[:, 1])


def expensive(x):
    return 1.2 * cheap(x) + 0.4 * x[:, 0] * x[:, 1] + 0.1 * np.sin(9 * x[:, 1])


def a_fit(rng, runs=9, slopes=False):
    low, x = rng.random((20, 2)), rng.random((runs, 2))
    given = (
        np.where(rng.random((runs, 1, 2)) < 0.6, rng.normal(size=(runs, 1, 2)), np.nan) if slopes else None
    )
    top = Runs.of(x, expensive(x)[:, None], np.full((runs, 1), 0.02), given)
    return Fit(top, fit_level(Runs.of(low, cheap(low)[:, None]), None, flexible=True), learnt_prior())


def from_prior(fit, count, rng):
    regimes = rng.choice(len(fit.latent.names), count, p=softmax(fit.latent.log_odds))
    wild = np.zeros((count, fit.rows.values), dtype=bool)
    return Particles(rng.normal(size=(count, fit.latent.size)), regimes, wild, np.ones(count))


@pytest.mark.parametrize(("runs", "slopes"), [(9, False), (40, False), (6, True)])
def test_the_likelihood_and_its_gradient(runs, slopes):
    rng = np.random.default_rng(runs)
    fit = a_fit(rng, runs, slopes)
    sampler, particles = fit.sampler(), from_prior(fit, 8, rng)
    at = sampler.likelihood(particles)
    misfits = fit.rows.y - at.kernel.trust[:, None] * fit.rows.observed(fit.problem.expected)
    if not slopes:
        densities = [
            multivariate_normal(cov=k).logpdf(y) for k, y in zip(at.covariance, misfits, strict=True)
        ]
        np.testing.assert_allclose(at.log_density() - runs / 2 * np.log(2 * np.pi), densities, rtol=1e-5)
    step = 1e-3 * rng.normal(size=particles.vectors.shape)
    up, down = (sampler.likelihood(particles._replace(vectors=particles.vectors + s)) for s in (step, -step))
    pull_back = fit.latent.with_pull_back(particles.vectors, fit.latent.seats(particles.regimes))[1]
    slope = np.vecdot(pull_back(at.gradient()), step)
    np.testing.assert_allclose(slope, (up.log_density() - down.log_density()) / 2, rtol=0.02, atol=1e-4)


def test_the_sampler_agrees_with_weighing_draws_from_the_prior():
    rng = np.random.default_rng(0)
    fit, x = a_fit(rng, 5), rng.random((30, 2))
    drawn = from_prior(fit, 8000, rng)._replace(regimes=np.ones(8000, dtype=int))
    weights = softmax(fit.sampler().likelihood(drawn).log_density())
    means, variances = fit.even_transfer(drawn).draws(x)
    mean = weights @ means
    spread = np.sqrt(weights @ (variances + (means - mean) ** 2))
    particles = fit.sampler().from_prior(1200, 6, 10, rng)[0]
    sampled = fit.even_transfer(particles(np.flatnonzero(particles.regimes == 1)))
    assert np.median(abs(sampled.mean(x) - mean) / spread) < 0.1
    assert np.median(np.sqrt(sampled.estimate(x)[1]) / spread) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("depth", [1, 2])
def test_the_source_to_each_side_is_read_from_one_kernel(depth):
    rng = np.random.default_rng(0)
    source, x, moves = None, 0.1 + 0.8 * rng.random((50, 2)), 0.05 * np.array([[1, 0], [0, -1]])
    for level in [cheap, expensive][:depth]:
        runs = rng.random((90, 2))
        source = fit_level(Runs.of(runs, level(runs)[:, None]), source, flexible=True)
    moved = source.with_weights(source.moved_weights(moves)).mean(x)
    true = np.array([level(x + move) for move in moves])
    assert np.std(moved - true) < 0.05 * np.std(true - level(x))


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
    told = belief.given(range(60, 120), cheap(x)[:, None])
    before, after = (np.std(each.mean[0, :60] - 1.2 * cheap(x)) for each in (belief, told))
    assert after < 0.6 * before
    assert told.covariance[0].diagonal()[:60].mean() < 0.6 * belief.covariance[0].diagonal()[:60].mean()
    assert np.linalg.eigvalsh(belief.covariance[0]).min() > -1e-8


def test_conditioning_equals_the_closed_form():
    rng = np.random.default_rng(0)
    root, noise, mean, seen = rng.normal(size=(5, 5)), rng.random(5), rng.normal(size=5), rng.normal(size=2)
    given = Belief(mean[None], (root @ root.T)[None], noise[None]).given([1, 3], seen[:, None])
    picks = np.eye(5)[[1, 3]]
    covariance = np.linalg.inv(np.linalg.inv(root @ root.T) + picks.T / noise[[1, 3]] @ picks)
    np.testing.assert_allclose(given.covariance[0], covariance, atol=1e-7)
    expected = mean + covariance @ picks.T @ ((seen - mean[[1, 3]]) / noise[[1, 3]])
    np.testing.assert_allclose(given.mean[0], expected, atol=1e-7)


def test_cross_validation_is_near_that_of_real_refits():
    ratios, (low, _) = [], levels()
    for x in np.random.default_rng(3).random((4, 8, 2)):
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
