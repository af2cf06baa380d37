"""Where runs are likely to fail."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from lofty.data.arrays import Array

REGIONS = 3000
KEPT = 100
STRAY_RATES = np.array([0.01, 0.1, 0.3])
"""How often a solver might fail for no reason of place..."""
STRAY_ODDS = np.array([0.7, 0.2, 0.1])
"""...and how likely each rate is beforehand."""


def failure_risk(worked: Array, failed: Array, rng: np.random.Generator) -> Callable[[Array], Array]:
    """The probability that a point of the unit box lies in a region where runs fail.

    Solvers mostly fail beyond a limit (stall), in a corner or in a pocket. Many such regions are drawn
    and weighed by how well they explain the runs, which says much more after five runs than a smooth
    classifier could. Failures that no region explains close only their own neighbourhoods.
    """
    faces, curvatures = _shapes(failed, rng)
    shares = rng.uniform(0.02, 0.7, REGIONS)
    anywhere = np.sort(_depth(rng.random((100, failed.shape[1])), faces, curvatures), axis=0)
    edges = anywhere[((1 - shares) * len(anywhere)).astype(int), np.arange(REGIONS)]
    edges[: REGIONS // 5] = np.inf  # No region at all.

    samples = [points[rng.permutation(len(points))[:300]] for points in (worked, failed)]
    worked_in, failed_in = ((_depth(points, faces, curvatures) > edges).sum(0)[:, None] for points in samples)
    evidence = (
        worked_in * np.log(0.02)
        + (len(samples[0]) - worked_in) * np.log1p(-STRAY_RATES)
        + (len(samples[1]) - failed_in) * np.log(STRAY_RATES)
    )
    weights = np.exp(evidence - evidence.max()) @ STRAY_ODDS
    kept = rng.choice(REGIONS, KEPT, p=weights / weights.sum())
    trees = KDTree(failed), KDTree(worked)

    def risk(x: Array) -> Array:
        inside = (_depth(x, faces[:, kept], curvatures[kept]) > edges[kept]).mean(axis=1)
        to_failed, to_worked = (tree.query(x)[0] for tree in trees)
        return np.asarray(np.maximum(inside, to_failed < 0.5 * np.minimum(to_worked, 0.3)))

    return risk


def _shapes(failed: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Two faces for each region, (2, regions, inputs), and its curvature: 1 for a ball, else 0."""
    inputs = failed.shape[1]
    involved = rng.choice([1, 2, inputs], (2, REGIONS, 1), p=[0.6, 0.25, 0.15])
    faces = rng.normal(size=(2, REGIONS, inputs)) * (rng.random((2, REGIONS, inputs)).argsort() < involved)
    faces /= np.linalg.norm(faces, axis=-1, keepdims=True)
    kind = rng.choice(3, REGIONS, p=[0.65, 0.2, 0.15])
    limit, ball = kind == 0, kind == 2
    faces[1, limit] = faces[0, limit]
    centres = failed[rng.integers(len(failed), size=ball.sum())] + rng.normal(0, 0.15, (ball.sum(), inputs))
    faces[:, ball] = 2 * (centres - 0.5)
    return faces, ball.astype(float)


def _depth(x: Array, faces: Array, curvatures: Array) -> Array:
    """(points, regions): larger towards the inside of each region."""
    x = x - 0.5
    return np.asarray(np.minimum(x @ faces[0].T, x @ faces[1].T) - np.outer((x**2).sum(axis=1), curvatures))
