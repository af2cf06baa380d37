"""AeroDyn's airfoil files, which hold a polar for each Reynolds number or control setting."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from lofty.errors import DataError
from lofty.io.formats.body import Body
from lofty.io.formats.cells import readings
from lofty.io.formats.layout import Layout, Row

_SETTING = re.compile(r"\s*(\S+)\s+(Re|UserProp|Ctrl|NumAlf)\b", re.IGNORECASE)
_COLUMNS = ("alpha", "Cl", "Cd", "Cm", "Cpmin")


def recognises(head: Sequence[str]) -> bool:
    return any(re.match(r"\s*\d+\s+NumTabs\b", line) for line in head)


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """All its polars as one table, with columns Re and UserProp."""
    stated = {"re": 0.0, "userprop": 0.0, "numalf": 0.0}
    rows, conditions = [], []
    for number, line in enumerate(lines, 1):
        text = line.partition("!")[0]
        if setting := _SETTING.match(text):
            if not (values := readings(setting[1]).values()):
                raise DataError(f"{source}: line {number} gives no number for {setting[2]}.")
            stated[setting[2].lower().replace("ctrl", "userprop")] = min(values)
        elif stated["numalf"] > 0 and text.strip():
            stated["numalf"] -= 1
            rows.append(Row(number, text.replace(",", " ").split()))
            conditions.append((1e6 * stated["re"], stated["userprop"]))
    if not rows or stated["numalf"] > 0:
        raise DataError(f"{source} is an AeroDyn file with fewer rows than its NumAlf says. Is it cut short?")
    names = list(_COLUMNS[: len(rows[0].cells)])
    frame = Body(Layout(source, names, 1, len(names), aligned=True)).frame(rows)
    frame = frame.join(pd.DataFrame(conditions, [row.line for row in rows], ["Re", "UserProp"]))
    frame.attrs = {"conditions": ["Re", "UserProp"], "units": {"alpha": "deg"}}
    yield frame
