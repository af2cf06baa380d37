"""Where to run next at one level: the study's state in a sampler's terms, and its answer in the user's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lofty.data.arrays import Array, Mask
from lofty.errors import DataError
from lofty.models.threads import one_thread
from lofty.sampling.base import Request, Sampler
from lofty.sampling.designs import draw, latin_hypercube
from lofty.sampling.failures import failure_risk
from lofty.study.definition import Definition
from lofty.study.fitting import Fitter
from lofty.study.state import Record, State
from lofty.study.tables import columns
from lofty.surrogate.methods import get_method

USUAL_BUDGET = 15
TOLERATED_RISK = 0.2


@dataclass(frozen=True)
class Acquisition:
    """Chooses points at one level. They hold only the inputs that its runs are given."""

    definition: Definition
    state: State
    fitter: Fitter
    level: str
    horizon: float = math.inf
    """Runs from this number on are not in the model, and count as pending."""

    def sampler(self) -> Sampler:
        """What a run at this level is for."""
        # An output that was added later, and that no run has yet, leaves no model to go by.
        modelled = self.fitter.has_model or not self.state.count(self.level, "ok")
        adaptive = self.level == self.definition.top and modelled
        return get_method(self.definition.method).choose if adaptive else latin_hypercube

    def choose(self, count: int, candidates: Array | None = None, budget: int | None = None) -> Array:
        definition, records = self.definition, self.state.at(self.level)
        done = {r.run: r for r in records if r.status == "ok" and r.run < self.horizon}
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
            done=self._places(list(done.values())),
            pending=self._places([r for r in records if r.run not in done]),
            candidates=pool,
            allows=allows,
            swept=~self._given,
            budget=budget or definition.budgets.get(self.level) or USUAL_BUDGET,
            initial=definition.initial,
            model=lambda: self.fitter.model(self.horizon).predictor,
            options=definition.options,
            seed=definition.seed,
        )
        with one_thread():
            unit = self.sampler()(request)
        if candidates is None or pool is None:
            return definition.space.from_unit(unit)[:, self._given]
        return np.asarray(candidates[KDTree(pool[:, self._given]).query(unit[:, self._given])[1]])

    def anywhere(self, count: int) -> Array:
        """Random points that the constraints allow."""
        unit = draw(count, len(self._given), self._feasible, np.random.default_rng(self.definition.seed))
        return self.definition.space.from_unit(unit)[:, self._given]

    def untried(self, candidates: Array) -> Array:
        """The distinct candidates that no run has had, and that the constraints allow."""
        tried = columns((r.point for r in self.state.at(self.level)), self.definition.given(self.level))
        taken = set(map(tuple, tried.tolist()))
        rows = [row for row in dict.fromkeys(map(tuple, candidates.tolist())) if row not in taken]
        points = np.array(rows).reshape(-1, candidates.shape[1])
        return points[self.definition.allows(self.level, points)]

    def _feasible(self, unit: Array) -> Mask:
        return self.definition.allows_unit(self.level, unit)

    def _allows(self) -> Callable[[Array], Mask]:
        failed = self._places(self.state.failures(self.level))[:, self._given]
        if not len(failed):
            return self._feasible
        rng = np.random.default_rng(self.definition.seed)
        risk = failure_risk(self._places(self.state.at(self.level, "ok"))[:, self._given], failed, rng)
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
        return self.definition.is_given(self.level)

    def _places(self, records: Sequence[Record]) -> Array:
        return self._unit(columns((r.point for r in records), self.definition.given(self.level)))

    def _unit(self, points: Array) -> Array:
        x = np.full((len(points), len(self._given)), np.nan)
        x[:, self._given] = points
        return np.nan_to_num(self.definition.space.to_unit(x), nan=0.5)
