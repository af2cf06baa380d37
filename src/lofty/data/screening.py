"""The report's test rows, without those that failed."""

from collections.abc import Iterator

import numpy as np

from lofty.data import failures
from lofty.data.arrays import Array, Indices
from lofty.data.table import Table


def screened(table: Table, notes: list[str]) -> Table:
    return table.rows(np.delete(np.arange(len(table)), list(failures.failure_reasons(table))))


def failure_marks(y: Array) -> Iterator[tuple[int, Indices]]:
    return ((output, np.flatnonzero(marks)) for output, marks in enumerate(failures.failure_marks(y).T))
