"""Numbers as people, spreadsheets and Fortran write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lofty.errors import DataError
from lofty.io.writing import FORMULA_STARTS
from lofty.names import is_designation, is_none, is_padded

_MISSING = re.compile(
    r"|[-+]?nan(\(.*\))?|n/?a|n\.a\.|<na>|null|none|nil|missing|[-–—?*]+|failed|fail|diverged|error"
    r"|#(n/a|nv|div/0!|value!|num!|ref!|name\?|null!)|-?1\.#(ind|qnan|inf)\d*",
    re.IGNORECASE,
)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?", re.ASCII)
_TOUCHING = re.compile(r"(?<=[\d*])(?=-\d)|(?<=\d)(?=\*)")
_SPACES = " '\u2019"
_BOOKKEEPERS_MINUS = re.compile(r"\(([\d., ]+)\)|([\d., ]+)-")


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|\d+"
    return re.compile(
        rf"([-+−–]?)(?=[{decimal}]?\d)({whole})?(?:[{decimal}](\d*))?"
        r"(?:[eEdD]([-+−]?\d{1,4})|(?<=\d{4})([-+]\d{3}))?(\s?%)?",  # Fortran drops the E from 1.0000E-100.
        re.ASCII,
    )


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes a number of it."""
    found = {}
    cell = _usual(cell)
    for mark, spelling in _SPELLINGS.items():
        if parts := spelling.fullmatch(cell):
            sign, whole, fraction, exponent, bare_exponent, per_cent = parts.groups("")
            power = int((exponent or bare_exponent or "0").replace("−", "-")) - 2 * bool(per_cent)
            digits = "".join(filter(str.isdigit, whole))
            found[mark] = float(f"{'-' * (sign not in '+')}{digits}.{fraction}0e{power}")
    return found


def is_number(cell: str) -> bool:
    if _PLAIN_NUMBER.fullmatch(cell):  # The usual case, and much quicker.
        return True
    cell = _usual(cell)
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def _usual(cell: str) -> str:
    """With plain digits and spaces, and any minus sign in front."""
    # Superscripts would become plain digits too, and 10⁶ would be 106.
    if not cell.isascii() and not any(unicodedata.category(sign) == "No" for sign in cell):
        cell = unicodedata.normalize("NFKC", cell)
    negative = cell.endswith((")", "-")) and _BOOKKEEPERS_MINUS.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell


def spaced(line: str) -> str:
    """Fixed-width columns run together when a number fills its own, or overflows into stars."""
    return _TOUCHING.sub(" ", line)


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def as_text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell[:1] == "'" and cell[1:].lstrip().startswith(FORMULA_STARTS) else cell


def decimal_marks(cells: Iterable[str], known: Iterable[str] = ()) -> set[str]:
    """The known decimal marks, and those that a cell proves: `0,5` must be a half, but `1,234` may not be."""
    marks = set(known)
    cells = list(cells)
    for mark, group in (".,", ",."):
        telling = (cell for cell in cells if mark in cell or cell.count(group) > 1)
        if mark not in marks and any(readings(cell).keys() == {mark} for cell in telling):
            marks.add(mark)
    return marks


def with_points(texts: Sequence[str], marks: set[str]) -> Sequence[str] | None:
    """Cells or lines whose numbers can be left to NumPy, or None if their marks need a closer look."""
    if "," not in marks:
        return texts
    return None if "." in marks or "." in "".join(texts) else [text.replace(",", ".") for text in texts]


def parse_column(
    cells: Sequence[str], marks: set[str], place: Callable[[int], str], verdicts: bool = False
) -> Any:
    """An array of floats or, if some cells are text, of floats and strings.

    `marks` are the decimal marks seen elsewhere in the file, and `place` names a row. In a column of
    `verdicts`, "failed" is what the cell says, and no missing number.
    """
    if "".join(cells).isdecimal() and any(map(is_designation, cells)):
        return np.array([cell or np.nan for cell in cells], dtype=object)
    if "_" not in "".join(cells) and (plain := with_points(cells, marks)) is not None:
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in plain], dtype=float)
    found = {cell: readings(cell) for cell in dict.fromkeys(cells)}
    _check_per_cent(cells, found, place)
    proven = {mark for one in found.values() if len(one) == 1 for mark in one}
    sizes = [abs(min(one.values())) for one in found.values() if len(set(one.values())) == 1]
    values: dict[str, float | str] = {}
    for cell, options in found.items():
        if len(set(options.values())) == 2:
            value = _settled(options, proven or marks, small=bool(proven) and max(sizes) < 100)
            if value is None:
                small, large = sorted(options.values(), key=abs)
                raise DataError(
                    f"{place(cells.index(cell))} holds {cell}, which could mean {small:g} or {large:g}. "
                    "Save the file with decimal points, and no thousands separators."
                )
            values[cell] = value
        elif options:
            values[cell] = min(options.values())
        elif _INFINITE.fullmatch(cell):
            values[cell] = float(cell)
        else:
            values[cell] = as_text(cell)
    words = [value for value in values.values() if isinstance(value, str)]
    has_text = not all(map(is_missing, words))
    # In a column of words, such as a status, "failed" is one more word.
    has_text |= verdicts and any(words)
    has_text |= len(words) == len(values) and any(map(is_none, words))
    if has_text:
        values |= {cell: cell for cell in values if is_padded(cell)}
    if not verdicts and (len(words) < len(values) or not has_text):
        values = {cell: np.nan if is_missing(cell) else value for cell, value in values.items()}
    return np.array([values[cell] if cell else np.nan for cell in cells], dtype=object if has_text else float)


def _check_per_cent(
    cells: Sequence[str], found: dict[str, dict[str, float]], place: Callable[[int], str]
) -> None:
    kinds = {cell.endswith("%"): cell for cell, options in found.items() if any(options.values())}
    if len(kinds) == 2:
        raise DataError(
            f"{place(cells.index(kinds[False]))} holds {kinds[False]}, but other cells are in per cent, "
            f"such as {kinds[True]}. Give every number in that column the sign %, or none."
        )


def _settled(options: dict[str, float], marks: set[str], small: bool) -> float | None:
    """The meaning of a cell such as `1,234`, if the cells around it leave no doubt."""
    decimal, grouped = sorted(options, key=lambda mark: abs(options[mark]))
    if marks == {grouped}:
        return None if small else options[grouped]
    return options[decimal] if marks == {decimal} or (decimal == "." and not marks) else None
