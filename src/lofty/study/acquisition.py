"""Where to run next at one level: the study's state in a sampler's terms, and its answer in the user's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lofty.analysis.failures import TOLERATED_RISK, Failures
from lofty.data.arrays import Array, Mask
from lofty.errors import DataError
from lofty.models.threads import one_thread
from lofty.sampling.base import Request, Sampler
from lofty.sampling.designs import draw, latin_hypercube
from lofty.sampling.region import Region
from lofty.study.definition import Definition
from lofty.study.fitting import Fitter
from lofty.study.state import Record, State
from lofty.study.tables import columns
from lofty.surrogate.methods import get_method

USUAL_BUDGET = 15


@dataclass(frozen=True)
class Acquisition:
    """Chooses points at one level. They hold only the inputs that its runs are given."""

    definition: Definition
    state: State
    fitter: Fitter
    level: str
    horizon: float = math.inf
    """Runs from this number on are not in the model, and count as pending."""
    held: Mapping[int, float] = field(default_factory=dict)
    """By column, the inputs that are held at a value."""

    def sampler(self) -> Sampler:
        """What a run at this level is for."""
        # An output that was added later, and that no run has yet, leaves no model to go by.
        modelled = self.fitter.has_model or not self.state.count(self.level, "ok")
        adaptive = self.level == self.definition.top and modelled
        return get_method(self.definition.method).choose if adaptive else latin_hypercube

    def choose(self, count: int, candidates: Array | None = None, budget: int | None = None) -> Array:
        definition, records = self.definition, self.state.at(self.level)
        done = {r.run: r for r in records if r.status == "ok" and r.run < self.horizon}
        candidates = self.settings() if (listed := candidates is None) else candidates
        if candidates is not None:
            for column in np.flatnonzero(definition.space.log[self._given] & (candidates <= 0).any(axis=0)):
                raise DataError(
                    f"{definition.given(self.level)[column]} has a log scale, so candidates need it above 0."
                )
            candidates = self.untried(candidates)
            if len(candidates) < count:
                raise DataError(
                    f"{count} points were asked for, but only {len(candidates)} of the "
                    f"{'settings' if listed else 'candidates'} are distinct, untried and within the "
                    "constraints."
                )
        allows, pool = self._allows(), None
        if candidates is not None:
            if (safe := allows(self._unit(candidates))).sum() >= count:
                candidates = candidates[safe]
            else:
                allows = self._region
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
            model=lambda: self.fitter.model(self.horizon).guide,
            options=definition.options,
            seed=definition.seed,
        )
        with one_thread():
            unit = self.sampler()(request)
        if candidates is None or pool is None:
            return self._region.settable(unit)[:, self._given]
        return np.asarray(candidates[KDTree(pool[:, self._given]).query(unit[:, self._given])[1]])

    def anywhere(self, count: int) -> Array:
        """Random points that the constraints allow."""
        unit = draw(count, len(self._given), self._region, np.random.default_rng(self.definition.seed))
        return self._region.settable(unit)[:, self._given]

    def settings(self) -> Array | None:
        """Every point that can be set, if there are few."""
        listing = self._region.listing()
        return None if listing is None else listing[:, self._given]

    def untried(self, candidates: Array) -> Array:
        """The settable candidates within the constraints that repeat or mirror no run, nor each other."""
        space, x = self.definition.space, self.definition.padded(self.level, candidates)
        settable = np.isclose(x, space.settable(x), rtol=1e-9, atol=0, equal_nan=True).all(axis=1)
        held = np.isclose(x[:, list(self.held)], list(self.held.values()), rtol=1e-9, atol=0).all(axis=1)
        candidates = candidates[settable & held & self._region.meets_constraints(x)]
        taken = set(map(tuple, self._folded(self._points(self.state.at(self.level))).tolist()))
        first: dict[tuple[float, ...], int] = {}
        for row, place in enumerate(map(tuple, self._folded(candidates).tolist())):
            if place not in taken:
                first.setdefault(place, row)
        return candidates[list(first.values())]

    @cached_property
    def _region(self) -> Region:
        return self.definition.region(self.level, self.held)

    def _allows(self) -> Region:
        region = self._region
        if self.definition.space.stops and len(tried := self._places(self.state.at(self.level))):
            tree = KDTree(tried[:, self._given])
            region = region.passing(lambda unit: np.asarray(tree.query(unit[:, self._given])[0] > 1e-9))
        failed = self._places(self.state.failures(self.level))[:, self._given]
        if not len(failed):
            return region
        rng = np.random.default_rng(self.definition.seed)
        risk = Failures.among(self._places(self.state.at(self.level, "ok"))[:, self._given], failed, rng).risk
        # However many runs have failed, the safest fifth of the space stays open.
        anywhere = draw(200, len(self._given), self._region, rng)
        limit = max(TOLERATED_RISK, float(np.quantile(risk(anywhere[:, self._given]), 0.2)))
        return region.passing(lambda unit: risk(unit[:, self._given]) <= limit)

    @cached_property
    def _given(self) -> Mask:
        return self.definition.is_given(self.level)

    def _points(self, records: Sequence[Record]) -> Array:
        return columns((r.point for r in records), self.definition.given(self.level))

    def _places(self, records: Sequence[Record]) -> Array:
        return self._unit(self._points(records))

    def _folded(self, points: Array) -> Array:
        return self._region.folded(self.definition.padded(self.level, points))[:, self._given]

    def _unit(self, points: Array) -> Array:
        """Under a symmetry, a point counts as the one of its two images on whose side runs are made."""
        x = self.definition.padded(self.level, self._folded(points))
        return np.nan_to_num(self.definition.space.to_unit(x), nan=0.5)
