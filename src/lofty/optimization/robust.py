"""A problem's values, with their statistics over uncertain inputs and tolerances."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lofty.answers.answer import DRAWS
from lofty.answers.statistics import corrected, evaluated, statistics_of
from lofty.answers.truths import MOST_ANCHORS, Truths
from lofty.arrays import Array
from lofty.optimization.predicted import Predicted
from lofty.optimization.problem import Problem
from lofty.space.expression import Expression

_STEP = 1e-5
_POINTS_AT_A_TIME = 2048
_SEARCH_DRAWS = 200
_DRAW_SAMPLES = 256


class Robust(Predicted):
    """Every design has the same samples, so a statistic changes smoothly from one to the next."""

    def __init__(
        self, problem: Problem, model: Any, count: int, seed: int = 0, truth: Truths | None = None
    ) -> None:
        """`count` samples are taken of `truth`, which by default is the prediction."""
        super().__init__(problem, model)
        self.lean = model.only(problem.outputs)
        self.samples = problem.uncertainty.samples(count, problem.statistics)
        self.seed = seed
        self.truth = truth or Truths.predicted(self.lean)

    def values(self, designs: Array) -> Array:
        """(designs, names + statistics)."""
        return self.on(self.truth, designs)[:, 0]

    def figures(self, designs: Array) -> Array:
        return self.figures_of(self.values(designs))

    def figures_of(self, values: Array) -> Array:
        """(..., figures), from (..., names + statistics)."""
        return np.stack([evaluated(one, values) for one in self.problem.expressions], axis=-1)

    def points(self, designs: Array) -> Array:
        """(1 + samples, designs, conditions, inputs): the nominal points, and then their samples."""
        x = self.problem.points(designs)
        return np.concatenate([x[None], self.samples.around(x, self.problem.space)])

    def on(self, truths: Truths, designs: Array) -> Array:
        """(designs, truths, names + statistics)."""
        size = len(designs) * len(self.samples.weights) * self.problem.conditions
        parts = map(self.points, np.array_split(designs, min(size // _POINTS_AT_A_TIME + 1, len(designs))))
        return np.concatenate([self.values_of(x, truths.values(x)) for x in parts])

    def values_of(self, x: Array, y: Array) -> Array:
        """As `on`, from `points` and their outputs, (1 + samples, designs, conditions, truths, outputs)."""
        table = self.problem.values(x[..., None, :, :], y.swapaxes(-2, -3))
        statistics = statistics_of(self.problem.statistics, table[1:], self.samples.weights)
        return np.concatenate([table[0], statistics], axis=-1)

    def ends(self, designs: Array, level: float) -> tuple[Array, Array]:
        """A statistic's interval comes from draws that are the same for every design."""
        values = self.values(designs)
        lower, upper = super().ends(designs, level)
        draws = self._spread(self._draws, designs, values)[..., len(self.problem.names) :]
        tails = np.quantile(draws, [0.5 - level / 2, 0.5 + level / 2], axis=1)
        return np.hstack([lower, tails[0]]), np.hstack([upper, tails[1]])

    def intervals(self, expressions: Sequence[Expression], designs: Array) -> list[tuple[Array, Array]]:
        """Of each expression's true value, from draws that are made for these designs."""
        values = self.values(designs)
        near = self._fewer.samples.around(self.problem.points(designs), self.problem.space)
        draws = self._spread(Truths.drawn(self.lean, near, DRAWS, self.seed), designs, values)
        tails = (np.quantile(evaluated(one, draws), [0.025, 0.975], axis=1) for one in expressions)
        return [
            (np.minimum(lower, one(values)), np.maximum(upper, one(values)))
            for one, (lower, upper) in zip(expressions, tails, strict=True)
        ]

    def slopes(self, design: Array) -> Array:
        """By finite differences, since a quantile is smooth only piece by piece."""
        problem = self.problem
        ordered = [not problem.space.choices[column] for column in problem.columns]
        steps = np.where(design < 0.5, _STEP, -_STEP)
        values = self.values(np.vstack([design, design + np.diag(steps * ordered)]))
        return np.asarray((values[1:] - values[0]).T / steps)

    def _spread(self, draws: Truths, designs: Array, values: Array) -> Array:
        """`on`, with fewer samples. The prediction is a control variate that makes up for them."""
        errors = self._fewer.values(designs) - values
        return corrected(self.problem.statistics, self._fewer.on(draws, designs), errors[:, None])

    @cached_property
    def _fewer(self) -> "Robust":
        return Robust(self.problem, self.lean, min(len(self.samples.weights), _DRAW_SAMPLES))

    @cached_property
    def _draws(self) -> Truths:
        space = self.problem.space
        anywhere = space.from_unit(np.random.default_rng(self.seed).random((MOST_ANCHORS, len(space))))
        return Truths.drawn(self.lean, anywhere, _SEARCH_DRAWS, self.seed)
