"""The design space: named inputs, their bounds and scales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lofty.data.arrays import Array, Mask
from lofty.data.expression import Constraint, parse_constraints
from lofty.data.names import as_names
from lofty.errors import DataError

Bounds = Mapping[str, Sequence[Any]]
"""For each input, `(lower, upper)` or `(lower, upper, "log")`."""


@dataclass(frozen=True)
class Space:
    """Maps the user's units to the unit box, in which models and samplers work."""

    names: tuple[str, ...]
    lower: Array
    upper: Array
    log: Mask
    constraints: tuple[str, ...] = ()

    @classmethod
    def from_bounds(cls, bounds: Bounds, constraints: Sequence[str] = ()) -> Self:
        if not isinstance(bounds, Mapping) or not bounds:
            raise DataError("bounds must name at least one input, as in {'alpha': (-4, 12)}.")
        lower, upper, log = zip(*(_checked(name, ends) for name, ends in bounds.items()), strict=True)
        rules = (constraints,) if isinstance(constraints, str) else tuple(constraints)
        space = cls(as_names(bounds, "bounds"), np.array(lower), np.array(upper), np.array(log), rules)
        for rule in space.rules:
            if rule.equality:
                raise DataError(f"The constraint {rule.text!r} leaves no room for runs. Use <= or >=.")
        return space

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def rules(self) -> list[Constraint]:
        """The constraints, parsed."""
        return [rule for text in self.constraints for rule in parse_constraints(text, self.names)]

    @cached_property
    def constants(self) -> dict[str, float]:
        """The inputs that have only one value."""
        return {self.names[at]: float(self.lower[at]) for at in np.flatnonzero(self.lower == self.upper)}

    def allows(self, x: Array) -> Mask:
        """Which points, in the user's units, meet the constraints."""
        allowed = np.ones(len(x), dtype=bool)
        for rule in self.rules:
            allowed &= rule.greater(x) >= rule.lesser(x)
        return allowed

    def to_unit(self, x: Array) -> Array:
        centre, width = self._frame
        return (self._straightened(x) - centre) / width + 0.5

    def from_unit(self, unit: Array) -> Array:
        """Points of the unit box in the user's units, never rounded past a bound."""
        centre, width = self._frame
        x = (unit - 0.5) * width + centre
        return np.clip(np.exp(x, out=x, where=self.log), self.lower, self.upper)

    def unit_slope(self, x: Array) -> Array:
        """The derivative of `to_unit` at each point, along each input."""
        return 1 / (self._frame[1] * np.where(self.log, x, 1.0))

    def _straightened(self, x: Array) -> Array:
        return np.log(x, out=np.array(x, dtype=float), where=self.log) if self.log.any() else x

    @cached_property
    def _frame(self) -> tuple[Array, Array]:
        lower, upper = self._straightened(self.lower), self._straightened(self.upper)
        # A constant input has no width of its own.
        return (lower + upper) / 2, np.where(upper > lower, upper - lower, np.maximum(abs(lower), 1.0))


def _checked(name: str, ends: Sequence[Any]) -> tuple[float, float, bool]:
    try:
        lower, upper, *scale = ends
        lower, upper = float(lower), float(upper)
    except (TypeError, ValueError):
        raise DataError(f"The bounds of {name} must be two numbers, not {ends!r}.") from None
    if scale not in ([], ["linear"], ["log"]):
        raise DataError(f"The scale of {name} must be 'linear' or 'log', not {scale[0]!r}.")
    if not np.isfinite(upper - lower):
        raise DataError(f"The bounds of {name} must be finite, not {lower:g} and {upper:g}.")
    if lower > upper:
        raise DataError(f"The bounds of {name} are reversed: write [{upper:g}, {lower:g}].")
    if scale == ["log"] and lower <= 0:
        raise DataError(f"{name} has a log scale, so its lower bound must be above 0, not {lower:g}.")
    return lower, upper, scale == ["log"]
