"""Spreadsheets."""

import zipfile
import zlib
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from lofty.errors import DataError
from lofty.io.formats.body import Body
from lofty.io.formats.cells import is_number
from lofty.io.formats.layout import ROWS_TO_SURVEY, Row, find_layout
from lofty.io.formats.workbook_xml import Sheet, check_extent, check_size, sheet_facts
from lofty.io.writing import WORKBOOKS
from lofty.names import listed, locate

_SIGNATURES = (b"PK", b"\xd0\xcf")
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    UnicodeError,
    LookupError,
    SyntaxError,
)


def recognises(path: Path) -> bool:
    """Data loggers often give tab-separated text the suffix .xls, so that Excel opens it."""
    if path.suffix.lower() not in WORKBOOKS:
        return False
    with path.open("rb") as file:
        return file.read(2) in _SIGNATURES


def read(path: Path, sheet: str | None) -> pd.DataFrame:
    """The named sheet, or the only one that holds a table."""
    try:
        check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            chosen = [names[at] for at in locate([sheet], names, str(path), "sheet")] if sheet else names
            facts = {name: sheet_facts(path, names.index(name)) for name in chosen}
            sheets = {name: _rows(book, name, path, facts[name]) for name in chosen}
    except _DAMAGE as error:
        raise DataError(
            f"{path} cannot be read as a spreadsheet ({error}). Save it again, or as CSV."
        ) from None
    layouts = {name: find_layout(rows[:ROWS_TO_SURVEY], str(path)) for name, rows in sheets.items()}
    found = {name: layout for name, layout in layouts.items() if layout}
    tables = {name: layout for name, layout in found.items() if layout.names} or found
    if not tables:
        raise DataError(f"{path} holds no table of numbers.")
    if len(tables) > 1:
        raise DataError(
            f"{path} has a table on each of {listed(tables)}. Choose one, as in "
            f"'{path}#{next(iter(tables))}'."
        )
    ((name, layout),) = tables.items()
    frame = Body(layout).frame(sheets[name])
    hidden = {
        line
        for lines in facts[name].hidden
        for line in range(lines.start, min(lines.stop, sheets[name][-1].line + 1))
    }
    if lines := sorted(hidden.intersection(frame.index)):
        frame.attrs["doubts"] = [
            f"{path} has hidden or filtered rows ({listed(map(str, lines))}), which are read too. "
            "To leave them out, delete them, or give them the status rejected."
        ]
    return frame


def _rows(book: CalamineWorkbook, name: str, path: Path, facts: Sheet) -> list[Row]:
    knows_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    last_row, last_column = sheet.end or (0, 0)
    check_extent(last_row + 1, last_column + 1, path)
    grid = sheet.to_python(skip_empty_area=False)
    merged = (
        [(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges]
        if knows_merges
        else facts.merged
    )
    for top, bottom, column in merged:
        for cells in grid[top + 1 : bottom + 1]:
            # A heading that is merged down beside a row of units is no value of that row.
            if column < len(cells) and any(is_number(_spelled(cell)) for cell in cells):
                cells[column] = grid[top][column]
    rows = ((line, [_spelled(cell) for cell in cells]) for line, cells in enumerate(grid, 1))
    return [
        Row(line, cells, commented=next(filter(None, cells)).startswith("# "))
        for line, cells in rows
        if any(cells)
    ]


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        # With an exponent, 1.234 cannot be mistaken for a thousand and more.
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.17e}"
    return str(cell).strip()
