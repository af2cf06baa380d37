import importlib.util

import numpy as np
import pytest

import lofty


def test_only_the_networks_miss_jax(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *more: None if name == "jax" else find(name, *more)
    )
    x = np.linspace(0, 1, 8)[:, None]
    assert lofty.fit((x, 2 * x)).predict([[0.5]]) == pytest.approx(1, abs=0.01)
    with pytest.raises(lofty.NotInstalled, match="needs jax"):
        lofty.fit((x, 2 * x), method="mse")
