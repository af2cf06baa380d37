"""The paper's experiments, as lists of trials."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

from lofty.networks.options import CriterionWeights, LossWeights, NetworkOptions

METHODS = ("mse", "msd", "atl-pool", "atl", "atl-kriging", "hk", "auto")
SWEPT_CASES = ("forrester", "airfoil")
LOSS_SWEEPS = {
    "mmd": (0.0, 0.05, 0.2, 0.5, 1.0),
    "structure": (0.0, 0.001, 0.01, 0.1, 1.0),
    "decoupling": (0.0, 0.001, 0.01, 0.1, 1.0),
}
CRITERION_SWEEP = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


class Setting(NamedTuple):
    """One box of a box plot."""

    sweep: str
    """What is varied."""
    label: str
    method: str
    options: NetworkOptions | None = None


@dataclass(frozen=True)
class Experiment:
    title: str
    cases: tuple[str, ...]
    repeats: int
    settings: tuple[Setting, ...]
    metrics: tuple[str, ...] = ("r2", "rmse")


def _weighted(sweep: str, value: float, options: NetworkOptions) -> Setting:
    # A setting that equals the defaults is the same trial as in the main comparison.
    return Setting(f"{sweep} weight", f"{value:g}", "atl", None if options == NetworkOptions() else options)


def _loss_settings() -> Iterator[Setting]:
    for term, values in LOSS_SWEEPS.items():
        for value in values:
            yield _weighted(term, value, NetworkOptions(loss=LossWeights(**{term: value})))


def _criterion_settings() -> Iterator[Setting]:
    terms = [field.name for field in fields(CriterionWeights)]
    for term in terms:
        for value in sorted([*CRITERION_SWEEP, 1 / 3]):
            weights = dict.fromkeys(terms, value if value == 1 / 3 else (1 - value) / 2) | {term: value}
            yield _weighted(term, round(value, 2), NetworkOptions(criterion=CriterionWeights(**weights)))


def _pool_settings() -> Iterator[Setting]:
    for size in (30, 80, 200):
        yield Setting("pool", f"{size} without GPR", "atl-pool", NetworkOptions(pool=size, passes=10_000))
    yield Setting("pool", "20 with GPR", "atl", NetworkOptions(pool=20, passes=10_000))


_ALL = tuple(Setting("method", method, method) for method in METHODS)
_WITH_MRE = ("r2", "rmse", "mre")

EXPERIMENTS = {
    "forrester": Experiment("Section 6.1: Forrester's function", ("forrester", "forrester-usual"), 20, _ALL),
    "airfoil": Experiment("Section 6.2: the airfoil", ("airfoil", "airfoil-free"), 20, _ALL, _WITH_MRE),
    "uav": Experiment("Section 6.3: the UAV", ("uav",), 15, _ALL, _WITH_MRE),
    "loss-weights": Experiment(
        "Section 6.4: the weights of the loss", SWEPT_CASES, 10, tuple(_loss_settings())
    ),
    "criterion-weights": Experiment(
        "Section 6.5: the weights of the criterion", SWEPT_CASES, 10, tuple(_criterion_settings())
    ),
    "pool-size": Experiment(
        "Table 4: the size of the pool", SWEPT_CASES, 10, tuple(_pool_settings()), ("r2", "rmse", "seconds")
    ),
}
