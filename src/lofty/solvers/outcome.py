"""How a run ended, and the checks that stand between a solver's answer and a data point."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lofty.errors import RunFailed

Row = dict[str, float]

LARGEST = 1e30
"""Diverged solvers, and those that mark a failure with a huge number, give more than this."""


@dataclass(frozen=True)
class Outcome:
    """All the numbers that a run gave, or the reason why it gave none."""

    rows: list[Row] = field(default_factory=list)
    reason: str = ""
    seconds: float | None = None


def checked_rows(result: Any, outputs: Sequence[str], swept: Sequence[str] = ()) -> list[Row]:
    """A solver's answer as rows of numbers. A sweep keeps its good rows; with none, the run has failed."""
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
    good, faults = [], []
    for row in rows:
        try:
            good.append(_numbers(row, [*swept, *outputs]))
        except RunFailed as fault:
            faults.append(fault)
    if not good:
        raise faults[0] if faults else RunFailed("the solver gave no rows")
    return good


def _numbers(row: Mapping[Any, Any], needed: Sequence[str]) -> Row:
    """Every usable number of a row: those that are not needed yet may be made outputs later."""
    numbers = {str(key): _number(value) for key, value in row.items()}
    spelled = {key.casefold(): key for key in numbers}
    for name in needed:
        key = name if name in numbers else spelled.get(name.casefold())
        if key is None:
            raise RunFailed(f"the results have no {name}, only: {', '.join(numbers) or 'nothing':.300}")
        if not abs(numbers[key]) < LARGEST:
            raise RunFailed(f"{name} is {row[key]!s:.40}")
        numbers[name] = numbers[key]
    return {key: value for key, value in numbers.items() if abs(value) < LARGEST}


def _number(value: Any) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
