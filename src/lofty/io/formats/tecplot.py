"""Tecplot's point format, in which NASA publishes its validation data."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from lofty.errors import DataError
from lofty.io.formats.body import Body
from lofty.io.formats.layout import Layout, Row

_VARIABLES = re.compile(r"\s*variables\s*=(.*)", re.IGNORECASE)
_ZONE = re.compile(r"\s*zone\b", re.IGNORECASE)
_TITLE = re.compile(r'\bt\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_NAME = re.compile(r'"([^"]*)"|([^\s,"\\]+)')


def recognises(head: Sequence[str]) -> bool:
    return any(map(_VARIABLES.match, head))


@dataclass
class _Zone:
    title: str
    header: str = ""
    lines: list[Row] = field(default_factory=list)

    def count(self, keys: str) -> int | None:
        found = re.search(rf"(?i)\b(?:{keys})\s*=\s*(\d{{1,9}})", _TITLE.sub("", self.header))
        return int(found[1]) if found else None

    def rows(self, width: int, source: str) -> list[Row]:
        """A row for each point. Its values may run over several lines, and elements may follow the last."""
        nodes = self.count("n|nodes")
        wrapped = bool(self.lines) and len(self.lines[0].cells) < width
        rows: list[Row] = []
        for line in self.lines:
            if wrapped and rows and len(rows[-1].cells) < width:
                rows[-1] = Row(rows[-1].line, rows[-1].cells + line.cells)
            elif len(rows) == nodes:
                break
            else:
                rows.append(line)
        points = nodes or math.prod(self.count(axis) or 1 for axis in "ijk")
        if (nodes or (wrapped and self.count("i"))) and len(rows) != points:
            raise DataError(
                f"{source}: {self.title} has {len(rows)} points of {width} values, but says {points}."
            )
        return rows


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """All zones as one table, with their titles in a column if there are several."""
    names: list[str] = []
    zones = [_Zone("")]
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
        elif line.startswith('"') and not any(zone.lines for zone in zones):
            names += _names(line)
        elif _ZONE.match(line) or "=" in line:
            zones += [_Zone(f"zone {len(zones)}")] * bool(_ZONE.match(line))
            zones[-1].header += f" {line}"
            if title := _TITLE.search(line):
                zones[-1].title = title[1] or title[2] or zones[-1].title
        else:
            zones[-1].lines.append(Row(number, re.split(r"[\s,]+", line.strip(", "))))
    if not names:
        raise DataError(f"{source} names no variables.")
    rows = [(row, zone.title) for zone in zones for row in zone.rows(len(names), source)]
    frame = Body(Layout(source, names, 1, len(names), aligned=True)).frame(row for row, _ in rows)
    if len({title for _, title in rows}) > 1:
        frame["zone"] = frame.index.map({row.line: title for row, title in rows})
    yield frame


def _names(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _NAME.findall(text)]
