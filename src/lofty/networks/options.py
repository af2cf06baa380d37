"""The settings of the paper's methods."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real

from lofty.errors import DataError


@dataclass(frozen=True)
class LossWeights:
    """The weights of Eq. 20, and of Eq. 16 inside `decoupling`. The defaults are the paper's.

    `mse` weighs the error at the expensive runs, `mmd` the distance between the two levels' features, and
    `structure` the loss that keeps the relations among samples. `decoupling` weighs the sum of the
    `reconstruction`, `confusion` and `specific` losses.
    """

    mse: float = 1.0
    mmd: float = 0.2
    structure: float = 0.01
    decoupling: float = 0.01
    reconstruction: float = 1.0
    confusion: float = 1.0
    specific: float = 1.0

    def __post_init__(self) -> None:
        _check_weights(self)
        if self.mse == 0:
            raise DataError("The weight mse must be above 0, or nothing is learned from the expensive runs.")


@dataclass(frozen=True)
class CriterionWeights:
    """The weights of a point's `uncertainty`, `diversity` and `consistency` in Eq. 11. They sum to 1."""

    uncertainty: float = 1 / 3
    diversity: float = 1 / 3
    consistency: float = 1 / 3

    def __post_init__(self) -> None:
        _check_weights(self)
        total = self.uncertainty + self.diversity + self.consistency
        if abs(total - 1) > 0.011:  # 0.33 three times is near enough
            raise DataError(f"uncertainty, diversity and consistency must sum to 1, not {total:g}.")


def _check_weights(weights: LossWeights | CriterionWeights) -> None:
    for field in fields(weights):
        value = getattr(weights, field.name)
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise DataError(f"The weight {field.name} must be a number, 0 or more, not {value!r}.")


@dataclass(frozen=True)
class NetworkOptions:
    """The options of `atl`, `atl-kriging`, `atl-pool`, `msd` and `mse`.

    Args:
        loss: The weights of the training loss.
        criterion: The weights by which the next runs are chosen.
        search_criterion: Choose those by cross-validation, once there are six expensive runs.
        pool: The points scored in a round. By default 50 times the budget, or 20 of given candidates.
        passes: How many dropout passes give the uncertainty of Eq. 7.
    """

    loss: LossWeights = LossWeights()
    criterion: CriterionWeights = CriterionWeights()
    search_criterion: bool = False
    pool: int | None = None
    passes: int = 30

    def __post_init__(self) -> None:
        for name, kind in [
            ("loss", LossWeights),
            ("criterion", CriterionWeights),
            ("search_criterion", bool),
        ]:
            if not isinstance(getattr(self, name), kind):
                raise DataError(f"The option {name} must be a {kind.__name__}, not {getattr(self, name)!r}.")
        for name, value in [("pool", 2 if self.pool is None else self.pool), ("passes", self.passes)]:
            if not isinstance(value, Integral) or not 2 <= value <= 100_000:
                raise DataError(f"The option {name} must be a whole number from 2 to 100,000, not {value!r}.")
