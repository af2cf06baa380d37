"""How a robust search stands. No run shows a statistic, so its answer is the model's design."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lofty.errors import Infeasible
from lofty.optimization.optimize import solve
from lofty.optimization.optimum import Front, Optimum
from lofty.optimization.problem import shown
from lofty.study.plan.summary import SearchSummary

if TYPE_CHECKING:
    import pandas as pd

_ENDS = ("", "_lower", "_upper")


@dataclass(frozen=True)
class RobustSummary(SearchSummary):
    def best(self) -> pd.DataFrame:
        """A row for the design, or for each on the front: its inputs, objectives and nominal outputs."""
        import pandas as pd

        if isinstance(self._designs, str):
            raise Infeasible(self._designs)
        return pd.DataFrame(
            design.inputs
            | dict.fromkeys(design.inactive)
            | {
                name + end: figure
                for name, estimate in (design.objectives | design.outputs).items()
                for end, figure in zip(_ENDS, estimate, strict=True)
            }
            for design in self._designs
        )

    @cached_property
    def optima(self) -> list[dict[str, Any]]:
        designs = () if isinstance(self._designs, str) else self._designs
        return [one.inputs | {name: at.value for name, at in one.objectives.items()} for one in designs]

    @cached_property
    def gain(self) -> None:
        return None

    @property
    def estimates(self) -> None:
        return None

    def of_goal(self) -> list[str]:
        lines = [f"Goal: {self.problem.goal}."]
        if isinstance(self._designs, str):
            return [*lines, self._designs]
        if len(self.problem.costs) > 1:
            return [*lines, f"The model's front, which is a prediction, has {len(self._designs)} designs."]
        best = self._designs[0]
        uncertain = {self.problem.space.names[at] for at in self.problem.uncertainty.distributions}
        inputs = {name: at for name, at in best.inputs.items() if name not in {*uncertain, *best.inactive}}
        objective = f"{self.problem.goal.objectives[0]} = {' '.join(str(best.objective).split())}"
        return [
            *lines,
            f"The model's design, which is a prediction, has {objective} at {shown(inputs)}.",
            *best.notes,
        ]

    @cached_property
    def _designs(self) -> tuple[Optimum, ...] | str:
        """Or else why there are none."""
        model = self.context.fitter.for_search(self.problem)
        if model is None or model.is_prior:
            return "No expensive run has a result for the goal yet."
        try:
            found = solve(self.problem, model.fitted, None, self.context.top.spec.seed)
        except Infeasible as error:
            return str(error)
        return found.designs if isinstance(found, Front) else (found,)
