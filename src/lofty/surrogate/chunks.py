"""Many points, a few at a time; and their answers in the form that they came in."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.gp.threads import one_thread

CHUNK = 512
"""Points are predicted this many at a time: the work stays in cache, and memory does not grow."""


def in_chunks(function: Callable[[Array], Array], x: Array, size: int = CHUNK) -> Array:
    if len(x) <= size:
        return function(x)
    with one_thread():
        return np.concatenate([function(x[start : start + size]) for start in range(0, len(x), size)])


def labelled(X: Any, y: Array, names: Sequence[str]) -> Any:
    pandas = sys.modules.get("pandas")  # Whoever passes a DataFrame has imported it.
    if pandas and isinstance(X, pandas.DataFrame):
        return pandas.DataFrame(y, index=X.index, columns=list(names))
    return y
