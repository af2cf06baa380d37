"""What a study is about."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from lofty import limits as sizes
from lofty.acquisition.designs import draw
from lofty.arrays import Array, Mask
from lofty.data.points import held_values
from lofty.data.runs import Limit, Symmetry
from lofty.errors import DataError
from lofty.fields.tables import Declared, declared_fields
from lofty.names import as_names, listed, suggestion
from lofty.optimization.goal import Goal
from lofty.optimization.problem import Problem
from lofty.rows.knowledge import checked_limits, checked_symmetry, mirror_signs
from lofty.solvers.base import Point, Solver
from lofty.space.region import Region
from lofty.space.space import Bounds, Space
from lofty.study.spec.costs import Amount, Costs
from lofty.study.store.state import Settings
from lofty.surrogate.methods import METHODS, get_method

RESERVED = ("run", "level", "status", "seconds", "reason")
FIRST_BATCH, FIRST_OF_SEARCH = 5, 3
"""A search gains more from one more round than from a larger first batch."""
Sweeps = Sequence[str] | Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Spec:
    """The one description of a study, whether it came from Python, from a study file or from a store."""

    space: Space
    outputs: tuple[str, ...]
    levels: tuple[str, ...]
    budgets: dict[str, int]
    sweeps: dict[str, tuple[str, ...]]
    initial: int | None
    method: str
    seed: int
    options: Any
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The outputs that were declared to be fields, with the names of their coordinates in tables."""
    symmetry: Symmetry | None = None
    limits: tuple[Limit, ...] = ()
    goal: Goal | None = None
    costs: Costs = field(default_factory=Costs)

    @classmethod
    def checked(
        cls,
        bounds: Bounds,
        outputs: Sequence[str],
        levels: Sequence[str],
        runs: Mapping[str, int] | int | None,
        initial: int | None,
        constraints: Sequence[str],
        method: str,
        seed: int,
        options: Any,
        sweep: Sweeps,
        fields: Declared = None,
        symmetry: Any = None,
        limits: Any = None,
        goal: Mapping[str, Any] | None = None,
        costs: Mapping[str, Amount] | None = None,
        budget: Amount | None = None,
    ) -> Self:
        space = Space.from_bounds(bounds, constraints)
        declared, levels = declared_fields(fields), as_names(levels, "levels")
        outputs = as_names(outputs, "outputs") if len(outputs) or not declared else ()
        outputs = (*outputs, *(name for name in declared if name not in outputs))
        sizes.check(len(space), sizes.INPUTS, "inputs", "The study")
        sizes.check(len(outputs), sizes.OUTPUTS, "outputs", "The study")
        for name in (*space.names, *outputs):
            if name in RESERVED:
                raise DataError(
                    f"{name} cannot name an input or output: runs.csv has such a column. Rename it."
                )
            if name in space.names and name in outputs:
                raise DataError(f"{name} is both an input and an output. Remove one of them.")
        if len(space.constants) == len(space):
            raise DataError("Every input is fixed, so all runs would be the same. Give one of them bounds.")
        for cheap, dear in (("low", "high"), ("coarse", "fine"), ("cheap", "expensive"), ("lf", "hf")):
            if {cheap, dear} <= set(levels) and levels.index(cheap) > levels.index(dear):
                raise DataError(
                    f"Levels go cheapest first, and the last is modelled. Put {cheap} before {dear}."
                )
        sweeps = sweep if isinstance(sweep, Mapping) else dict.fromkeys(levels, sweep)
        mirror = checked_symmetry(symmetry, space, outputs)
        spec = cls(
            space,
            outputs,
            levels,
            budgets_of(runs, levels),
            {
                level_among(level, levels): _swept(names, space)
                for level, names in sweeps.items()
                if len(names)
            },
            None if initial is None else whole(initial, "initial"),
            method,
            whole(seed, "seed", least=0),
            get_method(method).checked(options),
            declared,
            mirror,
            checked_limits(limits, outputs, mirror),
        )
        if space.constraints:  # This raises if they leave no room.
            draw(1, len(space), spec.region(levels[-1]), np.random.default_rng(0))
        return spec.aiming(goal).costing(costs, budget)

    def aiming(self, given: Mapping[str, Any] | None) -> Self:
        """With the goal that these arguments of `Goal.of` describe, if they describe any."""
        if not given or all(value is None or value in ((), [], {}) for value in given.values()):
            return replace(self, goal=None)
        self._require_posterior("search for a goal")
        spec = replace(self, goal=Goal.of(**given))
        problem, space = spec.problem(), self.space
        if not any(
            at >= 0 and self.is_given(self.top)[column] for column, at in enumerate(problem.variable.max(0))
        ):
            raise DataError("The goal holds every input that a run is given, which leaves nothing to search.")
        for row, at in np.argwhere((problem.fixed < space.lower) | (problem.fixed > space.upper)):
            raise DataError(
                f"The goal holds {space.names[at]} at {problem.fixed[row, at]:g}, outside its bounds "
                f"[{space.lower[at]:g}, {space.upper[at]:g}]."
            )
        return spec

    def costing(self, costs: Mapping[str, Amount] | None, budget: Amount | None) -> Self:
        spec = replace(self, costs=Costs.checked(costs, budget, self.levels))
        if budget is not None:
            self._require_posterior("choose a level by its cost")
        return spec

    def budgeted(
        self, runs: Mapping[str, int] | int | None, costs: Mapping[str, Amount] | None, budget: Amount | None
    ) -> Self:
        """Counts of runs and a total budget, if given one without the other, each replace the other."""
        counts, before = budgets_of(runs, self.levels), self.costs.stored()
        if budget is None:
            counts, budget = self.budgets | counts, None if counts else before["budget"]
        return replace(self, budgets=counts).costing(before["costs"] if costs is None else costs, budget)

    def _require_posterior(self, job: str) -> None:
        if not get_method(self.method).weighs_levels:
            able = " or ".join(name for name, method in METHODS.items() if method.weighs_levels)
            raise DataError(
                f"The method {self.method} cannot {job}, since it places its runs by its own rule. "
                f"Use {able}."
            )

    def problem(self, held: Mapping[int, float] | None = None) -> Problem:
        """The goal in numbers, with only the outputs that it names, and with some inputs `held` by column."""
        assert self.goal is not None
        outputs = [name for name in self.outputs if name not in self.fields]
        fix = held_values(self.goal.fix, self.space) | dict(held or {})
        free = {self.space.names[at]: value for at, value in fix.items() if value is not None}
        return Problem(self.space, outputs, replace(self.goal, fix=self.space.spelled(free))).lean

    def runs_per_design(self) -> int:
        return self.problem().runs_per_design(~self.is_given(self.top)) if self.goal else 1

    @classmethod
    def from_stored(cls, stored: Settings) -> Self:
        return cls.checked(**stored | {"options": options_from(stored["method"], stored["options"])})

    @property
    def top(self) -> str:
        return self.levels[-1]

    @property
    def first_batch(self) -> int:
        return self.initial or (FIRST_OF_SEARCH if self.goal else FIRST_BATCH)

    def level(self, name: str | None) -> str:
        return self.top if name is None else level_among(name, self.levels)

    def swept(self, level: str) -> tuple[str, ...]:
        return self.sweeps.get(level, ())

    def optional(self, level: str) -> tuple[str, ...]:
        """The outputs that a run may lack: at a cheap level, the fields, if it has anything else to give."""
        return tuple(self.fields) if level != self.top and len(self.fields) < len(self.outputs) else ()

    def given(self, level: str) -> tuple[str, ...]:
        """The inputs that a run at this level is given."""
        return tuple(name for name in self.space.names if name not in self.swept(level))

    def is_given(self, level: str) -> Mask:
        return np.isin(self.space.names, self.given(level))

    def named(self, level: str, points: Array) -> list[Point]:
        """A level's points, (count, given inputs), as solvers and records have them."""
        names = self.given(level)
        return [dict(zip(names, point, strict=True)) for point in points.tolist()]

    def as_written(self, solver: object, point: Point) -> Point:
        """A record's point, rounded as the solver's input file will have it."""
        if not isinstance(solver, Solver):
            return point
        written = solver.as_written(self.space.spelled(point))
        return {
            name: point[name] if isinstance(value, str) else float(value) for name, value in written.items()
        }

    def region(self, level: str, held: Mapping[int, float] | None = None) -> Region:
        """Where a level's runs may be made, with some inputs `held` by column."""
        signs = mirror_signs(self.symmetry, self.space) if self.symmetry else None
        return Region(self.space, ~self.is_given(level), held or {}, signs)

    def padded(self, level: str, points: Array) -> Array:
        """A level's points with a column for every input. Swept ones are NaN."""
        x = np.full((len(points), len(self.space)), np.nan)
        x[:, self.is_given(level)] = points
        return x

    def allows(self, level: str, points: Array) -> Mask:
        """Which of a level's points the constraints allow. A sweep passes if any part of it does."""
        return self.region(level).meets_constraints(self.padded(level, points))

    def stored(self) -> Settings:
        """The arguments of `checked`, in plain values. A new one with a default needs no new format."""
        return {
            "bounds": self.space.as_bounds(),
            "outputs": list(self.outputs),
            "levels": list(self.levels),
            "runs": self.budgets,
            "initial": self.initial,
            "constraints": list(self.space.constraints),
            "method": self.method,
            "seed": self.seed,
            "options": json.loads(json.dumps(asdict(self.options))),
            "sweep": {level: list(names) for level, names in self.sweeps.items()},
            "fields": {name: list(axes) for name, axes in self.fields.items()},
            "symmetry": self.symmetry and {key: list(names) for key, names in asdict(self.symmetry).items()},
            "limits": {name: [None if np.isinf(end) else end for end in ends] for name, *ends in self.limits},
            "goal": self.goal and json.loads(json.dumps(asdict(self.goal), default=float)),
            **self.costs.stored(),
        }


