"""The standard form as data, which `templates/form.js` runs in the page."""

import base64
import json
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lofty.arrays import Array, Indices
from lofty.export.form import Form, Step
from lofty.export.model import scattered
from lofty.space.space import Space

_LENGTHS = range(4, 8)
"""How many of a number's 8 bytes may be enough."""
_MOST_TRIED = 12
_LARGE = 10_000
"""A smaller table keeps all its digits, and so do all but the `_MOST_TRIED` largest."""
_SHARE_OF_WIDTH = 1e-4
_SHARE_OF_SPREAD = 1e-6
"""What rounding may move a result by: as a share of its interval's width, and of its spread over the box."""


def probes(space: Space, runs: Array) -> Array:
    """Points over the box, and some of the runs, at which an interval is narrowest."""
    return np.vstack([scattered(space, 16), runs[:: len(runs) // 8 + 1]])


def packed(form: Form, x: Array, most_bytes: int) -> dict[str, Any] | None:
    """The form with as few digits as keep its results at the points `x`, or None if that is too large.

    Its results are some values, and then perhaps the two ends of their intervals, and others. Each step is
    [operation, size, arguments, table], where the last is a position among the distinct tables.
    """
    keys = [(step.operation, step.table.shape, step.table.tobytes()) for step in form.steps]
    distinct = dict(zip(keys, form.steps, strict=True))
    numbers = {key: np.count_nonzero(step.table) for key, step in distinct.items() if _is_large(step)}
    if sum(numbers.values()) * _LENGTHS[0] * 4 / 3 > most_bytes:
        return None
    exact = form(x)
    lengths = {
        key: _enough_bytes(form, [at for at, each in enumerate(keys) if each == key], x, exact)
        for key in sorted(numbers, key=numbers.__getitem__)[-_MOST_TRIED:]
    }
    places = {key: at for at, key in enumerate(distinct)}
    data = {
        "steps": [
            [s.operation, s.size, s.arguments, places[key]] for s, key in zip(form.steps, keys, strict=True)
        ],
        "tables": [_table(step, lengths.get(key, 8)) for key, step in distinct.items()],
        "results": form.results,
    }
    return data if len(json.dumps(data)) <= most_bytes else None


def _is_large(step: Step) -> bool:
    return step.operation == "product" and step.table.size > _LARGE


def _enough_bytes(form: Form, places: list[int], x: Array, exact: list[Array]) -> int:
    """For the table that the steps at these `places` share."""
    allowed = [_SHARE_OF_SPREAD * y.std(axis=0) for y in exact]
    if len(exact) > 2:
        allowed[:3] = [_SHARE_OF_WIDTH * (exact[2] - exact[1])] * 3
    steps = list(form.steps)
    for length in _LENGTHS:
        for at in places:
            steps[at] = replace(steps[at], table=_rounded(form.steps[at].table, length))
        results = zip(replace(form, steps=tuple(steps))(x), exact, allowed, strict=True)
        if all((abs(rounded - y) <= room + 1e-12 * abs(y).max()).all() for rounded, y, room in results):
            return length
    return 8


def _rounded(values: Array, length: int) -> Array:
    """The nearest doubles whose last bytes, after the first `length`, are 0."""
    unit = np.uint64(256 ** (8 - length))
    return ((np.ascontiguousarray(values).view(np.uint64) + unit // 2) // unit * unit).view(float)


def _table(step: Step, length: int) -> list[Any]:
    """[shape, whole numbers, bytes to a real, reals]."""
    whole: NDArray[Any] = np.empty(0, dtype=int)
    real = np.empty(0)
    if step.operation == "take":
        whole = step.table
    elif step.operation == "product":
        # The largest matrices are triangular, so each column is kept from its first entry to its last.
        columns = np.concatenate(step.table.mT)
        rows = np.arange(columns.shape[1])
        first = (columns != 0).argmax(axis=1)
        after = len(rows) - (columns[:, ::-1] != 0).argmax(axis=1)
        whole = np.r_[first, after]
        real = columns[(first[:, None] <= rows) & (rows < after[:, None])]
    else:
        real = step.table
    kept = _rounded(real, length).astype("<f8").view(np.uint8).reshape(-1, 8)[:, 8 - length :]
    return [step.table.shape, _runs(whole), length, base64.b64encode(kept.tobytes()).decode()]


def _runs(whole: Indices) -> list[int]:
    """Each difference between neighbours, and how often it comes in a row. Positions mostly rise evenly."""
    differences = np.diff(whole, prepend=0)
    starts = np.flatnonzero(np.diff(differences, prepend=differences[:1] + 1))
    return list(np.column_stack([differences[starts], np.diff(starts, append=len(whole))]).ravel().tolist())
