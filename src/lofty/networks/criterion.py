"""The paper's sampling criterion (Eq. 7 to 12). A smaller score is better."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Mask
from lofty.gp.predictor import HasDropout
from lofty.networks.options import CriterionWeights

SWEEP_VALUES = 5
"""A run that sweeps some inputs is scored at so many places along them."""
_LEAST_SPREAD = 1e-6
_SAMPLES_AT_ONCE = 2_500_000


def dropout_moments(model: HasDropout, x: Array, passes: int, seed: int) -> tuple[Array, Array]:
    """Eq. 7: the mean and standard deviation over the passes, each (points, outputs)."""
    parts = np.array_split(x, min(1 + len(x) * passes // _SAMPLES_AT_ONCE, len(x)))
    samples = (model.dropout_samples(part, passes, np.random.default_rng(seed)) for part in parts)
    mean, spread = np.concatenate([(part.mean(axis=0), part.std(axis=0)) for part in samples], axis=1)
    return mean, np.maximum(spread, _LEAST_SPREAD)


def diversity(x: Array, taken: Array) -> Array:
    """Eq. 8: the distance to the nearest point taken."""
    return np.asarray(KDTree(taken).query(x)[0])


def divergence(mean: Array, spread: Array, reference_mean: Array, reference_spread: Array) -> Array:
    """Eq. 9: the KL divergence of each point's prediction from the reference, averaged over the outputs."""
    misfit = (spread**2 + (mean - reference_mean) ** 2) / (2 * reference_spread**2)
    return np.asarray(np.mean(np.log(reference_spread / spread) + misfit - 0.5, axis=1))


def normalised(values: Array, pool: Array) -> Array:
    """Eq. 10: 0 at the least value in the pool, and 1 at the greatest."""
    return np.asarray((values - pool.min()) / (np.ptp(pool) or 1.0))


@dataclass(frozen=True)
class ScoredPool:
    """Points with the two terms that need the network. The third changes with each pick."""

    x: Array
    uncertainty: Array
    divergence: Array

    @classmethod
    def of(cls, model: HasDropout, x: Array, done: Array, swept: Mask, passes: int, seed: int) -> Self:
        places = (np.arange(SWEEP_VALUES) + 0.5) / SWEEP_VALUES if swept.any() else [0.0]
        both = np.vstack([x, done])
        moments = [dropout_moments(model, np.where(swept, place, both), passes, seed) for place in places]
        mean, spread = np.concatenate(moments, axis=2)
        pool = slice(len(x))
        known = slice(len(x), None)
        reference = (
            mean[known].mean(axis=0),
            np.sqrt(mean[known].var(axis=0) + (spread[known] ** 2).mean(axis=0)),
        )
        return cls(x, spread[pool].mean(axis=1), divergence(mean[pool], spread[pool], *reference))

    def network_terms(self, weights: CriterionWeights) -> Array:
        """The first and last terms of Eq. 11."""
        uncertainty, inconsistency = (normalised(term, term) for term in (self.uncertainty, self.divergence))
        return weights.uncertainty * (1 - uncertainty) + weights.consistency * inconsistency

    def best(self, count: int, taken: Array, free: Mask, weights: CriterionWeights) -> list[int]:
        """Eq. 11 and 12: the rows of least score, with the diversity brought up to date after each."""
        fixed = self.network_terms(weights)
        rows = list[int]()
        for _ in range(count):
            gaps = diversity(self.x[:, free], np.vstack([taken, self.x[rows]])[:, free])
            scores = fixed + weights.diversity * (1 - normalised(gaps, gaps))
            scores[rows] = np.inf
            rows.append(int(scores.argmin()))
        return rows
