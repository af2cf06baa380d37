"""Arithmetic and conditions on named columns, with exact derivatives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lofty.arrays import Array


def _comparison(holds: Callable[[Array, Array], Any]) -> tuple[Callable[..., Any], ...]:
    """1 or 0; or NaN, if a side is not known."""
    return lambda a, b: np.where(holds(a, b), 1.0, 0.0) + 0.0 * (a - b), lambda a, b: 0.0, lambda a, b: 0.0


# Each operation's value, then its derivative with respect to each argument.
_OPERATIONS: dict[str, tuple[Callable[..., Any], ...]] = {
    "Add": (np.add, lambda a, b: 1.0, lambda a, b: 1.0),
    "Sub": (np.subtract, lambda a, b: 1.0, lambda a, b: -1.0),
    "Mult": (np.multiply, lambda a, b: b, lambda a, b: a),
    "Div": (np.divide, lambda a, b: 1 / b, lambda a, b: -a / b**2),
    "Pow": (np.power, lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a)),
    "USub": (np.negative, lambda a: -1.0),
    "UAdd": (np.positive, lambda a: 1.0),
    "abs": (np.abs, np.sign),
    "sqrt": (np.sqrt, lambda a: 0.5 / np.sqrt(a)),
    "exp": (np.exp, np.exp),
    "log": (np.log, lambda a: 1 / a),
    "log10": (np.log10, lambda a: 1 / (a * np.log(10))),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda a: -np.sin(a)),
    "tan": (np.tan, lambda a: 1 / np.cos(a) ** 2),
    "radians": (np.radians, lambda a: np.pi / 180),
    "min": (np.minimum, np.less_equal, np.greater),
    "max": (np.maximum, np.greater_equal, np.less),
    "Lt": _comparison(np.less),
    "LtE": _comparison(np.less_equal),
    "Eq": _comparison(lambda a, b: abs(a - b) <= 1e-7 * abs(b)),  # Also in an export of single precision.
    "Is": _comparison(lambda a, b: abs(a - b) < 0.5),  # Of a choice's position.
    "Not": (lambda a: 1.0 - a, lambda a: 0.0),
    "Where": (
        lambda test, a, b: np.where(test > 0.5, a, b),
        lambda test, a, b: 0.0,
        lambda test, a, b: test,
        lambda test, a, b: 1.0 - test,
    ),
}
FUNCTIONS = {name: len(rules) - 1 for name, rules in _OPERATIONS.items() if name.islower()}
"""Those that users call by name, and how many arguments each takes."""

Step = float | int | str
"""A number, the position of a column, or an operation on the results of the steps before it."""


@dataclass(frozen=True)
class Expression:
    text: str
    steps: tuple[Step, ...]

    @property
    def columns(self) -> set[int]:
        return {step for step in self.steps if isinstance(step, int)}

    def moved(self, columns: Sequence[int]) -> Self:
        """For a table that has each of its columns at another position."""
        return replace(self, steps=tuple(columns[s] if isinstance(s, int) else s for s in self.steps))

    def __call__(self, table: Array) -> Array:
        """The value in each row of (rows, names). NaN or inf where it is undefined."""
        return self._run(table, slopes=False)[0]

    def with_slopes(self, table: Array) -> tuple[Array, Array]:
        """The values, and their derivatives with respect to each column: (rows, names)."""
        return self._run(table, slopes=True)

    def _run(self, table: Array, slopes: bool) -> tuple[Array, Array]:
        flat = np.zeros(table.shape if slopes else 0)
        stack: list[tuple[Array, Array]] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, float):
                    stack.append((np.full(len(table), step), flat))
                elif isinstance(step, int):
                    own = flat + (np.arange(table.shape[1]) == step) if slopes else flat
                    stack.append((1.0 * table[:, step], own))
                else:
                    function, *partials = _OPERATIONS[step]
                    values, inner = zip(*reversed([stack.pop() for _ in partials]), strict=True)
                    total = flat
                    for partial, slope in zip(partials, inner, strict=True):
                        if slope.any():
                            outer = np.reshape(partial(*values), (-1, 1))
                            total = total + np.where(slope == 0, 0.0, outer * slope)
                    stack.append((function(*values), total))
        return stack[0]


STATISTICS = ("mean", "std", "quantile", "probability")


@dataclass(frozen=True)
class Statistic:
    """Of an expression, over inputs that are uncertain. A probability is that of its being 0 or more."""

    kind: str
    of: Expression
    share: float = 0.5
    """Of a quantile."""

    @property
    def range(self) -> tuple[float, float]:
        """What it can be."""
        return {"probability": (0.0, 1.0), "std": (0.0, np.inf)}.get(self.kind, (-np.inf, np.inf))


@dataclass(frozen=True)
class Constraint:
    """`greater >= lesser` or, for an equality, `greater == lesser`."""

    text: str
    greater: Expression
    lesser: Expression
    equality: bool

    @property
    def margin(self) -> Expression:
        """By how much it holds."""
        return Expression(self.text, (*self.greater.steps, *self.lesser.steps, "Sub"))

    def where_active(self, conditions: Mapping[int, Expression]) -> Self:
        """The constraint, waived wherever it reads an input whose condition does not hold.

        One that also reads what that condition reads tells the cases apart by itself, and always applies.
        """
        greater = self.greater.steps
        lesser = self.lesser.steps
        columns = self.margin.columns
        for condition in (conditions[at] for at in sorted(columns & conditions.keys())):
            if not condition.columns <= columns:
                greater = (*condition.steps, *greater, float(not self.equality), "Where")
                lesser = (*condition.steps, *lesser, 0.0, "Where")
        return replace(self, greater=Expression(self.text, greater), lesser=Expression(self.text, lesser))
