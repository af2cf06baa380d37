"""A problem's values, as a model predicts them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.optimization.problem import Problem
from lofty.space.expression import Expression


class Model(Protocol):
    """A fitted model in the user's units, such as a Surrogate."""

    @property
    def data(self) -> Dataset: ...
    def predict(self, X: Any) -> Any: ...
    def interval(self, X: Any, level: float) -> tuple[Any, Any]: ...
    def gradient(self, X: Any) -> Array: ...


class Predicted:
    """Only the problem's own outputs are evaluated, however many the model has."""

    def __init__(self, problem: Problem, model: Model) -> None:
        self.problem = problem
        self.model: Model = model.only(problem.outputs) if hasattr(model, "only") else model
        self._columns = [self.model.data.outputs.index(name) for name in problem.outputs]

    def outputs(self, x: Array) -> Array:
        """(designs, conditions, outputs), at the points (designs, conditions, inputs)."""
        return self._shaped(self.model.predict(x.reshape(-1, x.shape[-1])))

    def values(self, designs: Array) -> Array:
        """(designs, names)."""
        x = self.problem.points(designs)
        return self.problem.values(x, self.outputs(x))

    def figures(self, designs: Array) -> Array:
        """(designs, figures)."""
        x = self.problem.points(designs)
        return self.problem.figures(x, self.outputs(x))

    def ends(self, designs: Array, level: float) -> tuple[Array, Array]:
        """Like `values`, with each output at the lower and at the upper end of its interval."""
        x = self.problem.points(designs)
        lower, upper = map(self._shaped, self.model.interval(x.reshape(-1, x.shape[-1]), level))
        return self.problem.values(x, lower), self.problem.values(x, upper)

    def intervals(self, expressions: Sequence[Expression], designs: Array) -> list[tuple[Array, Array]]:
        """The lower and upper ends of each expression at each design, at 95 %."""
        values = self.values(designs)
        ends = self.ends(designs, 0.95)
        return [extremes(expression, values, *ends) for expression in expressions]

    def slopes(self, design: Array) -> Array:
        """The exact derivatives of one design's values: (names, variables)."""
        problem = self.problem
        x = problem.points(design[None])[0]
        slope = problem.space.unit_slope(x)
        stretch = np.divide(1, slope, out=np.zeros_like(slope), where=slope > 0)  # An inactive input stays.
        moves = (problem.variable[..., None] == np.arange(problem.size)) * stretch[..., None]
        cells = np.concatenate([moves, self.model.gradient(x)[:, self._columns] @ moves], axis=1)
        slopes: Array = cells.reshape(-1, problem.size)[problem.cells]
        return slopes

    def _shaped(self, y: Array) -> Array:
        return y[:, self._columns].reshape(-1, self.problem.conditions, len(self._columns))


def extremes(expression: Expression, values: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The least and the most that an expression takes, with each output at an end of its interval."""
    rising = expression.with_slopes(values)[1] >= 0
    corners = [expression(np.where(rising, *pair)) for pair in ((lower, upper), (upper, lower))]
    reached = np.array([expression(values), *corners])
    return reached.min(axis=0), reached.max(axis=0)
