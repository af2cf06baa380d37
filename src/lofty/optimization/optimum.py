"""What `optimize` answers: one design, or a front of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lofty.arrays import Array
from lofty.data.points import shown_points
from lofty.optimization.goal import Goal
from lofty.optimization.predicted import Predicted
from lofty.optimization.problem import spelled

if TYPE_CHECKING:
    import pandas as pd


class Estimate(NamedTuple):
    """A prediction, with its 95 % interval. The ends are NaN if it has none."""

    value: float
    lower: float
    upper: float

    def __str__(self) -> str:
        if np.isnan(self.lower):
            return f"{self.value:.5g}  (no interval)"
        return f"{self.value:.5g}  ({self.lower:.5g} to {self.upper:.5g})"


@dataclass(frozen=True)
class Optimum:
    """The best design. With flight conditions, what differs between them is named as in `cruise.CL`."""

    inputs: dict[str, Any]
    """Numbers, but a choice is text."""
    outputs: dict[str, Estimate]
    objectives: dict[str, Estimate]
    goal: str
    points: Any
    """(conditions, inputs): ready for `predict`, or for a solver. A DataFrame if an input is a choice."""
    conditions: tuple[str, ...]
    at_bounds: tuple[str, ...]
    """The free inputs that ended at a bound: a wider range might hold a better design."""
    notes: tuple[str, ...] = ()
    """Reasons to trust it less."""
    inactive: tuple[str, ...] = ()
    """The inputs that have no effect in this design, since their `when` does not hold."""

    @property
    def objective(self) -> Estimate:
        """The objective, or the first of several."""
        return next(iter(self.objectives.values()))

    def __str__(self) -> str:
        rows = {
            name: spelled(value, 6) + "  (at a bound)" * (name in self.at_bounds)
            for name, value in self.inputs.items()
        }
        rows |= dict.fromkeys(self.inactive, "(no effect)")
        rows |= {name: str(estimate) for name, estimate in self.outputs.items()}
        width = max(map(len, rows))
        lines = (f"  {name:<{width}}  {text}" for name, text in rows.items())
        return "\n".join(
            [f"{self.goal}: {self.objective}", *lines, "Ranges are 95 % intervals.", *self.notes]
        )


@dataclass(frozen=True)
class Front:
    """Designs that no other beats in every objective, in the order of the first. Each is an `Optimum`."""

    designs: tuple[Optimum, ...]
    goal: Goal
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.designs)

    def __iter__(self) -> Iterator[Optimum]:
        return iter(self.designs)

    def __getitem__(self, index: int) -> Optimum:
        return self.designs[index]

    def table(self) -> pd.DataFrame:
        """A row for each design: its inputs, its predicted outputs, and its objectives."""
        import pandas as pd

        return pd.DataFrame(
            design.inputs
            | dict.fromkeys(design.inactive)
            | {name: at.value for name, at in (design.outputs | design.objectives).items()}
            for design in self
        )

    def __str__(self) -> str:
        lines = [f"{len(self)} design{'s' * (len(self) > 1)} on the front of {self.goal}."]
        for name in self.goal.objectives:
            values = [design.objectives[name].value for design in self]
            lines.append(f"  {name} goes from {min(values):.5g} to {max(values):.5g}")
        return "\n".join([*lines, *self.notes])


def described(predicted: Predicted, designs: Array) -> list[Optimum]:
    problem = predicted.problem
    goal = problem.goal
    values = predicted.values(designs)
    nominal = Predicted(problem, predicted.model)
    ends = np.stack([nominal.values(designs), *nominal.ends(designs, 0.95)])
    columns = dict(zip(problem.names, ends.T, strict=True))
    outputs = {
        prefix + name: columns[prefix + name] for prefix in problem.prefixes for name in problem.outputs
    }
    objectives = {
        objective.text: np.column_stack([objective(values), *interval])
        for objective, interval in zip(
            problem.objectives, predicted.intervals(problem.objectives, designs), strict=True
        )
    }
    title = f"Least {goal.minimize[0]}" if goal.minimize else f"Greatest {goal.maximize[0]}"
    optima = []
    for row, (design, x) in enumerate(zip(designs, problem.points(designs), strict=True)):
        active = problem.space.active(x)
        inactive = [name for name, on in problem.by_name(active).items() if not on]
        at_bounds = [
            ("" if problem.shared[column] else problem.prefixes[condition]) + problem.space.names[column]
            for (condition, column), variable in np.ndenumerate(problem.variable)
            if variable >= 0
            and active[condition, column]
            and abs(design[variable] - 0.5) > 0.5 - 1e-6
            and not problem.space.choices[column]
        ]
        optima.append(
            Optimum(
                inputs=problem.inputs(x),
                outputs={name: Estimate(*column[row].tolist()) for name, column in outputs.items()},
                objectives={name: Estimate(*column[row].tolist()) for name, column in objectives.items()},
                goal=title,
                points=shown_points(x, problem.space),
                conditions=tuple(goal.conditions),
                at_bounds=tuple(dict.fromkeys(at_bounds)),
                inactive=tuple(inactive),
            )
        )
    return optima
