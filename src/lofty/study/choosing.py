"""Put what a study knows into a sampler's terms, and its answer into the user's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lofty.data.arrays import Array, Mask
from lofty.errors import DataError
from lofty.models.base import Predictor
from lofty.models.threads import one_thread
from lofty.sampling.base import Request
from lofty.sampling.designs import draw, latin_hypercube
from lofty.sampling.failures import failure_risk
from lofty.study.definition import Definition
from lofty.study.ledger import Ledger, Record
from lofty.study.tables import columns
from lofty.surrogate.methods import get_method

USUAL_BUDGET = 15
TOLERATED_RISK = 0.2


@dataclass(frozen=True)
class Chooser:
    """Chooses points at one level, once. They hold only the inputs that its runs are given."""

    definition: Definition
    ledger: Ledger
    level: str
    model: Callable[[], Predictor]

    def choose(self, count: int, candidates: Array | None = None, budget: int | None = None) -> Array:
        definition, done = self.definition, self.ledger.at(self.level, "ok")
        if candidates is not None:
            for column in np.flatnonzero(definition.space.log[self._given] & (candidates <= 0).any(axis=0)):
                raise DataError(
                    f"{definition.given(self.level)[column]} has a log scale, so candidates need it above 0."
                )
            candidates = self.untried(candidates)
            if len(candidates) < count:
                raise DataError(
                    f"{count} points were asked for, but only {len(candidates)} of the candidates are "
                    "distinct, untried and within the constraints."
                )
        allows, pool = self._allows(), None
        if candidates is not None:
            if (safe := allows(self._unit(candidates))).sum() >= count:
                candidates = candidates[safe]
            else:
                allows = self._feasible
            pool = self._unit(candidates)
        request = Request(
            count=count,
            done=self._places(done),
            pending=self._places(self.ledger.at(self.level, "pending", "failed", "rejected")),
            candidates=pool,
            allows=allows,
            swept=~self._given,
            budget=budget or definition.budgets.get(self.level) or USUAL_BUDGET,
            initial=definition.initial,
            model=self.model,
            options=definition.options,
            seed=definition.seed,
        )
        # An output that was added later, and that no run has yet, leaves no model to go by.
        modelled = not done or set(definition.outputs) <= {
            name for r in done for row in r.rows for name in row
        }
        adaptive = self.level == definition.top and modelled
        with one_thread():
            unit = (get_method(definition.method).choose if adaptive else latin_hypercube)(request)
        if candidates is None or pool is None:
            return definition.space.from_unit(unit)[:, self._given]
        return np.asarray(candidates[KDTree(pool[:, self._given]).query(unit[:, self._given])[1]])

    def require_room(self) -> None:
        if self.definition.space.constraints:
            draw(1, len(self._given), self._feasible, np.random.default_rng(0))

    def untried(self, candidates: Array) -> Array:
        """The distinct candidates that no run has had, and that the constraints allow."""
        tried = columns((r.point for r in self.ledger.at(self.level)), self.definition.given(self.level))
        taken = set(map(tuple, tried.tolist()))
        rows = [row for row in dict.fromkeys(map(tuple, candidates.tolist())) if row not in taken]
        points = np.array(rows).reshape(-1, candidates.shape[1])
        return points[meets_constraints(self.definition, self.level, points)]

    def _feasible(self, unit: Array) -> Mask:
        if not self.definition.space.constraints:
            return np.ones(len(unit), dtype=bool)
        return meets_constraints(
            self.definition, self.level, self.definition.space.from_unit(unit)[:, self._given]
        )

    def _allows(self) -> Callable[[Array], Mask]:
        failed = self._places(self.ledger.failures(self.level))[:, self._given]
        if not len(failed):
            return self._feasible
        rng = np.random.default_rng(self.definition.seed)
        risk = failure_risk(self._places(self.ledger.at(self.level, "ok"))[:, self._given], failed, rng)
        # However many runs have failed, the safest fifth of the space stays open.
        anywhere = draw(200, len(self._given), self._feasible, rng)
        limit = max(TOLERATED_RISK, float(np.quantile(risk(anywhere[:, self._given]), 0.2)))

        def allows(unit: Array) -> Mask:
            allowed = self._feasible(unit)
            allowed[allowed] = risk(unit[allowed][:, self._given]) <= limit
            return allowed

        return allows

    @cached_property
    def _given(self) -> Mask:
        return np.isin(self.definition.space.names, self.definition.given(self.level))

    def _places(self, records: Sequence[Record]) -> Array:
        return self._unit(columns((r.point for r in records), self.definition.given(self.level)))

    def _unit(self, points: Array) -> Array:
        x = np.full((len(points), len(self._given)), np.nan)
        x[:, self._given] = points
        return np.nan_to_num(self.definition.space.to_unit(x), nan=0.5)


def meets_constraints(definition: Definition, level: str, points: Array) -> Mask:
    """Which of a level's points may be run. A sweep may if any part of it is allowed."""
    space, allowed = definition.space, np.zeros(len(points), dtype=bool)
    for share in np.linspace(0, 1, 9 if definition.swept(level) else 1):
        x = np.repeat(space.from_unit(np.full((1, len(space)), share)), len(points), axis=0)
        x[:, np.isin(space.names, definition.given(level))] = points
        allowed |= space.allows(x)
    return allowed
