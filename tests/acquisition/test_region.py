from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import lofty
from lofty.acquisition.base import Request
from lofty.acquisition.designs import draw, latin_hypercube
from lofty.space.region import Region
from lofty.space.space import Space

FRACTIONS = {f"f{at}": (0, 1) for at in range(10)}
TOTAL = " + ".join(FRACTIONS)


def region(bounds, *constraints, **more):
    return Region(Space.from_bounds(bounds, constraints), np.zeros(len(bounds), dtype=bool), **more)


def drawn(where, count):
    return where.settable(draw(count, len(where.space), where, np.random.default_rng(0)))


def design(where, count):
    nothing = np.empty((0, len(where.space)))
    given = {"count": count, "done": nothing, "pending": nothing, "allows": where, "swept": where.swept}
    rest = dict.fromkeys(["candidates", "model", "options"]) | {"budget": count, "initial": 2, "seed": 0}
    return where.settable(latin_hypercube(Request(**given, **rest)))


@pytest.mark.parametrize(("sign", "others"), [("<=", 10), ("==", 9)])
def test_points_in_a_simplex_are_uniform(sign, others):
    x = drawn(region(FRACTIONS, f"{TOTAL} {sign} 1"), 1000)
    assert x.min() >= 0 and x.sum(axis=1).max() < 1 + 1e-12
    assert sign == "<=" or x.sum(axis=1).min() > 1 - 1e-12
    # Each fraction of a uniform point in a simplex has a beta distribution.
    assert max(stats.kstest(column, stats.beta(1, others).cdf).statistic for column in x.T) < 0.07


def test_a_design_in_a_simplex_is_better_spread_than_random_points():
    where = region(FRACTIONS, f"{TOTAL} <= 1")
    x, chance = design(where, 30), drawn(where, 600).reshape(20, 30, 10)
    assert pdist(x).min() > max(pdist(points).min() for points in chance)
    assert abs(x.mean(axis=0) - 1 / 11).max() < 0.015


def test_a_thin_curved_band_is_filled_along_its_length():
    x = drawn(region({"a": (0, 1), "b": (0, 1)}, "0.8 <= a**2 + b**2 <= 0.805"), 500)
    assert stats.kstest(np.arctan2(*x.T), stats.uniform(0, np.pi / 2).cdf).statistic < 0.15


@pytest.mark.parametrize("last", [(0, 1), {"bounds": (0, 1), "step": 0.05}, (0.01, 1, "log")])
def test_an_equality_holds_with_steps_and_log_scales(last):
    bounds = {name: {"bounds": (0, 1), "step": 0.05} for name in "abcd"} | {"e": last}
    x = design(region(bounds, "a + b + c + d + e == 1", held={0: 0.1}), 20)
    np.testing.assert_allclose(x.sum(axis=1), 1, atol=1e-12)
    assert np.isin(x[:, 1:4], np.arange(21) / 20).all() and (x[:, 0] == 0.1).all()
    assert len(np.unique(x.round(9), axis=0)) == 20


def test_every_stop_gets_the_same_share_of_a_design():
    x = design(region({"n": {"values": [2, 3, 9]}, "foil": {"choices": ["A", "B"]}, "t": (0, 1)}), 12)
    assert [np.unique(column, return_counts=True)[1].tolist() for column in x.T[:2]] == [[4] * 3, [6] * 2]


def test_under_a_symmetry_runs_keep_to_one_half_and_to_what_has_no_image():
    where = region({"beta": (-10, 5), "rudder": (-1, 1)}, signs=np.array([-1.0, -1.0]))
    beta = design(where, 30)[:, 0]
    assert not ((beta > -5) & (beta < 0)).any() and (beta < -5).sum() > 10 < (beta > 0).sum()
    steps = region({"a": {"values": [-1, 0, 1]}, "b": {"values": [-1, 0, 1]}})
    assert (len(steps.listing()), len(replace(steps, signs=where.signs).listing())) == (9, 5)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (["a + b == 3"], "no room"),
        (["a + b == 1", "a + b == 0.5"], "no room"),
        (["a + b <= 0.01", "a >= 0.5"], "no room"),
        (["a * b == 0.1"], "not linear"),
        (["foil <= 1"], "is a choice"),
    ],
)
def test_constraints_that_cannot_be_kept_are_named(constraints, message):
    with pytest.raises(lofty.DataError, match=message):
        drawn(region({"a": (0, 1), "b": (0, 1), "foil": {"choices": ["A", "B"]}}, *constraints), 1)
