"""A sweep between its rows: where it meets a goal's constraints, and where it is best."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.optimization.problem import Problem
from lofty.space.expression import Expression

GRID, ZOOMS = 129, 9
"""A place on a sweep is found on ever finer grids, to the precision of a float."""


@dataclass(frozen=True)
class Rows:
    """Rows of results, in the user's units."""

    x: Array
    y: Array
    """The goal's outputs, and then any other columns."""
    source: Indices
    """For each, its place among the rows that were run, or that of a neighbour in its sweep."""
    counts: Mask
    """(conditions, rows): false beyond the place where a sweep first meets an equality."""


class Trim(NamedTuple):
    """A constraint on one flight condition, which a run can meet by moving along its sweep."""

    constraint: int
    condition: int
    column: int


def trims(problem: Problem, swept: Mask) -> list[Trim]:
    """For each flight condition with a free swept input: its first equality, or else its inequalities."""
    found = []
    free = _continuous(problem, swept) & (problem.variable >= 0)
    if problem.conditions > 1:
        free &= ~problem.shared
    for condition in np.flatnonzero(free.any(axis=1)).tolist():
        column = int(free[condition].argmax())
        own = []
        for at, rule in enumerate(problem.constraints):
            owners, columns = _cells(problem, rule.margin)
            shared = np.isin(columns, np.flatnonzero(problem.shared))
            varies = (columns == column) | (columns >= len(problem.space))
            if varies.any() and (shared | (owners == condition)).all():
                own.append(Trim(at, condition, column))
        found += [trim for trim in own if problem.equal[trim.constraint]][:1] or own
    return found


@dataclass(frozen=True)
class Curve:
    """A parabola between each two rows of a table, whose first column rises. Row i is at place i.

    Each bends as the smoother of its two sides does, so that a stall does not reach into its neighbours
    (ENO interpolation: Harten and others, 1987).
    """

    table: Array
    bows: Array

    @classmethod
    def through(cls, table: Array, outputs: slice, abscissae: Sequence[int]) -> Self:
        """Each parabola is in that column of the `abscissae` in which the `outputs` are most like one."""
        bows = np.zeros_like(table)
        for at in range(len(table) - 1 if len(table) > 2 else 0):
            start = max(min(at - 1, len(table) - 4), 0)
            window = table[start : start + 4]
            sizes = np.ptp(window[:, outputs], axis=0) + np.finfo(float).tiny
            options = []
            for column in abscissae:
                steps = np.diff(window[:, column])
                if (steps > 0).all() or (steps < 0).all():
                    slopes = np.diff(window, axis=0) / steps[:, None]
                    sides = np.diff(slopes, axis=0) / (steps[:-1] + steps[1:])[:, None]
                    sides *= steps[at - start] ** 2
                    disagreement = (np.ptp(sides[:, outputs], axis=0) / sizes).sum()
                    options.append((disagreement, np.where(abs(sides[0]) < abs(sides[-1]), *sides[[0, -1]])))
            bows[at] = min(options, key=lambda option: option[0])[1]
        return cls(table, np.nan_to_num(bows))

    def __call__(self, places: Array) -> Array:
        at = places.astype(int)
        share = (places - at)[:, None]
        rise = self.table[np.minimum(at + 1, len(self.table) - 1)] - self.table[at]
        return np.asarray(
            self.table[at] + np.where(share > 0, share * (rise - (1 - share) * self.bows[at]), 0)
        )

    def lowest(self, score: Callable[[Array], Array], start: float, end: float) -> float:
        """The place between these whose row has the lowest score."""
        for _ in range(ZOOMS):
            places = np.linspace(start, end, GRID)
            best = int(np.nan_to_num(score(self(places)), nan=np.inf).argmin())
            start, end = places[np.clip([best - 1, best + 1], 0, GRID - 1)]
        return float(places[best])

    def crossings(self, margin: Callable[[Array], Array]) -> list[float]:
        """In order, the places where a margin is 0. Rounding never leaves it below."""

        def excess(rows: Array) -> Array:
            margins = margin(rows)
            return np.where(margins >= 0, margins, np.inf)

        signs = np.sign(margin(self.table))
        between = [
            self.lowest(excess, at, at + 1) for at in np.flatnonzero(signs[:-1] * signs[1:] < 0).tolist()
        ]
        return sorted([*between, *np.flatnonzero(signs == 0).tolist()])


