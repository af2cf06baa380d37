"""Tests as engineers lay them out, and the slips that they make, on which a model can be sure and wrong."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import lofty

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
UNIT = dict.fromkeys("abc", (0, 1))
FLOW = {"alpha": (-2, 14), "beta": (-10, 10), "aileron": (-20, 20)}


def points(count, seed=0, bounds=UNIT):
    return qmc.scale(
        qmc.LatinHypercube(len(bounds), rng=seed).random(count), *np.transpose([*bounds.values()])
    )


def fit(cheap, expensive, x, bounds=UNIT, seed=0, **options):
    low = points(90, seed + 100, bounds)
    return lofty.fit((low, cheap(low)), (x, expensive(x)), bounds=bounds, seed=seed, **options)


def judge(model, truth, bounds=UNIT):
    """The true error as a share of the spread, the coverage, and the true error over the stated one."""
    x = points(400, 7, bounds)
    y, (lower, upper) = truth(x), model.interval(x)
    rmse = np.sqrt(np.mean((model.predict(x)[:, 0] - y) ** 2))
    stated = model.assess()[model.outputs[0]].rmse
    return rmse / y.std(), np.mean((lower[:, 0] <= y) & (y <= upper[:, 0])), rmse / stated


def bowl(x):
    return 0.01 + 0.012 * ((x - [0.45, 0.55, 0.5]) ** 2).sum(1)


def test_corners_leave_the_cheap_bowl_standing():
    model = fit(bowl, bowl, np.array([*product([0.0, 1.0], repeat=3)]))
    centre = np.full((1, 3), 0.5)
    assert model.predict(centre)[0, 0] == pytest.approx(bowl(centre)[0], rel=0.02)
    assert model.std(centre)[0, 0] > 20 * model.std([[0, 0, 0]])[0, 0]


def ripple(x):
    return np.cos(5 * x[:, 0]) * (1 + 0.3 * x[:, 2]) + np.sin(3.5 * x[:, 1])


@pytest.mark.parametrize(
    "x",
    [
        [*product([0, 0.5, 1], repeat=3)],
        [*product(np.linspace(0, 1, 9), [0, 1], [0.3])],
        [*product(np.linspace(0, 1, 60), [0, 0.5, 1], [0.5])],
    ],
    ids=["grid", "two polars", "three dense polars"],
)
def test_grids_and_polars_beat_the_cheap_level_and_cover(x):
    """Between just two polars, the mean may rescale the cheap level's bulge, as docs/limits.md says."""

    def truth(x):
        return 1.08 * ripple(x) + 0.1 * x[:, 1] ** 2 - 0.15

    error, coverage, off_by = judge(fit(ripple, truth, np.array(x, dtype=float)), truth)
    test = points(400, 7)
    beats = error < 0.5 * np.std(ripple(test) - truth(test)) / truth(test).std()
    assert coverage > 0.85 and off_by < 2
    if not beats and len({row[1] for row in x}) == 2:
        pytest.xfail("It does at about half of the seeds.")
    assert beats


def yaw(x):
    return 0.0016 * x[:, 1] * (1 - 0.01 * x[:, 0]) - 0.0001 * x[:, 2] * x[:, 1] ** 2 / 100


@pytest.mark.parametrize("scatter", [0, 1e-4])
def test_a_half_model_keeps_the_cheap_sideslip_with_doubt_and_a_note(scatter):
    def truth(x):
        return 0.8 * yaw(x) + scatter * np.random.default_rng(0).normal(size=len(x))

    model = fit(yaw, truth, points(12, 0, FLOW) * [1, 0, 1], FLOW)
    error, coverage, off_by = judge(model, truth, FLOW)
    assert error < 0.4 and coverage > 0.85 and off_by < 2
    assert "No expensive run varied beta" in str(model.assess())
    with pytest.warns(lofty.ExtrapolationWarning, match="beta, which no expensive run has varied"):
        model.predict([[4, 6, 0]])


def test_one_factor_at_a_time_allows_for_interactions():
    def cheap(x):
        return -0.001 * x[:, 1] + 0.0008 * x[:, 2]

    def truth(x):
        return -0.0012 * x[:, 1] * (1 + 0.03 * x[:, 0]) + 0.0006 * x[:, 2] * (1 - 0.025 * x[:, 0])

    x = np.vstack(
        [np.outer(np.linspace(*ends, 5), axis) for ends, axis in zip(FLOW.values(), np.eye(3), strict=True)]
    )
    _, coverage, off_by = judge(fit(cheap, truth, x, FLOW), truth, FLOW)
    assert coverage > 0.8 and off_by < 2


def wave(x, onset=0.85):
    return 8 * np.maximum(x[:, 0] + 0.2 * x[:, 1] - onset, 0) ** 2


def early_wave(x):
    return wave(x, 0.8)


