"""What `auto` makes of typical pairs of solvers."""

import numpy as np
import pytest

import lofty

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")


def cheap(x):
    return np.sin(6 * x[:, 0]) + x[:, 0] * x[:, 1]


def rmse(model, truth, inputs=2):
    x = np.random.default_rng(9).random((300, inputs))
    return np.sqrt(np.mean((model.predict(x)[:, 0] - truth(x)) ** 2))


@pytest.mark.parametrize(
    "truth",
    [
        lambda x: 1e4 * cheap(x) + 50,
        lambda x: 0.6 * cheap(x) + 2 * x[:, 1] - x[:, 0],
        lambda x: cheap(x) * (1 + 0.3 * x[:, 1]),
        lambda x: cheap(x + np.array([0.02, 0])),
    ],
    ids=["units", "tilt", "varying scale", "shift"],
)
def test_a_simple_difference_is_found_from_a_few_runs(truth):
    rng = np.random.default_rng(0)
    low, high = rng.random((80, 2)), rng.random((10, 2))
    model = lofty.fit((low, cheap(low)), (high, truth(high)))
    assert rmse(model, truth) < 0.01 * truth(low).std()


@pytest.mark.xfail(reason="Such a cheap level leaves about 1.6 times the error of none.")
def test_kinks_that_only_the_cheap_level_has_are_not_carried_over():
    def smooth(x):
        return x @ np.linspace(1, 0.3, 5) + 0.1 * np.sin(x @ np.linspace(0.2, 1, 5))

    def kinked(x):
        return smooth(x) + 0.3 * abs(np.sin(4 * x[:, 0] + 3 * x[:, 2]))

    ratios = []
    for rng in map(np.random.default_rng, range(6)):
        low = rng.random((100, 5))
        high = low[:15], smooth(low[:15])
        ratios.append(rmse(lofty.fit((low, kinked(low)), high), smooth, 5) / rmse(lofty.fit(high), smooth, 5))
    assert np.median(ratios) < 1.1


def test_the_cheap_shape_is_used_when_its_trend_is_far_off():
    def ripple(x):
        return np.sin(7 * x[:, 0] * x[:, 1])

    rng = np.random.default_rng(0)
    low, high = rng.random((80, 2)), rng.random((12, 2))
    model = lofty.fit((low, 0.3 * ripple(low) + 20 * low[:, 0] ** 2), (high, ripple(high)))
    assert rmse(model, ripple) < 0.2 * rmse(lofty.fit((high, ripple(high))), ripple)


@pytest.mark.parametrize("seed", range(3))
def test_inputs_that_move_together_do_not_hide_a_good_cheap_level(seed):
    free = np.random.default_rng(seed).random((280, 2))
    x, y = np.column_stack([free, free[:, 0] ** 2, free.mean(1)]), cheap(free) + np.sin(5 * free[:, 1])
    truth = 1.2 * y + 0.3 * free[:, 0]
    model = lofty.fit((x[:70], y[:70]), (x[70:80], truth[70:80]))
    assert (model.predict(x[80:])[:, 0] - truth[80:]).std() < 0.01 * truth.std()


def test_a_middle_level_adds_what_the_lowest_lacks():
    def middle(x):
        return cheap(x) + 0.5 * np.sin(7 * x[:, 1])

    rng = np.random.default_rng(0)
    low, mid, high = (
        (x, f(x))
        for x, f in zip(map(rng.random, [(80, 2), (30, 2), (6, 2)]), (cheap, middle, middle), strict=True)
    )
    assert rmse(lofty.fit(low, mid, high), middle) < 0.2 * rmse(lofty.fit(low, high), middle)


@pytest.mark.parametrize("runs", [2, 3, 4, 8, 30])
def test_intervals_cover_on_random_pairs(runs):
    covered, widths = [], []
    for rng in map(np.random.default_rng, range(12)):
        waves, phases, sizes = (
            rng.normal(0, [[3], [1.5]], (3, 2, 6)),
            rng.uniform(0, 6, (2, 6)),
            [[1], [0.25]],
        )
        x = rng.random((60 + runs + 100, 3))
        main, gap = (np.cos(np.tensordot(x, waves, 1) + phases) * sizes).sum(2).T
        y = main + gap + rng.normal(0, 0.02, len(x))
        model = lofty.fit((x[:60], main[:60]), (x[60:-100], y[60:-100]))
        mean, lower, upper = model.predict_with_interval(x[-100:])
        widths.append(np.mean(upper - lower) / (3.92 * np.sqrt(np.mean((mean[:, 0] - y[-100:]) ** 2))))
        covered.append(np.mean((lower[:, 0] <= y[-100:]) & (y[-100:] <= upper[:, 0])))
    assert np.mean(covered) > 0.85
    assert np.exp(np.mean(np.log(widths))) < 1.3 + 6 / runs  # A few runs leave the prior, which is wide.
    assert np.mean(covered) < 0.999 or runs <= 4
