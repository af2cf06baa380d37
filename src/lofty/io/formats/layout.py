"""Finding a table among rows of cells: its header, below titles and comments, and its first row."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import pandas as pd

from lofty import limits
from lofty.data.roles import is_label, is_result, is_setting
from lofty.data.table import ONE_ROW_A_RUN
from lofty.errors import DataError
from lofty.io.formats.cells import as_text, decimal_marks, is_missing, is_number
from lofty.names import is_unit, unit_spelling

ROWS_TO_SURVEY = 300
_UNIT = re.compile(
    r"|[(\[].*[)\]]|\W+|deg\w*|rad|counts?|[kmc]?m|[kM]?(N|Pa|W)|Nm|kg|K|s|Hz|ft|in|psi|rpm|\w+/(s|m)\S*|units?:?"
)
_RULE = re.compile(r"[-=_+|: ]*")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    commented: bool = False
    other_splits: Sequence[list[str]] = ()
    """A header need not be separated as its rows are."""

    @cached_property
    def numbers(self) -> int:
        return sum(map(is_number, self.cells))


@dataclass(frozen=True)
class Layout:
    source: str
    names: list[str] | None
    first_line: int
    """The line on which the rows start."""
    width: int
    aligned: bool
    """Separated by spaces, so that a missing cell leaves no trace."""
    marks: set[str] = field(default_factory=set)
    numeric: Sequence[int] = ()
    """The columns that usually hold numbers."""
    indexed: bool = False
    """There is no header, and the first column only numbers the rows."""
    units: Sequence[str] = ()
    """For each column, what a row of units says."""
    captions: Sequence[Row] = ()
    """The rows below the header that were skipped, but may be points."""

    def labelled(self, cells: pd.DataFrame) -> pd.DataFrame:
        if self.indexed:
            return cells.iloc[:, 1:].set_axis(self.columns[:-1], axis=1)
        frame = cells.set_axis(self.columns, axis=1)
        if self.units:
            frame.attrs["units"] = {
                name: unit for name, unit in zip(self.columns, self.units, strict=True) if unit
            }
        return frame

    @property
    def columns(self) -> list[str] | list[int]:
        if self.names is None:
            return list(range(self.width))
        return [as_text(" ".join(name.split())) or f"Unnamed: {at}" for at, name in enumerate(self.names)]


def find_layout(rows: Sequence[Row], source: str, aligned: bool = False) -> Layout | None:
    """Where the table is, judging by the first rows of a file. None if no row holds a number."""
    numeric = [row for row in rows if not row.commented and row.numbers]
    if not numeric:
        return None
    limits.check(max(len(row.cells) for row in numeric), limits.COLUMNS, "columns", source)
    # Later rows count twice, since the first may be a preamble.
    shapes = Counter((row.numbers, len(row.cells)) for row in numeric + numeric[len(numeric) // 2 :])
    usual = max(shapes, key=lambda shape: (shapes[shape], shape))
    typical = [row for row in numeric if (row.numbers, len(row.cells)) == usual]
    filled = sorted({at for row in typical for at, cell in enumerate(row.cells) if cell})
    marks = decimal_marks(cell for row in typical[:50] for cell in row.cells)
    columns = [at for at, cell in enumerate(typical[0].cells) if is_number(cell)]
    above = [row for row in rows if row.line < typical[0].line]

    if headers := [(row, names) for row in above if (names := _as_header(row, typical, filled, aligned))]:
        _, names = max(headers, key=lambda header: _merit(header[0], header[1], filled, columns))
        line = next(row.line for row, same in headers if same == names)  # Joined files repeat it.
        _check_nothing_above(numeric, line, source)
        below = [row for row in rows if row.line > line and not row.commented]
        counts = count_cells(below)
        points = [row for row in below if is_point(row.cells, names, columns)]
        sure = {row.line for row in points if not may_be_caption(row.cells, columns, counts)}
        first = next(row for row in below if row.line in sure or not _may_be_units(row))
        captions = [row for row in points if row.line < first.line]
        beside = [row for row in rows if line < row.line < first.line] + [
            row for row in rows if row.line == line - 1 and holds_units(row.cells)
        ]
        units = next(filter(any, (units_in(row, len(names), aligned) for row in beside)), [])
        return Layout(
            source, names, first.line, len(names), aligned, marks, columns, units=units, captions=captions
        )

    _check_not_a_matrix(numeric, typical[0], source)
    words = [row for row in above if not row.commented and not row.numbers and len(row.cells) > 1]
    if words and words[-1] is above[-1] and not aligned and all(words[-1].cells):
        raise misfit(source, typical[0], len(words[-1].cells))
    first = next(row for row in numeric if len(row.cells) == usual[1] and _starts_table(row, typical[0]))
    first = next(row for row in numeric if row is first or _is_all_numbers(row))
    if _numbers_the_columns(first, numeric):
        return Layout(
            source, None, first.line + 1, usual[1], aligned, marks, columns, indexed=first.cells[0] == ""
        )
    whole = (row for row in above if not row.commented and len(row.cells) == usual[1])
    start = min([first.line, *(row.line for row in whole if is_point(row.cells, None, columns))])
    return Layout(source, None, start, usual[1], aligned, marks, columns)


def _check_not_a_matrix(numeric: Sequence[Row], typical: Row, source: str) -> None:
    """As in `alpha/Mach, 0.2, 0.4`, where the values of a second input head the columns."""
    for row in (row for row in numeric if row.line < typical.line and row.numbers > 1):
        corner, *settings = row.cells
        named = not is_number(corner) and (corner == "" or not is_missing(corner))
        if (
            named
            and len(row.cells) == len(typical.cells) == typical.numbers
            and not _numbers_the_columns(row, numeric)
        ):
            raise DataError(
                f"{source}: line {row.line} heads the columns with numbers ({', '.join(settings[:3])}). "
                f"{ONE_ROW_A_RUN}"
            )


def units_in(row: Row, width: int, aligned: bool) -> list[str]:
    """The unit that a row gives each column, if it gives any."""
    cells = re.findall(r"\[[^]]*]|\([^)]*\)|\S+", " ".join(row.cells)) if aligned else row.cells
    if aligned and len(cells) != width:
        return []
    units = [unit_spelling(cell) if is_unit(cell) or cell[:1] in "([" else "" for cell in cells]
    return (units + [""] * width)[:width]


def _is_all_numbers(row: Row) -> bool:
    return 1 < row.numbers == sum(map(bool, row.cells))


def _check_nothing_above(numeric: Sequence[Row], header: int, source: str) -> None:
    if sum(row.line < header and row.numbers > max(len(row.cells) / 2, 1) for row in numeric) > 1:
        raise DataError(
            f"{source}: line {header} interrupts the table with another header. Keep one table in a file, "
            "or start the other's lines with #."
        )


def _as_header(row: Row, typical: Sequence[Row], filled: Sequence[int], aligned: bool) -> list[str] | None:
    for names in (row.cells, *row.other_splits):
        if 3 * sum(map(is_number, names)) >= len(names) or all(map(is_missing, names)) or is_rule(names):
            continue
        if not row.commented and any(map(is_number, names)) and row.numbers >= typical[0].numbers - 1:
            continue
        if len(names) == filled[-1] and _starts_with_index(typical, aligned):
            names = ["", *names]  # As R and a printed DataFrame leave it.
        exact = aligned or row.commented or names is not row.cells
        fits = len(names) in (filled[-1] + 1, len(typical[0].cells)) if exact else len(names) > filled[-1]
        if fits and 2 * _named(names, filled) > len(filled):
            return names
    return None


def _starts_with_index(rows: Sequence[Row], aligned: bool) -> bool:
    if not aligned and "." not in "".join(chain(*(row.cells for row in rows))):
        return False  # The extra cell may come of a decimal comma.
    firsts = [row.cells[0] for row in rows]
    return firsts[0] in ("0", "1") and all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts) > 1


def _named(names: Sequence[str], filled: Sequence[int]) -> int:
    """How many of the filled columns have a name. The first needs none, as it may be an index."""
    return sum(bool(names[at]) or (at == filled[0] and len(filled) > 1) for at in filled)


def _merit(row: Row, names: list[str], filled: Sequence[int], numeric: Sequence[int]) -> tuple[int, ...]:
    distinct = len(set(names) - {""}) == len(names) - names.count("")
    words = not any(map(is_number, names))
    familiar = sum(is_setting(name) or is_result(name) for name in names) > len(names) / 3
    return (
        not holds_units(names),
        not is_point(names, None, numeric),
        words,
        not row.commented,
        _named(names, filled),
        distinct,
        familiar,
        row.line,
    )


def holds_units(cells: Sequence[str]) -> bool:
    return all(
        _UNIT.fullmatch(cell) or (is_unit(cell) and not is_number(cell) and not is_setting(cell))
        for cell in cells
    )


def is_point(cells: Sequence[str], names: Sequence[str] | None, numeric: Sequence[int]) -> bool:
    """Whether a row has only choices, as when its other inputs are inactive, and is no title or footer."""
    words = [at for at, cell in enumerate(cells) if cell]
    if not words or not all(is_missing(cell) for at, cell in enumerate(cells) if at in numeric):
        return False
    if holds_units(cells) and "none" not in map(str.casefold, cells):
        return False
    if len(words) > 1 or not names:
        return True
    # A spreadsheet pads a caption with separators too. One stands among labels, or in a table of results.
    return len(cells) == len(names) and not is_label(names[words[0]]) and not any(map(is_result, names))


def may_be_caption(cells: Sequence[str], numeric: Sequence[int], counts: Counter[str]) -> bool:
    """Whether a row is one word that no other row has, in a table with room for an input and a result."""
    words = list(filter(None, cells))
    return len(words) == 1 and counts[words[0].casefold()] == 1 and len(numeric) > 1


def count_cells(rows: Iterable[Row]) -> Counter[str]:
    return Counter(cell.casefold() for row in rows for cell in row.cells)


def _may_be_units(row: Row) -> bool:
    """For a row just below the header. In a table of one column, a word there is a bad value."""
    cells = [cell for cell in row.cells if cell != "(1)"]
    if any(map(is_number, cells)):
        return False
    return holds_units(cells) or (len(cells) > 1 and not all(map(is_missing, cells)))


def is_rule(cells: Sequence[str]) -> bool:
    return all(map(_RULE.fullmatch, cells))


def _starts_table(row: Row, typical: Row) -> bool:
    """Whether a row has words only where the table's rows have them."""
    pairs = zip(row.cells, typical.cells, strict=True)
    return (
        2 * sum(is_number(usual) and not (is_number(cell) or is_missing(cell)) for cell, usual in pairs)
        < typical.numbers
    )


def _numbers_the_columns(row: Row, rows: Sequence[Row]) -> bool:
    """Whether a row is the 0, 1, 2, ... that pandas writes above columns without names."""
    labels = row.cells[1:] if row.cells[0] == "" else row.cells
    fractional = not any(str.isdecimal(other.cells[-1]) for other in rows if other is not row)
    return (
        len(rows) > 1 and len(labels) > 1 and fractional and labels == [str(at) for at in range(len(labels))]
    )


def misfit(source: str, row: Row, width: int) -> DataError:
    mend = (
        "Name every column. If numbers have decimal commas, separate them with semicolons."
        if len(row.cells) > width
        else "Write nan for each missing value, or remove the line."
    )
    return DataError(
        f"{source}: line {row.line} has {len(row.cells)} values, but there are {width} columns. {mend}"
    )
