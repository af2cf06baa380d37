import sys

import numpy as np
import pytest

import lofty


def test_only_the_networks_miss_jax(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    x = np.linspace(0, 1, 8)[:, None]
    assert lofty.fit((x, 2 * x)).predict([[0.5]]) == pytest.approx(1, abs=0.01)
    with pytest.raises(lofty.NotInstalled, match="needs jax"):
        lofty.fit((x, 2 * x), method="mse")
