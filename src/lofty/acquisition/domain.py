"""The designs that a search may run."""

from dataclasses import dataclass

import numpy as np

from lofty.acquisition import heuristics
from lofty.acquisition.designs import draw
from lofty.acquisition.goal_posterior import GoalPosterior
from lofty.arrays import Array, Mask
from lofty.errors import DataError
from lofty.space.region import Region

FEW = 20


@dataclass(frozen=True)
class Domain:
    goal: GoalPosterior
    region: Region
    """Where expensive runs may be made."""
    listed: Array | None = None
    """If given, the only designs that can be run."""

    def pool(self, rng: np.random.Generator) -> Array:
        """Designs from all over it."""
        if self.listed is not None:
            return self.listed
        problem = self.goal.problem
        for size in (heuristics.POOL, FEW * heuristics.POOL):
            unit = draw(size, len(problem.space), self.region, rng)
            others = rng.integers(len(unit), size=(len(unit), problem.conditions - 1))
            designs = self.allowed(problem.designs(unit[np.c_[np.arange(len(unit)), others]]))
            if len(designs) > FEW:
                break
        if not len(designs):
            raise DataError("No design was found that the constraints allow at every flight condition.")
        return designs[: heuristics.POOL]

    def perturbed(self, designs: Array, lengths: tuple[float, float], rng: np.random.Generator) -> Array:
        """After a normal step, whose length is log-uniform between these."""
        steps = rng.normal(size=designs.shape)
        # A variable with few values needs a long step now and then, to move at all.
        for variable, places in self.goal.problem.discrete.items():
            steps[:, variable] *= np.where(rng.random(len(steps)) < 0.2, max(30 / len(places), 1), 1)
        shortest, longest = lengths
        return np.asarray(designs + steps * shortest * (longest / shortest) ** rng.random((len(designs), 1)))

    def nearest(self, designs: Array) -> tuple[Array, Mask]:
        """The nearest settable designs, and which of them may be run."""
        goal = self.goal
        problem = goal.problem
        space = problem.space
        designs = goal.trimmed(designs.clip(0, 1))
        if not self.region.is_box:
            x = np.clip(self.region.settable(goal.points(designs)), space.lower, space.upper)
            designs = problem.designs(space.to_unit(x).reshape(len(designs), problem.conditions, len(space)))
        allowed = self.region(goal.points(designs)) & space.allows(
            problem.points(designs).reshape(-1, len(space))
        )
        return designs, np.asarray(allowed.reshape(len(designs), problem.conditions).all(axis=1))

    def allowed(self, designs: Array) -> Array:
        designs, allowed = self.nearest(designs)
        return designs[allowed]
