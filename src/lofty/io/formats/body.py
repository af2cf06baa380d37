"""Reading the rows of a table that has been found, down to its footer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import pandas as pd

from lofty.data.roles import is_label, is_setting, is_verdict
from lofty.errors import DataError
from lofty.io.formats.cells import decimal_marks, is_missing, is_number, parse_column
from lofty.io.formats.layout import (
    Layout,
    Row,
    count_cells,
    holds_units,
    is_point,
    is_rule,
    may_be_caption,
    misfit,
    units_in,
)
from lofty.io.formats.totals import SUMMARY, sums_up

_EXTREME = re.compile(r"(min|max)(imum)?:?", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(\w+) ?= ?[-+\d.e ]+", re.IGNORECASE)
_REMARK = re.compile(r"(?:^|\s+)#(?:\s|$)")


class Body:
    """Turns the rows of one table into frames, a block at a time. Each is indexed by line."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.footer: Row | None = None
        self.marks = set(layout.marks)
        self.choices: set[str] = set()
        """The words such as `mean` that have proved to be choices."""
        self.is_first_block = True
        self.doubtful = list(layout.captions)
        """The rows that were skipped, but may be runs, and are still to be reported."""

    def frame(self, rows: Iterable[Row]) -> pd.DataFrame:
        kept = list(self._records([row for row in rows if row.line >= self.layout.first_line]))
        self.is_first_block = False
        lines = [line for line, _ in kept]
        names = self.layout.columns
        columns = list(zip(*(cells for _, cells in kept), strict=True)) or [()] * len(names)
        if "," in "".join(chain(*columns)):
            self.marks = decimal_marks(chain(*columns), self.marks)

        def place(name: object, row: int) -> str:
            return f"{self.layout.source}: line {lines[row]}, column {name},"

        values = (
            parse_column(cells, self.marks, partial(place, name), is_verdict(str(name)))
            for name, cells in zip(names, columns, strict=True)
        )
        frame = self.layout.labelled(pd.DataFrame(dict(enumerate(values)), index=lines))
        if self.doubtful:
            frame.attrs["warnings"] = [_skipped(self.layout.source, row) for row in self.doubtful]
            self.doubtful = []
        return frame

    def _records(self, rows: Sequence[Row]) -> Iterator[tuple[int, list[str]]]:
        layout = self.layout
        above: list[list[str]] = []
        closing = self._closing([row for row in rows if not row.commented])
        for row in rows:
            if row.commented:
                # As in "# Re = 2e5", which starts another case.
                if (stated := _ASSIGNMENT.fullmatch(" ".join(row.cells).strip())) and is_setting(stated[1]):
                    self.footer = self.footer or row
                continue
            cells = _without_remark(row.cells, layout.width)
            has_number = any(map(is_number, cells))
            if not has_number and (is_rule(cells) or self._repeats_header(cells)):
                self._check_units(row)
                continue
            if self._is_summary(cells, above) or self._is_footer(cells, has_number):
                self.footer = self.footer or row
                continue
            if row.line in closing and above:
                self.doubtful.append(row)
                self.footer = self.footer or row
                continue
            if self.footer:
                raise DataError(
                    f"{layout.source}: line {self.footer.line} "
                    f"({' '.join(self.footer.cells).strip()[:40]!r}) "
                    "interrupts the table. If the rows below it are another case, say so in a column. "
                    "If not, remove that line."
                )
            # A row may go without its last notes, but not without a number: which one is missing?
            short = len(cells) < (layout.width if layout.aligned else max(layout.numeric, default=0) + 1)
            if short or any(cells[layout.width :]):
                raise misfit(layout.source, row, layout.width)
            above.append(cells[: layout.width] + [""] * (layout.width - len(cells)))
            yield row.line, above[-1]

    def _closing(self, rows: Sequence[Row]) -> set[int]:
        """The lines below the last sure run that hold a caption or a total, whose word no other row has."""
        counts = count_cells(rows)
        lines = set()
        for row in reversed(rows):
            first = next(filter(None, row.cells), "")
            is_total = SUMMARY.fullmatch(first) and counts[first.casefold()] == 1
            if is_total or (not row.numbers and may_be_caption(row.cells, self.layout.numeric, counts)):
                lines.add(row.line)
            elif _EXTREME.fullmatch(first) and counts[first.casefold()] == 1:
                continue
            elif self._is_point(row.cells) or (row.numbers and not self._is_footer(row.cells, True)):
                break
        return lines

    def _repeats_header(self, cells: list[str]) -> bool:
        names = [name.casefold() for name in self.layout.names or () if name]
        are_units = len(cells) > 1 and holds_units(cells) and not self._is_point(cells)
        return are_units or [cell.casefold() for cell in cells if cell] == names

    def _is_point(self, cells: list[str]) -> bool:
        layout = self.layout
        return len(cells) == layout.width and is_point(cells, layout.names, layout.numeric)

    def _check_units(self, row: Row) -> None:
        """Joined files repeat their row of units, and need not agree."""
        layout = self.layout
        units = (
            units_in(row, layout.width, layout.aligned)
            if holds_units(row.cells) and not is_rule(row.cells)
            else []
        )
        for name, above, below in zip(layout.columns, layout.units, units, strict=False):
            if above and below and above != below:
                raise DataError(
                    f"{layout.source}: line {row.line} gives {name} in [{below}], but above in [{above}]. "
                    "Convert one part."
                )

    def _is_summary(self, cells: list[str], above: list[list[str]]) -> bool:
        first = next(filter(None, cells))
        column = cells.index(first)
        word = SUMMARY.fullmatch(first)
        if column in self.layout.numeric:
            return bool(word or _EXTREME.fullmatch(first))
        if not word or first.casefold() in self.choices:
            return False
        # Only in the first block are all the rows above at hand.
        if self.footer or not self.is_first_block or not self._may_be_run(cells, column):
            return True
        if sums_up(word, cells, above):
            return True
        self.choices.add(first.casefold())
        return False

    def _may_be_run(self, cells: list[str], column: int) -> bool:
        """Whether a row has all its numbers, and its first word is not among labels."""
        layout = self.layout
        if len(cells) != layout.width or (layout.names and is_label(layout.names[column])):
            return False
        return all(is_number(cells[at]) for at in layout.numeric)

    def _is_footer(self, cells: list[str], has_number: bool) -> bool:
        filled = [cell for cell in cells if cell]
        if self.layout.aligned and len(cells) != self.layout.width:
            return 2 * sum(map(is_number, cells)) < len(cells) and not is_number(cells[0])
        if has_number or self.layout.width == 1 or all(map(is_missing, cells)) or self._is_point(cells):
            return False
        return (
            len(filled) == 1 or len(cells) < self.layout.width or set(filled) <= set(self.layout.names or ())
        )


def _skipped(source: str, row: Row) -> str:
    word = next(filter(None, row.cells))
    is_total = SUMMARY.fullmatch(word)
    what, mend = ("a total", "move it up") if is_total else ("a caption", "write nan in its empty cells")
    return (
        f"{source}: line {row.line} ({word[:40]!r}) is skipped as {what}. If it is a run or a point, {mend}."
    )


def _without_remark(cells: list[str], width: int) -> list[str]:
    """Without a comment that follows a whole row."""
    if len(cells) > width and cells[width].startswith("#"):
        return cells[:width]
    if len(cells) >= width and "#" in cells[width - 1]:
        number = _REMARK.split(cells[width - 1])[0]
        return [*cells[: width - 1], number] if is_number(number) else cells
    return cells
