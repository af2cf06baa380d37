"""A goal in numbers: which inputs are free, and the figures by which a design is judged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lofty.answers.uncertainty import Uncertainty
from lofty.arrays import Array, Mask
from lofty.data.points import held_values
from lofty.errors import DataError
from lofty.optimization.goal import Goal
from lofty.space.expression import Constraint, Expression, Statistic, Step
from lofty.space.parsing import parse, parse_constraints
from lofty.space.space import Space


class Problem:
    """Maps designs, whose variables lie in the unit box, to a table of named values.

    A design has one point for each flight condition. An input that no condition names is shared by all.
    Its *figures* are its costs, which are to be low, and then the margins by which it meets the constraints.
    """

    def __init__(self, space: Space, outputs: Sequence[str], goal: Goal) -> None:
        self.space = space
        self.outputs = tuple(outputs)
        self.goal = goal
        self.uncertainty = Uncertainty.of(space, goal.uncertain, goal.tolerances)
        self.statistics: list[Statistic] = []
        """Their columns follow those of `names`."""
        self._lay_out()
        columns = dict(enumerate((self.cells % self._width).tolist()))
        discrete = {at: space.choices[column] for at, column in columns.items() if column in space.discrete}
        self.objectives = [parse(text, self.names, discrete, self.statistics) for text in goal.objectives]
        self.signs = np.r_[np.ones(len(goal.minimize)), -np.ones(len(goal.maximize))]
        self.costs = [
            objective if sign > 0 else Expression(objective.text, (*objective.steps, "USub"))
            for objective, sign in zip(self.objectives, self.signs, strict=True)
        ]
        conditions = {
            at: space.conditions[column].moved(self._input_names(self.cells[at] // self._width))
            for at, column in columns.items()
            if column in space.conditions
        }
        parsed = (parse_constraints(text, self.names, discrete, self.statistics) for text in goal.subject_to)
        self.constraints = [rule.where_active(conditions) for rules in parsed for rule in rules]
        self.expressions = [*self.costs, *(rule.margin for rule in self.constraints)]
        self._check()

    def _lay_out(self) -> None:
        space = self.space
        inputs = space.names
        conditions = self.goal.conditions
        held = {inputs.index(name): value for name, value in space.constants.items()}
        fix = held_values(self.goal.fix, space)
        held_too = held | fix | self.uncertainty.medians
        settings = [held_values(setting, space) for setting in conditions.values()] or [{}]
        own = set().union(*settings)
        for at in self.uncertainty.distributions.keys() & (own | fix.keys()):
            raise DataError(
                f"{inputs[at]} is both set and uncertain. Leave it out of one, or give it a tolerance."
            )
        for at, condition in space.conditions.items():
            if condition.columns & own:  # It may be active at one flight condition, and not at another.
                own.add(at)

        self.fixed = np.full((len(settings), len(inputs)), np.nan)
        self.variable = np.full(self.fixed.shape, -1)
        variables: dict[tuple[int, int], int] = {}
        for row, column in np.ndindex(*self.fixed.shape):
            if (value := (held_too | settings[row]).get(column)) is None:
                key = (row if column in own else 0, column)
                self.variable[row, column] = variables.setdefault(key, len(variables))
            else:
                self.fixed[row, column] = value
        self.size = len(variables)
        self.columns = [column for _, column in variables]
        """The input that each variable sets."""
        self.shared: Mask = ~np.isin(range(len(inputs)), list(own))

        # Each name picks one cell of the (conditions, inputs + outputs) table.
        self._width = len(inputs) + len(self.outputs)
        self.prefixes = [f"{condition}." for condition in conditions] or [""]
        cells = {name: at for at, name in enumerate(inputs) if at not in own}
        for row, prefix in enumerate(self.prefixes):
            cells |= {prefix + name: row * self._width + at for at, name in enumerate(inputs + self.outputs)}
        self.names = tuple(cells)
        self.cells = np.array(list(cells.values()))

    def _check(self) -> None:
        using = (one.text for one in self.expressions if max(one.columns, default=0) >= len(self.names))
        self.uncertainty.check_use(bool(self.statistics), next(using, self.objectives[0].text))
        for at, objective in enumerate(self.objectives):
            if not objective.columns:
                raise DataError(
                    f"The objective {objective.text!r} is a constant. Use inputs or outputs in it."
                )
            if objective.steps in [other.steps for other in self.objectives[:at]]:
                raise DataError(f"{objective.text!r} is given twice as an objective. Remove one.")

    def _input_names(self, condition: int) -> list[int]:
        """Where each input is among the names, at one flight condition. A shared one has its plain name."""
        prefixes = np.where(self.shared, "", self.prefixes[condition])
        return [
            self.names.index(f"{prefix}{name}")
            for prefix, name in zip(prefixes, self.space.names, strict=True)
        ]

    @property
    def conditions(self) -> int:
        return len(self.fixed)

    @cached_property
    def equal(self) -> Mask:
        """Which of the goal's constraints are equalities."""
        return np.array([rule.equality for rule in self.constraints], dtype=bool)

    @cached_property
    def lean(self) -> "Problem":
        """The problem with only the outputs that its goal names, or with one if it names none."""
        used = {at - len(self.space) for expression in self.expressions for at in self._used(expression)}
        named = [name for at, name in enumerate(self.outputs) if at in used]
        return Problem(self.space, named or self.outputs[:1], self.goal)

    @cached_property
    def rules(self) -> list[Constraint]:
        """The space's own constraints, at each flight condition."""
        return [
            replace(rule, greater=rule.greater.moved(names), lesser=rule.lesser.moved(names))
            for rule in self.space.rules
            # A rule on shared inputs is the same rule at every condition.
            for condition in range(1 if self.shared[list(rule.margin.columns)].all() else self.conditions)
            for names in [self._input_names(condition)]
        ]

    @cached_property
    def discrete(self) -> dict[int, Array]:
        """By variable, the places in the unit box to which it can be set, if they are not all."""
        space = self.space
        places = {}
        for variable, at in enumerate(self.columns):
            if at in space.discrete:
                x = np.where(np.arange(len(space)) == at, space.discrete[at][:, None], space.upper)
                places[variable] = space.scaled(x)[:, at].clip(0, 1)
        return places

    def points(self, designs: Array) -> Array:
        """(designs, conditions, inputs), in the user's units. A variable may lie between its values."""
        padded = np.concatenate([designs, np.zeros((len(designs), 1))], axis=1)
        x = self.space.from_unit(padded[:, self.variable], snap=False)
        if self.space.discrete:
            settable = self.space.settable(x)
            x = np.where(abs(x - settable) < 1e-11 * (self.space.upper - self.space.lower), settable, x)
        return self.space.imputed(np.where(self.variable < 0, self.fixed, x))

    def designs(self, unit: Array) -> Array:
        """The designs that have these points of the unit box, (designs, conditions, inputs)."""
        places = [int(np.argmax(self.variable == variable)) for variable in range(self.size)]
        return unit.reshape(len(unit), self.variable.size)[:, places]

    def values(self, x: Array, y: Array) -> Array:
        """(..., names), from points (designs, conditions, inputs) and outputs (..., conditions, outputs)."""
        table = np.concatenate([np.broadcast_to(x, (*y.shape[:-1], x.shape[-1])), y], axis=-1)
        return table.reshape(*table.shape[:-2], self.conditions * self._width)[..., self.cells]

    def figures(self, x: Array, y: Array) -> Array:
        """(..., figures), from the same as `values`."""
        values = self.values(x, y)
        rows = values.reshape(-1, len(self.names))
        rows = np.hstack([rows, np.full((len(rows), len(self.statistics)), np.nan)])  # No run shows one.
        figures = np.column_stack([expression(rows) for expression in self.expressions])
        return figures.reshape(*values.shape[:-1], len(self.expressions))

    def sensitivities(self, x: Array, y: Array) -> Array:
        """The derivatives of the figures by the outputs: (designs, figures, conditions, outputs)."""
        values = self.values(x, y)
        slopes = np.zeros((len(x), len(self.expressions), self.conditions * self._width))
        for at, expression in enumerate(self.expressions):
            slopes[:, at, self.cells[self._is_output]] = expression.with_slopes(values)[1][:, self._is_output]
        by_output = slopes.reshape(*slopes.shape[:2], self.conditions, self._width)[..., len(self.space) :]
        return np.nan_to_num(by_output, posinf=0, neginf=0)

    def weighted_cost(self, weights: Array) -> Expression:
        steps: tuple[Step, ...] = (0.0,)
        for weight, cost in zip(weights.tolist(), self.costs, strict=True):
            steps += (weight, *cost.steps, "Mult", "Add")
        return Expression("", steps)

    def inputs(self, x: Array) -> dict[str, Any]:
        """One design's points by name, as in `cruise.alpha`. A choice is text."""
        spelled = [self.space.spelled(dict(zip(self.space.names, row, strict=True))) for row in x.tolist()]
        return self.by_name(np.array([list(point.values()) for point in spelled], dtype=object))

    def active_inputs(self, x: Array) -> dict[str, Any]:
        """Those of `inputs` that have an effect."""
        active = self.by_name(self.space.active(x))
        return {name: value for name, value in self.inputs(x).items() if active[name]}

    def by_name(self, cells: Any) -> dict[str, Any]:
        """Of something that is known for each of (conditions, inputs)."""
        return {
            ("" if self.shared[column] else self.prefixes[row]) + self.space.names[column]: cell
            for (row, column), cell in np.ndenumerate(cells)
        }

    def runs_per_design(self, swept: Mask) -> int:
        """Flight conditions that differ only in what a run sweeps share that run."""
        settings = np.where(self.variable < 0, self.fixed, 0), self.variable
        return len(np.unique(np.hstack([part[:, ~swept] for part in settings]), axis=0))

    @cached_property
    def _is_output(self) -> Mask:
        return np.asarray(self.cells % self._width >= len(self.space))

    def _used(self, expression: Expression) -> list[int]:
        """The columns of a table of inputs and outputs that an expression reads, at any condition."""
        inner = (
            one.of.columns
            for at, one in enumerate(self.statistics, len(self.names))
            if at in expression.columns
        )
        return [
            int(self.cells[at] % self._width)
            for at in expression.columns.union(*inner)
            if at < len(self.names)
        ]

    def reads_outputs(self, expression: Expression) -> bool:
        return any(at >= len(self.space) for at in self._used(expression))


def shown(inputs: dict[str, Any], digits: int = 5) -> str:
    return ", ".join(f"{name}={spelled(value, digits)}" for name, value in inputs.items())


def spelled(value: float | str, digits: int) -> str:
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def spread(figures: Array) -> Array:
    """A scale for each column of (designs, figures), which a few wild values do not move."""

    def of(column: Array) -> float:
        if not len(finite := column[np.isfinite(column)]):
            return 1.0
        return float(np.ptp(np.percentile(finite, [10, 90])) or np.ptp(finite) or abs(finite[0]) or 1)

    return np.array([of(column) for column in figures.T])
