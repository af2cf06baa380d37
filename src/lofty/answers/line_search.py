"""The first root or peak along one input, for many curves at once.

Nodes bracket it, and bisection finds it on the cubic through the four nearest nodes.
"""

from dataclasses import dataclass

import numpy as np

from lofty.answers.statistics import evaluated
from lofty.arrays import Array, Indices, Mask
from lofty.space.expression import Expression
from lofty.space.space import Space

_HALVINGS = 26
_NUDGE = 1e-4
"""As a share of the distance between nodes."""


@dataclass(frozen=True)
class LineSearch:
    column: int
    """The input that is solved for."""
    target: Expression
    is_peak: bool

    def through(self, x: Array, space: Space, count: int) -> Array:
        """(count, ..., inputs). Chebyshev's nodes crowd at the bounds, so a peak beside one is seen too."""
        unit = np.zeros((count, len(space)))
        unit[:, self.column] = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        points = np.repeat(x[None], count, axis=0)
        points[..., self.column] = space.from_unit(unit, snap=False)[:, self.column].reshape(
            -1, *[1] * (x.ndim - 1)
        )
        return points

    def brackets(self, table: Array) -> Mask:
        """Which nodes of a table (nodes, ..., columns) have one within the next step, or two for a peak."""
        values = evaluated(self.target, table)
        if self.is_peak:
            return np.asarray((values[:-2] < values[1:-1]) & (values[1:-1] >= values[2:]))
        signs = np.sign(values)
        return np.asarray((signs[:-1] * signs[1:] <= 0) & (signs[:-1] != signs[1:]))

    def first(self, table: Array) -> Array:
        """The row there, (..., columns), from a table (nodes, ..., columns). NaN where there is none."""
        curves = table.reshape(len(table), -1, table.shape[-1])
        brackets = self.brackets(curves)
        found = np.full(curves.shape[1:], np.nan)
        while len(left := np.flatnonzero(brackets.any(axis=0))):
            nodes = brackets[:, left].argmax(axis=0)
            rows, is_pole = self._refined(curves, left, nodes)
            found[left[~is_pole]] = rows[~is_pole]
            brackets[:, left[~is_pole]] = False
            brackets[nodes, left] = False
        return found.reshape(table.shape[1:])

    def _refined(self, curves: Array, which: Indices, nodes: Indices) -> tuple[Array, Mask]:
        """The rows; and which of them are at a pole of a ratio, where the sign changes without a root."""

        def at(place: Array) -> Array:
            start = (place.astype(int) - 1).clip(0, len(curves) - 4)
            t = (place - start)[:, None]
            a, b, c, d = (curves[start + step, which] for step in range(4))
            # Newton's forward differences.
            return np.asarray(
                a + t * (b - a + (t - 1) / 2 * (c - 2 * b + a + (t - 2) / 3 * (d - a + 3 * (b - c))))
            )

        before = self.target(curves[nodes, which])
        low = nodes.astype(float)
        width = 2.0 if self.is_peak else 1.0
        for _ in range(_HALVINGS):
            width /= 2
            middle = low + width
            if self.is_peak:
                is_beyond = self.target(at(middle + _NUDGE)) > self.target(at(middle - _NUDGE))
            else:
                is_beyond = self.target(at(middle)) * np.sign(before) > 0
            low = np.where(is_beyond, middle, low)
        rows = at(low)
        rise = abs(self.target(curves[nodes + 1, which]) - before)
        return rows, (abs(self.target(rows)) > 1e-3 * rise) & (not self.is_peak)
