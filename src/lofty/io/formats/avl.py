"""AVL's total forces and stability derivatives: one run, written as `name = value`."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from lofty.errors import DataError
from lofty.io.formats.cells import readings

_TITLE = "Vortex Lattice Output -- Total Forces"
_TEXT = re.compile(r"\s*(#|Configuration:|Run case:)")
"""Comments and titles, in which the user may have written anything."""
_VALUE = re.compile(r"([A-Za-z][\w'/]*) *= *(\S+)")


def recognises(head: Sequence[str]) -> bool:
    return any(_TITLE in line for line in head)


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """A row for each run case in the file, since AVL can append to one."""
    runs: dict[int, dict[str, float]] = {}
    run: dict[str, float] = {}
    for number, line in enumerate(lines, 1):
        if _TITLE in line:
            run = runs[number] = {}
        elif not _TEXT.match(line):
            for name, value in _VALUE.findall(line):
                # The last line, Clb Cnr / Clr Cnb = ..., must not replace Cnb.
                run.setdefault(name, min(readings(value).values(), key=abs, default=float("nan")))
    if not all(runs.values()):
        raise DataError(f"{source} starts like AVL's total forces, but holds none. Write it again.")
    yield pd.DataFrame(list(runs.values()), index=list(runs))
