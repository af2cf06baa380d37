"""Tecplot's point format, in which NASA publishes its validation data."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from lofty.data.formats.body import Body
from lofty.data.formats.grid import Layout, Row
from lofty.errors import DataError

_VARIABLES = re.compile(r"\s*variables\s*=(.*)", re.IGNORECASE)
_ZONE = re.compile(r"\s*zone\b", re.IGNORECASE)
_TITLE = re.compile(r'\bt\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_NAME = re.compile(r'"([^"]*)"|([^\s,"\\]+)')


def recognises(head: Sequence[str]) -> bool:
    return any(map(_VARIABLES.match, head))


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """All zones as one table, with their titles in a column if there are several."""
    names: list[str] = []
    rows: list[Row] = []
    zones = [""]
    zone_of: dict[int, str] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        if re.search(r"(?i)\b(datapacking|f)\s*=\s*(fe)?block", line):
            raise DataError(
                f"{source}: line {number} starts a zone in block order. Export it in point order."
            )
        if variables := _VARIABLES.match(line):
            if names and names != _names(variables[1]):
                raise DataError(f"{source}: line {number} names other variables. Keep one table in a file.")
            names = _names(variables[1])
        elif line.startswith('"') and not rows:
            names += _names(line)
        elif _ZONE.match(line) or "=" in line:
            zones += [f"zone {len(zones)}"] * bool(_ZONE.match(line))
            if title := _TITLE.search(line):
                zones[-1] = title[1] or title[2] or zones[-1]
        else:
            rows.append(Row(number, re.split(r"[\s,]+", line.strip(", "))))
            zone_of[number] = zones[-1]
    if not names:
        raise DataError(f"{source} names no variables.")
    frame = Body(Layout(source, names, 1, len(names), aligned=True)).frame(rows)
    if len(set(zone_of.values())) > 1:
        frame["zone"] = frame.index.map(zone_of)
    yield frame


def _names(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _NAME.findall(text)]
