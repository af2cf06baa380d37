"""What the difference between two solvers may depend on: the inputs, and the cheap level's response.

Everything here also takes complex numbers, which is how the model gets its exact gradient.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lofty.arrays import Array, Indices
from lofty.gp.hierarchical import Hierarchy

MOVED_INPUTS = 2
"""The source is also read a little to each side along the inputs that matter most to it."""
MOVE = 0.05
MOST_PAIRED_INPUTS = 10
SOURCE_TERMS = (
    *("trend", "detail", "level below"),
    *(f"{move} {rank + 1}" for rank in range(MOVED_INPUTS) for move in ("shift", "stretch", "smear")),
)


class Values(NamedTuple):
    """The features at some points, which are on the last axis. Each has a spread of about 1 over the box."""

    coordinates: Array
    """The centred inputs, and last the source's response."""
    folded: Array
    """An even function of each coordinate. Adding some of it to the coordinate bends that axis."""
    terms: Array
    """The coordinates, their squares, their products, and the `SOURCE_TERMS`."""
    cheap: Array
    """The source's prediction, in units of its spread, from its own zero."""
    relative: Array
    """The same, over its root mean square."""

    def at(self, points: Indices) -> Self:
        return type(self)(*(part[..., points] for part in self))


@dataclass(frozen=True)
class Features:
    inputs: int
    source: Hierarchy | None
    ranking: Indices
    """The inputs, from the one that matters most to the source."""
    weights: Array | None = None
    """The source's own, and those that give it a little to each side, so that one kernel serves them all."""
    centre: float = 0.0
    spread: float = 1.0
    """Of the source's response, over its own runs."""
    fits: Array | None = None
    """(2, 1 + 2 inputs): the plane, and the sum of parabolas, that are nearest to the response."""
    sizes: Array | None = None
    """The spread of each source term."""
    metric: Array | None = None
    """(inputs, inputs): stretches the directions in which given derivatives show the most curvature."""

    def __call__(self, x: Array) -> Values:
        return self.of(x, self.read(x))

    def read(self, x: Array) -> Array:
        """(readings, points): the source at the points and to each side, and then the level below it."""
        if self._reader is None:
            return x.T[:0]
        values, below = self._reader.mean(x), self._reader.source
        return np.vstack([values, below.mean(x)[None]]) if below else values

    def read_gradient(self, x: Array) -> Array:
        """(readings, points, inputs)."""
        if self._reader is None:
            return np.empty((0, *x.shape))
        slopes, below = self._reader.gradient(x), self._reader.source
        return np.vstack([slopes, below.gradient(x)[None]]) if below else slopes

    def of(self, x: Array, readings: Array) -> Values:
        u = centred(x.T.copy())
        if self.source and self.fits is not None:
            cheap = readings[0] / self.spread
            from_source = self._source_terms(u, readings / self.spread, self.source, self.fits)
        else:
            cheap, from_source = 0 * u[0], 0 * u[[0] * len(SOURCE_TERMS)]
        response = cheap[None] - self.centre / self.spread
        u = u if self.metric is None else self.metric.T @ u
        plain = np.concatenate([u, response])
        # A peak of the source may be ten times its spread, which squares and kernels must not follow far.
        coordinates = np.concatenate([u, 5 * np.tanh(response / 5)])
        (first, second), squares = self.pairs, coordinates**2
        from_source = from_source if self.sizes is None else from_source / self.sizes[:, None]
        terms = np.concatenate([plain, squares - 1, plain[first] * plain[second], from_source])
        relative = cheap / np.hypot(1, self.centre / self.spread)
        return Values(coordinates, np.sqrt(1 + squares) - 1.3, terms, cheap, relative)

    def response_slopes(self, terms: int) -> Array:
        """How much each of the terms moves with the response, for those that do so alike everywhere."""
        assert self.sizes is not None
        slopes, detail = np.zeros(terms), SOURCE_TERMS.index("detail")
        slopes[[self.inputs, detail - len(SOURCE_TERMS)]] = 1, 1 / self.sizes[detail]
        return slopes

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """The coordinates whose products are terms."""
        paired = np.r_[self.ranking[:MOST_PAIRED_INPUTS], self.inputs]
        first, second = np.triu_indices(len(paired), 1)
        return paired[first], paired[second]

    def _source_terms(self, u: Array, readings: Array, source: Hierarchy, fits: Array) -> Array:
        here, trends = readings[0], fits @ _parabolas(u)
        below = source.slope * readings[-1] - here if source.source else 0 * here
        terms = [trends[0], here - self.centre / self.spread - trends[1], below]
        for rank, axis in enumerate(self.ranking[:MOVED_INPUTS]):
            up, down = readings[1 + 2 * rank], readings[2 + 2 * rank]
            terms += [up - down, (up - down) * u[axis], up + down - 2 * here]
        terms += [0 * here for _ in SOURCE_TERMS[len(terms) :]]
        return np.concatenate(terms).reshape(len(terms), len(here))

    @cached_property
    def _reader(self) -> Hierarchy | None:
        return self.source.with_weights(self.weights) if self.source and self.weights is not None else None


def make_features(source: Hierarchy, probes: Array, relevance: Array) -> Features:
    """`probes` are points among the source's runs, over which the features are standardised."""
    inputs, ranking = probes.shape[1], np.argsort(-relevance, kind="stable")
    moves = np.kron(np.eye(inputs)[ranking[:MOVED_INPUTS]], [[MOVE], [-MOVE]])
    raw = Features(inputs, source, ranking, np.vstack([source.kriging.weights, source.moved_weights(moves)]))
    readings = raw.read(probes)
    centre, spread = float(readings[0].mean()), float(readings[0].std()) or source.spread
    basis, response = _parabolas(centred(probes.T)).T, (readings[0] - centre) / spread
    planar = np.arange(basis.shape[1]) <= inputs
    fits = [np.linalg.lstsq(columns, response, rcond=1e-6)[0] for columns in (basis * planar, basis)]
    raw = replace(raw, centre=centre, spread=spread, fits=np.array(fits))
    sizes = raw.of(probes, readings).terms[-len(SOURCE_TERMS) :].std(1) + 0.003
    sizes[[0, 2]] = 1  # The trend and the level below keep the response's units.
    return replace(raw, sizes=sizes)


def centred(x: Array) -> Array:
    """The unit box, with a mean of 0 and a variance of 1."""
    return (x - 0.5) * 12**0.5


def _parabolas(u: Array) -> Array:
    return np.concatenate([np.ones_like(u[:1]), u, u**2])
