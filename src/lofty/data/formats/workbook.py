"""Spreadsheets."""

import re
import zipfile
import zlib
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from lofty.data import limits
from lofty.data.formats.body import Body
from lofty.data.formats.grid import ROWS_TO_SURVEY, Row, find_layout
from lofty.data.names import listed, locate
from lofty.errors import DataError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read(path: Path, sheet: str | None) -> pd.DataFrame:
    """The named sheet, or the only one that holds a table."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            chosen = [names[at] for at in locate([sheet], names, str(path), "sheet")] if sheet else names
            sheets = {name: _rows(book, name) for name in chosen}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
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
    return Body(layout).frame(sheets[name])


def _rows(book: CalamineWorkbook, name: str) -> list[Row]:
    grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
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


def _check_size(path: Path) -> None:
    limits.check(path.stat().st_size, limits.WORKBOOK_BYTES, "bytes", str(path))
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once unzipped", str(path))
        # A sheet is loaded as one rectangle, so a stray cell far away costs as much as a full sheet.
        for part in (part for part in archive.namelist() if "worksheets/" in part):
            sheet = archive.read(part)
            filled = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,8})"[^>]*(?<!/)>', sheet)
            letters = max(
                (column for column, _ in filled), key=lambda column: (len(column), column), default=b""
            )
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
            rows = max((int(row) for _, row in filled), default=0)
            limits.check(
                rows * columns, limits.SHEET_CELLS, f"cells up to {letters.decode()}{rows}", str(path)
            )
