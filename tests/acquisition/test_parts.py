"""Each part of the search, against a closed form or a direct calculation."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm

import lofty
from lofty.acquisition import improvement
from lofty.acquisition.domain import Domain
from lofty.acquisition.goal_posterior import GoalPosterior
from lofty.acquisition.integrated_variance import IntegratedVariance
from lofty.acquisition.levels import Offer, worthwhile
from lofty.acquisition.optima import Optima
from lofty.acquisition.scalarization import Scalarization
from lofty.acquisition.search_model import SearchModel
from lofty.acquisition.thompson import Thompson
from lofty.gp.belief import Belief
from lofty.optimization.goal import Goal
from lofty.optimization.problem import Problem
from lofty.space.region import Region

NONE = np.empty(0)
NO_EQUALITIES = np.empty(0, dtype=bool)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wing(x, error=0.0):
    alpha, camber = x.T
    return np.c_[alpha + camber + error * alpha, alpha**2 + 3 * camber**2 - error * camber]


@pytest.fixture(scope="module")
def model():
    x = np.random.default_rng(0).random((40, 2))
    levels = (x[:30], wing(x[:30], 0.2)), (x[30:], wing(x[30:]))
    return lofty.fit(*levels, bounds={"alpha": (0, 1), "camber": (0, 1)}, outputs=["CL", "CD"])


def domain_of(model, swept=(False, False), **goal):
    problem = Problem(model.data.space, model.outputs, Goal.of(**goal))
    posterior = GoalPosterior(problem, SearchModel(model, model.data.level_names), np.array(swept))
    return Domain(posterior, Region(model.data.space, posterior.swept))


def test_the_batch_of_one_has_the_greatest_expected_improvement(rng):
    mean = np.array([0.2, -0.1, -1.0, -3.0])
    std = np.array([0.1, 0.8, 2.4, 3.0])
    expected = mean * norm.cdf(mean / std) + std * norm.pdf(mean / std)
    gains = np.maximum(rng.normal(mean, std, (20_000, 4)), 0)
    assert improvement.best_batch(gains, 1) == [expected.argmax()]


def test_an_exchange_finds_the_pair_that_a_greedy_choice_misses():
    gains = np.array([[0.6, 1.0, 0.0], [0.6, 0.0, 1.0]])
    best = max(combinations(range(3), 2), key=lambda pair: gains[:, pair].max(axis=1).mean())
    assert sorted(improvement.best_batch(gains, 2)) == list(best) == [1, 2]


def test_no_design_is_chosen_for_a_gain_under_the_resolution():
    gains = np.array([[1e-6, 0.0], [2e-6, 0.0]])
    assert improvement.for_one_objective(gains, 2, resolution=1e-4) == []
    assert improvement.for_one_objective(gains, 2, resolution=1e-8) == [0]


@pytest.mark.parametrize(("costs", "ball"), [(2, np.pi / 4), (3, np.pi / 6)])
def test_the_mean_utility_is_the_hypervolume(rng, costs, ball):
    """The front is the corners of a simplex. Each has its own slab, and all share a small cube."""
    front = 1 - np.eye(costs)
    scalarization = Scalarization.around(front, 0 * front, np.ones(costs), NO_EQUALITIES, NONE, rng)
    beyond = scalarization.reference[0] - 1
    volume = costs * beyond ** (costs - 1) + beyond**costs
    assert ball * scalarization.utility(front).max(axis=1).mean() == pytest.approx(volume, rel=0.3)
    middle = np.full((1, costs), 0.3)
    assert ball * scalarization.utility(middle).mean() == pytest.approx((0.7 + beyond) ** costs, rel=0.05)


def test_a_design_that_only_a_models_error_keeps_on_the_front_does_not_move_the_reference_point(rng):
    front = np.array([[0, 1], [0.4, 0.4], [1, 0]])
    plain, stretched = (
        Scalarization.around(costs, 0 * costs, np.ones(2), NO_EQUALITIES, NONE, rng).reference
        for costs in (front, np.vstack([front, [4, -0.01]]))
    )
    assert stretched - plain == pytest.approx([0, 0.001])  # The front is only 0.01 taller.


@pytest.mark.parametrize(("gain", "std", "counts"), [(0.1, 0.1, False), (0.1, 0.01, True), (0.8, 0.5, True)])
def test_an_end_of_the_front_sets_the_reference_point_if_its_gain_is_sure_or_large(rng, gain, std, counts):
    costs = np.array([[0, 1], [0.4, 0.4], [1, 0], [2, -gain]])
    stds = np.outer([0, 0, 0, std], [1, 1])
    reference = Scalarization.around(costs, stds, np.ones(2), NO_EQUALITIES, NONE, rng).reference
    assert reference[0] == pytest.approx(2.2 if counts else 1.1)


def test_an_infeasible_design_has_no_utility_and_is_still_ranked(rng):
    scalarization = Scalarization.around(
        np.zeros((1, 1)), np.zeros((1, 1)), np.ones(2), np.array([False]), np.zeros(1), rng
    )
    figures = np.array([[0.5, 0.0], [0.0, -0.2], [0.0, -0.4]])
    assert scalarization.utility(figures)[0].tolist() == [0.5, 0, 0]
    assert (np.diff(scalarization.penalised(figures)[0]) < 0).all()


def test_the_integrated_variance_falls_as_conditioning_says(rng):
    factor = rng.normal(size=(6, 6))
    covariance = factor @ factor.T
    targets = rng.normal(size=(2, 3))
    variance = IntegratedVariance(
        Belief(np.zeros((1, 6)), covariance[None], np.full((1, 6), 0.1)), targets[None], []
    )

    def left(rows):
        known = covariance[np.ix_(rows, rows)] + 0.1 * np.eye(len(rows))
        after = covariance - covariance[:, rows] @ np.linalg.solve(known, covariance[rows])
        return np.trace(targets @ after[:3, :3] @ targets.T)

    rows = np.arange(6)[:, None]
    after = variance.given(np.array([4, 1]))
    assert variance.initial - variance.reductions(rows) == pytest.approx([left([row]) for row in range(6)])
    assert left([4, 1]) - after.reductions(rows) == pytest.approx([left([4, 1, row]) for row in range(6)])


@pytest.mark.parametrize(("correlation", "cost", "runs"), [(0.6, 0.3, 1), (0.6, 0.4, 0), (0.01, 1e-9, 0)])
def test_a_cheap_run_is_worth_its_squared_correlation(correlation, cost, runs):
    belief = Belief(np.zeros((1, 2)), np.array([[[1, correlation], [correlation, 1]]]), np.zeros((1, 2)))
    variance = IntegratedVariance(belief, np.ones((1, 1, 1)), [])
    offers = {0: Offer(np.array([1]), cost, 1)}
    assert worthwhile(variance, offers, Offer(np.array([0]), 1.0, 1), funds=10) == {0: runs}


def test_the_figures_of_a_linear_goal_have_the_models_moments(model, rng):
    goal = domain_of(model, minimize="2 * CD - CL", subject_to="CL >= 0.6").goal
    x = rng.random((5, 2))
    lift, drag = model.predict(x).T
    lift_std, drag_std = model.std(x).T
    assert goal.mean(x) == pytest.approx(np.c_[2 * drag - lift, lift - 0.6])
    assert goal.std(x) == pytest.approx(np.c_[np.hypot(2 * drag_std, lift_std), lift_std])
    draws = goal.draws(x, rng, noise=True)
    assert draws.std(axis=0) == pytest.approx(goal.std(x), rel=0.35)
    assert (abs(draws.mean(axis=0) - goal.mean(x)) < 0.3 * goal.std(x)).all()


def test_draws_of_a_ratio_do_not_plunge_at_its_pole(model, rng):
    """The denominator is 1, with a standard deviation of 1. So the exact ratio has no bound."""
    x = np.array([[0.5, 0.5]])
    denominator = f"(CD - {model.predict(x)[0, 1]}) / {model.std(x)[0, 1]} + 1"
    draws = domain_of(model, minimize=f"-1 / ({denominator})").goal.draws(x, rng, noise=True)
    assert np.median(draws) == pytest.approx(-0.8, abs=0.3)
    assert draws.min() > -2.001  # The tangent, at a denominator of 0.


def test_a_sweep_meets_its_equality_in_every_draw(model, rng):
    goal = domain_of(model, (True, False), minimize="CD", subject_to="CL == 0.6").goal
    designs = goal.trimmed(np.array([[0.9, 0.1], [0.0, 0.4]]))
    assert designs == pytest.approx(np.array([[0.5, 0.1], [0.2, 0.4]]), abs=0.02)
    assert goal.draws(designs, rng, noise=True)[..., 1] == pytest.approx(0, abs=1e-12)


def test_the_optimum_is_found_and_the_draws_best_designs_gather_round_it(model, rng):
    domain = domain_of(model, minimize="CD", subject_to="CL >= 0.6")
    pool = domain.pool(rng)
    local = Optima(domain, pool).local
    assert local[0] == pytest.approx([0.45, 0.15], abs=0.03)
    front = domain.goal.mean(local[:1])[:, :1]
    scalarization = Scalarization.around(front, 0 * front, np.ones(2), np.array([False]), np.zeros(1), rng)
    samples = Thompson(domain, scalarization, pool, local, 1.0, rng).samples
    assert np.median(samples.designs[samples.best], axis=0) == pytest.approx([0.45, 0.15], abs=0.05)
