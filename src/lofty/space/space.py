"""The design space: named inputs, the values that each can take, and constraints between them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np

from lofty import limits
from lofty.arrays import Array, Mask
from lofty.errors import DataError
from lofty.names import as_names, folded, listed, locate
from lofty.space.bounds import Bounds, Input, checked_input, qualified, step_decimals
from lofty.space.expression import Constraint, Expression
from lofty.space.parsing import Discrete, parse_condition, parse_constraints

__all__ = ["Bounds", "Space"]

NEAR = 0.01
"""An input that was measured within this share of its range of a setting counts as set there."""
_PRINTED = 5e-6
"""The share of its size by which a number changes when it is printed to six digits."""
_MOST_STEPS = 10_000
_OPTIONAL = ("values", "steps", "choices", "units", "when", "was")
"""The fields of a Space that hold the optional fields of each Input."""


@dataclass(frozen=True)
class Space:
    """Maps the user's units to the unit box, in which models and samplers work.

    A named choice is one column, which holds its position among the choices. An input is *inactive* where
    its `when` does not hold. The unit box then has it at one fixed place, so it has no effect on any model.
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
    when: tuple[str, ...] = ()
    """For each input, the condition under which it has an effect, if it does not always have one."""
    was: tuple[float | None, ...] = ()
    """For each input, its value in runs that do not give it, if that was stated."""

    def __post_init__(self) -> None:
        for field, nothing in zip(_OPTIONAL, Input._field_defaults.values(), strict=True):
            if not getattr(self, field):
                object.__setattr__(self, field, (nothing,) * len(self))

    @classmethod
    def from_bounds(cls, bounds: Bounds, constraints: Sequence[str] = ()) -> Self:
        if not isinstance(bounds, Mapping) or not bounds:
            raise DataError("bounds must name at least one input, as in {'alpha': (-4, 12)}.")
        names = as_names(bounds, "bounds")
        rules = (constraints,) if isinstance(constraints, str) else tuple(constraints)
        return cls._of(names, [checked_input(*item) for item in bounds.items()], rules)

    @classmethod
    def _of(cls, names: tuple[str, ...], inputs: Sequence[Input], constraints: tuple[str, ...]) -> Self:
        lower, upper, log, *rest = zip(*inputs, strict=True)
        space = cls(names, np.array(lower), np.array(upper), np.array(log), constraints, *rest)
        space.conditions, space.equalities  # noqa: B018 (They raise for a text that makes no sense.)
        return space

    @property
    def _inputs(self) -> list[Input]:
        columns = (getattr(self, field) for field in ("lower", "upper", "log", *_OPTIONAL))
        return [Input(*values) for values in zip(*columns, strict=True)]

    def updated(self, bounds: Bounds) -> Self:
        """The space, with new bounds for some of its inputs, or with only a `when` or `was` for them."""
        inputs = self._inputs
        columns = locate(list(bounds), self.names, "bounds: the model", "input")
        for at, given in zip(columns, bounds.values(), strict=True):
            if isinstance(given, Mapping) and given.keys() <= {"when", "was"}:
                inputs[at] = qualified(self.names[at], inputs[at], given)
            else:
                inputs[at] = checked_input(self.names[at], given)
        return self._of(self.names, inputs, self.constraints)

    def only(self, names: Sequence[str]) -> Self:
        """The space of some of its inputs, without the constraints. They must include what `when` reads."""
        inputs = dict(zip(self.names, self._inputs, strict=True))
        return self._of(tuple(names), [inputs[name] for name in names], ())

    def as_bounds(self) -> dict[str, Any]:
        """Bounds that JSON can hold, and from which `from_bounds` makes this space again."""
        bounds: dict[str, Any] = {}
        for at, name in enumerate(self.names):
            ends = [float(self.lower[at]), float(self.upper[at])]
            scale = "log" if self.log[at] else ""
            keys = {
                "bounds": [] if self.values[at] or self.choices[at] else ends,
                "values": list(self.values[at]),
                "choices": list(self.choices[at]),
                "step": self.steps[at],
                "scale": scale,
                "unit": self.units[at],
                "when": self.when[at],
            }
            stated = {key: value for key, value in keys.items() if value}
            if (was := self.was[at]) is not None:
                stated["was"] = self.choices[at][int(was)] if self.choices[at] else was
            bounds[name] = [*ends, scale or "linear"] if stated.keys() <= {"bounds", "scale"} else stated
        return bounds

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def discrete_choices(self) -> Discrete:
        """What a parser must know of the inputs."""
        return {at: self.choices[at] for at in self.discrete}

    @cached_property
    def conditions(self) -> dict[int, Expression]:
        """By column, 1 where an input with a `when` is active. Each follows those that it depends on."""
        own = {
            at: parse_condition(text, self.names, self.discrete_choices)
            for at, text in enumerate(self.when)
            if text
        }
        try:
            order = list(TopologicalSorter({at: own[at].columns for at in own}).static_order())
        except CycleError as cycle:
            names = listed(dict.fromkeys(self.names[at] for at in cycle.args[1]))
            raise DataError(
                f"`when` goes round in a circle: {names}. No input can depend on itself."
            ) from None
        conditions: dict[int, Expression] = {}
        for at in (at for at in order if at in own):
            steps = own[at].steps
            for parent in sorted(own[at].columns & conditions.keys()):
                steps = (*steps, *conditions[parent].steps, "min")
            limits.check(len(steps), _MOST_STEPS, "terms", f"The condition of {self.names[at]}")
            conditions[at] = Expression(own[at].text, steps)
        return conditions

    @cached_property
    def rules(self) -> list[Constraint]:
        """The constraints, parsed."""
        parsed = (parse_constraints(text, self.names, self.discrete_choices) for text in self.constraints)
        return [rule.where_active(self.conditions) for rules in parsed for rule in rules]

    @cached_property
    def equalities(self) -> tuple[Array, Array]:
        """The equalities as `matrix @ x = totals`, in the user's units."""
        rows = []
        for rule in (rule for rule in self.rules if rule.equality):
            if any(self.choices[at] or self.when[at] for at in rule.margin.columns):
                raise DataError(
                    f"The equality {rule.text!r} reads a choice, or an input that has a `when`. Use <= or "
                    ">=, or leave one input out and work it out in the solver."
                )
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

    @cached_property
    def constants(self) -> dict[str, float]:
        """The inputs that have only one value."""
        return {self.names[at]: float(self.lower[at]) for at in np.flatnonzero(self.lower == self.upper)}

    @cached_property
    def discrete(self) -> dict[int, Array]:
        """By column, all the values of each input that has listed values, a step or choices."""
        discrete = {}
        for at, (values, step, choices) in enumerate(zip(self.values, self.steps, self.choices, strict=True)):
            if step:
                count = round((self.upper[at] - self.lower[at]) / step) + 1
                rounded = np.round(self.lower[at] + step * np.arange(count), step_decimals(step))
                discrete[at] = rounded.clip(self.lower[at], self.upper[at])
            elif values or choices:
                discrete[at] = np.array(values or range(len(choices)), dtype=float)
        return discrete

    def allows(self, x: Array, measured: Mask | bool = False) -> Mask:
        """Which points, in the user's units, meet the constraints.

        An equality holds to six digits. Points that were `measured`, and not set, need only be `NEAR` an
        equality, and meet the inequalities to six digits.
        """
        x = self.imputed(x)
        allowed = np.ones(len(x), dtype=bool)
        for rule in (rule for rule in self.rules if not rule.equality):
            greater, lesser = rule.greater(x), rule.lesser(x)
            # Steps of 0.1 and 0.2 come to 0.3, but for rounding.
            holds = (greater >= lesser) | np.isclose(greater, lesser, rtol=1e-14, atol=0)
            if np.any(measured):
                margins, slopes = rule.margin.with_slopes(x)
                holds |= measured & (margins >= -_PRINTED * np.nansum(abs(slopes * x), axis=1))
            allowed &= holds
        for row, total in zip(*self.equalities, strict=True):
            share = np.where(measured, NEAR, 1e-7)
            tolerance = share * (abs(row) @ (self.upper - self.lower)) + _PRINTED * abs(x) @ abs(row)
            allowed &= abs(x @ row - total) <= tolerance
        return allowed

    def active(self, x: Array) -> Mask:
        """Which inputs have an effect at each point, (..., inputs). One whose condition is unknown has."""
        rows = np.reshape(x, (-1, len(self)))
        active = np.ones(rows.shape, dtype=bool)
        for at, condition in self.conditions.items():
            active[:, at] = ~(condition(rows) < 0.5)
            rows = self._with_placeholder(rows, at, ~active[:, at])
        return active.reshape(np.shape(x))

    def imputed(self, x: Array) -> Array:
        """Points (..., inputs), with each inactive input at the setting nearest the middle of its range."""
        if not self.conditions:
            return x
        rows = x.reshape(-1, len(self))
        for at, condition in self.conditions.items():
            rows = self._with_placeholder(rows, at, condition(rows) < 0.5)
        return rows.reshape(x.shape)

    def completed(self, x: Array) -> Array:
        """One level's runs, (rows, inputs), with their blanks filled by `was` and inactive inputs imputed.

        An input that the level lacks where it is active is blank in every row.
        """
        x = np.where(np.isnan(x), np.array(self.was, dtype=float), x)
        imputed = self.imputed(x)
        return np.where(np.isnan(x).all(axis=0) & np.isnan(imputed).any(axis=0), np.nan, imputed)

    def to_unit(self, x: Array) -> Array:
        """Points as models see them. Exports record what it does."""
        unit = self.scaled(self.imputed(x))
        # NaN stands for an input that a level lacks. An export's one point is no array, and has none.
        return np.where(np.isnan(x), np.nan, unit) if self.conditions and isinstance(x, np.ndarray) else unit

    def scaled(self, x: Array) -> Array:
        """Each input as a share of its range, whether it is active or not."""
        centre, width = self._frame
        return (self._straightened(x) - centre) / width + 0.5

    def from_unit(self, unit: Array, snap: bool = True) -> Array:
        """Points of the unit box in the user's units: within the bounds and, with `snap`, settable."""
        centre, width = self._frame
        x = (unit - 0.5) * width + centre
        x = np.clip(np.exp(x, out=x, where=self.log), self.lower, self.upper)
        return self.settable(x) if snap else x

    def settable(self, x: Array) -> Array:
        """Points in the user's units, with each discrete input at its nearest value."""
        x = np.array(x, dtype=float) if self.discrete else x
        for at, values in self.discrete.items():
            between = np.sqrt(values[1:] * values[:-1]) if self.log[at] else (values[1:] + values[:-1]) / 2
            x[..., at] = np.where(np.isnan(x[..., at]), np.nan, values[np.searchsorted(between, x[..., at])])
        return x

    def snap(self, unit: Array) -> Array:
        """Points of the unit box, with each discrete input at its nearest value."""
        if not self.discrete:
            return unit
        return np.where(
            np.isin(range(len(self)), list(self.discrete)), self.scaled(self.from_unit(unit)), unit
        )

    def unit_slope(self, x: Array) -> Array:
        """The derivative of `to_unit` at each point, along each input. It is 0 for an inactive one."""
        slope: Array = 1 / (self._frame[1] * np.where(self.log, x, 1.0))
        return slope * self.active(x) if self.conditions else slope

    def columns(self, x: Array) -> dict[str, Any]:
        """Points (rows, inputs) as the columns of a table for the user, with choices as text."""
        columns: dict[str, Any] = dict(zip(self.names, x.T, strict=True))
        for name, choices in zip(self.names, self.choices, strict=True):
            if choices:
                positions = np.nan_to_num(columns[name], nan=-1).round().astype(int)
                columns[name] = np.array([*choices, None], dtype=object)[positions]
        return columns

    def blanked(self, x: Array) -> Array:
        """Runs as a table shows them, with NaN for each inactive input."""
        return np.where(self.active(x), x, np.nan)

    def spelled(self, point: Mapping[str, float | str]) -> dict[str, Any]:
        """A point for a solver or a person: a choice is text, and an input of whole numbers an int."""
        spelled: dict[str, Any] = dict(point)
        for at, values in self.discrete.items():
            value = point.get(self.names[at], "")
            if not isinstance(value, str) and float(value).is_integer() and not (values % 1).any():
                spelled[self.names[at]] = self.choices[at][int(value)] if self.choices[at] else int(value)
        return spelled

    def named(self, x: Array) -> dict[str, Any]:
        """One point by name, as a study stores it: a choice is text, and NaN is left out."""
        return {
            name: choices[int(value)] if choices else value
            for name, choices, value in zip(self.names, self.choices, x.tolist(), strict=True)
            if math.isfinite(value)
        }

    def array(self, points: Iterable[Mapping[str, Any]]) -> Array:
        """(points, inputs), from points by name whose choices are text. What one does not give is NaN."""
        points = list(points)
        x = np.empty((len(points), len(self)))
        for at, (name, choices) in enumerate(zip(self.names, self.choices, strict=True)):
            if choices:
                positions = {folded(choice): position for position, choice in enumerate(choices)}
                x[:, at] = [positions[folded(p[name])] if name in p else np.nan for p in points]
            else:
                x[:, at] = [point.get(name, np.nan) for point in points]
        return x

    def _with_placeholder(self, rows: Array, at: int, inactive: Mask) -> Array:
        columns = [rows[:, column] for column in range(len(self))]
        columns[at] = np.where(inactive, self._middle[at], columns[at])
        return np.stack(columns, axis=1)

    @cached_property
    def _middle(self) -> Array:
        with np.errstate(invalid="ignore"):  # While `fit` reads its tables, bounds may still be open.
            return np.nan_to_num(self.from_unit(np.full(len(self), 0.5)))

    def _straightened(self, x: Array) -> Array:
        return np.where(self.log, np.log(np.where(self.log, x, 1.0)), x) if self.log.any() else x

    @cached_property
    def _frame(self) -> tuple[Array, Array]:
        lower, upper = self._straightened(self.lower), self._straightened(self.upper)
        # A constant input has no width of its own.
        return (lower + upper) / 2, np.where(upper > lower, upper - lower, np.maximum(abs(lower), 1.0))
