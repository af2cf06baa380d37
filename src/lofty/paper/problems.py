"""The paper's cases, each with its budgets and its test points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from lofty.aero.cases import get_case
from lofty.arrays import Array
from lofty.paper.forrester import PAIRS
from lofty.solvers.base import Point
from lofty.solvers.recorded import Recorded
from lofty.space.space import Bounds

BATCH = 2


@dataclass(frozen=True)
class Benchmark:
    bounds: Bounds
    outputs: tuple[str, ...]
    solvers: Mapping[str, Any]
    runs: Mapping[str, int]
    initial: int
    test_x: Array
    test_y: Array
    cheap_at: Callable[[Array], Array]
    """The cheap solver's own values, for the baselines."""


def get_problem(name: str, noise: float = 0.0) -> Benchmark:
    """`noise` is the standard deviation of ε in Eq. 21. The test values have none."""
    return _forrester(name, noise) if name in PAIRS else _recorded(name)


def _forrester(name: str, noise: float) -> Benchmark:
    cheap, expensive = PAIRS[name]

    def low(point: Point) -> dict[str, float]:
        return {"y": float(cheap(np.array(point["x"])))}

    def high(point: Point) -> dict[str, float]:
        x = np.array(point["x"])
        rng = np.random.default_rng(int(x.view(np.uint64)))  # The same point gives the same result.
        return {"y": float(expensive(x) + noise * rng.normal())}

    x = np.linspace(0, 1, 501)[:, None]
    return Benchmark(
        {"x": (0, 1)}, ("y",), {"low": low, "high": high}, {"low": 500, "high": 10}, 2, x, expensive(x), cheap
    )


@cache
def _recorded(name: str) -> Benchmark:
    case = get_case(name)

    def cheap_at(x: Array) -> Array:
        return case.cheap_at(pd.DataFrame(x, columns=case.inputs)).to_numpy()

    solvers = {"low": Recorded(case.cheap), "high": Recorded(case.pool)}
    x = case.test[case.inputs].to_numpy()
    y = case.test[list(case.outputs)].to_numpy()
    return Benchmark(case.bounds, case.outputs, solvers, {"low": 100, "high": 15}, 5, x, y, cheap_at)