def interpolated(problem: Problem, x: Array, y: Array, runs: Indices, swept: Mask) -> Rows:
    """The rows that were run, and after them those between that the goal asks for."""
    inputs = x.shape[1]
    outputs = len(problem.outputs)
    # Drag is a parabola in the lift, even where the lift is not straight in the angle.
    read = {at for rule in problem.constraints for at in _cells(problem, rule.margin)[1] if at >= inputs}
    abscissae = [0, *(1 + at for at in sorted(read) if outputs > 1)]
    equalities = [trim for trim in trims(problem, swept) if problem.equal[trim.constraint]]
    parts = [Rows(x, y, np.arange(len(x)), np.ones((problem.conditions, len(x)), dtype=bool))]
    for column, line in _lines(problem, x, y, runs, swept):
        line = line[np.argsort(x[line, column], kind="stable")]
        distinct = line[np.unique(x[line, column], return_index=True)[1]]
        table = np.c_[x[distinct, column], x[distinct], y[distinct]]
        curve = Curve.through(table, slice(1 + inputs, 1 + inputs + outputs), abscissae)
        places = np.unique([*_places(problem, curve, column, swept)])
        places = places[places % 1 > 0]
        between = curve(places)
        ends = np.full((problem.conditions, 1), np.inf)
        for trim in equalities:
            first = curve.crossings(partial(_margin, problem, trim))[:1] if trim.column == column else []
            ends[trim.condition] = curve(np.array(first))[:, 0].min(initial=np.inf)
        parts[0].counts[:, line] &= x[line, column] <= ends
        new_x, new_y = np.hsplit(between[:, 1:], [inputs])
        parts.append(Rows(new_x, new_y, distinct[places.astype(int)], between[:, 0] <= ends))
    return Rows(
        np.vstack([part.x for part in parts]),
        np.vstack([part.y for part in parts]),
        np.concatenate([part.source for part in parts]),
        np.hstack([part.counts for part in parts]),
    )


def figures_of_one(
    problem: Problem, condition: int, x: Array, y: Array, others: Array | None = None
) -> Array:
    """(rows, figures), with each row at one flight condition.

    What depends on another condition is NaN, unless `others` holds inputs and outputs to stand for those.
    """
    rows = np.c_[x, y[:, : len(problem.outputs)]]
    own = np.arange(problem.conditions)[:, None] == condition
    own = own | np.r_[problem.shared, np.zeros(len(problem.outputs), dtype=bool)]
    table = np.where(own, rows[:, None], np.nan if others is None else others[: rows.shape[1]])
    return problem.figures(table[..., : x.shape[1]], table[..., x.shape[1] :])


def _cells(problem: Problem, expression: Expression) -> tuple[Indices, Indices]:
    """For each value that an expression reads: its flight condition, and its column of inputs and outputs."""
    named = [at for at in expression.columns if at < len(problem.names)]
    return np.divmod(problem.cells[named], len(problem.space) + len(problem.outputs))


def _continuous(problem: Problem, swept: Mask) -> Mask:
    return swept & ~np.isin(range(len(swept)), list(problem.space.discrete))


def _lines(problem: Problem, x: Array, y: Array, runs: Indices, swept: Mask) -> Iterator[tuple[int, Indices]]:
    """Each swept input, with the rows of one run that differ in it alone."""
    usable = np.flatnonzero(np.isfinite(y[:, : len(problem.outputs)]).all(axis=1))
    for column in np.flatnonzero(_continuous(problem, swept)).tolist():
        others = swept & (np.arange(len(swept)) != column)
        labels = np.unique(np.c_[runs, x[:, others]][usable], axis=0, return_inverse=True)[1].ravel()
        for label in np.unique(labels):
            yield column, usable[labels == label]


def _places(problem: Problem, curve: Curve, column: int, swept: Mask) -> Iterator[float]:
    """Where a sweep has a held value, where it meets a constraint, and where each objective is best."""
    for condition, held in enumerate(problem.fixed[:, column]):
        if np.isfinite(held):
            yield from curve.crossings(partial(lambda value, rows: rows[:, 0] - value, held))
            continue
        own = [trim for trim in trims(problem, swept) if trim.condition == condition]
        for trim in own:
            yield from curve.crossings(partial(_margin, problem, trim))
        if not any(problem.equal[trim.constraint] for trim in own):
            for cost in range(len(problem.costs)):
                score = partial(_feasible_cost, problem, condition, cost, curve.table[0, 1:])
                # A smooth optimum is flat, so the last digits of its place are only rounding.
                yield round(curve.lowest(score, 0, len(curve.table) - 1), 6)


def _margin(problem: Problem, trim: Trim, rows: Array) -> Array:
    x, y = np.hsplit(rows[:, 1:], [len(problem.space)])
    return figures_of_one(problem, trim.condition, x, y)[:, len(problem.costs) + trim.constraint]


def _feasible_cost(problem: Problem, condition: int, cost: int, others: Array, rows: Array) -> Array:
    x, y = np.hsplit(rows[:, 1:], [len(problem.space)])
    margins = figures_of_one(problem, condition, x, y)[:, len(problem.costs) :]
    feasible = ~(margins[:, ~problem.equal] < 0).any(axis=1) & problem.space.allows(x)
    feasible &= (x == x.clip(problem.space.lower, problem.space.upper))[:, np.ptp(x, axis=0) > 0].all(axis=1)
    return np.where(feasible, figures_of_one(problem, condition, x, y, others)[:, cost], np.inf)
