"""Polars from XFOIL, XFLR5 and airfoiltools.com."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from lofty.errors import DataError
from lofty.io.formats import delimited
from lofty.io.formats.cells import spaced
from lofty.names import match

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_IS = r'[\s=,;"]+'
_SETTINGS = {
    "Re": rf"\b(?:Re|Reynolds number){_IS}{_NUMBER}(?:\s*e\s*\+?(\d{{1,2}}))?",
    "Mach": rf"\bMach{_IS}{_NUMBER}()",
}
_HEADINGS = re.compile(r"(?=.*\b(alpha|Re)\b)(?=.*\bCL\b)\D*$", re.IGNORECASE)
_UNNAMED = ["unnamed_1", "unnamed_2"]


def recognises(head: Sequence[str]) -> bool:
    return any(re.match(r'[\s"]*(Calculated polar for:|Xfoil polar\.)', line) for line in head)


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """The polar, with Re and Mach as columns. `attrs["case"]` holds what else its header states."""
    lines = list(lines)
    at = next((at for at, line in enumerate(lines) if _HEADINGS.match(line)), None)
    if at is None:
        raise DataError(f"{source} starts like a polar, but has no line of headings (alpha, CL, CD, ...).")
    header = "".join(lines[:at])
    headings = re.sub(r"\b(Top|Bot)\s(?=[XI]tr)", r"\1_", lines[at])
    rows = [spaced(line) for line in lines[at + 1 :]]
    if "," in headings and any("." in row for row in rows):
        # flow5 separates the first values of a row by spaces, and the others by commas.
        rows = [re.sub(r"(?<=\d) +(?=-?\d)", ",", row) for row in rows]
    # Recent XFLR5 writes two more numbers than headings, just before XCp.
    width = max((len(re.findall(r"\d[.,]\d+", row)) for row in rows[:5]), default=0)
    gap = re.search(r"Chinge(\W+)XCp", headings)
    if gap and width == len(re.findall(r"\w+", headings)) + len(_UNNAMED):
        headings = headings.replace("XCp", gap[1].join([*_UNNAMED, "XCp"]))
    frame = pd.concat(delimited.read([*["\n"] * at, headings, *rows], source))
    frame = frame.drop(columns=_UNNAMED, errors="ignore")

    stated = [name for name in _SETTINGS if match([name], list(map(str, frame)), source) == [None]]
    for name in stated:
        frame[name] = _setting(name, header, frame, source)
    frame.attrs |= {"conditions": stated, "case": _case(header)}
    yield frame


def _setting(name: str, header: str, frame: pd.DataFrame, source: str) -> "float | pd.Series[float]":
    # An airfoil's name may hold anything, such as the Reynolds number that it was designed for.
    header = re.sub(r"(?m)(Calculated polar for:|^\W*(Airfoil|Polar key)\b).*", "", header)
    if not (found := re.search(_SETTINGS[name], header)):
        raise DataError(f"{source} is a polar whose header does not give {name}. Export it again.")
    value = float(f"{found[1].replace(',', '.')}e{found[2] or 0}")
    # In polars of types 2 and 3, the header's figure is the one at CL = 1.
    varies = re.search(rf"{name}\w* +number *~ *1/(sqrt\()?CL", header)
    if not varies or value == 0:
        return value
    lift = pd.to_numeric(frame.filter(regex="(?i)^cl$").max(axis=1), errors="coerce")
    return value / lift.where(lift > 0, np.nan) ** (0.5 if varies[1] else 1.0)


def _case(header: str) -> dict[str, str]:
    def figures(pattern: str) -> list[str]:
        found = re.search(pattern, header.replace(airfoil[0], "") if airfoil else header)
        return [f"{float(one.replace(',', '.')):g}" for one in re.findall(_NUMBER, found[1])] if found else []

    airfoil = re.search(r"(?m)(?:Calculated polar for:|^\"?Airfoil\b)(.*)", header)
    name = re.sub(r"\s+\d+ elements\s*$", "", airfoil[1]) if airfoil else ""
    return {
        "airfoil": " ".join(name.strip(' \t,;"').upper().split()),
        "Ncrit": " and ".join(dict.fromkeys(figures(r"Ncrit(.*)"))),
        "forced transition": " and ".join(figures(r"xtrf(.*)")[:2] or ["1", "1"]),
    }
