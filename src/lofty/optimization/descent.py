"""Sequential quadratic programming from many starts, with a local search over discrete inputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Self

import numpy as np
from scipy.optimize import minimize

from lofty.arrays import Array, Indices, Mask, distinct
from lofty.optimization.predicted import Predicted, extremes
from lofty.optimization.problem import Problem, spread
from lofty.space.expression import Expression

STARTS = 20
_POOL = 2048
_NEAR = 0.25
"""The share of the box in which the second starts lie."""
_EXACT = 3
"""With a confidence, so many designs are refined with intervals that move as they do."""
_TOLERANCE = 1e-7
"""On constraints, as a share of their spread over the box."""
_INSIDE = 1e-8
"""The optimum is kept this far inside each inequality, so that rounding leaves it met."""
_STEP = 1e-4
_UNDEFINED = 1e6
_MOST_LISTED = 20_000
_NEIGHBOURS = 12
"""Of the designs one or two steps away, so many are descended from at each move."""


@dataclass(frozen=True)
class Descent:
    """Minimises a cost while margins stay at or above zero, or at zero for equalities."""

    predicted: Predicted
    cost: Expression
    margins: tuple[Expression, ...]
    equalities: tuple[bool, ...]
    confidence: float | None = None
    clearance: Callable[[Array], Array] | None = None
    """One more margin, the last, of points in the unit box: how far they are from where runs fail."""
    sure: int = 0
    """So many of the first margins hold for the prediction, whatever the confidence."""
    steps: int = 100
    precision: float = 1e-9

    @classmethod
    def of(cls, predicted: Predicted) -> Self:
        """For the problem's first cost, within the constraints of its goal and of its space."""
        problem = predicted.problem
        rules = [*problem.constraints, *problem.rules]
        margins = tuple(rule.margin for rule in rules)
        equalities = tuple(rule.equality for rule in rules)
        return cls(predicted, problem.costs[0], margins, equalities)

    @property
    def problem(self) -> Problem:
        return self.predicted.problem

    def backed_off(self, allowances: Sequence[float] | Array) -> Self:
        """With each of the first margins at its allowance or more, in place of any confidence."""
        less = [
            Expression(margin.text, (*margin.steps, float(allowance), "Sub"))
            for margin, allowance in zip(self.margins, allowances, strict=False)
        ]
        return replace(self, margins=(*less, *self.margins[len(less) :]), confidence=None)

    def optima(self, pool: Array, figures: Array, starts: int = STARTS) -> Array:
        """The local optima below a pool's most promising designs: the best first, or else the nearest."""
        scales = spread(figures)
        spaced = _spaced(pool[self.ranked(figures / scales, slack=0.05)], starts)
        rough = replace(self, precision=1e-6) if self.confidence else self
        designs = np.vstack([*(rough.optimum(start, scales, rough=True) for start in spaced), spaced])
        designs = self.best_first(designs, scales)
        if self.confidence:
            apart = distinct(designs.round(1))[:_EXACT]
            refined = [self.optimum(design, scales) for design in designs[apart]]
            designs = self.best_first(np.vstack([*refined, designs]), scales)
        if self.problem.discrete and starts == STARTS:
            firsts = distinct(designs[:, list(self.problem.discrete)])
            moved = [self._local_search(design, scales) for design in designs[firsts[:3]]]
            designs = self.best_first(np.array(moved), scales)
        return designs

    def optima_around(self, design: Array, pool: Array) -> Array:
        """Those of a pool that is shrunk about a design, since many basins may lie side by side."""
        near = (design + _NEAR * (pool[: _POOL // 4] - 0.5)).clip(0, 1)
        discrete = list(self.problem.discrete)
        near[:, discrete] = design[discrete]
        return self.optima(near, self.figures(near), STARTS // 4)

    def optimum(self, start: Array, scales: Array, rough: bool = False) -> Array:
        """Stepped inputs first move freely, and are then held at their nearest values. Choices stay.

        If `rough`, the intervals of a confidence are held as they are at the start, and then at its end.
        """
        if rough and self.confidence:
            for _ in range(2):
                allowances = self._allowances(start[None], self.predicted.values(start[None]))[0, 1:]
                start = self.backed_off(allowances).optimum(start, scales)
            return start
        problem = self.problem
        discrete = problem.discrete
        design = self.descend(
            start, scales, [at for at in discrete if problem.space.choices[problem.columns[at]]]
        )
        for variable, places in discrete.items():
            design[variable] = places[abs(places - design[variable]).argmin()]
        return self.descend(design, scales, list(discrete)) if discrete else design

    def figures(self, designs: Array) -> Array:
        """The cost, then each margin: (designs, 1 + margins)."""
        return self._figures(designs, self.predicted.values(designs))

    def met(self, scaled: Array) -> Mask:
        """Which margins hold, of figures that are divided by their scales."""
        return self._violations(scaled)[:, 1:] <= _TOLERANCE

    def ranked(self, scaled: Array, slack: float = _TOLERANCE) -> Indices:
        """Feasible designs by their cost, then the others by how far they miss."""
        return np.lexsort([scaled[:, 0], np.maximum(self._violations(scaled) - slack, 0).sum(axis=1)])

    def best_first(self, designs: Array, scales: Array) -> Array:
        return designs[self.ranked(self.figures(designs) / scales)]

    @cached_property
    def _equal(self) -> Mask:
        return np.array([False, *self.equalities, *[False] * bool(self.clearance)])

    @cached_property
    def _unequal(self) -> Mask:
        return np.asarray(np.r_[False, ~self._equal[1:]])

    def _figures(self, designs: Array, values: Array) -> Array:
        columns = [expression(values) for expression in (self.cost, *self.margins)]
        figures = np.column_stack([*columns, *[np.zeros(len(designs))] * bool(self.clearance)])
        return figures - self._allowances(designs, values)

    def _allowances(self, designs: Array, values: Array) -> Array:
        """The part of each figure that has no exact derivative, such as what uncertainty uses up."""
        allowances = np.zeros((len(designs), len(self._equal)))
        if self.confidence is not None:
            ends = self.predicted.ends(designs, 2 * self.confidence - 1)  # One side of it counts.
            for at, margin in enumerate(self.margins, 1):
                if self._unequal[at] and at > self.sure:
                    allowances[:, at] = margin(values) - extremes(margin, values, *ends)[0]
        if self.clearance:
            unit = self.problem.space.to_unit(self.problem.points(designs))
            clear = self.clearance(unit.reshape(-1, unit.shape[-1]))
            allowances[:, -1] = -clear.reshape(len(designs), -1).min(axis=1)
        return allowances

    def _slopes(self, design: Array, values: Array) -> Array:
        by_name = [expression.with_slopes(values)[1] for expression in (self.cost, *self.margins)]
        by_name += [np.zeros_like(values)] * bool(self.clearance)
        slopes: Array = np.vstack(by_name) @ self.predicted.slopes(design)
        if self.confidence is not None or self.clearance:
            steps = np.where(design < 0.5, _STEP, -_STEP)
            ordered = [not self.problem.space.choices[column] for column in self.problem.columns]
            near = np.vstack([design, design + np.diag(steps * ordered)])
            allowances = self._allowances(near, self.predicted.values(near))
            slopes -= (allowances[1:] - allowances[0]).T / steps
        return slopes

    def _local_search(self, design: Array, scales: Array) -> Array:
        """Move to neighbouring discrete values for as long as that gives a better design."""
        held = list(self.problem.discrete)
        # It may be a design of the pool, from which no descent ended.
        design = self.best_first(np.array([design, self.descend(design, scales, held)]), scales)[0, :]
        seen = {design[held].tobytes()}
        while True:
            single = self._neighbours(design)
            # An equality or a tight constraint lets one input move only if another does too.
            double = np.vstack([single[:0], *map(self._neighbours, single[: 4 * _NEIGHBOURS])])
            tried = [design]
            for others in (single, double):
                fresh = {
                    other[held].tobytes(): other for other in others if other[held].tobytes() not in seen
                }
                for other in (
                    self.best_first(np.array([*fresh.values()]), scales)[:_NEIGHBOURS] if fresh else ()
                ):
                    seen.add(other[held].tobytes())
                    tried.append(self.descend(other, scales, held))
            if np.array_equal(best := self.best_first(np.array(tried), scales)[0], design):
                return design
            design = best

    def _neighbours(self, design: Array) -> Array:
        problem = self.problem
        others = []
        for variable, places in problem.discrete.items():
            away = abs(np.arange(len(places)) - abs(places - design[variable]).argmin())
            unordered = problem.space.choices[problem.columns[variable]]
            for place in places[away > 0 if unordered else away == 1]:
                others.append(np.where(np.arange(len(design)) == variable, place, design))
        return np.reshape(others, (-1, len(design)))

    def descend(self, start: Array, scales: Array, held: Sequence[int]) -> Array:
        free = ~np.isin(range(len(start)), held)
        if not free.any():
            return start.copy()

        def whole(moving: Sequence[float] | Array) -> Array:
            design = start.copy()
            design[free] = moving
            return design

        # An interval has more rounding in it than a prediction.
        inside = _INSIDE * (100 if self.confidence else 1) * self._unequal
        worst = np.r_[_UNDEFINED, np.full(len(scales) - 1, -_UNDEFINED)]

        @lru_cache(1)
        def values(*design: float) -> Array:
            return self.predicted.values(whole(design)[None])

        @lru_cache(1)
        def figures(*design: float) -> Array:
            scaled = self._figures(whole(design)[None], values(*design))[0] / scales - inside
            defined: Array = np.where(np.isfinite(scaled), scaled, worst)
            return defined

        @lru_cache(1)
        def slopes(*design: float) -> Array:
            scaled = self._slopes(whole(design), values(*design))[:, free] / scales[:, None]
            return np.where(np.isfinite(scaled), scaled, 0.0)

        # A constraint on held inputs alone would make the quadratic programme singular.
        movable = slopes(*start[free]).any(axis=1) | (not held)
        constraints = [
            {
                "type": kind,
                "fun": lambda z, rows=rows: figures(*z)[rows],
                "jac": lambda z, rows=rows: slopes(*z)[rows],
            }
            for kind, rows in (("eq", self._equal & movable), ("ineq", self._unequal & movable))
            if rows.any()
        ]
        found = minimize(
            lambda z: figures(*z)[0],
            start[free],
            jac=lambda z: slopes(*z)[0].copy(),
            method="SLSQP",
            bounds=[(0, 1)] * free.sum(),
            constraints=constraints,
            options={
                "ftol": max(self.precision, _TOLERANCE / 2 * bool(self.confidence)),
                "maxiter": self.steps,
            },
        )
        design: Array = np.clip(np.where(np.isfinite(found.x), found.x, start[free]), 0, 1)
        return whole(np.where(abs(design - design.round()) < 1e-11, design.round(), design))

    def _violations(self, scaled: Array) -> Array:
        misses = np.where(self._equal, abs(scaled), np.maximum(-scaled, 0) * self._unequal)
        return np.where(np.isfinite(scaled), misses, _UNDEFINED)


def settable_designs(problem: Problem, seed: int) -> tuple[Array, bool]:
    """A pool of designs, and whether they are all that there are."""
    size = problem.size
    discrete = problem.discrete
    if len(discrete) == size and math.prod(map(len, discrete.values())) <= _MOST_LISTED:
        return np.array(list(product(*discrete.values()))), True
    designs = np.random.default_rng(seed).random((_POOL, size))
    for variable, places in discrete.items():
        designs[:, variable] = places[(designs[:, variable] * len(places)).astype(int)]
    return designs, False


def _spaced(ranked: Array, count: int) -> Array:
    """Starts in as many basins as possible: of the better half, those furthest from any better design."""
    ranked = ranked[: len(ranked) // 2 + 1]
    squares = (ranked**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * ranked @ ranked.T
    to_better = np.where(np.tri(len(ranked), k=-1, dtype=bool), distances, np.inf).min(axis=1)
    return ranked[np.argsort(-to_better)[:count]]
