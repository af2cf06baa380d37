"""Models that lofty 0.2.0 saved. Never rewrite them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import lofty

FIXTURES = Path(__file__).with_name("fixtures") / "format-2"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


def opened(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return lofty.load(FIXTURES / f"{name}.npz")


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_opens_whole_and_agrees_with_its_old_answers(name):
    model, old = opened(name), EXPECTED[name]
    assert [list(model.inputs), list(model.outputs)] == [old["inputs"], old["outputs"]]
    assert [len(runs) for runs in model.data.levels] == old["rows"]
    spread = np.hypot(old["std"], model.std(old["x"]))
    assert (abs(model.predict(old["x"]) - old["mean"]) <= 3 * spread).all()


def test_what_was_known_is_kept():
    data = opened("auto").data
    assert (data.symmetry.inputs, data.symmetry.odd) == (("beta",), ("Cn",))
    assert data.limits == (("CD", 0, np.inf),)
    assert (data.levels[-1].scatter[:, 0] == 0.002).all() and (data.levels[-1].slopes[:, 0, 0] == 0.1).all()


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_a_field_is_kept():
    old = EXPECTED["field"]
    np.testing.assert_allclose(opened("field").field("Cp", old["x"]).values, old["Cp"], atol=0.02)


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_a_network_keeps_its_fit():
    old = EXPECTED["atl-kriging"]
    with warnings.catch_warnings():
        warnings.simplefilter("error", lofty.DataWarning)
        model = lofty.load(FIXTURES / "atl-kriging.npz")
    np.testing.assert_allclose(model.predict(old["x"]), old["mean"], rtol=1e-4)
