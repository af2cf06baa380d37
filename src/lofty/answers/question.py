"""A question in numbers, and its value on each of some truths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lofty.answers.line_search import LineSearch
from lofty.answers.statistics import evaluated, statistics_of
from lofty.answers.truths import Truths
from lofty.answers.uncertainty import WeightedSamples
from lofty.arrays import Array
from lofty.data.companions import companion_name
from lofty.errors import DataError
from lofty.space.expression import Expression, Statistic
from lofty.space.parsing import parse, parse_constraints
from lofty.space.space import Space

_POINTS_AT_A_TIME = 1024


class Outcomes(NamedTuple):
    """Of a question at one nominal point, on each of some truths."""

    table: Array
    """(truths, columns), for the truths that have the root or the peak."""
    chance: float
    """The share of the truths and samples that have the root or the peak."""
    undefined: float
    """The share of those in which the expression within a statistic has no value."""


@dataclass(frozen=True)
class Question:
    """Its table has the inputs, then the `outputs`, then the `derivatives`, and last the `statistics`."""

    space: Space
    outputs: tuple[str, ...]
    """Those that it reads."""
    derivatives: tuple[tuple[int, int], ...]
    """Each is a position among `outputs`, and an input."""
    statistics: tuple[Statistic, ...]
    expression: Expression
    line: LineSearch | None

    @classmethod
    def of(
        cls, space: Space, outputs: Sequence[str], text: str, where: str | None, peak: str | None, free: int
    ) -> Self:
        """`free` is the input that a root or a peak is sought along."""
        meanings: dict[str, tuple[str, int | None]] = {name: (name, None) for name in outputs}
        for output in outputs:
            for at, name in enumerate(space.names):
                if not space.choices[at] and companion_name(output, name) not in space.names:
                    meanings.setdefault(companion_name(output, name), (output, at))

        def parsed(names: Sequence[str]) -> tuple[Expression, list[Statistic], LineSearch | None]:
            statistics: list[Statistic] = []
            expression = parse(text, (*space.names, *names), space.discrete_choices, statistics)
            return expression, statistics, _line(where, peak, free, (*space.names, *names), space)

        # Once to learn which names it reads, and again for a table of those alone.
        expression, statistics, line = parsed(list(meanings))
        parts = [expression, *(one.of for one in statistics), *([line.target] if line else [])]
        columns = set().union(*(part.columns for part in parts))
        read = [name for at, name in enumerate(meanings, len(space)) if at in columns]
        used = tuple(dict.fromkeys(meanings[name][0] for name in read)) or tuple(outputs[:1])
        slopes = {
            name: (used.index(of), by) for name in read for of, by in [meanings[name]] if by is not None
        }
        expression, statistics, line = parsed([*used, *slopes])
        return cls(space, used, tuple(slopes.values()), tuple(statistics), expression, line)

    @property
    def slope_inputs(self) -> list[int]:
        return sorted({by for _, by in self.derivatives})

    def points(self, x: Array, nodes: int) -> Array:
        """All that are evaluated, to answer at the points `x`."""
        return self.line.through(x, self.space, nodes) if self.line else x

    def table(self, truths: Truths, x: Array) -> Array:
        """(..., truths, columns) without the statistics, at the points (..., inputs)."""
        x = self.space.imputed(x)
        y = truths.values(x)
        slopes = {by: truths.slopes(x, by) for by in self.slope_inputs}
        inputs = np.broadcast_to(x[..., None, :], (*y.shape[:-1], x.shape[-1]))
        return np.concatenate([inputs, y, *(slopes[by][..., [of]] for of, by in self.derivatives)], axis=-1)

    def rows(self, truths: Truths, x: Array, nodes: int) -> Array:
        """As `table`, but at the root or the peak on the line through each point, if one is sought."""
        if not self.line:
            return self.table(truths, x)
        parts = np.array_split(x, min(len(x) * nodes // _POINTS_AT_A_TIME + 1, len(x)))
        return np.concatenate(
            [self.line.first(self.table(truths, self.points(part, nodes))) for part in parts]
        )

    def outcomes(self, truths: Truths, x: Array, samples: WeightedSamples, nodes: int) -> Outcomes:
        nominal = self.rows(truths, x[None], nodes)
        rows = self.rows(truths, samples.around(x, self.space), nodes) if self.statistics else nominal
        table = np.hstack([nominal[0], statistics_of(self.statistics, rows, samples.weights)])
        exists = np.isfinite(rows[..., 0])
        lacking = np.zeros_like(exists)
        for statistic in self.statistics:
            lacking |= exists & ~np.isfinite(evaluated(statistic.of, rows))
        chance = np.average(exists.mean(axis=1), weights=samples.weights)
        undefined = np.average(lacking.mean(axis=1), weights=samples.weights) / (chance or 1)
        return Outcomes(table[exists.any(axis=0)], float(chance), float(undefined))


def _line(
    where: str | None, peak: str | None, free: int, names: Sequence[str], space: Space
) -> LineSearch | None:
    if where is not None and peak is not None:
        raise DataError("Give either where or peak. Each of them settles the one input that is not given.")
    if peak is not None:
        return LineSearch(free, parse(peak, names, space.discrete_choices), is_peak=True)
    if where is None:
        return None
    equation, *others = parse_constraints(where, names, space.discrete_choices)
    if others or not equation.equality:
        raise DataError(f"where takes one equation, such as 'Cm == 0', not {where!r}.")
    return LineSearch(free, equation.margin, is_peak=False)
