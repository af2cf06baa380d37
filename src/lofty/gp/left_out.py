"""Leave-one-run-out predictions of a Gaussian process, in closed form."""

import numpy as np

from lofty.arrays import Array, Indices


def leave_out(whitener: Array, weights: Array, run: Indices | None = None) -> tuple[Array, Array]:
    """For each row: its error and variance without its run. By default each row is a run.

    Leading axes of `whitener` (..., rows, rows) and `weights` (..., rows) are separate processes.
    """
    variances = 1 / (whitener**2).sum(-2)
    errors = weights * variances
    if run is None:
        return errors, variances
    for sweep in np.flatnonzero(np.bincount(run) > 1):
        rows = np.flatnonzero(run == sweep)
        # Through QR, since the precision of a dense sweep is too ill-conditioned to form.
        root = np.linalg.inv(np.linalg.qr(whitener[..., rows], mode="r"))
        whitened = np.vecdot(root.mT, weights[..., None, rows])
        errors[..., rows], variances[..., rows] = np.vecdot(root, whitened[..., None, :]), (root**2).sum(-1)
    return errors, variances