@pytest.mark.parametrize("seed", range(3))
def test_zeros_short_of_an_onset_follow_the_cheap_rise_and_draw_the_sampler_there(seed):
    study, low, x = lofty.Study(UNIT, ["CD"], seed=seed), points(90, seed), points(9, seed) * [0.65, 1, 1]
    study.tell(low, early_wave(low), level="low")
    study.tell(x, wave(x))
    past = np.array([[0.97, 0.8, 0.5]])
    (lower, upper), expected = study.model.interval(past), study.model.predict(past)[0, 0]
    assert expected > 0.3 * wave(past)[0] and lower[0, 0] < wave(past)[0] < upper[0, 0]
    assert wave(study.ask(1))[0] > 0


@pytest.mark.parametrize("seed", range(4))
def test_a_target_is_not_met_by_runs_that_missed_the_onset(seed):
    def solver(function):
        return lambda point: {"CD": function(np.array([[*point.values()]]))[0]}

    study = lofty.Study(UNIT, ["CD"], seed=seed)
    study.run({"low": solver(early_wave), "high": solver(wave)}, {"low": 80, "high": 15}, target=0.05)
    assert len(study.model.data.levels[-1]) == 15 or judge(study.model, wave)[0] < 0.15


def lift(x):
    return 0.3 + 0.9 * x[:, 0] + 0.2 * np.sin(3 * x[:, 1]) + 0.1 * x[:, 2] * x[:, 0]


def cheap_lift(x):
    return 1.1 * lift(x) + 0.03 * x[:, 1]


@pytest.mark.parametrize("slip", [10, 0.1, -1, 1e4])
@pytest.mark.parametrize("seed", range(2))
def test_a_wild_expensive_run_is_discounted_and_named(slip, seed):
    def slipped(x):
        return lift(x) * np.where(np.arange(len(x)) == 4, slip, 1)

    x = points(15, seed)
    model = fit(cheap_lift, slipped, x, seed=seed)
    without = fit(cheap_lift, lift, np.delete(x, 4, axis=0), seed=seed)
    assert judge(model, lift)[0] < 2 * judge(without, lift)[0] + 0.005 and model.assess()["y"].error < 0.05
    assert len(model.notes) == 1 and f"a = {x[4, 0]:g}" in model.notes[0] and "wild" in str(model.assess())


