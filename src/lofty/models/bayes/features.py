"""What the difference between two solvers may depend on: the inputs, and the cheap level's response."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lofty.data.arrays import Array, Indices
from lofty.models.hierarchical import Hierarchy
from lofty.models.warp import warp

UNIT_SPREAD = 12**-0.5
BENDS = np.array([1.5, -1.5])
RESPONSE_BENDS = np.array([2.5, -2.5])
MOVED_INPUTS = 2
"""Only the inputs that matter most are moved: each costs three more readings of the source."""
SHIFT, SQUEEZE = 0.05, 0.05
MOVES = ((1, -1, 0), (0, 0, 1), (1, 1, 0))
"""How the source changes if an input is shifted, stretched or smeared, from its readings when shifted
up, shifted down and squeezed."""


class Columns(NamedTuple):
    """Where each kind of feature stands. Column 0 is the constant."""

    inputs: Indices
    squares: Indices
    bent: Indices
    """(bends, inputs)."""
    response: Indices
    """The cheap level's value: one column, or none."""
    bent_response: Indices
    moves: Indices
    """The `MOVES` of each moved input, and last the smearing of them all."""
    size: int


@dataclass(frozen=True)
class Features:
    """Each feature but the constant has a spread of about 1 over the box."""

    inputs: int
    source: Hierarchy | None
    stretches: Array
    shifts: Array
    """(readings, inputs): the source is read at `x * stretches + shifts`. The first row is no move."""
    differences: Array
    """(readings, moves): takes the readings to the moves."""

    @cached_property
    def columns(self) -> Columns:
        cheap = self.source is not None
        sizes = [self.inputs, self.inputs, 2 * self.inputs, cheap, 2 * cheap, self.differences.shape[1]]
        inputs, squares, bent, *response = np.split(np.arange(1, 1 + sum(sizes)), np.cumsum(sizes)[:-1])
        return Columns(
            inputs, squares, bent.reshape(2, -1), response[0], response[1], response[2], 1 + sum(sizes)
        )

    def __call__(self, x: Array) -> Array:
        centred = (x - 0.5) / UNIT_SPREAD
        bent = (warp(x[:, None], BENDS[:, None])[0].reshape(len(x), 2 * self.inputs) - 0.5) / UNIT_SPREAD
        parts = [np.ones((len(x), 1)), centred, centred**2 - 1, bent]
        if self.source:
            values = self.source.mean(self._moved(x)).reshape(len(x), len(self.shifts))
            response = self.source.as_input(values[:, :1])
            parts += [4 * response - 2, 4 * warp(response, RESPONSE_BENDS)[0] - 2]
            parts += [values @ self.differences]
        return np.concatenate(parts, axis=1)

    def pull_back(self, x: Array, features: Array, slopes: Array) -> Array:
        """Turn derivatives by the features into derivatives by the inputs."""
        at = self.columns
        gradient: Array = slopes[:, at.inputs] + 2 * features[:, at.inputs] * slopes[:, at.squares]
        gradient += (warp(x[:, None], BENDS[:, None])[1] * slopes[:, at.bent]).sum(1)
        gradient /= UNIT_SPREAD
        if self.source:
            bending = (
                warp(features[:, at.response] / 4 + 0.5, RESPONSE_BENDS)[1] * slopes[:, at.bent_response]
            )
            readings = slopes[:, at.moves] @ self.differences.T
            readings[:, 0] += (slopes[:, at.response[0]] + bending.sum(1)) / self.source.spread
            cheap = self.source.gradient(self._moved(x)).reshape(len(x), *self.shifts.shape) * self.stretches
            gradient += (readings[..., None] * cheap).sum(1)
        return gradient

    def _moved(self, x: Array) -> Array:
        return (x[:, None] * self.stretches + self.shifts).reshape(-1, self.inputs)


def make_features(source: Hierarchy | None, probes: Array) -> tuple[Features, Array]:
    """The features, and how much each input matters to the source, from 0 to 1."""
    inputs = probes.shape[1]
    still = np.zeros((1, inputs))
    if source is None:
        return Features(inputs, None, 1 + still, still, np.empty((1, 0))), np.ones(inputs)
    slopes = source.gradient(probes)
    relevance = slopes.std(0) + abs(slopes.mean(0))
    relevance /= relevance.max() or 1.0

    axes = np.eye(inputs)[np.argsort(-relevance, kind="stable")[:MOVED_INPUTS]]
    stretches = np.vstack([still, np.kron(axes, [[0], [0], [-SQUEEZE]])])
    shifts = np.vstack([still, np.kron(axes, [[SHIFT], [-SHIFT], [0]])]) - stretches / 2
    differences = np.kron(np.eye(len(axes)), np.transpose(MOVES))
    # A coarse mesh smears the response in every direction alike.
    differences = np.column_stack([differences, differences[:, -1 :: -len(MOVES)].sum(1)])
    differences = np.vstack([-differences.sum(0), differences])
    raw = Features(inputs, source, 1 + stretches, shifts, differences)
    spreads = raw(probes)[:, raw.columns.moves].std(0) + 0.003 * source.spread
    # An input that the cheap solver ignores altogether is as likely to be physics that it lacks.
    return replace(raw, differences=differences / spreads), np.where(relevance < 0.005, 0.5, relevance)
