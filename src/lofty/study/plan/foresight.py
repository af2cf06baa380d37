"""What the model expects of the next runs: for the goal, and for their cost."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from lofty.acquisition.designs import draw
from lofty.acquisition.lessons import Lessons
from lofty.acquisition.levels import Offer, worthwhile
from lofty.acquisition.outlook import Outlook
from lofty.acquisition.prospects import Prospects
from lofty.acquisition.search import SAME, Search, temper
from lofty.arrays import Array, Indices
from lofty.optimization.optimize import quietly
from lofty.study.plan.fitter import Fitter
from lofty.study.plan.level import Level
from lofty.study.plan.results import Results

OPEN_ENDED = 14
"""A search with no stated budget acts as if about so many designs were left."""
SWEEP_WORTH = 4
"""The rows of a sweep teach no more than about so many single runs."""


@dataclass(frozen=True)
class Foresight:
    """It holds for one state of the study, and works out each answer once."""

    top: Level
    fitter: Fitter
    candidates: Array | None = None
    """If given, the only points at which expensive runs can be made."""
    tempered: bool = True
    """Whether to discount the doubt that the runs that are left could not settle."""

    @cached_property
    def results(self) -> Results:
        return Results(self.top.spec, self.top.state, self.top.spec.problem(self.top.held))

    @cached_property
    def search(self) -> Search | None:
        """The search for the goal, if there is one, and there are runs to go by."""
        top, spec = self.top, self.top.spec
        if not spec.goal or (outlook := self.fitter.outlook(self.results.problem)) is None:
            return None
        problem, listed = self.results.problem, None
        if self.candidates is not None and problem.conditions == 1 and top.given.all():
            listed = problem.designs(top.unit(self.candidates)[:, None])
        left = math.ceil(max(top.left(), 0) / problem.runs_per_design(~top.given))
        if top.name not in spec.runs and not spec.costs.budget:
            left = OPEN_ENDED - top.state.count(top.name, "ok", "pending") % 2
        attained, made = self.results.attained, self.results.best_designs()
        doubt = temper(min(left, max(top.left(), 5)), outlook.is_guess) if self.tempered else 1.0
        prospects = Prospects(
            problem, outlook, top.open_region(repeats=True), attained, made, doubt, self._rng, listed
        )
        return Search(prospects, self._pending(), ~top.given, left)

    def begun(self) -> Array:
        """The last expensive runs, if they are of a design that lacks some of its flight conditions."""
        top, problem = self.top, self.results.problem
        places = top.places(records := top.state.at(top.name))
        same = np.asarray((abs(places - places[-1:])[:, problem.shared] < SAME).all(axis=1))
        sound = all(r.status in ("ok", "pending") and r.origin != "table" for r in compress(records, same))
        if not sound or same.sum() >= problem.runs_per_design(~top.given):
            return places[:0]
        astray = abs(places[same] - problem.space.to_unit(problem.fixed)[: same.sum()])[:, top.given] > SAME
        return places[:0] if astray.any() else places[same]

    def worthwhile(self, most: Mapping[str, int], funds: float, rivalled: bool = True) -> dict[str, int]:
        """How many runs of each cheap level, up to `most`, should come before the next expensive one.

        Unless `rivalled`, the funds have no other use, and it is enough that the runs teach anything.
        """
        if not self._lessons:
            return {}
        (lessons, rows), levels = self._lessons, self._levels
        offers = {
            at: Offer(
                rows[at],
                cost / _worth(levels[at]),
                math.ceil(most.get(levels[at].name, 0) * _worth(levels[at])),
            )
            for at in rows
            if (cost := levels[at].cost)
        }
        top = offers.pop(len(levels) - 1, None)
        counts = worthwhile(copy.deepcopy(lessons), offers, top if rivalled else None, funds)
        return {levels[at].name: int(count / _worth(levels[at])) for at, count in counts.items()}

    def helps(self, level: str) -> bool:
        """Whether more runs of a cheap level would teach anything, whatever they cost."""
        return not self.fitter.has_model or bool(
            self.worthwhile({level: 20}, math.inf, rivalled=False).get(level)
        )

    @cached_property
    def _lessons(self) -> tuple[Lessons, dict[int, Indices]] | None:
        """What runs would teach, and by level the rows of those that could be made."""
        top, search = self.top, self.search
        if not search and (top.spec.goal or not self.fitter.has_model or not self.fitter.model().outputs):
            return None
        outlook = search.prospects.outlook if search else Outlook.of(self.fitter.model(), top.spec.levels)
        with quietly():
            points = search.around() if search else draw(250, len(top.given), top.region, self._rng)
            cheap = np.vstack([points[-130:], top.places(top.state.at(top.name, "ok"))[-20:]])
            options = [
                *((at, cheap) for at in range(outlook.top) if outlook.knows(at)),
                (outlook.top, points[-80:]),
            ]
            if search:
                lessons = search.lessons(options)
            else:
                lessons = Lessons.about_box(outlook, points[:100], self._pending(), options)
        return lessons, {at: rows for (at, _), rows in zip(options, lessons.rows, strict=True)}

    @cached_property
    def _levels(self) -> list[Level]:
        return [replace(self.top, name=name) for name in self.top.spec.levels]

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.top.spec.seed, len(self.top.state.records)])

    def _pending(self) -> tuple[Array, ...]:
        return tuple(level.places(level.state.at(level.name, "pending")) for level in self._levels)


def _worth(level: Level) -> float:
    rows = [len(record.rows) for record in level.state.at(level.name, "ok")] or [1]
    return min(sum(rows) / len(rows), SWEEP_WORTH)
