"""A design problem: which inputs are free, and the named values that its expressions can use."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lofty.data.arrays import Array
from lofty.data.expression import Expression
from lofty.data.points import held_values
from lofty.data.runs import Dataset

Settings = Mapping[str, float | str | None]


class Model(Protocol):
    """A fitted model in the user's units, such as a Surrogate."""

    @property
    def data(self) -> Dataset: ...
    def predict(self, X: Any) -> Any: ...
    def interval(self, X: Any, level: float) -> tuple[Any, Any]: ...
    def gradient(self, X: Any) -> Array: ...


class Problem:
    """Maps designs, whose variables lie in the unit box, to a table of named values.

    A design has one point for each flight condition. An input that no condition names is shared by all.
    """

    def __init__(self, model: Model, fix: Settings, conditions: Mapping[str, Settings]) -> None:
        self.model, self.space = model, model.data.space
        inputs, outputs = self.space.names, model.data.outputs
        held = {inputs.index(name): value for name, value in self.space.constants.items()} | held_values(
            fix, self.space
        )
        settings = [held_values(setting, self.space) for setting in conditions.values()] or [{}]
        own = set().union(*settings)

        self.fixed = np.full((len(settings), len(inputs)), np.nan)
        self.variable = np.full(self.fixed.shape, -1)
        variables: dict[tuple[int, int], int] = {}
        for row, column in np.ndindex(*self.fixed.shape):
            if (value := (held | settings[row]).get(column)) is None:
                key = (row if column in own else 0, column)
                self.variable[row, column] = variables.setdefault(key, len(variables))
            else:
                self.fixed[row, column] = value
        self.size = len(variables)
        self.columns = [column for _, column in variables]
        """The input that each variable sets."""

        # Each name picks one cell of the (conditions, inputs + outputs) table.
        width = len(inputs) + len(outputs)
        self.prefixes = [f"{condition}." for condition in conditions] or [""]
        cells = {name: at for at, name in enumerate(inputs) if at not in own}
        for row, prefix in enumerate(self.prefixes):
            cells |= {prefix + name: row * width + at for at, name in enumerate((*inputs, *outputs))}
        self.names, self._cells = tuple(cells), np.array(list(cells.values()))
        self._own_inputs = [[self.names.index(prefix + name) for name in inputs] for prefix in self.prefixes]

    @cached_property
    def stops(self) -> dict[int, Array]:
        """By variable, the places in the unit box to which it can be set, if they are not all."""
        space, stops = self.space, self.space.stops
        return {
            variable: space.to_unit(np.where(np.arange(len(space)) == at, stops[at][:, None], space.upper))[
                :, at
            ].clip(0, 1)
            for variable, at in enumerate(self.columns)
            if at in stops
        }

    def check_numeric(self, expression: Expression) -> None:
        cells = self._cells[list(expression.columns)] % (len(self.space) + len(self.model.data.outputs))
        self.space.check_numeric(expression.text, cells[cells < len(self.space)].tolist())

    def points(self, designs: Array) -> Array:
        """(designs, conditions, inputs), in the user's units. A variable may lie between its stops."""
        padded = np.c_[designs, np.zeros(len(designs))]
        x = self.space.from_unit(padded[:, self.variable], snap=False)
        settable = self.space.settable(x)
        at_stop = abs(x - settable) < 1e-11 * (self.space.upper - self.space.lower)
        return np.where(self.variable < 0, self.fixed, np.where(at_stop, settable, x))

    def values(self, designs: Array) -> Array:
        """(designs, names)."""
        x = self._rows(designs)
        return self._named(x, self.model.predict(x))

    def ends(self, designs: Array, level: float) -> tuple[Array, Array]:
        """Like `values`, with each output at the lower and at the upper end of its interval."""
        x = self._rows(designs)
        lower, upper = self.model.interval(x, level)
        return self._named(x, lower), self._named(x, upper)

    def slopes(self, design: Array) -> Array:
        """The exact derivatives of one design's values: (names, variables)."""
        x = self._rows(design[None])
        moves = (self.variable[..., None] == np.arange(self.size)) / self.space.unit_slope(x)[..., None]
        cells = np.concatenate([moves, self.model.gradient(x) @ moves], axis=1)
        slopes: Array = cells.reshape(-1, self.size)[self._cells]
        return slopes

    def at_each_condition(self, expression: Expression) -> list[Expression]:
        """An expression on the model's inputs, rewritten in this problem's names."""
        return [
            Expression(
                expression.text,
                tuple(own[step] if isinstance(step, int) else step for step in expression.steps),
            )
            for own in self._own_inputs
        ]

    def _rows(self, designs: Array) -> Array:
        return self.points(designs).reshape(-1, len(self.space))

    def _named(self, x: Array, y: Array) -> Array:
        return np.hstack([x, y]).reshape(len(x) // len(self.fixed), -1)[:, self._cells]


def extremes(expression: Expression, values: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The least and the most that an expression takes, with each output at an end of its interval."""
    rising = expression.with_slopes(values)[1] >= 0
    corners = [expression(np.where(rising, *pair)) for pair in ((lower, upper), (upper, lower))]
    reached = np.array([expression(values), *corners])
    return reached.min(axis=0), reached.max(axis=0)
