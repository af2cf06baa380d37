"""One state of a study: the search for its goal, and what a run at each level would teach."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.designs import draw
from lofty.acquisition.domain import Domain
from lofty.acquisition.goal_posterior import GoalPosterior
from lofty.acquisition.integrated_variance import IntegratedVariance
from lofty.acquisition.levels import Offer, worthwhile
from lofty.acquisition.robust import RobustSearch
from lofty.acquisition.search import Search
from lofty.acquisition.search_model import SearchModel
from lofty.arrays import Array, Indices
from lofty.optimization.attained import SAME, design_labels
from lofty.optimization.optimize import quietly
from lofty.space.space import NEAR
from lofty.study.plan.fitter import Fitter
from lofty.study.plan.level import Level
from lofty.study.plan.results import Results


@dataclass(frozen=True)
class Context:
    """It works out each answer once."""

    top: Level
    fitter: Fitter
    candidates: Array | None = None
    """If given, the only points at which expensive runs can be made."""
    shrunk: bool = True
    """Whether draws are shrunk towards the mean, as they are for choosing runs."""

    @cached_property
    def results(self) -> Results:
        return Results(self.top.spec, self.top.state, self.top.spec.problem(self.top.held), self.fitter)

    @cached_property
    def search(self) -> Search | None:
        """The search for the goal, if there is one, and there are runs to go by."""
        top = self.top
        if not top.spec.goal or (model := self.fitter.for_search(self.results.problem)) is None:
            return None
        results = self.results
        problem = results.problem
        listed = None
        if self.candidates is not None and problem.conditions == 1 and top.given.all():
            listed = problem.designs(top.unit(self.candidates)[:, None])
        left = math.ceil(max(top.left(), 0) / problem.runs_per_design(~top.given))
        if top.name not in top.spec.runs and not top.spec.costs.budget:
            left = heuristics.LONGEST_PLAN
        return (RobustSearch if problem.statistics else Search)(
            domain=Domain(GoalPosterior(problem, model, ~top.given), top.open_region(repeats=True), listed),
            attained=results.attained,
            made=results.best_designs(),
            scattered=bool(results.scattered.any()),
            pending=self._pending(),
            left=left,
            shrink=heuristics.SHRINK if self.shrunk and not model.is_prior else 1.0,
            rng=self._rng,
        )

    def incomplete_design(self) -> Array:
        """The last expensive runs, if they are of a design that lacks some of its flight conditions."""
        top = self.top
        problem = self.results.problem
        records = top.state.at(top.name)
        places = top.places(records)
        measured = np.array([record.origin != "solver" for record in records], dtype=bool)
        labels = design_labels(problem, places, np.arange(len(records)), measured, ~top.given)
        same = np.flatnonzero(labels == labels[-1:])
        if any(records[at].status not in ("ok", "pending") or records[at].origin == "table" for at in same):
            return places[:0]
        last = same[len(same) - len(same) % problem.runs_per_design(~top.given) :]
        gaps = abs(places[last] - problem.space.to_unit(problem.fixed)[: len(last)])[:, top.given]
        astray = gaps > np.where(measured[last], NEAR, SAME)[:, None]
        return places[:0] if astray.any() else places[last]

    def worthwhile(self, most: Mapping[str, int], funds: float, rivalled: bool = True) -> dict[str, int]:
        """How many runs of each cheap level, up to `most`, should come before the next expensive one.

        Unless `rivalled`, the funds have no other use, and it is enough that the runs teach anything.
        """
        if not self._variance:
            return {}
        variance, rows = self._variance
        levels = self._levels
        offers = {
            at: Offer(
                rows[at],
                cost / _equivalent_runs(levels[at]),
                math.ceil(most.get(levels[at].name, 0) * _equivalent_runs(levels[at])),
            )
            for at in rows
            if (cost := levels[at].cost)
        }
        top = offers.pop(len(levels) - 1, None)
        counts = worthwhile(variance, offers, top if rivalled else None, funds)
        return {levels[at].name: int(count / _equivalent_runs(levels[at])) for at, count in counts.items()}

    def helps(self, level: str) -> bool:
        """Whether more runs of a cheap level would teach anything, whatever they cost."""
        return not self.fitter.has_model or bool(
            self.worthwhile({level: 20}, math.inf, rivalled=False).get(level)
        )

    @cached_property
    def _variance(self) -> tuple[IntegratedVariance, dict[int, Indices]] | None:
        """What runs would teach, and by level the rows of those that could be made."""
        top = self.top
        search = self.search
        if not search and (top.spec.goal or not self.fitter.has_model or not self.fitter.model().outputs):
            return None
        model = search.goal.model if search else SearchModel(self.fitter.model(), top.spec.levels)
        with quietly():
            points = search.around() if search else draw(250, len(top.given), top.region, self._rng)
            cheap = np.vstack([points[-130:], top.places(top.state.at(top.name, "ok"))[-20:]])
            options = [
                *((at, cheap) for at in range(model.top) if model.knows(at)),
                (model.top, points[-80:]),
            ]
            if search:
                variance = search.variance(options)
            else:
                variance = IntegratedVariance.of(model, points[:100], None, self._pending(), options)
        return variance, {at: rows for (at, _), rows in zip(options, variance.rows, strict=True)}

    @cached_property
    def _levels(self) -> list[Level]:
        return [replace(self.top, name=name) for name in self.top.spec.levels]

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.top.spec.seed, len(self.top.state.records)])

    def _pending(self) -> tuple[Array, ...]:
        return tuple(level.places(level.state.at(level.name, "pending")) for level in self._levels)


def _equivalent_runs(level: Level) -> float:
    rows = [len(record.rows) for record in level.state.at(level.name, "ok")] or [1]
    return min(sum(rows) / len(rows), heuristics.RUNS_PER_SWEEP)
