"""The design space: named inputs, the values that each can take, and constraints between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from lofty.arrays import Array, Mask
from lofty.errors import DataError
from lofty.names import as_names, locate
from lofty.space.bounds import Bounds, checked_input
from lofty.space.expression import Constraint, parse_constraints

__all__ = ["Bounds", "Space"]


@dataclass(frozen=True)
class Space:
    """Maps the user's units to the unit box, in which models and samplers work.

    A named choice is one column, which holds its position among the choices.
    """

    names: tuple[str, ...]
    lower: Array
    upper: Array
    log: Mask
    constraints: tuple[str, ...] = ()
    values: tuple[tuple[float, ...], ...] = ()
    """For each input, its listed values in rising order, if it has any."""
    steps: tuple[float, ...] = ()
    """For each input, its step from the lower bound, or 0."""
    choices: tuple[tuple[str, ...], ...] = ()
    """For each input, its named choices, if it has any."""
    units: tuple[str, ...] = ()
    """For each input, its unit, if one was written."""

    def __post_init__(self) -> None:
        for field, nothing in (("values", ()), ("steps", 0.0), ("choices", ()), ("units", "")):
            if not getattr(self, field):
                object.__setattr__(self, field, (nothing,) * len(self))

    @classmethod
    def from_bounds(cls, bounds: Bounds, constraints: Sequence[str] = ()) -> Self:
        if not isinstance(bounds, Mapping) or not bounds:
            raise DataError("bounds must name at least one input, as in {'alpha': (-4, 12)}.")
        names = as_names(bounds, "bounds")
        lower, upper, log, *rest = zip(*(checked_input(*item) for item in bounds.items()), strict=True)
        rules = (constraints,) if isinstance(constraints, str) else tuple(constraints)
        space = cls(names, np.array(lower), np.array(upper), np.array(log), rules, *rest)
        for rule in space.rules:
            space.check_numeric(rule.text, rule.margin.columns)
        space.equalities  # noqa: B018 (It raises for one that is not linear.)
        return space

    def updated(self, bounds: Bounds) -> Self:
        """The space, with new bounds for some of its inputs."""
        fields = ("lower", "upper", "log", "values", "steps", "choices", "units")
        inputs = list(zip(*(getattr(self, field) for field in fields), strict=True))
        for at, given in zip(
            locate(list(bounds), self.names, "bounds: the model", "input"), bounds.values(), strict=True
        ):
            inputs[at] = checked_input(self.names[at], given)
        lower, upper, log, *rest = zip(*inputs, strict=True)
        return type(self)(
            self.names, np.array(lower), np.array(upper), np.array(log), self.constraints, *rest
        )

    def only(self, names: Sequence[str]) -> Self:
        """The space of some of its inputs, without the constraints."""
        bounds = self.as_bounds()
        return self.from_bounds({name: bounds[name] for name in names})

    def as_bounds(self) -> dict[str, Any]:
        """Bounds that JSON can hold, and from which `from_bounds` makes this space again."""
        bounds: dict[str, Any] = {}
        for at, name in enumerate(self.names):
            ends, scale = [float(self.lower[at]), float(self.upper[at])], "log" if self.log[at] else ""
            keys = {
                "bounds": [] if self.values[at] or self.choices[at] else ends,
                "values": list(self.values[at]),
                "choices": list(self.choices[at]),
                "step": self.steps[at],
                "scale": scale,
                "unit": self.units[at],
            }
            stated = {key: value for key, value in keys.items() if value}
            bounds[name] = [*ends, scale or "linear"] if stated.keys() <= {"bounds", "scale"} else stated
        return bounds

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def rules(self) -> list[Constraint]:
        """The constraints, parsed."""
        return [rule for text in self.constraints for rule in parse_constraints(text, self.names)]

    @cached_property
    def equalities(self) -> tuple[Array, Array]:
        """The equalities as `matrix @ x = totals`, in the user's units."""
        rows = []
        for rule in (rule for rule in self.rules if rule.equality):
            x = self.lower + (self.upper - self.lower) * np.random.default_rng(0).random((16, len(self)))
            margins, slopes = rule.margin.with_slopes(x)
            if not np.allclose(slopes, slopes[0], rtol=1e-9, atol=0) or not slopes.any():
                raise DataError(
                    f"The equality {rule.text!r} is not linear in the inputs. Use <= or >=, or leave one "
                    "input out and work it out in the solver."
                )
            rows.append(np.r_[slopes[0], slopes[0] @ x[0] - margins[0]])
        table = np.reshape(rows, (-1, len(self) + 1))
        return table[:, :-1], table[:, -1]

    def check_numeric(self, text: str, columns: Iterable[int]) -> None:
        for at in (at for at in columns if self.choices[at]):
            raise DataError(
                f"{text!r} does arithmetic on {self.names[at]}, which is a choice. Hold it instead."
            )

    @cached_property
    def constants(self) -> dict[str, float]:
        """The inputs that have only one value."""
        return {self.names[at]: float(self.lower[at]) for at in np.flatnonzero(self.lower == self.upper)}

    @cached_property
    def discrete(self) -> dict[int, Array]:
        """By column, all the values of each input that has listed values, a step or choices."""
        stops = {}
        for at, (values, step, choices) in enumerate(zip(self.values, self.steps, self.choices, strict=True)):
            if step:
                count = round((self.upper[at] - self.lower[at]) / step) + 1
                # Three steps of 0.1 are to be 0.3, as a person would type it.
                stops[at] = np.round(self.lower[at] + step * np.arange(count), 10 - int(np.log10(step)))
            elif values or choices:
                stops[at] = np.array(values or range(len(choices)), dtype=float)
        return stops

    def allows(self, x: Array) -> Mask:
        """Which points, in the user's units, meet the constraints."""
        allowed = np.ones(len(x), dtype=bool)
        for rule in (rule for rule in self.rules if not rule.equality):
            greater, lesser = rule.greater(x), rule.lesser(x)
            # Steps of 0.1 and 0.2 come to 0.3, but for rounding.
            allowed &= (greater >= lesser) | np.isclose(greater, lesser, rtol=1e-14, atol=0)
        for row, total in zip(*self.equalities, strict=True):
            allowed &= abs(x @ row - total) <= 1e-7 * abs(row) @ (self.upper - self.lower) + 1e-14 * abs(
                total
            )
        return allowed

    def to_unit(self, x: Array) -> Array:
        centre, width = self._frame
        return (self._straightened(x) - centre) / width + 0.5

    def from_unit(self, unit: Array, snap: bool = True) -> Array:
        """Points of the unit box in the user's units: within the bounds and, with `snap`, settable."""
        centre, width = self._frame
        x = (unit - 0.5) * width + centre
        x = np.clip(np.exp(x, out=x, where=self.log), self.lower, self.upper)
        return self.settable(x) if snap else x

    def settable(self, x: Array) -> Array:
        """Points in the user's units, with each input that has stops at the nearest one."""
        x = np.array(x, dtype=float) if self.discrete else x
        for at, stops in self.discrete.items():
            between = np.sqrt(stops[1:] * stops[:-1]) if self.log[at] else (stops[1:] + stops[:-1]) / 2
            x[..., at] = np.where(np.isnan(x[..., at]), np.nan, stops[np.searchsorted(between, x[..., at])])
        return x

    def snap(self, unit: Array) -> Array:
        """Points of the unit box, with each input that has stops at the nearest one."""
        if not self.discrete:
            return unit
        return np.where(
            np.isin(range(len(self)), list(self.discrete)), self.to_unit(self.from_unit(unit)), unit
        )

    def unit_slope(self, x: Array) -> Array:
        """The derivative of `to_unit` at each point, along each input."""
        return 1 / (self._frame[1] * np.where(self.log, x, 1.0))

    def columns(self, x: Array) -> dict[str, Any]:
        """Points (rows, inputs) as the columns of a table for the user, with choices as text."""
        columns: dict[str, Any] = dict(zip(self.names, x.T, strict=True))
        for name, choices in zip(self.names, self.choices, strict=True):
            if choices:
                positions = np.nan_to_num(columns[name], nan=-1).round().astype(int)
                columns[name] = np.array([*choices, None], dtype=object)[positions]
        return columns

    def spelled(self, point: Mapping[str, float]) -> dict[str, Any]:
        """A point for a solver or a person: a choice is text, and an input of whole numbers an int."""
        spelled: dict[str, Any] = dict(point)
        for at, stops in self.discrete.items():
            if (
                (name := self.names[at]) in point
                and float(point[name]).is_integer()
                and not (stops % 1).any()
            ):
                spelled[name] = self.choices[at][int(point[name])] if self.choices[at] else int(point[name])
        return spelled

    def _straightened(self, x: Array) -> Array:
        return np.where(self.log, np.log(np.where(self.log, x, 1.0)), x) if self.log.any() else x

    @cached_property
    def _frame(self) -> tuple[Array, Array]:
        lower, upper = self._straightened(self.lower), self._straightened(self.upper)
        # A constant input has no width of its own.
        return (lower + upper) / 2, np.where(upper > lower, upper - lower, np.maximum(abs(lower), 1.0))
