"""A study's runs, in the terms of its goal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lofty.acquisition import heuristics
from lofty.arrays import Array, Indices, Mask
from lofty.data.companions import companion_name
from lofty.data.failures import failure_marks
from lofty.optimization.attained import Attained
from lofty.optimization.optimize import quietly
from lofty.optimization.problem import Problem
from lofty.optimization.sweeps import Rows, interpolated
from lofty.study.plan.fitter import Fitter
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State
from lofty.study.tables import cells, columns, companions

MOST_MADE = 20


@dataclass(frozen=True)
class Results:
    """The rows of the successful expensive runs, and the designs that they make up."""

    spec: Spec
    state: State
    problem: Problem
    fitter: Fitter

    @cached_property
    def records(self) -> list[Record]:
        return self.state.at(self.spec.top, "ok")

    @cached_property
    def rows(self) -> Rows:
        """Those that were run, and then those between. The values to judge them by come before `names`."""
        x, y = self._arrays(self.records, self.problem.outputs)
        judged = np.where(self.scattered & np.isfinite(y), self._expected, y) if self.scattered.any() else y
        reported = self._arrays(self.records, self.names)[1]
        with quietly():
            return interpolated(self.problem, x, np.c_[judged, reported], self._runs, self._swept)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns of results in runs.csv."""
        return (*self.spec.outputs, *companions(self.spec, (row for r in self.records for row in r.rows)))

    @cached_property
    def runs(self) -> Indices:
        """The number of each row's run."""
        return self._runs[self.rows.source]

    def are_interpolated(self, rows: Indices) -> Mask:
        return rows >= len(self._runs)

    @cached_property
    def scattered(self) -> Mask:
        """The outputs that are judged by the posterior mean: their runs state a scatter, or show one.

        Of meshes it is all of them, since the goal is for zero cell size.
        """
        outputs = self.problem.outputs
        if self.spec.mesh:
            return np.ones(len(outputs), dtype=bool)
        stated = self._arrays(self.records, tuple(map(companion_name, outputs)))[1] > 0
        y = self._arrays(self.records, outputs)[1]
        whole = np.isfinite(y).all(axis=1)
        # What the model misses of a sweep is more often the corner at its stall than scatter.
        if not whole.any() or self._swept.any():
            return np.asarray(stated.any(axis=0))
        misses = np.median(abs(y - self._expected)[whole], axis=0)
        spreads = y[whole].std(axis=0)
        return np.asarray(stated.any(axis=0) | (spreads > 0) & (misses > heuristics.SCATTER * spreads))

    @cached_property
    def attained(self) -> Attained:
        cheap = [r for level in self.spec.levels[:-1] for r in self.state.at(level, "ok")]
        others = self._arrays(cheap if self.problem.equal.any() else [], self.problem.outputs)
        measured = np.array([r.origin != "solver" for r in self.records for _ in r.rows], dtype=bool)
        return Attained.among(
            self.problem, self.rows, self.runs, others, measured[self.rows.source], self._swept
        )

    def best_designs(self) -> Array:
        """The best few that were run, with the infeasible that come nearest to beating them."""
        attained = self.attained
        others = np.lexsort([attained.costs[:, 0], attained.misses.sum(axis=1)])[:3]
        rows = attained.rows[np.r_[attained.best[:: len(attained.best) // MOST_MADE + 1], others]]
        return self.problem.designs(self.problem.space.to_unit(self.rows.x[rows])).clip(0, 1)

    @property
    def _swept(self) -> Mask:
        return ~self.spec.is_given(self.spec.top)

    @cached_property
    def _runs(self) -> Indices:
        return np.array([record.run for record in self.records for _ in record.rows], dtype=int)

    @cached_property
    def _expected(self) -> Array:
        """The posterior mean at the rows that were run or, if there is no model of them, their results."""
        x, y = self._arrays(self.records, self.problem.outputs)
        model = self.fitter.for_search(self.problem) if self.records else None
        if model is None or model.is_prior:
            return y
        with quietly():
            return np.asarray(model.fitted.predict(self.problem.space.imputed(x)))

    def _arrays(self, records: list[Record], names: tuple[str, ...]) -> tuple[Array, Array]:
        rows = [cells(row) | record.point for record in records for row in record.rows]
        y = columns(rows, names).astype(float)
        space = self.problem.space
        return space.completed(space.array(rows)), np.where(failure_marks(y), np.nan, y)
