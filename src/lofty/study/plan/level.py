"""One level of a study: where its runs may be made, and how many."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lofty import limits
from lofty.acquisition import heuristics
from lofty.acquisition.designs import draw
from lofty.arrays import Array, Mask
from lofty.fields.packing import is_packed
from lofty.optimization.failures import TOLERATED_RISK, Failures
from lofty.space.region import Region
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State

USUAL_BUDGET = 15


@dataclass(frozen=True)
class Level:
    """Its points are in the user's units, and hold only the inputs that its runs are given."""

    spec: Spec
    state: State
    name: str
    held: Mapping[int, float] = field(default_factory=dict)
    """By column, the inputs that are held at a value."""

    @property
    def is_top(self) -> bool:
        return self.name == self.spec.top

    @property
    def cost(self) -> float | None:
        return self.spec.costs.of(self.state, self.name)

    def left(self) -> int:
        """How many more runs the budgets allow. Failed and rejected runs are made up for, if that is paid."""
        spec = self.spec
        made = self.state.count(self.name, "ok", "pending")
        if spec.costs.budget is None:
            return spec.runs.get(self.name, USUAL_BUDGET) - made
        most = spec.runs.get(self.name, limits.ROWS if self.is_top else heuristics.MOST_CHEAP)
        funds = spec.costs.left(self.state)
        cost = self.cost
        return min(most - made, math.floor(funds / cost) if cost else int(funds > 0))

    def first_design(self) -> int:
        """How many runs of a cheap level fill the space, before any is chosen by a model."""
        spec = self.spec
        inputs = int(self.given.sum())
        runs = spec.runs.get(self.name)
        if spec.costs.budget and (cost := self.cost):
            share = spec.costs.budget / cost
            if spec.goal:
                count = min(max(int(heuristics.PILOT_OF_SEARCH * share), inputs + 2), 6 * inputs + 6)
            else:
                count = min(
                    max(int(heuristics.PILOT * share) - spec.first_batch, 2 * inputs + 2), 10 * inputs + 6
                )
            return min(count, heuristics.MOST_CHEAP if runs is None else runs)
        if runs is None:
            return 5 * inputs + 5
        unpaired = runs - min(spec.runs.get(spec.top, 0), runs // 2)
        return max(round(heuristics.FILLING * unpaired), min(unpaired, inputs + 2))

    def anywhere(self, count: int) -> Array:
        """Random points that the constraints allow."""
        unit = draw(count, len(self.given), self.region, np.random.default_rng(self.spec.seed))
        return self.region.settable(unit)[:, self.given]

    def settings(self) -> Array | None:
        """Every point that can be set, if there are few."""
        listing = self.region.listing()
        return None if listing is None else listing[:, self.given]

    def untried(self, candidates: Array) -> Array:
        """The settable candidates within the constraints that repeat or mirror no run, nor each other."""
        space = self.spec.space
        held = self.region.held
        x = self.spec.padded(self.name, candidates)
        settable = np.isclose(x, space.settable(x), rtol=1e-9, atol=0, equal_nan=True).all(axis=1)
        holds = np.isclose(x[:, list(held)], list(held.values()), rtol=1e-9, atol=0).all(axis=1)
        candidates = candidates[settable & holds & self.region.meets_constraints(x)]
        taken = set(map(tuple, self._folded(self._points(self.state.at(self.name))).tolist()))
        first: dict[tuple[float, ...], int] = {}
        for row, place in enumerate(map(tuple, self._folded(candidates).tolist())):
            if place not in taken:
                first.setdefault(place, row)
        return candidates[list(first.values())]

    @cached_property
    def region(self) -> Region:
        if not self.spec.goal:
            region = self.spec.region(self.name, self.held)
            # A field may have no mirror image, at some level or at all, so it gets runs in both halves.
            return replace(region, signs=None) if region.signs is not None and self._has_fields() else region
        problem = self.spec.problem(self.held)
        fixed = np.where(problem.uncertainty.varied, np.nan, problem.fixed)
        always = (
            self.given & (fixed == fixed[0]).all(axis=0) & (self.spec.space.lower < self.spec.space.upper)
        )
        held = {int(at): float(fixed[0, at]) for at in np.flatnonzero(always)} | dict(self.held)
        # The best design may lie on either side of a symmetry.
        return replace(self.spec.region(self.name, held), signs=None)

    def _has_fields(self) -> bool:
        rows = (row for record in self.state.records.values() for row in record.rows)
        outputs = self.spec.outputs
        return bool(self.spec.fields) or any(is_packed(row.get(name)) for row in rows for name in outputs)

    def open_region(self, repeats: bool = False) -> Region:
        """The region, less the parts where runs fail and, without `repeats`, the settings that were tried."""
        region = self.region
        given = self.given
        if self.spec.space.discrete and not repeats and len(tried := self.places(self.state.at(self.name))):
            tree = KDTree(tried[:, given])
            region = region.passing(lambda unit: np.asarray(tree.query(unit[:, given])[0] > 1e-9))
        failed = self.places(self.state.failures(self.name))[:, given]
        if not len(failed):
            return region
        rng = np.random.default_rng(self.spec.seed)
        risk = Failures.among(self.places(self.state.at(self.name, "ok"))[:, given], failed, rng).risk
        # However many runs have failed, the safest fifth of the space stays open.
        anywhere = draw(200, len(given), self.region, rng)
        limit = max(TOLERATED_RISK, float(np.quantile(risk(anywhere[:, given]), 0.2)))
        return region.passing(lambda unit: risk(unit[:, given]) <= limit)

    @cached_property
    def given(self) -> Mask:
        return self.spec.is_given(self.name)

    def places(self, records: Sequence[Record]) -> Array:
        """In the unit box."""
        return self.unit(self._points(records))

    def unit(self, points: Array) -> Array:
        """Under a symmetry, a point counts as the one of its two images on whose side runs are made."""
        x = self.spec.padded(self.name, self._folded(points))
        return np.nan_to_num(self.spec.space.to_unit(x), nan=0.5)

    def _points(self, records: Sequence[Record]) -> Array:
        return self.spec.points(self.name, (record.point for record in records))

    def _folded(self, points: Array) -> Array:
        x = self.region.folded(self.spec.padded(self.name, points))
        return self.spec.space.imputed(x)[:, self.given]
