import io
import json
import pickle
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.aero.cases import get_case
from lofty.surrogate import archive
from lofty.surrogate.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
FIXTURES = Path(__file__).with_name("fixtures")
RNG = np.random.default_rng(0)
LOW, HIGH, TEST = RNG.random((40, 2)), RNG.random((10, 2)), RNG.random((30, 2))


def response(x, bias=0.0):
    return np.column_stack([np.sin(4 * x[:, 0]) + x[:, 1] + bias * x[:, 0] ** 2, np.exp(x @ [1, 1 + bias])])


def fit(method="auto"):
    return lofty.fit((LOW, response(LOW, 0.3)), (HIGH, response(HIGH)), outputs=["CL", "CD"], method=method)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit().save(path := tmp_path_factory.mktemp("model") / "model.npz")
    return path


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_answers_the_same(method, tmp_path):
    model = fit(method)
    model.save(tmp_path / "model")
    loaded = lofty.load(tmp_path / "model")
    for name in ("predict", "std", "interval", "gradient"):
        np.testing.assert_allclose(
            getattr(loaded, name)(TEST), getattr(model, name)(TEST), rtol=1e-7, atol=1e-9
        )


def opened_from_format_1(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = lofty.load(FIXTURES / f"{name}.npz")
    assert [len(runs) for runs in model.data.levels] == [20, 6] and model.method == name
    return model, [str(warning.message) for warning in caught], expected["x"], np.array(expected[name])


def test_a_network_of_format_1_keeps_its_fit():
    model, warned, x, expected = opened_from_format_1("atl-kriging")
    np.testing.assert_allclose([model.predict(x), *model.interval(x)], expected, rtol=1e-4)
    assert not warned and model.options == lofty.NetworkOptions()


@pytest.mark.parametrize("name", ["auto", "hk"])
def test_a_process_of_format_1_is_fitted_again_within_its_old_intervals(name):
    model, warned, x, (_, lower, upper) = opened_from_format_1(name)
    assert len(warned) == 1 and "fitted again" in warned[0]
    assert (lower < model.predict(x)).all() and (model.predict(x) < upper).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace('"version": 1', '"version": 0'),
        lambda text: text.replace('"Units"', '"Path"'),
        lambda text: text.replace('"mean_weights"', '"renamed"'),
    ],
)
def test_a_stale_fit_is_made_again_from_the_runs(saved, change, tmp_path):
    (path := tmp_path / "stale.npz").write_bytes(rewritten(saved, change))
    with pytest.warns(lofty.DataWarning, match="fitted again") as warned:
        model = lofty.load(path)
    assert len(warned) == 1
    np.testing.assert_allclose(model.predict(TEST), lofty.load(saved).predict(TEST), rtol=1e-9)


def test_a_changed_constant_cannot_move_a_stored_model_in_silence(saved, monkeypatch):
    monkeypatch.setattr("lofty.discrepancy.kernel.MOST_ENVELOPE", 0.1)
    with pytest.warns(lofty.DataWarning, match="fitted again"):
        lofty.load(saved)


