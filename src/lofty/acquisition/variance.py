"""The sampler of `auto`: the run that most lowers the model's variance over the whole space."""

import numpy as np
from scipy.spatial import KDTree

from lofty.acquisition.base import Request
from lofty.acquisition.designs import latin_hypercube, pool
from lofty.acquisition.integrated_variance import IntegratedVariance
from lofty.arrays import Array, Indices
from lofty.gp.belief import Belief
from lofty.gp.kernel import matern, squared_distances

OPTIONS = 200
"""Runs to choose among. They also stand for the space over which the variance is summed."""
SWEEP_POINTS = 5
NUDGE = 0.1
"""A derivative teaches about as much as another run would, this far along its input."""
MOST_NUDGES = 20
LEAST_RUNS = 3
"""With fewer, the model has nothing to say of where it is unsure."""
PLANNED, EXCHANGES = 8, 24
"""The first runs are part of a design of this many, bettered by so many exchanges."""
DISTANCE_WEIGHT = 0.5
"""The weight of a belief that knows only distances, beside the model's: it guards against blind spots."""
MOST_AT_ONCE = 100
"""A larger batch, with those pending, outruns what the model knows, and just fills the space."""
FEW_AT_ONCE, LEAST_GAP = 3, 0.5
"""In a larger batch, each run keeps this share of the widest gap between itself and the others."""
MOST_REMEMBERED = 1000


def reduce_variance(request: Request) -> Array:
    if request.count + len(request.pending) > MOST_AT_ONCE:
        return latin_hypercube(request)
    rng = request.rng()
    inputs = len(request.swept)
    nudges = np.eye(inputs + 1, inputs, -1)[[0, *(at + 1 for at in request.differentiated[:MOST_NUDGES])]]
    nudges = 0 * nudges[:1] if request.swept.any() else NUDGE * nudges
    steps = SWEEP_POINTS if request.swept.any() else len(nudges)
    size = max(int(OPTIONS / np.sqrt(steps)), 2 * request.count)
    options = rng.permutation(pool(request, size))[:size]
    sweep = (rng.permuted(np.tile(np.arange(steps), (inputs, 1)), axis=1).T + 0.5) / steps

    def rows(runs: Array) -> Array:
        nudged: Array = runs[:, None] + np.sign(0.5 - runs[:, None]) * nudges
        return np.where(request.swept, sweep, nudged).reshape(-1, inputs)

    x = rows(np.vstack([options, request.pending]))
    distant = _by_distance(x, rows(request.done)[-MOST_REMEMBERED:])
    runs = len(options)
    informed = request.informed or len(request.done) >= LEAST_RUNS
    belief = _blended(request.model().belief(x), distant) if informed else distant
    groups = np.arange(runs * steps).reshape(runs, steps)
    variance = IntegratedVariance(belief, np.eye(groups.size)[None]).given(np.arange(groups.size, len(x)))
    if not informed:
        planned = max(request.count, min(PLANNED - len(request.done) - len(request.pending), runs))
        plan = _plan(variance, groups, planned)
        return options[plan[variance.choose(groups[plan], request.count)]]
    if request.count <= FEW_AT_ONCE:
        return options[variance.choose(groups, request.count)]
    taken = np.vstack([request.done, request.pending])
    given = ~request.swept
    return options[_apart(variance, groups, request.count, options[:, given], taken[:, given])]


def _apart(
    variance: IntegratedVariance, groups: Indices, count: int, options: Array, taken: Array
) -> list[int]:
    """A large batch must not stake several runs on one unknown, which its first result may well settle."""
    gaps = KDTree(taken).query(options)[0]
    chosen = list[int]()
    for _ in range(count):
        far = np.setdiff1d(np.flatnonzero(gaps >= LEAST_GAP * gaps.max()), chosen)
        chosen.append(far[variance.reductions(groups[far]).argmax()])
        variance = variance.given(groups[chosen[-1]])
        gaps = np.minimum(gaps, np.linalg.norm(options - options[chosen[-1]], axis=1))
    return chosen


def _plan(variance: IntegratedVariance, groups: Indices, count: int) -> Indices:
    """Runs that are good together. One by one, the first would go to the middle and spoil the spacing."""
    plan = np.array(variance.choose(groups, count))
    for _ in range(EXCHANGES):
        kept = plan[1:]
        reductions = variance.given(groups[kept].ravel()).reductions(groups)
        reductions[kept] = -np.inf
        plan = np.append(kept, reductions.argmax())
    return plan


def _by_distance(x: Array, done: Array) -> Belief:
    """An unknown smooth function, scaled to a mean variance of 1."""
    both = np.vstack([x, done]) / (0.7 * np.sqrt(x.shape[1]))
    count = len(x)
    noise = 1e-4
    prior = matern(squared_distances(both, both)) + 5
    cross = prior[:count, count:]
    known = prior[count:, count:] + noise * np.eye(len(done))
    covariance = prior[:count, :count] - cross @ np.linalg.solve(known, cross.T)
    size = covariance.diagonal().mean()
    return Belief(np.zeros((1, count)), covariance[None] / size, np.full((1, count), noise / size))


def _blended(model: Belief, distant: Belief) -> Belief:
    """Each output counts alike, whatever its units."""
    variances = abs(model.covariance.diagonal(0, 1, 2)) + model.noise
    sizes = variances.mean(1, keepdims=True) + np.finfo(float).tiny
    covariance = model.covariance / sizes[..., None] + DISTANCE_WEIGHT * distant.covariance
    return Belief(model.mean, covariance, model.noise / sizes + DISTANCE_WEIGHT * distant.noise)
