"""Histories whose headers or rows hold brackets: Fluent's report files, and OpenFOAM's forces."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import pandas as pd

from lofty.io.formats import delimited

_FLUENT_HEADER = re.compile(r'\s*\((\s*"[^"]*")+\s*\)\s*$')
_FOAM_HEADER = re.compile(r"#\s*Time\s.*\(\w+[ ,]+\w+")
_GROUP = re.compile(r"(\w+)\(([\w, ]+)\)")
_NO_BRACKETS = str.maketrans("()", "  ")
_LINES_TO_HEADER = 60


def recognises(head: Sequence[str]) -> bool:
    return any(_FLUENT_HEADER.match(line) or _FOAM_HEADER.match(line) for line in head)


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """`forces(pressure viscous)` gives `forces_pressure_x` and so on, and their sums such as `forces_x`."""
    lines = iter(lines)
    head = list(islice(lines, _LINES_TO_HEADER))
    at = next(at for at, line in enumerate(head) if recognises([line]))
    header = head[at].strip()[1:]
    sums = dict[str, list[str]]()
    if _FLUENT_HEADER.match(head[at]):
        header = header[:-1]
    else:
        for whole, parts in _GROUP.findall(header):
            sums |= {
                f"{whole}_{axis}": [f"{whole}_{part}_{axis}" for part in _words(parts)] for axis in "xyz"
            }
        header = _GROUP.sub(_components, header).translate(_NO_BRACKETS)
    rows = (line.translate(_NO_BRACKETS) for line in chain(head[at + 1 :], lines) if not recognises([line]))
    # Spaces alone separate these files' values, whatever tabs stand between their groups.
    spaced = (" ".join(line.split()) + "\n" for line in chain([""] * at, [header], rows))
    for frame in delimited.read(spaced, source):
        totals = {
            name: frame[parts].apply(pd.to_numeric, errors="coerce")
            for name, parts in sums.items()
            if set(parts) <= set(frame)
        }
        yield frame.assign(**{name: parts.sum(axis=1, skipna=False) for name, parts in totals.items()})


def _components(group: re.Match[str]) -> str:
    return " ".join(f"{group[1]}_{part}_{axis}" for part in _words(group[2]) for axis in "xyz")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
