from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import lofty
from lofty.acquisition.base import Request
from lofty.acquisition.designs import draw, latin_hypercube
from lofty.acquisition.integrated_variance import IntegratedVariance
from lofty.gp.belief import Belief

NONE = np.empty((0, 2))


def anywhere(x):
    return np.ones(len(x), dtype=bool)


def request(count, **changes):
    return replace(
        Request(count, NONE, NONE, None, anywhere, np.zeros(2, bool), 10, 5, None, None, 0), **changes
    )


@pytest.mark.parametrize("seed", range(4))
def test_batches_add_up_to_one_latin_hypercube_and_then_keep_their_distance(seed):
    done = NONE
    for count in (5, 2, 3):
        done = np.vstack([done, latin_hypercube(request(count, done=done, seed=seed))])
    assert (np.arange(10) == np.sort((10 * done).astype(int), axis=0).T).all()
    assert cdist(latin_hypercube(request(3, done=done, seed=seed)), done).min() > 0.15


def test_no_room_is_an_error():
    with pytest.raises(lofty.DataError, match="no room"):
        draw(3, 2, lambda x: x[:, 0] > 2, np.random.default_rng(0))


@pytest.mark.parametrize("steps", [1, 3])
def test_a_runs_gain_is_the_variance_that_conditioning_on_it_removes(steps):
    rng = np.random.default_rng(0)
    root, noises = rng.normal(size=(2, 12, 12)), rng.random((2, 12))
    covariances = root @ root.mT
    variance = IntegratedVariance(Belief(0 * noises, covariances, noises), np.eye(12)[None])
    for run, gain in enumerate(variance.reductions(np.arange(12).reshape(-1, steps))):
        seen = np.arange(12) // steps == run
        left = np.linalg.inv(np.linalg.inv(covariances) + np.eye(12) * (seen / noises)[:, None])
        assert gain == pytest.approx((covariances - left).trace(axis1=1, axis2=2).sum())


@pytest.mark.parametrize("seed", range(3))
def test_autos_first_runs_reach_both_ends_and_leave_no_wide_gap(seed):
    x = np.sort(lofty.Study({"a": (0, 1)}, ["y"], levels=["high"], seed=seed).ask(8)[:, 0])
    assert max(x[0], 1 - x[-1]) < 0.06
    assert np.diff(x).max() < 1.6 * np.diff(x).min()


def test_auto_spreads_a_batch_and_keeps_clear_of_pending_points():
    study = lofty.Study({"a": (0, 1), "b": (0, 1)}, ["y"], levels=["high"])
    x = study.ask(6)
    study.tell(x, np.sin(5 * x[:, 0]) * np.cos(4 * x[:, 1]))
    assert pdist(np.vstack([x, study.ask(3), study.ask(3)])).min() > 0.05


def test_auto_goes_where_there_are_no_runs():
    study = lofty.Study({"a": (0, 1)}, ["y"], levels=["high"])
    x = np.linspace(0, 0.5, 8)[:, None]
    study.tell(x, np.sin(9 * x))
    assert (study.ask(2) > 0.6).all()
