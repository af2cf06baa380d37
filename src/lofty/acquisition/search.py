"""The sampler of a study that has a goal: learn where the optimum may be, and then run it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from lofty.acquisition.base import Request
from lofty.acquisition.designs import latin_hypercube
from lofty.acquisition.improvement import contenders, improving
from lofty.acquisition.lessons import Lessons, Options
from lofty.acquisition.prospects import Prospects
from lofty.arrays import Array, Mask
from lofty.optimization.optimize import quietly
from lofty.space.region import Region

SAME = 1e-5
"""A run this near to another, in the unit box, is a repeat."""
LAST_DESIGNS = 5
"""These all aim at improving, as half of the earlier ones do. With constraints it is one more, since a
margin closes only step by step."""
LEAST_LESSON = 0.01
"""Cheap runs that would remove less than this share of the doubt about the optimum go to the long shots."""
SETTLED = 2e-4
"""If no more than this share of the objective's spread is left to gain, other places are looked at."""
MOST_AT_ONCE = 60
BASINS = 3
"""The first batch holds up to so many of the cheap level's local optima, which it may rank wrongly."""


def temper(left: int, guess: bool) -> float:
    """With many designs left to run, long shots are worth a look. With few, only the likely places are."""
    return 1.0 if guess else float(np.clip(left / 7, 0.4, 1.0))


