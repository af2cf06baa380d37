"""Which runs a study makes next, and when it has made enough."""

import math
import statistics
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from lofty.acquisition import heuristics
from lofty.arrays import Array, Mask
from lofty.solvers.job import AnySolver
from lofty.solvers.recorded import Recorded
from lofty.study.plan.acquisition import Acquisition
from lofty.study.plan.context import Context
from lofty.study.plan.fitter import Fitter
from lofty.study.plan.level import Level
from lofty.study.run.loop import Plan, Room
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State, Status
from lofty.surrogate.methods import get_method

FAILURES_OF_A_BROKEN_SOLVER = 5
"""So many failures without one success mean that the solver is at fault, not the points."""
LEAST_CAP = 10
LARGEST_DESIGN = 1000
LEAST_FOR_TARGET = 8
"""An error estimated from fewer expensive runs is too much a matter of luck to stop on."""
LONG_STUDY = 60
"""In expensive runs."""
TIMED_RUNS, QUICK_RUN = 5, 1.0
"""A solver is quick if the median of its first few runs is under so many seconds."""


@dataclass(frozen=True)
class Planner(Plan):
    """Decides how many runs to make at which level, and takes their points from an `Acquisition`.

    It keeps nothing of its own: all follows from the state, so a resumed study plans as if never stopped.
    """

    spec: Spec
    state: State
    fitter: Fitter
    solvers: Mapping[str, AnySolver]
    batch: int
    target: float | None
    max_failures: int | None
    before_round: Callable[[Room], None]

    def resume(self, excuse: bool, under_way: Collection[int] = ()) -> list[Record]:
        """The runs that were planned or started before, less those that the study no longer wants."""
        state = self.state
        with state.editing():
            for level in self.solvers:
                if excuse and self._always_fails(level):  # Whoever starts it again has mended the solver.
                    state.excuse(level)
                for record in reversed(self._own(level, "pending")):
                    started = record.run in under_way or state.started(record)
                    if not started and (self._left(level) < 0 or not self._is_wanted(record)):
                        state.drop(record.run)
        return [record for level in self.solvers for record in self._own(level, "pending")]

    def next_runs(self, room: Room) -> list[Record]:
        top = self.spec.top
        planned = self._cheap_runs(finishing=False)
        if not planned and room.free.get(top, 0) > 0:
            self.before_round(room)
            if planned := self._expensive_runs(room.free[top] if room.width[top] > 1 else None):
                planned += self._cheap_runs(finishing=False)
        return planned or (self._cheap_runs(finishing=True) if room.idle else [])

    def reason_to_stop(self, level: str) -> str:
        failed = [r for r in self.state.failures(level) if r.origin == "solver"]
        budget = self._planned(level)
        cap = self.max_failures or max(budget, LEAST_CAP)
        if self._always_fails(level):
            what = f"The solver of level {level} failed all of its {len(failed)} runs. Mend it"
        elif len(failed) >= cap and self.state.count(level, "ok") < budget:
            what = (
                f"{len(failed)} runs have failed at level {level}, and the cap is {cap}. "
                "Narrow the bounds or mend the solver, raise max_failures"
            )
        else:
            return ""
        last = failed[-1]
        where = f"\nIts files are in {self.state.journal(last).folder}" if self.state.folder else ""
        return f"{what}, and run the study again. Run {last.run} failed: {last.reason}{where}"

    def _cheap_runs(self, finishing: bool) -> list[Record]:
        """What the cheap levels should run now. Until `finishing`, some budget may be kept for pairs."""
        spec = self.spec
        planned = []
        pairs = get_method(spec.method).pairs_cheap_runs
        for level in self._cheap_levels:
            kept = 0
            if pairs and not finishing and spec.top in self.solvers:
                kept = min(spec.runs[spec.top], spec.runs[level] // 2)
                planned += self._pair(level, self._left(level))
                kept = min(kept, max(self._left(spec.top), 0))
            if (count := self._left(level) - kept) > 0 and not self._reached_target():
                planned += self._propose(level, count, spec.runs[level] - kept)
        return planned

    def _expensive_runs(self, free: int | None, context: Context | None = None) -> list[Record]:
        """The next batch or, in parallel, a point for each free worker."""
        top = self.spec.top
        first = self._first_batch() - self.state.count(top, "ok", "pending")
        if self._left(top) <= 0 or self._reached_target() or self._awaits_cheap_runs(first > 0):
            return []
        in_turn = first if first > 0 else self._next_batch()
        count = max(first, free, self._grown_batch()) if free else in_turn
        return self._propose(
            top, min(count + -count % self.spec.runs_per_design(), self._left(top)), None, context
        )

    def _first_batch(self) -> int:
        """A search with few runs keeps half of them for after it."""
        initial = self.spec.first_batch
        return min(initial, max(self._planned(self.spec.top) // 2, 1)) if self.spec.goal else initial

    def _next_batch(self) -> int:
        return max(self.batch, self._grown_batch())

    def _grown_batch(self) -> int:
        """Fits would take most of a long study whose runs are quick, so its batches grow with it.

        Of any other study it is 0. A target must be tested after each batch.
        """
        spec = self.spec
        done = self.state.at(spec.top, "ok")
        seconds = [record.seconds for record in done if record.seconds is not None][:TIMED_RUNS]
        quick = seconds and statistics.median(seconds) < QUICK_RUN
        if not quick or self._planned(spec.top) <= LONG_STUDY or self.target is not None:
            return 0
        growth = heuristics.GROWTH_OF_SEARCH if spec.goal else heuristics.GROWTH
        return min(int(growth * len(done)), heuristics.MOST_AT_ONCE)

    def _reached_target(self) -> bool:
        if self.target is None or self.state.count(self.spec.top, "ok") < LEAST_FOR_TARGET:
            return False
        return self.fitter.has_model and all(e <= self.target for e in self.fitter.model().errors().values())

    def _awaits_cheap_runs(self, first: bool) -> bool:
        """Past the first design, expensive points are chosen by a model, which should have the cheap runs."""
        start = next((record.run for record in self._own(self.spec.top)), math.inf)
        return not first and any(
            r.run < start for level in self._cheap_levels for r in self._own(level, "pending")
        )

    def _always_fails(self, level: str) -> bool:
        failed = sum(record.origin == "solver" for record in self.state.failures(level))
        return failed >= FAILURES_OF_A_BROKEN_SOLVER and not self._own(level, "ok", "rejected")

    @property
    def _cheap_levels(self) -> list[str]:
        return [level for level in self.solvers if level != self.spec.top]

    def _own(self, level: str, *statuses: Status) -> list[Record]:
        """The runs of a level's solver, without those that were told."""
        return [record for record in self.state.at(level, *statuses) if record.origin == "solver"]

    def _level(self, name: str) -> Level:
        return Level(self.spec, self.state, name)

    def _left(self, level: str) -> int:
        return self._level(level).left()

    def _planned(self, level: str) -> int:
        """How many successful runs the level will have made in the end, at most."""
        return self.state.count(level, "ok", "pending") + self._left(level)

    def _propose(
        self, name: str, count: int, budget: int | None = None, context: Context | None = None
    ) -> list[Record]:
        if count <= 0:
            return []
        level = self._level(name)
        solver = self.solvers[name]
        acquisition = Acquisition(level, self.fitter, context)
        budget = budget or self.spec.runs.get(name) or min(self._planned(name), LARGEST_DESIGN)
        if isinstance(solver, Recorded):
            candidates = level.untried(solver.points(self.spec.space.only(self.spec.given(name))))
        elif (settings := level.settings()) is not None:
            candidates = self._runnable(level, level.untried(settings))
        elif len(points := self._runnable(level, acquisition.choose(count, None, budget))):
            return self._plan(name, points)
        else:  # The solver's input file rounds them all to points that were tried, or are not allowed.
            candidates = self._runnable(level, level.anywhere(1000))
        count = min(count, len(candidates))
        return self._plan(name, acquisition.choose(count, candidates, budget)) if count else []

    def _pair(self, name: str, most: int) -> list[Record]:
        """Cheap runs at those of the solver's expensive points that have none."""
        if most <= 0:
            return []
        spec = self.spec
        solver = self.solvers[name]
        level = self._level(name)
        expensive = self._own(spec.top, "ok", "pending")
        points = spec.points(name, (record.point for record in expensive))
        points = self._runnable(level, level.untried(points[np.isfinite(points).all(axis=1)]))
        if isinstance(solver, Recorded):
            spelled = map(spec.space.spelled, spec.named(name, points))
            points = points[np.array([*map(solver.has, spelled)], dtype=bool)]
        return self._plan(name, points[:most])

    def _plan(self, level: str, points: Array) -> list[Record]:
        return self.state.plan(level, self.spec.named(level, points), "solver", level == self.spec.top)

    def _runnable(self, level: Level, points: Array) -> Array:
        """The points as the solver will get them, less those that this spoils."""
        spec = self.spec
        given = spec.given(level.name)
        solver = self.solvers[level.name]
        named = spec.named(level.name, points)
        written = spec.space.array(spec.as_written(solver, point) for point in named)[:, level.given]
        if np.array_equal(written, points):
            return points
        fixed = np.isin(given, list(spec.space.constants))
        return level.untried(written[self._in_bounds(level.name, np.where(fixed, points, written))])

    def _is_wanted(self, record: Record) -> bool:
        """The bounds, the constraints or the template may have changed since it was planned."""
        level = record.level
        solver = self.solvers[record.level]
        point = self.spec.points(level, [record.point])
        if (
            record.point.keys() != {*self.spec.given(level)}
            or self.spec.as_written(solver, record.point) != record.point
        ):
            return False
        inside = isinstance(solver, Recorded) or self._in_bounds(level, point)[0]
        return bool(inside and self.spec.allows(level, point)[0])

    def _in_bounds(self, level: str, points: Array) -> Mask:
        space = self.spec.space
        given = self.spec.is_given(level)
        settable = space.settable(self.spec.padded(level, points))[:, given] == points
        return np.asarray(
            ((space.lower[given] <= points) & (points <= space.upper[given]) & settable).all(axis=1)
        )
