"""How a search stands: the best run, the model's own optimum, and what may be left to gain."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from lofty.acquisition import heuristics
from lofty.arrays import Array
from lofty.errors import Infeasible
from lofty.names import listed
from lofty.optimization.optimize import quietly
from lofty.optimization.problem import Problem, shown
from lofty.study import tables
from lofty.study.plan.context import Context
from lofty.study.plan.results import Results
from lofty.surrogate.methods import get_method

if TYPE_CHECKING:
    import pandas as pd

LEAST_SECONDS = 0.1
MOST_COMPARED = 100


@dataclass(frozen=True)
class SearchSummary:
    context: Context

    @property
    def results(self) -> Results:
        return self.context.results

    @property
    def problem(self) -> Problem:
        return self.results.problem

    def best(self) -> pd.DataFrame:
        """The rows of runs.csv that make up the best design, or those on the front."""
        attained = self.results.attained
        if not len(attained.best):
            raise Infeasible(self._none_feasible())
        results = self.results
        rows = attained.rows[attained.best].ravel()
        table = tables.frame(results.spec, results.records)
        best = table.iloc[results.rows.source[rows]].reset_index(drop=True)
        if results.are_interpolated(rows).any():
            space = self.problem.space
            best = best.assign(**space.columns(space.blanked(results.rows.x[rows])))
            best[list(results.names)] = results.rows.y[rows, len(self.problem.outputs) :]
        if conditions := list(self.problem.goal.conditions):
            best["condition"] = conditions * len(attained.best)
        return best

    @cached_property
    def optima(self) -> list[dict[str, Any]]:
        """The model's optimum or its front, if it has a feasible design: the inputs, and the objectives."""
        if not (search := self.context.search) or search.goal.model.is_prior:
            return []
        with quietly():
            designs = search.optimum[search.optima.feasible(search.optimum)]
            figures = search.goal.mean(designs) if len(designs) else ()
        points = self.problem.points(designs)
        return [
            self.problem.inputs(x) | self._objectives(row) for x, row in zip(points, figures, strict=True)
        ]

    @cached_property
    def gain(self) -> float | None:
        """What more may be gained: in the objective, or as a share of the hypervolume."""
        if not self.optima or not len(self.results.attained.best) or not (search := self.context.search):
            return None
        with quietly():
            single = len(self.problem.costs) == 1
            if single and search.goal.is_near_a_pole(search.optimum[0], heuristics.CONFIDENCE):
                return None
            return search.gain

    @property
    def is_done(self) -> bool:
        search = self.context.search
        with quietly():
            return search is not None and self.gain is not None and search.is_done

    @property
    def estimates(self) -> list[dict[str, float]] | None:
        """If the results scatter: for each of the best designs, the values by which it was judged."""
        attained = self.results.attained
        return [*map(self._values, attained.best)] if self.results.scattered.any() else None

    def progress(self) -> pd.DataFrame:
        """After each expensive run: the cost so far, and the objective of that run and of the best so far."""
        import pandas as pd

        attained = self.results.attained
        paid = self._paid or dict.fromkeys(self.results.runs.tolist(), 1.0)
        spent = pd.Series(paid, dtype=float).sort_index().cumsum()
        ends = self.results.runs[attained.rows].max(axis=1, initial=0)
        sign = self.problem.signs[0]
        table = pd.DataFrame({"run": ends, "feasible": attained.feasible, "objective": attained.costs[:, 0]})
        table = table.sort_values(["run", "feasible", "objective"], ascending=[True, False, True])
        table = table.drop_duplicates("run").reset_index(drop=True)
        best = table["objective"].where(table["feasible"]).cummin().ffill()
        return table.assign(
            cost=spent[table["run"]].to_numpy(), objective=sign * table["objective"], best=sign * best
        )

    @property
    def cost_label(self) -> str:
        timed = self.context.top.spec.costs.timed
        return "Expensive runs" if not self._paid else "Solver time (s)" if timed else "Cost"

    @cached_property
    def _paid(self) -> dict[int, float]:
        """By run; or nothing, if the expensive ones have no cost that is worth a plot."""
        top = self.context.top
        paid = top.spec.costs.paid(top.state)
        least = LEAST_SECONDS if top.spec.costs.timed else 0
        return paid if any(paid[run] > least for run in self.results.runs) else {}

    def objectives(self, designs: Any) -> pd.DataFrame:
        """Of some of the designs that were run."""
        import pandas as pd

        costs = self.results.attained.costs[designs]
        return pd.DataFrame(costs * self.problem.signs, columns=list(self.problem.goal.objectives))

    def lines(self) -> list[str]:
        return [*(self.of_goal() if self.context.top.spec.goal else ()), *self._of_levels()]

    def _of_levels(self) -> list[str]:
        context = self.context
        spec = self.context.top.spec
        priced = [level for level in spec.levels if spec.costs.of(context.top.state, level)]
        able = get_method(spec.method).weighs_levels and context.fitter.has_model
        if not able or len(priced) < 2 or spec.top not in priced:
            return []
        counts = context.worthwhile(dict.fromkeys(priced, 20), math.inf)
        best = max(counts, key=counts.__getitem__) if any(counts.values()) else spec.top
        return [f"For its cost, level {best} is worth running next."]

    def of_goal(self) -> list[str]:
        attained = self.results.attained
        lines = [f"Goal: {self.problem.goal}."]
        several = len(self.problem.costs) > 1
        if not len(attained.best):
            lines.append(self._none_feasible())
        elif several:
            runs = np.unique(self.results.runs[attained.rows[attained.best]])
            lines.append(f"The runs on the front are {listed(map(str, runs))}.")
        else:
            lines.append(f"The best is {self._described(attained.best[0])}.")
        if self.estimates is not None:
            scattered = listed(np.array(self.problem.outputs)[self.results.scattered].tolist())
            why = "Every mesh has an error" if self.context.top.spec.mesh else "The results scatter"
            lines.append(
                f"{why}, so runs are judged by the model's estimate of {scattered}, and not by what they "
                "returned."
            )
        if self.optima and not several:
            lines.append(f"The model's own optimum, which is a prediction, has {self._predicted()}.")
        elif not self.optima and len(self.results.records) and self.context.fitter.has_model:
            lines.append("The model knows of no design that meets the constraints.")
        if self.gain is not None and several:
            share = f"about {self.gain:.0%}" if self.gain >= 0.01 else "under 1%"
            lines.append(f"By the model, the front lacks {share} of the hypervolume that it could have.")
        elif self.is_done:
            lines.append("By the model, the search is done: nothing worth a run is left to gain.")
        elif self.gain is not None:
            lines.append(
                f"By the model, at most {self.gain:.2g} more is to be gained, with {heuristics.LIKELY:.0%} "
                "probability."
            )
        return lines

    def _predicted(self) -> str:
        """The model's optimum, to the digits that its standard deviation leaves."""
        search = self.context.search
        assert search is not None
        objective = self.problem.goal.objectives[0]
        value = self.optima[0][objective]
        with quietly():
            std = float(search.goal.std(search.optimum)[0, 0])
        inputs = self._inputs(self.problem.points(search.optimum)[0], 3)
        return f"{objective} = {value:.{_digits(value, std, 2)}g} (standard deviation {std:.2g}) at {inputs}"

    def _inputs(self, x: Array, digits: int) -> str:
        """With at least so many digits of each input's range."""
        space = self.problem.space
        enough = map(
            _digits, np.maximum(-space.lower, space.upper), space.upper - space.lower, repeat(digits)
        )
        return shown(self.problem.active_inputs(x), max(enough))

    def _none_feasible(self) -> str:
        attained = self.results.attained
        if not len(attained.rows):
            whole = " at every flight condition" * (self.problem.conditions > 1)
            return f"No design within the bounds has an expensive result for the goal{whole} yet."
        misses = zip(self.problem.constraints, attained.misses[attained.nearest], strict=True)
        missed = " and ".join(f"{rule.text!r} by {miss:.3g}" for rule, miss in misses if miss)
        nearest = self._described(attained.nearest)
        return f"No expensive run is feasible. The nearest is {nearest}. It misses {missed}."

    def _described(self, design: int) -> str:
        rows = self.results.attained.rows[design]
        runs = np.unique(self.results.runs[rows])
        numbers = f"run{'s' * (len(runs) > 1)} {listed(map(str, runs))}"
        between = ", interpolated along the sweep" * bool(self.results.are_interpolated(rows).any())
        others = [*map(self._values, range(len(self.results.attained.rows))[-MOST_COMPARED:])]
        figures = listed(
            f"{name} = {value:.{_digits(value, np.ptp([other[name] for other in others]), 4)}g}"
            for name, value in self._values(design).items()
        )
        inputs = self._inputs(self.results.rows.x[rows], 5)
        return f"{numbers}, with {figures} at {inputs}{between}"

    def _values(self, design: int) -> dict[str, float]:
        """A design's objectives, and the goal's outputs at each flight condition."""
        problem = self.problem
        attained = self.results.attained
        y = self.results.rows.y[attained.rows[design], : len(problem.outputs)]
        names = (prefix + name for prefix in problem.prefixes for name in problem.outputs)
        return self._objectives(attained.figures[design]) | dict(zip(names, y.ravel().tolist(), strict=True))

    def _objectives(self, figures: Array) -> dict[str, float]:
        values = (figures[: len(self.problem.signs)] * self.problem.signs).tolist()
        return dict(zip(self.problem.goal.objectives, values, strict=True))


def _digits(value: float, difference: float, least: int) -> int:
    """The significant digits of a value that show `least` digits of such a difference in it."""
    if not 0 < difference < math.inf:
        return 6
    return min(least + int(math.log10(max(abs(value) / difference, 1))), 12)
