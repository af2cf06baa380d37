"""Values along a line: Fluent's XY plots, and the boundary layer that XFOIL's DUMP writes."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from lofty.errors import DataError
from lofty.io.formats.body import Body
from lofty.io.formats.cells import spaced
from lofty.io.formats.layout import Layout, Row

_LABELS = re.compile(r'\s*\(labels\s+"([^"]*)"\s+"([^"]*)"')
_CURVE = re.compile(r'\s*\(\(xy/key/label\s+"([^"]*)"')
_DUMP_HEADER = re.compile(r"\s*#\s*s\s+x\s+y\s+Ue/Vinf\s+Dstar\s+Theta\s+Cf\s+H\b")
_WAKE_COLUMNS = 8


def recognises(head: Sequence[str]) -> bool:
    return any(_LABELS.match(line) or _CURVE.match(line) or _DUMP_HEADER.match(line) for line in head)


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    lines = list(lines)
    yield _dump(lines, source) if any(map(_DUMP_HEADER.match, lines)) else _xy_plot(lines, source)


def _xy_plot(lines: Sequence[str], source: str) -> pd.DataFrame:
    """Its curves as one table, with their names in a column `zone` if there are several."""
    labels = {found.groups() for found in map(_LABELS.match, lines) if found}
    if len(labels) != 1:
        raise DataError(
            f'{source} needs one line such as (labels "Position" "Pressure") to name its columns.'
        )
    rows: list[Row] = []
    zones: list[str] = []
    zone = None
    for number, line in enumerate(lines, 1):
        if curve := _CURVE.match(line):
            zone = curve[1]
        elif line.lstrip().startswith(")"):
            zone = None
        elif zone is not None and line.strip():
            rows.append(Row(number, line.split()))
            zones.append(zone)
    if zone is not None:
        raise DataError(f"{source} ends within the curve {zone!r}. Is it cut short?")
    frame = Body(Layout(source, list(labels.pop()), 1, 2, aligned=True)).frame(rows)
    if len(set(zones)) > 1:
        frame["zone"] = frame.index.map({row.line: zone for row, zone in zip(rows, zones, strict=True)})
    return frame


def _dump(lines: Sequence[str], source: str) -> pd.DataFrame:
    """XFOIL fills the columns from the left: not all those that it names, and only eight in the wake."""
    at = next(at for at, line in enumerate(lines) if _DUMP_HEADER.match(line))
    cells = {
        number: spaced(line).split()
        for number, line in enumerate(lines[at + 1 :], at + 2)
        if line.strip() and not line.lstrip().startswith("#")
    }
    names = lines[at].replace("#", " ").split()[: max(map(len, cells.values()), default=None)]
    rows = (
        Row(number, row + ["nan"] * (len(names) - len(row)) if len(row) == _WAKE_COLUMNS else row)
        for number, row in cells.items()
    )
    return Body(Layout(source, names, 1, len(names), aligned=True)).frame(rows)
