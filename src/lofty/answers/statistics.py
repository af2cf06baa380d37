"""Means, spreads, quantiles and probabilities of weighted samples. Each is continuous in the samples."""

from collections.abc import Sequence

import numpy as np

from lofty.arrays import Array
from lofty.space.expression import Expression, Statistic


def evaluated(expression: Expression, table: Array) -> Array:
    """For a table of any shape, (..., columns)."""
    return expression(table.reshape(-1, table.shape[-1])).reshape(table.shape[:-1])


def statistics_of(statistics: Sequence[Statistic], table: Array, weights: Array) -> Array:
    """(..., statistics), from a table (samples, ..., columns). Samples that have no value are left out."""
    found = np.empty((*table.shape[1:-1], len(statistics)))
    for at, statistic in enumerate(statistics):
        found[..., at] = _reduced(statistic, np.moveaxis(evaluated(statistic.of, table), 0, -1), weights)
    return found


def corrected(statistics: Sequence[Statistic], table: Array, errors: Array) -> Array:
    """A table whose last columns are the statistics, less their sampling `errors`, and each in its range."""
    table = table.copy()
    for at, statistic in enumerate(statistics, -len(statistics)):
        table[..., at] = (table[..., at] - np.nan_to_num(errors[..., at])).clip(*statistic.range)
    return table


@np.errstate(all="ignore")
def _reduced(statistic: Statistic, values: Array, weights: Array) -> Array:
    """Along the last axis."""
    known = np.isfinite(values)
    weights = known * weights
    weights /= weights.sum(axis=-1, keepdims=True)
    if statistic.kind in ("mean", "std"):
        values = np.where(known, values, 0.0)
        mean: Array = (weights * values).sum(axis=-1)
        return (
            mean if statistic.kind == "mean" else np.sqrt((weights * (values - mean[..., None]) ** 2).sum(-1))
        )
    order = np.where(known, values, np.inf).argsort(axis=-1)
    rows = (np.take_along_axis(part, order, -1).reshape(-1, order.shape[-1]) for part in (values, weights))
    found = [
        _ordered(statistic, own[weight > 0], weight[weight > 0]) for own, weight in zip(*rows, strict=True)
    ]
    return np.reshape(found, values.shape[:-1])


def _ordered(statistic: Statistic, rising: Array, weights: Array) -> float:
    if not len(rising):
        return np.nan
    below = weights.cumsum() - weights / 2
    if statistic.kind == "quantile":
        return float(np.interp(statistic.share, below, rising))
    # From above, so that values of exactly 0 count as holding.
    if rising[0] >= 0:
        return 1.0
    return float(np.interp(0.0, -rising[::-1], 1 - below[::-1], left=0.0))
