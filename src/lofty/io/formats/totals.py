"""Rows that sum up a table, and how to tell them from runs at a choice called `mean` or `total`."""

import re
from collections.abc import Sequence

import numpy as np

from lofty.arrays import Array
from lofty.io.formats.cells import readings

SUMMARY = re.compile(
    r"(grand )?((?P<sum>totals?|sum)|(?P<mean>mean|average|avg)|(?P<median>median)|std\.? ?(dev)?|stdev):?",
    re.IGNORECASE,
)


def sums_up(word: re.Match[str], cells: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Whether most of a row's numbers are what its word says of the rows above. Constants tell nothing."""
    agreements = []
    for cell, *column in zip(cells, *above, strict=False):
        values = np.array([_value(one) for one in column if readings(one)])
        if readings(cell) and len(set(values)) > 1:
            decimals = len(re.sub(r"^[^.,]*[.,]?", "", cell))
            tolerance = max(0.5 * 10.0**-decimals, 0.01 * abs(_value(cell)))
            agreements.append(any(abs(one - _value(cell)) <= tolerance for one in _statistics(word, values)))
    return 2 * sum(agreements) > len(agreements)


def _statistics(word: re.Match[str], values: Array) -> list[float]:
    if word["sum"]:
        return [values.sum()]
    if word["mean"]:
        return [values.mean()]
    return [float(np.median(values))] if word["median"] else [values.std(), values.std(ddof=1)]


def _value(cell: str) -> float:
    return min(readings(cell).values(), key=abs)
