"""Conditioning on many rows through a few of them: FITC (Snelson and Ghahramani, 2006)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from lofty.arrays import Array


class Block(NamedTuple):
    """Some of the rows."""

    cross: Array
    """(rows, centres): the prior covariance."""
    variance: Array
    noise: Array
    residual: Array
    """From the prior mean."""


def condition_sparsely(gram: Array, blocks: Iterable[Block]) -> tuple[Array, Array]:
    """The weights and the whitener, which are used as those of an exact process on the centres are."""
    jitter = np.diag(1e-12 * (gram.diagonal() + gram.diagonal().max()))
    root = lapack.dtrtri(np.linalg.cholesky(gram + jitter), lower=1)[0]
    precision = np.eye(len(gram))
    projection = np.zeros(len(gram))
    for block in blocks:
        features = block.cross @ root.T
        spread = np.sqrt(block.noise + np.maximum(block.variance - np.vecdot(features, features), 0.0))
        features /= spread[:, None]
        precision += features.T @ features
        projection += (block.residual / spread) @ features
    strengths, axes = np.linalg.eigh(precision)
    strengths = np.maximum(strengths, 1.0)
    rotated = axes.T @ root
    return (projection @ axes / strengths) @ rotated, np.sqrt(1 - 1 / strengths)[:, None] * rotated
