"""The sampler of a study whose goal has statistics over uncertain inputs or tolerances.

No run can show such a statistic, so every run is for learning. Thompson sampling gives a few likely optima.
Each run is the sample, around one of them, that most lowers the variance of the goal's figures at them all.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from lofty.acquisition import heuristics
from lofty.acquisition.base import Request
from lofty.acquisition.integrated_variance import IntegratedVariance, Options
from lofty.acquisition.search import Search, topped_up
from lofty.answers.truths import Truths
from lofty.arrays import Array
from lofty.optimization.attained import SAME
from lofty.optimization.descent import Descent, settable_designs
from lofty.optimization.failures import clearance
from lofty.optimization.optimize import quietly
from lofty.optimization.problem import spread
from lofty.optimization.robust import Robust
from lofty.space.expression import Expression

OPTIMA = 4
SAMPLES = 16
POOL = 128
_STEP = 1e-4


@dataclass(frozen=True)
class RobustSearch(Search):
    def cheap(self, request: Request, level: int) -> Array:
        return self._runs(request, level)

    def expensive(self, request: Request, begun: Array) -> Array:
        """Each run stands alone, so no design is ever left `begun`."""
        return self._runs(request, self.goal.model.top)

    def around(self) -> Array:
        return self.rng.permutation(self._unit(self._robust.points(self._likely)).clip(0, 1))

    def variance(self, options: Options, elsewhere: bool = False) -> IntegratedVariance:
        x = self._robust.points(self._likely)
        points = self._unit(x)
        pending = [np.where(self.goal.swept, points[0], runs) for runs in self.pending]
        return IntegratedVariance.of(self.goal.model, points, self._targets(x), pending, options)

    def _runs(self, request: Request, level: int) -> Array:
        """The likely optima take turns."""
        given = ~request.swept
        with quietly():
            groups = [
                self._settable(self._unit(self._robust.points(design[None])).clip(0, 1), request)
                for design in self._likely
            ]
            variance = self.variance([(level, group) for group in groups])
            runs = np.empty((0, len(request.swept)))
            first = len(request.done) + len(request.pending)
            for run in range(first, first + min(request.count, heuristics.MOST_AT_ONCE)):
                turn = run % OPTIMA
                left = (cdist(groups[turn][:, given], runs[:, given]) > SAME).all(axis=1)
                chosen = variance.choose(variance.rows[turn][left, None], 1)
                variance = variance.given(variance.rows[turn][left][chosen])
                runs = np.vstack([runs, groups[turn][left][chosen]])
        return topped_up(runs, request)

    def _targets(self, x: Array) -> Array:
        """The figures, as linear in the outputs at the points `x`: (outputs, targets, points)."""
        robust = self._robust
        y = robust.truth.values(x)
        samples, designs, conditions, _, outputs = y.shape
        steps = _STEP * spread(y.reshape(-1, outputs))
        # One truth for each value that is moved. Designs do not share points, so they are moved together.
        moves = np.eye(samples * conditions * outputs).reshape(samples, 1, conditions, outputs, -1)
        moved = robust.figures_of(robust.values_of(x, y + moves.swapaxes(-1, -2) * steps))
        changes = np.nan_to_num((moved - robust.figures_of(robust.values_of(x, y))) / self._scales)
        slopes = changes.reshape(designs, samples, conditions, outputs, -1) / steps[:, None]
        targets = np.einsum("dscof,de->ofdsec", slopes, np.eye(designs))
        return np.asarray(targets.reshape(outputs, -1, samples * designs * conditions))

    @cached_property
    def _likely(self) -> Array:
        """The optima of the prediction, and of some draws. For a front, each weighs the costs at random."""
        robust = self._robust
        problem = self.problem
        draws = Truths.drawn(robust.lean, robust.points(self._starts), OPTIMA, int(self.rng.integers(2**31)))
        away = clearance(robust.lean.data, 0)
        found: list[Array] = []
        for index in range(OPTIMA):
            truth = robust.truth.towards(draws, index, self.shrink) if index else robust.truth
            descent = Descent.of(Robust(problem, robust.lean, SAMPLES, truth=truth))
            descent = replace(descent, cost=self._weighted_cost(), clearance=away, steps=20, precision=1e-4)
            scales = np.r_[1.0, spread(descent.figures(self._starts[:SAMPLES]))[1:]]
            pool = np.vstack([self._starts, *found])
            start = pool[descent.ranked(descent.figures(pool) / scales, slack=0.05)[0]]
            found.append(descent.optimum(start, scales))
        return np.array(found)

    def _weighted_cost(self) -> Expression:
        count = len(self.problem.costs)
        return self.problem.weighted_cost(self.rng.dirichlet(np.ones(count)) / self._scales[:count])

    @cached_property
    def _robust(self) -> Robust:
        return Robust(self.problem, self.goal.model.fitted, SAMPLES)

    @cached_property
    def _starts(self) -> Array:
        pool = settable_designs(self.problem, int(self.rng.integers(2**31)))[0]
        return self.rng.permutation(pool)[:POOL]

    @cached_property
    def _scales(self) -> Array:
        return spread(self._robust.figures(self._starts))

    def _unit(self, x: Array) -> Array:
        return self.problem.space.to_unit(x.reshape(-1, x.shape[-1]))