def test_loading_and_predicting_need_no_heavy_library(saved):
    code = (
        f"import sys, lofty; lofty.load({str(saved)!r}).interval([[0.5, 0.5]]);"
        "print([name for name in ('jax', 'pandas', 'matplotlib', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def rewritten(path, change):
    """The bytes of a model file whose JSON went through `change`."""
    arrays = dict(np.load(path))
    arrays["layout"] = np.frombuffer(change(arrays["layout"].tobytes().decode()).encode(), np.uint8)
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def foreign_archive(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: b"",
        lambda path: path.read_bytes()[:5000],
        lambda path: b"alpha,CL\n1,2\n",
        lambda path: pickle.dumps({"a": 1}),
        lambda path: foreign_archive(weights=np.ones(3)),
        lambda path: foreign_archive(layout=np.array([print], dtype=object)),
        lambda path: rewritten(path, lambda text: text.replace('"levels"', '"other"')),
        lambda path: rewritten(path, lambda text: text.replace('"array_1"', '"array_9"')),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(saved, spoil, tmp_path):
    (path := tmp_path / "bad.npz").write_bytes(spoil(saved))
    with pytest.raises(lofty.DataError, match="not a lofty model"):
        lofty.load(path)


def test_a_later_format_is_refused(saved, tmp_path):
    (path := tmp_path / "new.npz").write_bytes(
        rewritten(saved, lambda t: t.replace('format": 3', 'format": 4'))
    )
    with pytest.raises(lofty.DataError, match="Upgrade lofty"):
        lofty.load(path)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_BYTES", 10**6)
    with zipfile.ZipFile(path := tmp_path / "big.npz", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("layout.npy", bytes(2 * 10**6))
    with pytest.raises(lofty.DataError, match="unpacks to"):
        lofty.load(path)


def test_a_frame_is_matched_by_name_and_gives_a_frame(saved):
    model = lofty.load(saved)
    answer = model.predict(
        pd.DataFrame({"X2": TEST[:, 1], "note": "a", "x1": TEST[:, 0]}, index=range(5, 35))
    )
    pd.testing.assert_frame_equal(answer, pd.DataFrame(model.predict(TEST), range(5, 35), ["CL", "CD"]))


@pytest.mark.parametrize("method", ["auto", "hk"])
def test_any_number_of_points(method):
    model, many = fit(method), np.tile(TEST, (30, 1))
    np.testing.assert_allclose(model.predict(many)[-30:], model.predict(TEST), rtol=1e-7)
    none = np.empty((0, 2))
    assert model.predict(none).shape == model.interval(none)[0].shape == (0, 2)
    assert model.gradient(none).shape == (0, 2, 2)


def test_mistakes_are_named(saved):
    with pytest.raises(lofty.DataError, match="between 0 and 1"):
        lofty.load(saved).interval(TEST, 95)
    with pytest.raises(lofty.DataError, match="no method 'krig'"):
        fit("krig")
    with pytest.raises(lofty.DataError, match="no options"):
        lofty.fit((HIGH, response(HIGH)), options=lofty.NetworkOptions())


@pytest.mark.parametrize("method", ["auto", "atl"])
def test_tripped_xfoil_helps_lift_and_noise_does_not(method):
    case = get_case("airfoil")
    cheap, expensive = case.cheap[:100], case.pool[:15]
    noise = cheap.assign(CL=np.random.default_rng(1).normal(size=100))
    helped, not_helped = (
        lofty.fit(low, expensive, outputs=["CL"], bounds=case.bounds, method=method).assess()
        for low in (cheap, noise)
    )
    assert helped["CL"].verdict == "helps"
    assert not_helped["CL"].verdict != "helps"
    assert "follows the expensive runs poorly" in str(not_helped)


def test_waves_help_hk_and_noise_does_not():
    def waves(x):
        return np.sin(9 * x[:, 0]) * np.cos(5 * x[:, 1])

    noise, expensive = np.random.default_rng(1).normal(size=len(LOW)), (HIGH, 1.2 * waves(HIGH) + HIGH[:, 0])
    assert lofty.fit((LOW, waves(LOW)), expensive, method="hk").assess()["y"].verdict == "helps"
    assert lofty.fit((LOW, noise), expensive, method="hk").assess()["y"].verdict != "helps"


def test_a_reversed_sign_is_pointed_out():
    assert "reversed in sign" in str(lofty.fit((LOW, -response(LOW)), (HIGH, response(HIGH))).assess())


def test_names_stay_text_in_a_notebook():
    page = lofty.fit((HIGH, response(HIGH)), outputs=["<script>", "b"])._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_whole_sweeps_are_held_out():
    """Neighbouring angles would give the error away: each shape has an offset that nothing predicts."""
    rng = np.random.default_rng(0)
    shapes, alpha = np.repeat(rng.random((8, 2)), 10, axis=0), np.tile(np.arange(10.0), 8)
    lift = 0.1 * alpha + np.repeat(0.2 * np.resize([1, -1], 8), 10)
    table = pd.DataFrame({"camber": shapes[:, 0], "thickness": shapes[:, 1], "alpha": alpha, "CL": lift})
    assert lofty.fit(table, outputs=["CL"]).assess()["CL"].rmse > 0.1


@pytest.mark.parametrize("limits", [None, {"CD": (1.0, None)}])
def test_a_prediction_with_its_interval_is_the_two_apart(limits):
    levels = (LOW, response(LOW, 0.3)), (HIGH, response(HIGH))
    model, x = lofty.fit(*levels, outputs=["CL", "CD"], limits=limits), np.vstack([TEST, -TEST])
    apart = [model.predict(x), *model.interval_at(x, 0.8)]
    np.testing.assert_allclose(model.predict_with_interval(x, 0.8), apart, rtol=1e-9, atol=1e-9)
