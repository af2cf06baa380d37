"""The likelihood and the sampler of `auto`, against SciPy, finite differences and importance sampling."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from lofty.data.runs import Runs
from lofty.discrepancy import sampler as moves
from lofty.discrepancy.inference import Model, sample
from lofty.discrepancy.observations import Mirror, Observations
from lofty.discrepancy.sampler import Sampler, likelihood_of
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.transform import Transform
from lofty.discrepancy.units import Units
from lofty.gp.cokriging import Cokriging


def cheap(x):
    return 1.2 + np.sin(4 * x[:, 0]) * np.cos(3 * x[:, 1])


def a_model(rng, runs=9, levels=1, slopes=False, mirror=None, meshes=False, campaigns=0):
    chain = Cokriging()
    for level in range(levels):
        x = rng.random((20 - 5 * level, 2))
        chain = chain.extended(Runs.of(x, (cheap(x) + level * x[:, 0] ** 2)[:, None]), chain)
    x = rng.random((runs, 2))
    y = 1.2 * cheap(x) + 0.4 * x[:, 0] * x[:, 1] + 0.1 * np.sin(9 * x[:, 1])
    given = (
        np.where(rng.random((runs, 1, 2)) < 0.6, rng.normal(size=(runs, 1, 2)), np.nan) if slopes else None
    )
    top = Runs.of(x, y[:, None], np.full((runs, 1), 0.05), given)
    top = replace(top, cell_size=rng.choice([1.0, 2, 4], runs) if meshes else None)
    earlier = []
    for tilt, points in enumerate(rng.random((campaigns, 10, 2))):
        earlier.append(
            chain.extended(Runs.of(points, (cheap(points) + tilt * points[:, 1] ** 3)[:, None]), chain)
        )
    return Model.of(Observations.of(top, mirror), Sources(chain, tuple(earlier)), x)


@pytest.mark.parametrize(
    "features",
    [
        {},
        {"meshes": True},
        {"campaigns": 2},
        {"levels": 0},
        {"levels": 2},
        {"slopes": True},
        {"mirror": Mirror(np.array([1.0, -1.0]), -1.0)},
    ],
)
def test_the_likelihood_and_its_gradient(features):
    rng = np.random.default_rng(0)
    model = a_model(rng, **features)
    problem = model.problem(model.rows)
    particles = Sampler(model.prior, rng).from_prior(6, np.full(len(model.units), 1 / len(model.units)))
    particles = particles.seeing(len(model.rows))
    particles.z[:, model.prior.factors["derivatives"]] = -1.0

    def log_posterior(z):
        likelihood, parameters = likelihood_of(model.prior, problem, replace(particles, z=z))
        return (
            likelihood,
            likelihood.log_density + parameters.log_prior,
            parameters.gradient(likelihood.gradient()),
        )

    likelihood, _, gradient = log_posterior(particles.z)
    for at, choice in enumerate(particles.choice):
        normal = multivariate_normal(cov=likelihood.covariance[at] + np.diag(likelihood.noise[at]))
        expected = normal.logpdf(likelihood.residuals[at]) + problem.log_jacobians[choice].sum()
        errors = likelihood.hyper.derivative_errors[at][model.rows.axis[~model.rows.is_value]]
        expected += np.log1p(errors**2).sum() / 2
        assert likelihood.log_density[at] == pytest.approx(
            expected + len(model.rows) * np.log(2 * np.pi) / 2, rel=1e-5
        )
    step = 1e-3 * rng.normal(size=particles.z.shape)
    change = (log_posterior(particles.z + step)[1] - log_posterior(particles.z - step)[1]) / 2
    np.testing.assert_allclose(np.vecdot(gradient, step), change, rtol=0.01, atol=1e-5)


def summaries(model, particles):
    """Of each particle: the level, the roughness, its trust in the cheap level, and its number of slabs."""
    weights = model.hyperparameters(particles).weights
    return np.column_stack([particles.z[:, :2], weights, particles.slabs.sum(1)])


def test_the_moves_agree_with_weighing_draws_from_the_prior(monkeypatch):
    monkeypatch.setattr(moves, "FIRST_CHANCE", 1e-9)  # So that the first draws are from the prior itself.
    rng = np.random.default_rng(0)
    model = a_model(rng, runs=5)
    problem, sampler = model.problem(model.rows), Sampler(model.prior, rng)
    many = sampler.from_prior(30_000, model.chances).seeing(5)
    weights = softmax(sampler.log_likelihood(problem, many))
    expected = weights @ summaries(model, many)
    spread = np.sqrt(weights @ (summaries(model, many) - expected) ** 2)

    particles = many[:400]
    assert abs(summaries(model, particles).mean(0) - expected).max() > 0.3
    for sweep in range(50):
        particles = sampler.move(problem, particles, model.chances, adapt=sweep < 10)
    found = summaries(model, particles)
    np.testing.assert_allclose((found.mean(0) - expected) / spread, 0, atol=0.25)
    np.testing.assert_allclose(found.std(0)[:2] / spread[:2], 1, atol=0.2)


def test_separate_runs_of_the_sampler_agree_on_many_rows():
    rng = np.random.default_rng(0)
    x, test = rng.random((150, 2)), rng.random((50, 2))
    y = cheap(x) + rng.normal(0, 0.05, len(x))
    model = Model.of(Observations.of(Runs.of(x, y[:, None]), None).shuffled(rng), Sources(Cokriging()), x)
    for seed in range(2):
        settled, particles = sample(model, np.random.default_rng(seed))
        at = settled.process(particles).at(test)
        mean = settled.units[0].restore(at.means.mean(0))
        noise = np.sqrt(at.noise.mean(0)) / settled.units[0].latent(mean)[1]
        assert noise.mean() == pytest.approx(0.05, rel=0.25)
        assert np.std(mean - cheap(test)) < 0.035


@pytest.mark.parametrize("linearity", [1, 0.1, 1e-9])
def test_the_transform_can_be_undone_and_knows_its_slope(linearity):
    transform, y = Transform(linearity, 3.0), np.array([-1e5, -2, -1e-3, 1e-5, 0.5, 40])
    z, slope = transform(y)
    np.testing.assert_allclose(transform.restore(z), y, rtol=1e-8)
    np.testing.assert_allclose((transform(y * (1 + 1e-5))[0] - z) / (1e-5 * y), slope, rtol=1e-4)


def test_the_transform_reaches_the_logarithm():
    y = np.geomspace(1e-6, 1e-2, 5)
    np.testing.assert_allclose(np.diff(Transform(1e-12, 3.0)(y)[0]), np.log(10), rtol=1e-3)


def test_the_error_of_a_source_near_zero_stays_small_through_a_logarithm():
    rng = np.random.default_rng(0)
    x = rng.random((40, 1))
    chain = Cokriging().extended(Runs.of(x, x - 0.5 + rng.normal(0, 0.02, x.shape)), Cokriging())
    reading = chain.read(np.linspace(0, 1, 2001)[:, None])
    units = Units(Transform(1e-6, 10.0), 0.0, 1.0, np.ones(1), np.zeros(1))
    (own,) = reading.own
    assert (units.cheap_slopes(reading)[0] * np.sqrt(own.paired(own))).max() < 1
    assert units.cheap_slopes(reading)[0, -1] == pytest.approx(1 / own.mean[-1], rel=0.1)
