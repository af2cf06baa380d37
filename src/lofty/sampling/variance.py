"""The sampler of `auto`: the run that most lowers the model's variance over the whole space."""

import numpy as np

from lofty.data.arrays import Array
from lofty.models.base import GaussianOutput
from lofty.models.kernel import matern, squared_distances
from lofty.models.per_output import PerOutput
from lofty.sampling.base import Request
from lofty.sampling.designs import pool

S = dict(mix=0.2, n=250, length=0.5, least=3, edge=0.0, noise=1.0, norm=1)
SWEEP_POINTS = 5


def reduce_variance(request: Request) -> Array:
    rng, inputs = request.rng(), len(request.swept)
    steps = SWEEP_POINTS if request.swept.any() else 1
    size = max(int(S["n"] / np.sqrt(steps)), 3 * request.count)
    options = pool(request, size)
    options = options[rng.permutation(len(options))[:size]]
    sweep = (rng.permuted(np.tile(np.arange(steps), (inputs, 1)), axis=1).T + 0.5) / steps

    def rows(points: Array) -> Array:
        return np.where(request.swept, sweep, points[:, None]).reshape(-1, inputs)

    x, judged = rows(np.vstack([options, request.pending])), len(options) * steps
    fallback = _unknown_function(x, rows(request.done))
    beliefs = [fallback]
    if len(request.done) >= S["least"]:
        model = request.model()
        assert isinstance(model, PerOutput)
        beliefs = [_blend(single, x, fallback) for single in model.models]
    covariances = np.array([covariance + np.diag(noise) for covariance, noise in beliefs])
    noises = np.array([noise for _, noise in beliefs])

    def learn(run: int) -> None:
        for row in range(run * steps, (run + 1) * steps):
            column = covariances[:, row].copy()
            covariances[:] -= column[:, :, None] * (column / column[:, [row]])[:, None]

    for run in range(len(options), len(options) + len(request.pending)):
        learn(run)
    chosen: list[int] = []
    for _ in range(request.count):
        signal = covariances[:, :judged, :judged].copy()
        signal[:, *np.diag_indices(judged)] -= noises[:, :judged]
        blocks = np.einsum(
            "orirj->orij",
            covariances[:, :judged, :judged].reshape(len(noises), len(options), steps, -1, steps),
        )
        reach = signal.reshape(len(noises), len(options), steps, judged)
        blocks = blocks + 1e-9 * np.eye(steps)
        gains = np.linalg.solve(blocks, reach @ reach.mT).trace(axis1=2, axis2=3).sum(0)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        learn(chosen[-1])
    return options[chosen]


def _unknown_function(x: Array, done: Array) -> tuple[Array, Array]:
    both = np.vstack([x, done]) / (S["length"] * np.sqrt(x.shape[1]))
    prior, count = matern(squared_distances(both, both)) + 1, len(x)
    cross = prior[:count, count:]
    covariance = prior[:count, :count] - cross @ np.linalg.solve(
        prior[count:, count:] + 1e-4 * np.eye(len(done)), cross.T
    )
    size = covariance.diagonal().mean()
    return covariance / size, np.full(count, 1e-4 / size)


def _blend(model: GaussianOutput, x: Array, fallback: tuple[Array, Array]) -> tuple[Array, Array]:
    covariance, noise = model.covariance(x)
    size = covariance.diagonal().mean() + noise.mean()
    return covariance / size + S["mix"] * fallback[0], S["noise"] * noise / size + S["mix"] * fallback[1]
