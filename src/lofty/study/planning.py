"""Which runs a study makes next, and when it has made enough."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lofty.errors import LoftyError
from lofty.solvers.job import AnySolver, Trail
from lofty.solvers.recorded import Recorded
from lofty.study.choosing import meets_constraints
from lofty.study.ledger import Record
from lofty.study.tables import columns
from lofty.surrogate.methods import get_method

if TYPE_CHECKING:
    from lofty.study.study import Study

HOPELESS = 5
"""So many failures without one success mean that the solver is at fault, not the points."""
LEAST_CAP = 10
LEAST_FOR_TARGET = 8
"""Cross-validation on fewer expensive runs is too much a matter of luck to stop on."""


class SolverFailing(LoftyError):
    """A level's solver failed too often for the study to go on."""


@dataclass(frozen=True)
class Planner:
    """It keeps no state: all follows from the ledger, so a resumed study plans as if never stopped."""

    study: Study
    solvers: Mapping[str, AnySolver]
    batch: int
    target: float | None = None
    max_failures: int | None = None

    def resume(self, excuse: bool) -> list[Record]:
        """The runs that were planned or started before, less those that the study no longer wants."""
        ledger = self.study.ledger
        with ledger.editing():
            for level in self.solvers:
                if excuse and self._hopeless(level):  # Whoever starts it again has mended the solver.
                    ledger.excuse(level)
                unstarted = [
                    r for r in ledger.at(level, "pending") if r.origin == "solver" and not self.started(r)
                ]
                excess = -self._left(level)
                for record in reversed(unstarted):
                    if excess > 0 or not self._within(record):
                        ledger.drop(record.run)
                        excess -= 1
        return [r for level in self.solvers for r in ledger.at(level, "pending") if r.origin == "solver"]

    def started(self, record: Record) -> bool:
        return self.study.path is not None and Trail(record.folder(self.study.path)).exists()

    def cheap_runs(self, finishing: bool) -> list[Record]:
        """What the cheap levels should run now. Until `finishing`, some budget may be kept for pairs."""
        definition, planned = self.study.definition, []
        pairs = get_method(definition.method).pairs_cheap_runs
        for level in self.solvers:
            if level == definition.top:
                continue
            kept = 0
            if pairs and not finishing and definition.top in self.solvers:
                kept = min(definition.budgets[definition.top], definition.budgets[level] // 2)
                planned += self._pair(level, self._left(level))
                kept = min(kept, max(self._left(definition.top), 0))
            if (count := self._left(level) - kept) > 0 and not self.reached_target():
                planned += self._propose(level, count, definition.budgets[level] - kept)
        return planned

    def expensive_runs(self, free: int | None) -> list[Record]:
        """The next batch or, in parallel, a point for each free worker."""
        definition = self.study.definition
        if definition.top not in self.solvers or (left := self._left(definition.top)) <= 0:
            return []
        first = definition.initial - len(self.study.ledger.at(definition.top, "ok", "pending"))
        if self.reached_target() or (first <= 0 and self._awaits_cheap_design()):
            return []
        count = max(first, free) if free else first if first > 0 else self.batch
        return self._propose(definition.top, min(count, left))

    def reached_target(self) -> bool:
        study = self.study
        if self.target is None or len(study.ledger.at(study.definition.top, "ok")) < LEAST_FOR_TARGET:
            return False
        return study.has_model and all(error <= self.target for error in study.model.errors().values())

    def check_failures(self, level: str) -> None:
        failed = [r for r in self.study.ledger.failures(level) if r.origin == "solver"]
        cap = self.max_failures or max(self.study.definition.budgets[level], LEAST_CAP)
        if self._hopeless(level):
            what = f"The solver of level {level} failed all of its {len(failed)} runs. Mend it"
        elif len(failed) >= cap and self._left(level) + len(self.study.ledger.at(level, "pending")) > 0:
            what = (
                f"{len(failed)} runs have failed at level {level}, and the cap is {cap}. "
                "Narrow the bounds or mend the solver, raise max_failures"
            )
        else:
            return
        where = f"\nIts files are in {failed[-1].folder(self.study.path)}" if self.study.path else ""
        raise SolverFailing(
            f"{what}, and run the study again. Run {failed[-1].run} failed: {failed[-1].reason}{where}"
        )

    def _awaits_cheap_design(self) -> bool:
        """Past the first design, expensive points are chosen by a model, which should have the cheap runs."""
        ledger = self.study.ledger
        made = (r.run for r in ledger.at(self.study.definition.top) if r.origin == "solver")
        first = next(made, float("inf"))
        cheap = (
            r
            for level in self.solvers
            if level != self.study.definition.top
            for r in ledger.at(level, "pending")
        )
        return any(r.origin == "solver" and r.run < first for r in cheap)

    def _hopeless(self, level: str) -> bool:
        ledger = self.study.ledger
        worked = any(record.origin == "solver" for record in ledger.at(level, "ok", "rejected"))
        return not worked and sum(r.origin == "solver" for r in ledger.failures(level)) >= HOPELESS

    def _left(self, level: str) -> int:
        """Failed and rejected runs are made up for."""
        return self.study.definition.budgets[level] - len(self.study.ledger.at(level, "ok", "pending"))

    def _propose(self, level: str, count: int, budget: int | None = None) -> list[Record]:
        chooser, solver, candidates = self.study.chooser(level), self.solvers[level], None
        if isinstance(solver, Recorded):
            candidates = chooser.untried(solver.points(self.study.definition.given(level)))
            count = min(count, len(candidates))
        return self.study.plan(level, chooser.choose(count, candidates, budget), "solver") if count else []

    def _pair(self, level: str, most: int) -> list[Record]:
        """Cheap runs at those of the solver's expensive points that have none."""
        definition, ledger, solver = self.study.definition, self.study.ledger, self.solvers[level]
        if most <= 0:
            return []
        names = definition.given(level)
        points = columns(
            (r.point for r in ledger.at(definition.top, "ok", "pending") if r.origin == "solver"), names
        )
        points = self.study.chooser(level).untried(points[np.isfinite(points).all(axis=1)])
        if isinstance(solver, Recorded):
            points = points[
                np.array([solver.has(dict(zip(names, p, strict=True))) for p in points.tolist()], dtype=bool)
            ]
        return self.study.plan(level, points[:most], "solver")

    def _within(self, record: Record) -> bool:
        space, names = self.study.definition.space, self.study.definition.given(record.level)
        x = columns([record.point], space.names)
        outside = ((x < space.lower) | (x > space.upper)).any() and not isinstance(
            self.solvers[record.level], Recorded
        )
        return not outside and bool(
            meets_constraints(self.study.definition, record.level, columns([record.point], names))[0]
        )
