"""Text separated by commas, semicolons, tabs, bars or spaces. Also Dakota's, SU2's and OpenFOAM's tables."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pandas as pd

from lofty.arrays import Array
from lofty.errors import DataError
from lofty.io.formats.body import Body
from lofty.io.formats.cells import with_points
from lofty.io.formats.layout import ROWS_TO_SURVEY, Layout, Row, find_layout
from lofty.names import is_designation

_DELIMITERS = ("\t", ";", ",", "|", " ")
_COMMENT = re.compile(r'\s*(?!#(N/A|NV|[A-Z/0]+[!?]))(?P<quote>"?)(?P<mark>#+|%+|//|!)')
_WORD = re.compile(r'"([^"]*)"|(\d{4}-\d\d-\d\d \d\d:[\d:.]+|\S+(?: [(\[](?![\d.])[^\])]*[\])])?)')
_TOUCHING_NAN = re.compile(r"(?<=\d)(?=-NaN\b)")
_CELLS_IN_A_BLOCK = 300_000
_LINES_IN_A_CELL = 100


def read(lines: Iterable[str], source: str) -> Iterator[pd.DataFrame]:
    """The table, in blocks of rows. There is always at least one."""
    lines = iter(lines)
    head = _whole_records(lines, ROWS_TO_SURVEY)
    while (
        all(map(_is_prose, head[-10:]))
        and len(head) < 30 * ROWS_TO_SURVEY
        and (more := _whole_records(lines, ROWS_TO_SURVEY))
    ):
        head += more
    delimiter, layout = _survey(head, source)
    body = Body(layout)
    start = layout.first_line
    lines = chain(head[start - 1 :], lines)
    while block := _whole_records(lines, _CELLS_IN_A_BLOCK // layout.width):
        plain = _plain_numbers(block, delimiter, body, start)
        yield body.frame(_rows(block, delimiter, source, start)) if plain is None else plain
        start += len(block)
    if start == layout.first_line:
        yield body.frame([])


def _is_prose(line: str) -> bool:
    return not line.strip() or bool(_COMMENT.match(line))


def _survey(head: Sequence[str], source: str) -> tuple[str, Layout]:
    """The delimiter that finds a header, and cuts the lines most cleanly into numbers."""
    text = "".join(head)
    options: list[tuple[float, str, Layout | DataError]] = []
    splits: dict[str, list[Row]] = {}
    for delimiter in (delimiter for delimiter in _DELIMITERS if delimiter in text or delimiter == "\t"):
        rows = splits.setdefault(delimiter, [])
        try:
            rows += _rows(head, delimiter, source, 1, surveying=True)
            outcome: Layout | DataError | None = find_layout(rows, source, aligned=delimiter == " ")
        except DataError as error:
            outcome = error
        merit = sum(
            row.numbers**2 / sum(map(bool, row.cells))
            for row in rows[len(rows) // 2 :]
            if row.numbers and not row.commented
        )
        if outcome:
            # A tab is tried even where there is none, and stands for a table of one column.
            headed = isinstance(outcome, Layout) and len(outcome.names or ()) > (delimiter != "\t")
            options.append((merit * (3 if headed else 1), delimiter, outcome))
    if options:
        _, delimiter, best = max(options, key=lambda option: option[0])
        if isinstance(best, DataError):
            raise best
        return delimiter, best
    return _without_numbers(splits, source)


def _without_numbers(splits: dict[str, list[Row]], source: str) -> tuple[str, Layout]:
    """A header with no numbers below it yet."""
    firsts = {
        delimiter: next((row for row in rows if not row.commented), rows[-1])
        for delimiter, rows in splits.items()
        if rows
    }
    if not firsts:
        raise DataError(f"{source} is empty.")
    delimiter = next(
        (delimiter for delimiter, row in firsts.items() if len(row.cells) > 1), next(iter(firsts))
    )
    header = firsts[delimiter]
    if any(
        len(row.cells) != len(header.cells)
        for row in splits[delimiter]
        if row.line > header.line and not row.commented and row.cells[0].strip("-")
    ):
        raise DataError(
            f"{source} holds no table of numbers. Give a header line, then one line for each run."
        )
    return delimiter, Layout(source, header.cells, header.line + 1, len(header.cells), delimiter == " ")


def _whole_records(lines: Iterator[str], count: int) -> list[str]:
    """About `count` lines, never ending within a quoted cell."""
    block = list(islice(lines, count))
    quotes = "".join(block).count('"')
    for line in islice(lines, _LINES_IN_A_CELL if quotes % 2 else 0):
        block.append(line)
        if '"' in line and line.count('"') % 2:
            break
    return block


def _plain_numbers(block: list[str], delimiter: str, body: Body, start: int) -> pd.DataFrame | None:
    """The quick way, for a block that holds nothing else."""
    layout = body.layout
    lines = with_points(block, body.marks)
    if lines and lines[0].strip() and not body.footer:
        with suppress(ValueError):
            values = np.loadtxt(lines, delimiter=delimiter.strip(" ") or None, comments=None, ndmin=2)
            if values.shape == (len(block), layout.width) and not _has_designation(lines, delimiter, values):
                return layout.labelled(pd.DataFrame(values, index=range(start, start + len(block))))
    return None


def _has_designation(lines: Sequence[str], delimiter: str, values: Array) -> bool:
    """Whether a column of whole numbers writes its least as 0012 is written."""
    whole = np.flatnonzero((values == values.round()).all(axis=0))
    least = (_split(lines[int(values[:, at].argmin())], delimiter)[at] for at in whole)
    return any(map(is_designation, least))


def _rows(
    lines: Sequence[str], delimiter: str, source: str, start: int, surveying: bool = False
) -> Iterator[Row]:
    at = 0
    while at < len(lines):
        line = lines[at]
        number = start + at
        at += 1
        comment = _COMMENT.match(line)
        if comment and not (comment["quote"] and surveying and number == 1):
            text = comment["quote"] + line[comment.end() :]
        else:
            comment = None
            text = line
        # A cell in quotes may run over several lines.
        if not comment and delimiter != " " and '"' in text and _opens_quote(text, delimiter):
            rest = lines[at : at + _LINES_IN_A_CELL]
            more = next((count + 1 for count, later in enumerate(rest) if later.count('"') % 2), 0)
            if not more:
                raise DataError(f"{source}: line {number} opens a quote that is never closed.")
            text += "".join(rest[:more])
            at += more
        if any(cells := _split(text, delimiter)):
            yield Row(
                number, cells, bool(comment), _header_splits(text, line, delimiter) if surveying else ()
            )


def _opens_quote(text: str, delimiter: str) -> bool:
    return text.count('"') % 2 == 1 and bool(re.search(rf'(^|[{delimiter}]) *"([^"]|"")*$', text))


def _split(text: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return [
            quoted.strip() or word for quoted, word in _WORD.findall(_TOUCHING_NAN.sub(" ", text.strip()))
        ]
    cells = (
        next(
            csv.reader(
                [text.replace("\n", " ")[: csv.field_size_limit()]],
                delimiter=delimiter,
                skipinitialspace=True,
            )
        )
        if '"' in text
        else text.split(delimiter)
    )
    return [cell.strip() for cell in cells]


def _header_splits(text: str, line: str, delimiter: str) -> list[list[str]]:
    if not re.search(r"[^\W\deEdD]", text):
        return []
    # NumPy's savetxt takes any text for a header, and a column may be called #.
    others = [
        _split(text, other) for other in _DELIMITERS if other in text and (text != line or delimiter == " ")
    ]
    return [*others, re.split(r"\s{2,}|\t", text.strip()), _split(line, delimiter)]
