"""A transfer between the logarithms of two levels, for solvers that differ by factors."""

from dataclasses import dataclass, replace

import numpy as np

from lofty.data.arrays import Array
from lofty.data.runs import Runs
from lofty.models.bayes.transfer import Evidence, Transfer, fit_transfer
from lofty.models.hierarchical import Hierarchy


@dataclass(frozen=True)
class LogTransfer:
    """Variances are taken to first order."""

    transfer: Transfer
    ceiling: float
    """Above this logarithm the exponential goes on straight, so that extrapolation cannot blow up."""

    def mean(self, x: Array) -> Array:
        return self._restore(self.transfer.mean(x))[0]

    def gradient(self, x: Array) -> Array:
        return self._restore(self.transfer.mean(x))[1][:, None] * self.transfer.gradient(x)

    def draws(self, x: Array) -> tuple[Array, Array]:
        logs, variances = self.transfer.draws(x)
        means, slopes = self._restore(logs)
        return means, variances * slopes**2

    def covariance(self, x: Array) -> tuple[Array, Array]:
        slope, (covariance, noise) = self._restore(self.transfer.mean(x))[1], self.transfer.covariance(x)
        return covariance * np.outer(slope, slope), noise * slope**2

    def _restore(self, logs: Array) -> tuple[Array, Array]:
        slope = np.exp(np.minimum(logs, self.ceiling))
        return slope * (1 + np.maximum(logs - self.ceiling, 0.0)), slope


def logged(runs: Runs) -> Runs:
    return replace(runs, y=np.log(runs.y))


def fit_log_transfer(
    runs: Runs, log_source: Hierarchy | None, rng: np.random.Generator
) -> tuple[LogTransfer, Evidence]:
    """The evidence is for the output itself, so that it can be set against a plain transfer's."""
    logs = np.log(runs.y[:, 0])
    transfer, evidence = fit_transfer(logged(runs), log_source, rng)
    model = LogTransfer(transfer, float(logs.max() + (3 * transfer.spread if log_source else 0.5)))
    predicted, slopes = model._restore(logs - evidence.errors)
    return model, Evidence(
        evidence.log_density - logs.sum(),
        runs.y[:, 0] - predicted,
        evidence.variances * slopes**2,
        evidence.run_densities - np.bincount(runs.run, logs)[runs.run],
    )
