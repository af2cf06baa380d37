from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import cdist, pdist

from lofty import CriterionWeights, NetworkOptions
from lofty.acquisition.base import Request
from lofty.networks.criterion import ScoredPool, divergence, diversity, dropout_moments, normalised
from lofty.networks.criterion_samplers import best_of_pool, expected_improvement, gpr_assisted

PEAK = np.array([0.3, 0.7])
samplers = pytest.mark.parametrize("sampler", [best_of_pool, gpr_assisted])


@dataclass
class Uncertain:
    """Predicts the first input, give or take a spread that is greatest at PEAK."""

    criterion: CriterionWeights

    def spread(self, x):
        return np.exp(-4 * ((x - PEAK) ** 2).sum(axis=1, keepdims=True))

    def dropout_samples(self, x, passes, rng):
        return x[:, :1] + np.resize([1, -1], passes)[:, None, None] * self.spread(x)


def request(count=1, weights=(1 / 3, 1 / 3, 1 / 3), pool=None, **changes):
    usual = {
        "done": np.array([[0.1, 0.1], [0.9, 0.2]]),
        "pending": np.empty((0, 2)),
        "candidates": None,
        "allows": lambda x: np.ones(len(x), dtype=bool),
        "swept": np.zeros(2, dtype=bool),
        "budget": 2,
        "initial": 2,
        "model": lambda: Uncertain(CriterionWeights(*weights)),
        "options": NetworkOptions(pool=pool),
        "seed": 0,
    }
    return Request(count=count, **(usual | changes))


@pytest.mark.parametrize("passes", [30, 100_000])
def test_uncertainty_is_the_spread_of_the_passes(passes):
    x, model = np.random.default_rng(0).random((40, 2)), Uncertain(CriterionWeights())
    mean, spread = dropout_moments(model, x, passes, 0)
    np.testing.assert_allclose(mean, x[:, :1])
    np.testing.assert_allclose(spread, model.spread(x))


def test_diversity_is_the_distance_to_the_nearest_run():
    assert diversity(np.array([[3.0, 4], [9, 1]]), np.array([[0.0, 0], [9, 0]])).tolist() == [5, 1]


def test_divergence_matches_the_integral():
    def integral(p, q):
        return integrate.quad(lambda y: p.pdf(y) * (p.logpdf(y) - q.logpdf(y)), -20, 20)[0]

    each = integral(stats.norm(1, 0.5), stats.norm(0, 2)), integral(stats.norm(-1, 1.5), stats.norm(2, 1))
    found = divergence(np.array([[1, -1]]), np.array([[0.5, 1.5]]), np.array([0, 2]), np.array([2, 1]))
    assert found == pytest.approx([np.mean(each)])


def test_the_reference_is_the_mixture_of_the_predictions_at_the_runs():
    model, done = Uncertain(CriterionWeights()), request().done
    pool = ScoredPool.of(model, PEAK[None], done, np.zeros(2, dtype=bool), 30, 0)
    reference = model.dropout_samples(done, 30, None).std()
    assert pool.divergence == pytest.approx([np.log(reference) + (1 + 0.2**2) / (2 * reference**2) - 0.5])


def test_normalising_spans_the_pool_and_survives_a_flat_one():
    assert normalised(np.array([2.0, 3, 8]), np.array([2.0, 6])).tolist() == [0, 0.25, 1.5]
    assert normalised(np.ones(2), np.ones(2)).tolist() == [0, 0]


def test_the_score_by_hand():
    pool = ScoredPool(np.array([[0.2], [0.9], [1.0]]), np.array([3.0, 2, 1]), np.array([9.0, 5, 6]))
    weights = CriterionWeights(0.3, 0.5, 0.2)
    assert pool.network_terms(weights) == pytest.approx([0.2, 0.15, 0.35])
    # The scores are 0.7, 0.2125 and 0.35; then, with 0.9 taken, 0.2 for the first and 0.6 for the last.
    assert pool.best(2, np.zeros((1, 1)), np.array([True]), weights) == [1, 0]


def test_expected_improvement_matches_the_integral():
    expected = stats.norm(0.4, 0.3).expect(lambda y: 0.2 - y, ub=0.2)
    assert expected_improvement(np.array([0.4]), np.array([0.3]), 0.2) == pytest.approx([expected])


def test_the_process_finds_the_best_score_between_the_pool_points():
    def miss(sampler):
        picks = [sampler(request(weights=(1, 0, 0), pool=20, seed=seed))[0] for seed in range(5)]
        return np.median(cdist(picks, [PEAK]))

    assert miss(gpr_assisted) < min(0.03, miss(best_of_pool) / 2)


def test_given_candidates_the_process_looks_past_the_twenty_that_are_scored():
    candidates = np.random.default_rng(1).random((1000, 2))
    pick = gpr_assisted(request(weights=(1, 0, 0), candidates=candidates))
    assert (cdist(candidates, [PEAK]) < cdist(pick, [PEAK])).sum() < 5


@samplers
def test_a_batch_is_spread_out_allowed_and_away_from_pending_runs(sampler):
    asked = request(4, (0.3, 0.6, 0.1), pending=PEAK[None], allows=lambda x: x.sum(axis=1) < 1.3)
    picks = sampler(asked)
    assert picks.shape == (4, 2)
    assert asked.allows(picks).all()
    assert ((picks >= 0) & (picks <= 1)).all()
    assert pdist(np.vstack([picks, asked.pending])).min() > 0.1
    np.testing.assert_array_equal(picks, sampler(asked))


@samplers
@pytest.mark.parametrize("weights", [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_picks_are_distinct_whatever_the_weights(sampler, weights):
    assert pdist(sampler(request(3, weights))).min() > 0
    candidates = np.random.default_rng(0).random((25, 2))
    picks = sampler(request(25, weights, candidates=candidates))
    np.testing.assert_array_equal(np.unique(picks, axis=0), np.unique(candidates, axis=0))


@samplers
def test_swept_inputs_add_no_diversity(sampler):
    pick = sampler(request(weights=(0, 1, 0), swept=np.array([False, True])))
    assert pick[0, 0] == pytest.approx(0.5, abs=0.02)


@samplers
def test_the_first_batch_is_a_latin_hypercube_and_needs_no_model(sampler):
    picks = sampler(request(5, done=np.empty((0, 2)), initial=5, model=None))
    assert (np.arange(5) == np.sort((5 * picks).astype(int), axis=0).T).all()
