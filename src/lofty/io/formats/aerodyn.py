"""AeroDyn's airfoil files, which hold a polar for each Reynolds number or control setting."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from lofty.errors import DataError
from lofty.io.formats.body import Body
from lofty.io.formats.cells import readings
from lofty.io.formats.layout import Layout, Row
from lofty.names import folded, listed, match

_SETTING = re.compile(r"\s*(\S+)\s+(Re|UserProp|Ctrl|NumAlf)\b", re.IGNORECASE)
_REQUIRED = ["alpha", "Cl", "Cd"]
_USUAL = [*_REQUIRED, "Cm", "Cpmin"]


@dataclass
class _Polar:
    reynolds: float
    control: float
    count: float
    comments: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def names(self) -> list[str] | None:
        """From the comment above its rows that names each column."""
        for comment in self.comments:
            words = re.sub(r"\(.*?\)|\[.*?\]|[!,]", " ", comment).split()
            found = match(_USUAL, words) if len(set(map(folded, words))) == len(words) else [None]
            if len(words) == len(self.rows[0].cells) and found[0] is not None:
                return [_USUAL[found.index(at)] if at in found else word for at, word in enumerate(words)]
        return None

    def frame(self, names: list[str], source: str) -> pd.DataFrame:
        frame = Body(Layout(source, names, 1, len(names), aligned=True)).frame(self.rows)
        return frame.assign(Re=self.reynolds, UserProp=self.control)


def recognises(head: Sequence[str]) -> bool:
    return any(re.match(r"\s*\d+\s+NumTabs\b", line) for line in head)


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """All its polars as one table, with columns Re and UserProp."""
    stated = {"re": 0.0, "userprop": 0.0}
    tables: list[_Polar] = []
    for number, line in enumerate(lines, 1):
        text, _, comment = line.partition("!")
        if setting := _SETTING.match(text):
            if not (values := readings(setting[1]).values()):
                raise DataError(f"{source}: line {number} gives no number for {setting[2]}.")
            stated[setting[2].lower().replace("ctrl", "userprop")] = min(values)
            if setting[2].lower() == "numalf":
                tables.append(_Polar(1e6 * stated["re"], stated["userprop"], stated["numalf"]))
        elif tables and len(tables[-1].rows) < tables[-1].count:
            if text.strip():
                tables[-1].rows.append(Row(number, text.replace(",", " ").split()))
            elif not tables[-1].rows:
                tables[-1].comments.append(comment)
    if not tables or any(not 0 < table.count <= len(table.rows) for table in tables):
        raise DataError(f"{source} is an AeroDyn file with fewer rows than its NumAlf says. Is it cut short?")
    names = [table.names() for table in tables]
    # One AeroDyn model reads all its tables in the same order, so a header holds for those below it.
    known = next(filter(None, names), None)
    warnings = []
    if known is None:
        if len(tables[0].rows[0].cells) != len(_REQUIRED):
            raise DataError(
                f"{source} does not name its columns, and AeroDyn allows any order. Below NumAlf, add a "
                "comment that does, such as: ! Alpha Cl Cd Cm"
            )
        known = _REQUIRED
        warnings = [f"{source} does not name its three columns. They are taken as {listed(known)}."]
    frame = pd.concat([table.frame(own or known, source) for table, own in zip(tables, names, strict=True)])
    frame.attrs = {"conditions": ["Re", "UserProp"], "units": {"alpha": "deg"}, "warnings": warnings}
    yield frame
