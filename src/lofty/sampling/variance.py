"""The sampler of `auto`: the run that most lowers the model's variance over the whole space."""

import numpy as np

from lofty.data.arrays import Array
from lofty.models.base import GaussianOutput
from lofty.models.kernel import matern, squared_distances
from lofty.models.per_output import PerOutput
from lofty.sampling.base import Request
from lofty.sampling.designs import latin_hypercube, pool

OPTIONS = 200
"""Runs to choose among. They also stand for the space over which the variance is summed."""
SWEEP_POINTS = 5
LEAST_RUNS = 3
"""With fewer, the model has nothing to say of where it is unsure."""
DOUBT = 0.05
"""The weight of a belief that knows only distances, beside the model's: it guards against blind spots."""
MOST_AT_ONCE = 100
"""A larger batch, with those pending, outruns what the model knows, and just fills the space."""
MOST_REMEMBERED = 1000


def reduce_variance(request: Request) -> Array:
    if request.count + len(request.pending) > MOST_AT_ONCE:
        return latin_hypercube(request)
    rng, inputs = request.rng(), len(request.swept)
    steps = SWEEP_POINTS if request.swept.any() else 1
    size = max(int(OPTIONS / np.sqrt(steps)), 2 * request.count)
    options = rng.permutation(pool(request, size))[:size]
    sweep = (rng.permuted(np.tile(np.arange(steps), (inputs, 1)), axis=1).T + 0.5) / steps

    def rows(runs: Array) -> Array:
        return np.where(request.swept, sweep, runs[:, None]).reshape(-1, inputs)

    x = rows(np.vstack([options, request.pending]))
    beliefs = [distant := _by_distance(x, rows(request.done)[-MOST_REMEMBERED:])]
    if len(request.done) >= LEAST_RUNS:
        model = request.model()
        assert isinstance(model, PerOutput)
        beliefs = [_by_model(output, x, distant) for output in model.models]
    covariances, noises = map(np.array, zip(*beliefs, strict=True))
    belief = _Belief(covariances, noises, steps)
    for run in range(len(options), len(options) + len(request.pending)):
        belief.learn(run)
    chosen: list[int] = []
    for _ in range(request.count):
        gains = belief.gains(len(options))
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        belief.learn(chosen[-1])
    return options[chosen]


class _Belief:
    """Each output's covariance and noise at some rows, of which each `steps` in turn make one run."""

    def __init__(self, covariances: Array, noises: Array, steps: int) -> None:
        self.covariances, self.noises, self.steps = covariances, noises, steps

    def learn(self, run: int) -> None:
        """The covariance after a run does not depend on its result."""
        for row in range(run * self.steps, (run + 1) * self.steps):
            column = self.covariances[:, row]
            gain = column / (abs(column[:, [row]]) + self.noises[:, [row]])
            self.covariances = self.covariances - column[:, :, None] * gain[:, None]

    def gains(self, runs: int) -> Array:
        """How much each of the first runs would lower the variance, summed over them all and the outputs."""
        rows, shape = runs * self.steps, (len(self.noises), runs, self.steps)
        reach = self.covariances[:, :rows, :rows].reshape(*shape, rows)
        own = np.einsum("orirj->orij", reach.reshape(*shape, runs, self.steps))
        own = own + self.noises[:, :rows].reshape(*shape, 1) * np.eye(self.steps)
        return np.asarray(np.linalg.solve(own, reach @ reach.mT).trace(axis1=2, axis2=3).sum(0))


def _by_distance(x: Array, done: Array) -> tuple[Array, Array]:
    """The covariance and noise of an unknown smooth function, scaled to a mean variance of 1."""
    both, count, noise = np.vstack([x, done]) / (0.5 * np.sqrt(x.shape[1])), len(x), 1e-4
    prior = matern(squared_distances(both, both)) + 1
    cross, known = prior[:count, count:], prior[count:, count:] + noise * np.eye(len(done))
    covariance = prior[:count, :count] - cross @ np.linalg.solve(known, cross.T)
    size = covariance.diagonal().mean()
    return covariance / size, np.full(count, noise / size)


def _by_model(output: GaussianOutput, x: Array, distant: tuple[Array, Array]) -> tuple[Array, Array]:
    covariance, noise = output.covariance(x)
    size = abs(covariance.diagonal()).mean() + noise.mean() + np.finfo(float).tiny
    return covariance / size + DOUBT * distant[0], noise / size + DOUBT * distant[1]
