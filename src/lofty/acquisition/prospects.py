"""Where the best design may be: a cloud of designs, bred from the winners of joint draws."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lofty.acquisition.designs import draw
from lofty.acquisition.merit import Merit
from lofty.acquisition.outlook import Outlook
from lofty.arrays import Array, Indices, Mask
from lofty.errors import DataError
from lofty.optimization.attained import Attained
from lofty.optimization.descent import Descent
from lofty.optimization.pareto import trace_front
from lofty.optimization.predicted import Predicted
from lofty.optimization.problem import Problem, spread
from lofty.space.region import Region

POOL = 400
ROWS = 170
"""About so many points are in each joint draw."""
DRAWS = 400
GENERATIONS = 2
STARTS = 5
FRONT, FRONT_TEMPER = 14, 0.4
LONG_SHOTS, HOPE = 50, 2.0
"""The rest of the region is judged by its best designs, if each were so many standard deviations better."""
BROOD = 3
"""Of so many children of a winner, the one that the model likes best joins the cloud."""
BACK_OFFS = np.array([-0.5, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0])
"""Margins on the active constraints, in standard deviations."""


@dataclass(frozen=True)
class Draws:
    """Some designs, and joint draws of what runs there would give."""

    designs: Array
    figures: Array
    """(draws, designs, figures)."""
    responses: Array
    """The same, without the noise of a run."""
    winners: Indices
    """The best design of each draw, with the doubt tempered."""
    slack: Array


@dataclass(frozen=True)
class Prospects:
    problem: Problem
    outlook: Outlook
    region: Region
    """Where expensive runs may be made."""
    attained: Attained
    made: Array
    """The best designs that were run."""
    temper: float
    """The share of the doubt that counts for where the optimum may be: few runs cannot settle all of it."""
    rng: np.random.Generator
    listed: Array | None = None
    """If given, the only designs that can be run."""

    @cached_property
    def predicted(self) -> Predicted:
        return Predicted(self.problem, self.outlook)

    @cached_property
    def pool(self) -> Array:
        """Designs from all over the region."""
        if self.listed is not None:
            return self.listed
        problem = self.problem
        for size in (POOL, 20 * POOL):
            unit = draw(size, len(problem.space), self.region, self.rng)
            others = self.rng.integers(len(unit), size=(len(unit), problem.conditions - 1))
            if len(designs := self._allowed(problem.designs(unit[np.c_[np.arange(len(unit)), others]]))) > 20:
                break
        if not len(designs):
            raise DataError("No design was found that the constraints allow at every flight condition.")
        return designs[:POOL]

    @cached_property
    def scales(self) -> Array:
        return spread(self._pool_figures)

    @cached_property
    def optima(self) -> Array:
        """The model's local optima, the best first; or its front."""
        descent, starts = self._descent, np.vstack([self.pool, self.made])
        several = len(self.problem.costs) > 1
        if self.listed is not None or not self.problem.size:
            optima = trace_front(descent, starts, FRONT, 0) if several else starts[:0]
        elif several:
            optima = self._allowed(trace_front(descent, starts, FRONT, starts=2))
        else:
            optima = self._allowed(descent.optima(starts, descent.figures(starts), STARTS))
            optima = optima[np.sort(np.unique(optima.round(2), axis=0, return_index=True)[1])]
        return optima if len(optima) else descent.best_first(starts, self._descent_scales)[:3]

    @cached_property
    def merit(self) -> Merit:
        count = len(self.problem.costs)
        front = self.predicted.figures(self.optima[: 1 if count == 1 else None])[:, :count]
        return Merit.around(self.problem, front, self.scales, self.attained.tolerances, DRAWS, self.rng)

    @cached_property
    def held(self) -> Array:
        """In each draw, what the best runs so far are worth."""
        values = self.merit.value(self.attained.figures[self.attained.best])
        return np.asarray(values.max(axis=1, initial=0.0))

    @cached_property
    def cloud(self) -> Draws:
        size = max(ROWS // self.problem.conditions, 60)
        anchors, hope = np.vstack([self.optima, self.made]), HOPE * self.temper
        if self.listed is not None:
            return self.drawn(np.vstack([anchors, self._most_hopeful(self.pool, size, hope)]))
        steps = np.exp(self.rng.uniform(np.log(0.02), np.log(0.3), (POOL, 1)))
        near = self._allowed(np.resize(anchors, (POOL, self.problem.size)) + steps * self._normal(POOL))
        hopeful = [self._most_hopeful(designs, size // 3, hope) for designs in (self.pool, near)]
        cloud = self.drawn(np.vstack([anchors, *hopeful, self._children(self.optima[:1], size // 4)]))
        for _ in range(GENERATIONS):
            parents = cloud.designs[cloud.winners]
            kept = cloud.designs[self.rng.permutation(cloud.winners)[: size // 2]]
            cloud = self.drawn(np.vstack([anchors, kept, self._children(parents, size * 2 // 3)]))
        return cloud

    @cached_property
    def long_shots(self) -> Array:
        """Designs from all over the region, which would be good if the model were wrong there."""
        return self._most_hopeful(self.pool, max(LONG_SHOTS // self.problem.conditions, 20), HOPE)

    def drawn(self, designs: Array) -> Draws:
        designs = designs[np.sort(np.unique(designs, axis=0, return_index=True)[1])]
        problem, x = self.problem, self.problem.points(designs)
        belief, y = self.outlook.belief(self.unit(designs)), self.predicted.outputs(x)
        centred = replace(belief, mean=np.zeros_like(belief.mean))
        departures = centred.draws(DRAWS, self.rng).reshape(DRAWS, *y.shape)
        noise = np.sqrt(belief.noise).T.reshape(y.shape) * self.rng.normal(size=departures.shape)

        def figures_at(departures: Array) -> Array:
            return problem.figures(x, self.outlook.squash.inverse(self.outlook.squash(y) + departures))

        costs, figures = len(problem.costs), figures_at(departures + noise)
        slack = np.nan_to_num(figures[..., costs:].std(axis=0).min(axis=0, initial=np.inf))
        if costs > 1:  # Every run should end up on the front, so none can follow up a long shot.
            figures[..., :costs] = figures_at(FRONT_TEMPER * (departures + noise))[..., :costs]
        tempered = figures_at(self.temper * departures)
        return Draws(
            designs,
            figures,
            figures_at(departures),
            self.merit.penalised(tempered, slack).argmax(axis=1),
            slack,
        )

    @cached_property
    def best(self) -> Array:
        """The model's optimum, as (1, variables), or its front. The cloud may have found a lower basin."""
        if len(self.problem.costs) > 1:
            return self.optima
        descent, scales = self._descent, self._descent_scales
        best = descent.best_first(np.vstack([self.optima, self.cloud.designs]), scales)[:1]
        if self.listed is not None or np.array_equal(best[0], self.optima[0]):
            return best
        return descent.best_first(
            np.vstack([best, self._allowed(descent.optimum(best[0], scales)[None])]), scales
        )[:1]

    def basins(self) -> Array:
        """The model's best design, and then its other feasible local optima that beat the median design."""
        descent, scales, kept = self._descent, self._descent_scales, self.best
        figures = descent.figures(self.optima) / scales
        usual = np.nanmedian(self._pool_figures[:, 0]) / scales[0]
        hopeful = descent.met(figures / 100).all(axis=1) & (figures[:, 0] < usual)
        for design in self.optima[hopeful]:
            if np.linalg.norm(kept - design, axis=1).min() > 0.15 * np.sqrt(self.problem.size):
                kept = np.vstack([kept, design])
        return kept

    def feasible_optima(self) -> Array:
        optima = self.best
        return optima[
            self._descent.met(self._descent.figures(optima) / self._descent_scales / 100).all(axis=1)
        ]

    def backed_off(self) -> Array:
        """The model's optimum, moved inside its active constraints by margins of several sizes."""
        problem, best = self.problem, self.best
        if self.listed is not None or len(problem.costs) > 1 or problem.equal.all():
            return best
        doubts = self.doubts(best)[0, 1:] * ~problem.equal
        safe = self._descent.backed_off(doubts).optimum(best[0], self._descent_scales)
        return self._allowed(best + BACK_OFFS[:, None] * (safe - best))

    def completed(self, design: Array) -> Array:
        """The best design that has this one's shared inputs."""
        problem = self.problem
        held = [
            at
            for at, column in enumerate(problem.columns)
            if problem.shared[column] or at in problem.discrete
        ]
        return self._descent.descend(design, self._descent_scales, held)

    def doubts(self, designs: Array) -> Array:
        """(designs, figures): standard deviations, to first order."""
        slopes = self.sensitivities(designs)
        std = self.outlook.std(self.unit(designs)).reshape(len(designs), 1, *slopes.shape[2:])
        return np.asarray(np.linalg.norm(slopes * std, axis=(2, 3)))

    def sensitivities(self, designs: Array) -> Array:
        """Of the figures to the squashed outputs: (designs, figures, conditions, outputs)."""
        x, squash = self.problem.points(designs), self.outlook.squash
        y = self.predicted.outputs(x)
        return self.problem.sensitivities(x, y) * squash.stretch(squash(y))[:, None]

    def unit(self, designs: Array) -> Array:
        """(designs * conditions, inputs)."""
        return self.problem.space.to_unit(self.problem.points(designs)).reshape(-1, len(self.problem.space))

    @cached_property
    def _pool_figures(self) -> Array:
        return self.predicted.figures(self.pool)

    @cached_property
    def _descent(self) -> Descent:
        return replace(Descent.of(self.predicted), steps=30, precision=1e-6)

    @cached_property
    def _descent_scales(self) -> Array:
        return spread(self._descent.figures(self.pool[:100]))

    def _most_hopeful(self, designs: Array, count: int, hope: float) -> Array:
        if len(designs) <= count:
            return designs
        problem, squash, x = self.problem, self.outlook.squash, self.problem.points(designs)
        y, costs = self.predicted.outputs(x), len(problem.costs)
        moves = hope * self.outlook.std(self.unit(designs)).reshape(y.shape)
        # Each figure is taken with the outputs moved in its own favour.
        favours = (
            np.sign(problem.sensitivities(x, y))
            * np.r_[-np.ones(costs), np.ones(len(problem.equal))][:, None, None]
        )
        hoped = np.einsum(
            "fdf->df", problem.figures(x, squash.inverse(squash(y) + favours.swapaxes(0, 1) * moves))
        )
        figures = problem.figures(x, y)
        slack = abs(hoped - figures)[:, costs:]
        figures = np.where(np.r_[[False] * costs, problem.equal], figures, hoped)
        merits = self.merit.penalised(figures, slack, draws=1 if costs == 1 else 32)
        return designs[np.argsort((-merits).argsort(axis=1).argsort(axis=1).min(axis=0))[:count]]

    def _children(self, parents: Array, count: int) -> Array:
        """Steps between winners keep to the ridges and the constraints along which the winners lie."""
        own = np.repeat(self.rng.integers(len(parents), size=count), BROOD)
        a, b = parents[self.rng.integers(len(parents), size=(2, len(own)))]
        sizes = np.exp(self.rng.uniform(np.log([0.1, 0.003]), np.log([1, 0.08]), (count, 2))).repeat(BROOD, 0)
        moved = parents[own] + sizes[:, :1] * (a - b) + sizes[:, 1:] * self._normal(len(own))
        at_bound = (abs(parents[own] - 0.5) == 0.5) & (self.rng.random(moved.shape) < 0.8)
        children, allowed = self._settled(np.where(at_bound, parents[own], moved))
        # Each is judged along the direction in which its parent won.
        merits = self.merit.penalised(self.predicted.figures(children))[own, np.arange(len(own))]
        best = BROOD * np.arange(count) + np.where(allowed, merits, -np.inf).reshape(count, BROOD).argmax(
            axis=1
        )
        return np.asarray(children[best[allowed[best]]])

    def _normal(self, count: int) -> Array:
        """A step in each variable. One with few stops needs a long step now and then, to move at all."""
        steps = self.rng.normal(size=(count, self.problem.size))
        for variable, places in self.problem.discrete.items():
            steps[:, variable] *= np.where(self.rng.random(count) < 0.2, max(30 / len(places), 1), 1)
        return steps

    def _settled(self, designs: Array) -> tuple[Array, Mask]:
        """The nearest settable designs, and which of them may be run."""
        problem, space = self.problem, self.problem.space
        designs = designs.clip(0, 1)
        if not self.region.is_box:
            x = np.clip(self.region.settable(self.unit(designs)), space.lower, space.upper)
            designs = problem.designs(space.to_unit(x).reshape(len(designs), problem.conditions, len(space)))
        allowed = self.region(self.unit(designs)) & space.allows(
            problem.points(designs).reshape(-1, len(space))
        )
        return designs, np.asarray(allowed.reshape(len(designs), problem.conditions).all(axis=1))

    def _allowed(self, designs: Array) -> Array:
        designs, allowed = self._settled(designs)
        return designs[allowed]
