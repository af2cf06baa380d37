"""The fitted model of the paper's methods. It needs no JAX."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.gp.belief import Belief
from lofty.gp.draws import Departures, Draws
from lofty.gp.kernel import matern, squared_distances
from lofty.gp.kriging import Kriging
from lofty.gp.predictor import Diagnostics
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
    columns: tuple[int, ...] | None = None
    """The outputs that it answers with, if not all."""

    def mean(self, x: Array) -> Array:
        return self._mean(x)[:, self._shown]

    def gradient(self, x: Array) -> Array:
        gradient = self._gathered({index: network.gradient(x) for index, network in self._targets()}, axis=1)
        for column, correction in enumerate(self.corrections):
            gradient[:, column] += correction.gradient(x)
        return gradient[:, self._shown]

    def std(self, x: Array, noise: bool = True) -> Array:
        return self._spread(x, self._mean(x))[:, self._shown] * (1.0 if noise else (1 - NOISE) ** 0.5)

    def estimate(self, x: Array, level: float, noise: bool = True) -> tuple[Array, Array, Array]:
        mean = self.mean(x)
        half = self.std(x, noise) * [self.evidence[column].quantile(level) for column in self._shown]
        return mean, mean - half, mean + half

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        """Of the most expensive level alone."""
        own = np.ones(len(x)) if levels is None else levels == levels.max()
        spreads = self.std(x, noise=False).T * own
        covariance = spreads[..., None] * spreads[:, None] * _correlation(x, x)
        return Belief(self.mean(x).T, covariance, NOISE * self.std(x).T ** 2)

    def sample(self, x: Array, count: int, rng: np.random.Generator, noise: bool = True) -> Array:
        return self.belief(x).draws(count, rng, noise)

    def draws(self, count: int, rng: np.random.Generator, anchors: Array) -> Draws:
        each = [
            Departures.drawn(_correlation(anchors, anchors), count, own)
            for own in rng.spawn(len(self._shown))
        ]

        def values(x: Array) -> Array:
            departures = np.stack([one(_correlation(anchors, x), np.ones(len(x))) for one in each], axis=2)
            return self.mean(x)[:, None] + self.std(x, noise=False)[:, None] * departures

        return values

    def select(self, columns: Sequence[int]) -> Self:
        return replace(self, columns=tuple(self._shown[at] for at in columns))

    def level(self, index: int) -> None:
        return None

    def left_out(self, runs: Runs, seed: int, quick: bool) -> None:
        return None

    def outliers(self, level: int, runs: Runs) -> Mask:
        return np.zeros(runs.y.shape, dtype=bool)

    def derivative_factors(self, level: int, inputs: int) -> Array:
        return np.full((len(self._shown), inputs), np.nan)

    def diagnostics(self, output: int) -> Diagnostics:
        return Diagnostics()

    def at_cell_size(self, size: float) -> Self:
        return self

    def dropout_samples(self, x: Array, passes: int, rng: np.random.Generator) -> Array:
        samples = {index: network.dropout_samples(x, passes, rng) for index, network in self._targets()}
        return self._gathered(samples, axis=2)

    @property
    def _shown(self) -> list[int]:
        return list(range(len(self.targets)) if self.columns is None else self.columns)

    def _mean(self, x: Array) -> Array:
        mean = self._gathered({index: network.mean(x) for index, network in self._targets()}, axis=1)
        for column, correction in enumerate(self.corrections):
            mean[:, column] += correction.mean(x)
        return mean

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
        squares = []
        for column, (source, evidence) in enumerate(zip(self.sources, self.evidence, strict=True)):
            cheap = below[source][:, column]
            square = evidence.squared_error(x, cheap, mean[:, column])
            if source is not None and (hidden := self.hidden[column]):
                network = self.trained[source].network
                shift = network.shift[column]
                scale = network.scale[column]
                own = hidden.evidence.squared_error(x, 0 * cheap, shift + scale * cheap)
                square = square + hidden.share * (evidence.slope / scale) ** 2 * own
            squares.append(square)
        return np.sqrt(np.stack(squares, axis=1))


def _correlation(a: Array, b: Array) -> Array:
    """Errors at two points are taken to be alike if they are near."""
    return matern(squared_distances(a, b) / (0.09 * a.shape[1]))
