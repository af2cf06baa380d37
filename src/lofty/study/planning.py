"""Which runs a study makes next, and when it has made enough."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from lofty.data.arrays import Array, Mask
from lofty.solvers.job import AnySolver
from lofty.solvers.recorded import Recorded
from lofty.study.acquisition import Acquisition
from lofty.study.definition import Definition
from lofty.study.fitting import Fitter
from lofty.study.loop import Plan, Room
from lofty.study.state import Record, State, Status
from lofty.study.tables import columns
from lofty.surrogate.methods import get_method

HOPELESS = 5
"""So many failures without one success mean that the solver is at fault, not the points."""
LEAST_CAP = 10
LEAST_FOR_TARGET = 8
"""An error estimated from fewer expensive runs is too much a matter of luck to stop on."""


@dataclass(frozen=True)
class Planner(Plan):
    """Decides how many runs to make at which level, and takes their points from an `Acquisition`.

    It keeps nothing of its own: all follows from the state, so a resumed study plans as if never stopped.
    """

    definition: Definition
    state: State
    fitter: Fitter
    solvers: Mapping[str, AnySolver]
    batch: int
    target: float | None
    max_failures: int | None
    before_round: Callable[[Room], None]

    def resume(self, excuse: bool) -> list[Record]:
        """The runs that were planned or started before, less those that the study no longer wants."""
        state = self.state
        with state.editing():
            for level in self.solvers:
                if excuse and self._hopeless(level):  # Whoever starts it again has mended the solver.
                    state.excuse(level)
                for record in reversed(self._own(level, "pending")):
                    if not state.started(record) and (self._left(level) < 0 or not self._is_wanted(record)):
                        state.drop(record.run)
        return [record for level in self.solvers for record in self._own(level, "pending")]

    def next_runs(self, room: Room) -> list[Record]:
        top, planned = self.definition.top, self._cheap_runs(finishing=False)
        if not planned and room.free.get(top, 0) > 0:
            self.before_round(room)
            if planned := self._expensive_runs(room.free[top] if room.width[top] > 1 else None):
                planned += self._cheap_runs(finishing=False)
        return planned or (self._cheap_runs(finishing=True) if room.idle else [])

    def reason_to_stop(self, level: str) -> str:
        failed = [r for r in self.state.failures(level) if r.origin == "solver"]
        budget = self.definition.budgets[level]
        cap = self.max_failures or max(budget, LEAST_CAP)
        if self._hopeless(level):
            what = f"The solver of level {level} failed all of its {len(failed)} runs. Mend it"
        elif len(failed) >= cap and self.state.count(level, "ok") < budget:
            what = (
                f"{len(failed)} runs have failed at level {level}, and the cap is {cap}. "
                "Narrow the bounds or mend the solver, raise max_failures"
            )
        else:
            return ""
        last = failed[-1]
        where = f"\nIts files are in {self.state.trail(last).folder}" if self.state.folder else ""
        return f"{what}, and run the study again. Run {last.run} failed: {last.reason}{where}"

    def _cheap_runs(self, finishing: bool) -> list[Record]:
        """What the cheap levels should run now. Until `finishing`, some budget may be kept for pairs."""
        definition, planned = self.definition, []
        pairs = get_method(definition.method).pairs_cheap_runs
        for level in self._cheap_levels:
            kept = 0
            if pairs and not finishing and definition.top in self.solvers:
                kept = min(definition.budgets[definition.top], definition.budgets[level] // 2)
                planned += self._pair(level, self._left(level))
                kept = min(kept, max(self._left(definition.top), 0))
            if (count := self._left(level) - kept) > 0 and not self._reached_target():
                planned += self._propose(level, count, definition.budgets[level] - kept)
        return planned

    def _expensive_runs(self, free: int | None) -> list[Record]:
        """The next batch or, in parallel, a point for each free worker."""
        top = self.definition.top
        first = self.definition.initial - self.state.count(top, "ok", "pending")
        if self._left(top) <= 0 or self._reached_target() or (first <= 0 and self._awaits_cheap_design()):
            return []
        count = max(first, free) if free else first if first > 0 else self.batch
        return self._propose(top, min(count, self._left(top)))

    def _reached_target(self) -> bool:
        if self.target is None or self.state.count(self.definition.top, "ok") < LEAST_FOR_TARGET:
            return False
        return self.fitter.has_model and all(e <= self.target for e in self.fitter.model().errors().values())

    def _awaits_cheap_design(self) -> bool:
        """Past the first design, expensive points are chosen by a model, which should have the cheap runs."""
        first = next((record.run for record in self._own(self.definition.top)), math.inf)
        return any(r.run < first for level in self._cheap_levels for r in self._own(level, "pending"))

    def _hopeless(self, level: str) -> bool:
        failed = sum(record.origin == "solver" for record in self.state.failures(level))
        return failed >= HOPELESS and not self._own(level, "ok", "rejected")

    @property
    def _cheap_levels(self) -> list[str]:
        return [level for level in self.solvers if level != self.definition.top]

    def _own(self, level: str, *statuses: Status) -> list[Record]:
        """The runs of a level's solver, without those that were told."""
        return [record for record in self.state.at(level, *statuses) if record.origin == "solver"]

    def _left(self, level: str) -> int:
        """Failed and rejected runs are made up for."""
        return self.definition.budgets[level] - self.state.count(level, "ok", "pending")

    def _acquisition(self, level: str) -> Acquisition:
        # A target has the whole model fitted for each batch anyway.
        lags = level == self.definition.top and self.target is None
        horizon = self.fitter.horizon(self.definition.budgets[level]) if lags else math.inf
        return Acquisition(self.definition, self.state, self.fitter, level, horizon)

    def _propose(self, level: str, count: int, budget: int | None = None) -> list[Record]:
        acquisition, solver = self._acquisition(level), self.solvers[level]
        if isinstance(solver, Recorded):
            given = self.definition.space.only(self.definition.given(level))
            candidates = acquisition.untried(solver.points(given))
        elif (settings := acquisition.settings()) is not None:
            candidates = self._runnable(acquisition, acquisition.untried(settings))
        elif len(points := self._runnable(acquisition, acquisition.choose(count, None, budget))):
            return self._plan(level, points)
        else:  # The solver's input file rounds them all to points that were tried, or are not allowed.
            candidates = self._runnable(acquisition, acquisition.anywhere(1000))
        count = min(count, len(candidates))
        return self._plan(level, acquisition.choose(count, candidates, budget)) if count else []

    def _pair(self, level: str, most: int) -> list[Record]:
        """Cheap runs at those of the solver's expensive points that have none."""
        if most <= 0:
            return []
        definition, solver, acquisition = self.definition, self.solvers[level], self._acquisition(level)
        expensive = self._own(definition.top, "ok", "pending")
        points = columns((record.point for record in expensive), definition.given(level))
        points = self._runnable(acquisition, acquisition.untried(points[np.isfinite(points).all(axis=1)]))
        if isinstance(solver, Recorded):
            spelled = map(definition.space.spelled, definition.named(level, points))
            points = points[np.array([*map(solver.has, spelled)], dtype=bool)]
        return self._plan(level, points[:most])

    def _plan(self, level: str, points: Array) -> list[Record]:
        return self.state.plan(
            level, self.definition.named(level, points), "solver", level == self.definition.top
        )

    def _runnable(self, acquisition: Acquisition, points: Array) -> Array:
        """The points as the solver will get them, less those that this spoils."""
        definition, level, solver = self.definition, acquisition.level, self.solvers[acquisition.level]
        named = definition.named(level, points)
        written = columns((definition.as_written(solver, point) for point in named), definition.given(level))
        if np.array_equal(written, points):
            return points
        fixed = np.isin(definition.given(level), list(definition.space.constants))
        return acquisition.untried(written[self._in_bounds(level, np.where(fixed, points, written))])

    def _is_wanted(self, record: Record) -> bool:
        """The bounds, the constraints or the template may have changed since it was planned."""
        level, solver = record.level, self.solvers[record.level]
        point = columns([record.point], self.definition.given(level))
        if self.definition.as_written(solver, record.point) != record.point:
            return False
        inside = isinstance(solver, Recorded) or self._in_bounds(level, point)[0]
        return bool(inside and self.definition.allows(level, point)[0])

    def _in_bounds(self, level: str, points: Array) -> Mask:
        space, given = self.definition.space, self.definition.is_given(level)
        settable = space.settable(self.definition.padded(level, points))[:, given] == points
        return np.asarray(
            ((space.lower[given] <= points) & (points <= space.upper[given]) & settable).all(axis=1)
        )
