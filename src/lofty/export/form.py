"""The standard form: a function of one point, as a straight-line program on vectors.

This is all that a target has to spell. `tracing.py` records it from the model's own NumPy.

    input        the point
    constant     the numbers in `table`
    take         the entries of its argument at the positions in `table`
    join         its arguments, end to end
    product      its argument, as (batches, rows, inner), times `table`, which is (batches, inner, columns)
    ELEMENTWISE  entry by entry. An argument with one entry stands for as many as are needed

A field needs two more, which only the report spells:

    sort         its argument, in rising order
    interp       numpy.interp of its three arguments

And `double_word.py` adds two, which only ONNX spells:

    round        its argument, to the nearest whole number
    lookup       the entries of `table` at the positions that its argument holds
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lofty.arrays import Array

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "less": lambda a, b: (a < b).astype(a.dtype),
    "where": np.where,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
}
_VALUES_AT_A_TIME = 16_000_000


@dataclass(frozen=True)
class Step:
    operation: str
    size: int
    """The length of the vector that it gives."""
    arguments: tuple[int, ...] = ()
    """The positions of earlier steps."""
    table: NDArray[Any] = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Form:
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    """The positions of the steps that give the function's values."""

    @classmethod
    def pruned(cls, steps: Sequence[Step], results: Sequence[int]) -> Self:
        """The form without the steps that no result needs. The input stays first."""
        needed = {0, *results}
        for at in reversed(range(len(steps))):
            if at in needed:
                needed.update(steps[at].arguments)
        moved = {old: new for new, old in enumerate(sorted(needed))}
        kept = (
            replace(steps[at], arguments=tuple(moved[old] for old in steps[at].arguments)) for at in moved
        )
        return cls(tuple(kept), tuple(moved[at] for at in results))

    def spell(self, spelling: Callable[..., Any]) -> list[Any]:
        """Call `spelling(step, *arguments)` on each step, with what it gave for that step's arguments."""
        values: dict[int, Any] = {}
        for at, step in enumerate(self.steps):
            values[at] = spelling(step, *[values[each] for each in step.arguments])
            for each in self._spent[at]:
                del values[each]
        return [values[at] for at in self.results]

    def only(self, *results: int) -> Self:
        """The form of some of its results."""
        return self.pruned(self.steps, [self.results[at] for at in results])

    def __call__(self, x: Array) -> list[Array]:
        """Each result, (points, size), at the points `x`, (points, inputs), in the precision of `x`."""
        blocks = (self.at_once(x[rows]) for rows in self.blocks(len(x)))
        return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]

    def with_every_step(self) -> Self:
        """The form whose results are all its steps."""
        return replace(self, results=tuple(range(len(self.steps))))

    def blocks(self, points: int) -> list[slice]:
        """The points in parts, each of which is small enough to be worked out at once."""
        sizes = np.array([step.size for step in self.steps])
        held = np.cumsum(sizes - [sizes[spent].sum() for spent in self._spent])
        count = max(_VALUES_AT_A_TIME // int(held.max()), 1)
        return [slice(start, start + count) for start in range(0, points, count)]

    @cached_property
    def _spent(self) -> list[list[int]]:
        """For each step, the earlier ones that nothing needs after it."""
        last_uses = {each: at for at, step in enumerate(self.steps) for each in step.arguments}
        spent: list[list[int]] = [[] for _ in self.steps]
        for each in last_uses.keys() - set(self.results):
            spent[last_uses[each]].append(each)
        return spent

    def at_once(self, x: Array) -> list[Array]:
        def value(step: Step, *arguments: Array) -> Any:
            if step.operation == "take":
                return arguments[0][:, step.table]
            table = step.table.astype(x.dtype, copy=False)
            match step.operation:
                case "input":
                    return x
                case "constant":
                    return np.broadcast_to(table, (len(x), step.size))
                case "join":
                    return np.hstack(arguments)
                case "product":
                    return product(arguments[0], table)
                case "sort":
                    return np.sort(arguments[0])
                case "interp":
                    return np.array(list(map(np.interp, *arguments)))
                case "round":
                    return np.rint(arguments[0])
                case "lookup":
                    return table[arguments[0].astype(int)]
            return ELEMENTWISE[step.operation](*arguments)

        with np.errstate(all="ignore"):  # Both sides of a `where` are worked out.
            return self.spell(value)


def product(a: Array, table: Array) -> Array:
    """The step `product`, for a row of `a` at each point."""
    batches, inner, _ = table.shape
    rows = a.reshape(len(a), batches, -1).swapaxes(0, 1).reshape(batches, -1, inner)
    return (rows @ table).reshape(batches, len(a), -1).swapaxes(0, 1).reshape(len(a), -1)
