"""Where to run next at one level: the study's state in a sampler's terms, and its answer in the user's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from lofty.acquisition.base import Request, Sampler
from lofty.acquisition.designs import latin_hypercube
from lofty.arrays import Array
from lofty.data.companions import companion_name
from lofty.errors import DataError
from lofty.gp.threads import one_thread
from lofty.study.plan.context import Context
from lofty.study.plan.fitter import Fitter
from lofty.study.plan.level import USUAL_BUDGET, Level
from lofty.surrogate.methods import get_method

LEAST_RUNS = 3
"""Without cheap runs, a search fills the space until it has so many expensive ones."""


@dataclass(frozen=True)
class Acquisition:
    """Chooses points at one level. They hold only the inputs that its runs are given."""

    level: Level
    fitter: Fitter
    context: Context | None = None
    """One that has just been consulted, and need not be worked out again."""

    def sampler(self, candidates: Array | None) -> Sampler:
        """What a run at this level is for: the goal, accuracy, or else filling the space."""
        level = self.level
        spec = self.level.spec
        if spec.goal and self._has_first_design():
            context = self.context or Context(replace(level, name=spec.top), self.fitter)
            if level.is_top and candidates is not None:
                context = replace(context, candidates=candidates)
            if (search := context.search) and level.is_top:
                return partial(search.expensive, begun=context.incomplete_design())
            if search and search.goal.model.knows(index := spec.levels.index(level.name)):
                return partial(search.cheap, level=index)
        # An output that was added later, and that no run has yet, leaves no model to go by.
        modelled = self.fitter.has_model or not level.state.count(level.name, "ok")
        return get_method(spec.method).choose if level.is_top and modelled else latin_hypercube

    def choose(self, count: int, candidates: Array | None = None, budget: int | None = None) -> Array:
        level = self.level
        spec = self.level.spec
        candidates = self._candidates(count, candidates)
        allows = level.open_region()
        if candidates is not None:
            if (safe := allows(level.unit(candidates))).sum() >= count:
                candidates = candidates[safe]
            else:
                allows = level.region
        request = Request(
            count=count,
            done=level.places(level.state.at(level.name, "ok")),
            pending=level.places([r for r in level.state.at(level.name) if r.status != "ok"]),
            candidates=None if candidates is None else level.unit(candidates),
            allows=allows,
            swept=~level.given,
            budget=budget or spec.runs.get(level.name) or USUAL_BUDGET,
            initial=spec.first_batch,
            model=lambda: self.fitter.model().guide,
            options=spec.options,
            seed=spec.seed,
            differentiated=self._differentiated(),
            informed=self._has_campaigns(),
        )
        with one_thread():
            unit = self.sampler(candidates)(request)
        if candidates is None or request.candidates is None:
            return level.region.settable(unit)[:, level.given]
        return np.asarray(
            candidates[KDTree(request.candidates[:, level.given]).query(unit[:, level.given])[1]]
        )

    def _differentiated(self) -> tuple[int, ...]:
        """The inputs by which the level's latest run gave derivatives, as the next are likely to."""
        spec = self.level.spec
        done = self.level.state.at(self.level.name, "ok")
        names = {name for row in (done[-1].rows if done else ()) for name in row}
        return tuple(
            at
            for at, by in enumerate(spec.space.names)
            if any(companion_name(output, by) in names for output in spec.outputs)
        )

    def _candidates(self, count: int, given: Array | None) -> Array | None:
        """The untried among those given or, in a small space, among all settings."""
        level = self.level
        spec = self.level.spec
        if (candidates := level.settings() if given is None else given) is None:
            return None
        for column in np.flatnonzero(spec.space.log[level.given] & (candidates <= 0).any(axis=0)):
            raise DataError(
                f"{spec.given(level.name)[column]} has a log scale, so candidates need it above 0."
            )
        if len(candidates := level.untried(candidates)) < count:
            raise DataError(
                f"{count} points were asked for, but only {len(candidates)} of the "
                f"{'settings' if given is None else 'candidates'} are distinct, untried and within the "
                "constraints."
            )
        return candidates

    def _has_first_design(self) -> bool:
        spec = self.level.spec
        state = self.level.state
        done = state.count(self.level.name, "ok")
        if not self.level.is_top:
            return done >= self.level.first_design()
        cheap = max((state.count(level, "ok") for level in spec.levels[:-1]), default=0)
        return cheap > len(spec.space) or done >= min(spec.first_batch, LEAST_RUNS) or self._has_campaigns()

    def _has_campaigns(self) -> bool:
        return bool(self.level.spec.earlier) and self.fitter.has_model
