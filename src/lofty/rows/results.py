"""A solver's answer, judged by the same rules as the rows of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lofty.data.companions import companion_columns
from lofty.data.failures import failure_marks, failure_reasons
from lofty.data.table import Table
from lofty.errors import DataError, RunFailed
from lofty.fields.packing import ReadField, field_cells
from lofty.names import listed, match
from lofty.space.bounds import as_number

LARGEST = 1e30
"""Only a solver that has diverged gives more than this."""


class Marked(RunFailed):
    """A run's `rows` are whole, but each has a value that looks like a mark of failure."""

    def __init__(self, reason: str, rows: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(reason)
        self.rows = rows


def result_rows(
    result: Any,
    outputs: Sequence[str],
    swept: Sequence[str] = (),
    optional: Sequence[str] = (),
    read: ReadField | None = None,
) -> list[dict[str, Any]]:
    """A solver's answer as rows of numbers and packed fields, which may lack the `optional` outputs.

    A sweep keeps its good rows; with none, the run has failed.
    """
    if hasattr(result, "to_dict"):
        result = result.to_dict("records") if hasattr(result, "columns") else result.to_dict()
    rows = [result] if isinstance(result, Mapping) else result
    if not isinstance(rows, Sequence) or not all(isinstance(row, Mapping) for row in rows):
        wanted = "a list of dicts" if swept else "a dict"
        raise RunFailed(f"the solver returned {result!r:.60}, not {wanted} of {', '.join(outputs)}")
    if len(rows) > 1 and not swept:
        raise RunFailed(
            f"the solver gave {len(rows)} rows for one point: name the inputs it varies in `sweep`"
        )
    good: list[dict[str, Any]] = []
    faults = []
    for row in rows:
        try:
            cells = {str(key): value for key, value in row.items()}
            fields = field_cells(cells, outputs, read)
            needed = [name for name in outputs if name not in fields and name not in optional]
            good.append(_numbers(cells, [*swept, *needed]) | fields)
        except (RunFailed, DataError) as fault:
            faults.append(str(fault))
    numbers = [[as_number(row.get(name)) for name in outputs] for row in good]
    marks = failure_marks(np.array(numbers).reshape(-1, len(outputs)))
    faults += [f"{outputs[at]} is {good[row][outputs[at]]:g}" for row, at in np.argwhere(marks)]
    if not good:
        raise RunFailed(faults[0] if faults else "the solver gave no rows")
    if marks.any(axis=1).all():
        raise Marked(faults[0], good)
    return [row for row, marked in zip(good, marks, strict=True) if not marked.any()]


def failure_reason(row: Mapping[str, Any], used: Sequence[str]) -> str | None:
    """Why a row disowns its results, if it does, as with `converged = false`."""
    words = {at: {0: value} for at, value in enumerate(row.values()) if isinstance(value, str)}
    numbers = np.array([[as_number(value) for value in row.values()]])
    return failure_reasons(Table("the results", tuple(row), numbers, words), used).get(0)


def _numbers(row: Mapping[str, Any], needed: Sequence[str]) -> dict[str, float]:
    """Every usable number of a row: those that are not needed yet may be made outputs later."""
    keys = list(row)
    numbers = {key: as_number(value) for key, value in row.items()}
    if reason := failure_reason(row, needed):
        raise RunFailed(reason)
    found = match(needed, keys, "the results")
    for name, at in zip(needed, found, strict=True):
        if at is None:
            raise RunFailed(f"the results have no {name}, only: {listed(keys) or 'nothing':.300}")
        if not abs(numbers[keys[at]]) < LARGEST:
            raise RunFailed(f"{name} is {row[keys[at]]!s:.40}")
        numbers[name] = numbers[keys[at]]
    for at, (owner, by) in companion_columns(keys).items():
        if by is None and owner in found and at not in found and numbers[keys[at]] < 0:
            raise RunFailed(f"{keys[at]} is {row[keys[at]]}, but a scatter cannot be negative")
    return {key: value for key, value in numbers.items() if abs(value) < LARGEST}
