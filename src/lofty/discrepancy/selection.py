"""Some of a fitted model's outputs."""

from dataclasses import dataclass, replace

from lofty.arrays import Array, Indices
from lofty.discrepancy.encoding import Encoded
from lofty.discrepancy.posterior import Posterior
from lofty.gp.belief import Belief
from lofty.gp.predictor import Predictor


def select(model: Predictor, columns: list[int]) -> Predictor:
    """Where each output has its own process, the others are no longer worked out."""
    if not isinstance(model, Encoded):
        return Selection(model, tuple(columns))
    encoding = replace(
        model.encoding, parities=model.encoding.parities[columns], signs=model.encoding.signs[columns]
    )
    return Encoded(Posterior(tuple(model.posterior.responses[at] for at in columns)), encoding)


@dataclass(frozen=True)
class Selection:
    model: Predictor
    columns: tuple[int, ...]

    def mean(self, x: Array) -> Array:
        return self.model.mean(x)[:, self.columns]

    def std(self, x: Array) -> Array:
        return self.model.std(x)[:, self.columns]

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        lower, upper = self.model.interval(x, level)
        return lower[:, self.columns], upper[:, self.columns]

    def gradient(self, x: Array) -> Array:
        return self.model.gradient(x)[:, self.columns]

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        whole, columns = self.model.belief(x, levels), list(self.columns)
        return Belief(whole.mean[columns], whole.covariance[columns], whole.noise[columns])
