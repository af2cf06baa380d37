"""Between the unit box and what a Gaussian process sees: a column for each choice, and mirror images.

Inputs also get a fixed order and outputs a fixed sign, so that how a table was laid out changes nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.discrepancy.posterior import Posterior
from lofty.gp.belief import Belief, quantile

MIRRORED_AT_ONCE = 32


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

    def mirror(self, columns: Array) -> Array:
        return (columns - 0.5) * self.flips + 0.5

    def runs(self, runs: Runs) -> Runs:
        """Under a symmetry, the mirror images follow the rows. Each is of the same run as its original."""
        slopes = runs.slopes
        if slopes is not None:
            slopes = (
                slopes[..., self.inputs] * self.signs[:, None] / np.where(self.marks, np.nan, self.stretches)
            )
        runs = replace(runs, x=self(runs.x), y=runs.y * self.signs, slopes=slopes)
        if not self.symmetric:
            return runs
        both = runs[np.tile(np.arange(len(runs)), 2)]
        both.x[len(runs) :], both.y[len(runs) :] = self.mirror(runs.x), runs.y * self.parities + 0.0
        if both.slopes is not None:
            both.slopes[len(runs) :] *= np.outer(self.parities, self.flips)
        return both


@dataclass(frozen=True)
class Encoded:
    """A posterior as seen from the unit box. Under a symmetry, it is the average with its mirror image."""

    posterior: Posterior
    encoding: Encoding

    def mean(self, x: Array) -> Array:
        encoding, columns = self.encoding, self.encoding(x)
        mean = self.posterior.mean(columns)
        if encoding.symmetric:
            mean = (mean + encoding.parities * self.posterior.mean(encoding.mirror(columns))) / 2
        return mean * encoding.signs

    def gradient(self, x: Array) -> Array:
        encoding, columns = self.encoding, self.encoding(x)
        slopes = self.posterior.gradient(columns)
        if encoding.symmetric:
            mirrored = self.posterior.gradient(encoding.mirror(columns))
            slopes = (slopes + np.outer(encoding.parities, encoding.flips) * mirrored) / 2
        chain = np.eye(x.shape[1])[encoding.inputs] * (encoding.stretches * (1 - encoding.marks))[:, None]
        return np.asarray(slopes @ chain * encoding.signs[:, None])

    def std(self, x: Array) -> Array:
        return self._estimate(x)[1]

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        mean, std = self._estimate(x)
        half = quantile(level) * std
        return mean - half, mean + half

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        encoding, columns = self.encoding, self.encoding(x)
        if not encoding.symmetric:
            belief = self.posterior.belief(columns, levels)
            return replace(belief, mean=belief.mean * encoding.signs[:, None])
        levels = None if levels is None else np.tile(levels, 2)
        both = self.posterior.belief(np.vstack([columns, encoding.mirror(columns)]), levels)

        def averaged(values: Array, parities: Array) -> Array:
            own, mirrored = np.split(values, 2, axis=-1)
            return np.asarray((own.T + parities * mirrored.T).T / 2)

        covariance = averaged(averaged(both.covariance, encoding.parities).mT, encoding.parities)
        mean = averaged(both.mean, encoding.parities) * encoding.signs[:, None]
        return Belief(mean, covariance, averaged(both.noise, abs(encoding.parities)))

    def _estimate(self, x: Array) -> tuple[Array, Array]:
        if not self.encoding.symmetric or not len(x):
            mean, std = self.posterior.estimate(self.encoding(x))
            return mean * self.encoding.signs, std
        parts = (
            self.belief(x[start : start + MIRRORED_AT_ONCE]) for start in range(0, len(x), MIRRORED_AT_ONCE)
        )
        variances = [np.maximum(part.covariance.diagonal(0, 1, 2), 0) + part.noise for part in parts]
        return self.mean(x), np.sqrt(np.hstack(variances).T)
