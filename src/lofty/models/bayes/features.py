"""What the difference between two solvers may depend on: the inputs, and the cheap level's response.

Everything here also takes complex numbers, which is how the model gets its exact gradient.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lofty.data.arrays import Array, Indices
from lofty.models.hierarchical import Hierarchy

MOVED_INPUTS = 2
"""The source is also read a little to each side along the inputs that matter most to it."""
MOVE = 0.05
MOST_PAIRED_INPUTS = 10
SOURCE_TERMS = (
    *("trend", "detail", "level below"),
    *(f"{move} {rank + 1}" for rank in range(MOVED_INPUTS) for move in ("shift", "stretch", "smear")),
)


class Values(NamedTuple):
    """The features at some points, with a row for each point. Each has a spread of about 1 over the box."""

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

    def rows(self, rows: Indices) -> Self:
        return type(self)(*(part[rows] for part in self))


@dataclass(frozen=True)
class Features:
    inputs: int
    source: Hierarchy | None
    ranking: Indices
    """The inputs, from the one that matters most to the source."""
    centre: float = 0.0
    spread: float = 1.0
    """Of the source's response, over its own runs."""
    fits: Array | None = None
    """(1 + 2 inputs, 2): the plane, and the sum of parabolas, that are nearest to the response."""
    sizes: Array | None = None
    """The spread of each source term."""
    metric: Array | None = None
    """(inputs, inputs): stretches the directions in which given derivatives show the most curvature."""

    def __call__(self, x: Array) -> Values:
        return self.of(x, self.read(x))

    def read(self, x: Array) -> Array:
        """(points, readings): the source at the points and to each side, and then the level below it."""
        if self.source is None:
            return x[:, :0]
        values = self.source.mean(self._moved(x)).reshape(len(x), len(self._moves))
        below = self.source.source
        return np.column_stack([values, below.mean(x)]) if below else values

    def read_gradient(self, x: Array) -> Array:
        """(points, readings, inputs)."""
        if self.source is None:
            return np.empty((len(x), 0, self.inputs))
        slopes = self.source.gradient(self._moved(x)).reshape(len(x), *self._moves.shape)
        below = self.source.source
        return np.concatenate([slopes, below.gradient(x)[:, None]], axis=1) if below else slopes

    def of(self, x: Array, readings: Array) -> Values:
        u, nothing = centred(x), 0 * x[:, 0]
        cheap, from_source = nothing, [nothing] * len(SOURCE_TERMS)
        if self.source and self.fits is not None:
            cheap = readings[:, 0] / self.spread
            from_source = self._source_terms(u, readings / self.spread, self.source, self.fits)
            from_source += [nothing] * (len(SOURCE_TERMS) - len(from_source))
        response = cheap - self.centre / self.spread
        u = u if self.metric is None else u @ self.metric
        plain = np.column_stack([u, response])
        # A peak of the source may be ten times its spread, which squares and kernels must not follow far.
        coordinates = np.column_stack([u, 5 * np.tanh(response / 5)])
        first, second = self.pairs
        terms = [plain, coordinates**2 - 1, plain[:, first] * plain[:, second]]
        terms.append(np.stack(from_source, axis=1) / (1.0 if self.sizes is None else self.sizes))
        folded, relative = np.sqrt(1 + coordinates**2) - 1.3, cheap / np.hypot(1, self.centre / self.spread)
        return Values(coordinates, folded, np.concatenate(terms, axis=1), cheap, relative)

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

    def _source_terms(self, u: Array, readings: Array, source: Hierarchy, fits: Array) -> list[Array]:
        here, trends = readings[:, 0], _parabolas(u) @ fits
        below = source.slope * readings[:, -1] - here if source.source else 0 * here
        terms = [trends[:, 0], here - self.centre / self.spread - trends[:, 1], below]
        for rank, axis in enumerate(self.ranking[:MOVED_INPUTS]):
            up, down = readings[:, 1 + 2 * rank], readings[:, 2 + 2 * rank]
            terms += [up - down, (up - down) * u[:, axis], up + down - 2 * here]
        return terms

    @cached_property
    def _moves(self) -> Array:
        axes = np.eye(self.inputs)[self.ranking[:MOVED_INPUTS]]
        return np.vstack([np.zeros(self.inputs), np.kron(axes, [[MOVE], [-MOVE]])])

    def _moved(self, x: Array) -> Array:
        return (x[:, None] + self._moves).reshape(-1, self.inputs)


def make_features(source: Hierarchy, probes: Array, relevance: Array) -> Features:
    """`probes` are points among the source's runs, over which the features are standardised."""
    raw = Features(probes.shape[1], source, np.argsort(-relevance, kind="stable"))
    readings = raw.read(probes)
    centre, spread = float(readings[:, 0].mean()), float(readings[:, 0].std()) or source.spread
    basis, response = _parabolas(centred(probes)), (readings[:, 0] - centre) / spread
    planar = np.arange(basis.shape[1]) <= raw.inputs
    fits = [np.linalg.lstsq(columns, response, rcond=1e-6)[0] for columns in (basis * planar, basis)]
    raw = replace(raw, centre=centre, spread=spread, fits=np.transpose(fits))
    sizes = raw.of(probes, readings).terms[:, -len(SOURCE_TERMS) :].std(0) + 0.003
    sizes[[0, 2]] = 1  # The trend and the level below keep the response's units.
    return replace(raw, sizes=sizes)


def centred(x: Array) -> Array:
    """The unit box, with a mean of 0 and a variance of 1."""
    return (x - 0.5) * 12**0.5


def _parabolas(u: Array) -> Array:
    return np.concatenate([np.ones_like(u[:, :1]), u, u**2], axis=1)
