"""The sampler of a study that has a goal: learn where the optimum may be, and then run it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from lofty.acquisition import heuristics, improvement
from lofty.acquisition.base import Request
from lofty.acquisition.designs import latin_hypercube
from lofty.acquisition.domain import Domain
from lofty.acquisition.goal_posterior import GoalPosterior
from lofty.acquisition.integrated_variance import IntegratedVariance, Options, goal_targets
from lofty.acquisition.optima import Optima
from lofty.acquisition.scalarization import Scalarization
from lofty.acquisition.thompson import Thompson
from lofty.arrays import Array, Mask, distinct
from lofty.optimization.attained import SAME, Attained
from lofty.optimization.optimize import quietly
from lofty.optimization.problem import Problem, spread
from lofty.space.region import Region


@dataclass(frozen=True)
class Search:
    """It holds for one state of a study. Runs are points of the unit box."""

    domain: Domain
    attained: Attained
    made: Array
    """The best designs that were run."""
    scattered: bool
    """Whether runs are judged by the posterior, so that a lucky result would gain nothing."""
    pending: tuple[Array, ...]
    """By level, the runs that are under way."""
    left: int
    """How many more designs the budget has expensive runs for."""
    shrink: float
    """As for `Thompson`."""
    rng: np.random.Generator

    @property
    def goal(self) -> GoalPosterior:
        return self.domain.goal

    @property
    def problem(self) -> Problem:
        return self.goal.problem

    def cheap(self, request: Request, level: int) -> Array:
        """Runs that make the cheap level known at the likely optima."""
        with quietly():
            options = self._settable(self.around(), request)
            variance = self.variance([(level, options)])
            chosen = variance.choose(variance.rows[0][:, None], min(request.count, heuristics.MOST_AT_ONCE))
        return topped_up(options[chosen], request)

    def expensive(self, request: Request, begun: Array) -> Array:
        """Whole designs. `begun` holds the runs of one that still lacks some flight conditions."""
        tried = _tried(request)
        given = ~request.swept
        with quietly():
            runs = self._rest_of(begun, request) if len(begun) else begun
            wanted = -(-(request.count - len(runs)) // self.problem.runs_per_design(request.swept))
            if wanted > 0:
                designs = self._designs(min(wanted, heuristics.MOST_AT_ONCE), tried)
                runs = np.vstack([runs, self.goal.points(designs)])
        runs = _fresh(runs, tried, given)[: request.count]
        if request.candidates is not None:
            nearest = linear_sum_assignment(cdist(runs[:, given], request.candidates[:, given]))[1]
            runs = request.candidates[nearest]
        return topped_up(runs, request)

    @cached_property
    def optimum(self) -> Array:
        """The model's, as (1, variables), or its front."""
        return self.optima.best(self._thompson.samples.designs)

    @cached_property
    def optima(self) -> Optima:
        return Optima(self.domain, np.vstack([self._survey, self.made]))

    @cached_property
    def resolution(self) -> float:
        """A smaller gain in a single objective is not worth a run."""
        best = self.goal.mean(self.optima.local[:1])[0, 0]
        return float(heuristics.RESOLUTION * np.nanmedian(abs(self._pool_figures[:, 0] - best)))

    @cached_property
    def is_done(self) -> bool:
        """Whether what is left to gain in a single objective is too little to be worth a run."""
        return len(self.problem.costs) == 1 and len(self.attained.best) > 0 and self.gain < self.resolution

    @cached_property
    def gain(self) -> float:
        """No more than this is likely to be left to gain. For a front, the share of hypervolume it lacks."""
        scalarization = self._scalarization
        gains = self._gains(self._thompson.samples.figures).max(axis=1)
        if len(self.problem.costs) > 1:
            return float(gains.mean() / max((self._incumbent + gains).mean(), np.finfo(float).tiny))
        incumbent = self.attained.costs[self.attained.best[0], 0]
        # A run that is worse than the reference point has no more utility than none.
        below = max(incumbent - scalarization.reference[0], 0)
        drawn = np.quantile(gains, heuristics.LIKELY) * scalarization.ranges[0] + below
        # The candidates miss the optimum of a draw that has moved an active constraint.
        bound = self.goal.mean(self.optimum) - ndtri(heuristics.LIKELY) * self.goal.std(self.optimum)
        return float(max(drawn, incumbent - bound[0, 0]))

    def around(self) -> Array:
        """Single runs at the likely optima, and a little further out, from where slopes are best measured."""
        samples = self._thompson.samples
        likely = samples.designs[self.rng.permutation(np.unique(samples.best))][: heuristics.LIKELY_OPTIMA]
        centres = np.resize(likely, (heuristics.LEAST_CANDIDATES, self.problem.size))
        further = self.domain.perturbed(centres, heuristics.NEAR, self.rng).clip(0, 1)
        points = (self.rng.permutation(self.goal.points(designs)) for designs in (likely, further))
        return np.vstack([some[: heuristics.LIKELY_OPTIMA] for some in points])

    def variance(self, options: Options, elsewhere: bool = False) -> IntegratedVariance:
        """Of the goal's figures at the likely optima, or else at the best of the designs `elsewhere`."""
        samples = self._thompson.samples
        if elsewhere:
            designs = self._thompson.elsewhere
            shares = np.ones(len(designs))
        else:
            winners, wins = np.unique(samples.best, return_counts=True)
            most = np.argsort(-wins, kind="stable")
            designs = samples.designs[winners[most]]
            shares = wins[most].astype(float)
        count = max(heuristics.LIKELY_OPTIMA // self.problem.conditions, 20)
        scales = np.r_[self._scalarization.ranges, self._scalarization.scales]
        targets = goal_targets(self.goal, designs[:count], shares[:count], scales)
        # A sweep that is under way will tell most where the optimum is.
        pending = [np.where(self.goal.swept, self._best_points[0], runs) for runs in self.pending]
        return IntegratedVariance.of(
            self.goal.model, self.goal.points(designs[:count]), targets, pending, options
        )

    def _designs(self, count: int, tried: Array) -> Array:
        if not self.goal.model.is_prior:
            chosen = self._improving(count, tried)
            if not len(chosen) and not len(self.attained.best):  # This comes nearest to being feasible.
                chosen = self._fresh_designs(self.optimum, tried)[:1]
        elif len(self.problem.costs) > 1:
            # Runs on the cheap level's front could not show which way the true one lies from it.
            return self._spread(count)
        else:
            chosen = self._fresh_designs(self._basins(), tried)[: 0 if len(self.pending[-1]) else count]
        if len(chosen) == count:
            return chosen
        return np.vstack([chosen, self._informative(count - len(chosen), chosen, tried)])

    def _spread(self, count: int) -> Array:
        """The designs that most lower the variance over the whole domain."""
        goal = self.goal
        conditions = self.problem.conditions
        designs = self._pool[: max(heuristics.JOINT_POINTS // conditions, count)]
        points = goal.points(designs)
        variance = IntegratedVariance.of(goal.model, points, None, self.pending, [(goal.model.top, points)])
        return designs[variance.choose(variance.rows[0].reshape(-1, conditions), count)]

    def _basins(self) -> Array:
        """The model's optimum, and its other feasible local optima that beat the median design."""
        local = self.optima.local
        good = self.goal.mean(local)[:, 0] < np.nanmedian(self._pool_figures[:, 0])
        kept = self.optimum
        for design in local[good & self.optima.feasible(local)]:
            if cdist(kept, design[None]).min() > heuristics.BASIN_GAP * np.sqrt(self.problem.size):
                kept = np.vstack([kept, design])
        return kept[: heuristics.BASINS]

    def _improving(self, count: int, tried: Array) -> Array:
        """The designs of greatest expected improvement. Those that wait for their results count as run."""
        pending = self.pending[-1][-heuristics.MOST_AT_ONCE :]
        candidates = [self.optimum, self.optima.backed_off(self.optimum), self._thompson.samples.designs]
        designs = np.vstack([self._designs_of(pending), *candidates])
        designs = designs[distinct(designs)]
        gains = self._gains(self.goal.draws(designs, self.rng, noise=not self.scattered, shrink=self.shrink))
        awaited = gains[:, ~self._are_fresh(designs, pending)].max(axis=1, initial=0.0)
        gains = np.maximum(gains - awaited[:, None], 0) * self._are_fresh(designs, tried)
        if len(self.problem.costs) > 1:
            return designs[improvement.for_front(gains, count, self.left)]
        resolution = self.resolution / self._scalarization.ranges[0]
        return designs[improvement.for_one_objective(gains, count, resolution, self._twins(designs, designs))]

    def _informative(self, count: int, chosen: Array, tried: Array) -> Array:
        """The designs that most lower the integrated variance, once the `chosen` are run."""
        goal = self.goal
        elsewhere = self.is_done
        options = self._thompson.elsewhere if elsewhere else self._thompson.samples.designs
        options = self._fresh_designs(options, np.vstack([tried, goal.points(chosen)]))
        options = options[~self._twins(options, chosen).any(axis=1)]
        variance = self.variance(
            [(goal.model.top, goal.points(some)) for some in (chosen, options)], elsewhere
        )
        variance = variance.given(variance.rows[0])
        return options[variance.choose(variance.rows[1].reshape(-1, self.problem.conditions), count)]

    @staticmethod
    def _twins(designs: Array, others: Array) -> Mask:
        """Which pairs are so alike that one batch should not have both."""
        return np.asarray(cdist(designs, others, "chebyshev") < heuristics.TWINS)

    def _gains(self, draws: Array) -> Array:
        """(draws, designs): the utility that each design would add to the best runs'."""
        utility = self._scalarization.utility(draws, self._scalarization.slack(draws))
        return np.asarray(np.maximum(utility - self._incumbent[:, None], 0))

    @cached_property
    def _incumbent(self) -> Array:
        utility = self._scalarization.utility(self.attained.figures[self.attained.best])
        return np.asarray(utility.max(axis=1, initial=0.0))

    @cached_property
    def _pool(self) -> Array:
        return self.domain.pool(self.rng)

    @cached_property
    def _survey(self) -> Array:
        """Designs that show how widely each figure varies. In the pool, a margin that a sweep meets is 0."""
        return np.vstack([self._pool, self.goal.untrimmed(self._pool, self.rng)])

    @cached_property
    def _pool_figures(self) -> Array:
        return self.goal.mean(self._pool)

    @cached_property
    def _scalarization(self) -> Scalarization:
        columns = slice(len(self.problem.costs))
        designs = np.vstack([self.optima.local, self._pool[self.optima.feasible(self._pool)]])
        run = self.attained.costs[self.attained.best]
        costs = np.vstack([self.goal.mean(designs)[:, columns], run])
        std = np.vstack([self.goal.std(designs)[:, columns], np.zeros_like(run)])
        scales = spread(self.goal.mean(self._survey))
        return Scalarization.around(
            costs, std, scales, self.problem.equal, self.attained.tolerances, self.rng
        )

    @cached_property
    def _thompson(self) -> Thompson:
        anchors = np.vstack([self.optima.local, self.made])
        return Thompson(self.domain, self._scalarization, self._pool, anchors, self.shrink, self.rng)

    @property
    def _best_points(self) -> Array:
        """(conditions, inputs)."""
        return self.goal.points(self.optima.local[:1])

    def _settable(self, points: Array, request: Request) -> Array:
        """Untried runs that can be made at the points, or near them."""
        space = self.problem.space
        given = ~request.swept
        if request.candidates is not None:
            distances = cdist(request.candidates[:, given], points[:, given]).min(axis=1)
            return request.candidates[np.argsort(distances)[: heuristics.JOINT_POINTS]]
        assert isinstance(request.allows, Region)
        points = space.to_unit(np.clip(request.allows.settable(points), space.lower, space.upper))
        return _fresh(points[request.allows(points)], _tried(request), given)

    def _designs_of(self, runs: Array) -> Array:
        """The designs that runs belong to. What a run does not say is taken from the optimum."""
        problem = self.problem
        said = ~self.goal.swept & (problem.shared | (problem.conditions == 1))
        return self.goal.trimmed(problem.designs(np.where(said, runs[:, None], self._best_points)))

    def _rest_of(self, begun: Array, request: Request) -> Array:
        design = self.optima.completed(self._designs_of(begun[:1])[0])
        runs = _fresh(self.goal.points(design[None]), begun[:0], ~request.swept)[len(begun) :]
        return _fresh(runs[request.allows(runs)], _tried(request), ~request.swept)

    def _are_fresh(self, designs: Array, tried: Array) -> Mask:
        """Which designs repeat none of these runs."""
        given = ~self.goal.swept
        gaps = cdist(self.goal.points(designs)[:, given], tried[:, given])
        return np.asarray(
            (gaps > SAME).all(axis=1).reshape(len(designs), self.problem.conditions).all(axis=1)
        )

    def _fresh_designs(self, designs: Array, tried: Array) -> Array:
        return designs[self._are_fresh(designs, tried)]


def _tried(request: Request) -> Array:
    return np.vstack([request.done, request.pending])


def _fresh(runs: Array, tried: Array, given: Mask) -> Array:
    """The runs that repeat none that was tried, nor each other."""
    repeats = np.tril(cdist(runs[:, given], runs[:, given]) <= SAME, -1).any(axis=1)
    return np.asarray(runs[~repeats & (cdist(runs[:, given], tried[:, given]) > SAME).all(axis=1)])


def topped_up(runs: Array, request: Request) -> Array:
    """If the search has too few ideas, the rest fill the space."""
    if len(runs) == request.count:
        return runs
    candidates = request.candidates
    if candidates is not None:
        candidates = candidates[(cdist(candidates, runs) > 0).all(axis=1)]
    pending = np.vstack([request.pending, runs])
    rest = replace(request, count=request.count - len(runs), pending=pending, candidates=candidates)
    return np.vstack([runs, latin_hypercube(rest)])
