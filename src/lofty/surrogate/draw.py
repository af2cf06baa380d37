"""One possible truth, as a function."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.gp.complex_step import complex_step
from lofty.gp.draws import Draws as Function
from lofty.gp.validation import Assessment
from lofty.surrogate.chunks import in_chunks, labelled
from lofty.surrogate.limits import Limits

if TYPE_CHECKING:
    from lofty.export.grid import Grid
    from lofty.export.writing import Export


class Model(Protocol):
    """A Surrogate."""

    @property
    def data(self) -> Dataset: ...
    @property
    def limits(self) -> Limits: ...
    def checked(self, X: Any) -> Array: ...
    def assess(self) -> Mapping[str, Assessment]: ...
    def rmse(self) -> Array: ...


@dataclass(frozen=True)
class Draws:
    """Several draws of a model's true value. Each is smooth, and keeps the model's symmetry and limits."""

    model: Model
    function: Function

    def predict(self, X: Any) -> Array:
        """(draws, points, outputs) at `X`, (points, inputs)."""
        return in_chunks(self.values_at, self.model.checked(X)).swapaxes(0, 1)

    def gradient(self, X: Any) -> Array:
        """The exact derivatives of `predict`: (draws, points, outputs, inputs)."""
        return in_chunks(self.gradient_at, self.model.checked(X), 16).swapaxes(0, 1)

    def values_at(self, x: Array) -> Array:
        """(points, draws, outputs) for a plain array `x`, without checks."""
        return self.model.limits(self.function(self.model.data.space.to_unit(x)))

    def gradient_at(self, x: Array) -> Array:
        """(points, draws, outputs, inputs) for a plain array `x`, without checks."""
        space = self.model.data.space
        slopes = complex_step(lambda unit: self.model.limits(self.function(unit)), space.to_unit(x))
        return np.asarray(slopes * space.unit_slope(x)[:, None, None])


@dataclass(frozen=True)
class Draw:
    """One draw. It gives the same value at a point whatever other points are asked for."""

    draws: Draws

    @property
    def data(self) -> Dataset:
        return self.draws.model.data

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.data.space.names

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.data.outputs

    def predict(self, X: Any) -> Any:
        """(points, outputs), for points in any form that `Surrogate.predict` takes."""
        return labelled(X, self.draws.predict(X)[0], self.outputs)

    def gradient(self, X: Any) -> Array:
        """The exact derivatives of `predict`: (points, outputs, inputs)."""
        return np.asarray(self.draws.gradient(X)[0])

    def export(self, path: str | os.PathLike[str], grid: "Grid | None" = None) -> "Export":
        """As `Surrogate.export`. A draw has no uncertainty, so a table's intervals have no width."""
        from lofty.export.writing import export  # It needs pandas, which predicting does not.

        return export(self, path, grid)

    def mean_at(self, x: Array) -> Array:
        return self.draws.values_at(x)[:, 0]

    def std_at(self, x: Array, noise: bool = True) -> Array:
        return 0 * self.mean_at(x)

    def std(self, X: Any) -> Any:
        return 0 * self.predict(X)

    def interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any]:
        return self.predict_with_interval(X)[1:]

    def predict_with_interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any, Any]:
        values = self.predict(X)
        return values, values, values

    def rmse(self) -> Array:
        """That of the model that it was drawn from, which sets the tolerance of an export."""
        return self.draws.model.rmse()

    def assess(self) -> Mapping[str, Assessment]:
        """That of the model that it was drawn from."""
        return self.draws.model.assess()
