"""A model on a full grid: its values and intervals, its draws, and its baseline and increment."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy import ndimage

from lofty.arrays import Array
from lofty.export.grid import points_within
from lofty.export.model import Exportable, Uncertain, rms
from lofty.export.predictions import ENDS
from lofty.gp.belief import quantile
from lofty.progress import counted

_CELLS_AT_A_TIME = 4096
_CELLS_JOINTLY = 128


@dataclass(frozen=True)
class LookupTable:
    """Arrays have an axis for the outputs, and then one for each input."""

    model: Exportable
    axes: list[Array]
    """Each input's breakpoints. In rows, the last input changes fastest."""
    intervals: bool = True
    baseline: Mapping[int, float] = field(default_factory=dict)
    """By input, one of its breakpoints."""
    draws: int = 0
    seed: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def varying(self) -> list[int]:
        """The inputs that have more than one breakpoint."""
        return [at for at, count in enumerate(self.shape) if count > 1]

    @property
    def values(self) -> Array:
        return np.asarray(self._estimates[0])

    @cached_property
    def dispersed(self) -> Array:
        """The values of each draw, on a further first axis."""
        return self._tabulated("Drawing", cast(Uncertain, self.model).draws(self.draws, self.seed).predict)

    def at_baseline(self, values: Array) -> Array:
        """The axes of the baseline's inputs keep a length of 1."""
        for at, value in self.baseline.items():
            values = values.take(np.flatnonzero(self.axes[at] == value), axis=at - len(self.axes))
        return values

    def columns(self) -> list[tuple[str, Array]]:
        """By name, each output's values and ends; then those of its baseline and its increment."""
        parts = {"": self._estimates}
        if self.baseline:
            base = self.at_baseline(self.values)
            parts["_baseline"] = np.concatenate([base[None], self._baseline_ends()])
            parts["_increment"] = np.concatenate([(self.values - base)[None], self._increment_ends()])
        return [
            (name + part + end, values[at])
            for at, name in enumerate(self.model.data.outputs)
            for part, estimates in parts.items()
            for end, values in zip(ENDS, estimates, strict=True)
        ]

    def deviations(self) -> Array:
        """Each output's RMS error of linear interpolation, at random points within the grid."""
        varying = self.varying or [0]
        count = int(np.clip(2 ** (25 - len(varying)), 64, 2048))  # Each reads every corner of its cell.
        x = points_within(self.model.data.space, dict(enumerate(self.axes)), count, seed=2)
        places = [np.interp(x[:, at], self.axes[at], np.arange(self.shape[at])) for at in varying]
        linear = [ndimage.map_coordinates(squeezed(y), places, order=1, mode="nearest") for y in self.values]
        return rms(np.transpose(linear) - self.model.predict(x))

    def blocks(self, work: str) -> Iterator[tuple[slice, Array]]:
        """Some rows at a time, and their points. `work` says what is done with them."""
        cells = math.prod(self.shape)
        for start in counted(work, range(0, cells, _CELLS_AT_A_TIME)):
            rows = slice(start, min(start + _CELLS_AT_A_TIME, cells))
            rest = np.arange(rows.start, rows.stop)
            columns = []
            for points in reversed(self.axes):
                rest, place = np.divmod(rest, len(points))
                columns.append(points[place])
            yield rows, np.column_stack(columns[::-1])

    @cached_property
    def _estimates(self) -> Array:
        """The values and, with `intervals`, their two ends, on a further first axis."""
        if self.intervals:
            return self._tabulated(
                "Predicting", lambda x: np.array(self.model.predict_with_interval(x, 0.95))
            )
        return self._tabulated("Predicting", lambda x: self.model.predict(x)[None])

    def _baseline_ends(self) -> Array:
        model = cast(Uncertain, self.model)
        axes = [
            np.array([self.baseline[at]]) if at in self.baseline else each
            for at, each in enumerate(self.axes)
        ]
        base = replace(self, axes=axes)
        return base._tabulated(
            "Bounding the baseline", lambda x: np.array(model.interval(x, 0.95, noise=False))
        )

    def _increment_ends(self) -> Array:
        """What the two values have in common cancels: var(a - b) = var(a) + var(b) - 2 cov(a, b)."""
        model = cast(Uncertain, self.model)

        def variances(x: Array) -> Array:
            base = x.copy()
            base[:, list(self.baseline)] = list(self.baseline.values())
            # A point of the baseline has one row, so its increment's variance is exactly 0.
            points, rows = np.unique(np.vstack([x, base]), axis=0, return_inverse=True)
            a, b = rows.reshape(2, -1)
            covariance = model.covariance(points, noise=False)
            return np.asarray(covariance[:, a, a] + covariance[:, b, b] - 2 * covariance[:, a, b]).T

        def half_widths(x: Array) -> Array:
            parts = [variances(x[at : at + _CELLS_JOINTLY]) for at in range(0, len(x), _CELLS_JOINTLY)]
            half = quantile(0.95) * np.sqrt(np.maximum(np.vstack(parts), 0))
            return np.array([-half, half])

        increment = self.values - self.at_baseline(self.values)
        return np.asarray(increment + self._tabulated("Bounding the increment", half_widths))

    def _tabulated(self, work: str, function: Callable[[Array], Array]) -> Array:
        """`function` gives (some, points, outputs), and this (some, outputs, *shape)."""
        rows = np.concatenate([function(x).mT for _, x in self.blocks(work)], axis=2)
        return rows.reshape(*rows.shape[:2], *self.shape)


def squeezed(values: Array) -> Array:
    """Without the axes of the inputs that it does not depend on."""
    return np.atleast_1d(values.squeeze())
