import numpy as np
import pytest

import lofty
from lofty.optimization.failures import Failures


@pytest.mark.parametrize(
    "fails", [lambda x: x["a"] > 2 / 3, lambda x: x["a"] + x["b"] > 1.184], ids=["stall", "corner"]
)
def test_sampling_moves_away_from_a_third_of_the_box_that_always_fails(fails):
    def solver(point):
        return {"y": np.nan if fails(point) else np.sin(3 * point["a"]) + point["b"] * point["c"]}

    counts = []
    for seed in range(10):
        study = lofty.Study(dict.fromkeys("abc", (0, 1)), ["y"], method="hk", seed=seed)
        table = study.run(solver, 20).table()
        assert not table.duplicated(["a", "b", "c"]).any()
        counts.append((table.status[5:20] == "failed").sum())
    assert np.median(counts) <= 2


def test_scattered_failures_close_little_of_the_space():
    rng = np.random.default_rng(0)
    risk = Failures.among(rng.random((90, 3)), rng.random((10, 3)), rng).risk
    assert np.mean(risk(rng.random((1000, 3))) > 0.15) < 0.15


def test_a_pocket_is_found():
    rng = np.random.default_rng(0)
    x = rng.random((60, 2))
    inside = np.linalg.norm(x - 0.5, axis=1) < 0.25
    centre, corner = Failures.among(x[~inside], x[inside], rng).risk(np.array([[0.5, 0.5], [0.05, 0.95]]))
    assert centre > 0.9
    assert corner < 0.1
