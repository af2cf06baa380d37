"""Campaigns and meshes that are not as the manual's examples are, and other runs that could mislead."""

import numpy as np
import pandas as pd
import pytest

import lofty

BOUNDS = {"a": (0, 1), "b": (0, 1)}
SIZES = {"coarse": 4, "medium": 2, "fine": 1}

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")


def low(a, b):
    return 1 + a + 0.5 * b**2


def high(a, b):
    return 0.9 * low(a, b) + 0.2 * np.sin(4 * a)


def runs(solver, count, seed, shift=0.0):
    table = pd.DataFrame(np.random.default_rng(seed).random((count, 2)), columns=list(BOUNDS))
    return table.assign(y=solver(table["a"], table["b"]) + shift)


def fit(*levels, **settings):
    return lofty.fit(*levels, **{"bounds": BOUNDS, "outputs": ["y"], **settings})


def scores(model, test):
    """The RMS error, the mean half-width and the coverage."""
    mean, lower, upper = (part["y"] for part in model.predict_with_interval(test))
    error = np.sqrt(np.mean((mean - test["y"]) ** 2))
    return error, (upper - lower).mean() / 2, test["y"].between(lower, upper).mean()


def on_meshes(*counts):
    parts = zip(counts, SIZES.values(), strict=False)
    return pd.concat([runs(high, count, h, 0.01 * h**2).assign(h=h) for count, h in parts], ignore_index=True)


def mesh_study(*counts):
    study = lofty.Study(BOUNDS, ["y"], levels=list(SIZES), mesh=SIZES)
    for count, (level, h) in zip(counts, SIZES.items(), strict=False):
        study.tell(runs(high, count, h, 0.01 * h**2), level=level)
    return study


TEST = runs(high, 200, 99)
NONE = TEST[:0]


def test_more_derivatives_than_are_conditioned_on_exactly(monkeypatch):
    monkeypatch.setattr("lofty.discrepancy.inference.MOST_ROWS", 100)  # For speed.
    table = runs(lambda a, b: np.sin(a + 2 * b), 520, 0)
    slope = np.cos(table["a"] + 2 * table["b"])
    model = fit(table.assign(dy_da=slope, dy_db=2 * slope))
    assert scores(model, runs(lambda a, b: np.sin(a + 2 * b), 200, 1))[0] < 1e-3


@pytest.mark.parametrize("both", [True, False])
def test_a_correction_goes_to_the_cheap_level_that_it_was_made_for(both, tmp_path):
    def other(a, b):
        return 3 * low(a, b) - b

    earlier = [
        (runs(other, 40, at), runs(low, 30, at + 5), runs(high, 20, at + 9, 0.02 * at)) for at in range(3)
    ]
    if both:
        model = fit(runs(other, 30, 30), runs(low, 40, 31), NONE, earlier=earlier)
    else:
        model = fit(runs(other, 40, 30), runs(low, 30, 31), NONE, earlier=[one[1:] for one in earlier])
    error, half, coverage = scores(model, TEST)
    assert error < 0.05
    assert half < 0.15
    assert coverage > 0.9
    model.save(tmp_path / "model.npz")
    assert scores(lofty.load(tmp_path / "model.npz"), TEST) == pytest.approx(scores(model, TEST))


@pytest.mark.parametrize("count", [1, 3])
def test_the_interval_allows_for_another_cheap_solver(count):
    earlier = [(runs(low, 30, at), runs(high, 20, at + 9, 0.02 * at)) for at in range(count)]
    model = fit(runs(lambda a, b: 1.5 * low(a, b), 30, 7), NONE, earlier=earlier)
    assert scores(model, TEST)[2] > 0.9


def test_other_wings_keep_a_narrow_interval_if_their_cheap_levels_told_them_apart():
    earlier = [(runs(low, 30, at, at / 3), runs(high, 20, at + 9, 0.9 * at / 3)) for at in (1, 2, 3)]
    _, half, coverage = scores(fit(runs(low, 30, 7), NONE, earlier=earlier), TEST)
    assert half < 0.15  # The campaigns' mean is 0.6 away.
    assert coverage > 0.9


