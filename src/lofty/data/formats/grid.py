"""Finding a table among rows of cells: below titles and comments, and above footers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain

import pandas as pd

from lofty.data import limits
from lofty.data.formats.cells import as_text, decimal_marks, is_missing, is_number, parse_column
from lofty.errors import DataError

ROWS_TO_SURVEY = 300
_UNIT = re.compile(
    r"|[(\[].*[)\]]|\W+|deg\w*|rad|counts?|[kmc]?m|[kM]?(N|Pa|W)|Nm|kg|K|s|Hz|ft|in|psi|rpm|\w+/(s|m)\S*|units?:?"
)
_RULE = re.compile(r"[-=_+|: ]*")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median|std\.? ?(dev)?|stdev):?", re.IGNORECASE)
_REMARK = re.compile(r"(?:^|\s+)#(?:\s|$)")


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
    indexed: bool = False
    """There is no header, and the first column only numbers the rows."""

    def labelled(self, cells: pd.DataFrame) -> pd.DataFrame:
        return (
            cells.iloc[:, 1:].set_axis(self.columns[:-1], axis=1)
            if self.indexed
            else cells.set_axis(self.columns, axis=1)
        )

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
    above = [row for row in rows if row.line < typical[0].line]

    if headers := [(row, names) for row in above if (names := _as_header(row, typical, filled, aligned))]:
        _, names = max(headers, key=lambda header: _merit(header[0], header[1], filled))
        line = next(row.line for row, same in headers if same == names)  # Joined files repeat it.
        _check_nothing_above(numeric, line, source)
        below = (row for row in rows if row.line > line and not row.commented)
        first = next(row for row in below if row.line >= typical[0].line or not _holds_units(row.cells))
        return Layout(source, names, first.line, len(names), aligned, marks)

    words = [row for row in above if not row.commented and not row.numbers and len(row.cells) > 1]
    if words and words[-1] is above[-1] and not aligned and all(words[-1].cells):
        raise _misfit(source, typical[0], len(words[-1].cells))
    first = next(row for row in numeric if len(row.cells) == usual[1] and _starts_table(row, typical[0]))
    first = next(row for row in numeric if row is first or _is_all_numbers(row))
    if _numbers_the_columns(first, numeric):
        return Layout(source, None, first.line + 1, usual[1], aligned, marks, indexed=first.cells[0] == "")
    return Layout(source, None, first.line, usual[1], aligned, marks)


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
        if 3 * sum(map(is_number, names)) >= len(names) or all(map(is_missing, names)) or _is_rule(names):
            continue
        if not row.commented and any(map(is_number, names)) and row.numbers >= typical[0].numbers - 1:
            continue
        if len(names) == filled[-1] and _starts_with_index(typical):
            names = ["", *names]  # As R and a printed DataFrame leave it.
        exact = aligned or row.commented or names is not row.cells
        fits = len(names) in (filled[-1] + 1, len(typical[0].cells)) if exact else len(names) > filled[-1]
        if fits and 2 * _named(names, filled) > len(filled):
            return names
    return None


def _starts_with_index(rows: Sequence[Row]) -> bool:
    firsts = [row.cells[0] for row in rows]
    return firsts[0] in ("0", "1") and all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts) > 1


def _named(names: Sequence[str], filled: Sequence[int]) -> int:
    """How many of the filled columns have a name. The first needs none, as it may be an index."""
    return sum(bool(names[at]) or (at == filled[0] and len(filled) > 1) for at in filled)


def _merit(row: Row, names: list[str], filled: Sequence[int]) -> tuple[int, ...]:
    distinct = len(set(names) - {""}) == len(names) - names.count("")
    words = not any(map(is_number, names))
    return not _holds_units(names), words, not row.commented, _named(names, filled), distinct, row.line


def _holds_units(cells: Sequence[str]) -> bool:
    return all(map(_UNIT.fullmatch, cells))


def _is_rule(cells: Sequence[str]) -> bool:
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


class Body:
    """Turns the rows of one table into frames, a block at a time. Each is indexed by line."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.footer: Row | None = None
        self.marks = set(layout.marks)

    def frame(self, rows: Iterable[Row]) -> pd.DataFrame:
        kept = dict(self._records(rows))
        lines, names = list(kept), self.layout.columns
        columns = list(zip(*kept.values(), strict=True)) or [()] * len(names)
        if "," in "".join(chain(*columns)):
            self.marks |= decimal_marks(chain(*columns))

        def place(name: object, row: int) -> str:
            return f"{self.layout.source}: line {lines[row]}, column {name},"

        values = (
            parse_column(cells, self.marks, partial(place, name))
            for name, cells in zip(names, columns, strict=True)
        )
        return self.layout.labelled(pd.DataFrame(dict(enumerate(values)), index=lines))

    def _records(self, rows: Iterable[Row]) -> Iterator[tuple[int, list[str]]]:
        layout = self.layout
        for row in rows:
            if row.commented or row.line < layout.first_line:
                continue
            cells = _without_remark(row.cells, layout.width)
            has_number = any(map(is_number, cells))
            if not has_number and (_is_rule(cells) or self._repeats_header(cells)):
                continue
            if self._is_footer(cells, has_number):
                self.footer = self.footer or row
                continue
            if self.footer:
                raise DataError(
                    f"{layout.source}: line {self.footer.line} "
                    f"({' '.join(self.footer.cells).strip()[:40]!r}) "
                    "interrupts the table. If the rows below it are another case, say so in a column. "
                    "If not, start that line with #."
                )
            # Some programs leave out a row's last cells when they are empty.
            short = len(cells) < layout.width and (layout.aligned or layout.names is None)
            if short or any(cells[layout.width :]):
                raise _misfit(layout.source, row, layout.width)
            yield row.line, cells[: layout.width] + [""] * (layout.width - len(cells))

    def _repeats_header(self, cells: list[str]) -> bool:
        names = [name.casefold() for name in self.layout.names or () if name]
        return [cell.casefold() for cell in cells if cell] == names or (
            len(cells) > 1 and _holds_units(cells)
        )

    def _is_footer(self, cells: list[str], has_number: bool) -> bool:
        filled = [cell for cell in cells if cell]
        if _SUMMARY.fullmatch(filled[0]):
            return True
        if self.layout.aligned and len(cells) != self.layout.width:
            return 2 * sum(map(is_number, cells)) < len(cells) and not is_number(cells[0])
        if has_number or self.layout.width == 1 or all(map(is_missing, cells)):
            return False
        return (
            len(filled) == 1 or len(cells) < self.layout.width or set(filled) <= set(self.layout.names or ())
        )


def _without_remark(cells: list[str], width: int) -> list[str]:
    """Without a comment that follows a whole row."""
    if len(cells) > width and cells[width].startswith("#"):
        return cells[:width]
    if len(cells) >= width and "#" in cells[width - 1]:
        number = _REMARK.split(cells[width - 1])[0]
        return [*cells[: width - 1], number] if is_number(number) else cells
    return cells


def _misfit(source: str, row: Row, width: int) -> DataError:
    mend = (
        "Name every column. If numbers have decimal commas, separate them with semicolons."
        if len(row.cells) > width
        else "Write nan for a missing value."
    )
    return DataError(
        f"{source}: line {row.line} has {len(row.cells)} values, but there are {width} columns. {mend}"
    )
