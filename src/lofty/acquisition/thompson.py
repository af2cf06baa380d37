"""Thompson sampling: where the optimum may be, as the best of some candidates in each joint draw.

The candidates are improved by differential evolution (Storn and Price, 1997) of those best designs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.domain import Domain
from lofty.acquisition.goal_posterior import GoalPosterior
from lofty.acquisition.scalarization import Scalarization
from lofty.arrays import Array, Indices, distinct


@dataclass(frozen=True)
class Samples:
    designs: Array
    figures: Array
    """(draws, designs, figures), of the true values."""
    best: Indices
    """The best design of each draw."""


@dataclass(frozen=True)
class Thompson:
    domain: Domain
    scalarization: Scalarization
    pool: Array
    """Designs from all over the domain."""
    anchors: Array
    """The model's optima, the best first, and the best designs that were run. They are always candidates."""
    shrink: float
    """The share of each draw's departure from the mean that counts: few runs cannot settle all of it."""
    rng: np.random.Generator

    @property
    def goal(self) -> GoalPosterior:
        return self.domain.goal

    @cached_property
    def samples(self) -> Samples:
        size = max(heuristics.JOINT_POINTS // self.goal.problem.conditions, heuristics.LEAST_CANDIDATES)
        optimism = heuristics.CONFIDENCE * self.shrink
        if self.domain.listed is not None:
            return self._sampled(self.by_confidence_bound(self.pool, size, optimism))
        around = np.resize(self.anchors, self.pool.shape)
        near = self.domain.allowed(self.domain.perturbed(around, heuristics.NEAR, self.rng))
        hopeful = [self.by_confidence_bound(designs, size // 3, optimism) for designs in (self.pool, near)]
        samples = self._sampled(*hopeful, self._children(self.anchors[:1], size // 4))
        for _ in range(heuristics.GENERATIONS * len(self.goal.problem.costs)):
            parents = samples.designs[samples.best]
            kept = self.rng.permutation(parents)[: size // 2]
            samples = self._sampled(kept, self._children(parents, size * 2 // 3))
        return samples

    @cached_property
    def elsewhere(self) -> Array:
        """Designs from all over the domain, which would be good if the model were wrong there."""
        return self.by_confidence_bound(self.pool, heuristics.LEAST_CANDIDATES, heuristics.CONFIDENCE)

    def by_confidence_bound(self, designs: Array, count: int, optimism: float) -> Array:
        """The best of the designs, if each figure were so many standard deviations better."""
        if len(designs) <= count:
            return designs
        problem = self.goal.problem
        costs = len(problem.costs)
        allowances = optimism * self.goal.std(designs)
        bounds = self.goal.mean(designs) + allowances * np.r_[-np.ones(costs), ~problem.equal]
        merits = self.scalarization.penalised(bounds, allowances[:, costs:])[:count]
        ranks = (-merits).argsort(axis=1).argsort(axis=1)
        return np.asarray(designs[ranks.min(axis=0).argsort()[:count]])

    def _sampled(self, *candidates: Array) -> Samples:
        designs = np.vstack([self.anchors, *candidates])
        designs = designs[distinct(designs)]
        figures = self.goal.draws(designs, self.rng, noise=False, shrink=self.shrink)
        merits = self.scalarization.penalised(figures, self.scalarization.slack(figures))
        return Samples(designs, figures, merits.argmax(axis=1))

    def _children(self, parents: Array, count: int) -> Array:
        """A step between two parents keeps to the ridges and constraints along which they lie."""
        rng = self.rng
        own = np.repeat(rng.integers(len(parents), size=count), heuristics.BROOD)
        first, second = parents[rng.integers(len(parents), size=(2, len(own)))]
        weights = 10 ** rng.uniform(-1, 0, (len(own), 1))
        moved = self.domain.perturbed(parents[own] + weights * (first - second), heuristics.MUTATION, rng)
        at_bound = (abs(parents[own] - 0.5) == 0.5) & (rng.random(moved.shape) < heuristics.STICK)
        children, allowed = self.domain.nearest(np.where(at_bound, parents[own], moved))
        merits = self.scalarization.penalised(self.goal.mean(children))[own, np.arange(len(own))]
        fittest = np.where(allowed, merits, -np.inf).reshape(count, heuristics.BROOD).argmax(axis=1)
        best = heuristics.BROOD * np.arange(count) + fittest
        return np.asarray(children[best[allowed[best]]])