@pytest.mark.parametrize("drop", [lambda a: 0.5 * (a > 0.92), lambda a: 6 * np.maximum(a - 0.88, 0)])
@pytest.mark.parametrize("seed", range(2))
def test_a_lone_run_past_a_stall_or_a_jump_is_believed(drop, seed):
    x = points(15, seed)
    x[x[:, 0].argmax(), 0], x[x[:, 0].argsort()[-2], 0] = 0.98, 0.87
    model, last = fit(cheap_lift, lambda x: lift(x) - drop(x[:, 0]), x, seed=seed), x[[x[:, 0].argmax()]]
    assert not model.notes
    assert model.predict(last)[0, 0] == pytest.approx(lift(last)[0] - drop(0.98), abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_a_wild_cheap_run_is_discounted(seed):
    def spiked(x):
        return np.where(np.arange(len(x)) == 11, 40, cheap_lift(x))

    assert judge(fit(spiked, lift, points(10, seed), seed=seed), lift)[0] < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_wild_cheap_run_in_a_corner_cannot_hide_by_bending_the_kernel(seed):
    low = points(90, seed)
    y = np.where(np.arange(90) == low.sum(1).argmin(), 4, cheap_lift(low))
    x = points(10, seed)
    model = lofty.fit((low, y), (x, lift(x)), bounds=UNIT, seed=seed)
    assert judge(model, lift)[0] < 0.02 and "wild" in model.notes[0]


def even(x):
    return np.sin(x[:, 0] / 4) + 0.3 * np.cos(x[:, 1] / 3.5) * (1 + x[:, 2] / 40)


@pytest.mark.parametrize("twin", [lambda x: x * [1, -1, 1], lambda x: x + 0.01], ids=["mirrored", "repeated"])
def test_twins_are_held_out_together(twin):
    x = points(9, 0, FLOW)
    twins = np.vstack([x, twin(x)])
    once = lofty.fit((x, even(x)), bounds=FLOW)
    twice = [lofty.fit((twins, even(twins)), bounds=FLOW, seed=seed) for seed in range(6)]
    assert twice[0].assess()["y"].cross_validated > 0.5 * once.assess()["y"].cross_validated
    assert np.median([judge(model, even, FLOW)[2] for model in twice]) < 2


@pytest.mark.parametrize("most_beta", [10, 16], ids=["centred", "off centre"])
def test_intervals_hold_on_a_table_filled_in_by_an_undeclared_symmetry(most_beta):
    def force(x):
        size = abs(x[:, 1])
        return np.sin(x[:, 0] / 4 + size / 5) * np.tanh(size / 3)

    def coverage(seed):
        half = points(8, seed, {"alpha": (-2, 14), "beta": (0, 10)})
        x = np.vstack([half, half * [1, -1]])
        model = lofty.fit((x, force(x)), bounds={"alpha": (-2, 14), "beta": (-10, most_beta)}, seed=seed)
        return judge(model, force, {"alpha": (-2, 14), "beta": (-10, 10)})[1]

    assert np.mean([*map(coverage, range(8))]) > 0.65  # It is under 0.3 if the images count.


def test_a_slip_that_was_copied_to_its_mirror_image_is_found_in_both():
    def truth(x):
        return 1 + (2 * x[:, 0] - 1) ** 2 + np.sin(2 * x[:, 1])

    x, box = np.array([*product(np.linspace(0, 1, 5), repeat=2)]), dict.fromkeys("ab", (0, 1))
    slips = np.where((abs(x[:, 0] - 0.5) == 0.25) & (x[:, 1] == 0.5), 10, 1)
    model = lofty.fit((x, slips * truth(x)), bounds=box)
    assert judge(model, truth, box)[0] < 0.1 and sum("wild" in note for note in model.notes) == 2


def test_a_cluster_of_cheap_runs_does_no_harm():
    def cheap(x):
        return ripple(x) + 0.3 * abs(x[:, 0] - 0.6)

    def error(low):
        x = points(12, 5)
        model = lofty.fit((low, cheap(low)), (x, 1.1 * cheap(x)), bounds=UNIT)
        return judge(model, lambda x: 1.1 * cheap(x))[0]

    ratios = [
        error(np.vstack([points(100, seed), 0.15 * points(1000, seed + 1)])) / error(points(100, seed))
        for seed in range(3)
    ]
    assert np.exp(np.log(ratios).mean()) < 1.2


def test_an_output_and_its_negative_get_the_same_model():
    def decades(x):
        return np.exp(7 * x[:, 0] + x[:, 1])

    plus, minus = (
        fit(lambda x, s=s: s * decades(x) ** 0.95, lambda x, s=s: s * decades(x), points(12)) for s in (1, -1)
    )
    np.testing.assert_allclose(plus.predict(points(50)), -minus.predict(points(50)), rtol=1e-9)
    np.testing.assert_allclose(plus.interval(points(50))[0], -minus.interval(points(50))[1], rtol=1e-9)


@pytest.mark.parametrize("method", ["auto", "hk"])
def test_the_order_of_the_columns_changes_nothing(method):
    tables = [
        pd.DataFrame(x, columns=list("abc")).assign(y=f(x))
        for x, f in ((points(50), ripple), (points(9), lift))
    ]
    test = pd.DataFrame(points(20, 3), columns=list("abc"))
    first, second = (
        lofty.fit(*(table[list(order)] for table in tables), outputs=["y"], method=method)
        for order in ("abcy", "ycab")
    )
    np.testing.assert_allclose(first.interval(test), second.interval(test), rtol=1e-9)


def test_no_verdict_when_both_errors_are_negligible():
    def plane(x):
        return x @ [1, 0.5, 0.2]

    model = fit(lambda x: plane(x) + 1e-4 * np.sin(9 * x[:, 0]), plane, points(15))
    assert model.assess()["y"].verdict == "makes no difference"


@pytest.mark.parametrize("seed", range(4))
def test_a_large_batch_after_a_few_runs_is_spread_out(seed):
    study, x = lofty.Study({"a": (0, 1)}, ["y"], levels=["high"], seed=seed), np.array([0.1, 0.45, 0.9])
    study.tell(x, np.sin(5 * x))
    assert np.diff(np.sort(np.r_[x, study.ask(12)[:, 0]])).min() > 0.02


def test_a_point_far_from_every_expensive_run_gets_a_warning():
    model = fit(cheap_lift, lift, 0.25 * points(12))
    with pytest.warns(lofty.ExtrapolationWarning, match="far from every expensive run"):
        model.predict([[0.9, 0.9, 0.9]])


def test_drag_intervals_are_tight_in_attached_flow_and_wide_past_the_stall(shipped):
    model = shipped("stall").only(["CD"])
    test = lofty.read(Path(__file__).parents[2] / "examples/stall/test.csv")
    attached, stalled = test.query("0 <= alpha <= 6"), test.query("alpha >= 16")
    (lower, upper), y = (ends["CD"] for ends in model.interval(attached)), attached["CD"]
    width, rmse = (upper - lower).mean(), np.sqrt(np.mean((model.predict(attached)["CD"] - y) ** 2))
    assert width < 6 * rmse and ((lower <= y) & (y <= upper)).mean() >= 0.9
    assert model.std(stalled)["CD"].mean() > 10 * model.std(attached)["CD"].mean()


@pytest.mark.parametrize("method", ["auto", "hk"])
def test_an_odd_output_is_held_out_with_its_own_sign(method):
    beta = np.linspace(-9, 10, 12)
    runs = pd.DataFrame({"beta": beta, "Cn": np.sin(0.1 * beta)})
    model = lofty.fit(runs, outputs=["Cn"], symmetry={"inputs": ["beta"], "odd": ["Cn"]}, method=method)
    mean, lower, upper = model.held_out()
    np.testing.assert_allclose(mean, model.data.levels[-1].y, atol=0.05)
    assert (lower <= mean).all() and (mean <= upper).all()
