"""The ways in which a table says that a run failed."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lofty.arrays import Array, Mask
from lofty.data.roles import VERDICTS
from lofty.data.table import Table
from lofty.names import folded

_FAILED = re.compile(
    r"(fail|diverg|(un|no[nt]).?converg|did.?not|crash|error|timed?[ _-]?out|cancel|abort|killed|invalid).*"
)
_NO = re.compile(r"false|falsch|faux|no|n|f|0")
_NO_RUN = re.compile(r"(reject|pending|queued|running|planned).*")
_NINES = [10**digits - 1 for digits in range(3, 10)]
_HUGE = 1e19
_GAP = 1e6
"""A huge value that is over this many times the next smaller one is not of their kind."""


def failure_reasons(table: Table, used: Sequence[str] = ()) -> dict[int, str]:
    """The rows that a column such as `status` disowns, whatever numbers they hold, and why.

    `used` are the inputs and outputs. One of them may have such a name, and then says nothing of failure.
    """
    reasons = {}
    for name in (name for name in VERDICTS if name not in map(folded, used)):
        patterns = (_FAILED, _NO_RUN if name == "status" else _NO)
        for row, word in _words(table, name).items():
            if any(pattern.fullmatch(folded(word)) for pattern in patterns):
                reasons[row] = f"{name} is {'false' if word == '0' else word[:80]}"
    return reasons


def unfinished(table: Table) -> list[int]:
    """The rows that are still to be run, or were withdrawn: neither results nor failures."""
    return [row for row, word in _words(table, "status").items() if _NO_RUN.fullmatch(folded(word))]


def finished(table: Table, outputs: Sequence[str]) -> tuple[Table, list[str]]:
    """Without the rows that are still to be run or were withdrawn, and a note on them."""
    left_out = unfinished(table)
    if table.names[:3] == ("run", "level", "status") and {"seconds", "reason"} <= set(table.names):
        # A study's runs.csv gives no outputs for a pending or failed run, so any there were typed in.
        last_output = table.names[table.names.index("seconds") - 1]
        empty = table.only(outputs or [last_output]).missing().all(axis=1)
        left_out = np.flatnonzero(empty | (np.array(table.words(2)) == "rejected")).tolist()
        stale = {
            row: word for row, word in table.text.get(2, {}).items() if word not in ("pending", "failed")
        }
        table = replace(table, text={**table.text, 2: stale})
    if not left_out:
        return table, []
    note = f"{table.source}: {len(left_out)} of {len(table)} rows are unfinished or rejected, and skipped."
    return table.rows(np.delete(np.arange(len(table)), left_out)), [note]


def _words(table: Table, name: str) -> dict[int, str]:
    column = table.match([name])[0]
    if column is None or np.nansum(table.values[:, column] % 1):  # A success rate is a result.
        return {}
    return dict(enumerate(table.words(column)))


def failure_marks(y: Array, known: Array | None = None) -> Mask:
    """Which values (rows, outputs) stand for a failure, such as -999 or 1e20 far beyond the real ones.

    `known` are further rows of the same outputs, which help to show what is real.
    """
    if known is not None:
        return failure_marks(np.vstack([y, known]))[: len(y)]
    size = abs(y)
    suspect = _beyond_gap(size) | np.isin(np.floor(size), _NINES)
    if not suspect.any():
        return suspect
    real = np.where(suspect, np.nan, y)
    largest = np.fmax.reduce(abs(real))
    lowest = np.fmin.reduce(real)
    with np.errstate(all="ignore"):
        typed = np.where(
            size < _HUGE, np.isin((size % 1).round(4), (0, 0.9, 0.99, 0.999)), np.log10(size) % 1 == 0
        )
    # A row that is told alone has no real values beside it, and must be judged as it would be among them.
    evident = typed & np.where(
        y < 0, ~(lowest < y / 10), (typed & suspect | np.isnan(y)).all(axis=0) & (size > 1000)
    )
    # A result is hardly ever exactly 9999, so that must lie close to the others to be believed.
    reach = np.where(typed & ((y < 0) | (size > 1000)), 5, 50) * largest
    return np.asarray(suspect & (evident | (size > reach)))


def _beyond_gap(size: Array) -> Mask:
    """The huge values, except those that the smaller ones of their column lead up to, as with a density."""
    if not (huge := size >= _HUGE).any():
        return huge
    rising = np.sort(size, axis=0)
    below = np.vstack([np.zeros((1, size.shape[1])), rising[:-1]])
    leaps = (rising >= _HUGE) & (rising / _GAP > below)
    # Huge values that differ, with none that is smaller, are the quantity's own size.
    leaps[0] &= ~((rising > rising[0]) & (rising / _GAP <= rising[0])).any(axis=0)
    return np.asarray(size >= np.where(leaps, rising, np.inf).min(axis=0))
