"""Between the unit box and what a Gaussian process sees: a column for each choice, and mirror images.

Inputs also get a fixed order and outputs a fixed sign, so that how a table was laid out changes nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.discrepancy.observations import Mirror


@dataclass(frozen=True)
class Encoding:
    """Each column that the process sees is `stretch * x[input] + shift`, or else marks one choice."""

    inputs: Indices
    stretches: Array
    shifts: Array
    marks: Array
    """For a choice's column, 1: it shows whether the stretched input is within a half of zero."""
    flips: Array
    """-1 for a column that is mirrored about its middle under the symmetry, else 1."""
    parities: Array
    """-1 for an output that is odd under the symmetry, else 1."""
    signs: Array
    """Of each output."""

    @cached_property
    def symmetric(self) -> bool:
        return bool((self.flips < 0).any())

    def __call__(self, x: Array) -> Array:
        columns: Array = x[:, self.inputs] * self.stretches + self.shifts
        if not self.marks.any():
            return columns
        # Times zero, so that an input which a level lacks stays NaN.
        return np.where(self.marks > 0, 0.25 + 0.5 * (abs(columns) < 0.5) + 0 * columns, columns)

    def mirror(self, output: int) -> Mirror | None:
        return Mirror(self.flips, float(self.parities[output])) if self.symmetric else None

    def on_negative_side(self, x: Array) -> Mask:
        sides = np.sign(np.nan_to_num(self(x) - 0.5).round(12)) * (self.flips < 0)
        negative: Mask = sides @ 0.5 ** np.arange(len(self.flips)) < 0
        return negative

    def runs(self, runs: Runs) -> Runs:
        """Under a symmetry, a row on the negative side gives way to its mirror image."""
        x = self(runs.x)
        y = runs.y * self.signs
        slopes = runs.slopes
        if slopes is not None:
            slopes = (
                slopes[..., self.inputs] * self.signs[:, None] / np.where(self.marks, np.nan, self.stretches)
            )
        if self.symmetric:
            negative = self.on_negative_side(runs.x)[:, None]
            x = np.where(negative, Mirror(self.flips, 1)(x), x)
            y = np.where(negative, y * self.parities + 0.0, y)
            if slopes is not None:
                slopes = np.where(negative[..., None], slopes * np.outer(self.parities, self.flips), slopes)
        return replace(runs, x=x, y=y, slopes=slopes)

    def select(self, columns: list[int]) -> "Encoding":
        return replace(self, parities=self.parities[columns], signs=self.signs[columns])
