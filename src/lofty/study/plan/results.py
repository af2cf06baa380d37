"""A study's runs, in the terms of its goal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lofty.arrays import Array
from lofty.data.failures import failure_marks
from lofty.optimization.attained import Attained
from lofty.optimization.problem import Problem
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State
from lofty.study.tables import cells, columns

MOST_MADE = 20


@dataclass(frozen=True)
class Results:
    """The rows of the successful expensive runs, and the designs that they make up."""

    spec: Spec
    state: State
    problem: Problem

    @cached_property
    def records(self) -> list[Record]:
        return self.state.at(self.spec.top, "ok")

    @cached_property
    def runs(self) -> Array:
        """The number of each row's run."""
        return np.array([record.run for record in self.records for _ in record.rows], dtype=int)

    @cached_property
    def rows(self) -> tuple[Array, Array]:
        return self._rows(self.records)

    @cached_property
    def attained(self) -> Attained:
        cheap = [r for level in self.spec.levels[:-1] for r in self.state.at(level, "ok")]
        measured = np.array([r.origin != "solver" for r in self.records for _ in r.rows], dtype=bool)
        return Attained.among(
            self.problem, *self.rows, self._rows(cheap if self.problem.equal.any() else []), measured
        )

    def best_designs(self) -> Array:
        """The best few that were run, with the infeasible that come nearest to beating them."""
        attained = self.attained
        others = np.lexsort([attained.costs[:, 0], attained.misses.sum(axis=1)])[:3]
        rows = attained.rows[np.r_[attained.best[:: len(attained.best) // MOST_MADE + 1], others]]
        return self.problem.designs(self.problem.space.to_unit(self.rows[0][rows])).clip(0, 1)

    def _rows(self, records: list[Record]) -> tuple[Array, Array]:
        rows = [cells(row) | record.point for record in records for row in record.rows]
        y = columns(rows, self.problem.outputs).astype(float)
        space = self.problem.space
        return space.completed(space.array(rows)), np.where(failure_marks(y), np.nan, y)
