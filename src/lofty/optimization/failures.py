"""Where runs are likely to fail."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Mask
from lofty.data.runs import Dataset

REGIONS = 3000
KEPT = 100
STRAY_RATES = np.array([0.01, 0.1, 0.3])
"""How often a solver might fail for no reason of place..."""
STRAY_ODDS = np.array([0.7, 0.2, 0.1])
"""...and how likely each rate is beforehand."""
TOLERATED_RISK = 0.2


@dataclass(frozen=True)
class Failures:
    """Plausible regions of the unit box in which runs fail.

    Solvers mostly fail beyond a limit (stall), in a corner or in a pocket. Many such regions are drawn
    and weighed by how well they explain the runs, which says much more after five runs than a smooth
    classifier could. Failures that no region explains close only their own neighbourhoods.
    """

    faces: Array
    curvatures: Array
    edges: Array
    failed: KDTree
    worked: KDTree

    @classmethod
    def among(cls, worked: Array, failed: Array, rng: np.random.Generator) -> Self:
        faces, curvatures = _shapes(failed, rng)
        shares = rng.uniform(0.02, 0.7, REGIONS)
        anywhere = np.sort(_depth(rng.random((100, failed.shape[1])), faces, curvatures), axis=0)
        edges = anywhere[((1 - shares) * len(anywhere)).astype(int), np.arange(REGIONS)]
        edges[: REGIONS // 5] = np.inf  # No region at all.

        samples = [points[rng.permutation(len(points))[:300]] for points in (worked, failed)]
        worked_in, failed_in = ((_depth(x, faces, curvatures) > edges).sum(0)[:, None] for x in samples)
        evidence = (
            worked_in * np.log(0.02)
            + (len(samples[0]) - worked_in) * np.log1p(-STRAY_RATES)
            + (len(samples[1]) - failed_in) * np.log(STRAY_RATES)
        )
        weights = np.exp(evidence - evidence.max()) @ STRAY_ODDS
        kept = rng.choice(REGIONS, KEPT, p=weights / weights.sum())
        return cls(faces[:, kept], curvatures[kept], edges[kept], KDTree(failed), KDTree(worked))

    def risk(self, x: Array) -> Array:
        """The probability that a run at each point fails."""
        return np.asarray(np.maximum((self._outside(x) < 0).mean(axis=1), self.from_failed(x) < 0))

    def from_regions(self, x: Array) -> Array:
        """About how far each point is from lying in more of the regions than is tolerated."""
        nth = int(TOLERATED_RISK * KEPT)
        return np.minimum(np.partition(self._outside(x), nth, axis=1)[:, nth], 1.0)

    def from_failed(self, x: Array) -> Array:
        """How far each point is from the neighbourhood of a failed run."""
        return np.asarray(self.failed.query(x)[0] - 0.5 * np.minimum(self.worked.query(x)[0], 0.3))

    def _outside(self, x: Array) -> Array:
        return self.edges - _depth(x, self.faces, self.curvatures)


def clearance(data: Dataset, seed: int) -> Callable[[Array], Array] | None:
    """A continuous margin of points in the unit box, below zero where runs are likely to fail.

    A cheap level's failures close a region, unless dearer runs worked there. Its stray ones close nothing.
    """
    parts: list[tuple[Callable[[Array], Array], Mask]] = []
    for level, failed in enumerate(data.failed[: len(data.levels)]):
        if len(failed) and (given := np.asarray(np.isfinite(failed).all(axis=0))).any():
            worked = data.space.to_unit(np.vstack([runs.x for runs in data.levels[level:]]))[:, given]
            worked = np.unique(np.nan_to_num(worked, nan=0.5), axis=0)
            found = Failures.among(worked, data.space.to_unit(failed)[:, given], np.random.default_rng(seed))
            parts += [(found.from_regions, given)] + [(found.from_failed, given)] * (
                level == len(data.levels) - 1
            )
    return (lambda x: np.min([margin(x[:, given]) for margin, given in parts], axis=0)) if parts else None


def _shapes(failed: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Two faces for each region, (2, regions, inputs), and its curvature: 1 for a ball, else 0."""
    inputs = failed.shape[1]
    involved = rng.choice([1, 2, inputs], (2, REGIONS, 1), p=[0.6, 0.25, 0.15])
    faces = rng.normal(size=(2, REGIONS, inputs)) * (rng.random((2, REGIONS, inputs)).argsort() < involved)
    faces /= np.linalg.norm(faces, axis=-1, keepdims=True)
    kind = rng.choice(3, REGIONS, p=[0.65, 0.2, 0.15])
    limit = kind == 0
    ball = kind == 2
    faces[1, limit] = faces[0, limit]
    centres = failed[rng.integers(len(failed), size=ball.sum())] + rng.normal(0, 0.15, (ball.sum(), inputs))
    faces[:, ball] = 2 * (centres - 0.5)
    return faces, ball.astype(float)


def _depth(x: Array, faces: Array, curvatures: Array) -> Array:
    """(points, regions): larger towards the inside of each region."""
    x = x - 0.5
    return np.asarray(np.minimum(x @ faces[0].T, x @ faces[1].T) - np.outer((x**2).sum(axis=1), curvatures))
