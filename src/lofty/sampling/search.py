"""The sampler of a study that has a goal: learn where the optimum may be, and then run it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from lofty.analysis.optimization import quietly
from lofty.data.arrays import Array, Mask
from lofty.sampling.base import Request
from lofty.sampling.designs import latin_hypercube
from lofty.sampling.lessons import Lessons
from lofty.sampling.prospects import Draws, Prospects
from lofty.sampling.region import Region
from lofty.sampling.tune import T

TARGETS = 80
SAME = 1e-5
"""A run this near to another, in the unit box, is a repeat."""
SETTLED = 2e-4
"""If no more than this share of the objective's spread is left to gain, other places are looked at."""
MOST_AT_ONCE = 60


def temper(left: int, guess: bool) -> float:
    """With many designs left to run, long shots are worth a look. With few, only the likely places are."""
    return T.firsttau if guess else float(np.clip(T.tau * left / 10, T.tau0, 1.5))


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
        """Runs that make the cheap level known where the optimum may be."""
        with quietly():
            options = self._options(request)
            lessons, first = self.lessons([(level, options)])
            chosen: list[int] = []
            for _ in range(min(request.count, len(options), MOST_AT_ONCE)):
                gains = lessons.gains()[first:]
                gains[chosen] = -1
                chosen.append(int(gains.argmax()))
                lessons.run([first + chosen[-1]])
        return _topped_up(options[chosen], request)

    def expensive(self, request: Request, begun: Array) -> Array:
        """Whole designs. `begun` holds the runs of one that still lacks some flight conditions."""
        with quietly():
            runs = self._rest_of(begun, request) if len(begun) else np.empty((0, len(self.swept)))
            wanted = -(-(request.count - len(runs)) // self.prospects.problem.runs_per_design(self.swept))
            for design in self._designs(min(wanted, MOST_AT_ONCE), request) if wanted > 0 else ():
                runs = np.vstack([runs, self._fresh(self.prospects.unit(design[None]), request, runs)])
        runs = runs[: request.count]
        if request.candidates is not None and len(runs):
            given = ~self.swept
            runs = request.candidates[
                linear_sum_assignment(cdist(runs[:, given], request.candidates[:, given]))[1]
            ]
        return _topped_up(runs, request)

    def gain(self, probability: float) -> float:
        """What is left to gain with at most this probability; for a front, the expected share."""
        merit, cloud, held = self.prospects.merit, self.prospects.cloud, self._incumbent()
        more = np.maximum(merit.value(cloud.responses, cloud.slack).max(axis=1) - held, 0)
        if len(merit.ranges) > 1:
            return float(more.mean() / max(held.mean(), np.finfo(float).tiny))
        best = self.prospects.attained.costs[self.prospects.attained.best[0], 0]
        # A run that is worse than the reference point counts as no better than none.
        return float(np.quantile(more, probability) * merit.ranges[0] + max(best - merit.reference[0], 0))

    def around(self) -> Array:
        """Single runs at the likely optima, and a little further out, from where slopes are best measured."""
        prospects, rng = self.prospects, self.prospects.rng
        winners = prospects.unit(prospects.cloud.designs[np.unique(prospects.cloud.winners)])
        steps = np.exp(rng.uniform(np.log(0.02), np.log(0.2), (60, 1))) * rng.normal(
            size=(60, winners.shape[1])
        )
        wide = winners[rng.integers(len(winners), size=60)] + steps
        return np.vstack([rng.permutation(winners)[:90], wide.clip(0, 1)])

    def _options(self, request: Request) -> Array:
        points, space = self.around(), self.prospects.problem.space
        if request.candidates is not None:
            distances = cdist(request.candidates[:, ~request.swept], points[:, ~request.swept]).min(axis=1)
            return request.candidates[np.argsort(distances)[:150]]
        assert isinstance(request.allows, Region)
        points = space.to_unit(np.clip(request.allows.settable(points), space.lower, space.upper))
        return self._fresh(points[request.allows(points)], request, points[:0])

    def lessons(self, options: list[tuple[int, Array]], everywhere: bool = False) -> tuple[Lessons, int]:
        """What runs at (level, points) would teach about the likely optima; and the first of their rows."""
        prospects, outlook = self.prospects, self.prospects.outlook
        winners, counts = np.unique(prospects.cloud.winners, return_counts=True)
        most = np.argsort(-counts, kind="stable")[: max(TARGETS // prospects.problem.conditions, 20)]
        targets, shares = prospects.cloud.designs[winners[most]], counts[most] / counts[most].sum()
        if everywhere:
            targets = prospects.pool[: len(most) + 40]
            shares = np.full(len(targets), 1 / len(targets))
        pending = [(level, self._across_sweeps(points[-100:])) for level, points in enumerate(self.pending)]
        parts = [(outlook.top, prospects.unit(targets)), *pending, *options]
        levels = np.concatenate([np.full(len(points), level) for level, points in parts])
        belief = outlook.belief(np.vstack([points for _, points in parts]), levels)
        lessons, first = Lessons(belief, self._readings(targets, shares)), len(levels)
        first -= sum(len(points) for _, points in options)
        lessons.run(range(len(parts[0][1]), first))
        return lessons, first

    def _readings(self, targets: Array, shares: Array) -> Array:
        """The figures at the targets, as linear in the outputs there: (outputs, readings, rows).

        Of a single objective only the differences between targets matter. A margin matters if it is active.
        """
        prospects, problem = self.prospects, self.prospects.problem
        x, costs = problem.points(targets), len(problem.costs)
        y = prospects.predicted.outputs(x)
        doubts = prospects.doubts(targets)
        reach = np.hypot(1.5 * doubts, 0.03 * prospects.scales)
        # A long shot would outweigh all others by its variance alone.
        sizes = np.linalg.norm(doubts / prospects.scales, axis=1) + np.finfo(float).tiny
        usual = np.exp(shares @ np.log(sizes))
        shares = shares * np.minimum(usual / sizes, 1) ** 2
        shares /= shares.sum()
        active = np.nan_to_num(np.exp(-0.25 * (problem.figures(x, y) / reach) ** 2))
        weights = np.c_[
            np.tile(1 / prospects.merit.ranges, (len(x), 1)), (active / prospects.scales)[:, costs:]
        ]
        slopes = prospects.sensitivities(targets) * weights[..., None, None]
        mixing = np.array(
            [np.eye(len(x)) - T.center * shares * (at < costs == 1) for at in range(weights.shape[1])]
        )
        mixing[costs:] = np.eye(len(x)) - 0.7 * T.center * shares
        readings = np.einsum("t,ftd,dfco->oftdc", np.sqrt(shares), mixing, slopes)
        return np.asarray(readings.reshape(y.shape[2], -1, len(x) * problem.conditions))

    def _designs(self, count: int, request: Request) -> Array:
        prospects, cloud = self.prospects, self.prospects.cloud
        if prospects.outlook.is_guess:
            greedy = int(not len(self.pending[-1]))
        elif len(prospects.problem.costs) > 1:
            greedy = count
        else:
            greedy = int(np.clip(T.last - (self.left - count), T.mix * (count // 2), count))
        chosen = self._improving(greedy, request) if greedy else cloud.designs[:0]
        if len(chosen) < greedy and not len(
            prospects.attained.best
        ):  # Show the nearest, if none is feasible.
            chosen = chosen if len(chosen) else prospects.best[self._is_fresh(prospects.best, request)][:1]
        if len(chosen) < count:
            settled = len(prospects.attained.best) > 0 and self._is_settled(cloud)
            chosen = np.vstack([chosen, self._teaching(count - len(chosen), chosen, request, settled)])
        return chosen

    def _is_settled(self, cloud: Draws) -> bool:
        values = self.prospects.merit.value(cloud.responses, cloud.slack)
        return bool(np.maximum(values.max(axis=1) - self._incumbent(), 0).mean() < SETTLED)

    def _incumbent(self) -> Array:
        attained, merit = self.prospects.attained, self.prospects.merit
        return np.asarray(merit.value(attained.figures[attained.best]).max(axis=1, initial=0.0))

    def _improving(self, count: int, request: Request) -> Array:
        """The designs that together promise most over the best run so far, and over those under way."""
        prospects, cloud = self.prospects, self.prospects.cloud
        if prospects.outlook.is_guess and len(prospects.problem.costs) == 1:
            return prospects.best[self._is_fresh(prospects.best, request)][:1]
        promise = np.maximum(
            prospects.merit.value(cloud.figures, cloud.slack) - self._incumbent()[:, None], 0
        )
        best = cloud.designs[np.argsort(-promise.mean(axis=0))[: max(len(cloud.designs) * 2 // 3, 2 * count)]]
        draws = prospects.drawn(np.vstack([self._under_way(), prospects.best, prospects.backed_off(), best]))
        values, fresh = (
            prospects.merit.value(draws.figures, draws.slack),
            self._is_fresh(draws.designs, request),
        )
        waiting = ~self._is_fresh(
            draws.designs, replace(request, done=request.done[:0], pending=self.pending[-1])
        )
        held = np.maximum(self._incumbent(), values[:, waiting].max(axis=1, initial=0.0))
        if T.log and len(prospects.problem.costs) == 1:
            # A likely gain is worth more than a long shot with the same mean: there may be no run to follow it up.
            gains = np.maximum(values - held[:, None], 0)
            values, held = (
                np.log1p(gains / max(T.log * np.median(gains.max(axis=1)), 1e-3)),
                np.zeros_like(held),
            )
        several = len(prospects.problem.costs) > 1
        planned = _best_set(
            values, held, fresh, max(count, min(self.left, 12)) if several and T.planned else count
        )
        return (
            draws.designs[np.array(planned)[_best_set(values[:, planned], held, fresh[planned], count)]]
            if planned
            else best[:0]
        )

    def _teaching(self, count: int, chosen: Array, request: Request, everywhere: bool) -> Array:
        """The designs that most lower the doubt about the likely optima, once the `chosen` are run."""
        prospects, conditions = self.prospects, self.prospects.problem.conditions
        options = prospects.pool[-120:] if everywhere else prospects.cloud.designs
        options = options[self._is_fresh(options, request)]
        designs = np.vstack([chosen, options[(cdist(options, chosen) > SAME).all(axis=1)]])
        lessons, first = self.lessons([(prospects.outlook.top, prospects.unit(designs))], everywhere)
        rows, taken = (
            first + np.arange(len(designs) * conditions).reshape(-1, conditions),
            list(range(len(chosen))),
        )
        lessons.run(rows[taken].ravel())
        for _ in range(min(count, len(designs) - len(chosen))):
            gains = lessons.gains()[rows].sum(axis=1)
            gains[taken] = -1
            taken.append(int(gains.argmax()))
            lessons.run(rows[taken[-1]])
        return designs[taken[len(chosen) :]]

    def _under_way(self) -> Array:
        """The designs that pending runs belong to. What a run does not say is taken from the optimum."""
        problem, runs = self.prospects.problem, self.pending[-1][-MOST_AT_ONCE:]
        best = self.prospects.unit(self.prospects.optima[:1])
        own = problem.shared & ~self.swept if problem.conditions > 1 else ~self.swept
        return problem.designs(np.where(own, runs[:, None], best))

    def _rest_of(self, begun: Array, request: Request) -> Array:
        prospects, problem = self.prospects, self.prospects.problem
        unit = np.where(problem.shared & ~self.swept, begun[0], prospects.unit(prospects.optima[:1]))
        design = prospects.completed(problem.designs(unit[None])[0])
        runs = self._fresh(
            prospects.unit(design[None]), replace(request, done=begun[:0], pending=begun[:0]), begun[:0]
        )
        runs = runs[len(begun) :]
        return self._fresh(runs[request.allows(runs)], request, begun[:0])

    def _across_sweeps(self, points: Array) -> Array:
        return np.where(self.swept, self.prospects.unit(self.prospects.optima[:1])[0], points)

    def _is_fresh(self, designs: Array, request: Request) -> Mask:
        """Which designs need a run that was not made."""
        given, tried = ~request.swept, np.vstack([request.done, request.pending])
        gaps = cdist(self.prospects.unit(designs)[:, given], tried[:, given]).min(axis=1, initial=np.inf)
        fresh = (gaps > SAME).reshape(len(designs), self.prospects.problem.conditions)
        return np.asarray(fresh.all(axis=1))

    def _fresh(self, runs: Array, request: Request, chosen: Array) -> Array:
        """The runs that repeat no other."""
        given, tried = ~request.swept, np.vstack([request.done, request.pending, chosen])
        repeats = np.tril(cdist(runs[:, given], runs[:, given]) <= SAME, -1).any(axis=1)
        return np.asarray(runs[~repeats & (cdist(runs[:, given], tried[:, given]) > SAME).all(axis=1)])


def _best_set(values: Array, held: Array, allowed: Mask, count: int) -> list[int]:
    """The columns of (draws, designs) whose best is on average most above `held`: greedy, then swaps."""

    def best_beside(others: list[int]) -> int | None:
        floor = np.maximum(held, values[:, others].max(axis=1, initial=-np.inf))
        gains = np.maximum(values - floor[:, None], 0).mean(axis=0) * allowed
        return int(gains.argmax()) if gains.max() > 0 else None

    chosen: list[int] = []
    while len(chosen) < count and (column := best_beside(chosen)) is not None:
        chosen.append(column)
    for _ in range(2 * len(chosen) if len(chosen) > 1 else 0):
        column = best_beside(chosen[1:])
        chosen = [*chosen[1:], chosen[0] if column is None else column]
    return chosen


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
