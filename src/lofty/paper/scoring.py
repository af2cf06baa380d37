"""Test errors, and the two baselines that any multi-fidelity model should beat."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from lofty.arrays import Array

ALONE = "cheap solver alone"
RESCALED = "cheap solver rescaled"
POOLED = "pooled"


def scores(true: Array, predicted: Array) -> dict[str, float]:
    """R² (Eq. 24), RMSE (Eq. 25), mean relative error, and `error`: RMSE over the standard deviation.

    Values with no prediction, as where the cheap solver failed, are left out.
    """
    known = np.isfinite(true) & np.isfinite(predicted)
    true = true[known]
    misses = predicted[known] - true
    rmse = float(np.sqrt(np.mean(misses**2)))
    error = rmse / float(true.std())
    relative = abs(misses[true != 0] / true[true != 0])
    return {"r2": 1 - error**2, "rmse": rmse, "mre": float(relative.mean()), "error": error}


def score_table(outputs: Sequence[str], true: Array, predictions: Mapping[str, Array]) -> pd.DataFrame:
    """A row of `scores` for each method and output. Several outputs are also scored pooled, as one."""
    parts: dict[str, int | slice] = {name: column for column, name in enumerate(outputs)}
    if len(outputs) > 1:
        parts[POOLED] = slice(None)
    return pd.DataFrame(
        {"method": method, "output": name, **scores(true[:, part], predicted[:, part])}
        for method, predicted in predictions.items()
        for name, part in parts.items()
    )


def baselines(cheap_at_runs: Array, expensive_at_runs: Array, cheap: Array) -> dict[str, Array]:
    """The cheap solver's values, as they are and through a straight line fitted to the expensive runs."""
    rescaled = np.empty_like(cheap)
    for column, (x, y) in enumerate(zip(cheap_at_runs.T, expensive_at_runs.T, strict=True)):
        known = np.isfinite(x + y)
        rescaled[:, column] = np.polynomial.Polynomial.fit(x[known], y[known], 1)(cheap[:, column])
    return {ALONE: cheap, RESCALED: rescaled}
