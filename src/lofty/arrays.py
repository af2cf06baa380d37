"""Names for the kinds of array that are passed around, and the rows of one that are distinct."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def distinct(rows: Array | Indices) -> Indices:
    """In order, the rows that repeat none before them."""
    return np.sort(np.unique(rows, axis=0, return_index=True)[1])
