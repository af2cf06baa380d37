"""Planners that decide when a cheap level is run: for a goal, and within a total budget."""

import math
from dataclasses import dataclass

from lofty.acquisition import heuristics
from lofty.study.plan.context import Context
from lofty.study.plan.planner import Planner
from lofty.study.run.loop import Room
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record


def planner_for(spec: Spec) -> type[Planner]:
    return BudgetPlanner if spec.costs.budget else SearchPlanner if spec.goal else Planner


@dataclass(frozen=True)
class PacingPlanner(Planner):
    """Each expensive batch waits for the cheap runs that were planned ahead of it."""

    def _awaits_cheap_runs(self, first: bool) -> bool:
        return any(self._own(level, "pending") for level in self._cheap_levels)


@dataclass(frozen=True)
class SearchPlanner(PacingPlanner):
    """Spreads each cheap level's runs over the search, a few ahead of every expensive batch."""

    def _cheap_runs(self, finishing: bool) -> list[Record]:
        spec = self.spec
        planned = []
        for level in self._cheap_levels:
            if spec.top in self.solvers:
                planned += self._pair(level, self._left(level))
            if planned or self._own(level, "pending") or self._reached_target():
                continue
            first = self._level(level).first_design()
            made = self.state.count(level, "ok")
            due = self._left(level) if finishing else min(self._due(level) - made, self._left(level))
            if made < first and due > 0:
                planned += self._propose(level, min(first - made, due), first)
            elif due > (0 if finishing else 1):  # One run is not worth a fit of its own.
                step = max(heuristics.STEP * spec.runs[level], 2 * heuristics.LEAST_STEP)
                planned += self._propose(level, math.ceil(due / max(round(due / step), 1)))
        return planned

    def _due(self, level: str) -> int:
        """How many runs a cheap level should have made before the next expensive batch is chosen."""
        spec = self.spec
        budget = spec.runs[level]
        if spec.top not in self.solvers:
            return budget
        top = spec.runs[spec.top]
        done = self.state.count(spec.top, "ok")
        pairs = min(top, budget // 2)
        first = self._first_batch()
        share = 0.0 if done < first else min((done - first + self._next_batch()) / max(top - first, 1), 1)
        ahead = (budget - pairs) * (heuristics.EARLY + (1 - heuristics.EARLY) * share)
        return max(round(ahead) + min(done, pairs), self._level(level).first_design())


@dataclass(frozen=True)
class BudgetPlanner(PacingPlanner):
    """Before each expensive batch, makes the cheap runs that teach more for their cost."""

    def next_runs(self, room: Room) -> list[Record]:
        top = self.spec.top
        if planned := self._first_runs():
            return planned
        unpriced = any(self._cost(level) is None and self._own(level, "pending") for level in self.solvers)
        if unpriced or self._awaits_cheap_runs(False) or room.free.get(top, 1) <= 0 or self._reached_target():
            return []
        self.before_round(room)
        context = Context(self._level(top), self.fitter)
        if self._left(top) <= 0 and (not room.idle or (self.spec.goal and top in self.solvers)):
            return []
        counts = {} if self._in_pilot_phase() else context.worthwhile(*self._room_for_cheap_runs())
        for level, worthwhile in counts.items():
            if worthwhile >= heuristics.LEAST_STEP:
                count = max(worthwhile, min(self._grown_batch(), self._spare(level)))
                planned += [] if self.spec.goal else self._pair(level, count // 2)
                more = min(count - sum(record.level == level for record in planned), self._left(level))
                made = self.state.count(level, "ok", "pending")
                planned += self._propose(level, more, made + more, context)
        if planned or top not in self.solvers:
            return planned
        planned = self._expensive_runs(room.free[top] if room.width[top] > 1 else None, context)
        for level in self._cheap_levels if planned else ():
            cheap = (self._cost(level) or math.inf) < heuristics.PAIRED * (self._cost(top) or 0)
            if cheap and context.helps(level):
                planned += self._pair(level, min(self._left(level), self._spare(level)))
        return planned

    def _in_pilot_phase(self) -> bool:
        """Whether there are too few expensive runs to tell if a cheap level is of any use."""
        spec = self.spec
        if spec.top not in self.solvers or self._left(spec.top) <= 0:
            return False
        done = self.state.count(spec.top, "ok")
        if done < self._first_batch():
            return True
        spent = done * (self._cost(spec.top) or 0)
        early = done < heuristics.PILOT_RUNS and spent < heuristics.PILOT_PHASE * (spec.costs.budget or 0)
        return early and not spec.goal

    def _first_runs(self) -> list[Record]:
        """A run to measure each level's cost, and then a first design at each cheap level."""
        for level in self.solvers:
            if self._cost(level) is None and self._left(level) > 0:
                return [] if self._own(level, "pending") else self._propose(level, 1)
        planned = []
        for level in self._cheap_levels:
            first = self._level(level).first_design()
            if (count := min(first - self.state.count(level, "ok", "pending"), self._spare(level))) > 0:
                planned += self._propose(level, min(count, self._left(level)), first)
        return planned

    def _room_for_cheap_runs(self) -> tuple[dict[str, int], float, bool]:
        """The most runs of each level before the next batch; the funds; and if those have another use."""
        top = self.spec.top
        most = {level: min(self._step(level), self._left(level)) for level in self._cheap_levels}
        funds = self.spec.costs.left(self.state)
        if top in self.solvers and self._left(top) <= (self._next_batch() if self.spec.goal else 0):
            return most, funds - max(self._left(top), 0) * (self._cost(top) or 0), False
        return most, funds - self._reserve(), True

    def _step(self, level: str) -> int:
        """How many more runs a cheap level may make until expensive results have tested it again."""
        latest = max((record.run for record in self.state.at(self.spec.top)), default=0)
        done = self.state.at(level, "ok")
        before = sum(record.run < latest for record in done) or self._level(level).first_design()
        if self.spec.goal:
            step = heuristics.STEP_PER_INPUT * (len(self.spec.space) + 2)
        else:  # It may double. A larger batch leaves fewer chances to add to the cheap runs.
            step = max(before, 6 * heuristics.LEAST_STEP) * max(self._next_batch() // 2, 1)
        return min(before + step - len(done), heuristics.LONGEST_STEP)

    def _reserve(self) -> float:
        """What is kept for the first expensive batch and, with a goal, for a last one."""
        top = self.spec.top
        first = self._first_batch() - self.state.count(top, "ok", "pending")
        runs = max(first, 0) + self._next_batch() * bool(self.spec.goal)
        return min(runs, max(self._left(top), 0)) * (self._cost(top) or 0) if top in self.solvers else 0.0

    def _spare(self, level: str) -> int:
        return int((self.spec.costs.left(self.state) - self._reserve()) // (self._cost(level) or math.inf))

    def _cost(self, level: str) -> float | None:
        return self._level(level).cost
