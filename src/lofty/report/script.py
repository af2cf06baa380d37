"""The standard form as data, which `templates/form.js` runs in the page."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.export.form import Form, Step

_LARGE = 2_000
_MOST_TRIED = 40


def packed(form: Form, lengths: dict[int, int] | None = None) -> dict[str, Any]:
    """Each step as [operation, size, arguments, its table's shape, bytes to a real, whole numbers, reals].

    `lengths` gives, by step, how many of the 8 bytes of each real number to keep.
    """
    steps = [
        [
            step.operation,
            step.size,
            step.arguments,
            step.table.shape,
            *_table(step, (lengths or {}).get(at, 8)),
        ]
        for at, step in enumerate(form.steps)
    ]
    return {"steps": steps, "results": form.results}


def enough_bytes(form: Form, x: Array, allowed: list[Array]) -> dict[int, int]:
    """For the largest tables, the fewest bytes to a number that move no result at `x` by over `allowed`."""
    large = [
        at for at, step in enumerate(form.steps) if step.operation == "product" and step.table.size > _LARGE
    ]
    exact = np.hstack(form(x))

    def is_enough(at: int, length: int) -> bool:
        steps = list(form.steps)
        steps[at] = replace(steps[at], table=_rounded(steps[at].table, length))
        return bool(
            (abs(np.hstack(replace(form, steps=tuple(steps))(x)) - exact) <= np.hstack(allowed)).all()
        )

    largest = sorted(large, key=lambda at: -form.steps[at].table.size)[:_MOST_TRIED]
    return {at: next((length for length in range(4, 8) if is_enough(at, length)), 8) for at in largest}


def _rounded(values: Array, length: int) -> Array:
    """The nearest doubles whose last bytes, after the first `length`, are 0."""
    unit = np.uint64(256 ** (8 - length))
    return ((np.ascontiguousarray(values).view(np.uint64) + unit // 2) // unit * unit).view(float)


def _table(step: Step, length: int) -> tuple[int, str, str]:
    whole, real = (step.table, np.empty(0)) if step.operation == "take" else (np.empty(0), step.table)
    if step.operation == "product":
        # The largest matrices are triangular, so each column is kept from its first entry to its last.
        columns, rows = np.concatenate(step.table.mT), np.arange(step.table.shape[1])
        first, after = (columns != 0).argmax(axis=1), len(rows) - (columns[:, ::-1] != 0).argmax(axis=1)
        spanned = (first[:, None] <= rows) & (rows < after[:, None])
        saves = (~spanned).sum() > 2 * len(columns)
        whole, real = (np.column_stack([first, after]), columns[spanned]) if saves else (whole, columns)
    kept = _rounded(real, length).astype("<f8").view(np.uint8).reshape(-1, 8)[:, 8 - length :]
    return length, _text(whole.astype("<i4").tobytes()), _text(kept.tobytes())


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
