"""The best designs by the posterior mean."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.domain import Domain
from lofty.arrays import Array, Mask, distinct
from lofty.optimization.descent import Descent
from lofty.optimization.pareto import trace_front
from lofty.optimization.problem import Problem, spread


@dataclass(frozen=True)
class Optima:
    domain: Domain
    starts: Array
    """Designs from all over the domain."""

    @cached_property
    def local(self) -> Array:
        """The local optima, the best first; or the front. If none is allowed, the best of the starts."""
        descent = self._descent
        fixed = self.domain.listed is not None or not self._problem.size
        if len(self._problem.costs) > 1:
            optima = trace_front(descent, self.starts, heuristics.FRONT, starts=0 if fixed else 2)
        elif fixed:
            optima = self.starts[:0]
        else:
            optima = descent.optima(self.starts, descent.figures(self.starts), heuristics.STARTS)
            optima = optima[distinct(optima.round(2))]
        optima = optima if fixed else self.domain.allowed(optima)
        return optima if len(optima) else descent.best_first(self.starts, self._scales)[:3]

    def best(self, others: Array) -> Array:
        """The optimum, as (1, variables), or the front. One of the `others` may lie in a lower basin."""
        if len(self._problem.costs) > 1:
            return self.local
        best = self._descent.best_first(np.vstack([self.local, others]), self._scales)[:1]
        if self.domain.listed is not None or np.array_equal(best[0], self.local[0]):
            return best
        descended = self.domain.allowed(self._descent.optimum(best[0], self._scales)[None])
        return self._descent.best_first(np.vstack([best, descended]), self._scales)[:1]

    def feasible(self, designs: Array) -> Mask:
        """The descent is rough, so its own tolerance is widened."""
        return np.asarray(self._descent.met(self._descent.figures(designs) / self._scales / 100).all(axis=1))

    def backed_off(self, optimum: Array) -> Array:
        """The optimum, moved inside its active constraints by margins of several sizes."""
        problem = self._problem
        if self.domain.listed is not None or len(problem.costs) > 1 or problem.equal.all():
            return optimum
        std = self.domain.goal.std(optimum)[0, 1:] * ~problem.equal
        safe = self._descent.backed_off(std).optimum(optimum[0], self._scales)
        return self.domain.allowed(optimum + np.outer(heuristics.BACK_OFFS, safe - optimum))

    def completed(self, design: Array) -> Array:
        """The best design that has this one's shared inputs."""
        problem = self._problem
        held = [at for at, column in enumerate(problem.columns) if problem.shared[column]]
        return self._descent.descend(design, self._scales, [*held, *problem.discrete])

    @property
    def _problem(self) -> Problem:
        return self.domain.goal.problem

    @cached_property
    def _descent(self) -> Descent:
        return replace(Descent.of(self.domain.goal.predicted), steps=30, precision=1e-6)

    @cached_property
    def _scales(self) -> Array:
        return spread(self._descent.figures(self.starts))
