"""A study's settings. The arguments of `Study`, the keys of a study file and the stored form follow these."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from lofty.acquisition.designs import draw
from lofty.answers.uncertainty import Uncertainty
from lofty.arrays import Array, Mask
from lofty.data.points import held_values
from lofty.data.runs import Limit, Symmetry
from lofty.errors import DataError
from lofty.fields.tables import declared_fields
from lofty.optimization.goal import Goal
from lofty.optimization.problem import Problem
from lofty.rows.campaigns import Earlier
from lofty.rows.knowledge import checked_limits, checked_symmetry, mirror_signs
from lofty.rows.meshes import checked_dimensions
from lofty.solvers.base import Point, Solver
from lofty.space.region import Region
from lofty.space.space import Space
from lofty.study.spec import campaigns, values
from lofty.study.spec.costs import Amount, Costs
from lofty.study.store.state import Settings
from lofty.surrogate.methods import METHODS, get_method

FIRST_BATCH = 5
FIRST_OF_SEARCH = 3
"""A search gains more from one more round than from a larger first batch."""


@dataclass(frozen=True)
class PerLevel:
    """Marks a setting that a study file gives in each level's table, under this key."""

    key: str


class Planning:
    """Marks a setting that decides which runs are made, and has no bearing on their model."""


def checked_by(check: Callable[..., Any], *earlier: str) -> PlainValidator:
    """`check` turns what a user or the store gives into the setting. It also gets these `earlier` ones."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if info.data.keys() >= set(earlier):  # Otherwise a mistake in one of those is reported.
            return check(value, *(info.data[name] for name in earlier))
        return value

    return PlainValidator(validate)


def stored_as(plain: Callable[[Any], Any]) -> PlainSerializer:
    """For a setting that JSON cannot hold as it is. `plain` gives what its check turns back into it."""
    return PlainSerializer(plain, when_used="unless-none")


def setting(default: Any, description: str) -> Any:
    """The default is what a user would give, and goes through the check."""
    return Field(default, description=description, validate_default=True)


class Spec(BaseModel):
    """A new setting is one more field, with a default and a description. It needs no new format."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    constraints: Annotated[tuple[str, ...], checked_by(values.constraints)] = setting(
        (), "Inequalities on the inputs, or linear equalities. No run is made outside them."
    )
    space: Annotated[Space, checked_by(values.space, "constraints"), stored_as(Space.as_bounds)] = Field(
        alias="bounds", description="The inputs, as for `fit`."
    )
    fields: Annotated[dict[str, tuple[str, ...]], checked_by(declared_fields)] = setting(
        None,
        "As for `fit`. One that is named here may come from tables, and cheap levels may lack it.",
    )
    outputs: Annotated[tuple[str, ...], checked_by(values.outputs, "fields", "space")] = Field(
        description="Their names. One is a field if its solver gives a `Field` for it."
    )
    levels: Annotated[tuple[str, ...], checked_by(values.levels)] = setting(
        ("low", "high"), "Their names, cheapest first."
    )
    runs: Annotated[dict[str, int], checked_by(values.runs, "levels"), PerLevel("runs"), Planning] = setting(
        None, "Each level's budget of successful runs, as in `{'low': 100, 'high': 15}`."
    )
    initial: Annotated[int | None, checked_by(values.initial), Planning] = setting(
        None, "The size of the first expensive batch. By default it is 5, or 3 with a goal."
    )
    method: Annotated[str, checked_by(values.method)] = setting("auto", "As for `fit`.")
    seed: Annotated[int, checked_by(values.seed)] = setting(0, "As for `fit`.")
    options: Annotated[Any, checked_by(values.options, "method"), stored_as(asdict)] = setting(
        None, "As for `fit`."
    )
    sweep: Annotated[
        dict[str, tuple[str, ...]], checked_by(values.sweep, "levels", "space"), PerLevel("sweep")
    ] = setting((), "The inputs that one run covers by itself, for all levels or in a dict by level.")
    symmetry: Annotated[
        Symmetry | None, checked_by(checked_symmetry, "space", "outputs"), stored_as(asdict)
    ] = setting(None, "As for `fit`.")
    limits: Annotated[
        tuple[Limit, ...], checked_by(checked_limits, "outputs", "symmetry"), stored_as(values.plain_limits)
    ] = setting(None, "As for `fit`.")
    earlier: Annotated[
        tuple[Earlier, ...],
        checked_by(campaigns.checked, "space", "outputs", "fields"),
        stored_as(campaigns.stored),
    ] = setting(None, "As for `fit`. The study keeps a copy of their runs.")
    dimensions: Annotated[int | None, checked_by(checked_dimensions)] = setting(
        None, "Of the meshes, if `mesh` gives counts of cells."
    )
    mesh: Annotated[dict[str, float], checked_by(values.mesh, "levels", "dimensions"), PerLevel("mesh")] = (
        setting(
            None,
            "The cell size of each level that is one solver on another mesh. The model is of zero cell size.",
        )
    )
    goal: Annotated[Goal | None, checked_by(values.goal), stored_as(asdict), Planning] = setting(
        None, "A goal, as for `set_goal`."
    )
    budget: Annotated[Amount | None, checked_by(values.budget), Planning] = setting(None, "As for `run`.")
    costs: Annotated[
        Costs,
        checked_by(Costs.checked, "budget", "levels"),
        stored_as(Costs.stored),
        PerLevel("cost"),
        Planning,
    ] = setting(None, "As for `run`.")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From Python's arguments, a study file's keys or a stored form. Raises for the first mistake."""
        try:
            return cls.model_validate(settings)
        except ValidationError as errors:
            error = errors.errors()[0]
            cause = error.get("ctx", {}).get("error")
            if isinstance(cause, DataError):
                raise cause from None
            raise DataError(f"{'.'.join(map(str, error['loc']))}: {error['msg']}.") from None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.constraints:  # This raises if they leave no room.
            draw(1, len(self.space), self.region(self.top), np.random.default_rng(0))
        if (self.earlier or self.mesh) and self.method != "auto":
            raise DataError(f"Only the method auto takes `earlier` and `mesh`, and {self.method} does not.")
        if self.budget is not None:
            self._require_posterior("choose a level by its cost")
        if self.goal:
            self._require_posterior("search for a goal")
            self._check_goal()
        return self

    def stored(self) -> Settings:
        """Plain values, from which `of` makes it again."""
        stored: Settings = json.loads(
            json.dumps(self.model_dump(by_alias=True, warnings=False), default=float)
        )
        return stored

    def changed(self, **settings: Any) -> Self:
        return self.of(self.stored() | settings)

    def budgeted(
        self, runs: Mapping[str, int] | int | None, costs: Mapping[str, Amount] | None, budget: Amount | None
    ) -> Self:
        """Counts of runs and a total budget, if given one without the other, each replace the other."""
        counts = values.runs(runs, self.levels)
        if budget is None:
            budget = None if counts else self.budget
            counts = self.runs | counts
        return self.changed(runs=counts, budget=budget, costs=self.costs.stored() if costs is None else costs)

    def gives_same_model(self, other: Self) -> bool:
        planning = {name for name, field in Spec.model_fields.items() if Planning in field.metadata}
        ours, theirs = self.stored(), other.stored()
        # As text, since the order of the inputs matters.
        return all(repr(ours[name]) == repr(theirs[name]) for name in ours.keys() - planning)

    def problem(self, held: Mapping[int, float] | None = None) -> Problem:
        """The goal in numbers, with only the outputs that it names, and with some inputs `held` by column."""
        assert self.goal is not None
        outputs = [name for name in self.outputs if name not in self.fields]
        uncertain = Uncertainty.of(self.space, self.goal.uncertain, None).distributions
        fix = held_values(self.goal.fix, self.space)
        fix |= {at: value for at, value in (held or {}).items() if at not in uncertain}
        free = {self.space.names[at]: value for at, value in fix.items() if value is not None}
        return Problem(self.space, outputs, replace(self.goal, fix=self.space.spelled(free))).lean

    def runs_per_design(self) -> int:
        return self.problem().runs_per_design(~self.is_given(self.top)) if self.goal else 1

    @property
    def top(self) -> str:
        return self.levels[-1]

    @property
    def first_batch(self) -> int:
        return self.initial or (FIRST_OF_SEARCH if self.goal else FIRST_BATCH)

    def level(self, name: str | None) -> str:
        return self.top if name is None else values.level_among(name, self.levels)

    def swept(self, level: str) -> tuple[str, ...]:
        return self.sweep.get(level, ())

    def optional(self, level: str) -> tuple[str, ...]:
        """The outputs that a run may lack: at a cheap level, the fields, if it has anything else to give."""
        return tuple(self.fields) if level != self.top and len(self.fields) < len(self.outputs) else ()

    def given(self, level: str) -> tuple[str, ...]:
        """The inputs that a run at this level is given."""
        return tuple(name for name in self.space.names if name not in self.swept(level))

    def is_given(self, level: str) -> Mask:
        return np.isin(self.space.names, self.given(level))

    def named(self, level: str, points: Array) -> list[Point]:
        """A level's points, (count, given inputs), as records have them."""
        return [self.space.named(x) for x in self.padded(level, points)]

    def points(self, level: str, named: Iterable[Point]) -> Array:
        """The reverse of `named`, with the blanks that `when` and `was` allow filled in."""
        return self.space.completed(self.space.array(named))[:, self.is_given(level)]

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

    def _require_posterior(self, job: str) -> None:
        if not get_method(self.method).weighs_levels:
            able = " or ".join(name for name, method in METHODS.items() if method.weighs_levels)
            raise DataError(
                f"The method {self.method} cannot {job}, since it places its runs by its own rule. "
                f"Use {able}."
            )

    def _check_goal(self) -> None:
        problem = self.problem()
        space = self.space
        if not (problem.variable[:, self.is_given(self.top)] >= 0).any():
            raise DataError("The goal holds every input that a run is given, which leaves nothing to search.")
        for row, at in np.argwhere((problem.fixed < space.lower) | (problem.fixed > space.upper)):
            raise DataError(
                f"The goal holds {space.names[at]} at {problem.fixed[row, at]:g}, outside its bounds "
                f"[{space.lower[at]:g}, {space.upper[at]:g}]."
            )
