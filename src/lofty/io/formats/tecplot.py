"""Tecplot's text format, in which NASA publishes its validation data."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lofty import limits
from lofty.errors import DataError
from lofty.io.formats import headings
from lofty.io.formats.body import Body
from lofty.io.formats.layout import Layout, Row
from lofty.names import folded

_VARIABLES = re.compile(r"\s*variables\s*=(.*)", re.IGNORECASE)
_ZONE = re.compile(r"\s*zone\b", re.IGNORECASE)
_TITLE = re.compile(r'\bt\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_NAME = re.compile(r'"([^"]*)"|([^\s,"\\]+)')


def recognises(head: Sequence[str]) -> bool:
    return any(map(_VARIABLES.match, head))


@dataclass
class _Zone:
    title: str
    line: int = 1
    header: str = ""
    lines: list[Row] = field(default_factory=list)

    def count(self, keys: str) -> int | None:
        found = re.search(rf"(?i)\b(?:{keys})\s*=\s*(\d{{1,9}})", _TITLE.sub("", self.header))
        return int(found[1]) if found else None

    def rows(self, width: int, source: str) -> list[Row]:
        """A row for each point. Its values may run over several lines, and elements may follow the last."""
        nodes = self.count("n|nodes")
        points = nodes or math.prod(self.count(axis) or 1 for axis in "ijk")
        settings = _TITLE.sub("", self.header)
        if found := re.search(r"(?i)\b(cellcentered|varsharelist|passivevarlist)\b", settings):
            raise DataError(f"{source}: {self.title} uses {found[1]}. Export every variable at the nodes.")
        if re.search(r"(?i)\b(datapacking|f)\s*=\s*(fe)?block", settings):
            return self._from_blocks(width, points, bool(nodes), source)
        wrapped = bool(self.lines) and len(self.lines[0].cells) < width
        rows: list[Row] = []
        for line in self.lines:
            if wrapped and rows and len(rows[-1].cells) < width:
                rows[-1] = Row(rows[-1].line, rows[-1].cells + line.cells)
            elif len(rows) == nodes:
                break
            else:
                rows.append(line)
        if (nodes or (wrapped and self.count("i"))) and len(rows) != points:
            raise DataError(
                f"{source}: {self.title} has {len(rows)} points of {width} values, but says {points}."
            )
        return rows

    def _from_blocks(self, width: int, points: int, has_elements: bool, source: str) -> list[Row]:
        """All the values of one variable come before those of the next. `3*0.5` is three of them."""
        limits.check_table(points, width, source)
        cells: list[tuple[int, str]] = []
        for line in self.lines:
            for cell in line.cells:
                times, _, value = (
                    cell.rpartition("*") if re.fullmatch(r"\d{1,7}\*.+", cell) else ("1", "", cell)
                )
                cells += [(line.line, value)] * int(times)
                limits.check(len(cells), limits.CELLS, "cells", source)
        if len(cells) < width * points or (len(cells) > width * points and not has_elements):
            raise DataError(
                f"{source}: {self.title} has {len(cells)} values, but says {points} points of {width}."
            )
        return [
            Row(cells[point][0], [value for _, value in cells[point : width * points : points]])
            for point in range(points)
        ]


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """All zones as one table, with the values in their titles and, if there are several, the titles."""
    names: list[str] = []
    zones = [_Zone("")]
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        if variables := _VARIABLES.match(line):
            if names and names != _names(variables[1]):
                raise DataError(f"{source}: line {number} names other variables. Keep one table in a file.")
            names = _names(variables[1])
        elif line.startswith('"') and not any(zone.lines for zone in zones):
            names += _names(line)
        elif _ZONE.match(line) or "=" in line:
            zones += [_Zone(f"zone {len(zones)}", number)] * bool(_ZONE.match(line))
            zones[-1].header += f" {line}"
            if title := _TITLE.search(line):
                zones[-1].title = title[1] or title[2] or zones[-1].title
        else:
            zones[-1].lines.append(Row(number, re.split(r"[\s,]+", line.strip(", "))))
    if not names:
        raise DataError(f"{source} names no variables.")
    zones = [zone for zone in zones if zone.lines] or zones[-1:]
    layout = Layout(source, names, 1, len(names), aligned=True)
    parts = [Body(layout).frame(zone.rows(len(names), source)) for zone in zones]
    section = np.repeat(np.arange(len(zones)), [len(part) for part in parts])
    titles = [headings.parse(zone.title, zone.line) for zone in zones]
    # Zones stand alone, so one does not pass its values on to the next.
    shared = set.intersection(*(set(map(folded, stated.values)) for stated in titles))
    for stated in titles:
        stated.values = {name: value for name, value in stated.values.items() if folded(name) in shared}
    frame = headings.with_values(pd.concat(parts), titles, section, source)
    if len({zone.title for zone in zones}) > 1:
        frame["zone"] = [zones[at].title for at in section]
    yield frame


def _names(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _NAME.findall(text)]
