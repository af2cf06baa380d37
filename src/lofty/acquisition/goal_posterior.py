"""The posterior of a design's costs and margins. A search reaches the goal's expressions through it alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.search_model import SearchModel
from lofty.arrays import Array, Mask
from lofty.optimization.predicted import Predicted
from lofty.optimization.problem import Problem
from lofty.optimization.sweeps import Trim, trims

STEP = 1e-4
NEWTON_STEPS = 5


@dataclass(frozen=True)
class GoalPosterior:
    """Designs are (designs, variables), and figures (designs, costs + margins), as in `Problem`."""

    problem: Problem
    model: SearchModel
    swept: Mask
    """The inputs that an expensive run covers by itself."""

    @cached_property
    def predicted(self) -> Predicted:
        return Predicted(self.problem, self.model.fitted)

    def points(self, designs: Array) -> Array:
        """(designs * conditions, inputs), in the unit box."""
        space = self.problem.space
        return space.to_unit(self.problem.points(designs)).reshape(-1, len(space))

    def mean(self, designs: Array) -> Array:
        return self.predicted.figures(designs)

    def std(self, designs: Array) -> Array:
        """To first order."""
        slopes = self.sensitivities(designs)
        std = self.model.std(self.points(designs)).reshape(len(designs), 1, *slopes.shape[2:])
        return np.asarray(np.linalg.norm(slopes * std, axis=(2, 3)))

    def sensitivities(self, designs: Array) -> Array:
        """Of the figures to the outputs: (designs, figures, conditions, outputs)."""
        x = self.problem.points(designs)
        return self.problem.sensitivities(x, self.predicted.outputs(x))

    def is_near_a_pole(self, design: Array, deviations: float) -> bool:
        """Whether the first cost has no lower bound, as a denominator is so few deviations from zero."""
        problem = self.problem
        x = problem.points(design[None])
        mean = self.predicted.outputs(x)
        std = self.model.std(self.points(design[None]))
        step = -deviations * std * np.sign(problem.sensitivities(x, mean)[:, 0])
        # Past a pole a cost is higher than it was, and yet still falls.
        higher = problem.figures(x, mean + step)[0, 0] > problem.figures(x, mean)[0, 0]
        return bool(higher and (problem.sensitivities(x, mean + step)[:, 0] * step).sum() < 0)

    def draws(self, designs: Array, rng: np.random.Generator, noise: bool, shrink: float = 1.0) -> Array:
        """(draws, designs, figures), jointly. The outputs keep the share `shrink` of their departures."""
        x = self.problem.points(designs)
        mean = self.predicted.outputs(x)
        outputs = self.model.sample(self.points(designs), heuristics.DRAWS, rng, noise)
        departures = shrink * (outputs.reshape(-1, *mean.shape) - mean)
        figures = self.problem.figures(x, mean + departures)
        # A draw may put a denominator, such as drag, near zero. So no cost falls below its tangent.
        costs = slice(len(self.problem.costs))
        changes = np.einsum("dfco,ndco->ndf", self.problem.sensitivities(x, mean)[:, costs], departures)
        figures[..., costs] = np.maximum(
            figures[..., costs], self.problem.figures(x, mean)[:, costs] + changes
        )
        # A sweep meets its constraint wherever that lies in the draw, and the other figures move with it.
        for trim in self._trims:
            slopes, moves = self._newton(designs, figures, trim, heuristics.TRUST_RADIUS)
            figures += slopes * moves[..., None]
        return figures

    def trimmed(self, designs: Array) -> Array:
        """The designs, moved along their sweeps until the mean meets the constraints."""
        designs = designs.copy()
        for trim in self._trims * NEWTON_STEPS if len(designs) else ():
            moves = self._newton(designs, self.mean(designs), trim, 2 * heuristics.TRUST_RADIUS)[1]
            designs[:, self.problem.variable[trim.condition, trim.column]] += moves
        return designs

    def untrimmed(self, designs: Array, rng: np.random.Generator) -> Array:
        """The designs at random places along their sweeps; or none, if no sweep meets a constraint."""
        designs = designs.copy() if self._trims else designs[:0]
        for trim in self._trims:
            designs[:, self.problem.variable[trim.condition, trim.column]] = rng.random(len(designs))
        return designs

    @cached_property
    def _trims(self) -> list[Trim]:
        return trims(self.problem, self.swept)

    def _newton(self, designs: Array, figures: Array, trim: Trim, radius: float) -> tuple[Array, Array]:
        """The mean figures' slopes along a sweep, and the moves along it that would meet its constraint."""
        problem = self.problem
        variable = problem.variable[trim.condition, trim.column]
        margin = len(problem.costs) + trim.constraint
        places = designs[:, variable]
        steps = np.where(places < 0.5, STEP, -STEP)[:, None]
        slopes = (self.mean(designs + steps * np.eye(problem.size)[variable]) - self.mean(designs)) / steps
        misses = figures[..., margin] if problem.equal[trim.constraint] else figures[..., margin].clip(max=0)
        moves = np.nan_to_num(-misses / slopes[:, margin]).clip(-radius, radius)
        return slopes, moves.clip(-places, 1 - places)