def test_campaigns_without_a_cheap_level_count_before_the_first_run():
    earlier = [
        (runs(low, 30, 0), runs(low, 20, 1, 0.02)),
        *(runs(high, 20, at, 0.003 * at) for at in (2, 3, 4)),
    ]
    model = fit(runs(low, 30, 7), NONE, earlier=earlier)
    assert scores(model, TEST)[2] > 0.9
    assert list(model.assess()["y"].campaigns.values()) == pytest.approx([0.25] * 4)


def test_counts_of_cells_are_not_taken_for_sizes():
    table = on_meshes(8, 6, 4)
    with pytest.raises(lofty.DataError, match=r"from 400 up.*--dimensions"):
        fit(table.assign(h=6400 / table["h"] ** 2), mesh="h")


def test_a_choice_that_nobody_ran_gets_a_note():
    table = runs(high, 8, 0).assign(tip=["plain", "fence"] * 4)
    bounds = {**BOUNDS, "tip": {"choices": ["plain", "winglet", "fence"]}}
    note = "No run has tip = winglet, so predictions there are guesses."
    assert note in fit(table, bounds=bounds).notes
    assert note not in fit(runs(low, 8, 1).assign(tip="winglet"), table, bounds=bounds).notes


def test_a_level_of_a_study_on_meshes_is_that_mesh():
    model = mesh_study(20, 10, 6).model
    for index, h in enumerate(SIZES.values()):
        assert scores(model.level(index), runs(high, 50, 5, 0.01 * h**2))[0] < 0.005
    for index in (-5, 3, 7, 0.5, "fine"):
        with pytest.raises(lofty.DataError, match="numbered 0 to 2"):
            model.level(index)
    with pytest.raises(lofty.DataError, match="between 0 and 1"):
        model.interval(TEST, level="0.9")


def test_a_campaign_brings_its_finest_mesh_that_has_enough_runs():
    for earlier in (fit(on_meshes(20, 9, 2), mesh="h"), mesh_study(20, 9)):
        data = fit(TEST[:3], earlier=[earlier]).data
        assert len(data.earlier[0].levels[-1]) == 9
        assert any("The 9 at" in note for note in data.notes)


def test_a_campaign_that_goes_unused_gets_a_note():
    notes = fit(TEST[:4], earlier={"one": runs(high, 1, 0), "good": runs(high, 9, 1)}).notes
    assert [note[:40] for note in notes if "campaign" in note] == ["The earlier campaign one is not used for"]


def test_the_new_runs_are_no_earlier_campaign(tmp_path):
    TEST[:8].to_csv(file := tmp_path / "runs.csv", index=False)
    for own in (file, TEST[:8][::-1], TEST[:5], TEST[:20]):
        with pytest.raises(lofty.DataError, match="count twice"):
            fit(file, earlier=[own])
    assert fit(file, earlier=[TEST[:8].assign(y=TEST["y"] + 0.01)]).data.earlier


def test_a_constant_cheap_level_gives_equal_results_no_scale():
    model = fit(runs(low, 20, 0).assign(y=0.0), TEST[:4].assign(y=0.0))
    assert np.isnan(model.errors()["y"])
    assert any("Every result of y is 0" in note for note in model.notes)


def test_a_scatter_that_is_not_known_is_not_zero():
    table = runs(high, 30, 0, 0.05 * np.random.default_rng(1).normal(size=30))
    model = fit(table.assign(y_std=np.where(table["a"] < 0.5, np.nan, 0.05)))
    assert (model.std(TEST) ** 2 - model.std(TEST, noise=False) ** 2)["y"].min() > 0.045**2


@pytest.mark.parametrize("counts", [(8,), (8, 5)])
def test_fewer_than_three_meshes_show_no_order(counts):
    found = fit(on_meshes(*counts), mesh="h").assess()
    assert np.isnan(found["y"].order)
    assert "at an order of" not in str(found)


def test_failed_runs_do_not_decide_a_campaigns_mesh():
    earlier = pd.concat([runs(high, 4, 7).assign(h=1.0), runs(high, 12, 8).assign(h=2.0, y=np.nan)])
    model = fit(on_meshes(8, 5), mesh="h", earlier=[earlier])
    assert len(model.data.earlier[0].levels[-1]) == 4
