"""The one posterior of `auto` and `hk`: a Gaussian process for each output, over all the levels."""

from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array, Indices
from lofty.discrepancy.transfer import Transfer
from lofty.discrepancy.untested import Untested
from lofty.gp.belief import Belief
from lofty.gp.hierarchical import Hierarchy


@dataclass(frozen=True)
class Response:
    """One output."""

    process: Transfer | Hierarchy
    untested: Untested
    depths: Indices
    """For each level, how far below the most expensive one it lies in the process, or -1 if it is unused."""
    slope_factors: Array
    """(levels, inputs): NaN, or the factor that derivatives lack. Those that lack one were left out."""

    def estimate(self, x: Array) -> tuple[Array, Array]:
        mean, variance = self.process.estimate(x)
        return mean, np.sqrt(variance + self.untested.variance(x))

    def joint(self, x: Array, levels: Indices) -> tuple[Array, Array, Array]:
        depths = self.depths[levels]
        mean, covariance, noise = self.process.joint(x, np.maximum(depths, 0))
        covariance[np.ix_(depths == 0, depths == 0)] += self.untested.covariance(x[depths == 0])
        # A run at a level that is not used would teach nothing.
        return mean, covariance * np.outer(depths >= 0, depths >= 0), noise


@dataclass(frozen=True)
class Posterior:
    responses: tuple[Response, ...]

    def mean(self, x: Array) -> Array:
        return _columns([response.process.mean(x) for response in self.responses], x[:, :0])

    def estimate(self, x: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation."""
        both = [response.estimate(x) for response in self.responses]
        return _columns([one[0] for one in both], x[:, :0]), _columns([one[1] for one in both], x[:, :0])

    def gradient(self, x: Array) -> Array:
        return _columns([response.process.gradient(x) for response in self.responses], x[:, None][:, :0])

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        levels = np.full(len(x), -1) if levels is None else levels
        outputs, rows = len(self.responses), len(x)
        belief = Belief(np.empty((outputs, rows)), np.empty((outputs, rows, rows)), np.empty((outputs, rows)))
        for at, response in enumerate(self.responses):
            belief.mean[at], belief.covariance[at], belief.noise[at] = response.joint(x, levels)
        return belief


def _columns(parts: list[Array], nothing: Array) -> Array:
    """A model of a field alone has no scalar output."""
    return np.stack(parts, axis=1) if parts else nothing
