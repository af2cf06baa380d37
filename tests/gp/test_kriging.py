import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from lofty.data.runs import Runs
from lofty.gp import kriging
from lofty.gp.cokriging import Cokriging
from lofty.gp.kriging import fit_kriging
from lofty.gp.left_out import leave_out
from lofty.gp.likelihood import Likelihood, Observations
from lofty.gp.warp import Scaling, unwarp, warp


def wavy(x):
    return np.sin(5 * x[:, 0]) * np.exp(x[:, 1])


@pytest.mark.parametrize("seed", range(5))
def test_a_warp_is_a_log_scale_and_can_be_undone(seed):
    rng = np.random.default_rng(seed)
    unit, ratio = rng.random(20), rng.uniform(1.1, 100)
    warped, slope = warp(unit, np.log(ratio))
    np.testing.assert_allclose(warped, np.log(1 + unit * (ratio - 1)) / np.log(ratio))
    np.testing.assert_allclose(unwarp(warped, np.log(ratio)), [unit, 1 / slope])


@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_and_its_gradient(seed, monkeypatch):
    monkeypatch.setattr("lofty.gp.kernel.BLOCK", 1 if seed % 2 else 15_000)  # Several blocks, or one.
    rng = np.random.default_rng(seed)
    x, vector = rng.random((15, 2)), rng.normal(0, 0.5, 10)
    y = wavy(x)
    data = Observations(x, y, Scaling(y.min(), np.ptp(y)), np.ones(2, bool), np.array([0, 3.0]), np.zeros(15))
    fit = Likelihood(data, vector)
    target, log_slope = fit.scaling.standardise(y)
    density = multivariate_normal(cov=fit.kernel(x, x) + fit.noise * np.eye(15)).logpdf(target)
    assert fit.loss == pytest.approx(-density - log_slope - 7.5 * np.log(2 * np.pi))
    expected = approx_fprime(vector, lambda moved: Likelihood(data, moved).loss, 1e-6)
    np.testing.assert_allclose(fit.derivatives()[0], expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_leaving_out_runs_in_closed_form_equals_conditioning_on_the_rest(seed):
    rng = np.random.default_rng(seed)
    root, y, run = rng.normal(size=(9, 12)), rng.normal(size=9), np.array([0, 1, 1, 2, 3, 1, 3, 4, 5])
    gram = root @ root.T
    whitener = np.linalg.inv(np.linalg.cholesky(gram))
    errors, variances = leave_out(whitener, np.linalg.solve(gram, y), run)
    for out in (run == number for number in range(6)):
        gain = gram[out][:, ~out] @ np.linalg.inv(gram[~out][:, ~out])
        miss, spread = y[out] - gain @ y[~out], gram[out][:, out] - gain @ gram[~out][:, out]
        np.testing.assert_allclose([errors[out], variances[out]], [miss, spread.diagonal()])


def test_it_is_as_accurate_as_the_kriging_of_smt():
    from smt.surrogate_models import KRG

    x, test = np.split(np.random.default_rng(0).random((240, 2)), [40])
    peer = KRG(print_global=False, n_start=2)
    peer.set_training_values(x, wavy(x))
    peer.train()
    ours, theirs = fit_kriging(x, wavy(x)).mean(test), peer.predict_values(test)[:, 0]
    assert np.std(ours - wavy(test)) < 1.5 * np.std(theirs - wavy(test))


def test_noise_is_learned():
    rng = np.random.default_rng(0)
    x = rng.random((200, 2))
    assert np.sqrt(fit_kriging(x, wavy(x) + rng.normal(0, 0.1, 200)).noise) == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize("wild", [[], [7], [3, 30, 60]])
def test_wild_rows_are_found_and_discounted(wild):
    x, test = np.split(np.random.default_rng(0).random((280, 2)), [80])
    y = wavy(x) + 8 * np.isin(np.arange(80), wild)
    chain = Cokriging().extended(Runs.of(x, y[:, None]), Cokriging())
    np.testing.assert_array_equal(chain.levels[0].outliers.rows[:, -1], y[wild])
    assert np.std(chain.read(test).means[0] - wavy(test)) < 0.01


def test_rows_past_the_exact_limit_still_count(monkeypatch):
    monkeypatch.setattr(kriging, "TUNING", ((60, 30),))
    rng = np.random.default_rng(0)
    x, test = rng.random((3000, 2)), rng.random((300, 2))
    y = wavy(x) + rng.normal(0, 0.1, 3000)
    few, many = fit_kriging(x[:60], y[:60]), fit_kriging(x, y)
    assert len(many.centres) == 60
    misses = many.mean(test) - wavy(test)
    assert np.std(misses) < 0.4 * np.std(few.mean(test) - wavy(test))
    assert np.mean(misses**2 < 4 * many.at(test).paired(many.at(test))) > 0.8


def test_an_output_that_is_zero_up_to_an_onset_is_not_warped_to_its_harm():
    def rise(x):
        return np.maximum(x[:, 0] + 0.4 * x[:, 1] - 1, 0) ** 2

    ratios = []
    for rng in map(np.random.default_rng, range(9)):
        x, test = rng.random((2, 100, 3))
        warped, plain = (
            fit_kriging(x, rise(x), warped=each).mean(test) - rise(test) for each in (True, False)
        )
        ratios.append(warped.std() / plain.std())
    assert np.median(ratios) < 1.5