def options_from(method: str, values: Mapping[str, Any]) -> Any:
    """A method's options, from the plain values of a study file or a store."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(get_method(method).options).validate_python(values, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        raise DataError(
            f"options.{'.'.join(map(str, first['loc']))}, for method {method}: {first['msg']}."
        ) from None


def budgets_of(runs: Mapping[str, int] | int | None, levels: Sequence[str]) -> dict[str, int]:
    """Each level's budget. A lone number is the highest level's."""
    budgets = {} if runs is None else runs if isinstance(runs, Mapping) else {levels[-1]: runs}
    return {
        level_among(level, levels): whole(n, f"runs at level {level}", least=0)
        for level, n in budgets.items()
    }


def level_among(name: str, levels: Sequence[str]) -> str:
    if name not in levels:
        raise DataError(
            f"There is no level {name!r}.{suggestion(str(name), levels)} The levels are: {listed(levels)}."
        )
    return name


def whole(value: Any, what: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= (
        2**63 if what == "seed" else sizes.ROWS
    ):
        raise DataError(f"{what} must be a whole number from {least} to {sizes.ROWS:,}, not {value!r}.")
    return int(value)


def _swept(names: Sequence[str], space: Space) -> tuple[str, ...]:
    swept = as_names(names, "sweep")
    for name in swept:
        if name not in space.names:
            raise DataError(f"sweep names {name}, which is no input.{suggestion(name, space.names)}")
        at = space.names.index(name)
        if space.choices[at] or space.equalities[0][:, at].any():
            raise DataError(
                f"sweep names {name}, but a run cannot sweep a choice, or an input of an equality."
            )
    if len(swept) == len(space):
        raise DataError("sweep names every input, which leaves nothing to choose. Remove one, or the key.")
    return swept
