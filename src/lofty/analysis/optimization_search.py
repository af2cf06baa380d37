"""Sequential quadratic programming from many starts, with a search among the stops of stepped inputs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.optimize import minimize

from lofty.analysis.optimization_problem import Problem, extremes
from lofty.data.arrays import Array, Indices
from lofty.data.expression import Expression

_POOL = 2048
_STARTS = 20
_TOLERANCE = 1e-7
"""On constraints, as a share of their spread over the box."""
_INSIDE = 1e-8
"""The optimum is kept this far inside each inequality, so that rounding leaves it met."""
_STEP = 1e-4
_UNDEFINED = 1e6
_MOST_LISTED = 20_000
_NEIGHBOURS = 12
"""Of the designs one or two stops away, so many are descended from at each move."""


class Search:
    """Minimises an objective while margins stay at or above zero, or at zero for equalities."""

    def __init__(
        self,
        problem: Problem,
        objective: Expression,
        margins: Sequence[Expression],
        equalities: Sequence[bool],
        confidence: float | None,
    ) -> None:
        self.problem, self.confidence = problem, confidence
        self.expressions = [objective, *margins]
        self.equal = np.array([False, *equalities])
        self.unequal = np.r_[False, ~self.equal[1:]]

    def run(self, seed: int) -> tuple[Array, list[bool]]:
        """The best design or, if none is feasible, the nearest; and whether it meets each constraint."""
        designs, complete = self._pool(seed)
        figures = self.figures(designs)
        scales = np.array([_spread(column) for column in figures.T])
        if not complete:
            starts = _spaced(designs[self._ranked(figures / scales, slack=0.05)])
            designs = np.vstack([*(self._settable_optimum(start, scales) for start in starts), starts])
            if self.problem.stops:
                designs = self._best_first(designs, scales)
                firsts = np.unique(designs[:, list(self.problem.stops)], axis=0, return_index=True)[1]
                designs = np.array(
                    [self._among_stops(design, scales) for design in designs[np.sort(firsts)[:3]]]
                )
            figures = self.figures(designs)
        best = self._ranked(figures / scales, _TOLERANCE)[0]
        return designs[best], (self._violations(figures / scales)[best, 1:] <= _TOLERANCE).tolist()

    def figures(self, designs: Array) -> Array:
        """The objective, then each margin: (designs, 1 + constraints)."""
        values = self.problem.values(designs)
        figures = np.column_stack([expression(values) for expression in self.expressions])
        return figures - self._allowances(designs, values)

    def _allowances(self, designs: Array, values: Array) -> Array:
        """How much of each inequality's margin the model's uncertainty uses up."""
        allowances = np.zeros((len(designs), len(self.expressions)))
        if self.confidence is not None:
            ends = self.problem.ends(designs, 2 * self.confidence - 1)  # One side of it counts.
            for at in np.flatnonzero(self.unequal):
                margin = self.expressions[at]
                allowances[:, at] = margin(values) - extremes(margin, values, *ends)[0]
        return allowances

    def _slopes(self, design: Array) -> Array:
        values = self.problem.values(design[None])
        by_name = np.vstack([expression.with_slopes(values)[1] for expression in self.expressions])
        slopes: Array = by_name @ self.problem.slopes(design)
        if self.confidence is not None:  # Intervals have no exact derivative.
            steps = np.where(design < 0.5, _STEP, -_STEP)
            ordered = [not self.problem.space.choices[column] for column in self.problem.columns]
            near = np.vstack([design, design + np.diag(steps * ordered)])
            allowances = self._allowances(near, self.problem.values(near))
            slopes -= (allowances[1:] - allowances[0]).T / steps
        return slopes

    def _pool(self, seed: int) -> tuple[Array, bool]:
        """Settable designs, and whether they are all that there are."""
        size, stops = self.problem.size, self.problem.stops
        if len(stops) == size and math.prod(map(len, stops.values())) <= _MOST_LISTED:
            return np.array(list(product(*stops.values()))), True
        designs = np.random.default_rng(seed).random((_POOL, size))
        for variable, places in stops.items():
            designs[:, variable] = places[(designs[:, variable] * len(places)).astype(int)]
        return designs, False

    def _settable_optimum(self, start: Array, scales: Array) -> Array:
        """Stepped inputs first move freely, and are then held at their nearest stops. Choices stay."""
        problem, stops = self.problem, self.problem.stops
        design = self._descend(
            start, scales, [at for at in stops if problem.space.choices[problem.columns[at]]]
        )
        for variable, places in stops.items():
            design[variable] = places[abs(places - design[variable]).argmin()]
        return self._descend(design, scales, list(stops)) if stops else design

    def _among_stops(self, design: Array, scales: Array) -> Array:
        """Move to other stops for as long as that gives a better design."""
        held = list(self.problem.stops)
        seen = {design[held].tobytes()}
        while True:
            single = self._one_stop_away(design)
            # An equality or a tight constraint lets one input move only if another does too.
            double = np.vstack([single[:0], *map(self._one_stop_away, single[: 4 * _NEIGHBOURS])])
            tried = [design]
            for others in (single, double):
                fresh = {
                    other[held].tobytes(): other for other in others if other[held].tobytes() not in seen
                }
                for other in (
                    self._best_first(np.array([*fresh.values()]), scales)[:_NEIGHBOURS] if fresh else ()
                ):
                    seen.add(other[held].tobytes())
                    tried.append(self._descend(other, scales, held))
            if np.array_equal(best := self._best_first(np.array(tried), scales)[0], design):
                return design
            design = best

    def _one_stop_away(self, design: Array) -> Array:
        problem, others = self.problem, []
        for variable, places in problem.stops.items():
            away = abs(np.arange(len(places)) - abs(places - design[variable]).argmin())
            unordered = problem.space.choices[problem.columns[variable]]
            for place in places[away > 0 if unordered else away == 1]:
                others.append(np.where(np.arange(len(design)) == variable, place, design))
        return np.reshape(others, (-1, len(design)))

    def _best_first(self, designs: Array, scales: Array) -> Array:
        return designs[self._ranked(self.figures(designs) / scales, _TOLERANCE)]

    def _descend(self, start: Array, scales: Array, held: Sequence[int]) -> Array:
        free = ~np.isin(range(len(start)), held)
        if not free.any():
            return start.copy()

        def whole(moving: Sequence[float] | Array) -> Array:
            design = start.copy()
            design[free] = moving
            return design

        worst = np.r_[_UNDEFINED, np.full(len(scales) - 1, -_UNDEFINED)]

        @lru_cache(1)
        def figures(*design: float) -> Array:
            scaled = self.figures(whole(design)[None])[0] / scales - _INSIDE * self.unequal
            defined: Array = np.where(np.isfinite(scaled), scaled, worst)
            return defined

        @lru_cache(1)
        def slopes(*design: float) -> Array:
            scaled = self._slopes(whole(design))[:, free] / scales[:, None]
            return np.where(np.isfinite(scaled), scaled, 0.0)

        # A constraint on held inputs alone would make the quadratic programme singular.
        movable = slopes(*start[free]).any(axis=1) | (not held)
        constraints = [
            {
                "type": kind,
                "fun": lambda z, rows=rows: figures(*z)[rows],
                "jac": lambda z, rows=rows: slopes(*z)[rows],
            }
            for kind, rows in (("eq", self.equal & movable), ("ineq", self.unequal & movable))
            if rows.any()
        ]
        found = minimize(
            lambda z: figures(*z)[0],
            start[free],
            jac=lambda z: slopes(*z)[0].copy(),
            method="SLSQP",
            bounds=[(0, 1)] * free.sum(),
            constraints=constraints,
            options={"ftol": 1e-9 if self.confidence is None else _TOLERANCE / 2, "maxiter": 100},
        )
        design: Array = np.clip(np.where(np.isfinite(found.x), found.x, start[free]), 0, 1)
        return whole(np.where(abs(design - design.round()) < 1e-11, design.round(), design))

    def _violations(self, scaled: Array) -> Array:
        misses = np.where(self.equal, abs(scaled), np.maximum(-scaled, 0) * self.unequal)
        return np.where(np.isfinite(scaled), misses, _UNDEFINED)

    def _ranked(self, scaled: Array, slack: float) -> Indices:
        """Feasible designs by their objective, then the others by how far they miss."""
        return np.lexsort([scaled[:, 0], np.maximum(self._violations(scaled) - slack, 0).sum(axis=1)])


def _spread(figures: Array) -> float:
    finite = figures[np.isfinite(figures)]
    return (
        float(np.ptp(np.percentile(finite, [10, 90])) or np.ptp(finite) or abs(finite[0]) or 1)
        if len(finite)
        else 1.0
    )


def _spaced(ranked: Array) -> Array:
    """Starts in as many basins as possible: the designs that lie furthest from any better one."""
    squares = (ranked**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * ranked @ ranked.T
    to_better = np.where(np.tri(len(ranked), k=-1, dtype=bool), distances, np.inf).min(axis=1)
    return ranked[np.argsort(-to_better[: len(ranked) // 2])[:_STARTS]]