@dataclass(frozen=True)
class Search:
    prospects: Prospects
    pending: tuple[Array, ...]
    """By level, the runs that are under way, in the unit box."""
    swept: Mask
    """The inputs that an expensive run covers by itself."""
    left: int
    """How many more designs the budget has expensive runs for."""

    def cheap(self, request: Request, level: int) -> Array:
        """Runs that make the cheap level known at the likely optima and, once it is, at the long shots."""
        count, prospects = min(request.count, MOST_AT_ONCE), self.prospects
        with quietly():
            runs = self._teaching_runs(level, self._settable(self.around(), request), count)
            if len(runs) < count:
                options = self._settable(prospects.unit(prospects.long_shots), request)
                options = _fresh(options, runs, ~request.swept)
                runs = np.vstack(
                    [runs, self._teaching_runs(level, options, count - len(runs), anywhere=True)]
                )
        return _topped_up(runs, request)

    def expensive(self, request: Request, begun: Array) -> Array:
        """Whole designs. `begun` holds the runs of one that still lacks some flight conditions."""
        tried, given = _tried(request), ~self.swept
        with quietly():
            runs = self._rest_of(begun, request) if len(begun) else begun
            wanted = -(-(request.count - len(runs)) // self.prospects.problem.runs_per_design(self.swept))
            if wanted > 0:
                runs = np.vstack([runs, self.prospects.unit(self._designs(min(wanted, MOST_AT_ONCE), tried))])
        runs = _fresh(runs, tried, given)[: request.count]
        if request.candidates is not None:
            nearest = linear_sum_assignment(cdist(runs[:, given], request.candidates[:, given]))[1]
            runs = request.candidates[nearest]
        return _topped_up(runs, request)

    def gain(self, probability: float) -> float:
        """What is left to gain with at most this probability; for a front, the expected share."""
        prospects, merit = self.prospects, self.prospects.merit
        if len(merit.ranges) > 1:
            return float(self._gains().mean() / max(prospects.held.mean(), np.finfo(float).tiny))
        # A run that is worse than the reference point is held as no better than none.
        held = prospects.attained.costs[prospects.attained.best[0], 0]
        drawn = np.quantile(self._gains(), probability) * merit.ranges[0] + max(held - merit.reference[0], 0)
        # The cloud is finite, and misses the optimum of a draw that has moved an active constraint.
        hoped = prospects.predicted.figures(prospects.best) - ndtri(probability) * prospects.doubts(
            prospects.best
        )
        return float(max(drawn, held - hoped[0, 0]))

    def around(self) -> Array:
        """Single runs at the likely optima, and a little further out, from where slopes are best measured."""
        prospects, rng = self.prospects, self.prospects.rng
        winners = prospects.unit(prospects.cloud.designs[np.unique(prospects.cloud.winners)])
        steps = np.exp(rng.uniform(np.log(0.02), np.log(0.2), (60, 1)))
        wide = winners[rng.integers(len(winners), size=60)] + steps * rng.normal(size=(60, winners.shape[1]))
        return np.vstack([rng.permutation(winners)[:90], wide.clip(0, 1)])

    def lessons(self, options: Options, anywhere: bool = False) -> Lessons:
        # A sweep that is under way will tell most where the optimum is.
        pending = [np.where(self.swept, self._optimum[0], runs) for runs in self.pending]
        return Lessons.about_optima(self.prospects, pending, options, anywhere)

    @property
    def _optimum(self) -> Array:
        """(conditions, inputs)."""
        return self.prospects.unit(self.prospects.optima[:1])

    def _gains(self) -> Array:
        """In each draw, what the best design would add to the best run."""
        prospects, cloud = self.prospects, self.prospects.cloud
        best = prospects.merit.value(cloud.responses, cloud.slack).max(axis=1)
        return np.asarray(np.maximum(best - prospects.held, 0))

    def _teaching_runs(self, level: int, options: Array, count: int, anywhere: bool = False) -> Array:
        lessons = self.lessons([(level, options)], anywhere)
        return options[lessons.choose(lessons.rows[0][:, None], count, 0.0 if anywhere else LEAST_LESSON)]

    def _settable(self, points: Array, request: Request) -> Array:
        """Untried runs that can be made at the points, or near them."""
        space, given = self.prospects.problem.space, ~request.swept
        if request.candidates is not None:
            distances = cdist(request.candidates[:, given], points[:, given]).min(axis=1)
            return request.candidates[np.argsort(distances)[:150]]
        assert isinstance(request.allows, Region)
        points = space.to_unit(np.clip(request.allows.settable(points), space.lower, space.upper))
        return _fresh(points[request.allows(points)], _tried(request), given)

    def _designs(self, count: int, tried: Array) -> Array:
        prospects, several = self.prospects, len(self.prospects.problem.costs) > 1
        optimum = prospects.best[self._are_fresh(prospects.best, tried)][:1]
        if prospects.outlook.is_guess and not several:
            basins = prospects.basins()[:BASINS]
            chosen = basins[self._are_fresh(basins, tried)][: count * (not len(self.pending[-1]))]
        else:
            aimed = count if several else self._aimed(count)
            chosen = self._improving(aimed, tried) if aimed else optimum[:0]
            if aimed and not len(chosen) and not len(prospects.attained.best):
                chosen = optimum  # Nothing may be feasible, and this comes nearest.
        if len(chosen) == count:
            return chosen
        return np.vstack([chosen, self._teaching(count - len(chosen), chosen, tried)])

    def _aimed(self, count: int) -> int:
        """How many of the next designs aim at improving. The others are for learning."""
        last = LAST_DESIGNS + bool(self.prospects.problem.constraints)
        return int(np.clip(last - (self.left - count), (count + self.left % 2) // 2, count))

    def _improving(self, count: int, tried: Array) -> Array:
        prospects, pending = self.prospects, self.pending[-1][-MOST_AT_ONCE:]
        draws = prospects.drawn(np.vstack([self._designs_of(pending), contenders(prospects, count)]))
        values = prospects.merit.value(draws.figures, draws.slack)
        waiting, fresh = ~self._are_fresh(draws.designs, pending), self._are_fresh(draws.designs, tried)
        return draws.designs[improving(prospects, values, waiting, fresh, count, self.left)]

    def _teaching(self, count: int, chosen: Array, tried: Array) -> Array:
        """The designs that most lower the doubt about the likely optima, once the `chosen` are run."""
        prospects, conditions = self.prospects, self.prospects.problem.conditions
        settled = len(prospects.attained.best) > 0 and bool(self._gains().mean() < SETTLED)
        options = prospects.long_shots if settled else prospects.cloud.designs
        options = options[self._are_fresh(options, np.vstack([tried, prospects.unit(chosen)]))]
        top = prospects.outlook.top
        lessons = self.lessons([(top, prospects.unit(chosen)), (top, prospects.unit(options))], settled)
        lessons.run(lessons.rows[0])
        return options[lessons.choose(lessons.rows[1].reshape(-1, conditions), count)]

    def _designs_of(self, runs: Array) -> Array:
        """The designs that runs belong to. What a run does not say is taken from the optimum."""
        problem = self.prospects.problem
        said = problem.shared & ~self.swept if problem.conditions > 1 else ~self.swept
        return problem.designs(np.where(said, runs[:, None], self._optimum))

    def _rest_of(self, begun: Array, request: Request) -> Array:
        design = self.prospects.completed(self._designs_of(begun[:1])[0])
        runs = _fresh(self.prospects.unit(design[None]), begun[:0], ~self.swept)[len(begun) :]
        return _fresh(runs[request.allows(runs)], _tried(request), ~self.swept)

    def _are_fresh(self, designs: Array, tried: Array) -> Mask:
        """Which designs repeat none of these runs."""
        gaps = cdist(self.prospects.unit(designs)[:, ~self.swept], tried[:, ~self.swept])
        fresh = (gaps > SAME).all(axis=1).reshape(len(designs), self.prospects.problem.conditions)
        return np.asarray(fresh.all(axis=1))


def _tried(request: Request) -> Array:
    return np.vstack([request.done, request.pending])


def _fresh(runs: Array, tried: Array, given: Mask) -> Array:
    """The runs that repeat none that was tried, nor each other."""
    repeats = np.tril(cdist(runs[:, given], runs[:, given]) <= SAME, -1).any(axis=1)
    return np.asarray(runs[~repeats & (cdist(runs[:, given], tried[:, given]) > SAME).all(axis=1)])


def _topped_up(runs: Array, request: Request) -> Array:
    """If the search has too few ideas, the rest fill the space."""
    if len(runs) == request.count:
        return runs
    candidates = request.candidates
    if candidates is not None:
        candidates = candidates[(cdist(candidates, runs) > 0).all(axis=1)]
    pending = np.vstack([request.pending, runs])
    rest = replace(request, count=request.count - len(runs), pending=pending, candidates=candidates)
    return np.vstack([runs, latin_hypercube(rest)])
