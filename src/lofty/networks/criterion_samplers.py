"""Choose expensive runs by the paper's criterion: on a pool, or GPR-assisted (Algorithm 2)."""

from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np
from scipy.special import ndtr

from lofty.acquisition.base import Request
from lofty.acquisition.designs import draw, first_batch
from lofty.arrays import Array, Mask
from lofty.gp.kriging import Kriging, fit_kriging
from lofty.gp.predictor import HasDropout
from lofty.networks.criterion import ScoredPool, diversity, normalised
from lofty.networks.options import CriterionWeights

POOL_FOR_EACH_RUN = 50
POOL_OF_CANDIDATES = 20
MOST_FITTED = 100
"""Of a larger pool, the Gaussian process sees this many points, and a fifth as many of the best."""
STARTS = 500
STEPS = (0.1, 0.03, 0.01)
"""The search of the box: so many starting points, then clouds of these sizes around the best so far."""


class _HasCriterion(HasDropout, Protocol):
    @property
    def criterion(self) -> CriterionWeights: ...


def best_of_pool(request: Request) -> Array:
    """Method 3: the best points of the pool itself."""
    if _is_first(request):
        return first_batch(request)
    pool, weights = _scored(request, request.rng())
    taken = np.vstack([request.done, request.pending])
    return pool.x[pool.best(request.count, taken, ~request.swept, weights)]


def gpr_assisted(request: Request) -> Array:
    """Method 4: the greatest expected improvement on the pool's best score, in the box or the candidates."""
    if _is_first(request):
        return first_batch(request)
    rng = request.rng()
    free = ~request.swept
    pool, weights = _scored(request, rng)
    terms = pool.network_terms(weights)
    best = np.argsort(terms)[: MOST_FITTED // 5]
    fitted = np.union1d(best, np.arange(min(len(terms), MOST_FITTED)))
    process = fit_kriging(pool.x[fitted][:, free], terms[fitted])
    points = request.candidates
    if points is None:
        points = draw(max(STARTS, 2 * request.count), len(free), request.allows, rng)
    guess = _guess(process, points[:, free])

    taken = np.vstack([request.done, request.pending])
    for _ in range(request.count):
        gain = _Gain(taken[:, free], diversity(pool.x[:, free], taken[:, free]), terms, weights.diversity)
        row = gain.ranked_first(points[:, free], guess)
        pick = points[row]
        if request.candidates is None:
            pick = _refined(pick, gain, process, request, rng)
        taken = np.vstack([taken, pick])
        points = np.delete(points, row, axis=0)
        guess = np.delete(guess, row, axis=1)
    return taken[len(taken) - request.count :]


def expected_improvement(mean: Array, spread: Array, best: float) -> Array:
    """The expected amount by which a normal variable falls below `best`."""
    z = (best - mean) / spread
    return np.asarray(spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)))


@dataclass(frozen=True)
class _Gain:
    """The diversity term is known everywhere, so it is added exactly to the process's guess at the others."""

    taken: Array
    pool_gaps: Array
    pool_terms: Array
    weight: float

    def ranked_first(self, x: Array, guess: Array) -> int:
        gaps = diversity(x, self.taken)
        mean = guess[0] + self._term(gaps)
        best = float(np.min(self.pool_terms + self._term(self.pool_gaps)))
        # Where no point promises anything, the best guess decides. No point is taken twice.
        return int(np.lexsort([mean, -expected_improvement(mean, guess[1], best), gaps < 1e-6])[0])

    def _term(self, gaps: Array) -> Array:
        return self.weight * (1 - normalised(gaps, self.pool_gaps))


def _is_first(request: Request) -> bool:
    return not len(request.done) or len(request.done) + len(request.pending) < request.initial


def _scored(request: Request, rng: np.random.Generator) -> tuple[ScoredPool, CriterionWeights]:
    options = request.options
    candidates = request.candidates
    usual = POOL_FOR_EACH_RUN * request.budget if candidates is None else POOL_OF_CANDIDATES
    size = max(options.pool or usual, 2 * request.count)
    x = (
        draw(size, len(request.swept), request.allows, rng)
        if candidates is None
        else rng.permutation(candidates)[:size]
    )
    model = cast(_HasCriterion, request.model())
    pool = ScoredPool.of(model, x, request.done, request.swept, options.passes, int(rng.integers(2**32)))
    return pool, model.criterion


def _guess(process: Kriging, x: Array) -> Array:
    """Two rows: the mean and the standard deviation."""
    parts = map(process.at, np.array_split(x, 1 + len(x) // 2000))
    return np.hstack([(at.mean, np.sqrt(np.maximum(at.paired(at), 0)) + 1e-9) for at in parts])


def _refined(
    point: Array, gain: _Gain, process: Kriging, request: Request, rng: np.random.Generator
) -> Array:
    free: Mask = ~request.swept
    for step in STEPS:
        cloud = np.clip(point + rng.normal(0, step, (40, len(point))), 0, 1)
        cloud = np.vstack([point, cloud[request.allows(cloud)]])
        point = cloud[gain.ranked_first(cloud[:, free], _guess(process, cloud[:, free]))]
    return point
