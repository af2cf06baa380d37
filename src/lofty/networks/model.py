"""The fitted model of the paper's methods. It needs no JAX."""

from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array, Indices
from lofty.gp.belief import Belief
from lofty.gp.kernel import matern, squared_distances
from lofty.gp.kriging import Kriging
from lofty.networks.evidence import Evidence
from lofty.networks.layers import Network, Trained
from lofty.networks.options import CriterionWeights

NOISE = 0.01
"""The share of a network's expected squared error that is taken for noise."""


@dataclass(frozen=True)
class HiddenError:
    """A source network's own error, which expensive runs cannot show if they lie where it was trained."""

    share: float
    evidence: Evidence
    """Of the source's level."""


@dataclass(frozen=True)
class NetworkModel:
    """Usually one source and one target network. An output that the source does not help has its own."""

    trained: tuple[Trained, ...]
    targets: tuple[int, ...]
    """For each output, which of `trained` predicts it."""
    sources: tuple[int | None, ...]
    """For each output, which of `trained` that was transferred from, if any."""
    evidence: tuple[Evidence, ...]
    hidden: tuple[HiddenError | None, ...]
    criterion: CriterionWeights
    """The weights by which the next runs are to be chosen."""
    corrections: tuple[Kriging, ...] = ()
    """Section 6.3: kriging of each output's residuals."""

    def mean(self, x: Array) -> Array:
        mean = self._gathered({index: network.mean(x) for index, network in self._targets()}, axis=1)
        for column, correction in enumerate(self.corrections):
            mean[:, column] += correction.mean(x)
        return mean

    def gradient(self, x: Array) -> Array:
        gradient = self._gathered({index: network.gradient(x) for index, network in self._targets()}, axis=1)
        for column, correction in enumerate(self.corrections):
            gradient[:, column] += correction.gradient(x)
        return gradient

    def std(self, x: Array) -> Array:
        return self._spread(x, self.mean(x))

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        mean = self.mean(x)
        reach = self._spread(x, mean) * [evidence.quantile(level) for evidence in self.evidence]
        return mean - reach, mean + reach

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        """Of the most expensive level alone. Errors at two points are taken to be alike if they are near."""
        own = np.ones(len(x)) if levels is None else levels == levels.max()
        spreads, scaled = self.std(x).T, x / (0.3 * np.sqrt(x.shape[1]))
        shared = (
            (spreads * own)[..., None] * (spreads * own)[:, None] * matern(squared_distances(scaled, scaled))
        )
        return Belief(self.mean(x).T, (1 - NOISE) * shared, NOISE * spreads**2)

    def dropout_samples(self, x: Array, passes: int, rng: np.random.Generator) -> Array:
        samples = {index: network.dropout_samples(x, passes, rng) for index, network in self._targets()}
        return self._gathered(samples, axis=2)

    def _targets(self) -> list[tuple[int, Network]]:
        return [(index, self.trained[index].network) for index in sorted(set(self.targets))]

    def _gathered(self, results: dict[int, Array], axis: int) -> Array:
        """Each output from its own network's results."""
        if len(results) == 1:
            return results[self.targets[0]]
        return np.stack(
            [results[index].take(column, axis) for column, index in enumerate(self.targets)], axis
        )

    def _spread(self, x: Array, mean: Array) -> Array:
        below = {
            index: np.zeros_like(mean) if index is None else self.trained[index].network.standardised(x)
            for index in set(self.sources)
        }
        squares = np.empty_like(mean)
        for column, (source, evidence) in enumerate(zip(self.sources, self.evidence, strict=True)):
            cheap = below[source][:, column]
            squares[:, column] = evidence.squared_error(x, cheap, mean[:, column])
            if source is not None and (hidden := self.hidden[column]):
                network = self.trained[source].network
                shift, scale = network.shift[column], network.scale[column]
                own = hidden.evidence.squared_error(x, 0 * cheap, shift + scale * cheap)
                squares[:, column] += hidden.share * (evidence.slope / scale) ** 2 * own
        return np.sqrt(squares)
