"""Spreadsheets.

calamine reads their cells. It does not tell which rows are hidden, or how large a sheet is before it is
loaded as one rectangle, so those are found in the workbook's XML or, for an old .xls, by xlrd.
"""

import io
import re
import struct
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from xml.etree import ElementTree

import pandas as pd
import xlrd
from python_calamine import CalamineError, CalamineWorkbook

from lofty import limits
from lofty.errors import DataError
from lofty.io.formats import headings
from lofty.io.formats.body import Body
from lofty.io.formats.cells import is_number
from lofty.io.formats.layout import ROWS_TO_SURVEY, Row, find_layout
from lofty.io.writing import WORKBOOKS
from lofty.names import listed, locate

_SIGNATURES = (b"PK", b"\xd0\xcf")
_DAMAGE = (
    CalamineError,
    xlrd.XLRDError,
    xlrd.compdoc.CompDocError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    UnicodeError,
    LookupError,
    SyntaxError,
)
_FILLED_EXCEL_CELL = re.compile(rb'<(?:\w+:)?c(?: [^<>]{0,200}?)? r="([A-Z]{1,3})(\d{1,8})"[^<>]*(?<!/)>')
_OPEN_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)((?:\s[^<>]*)?)/?>")
_HIDDEN_EXCEL_ROW = re.compile(rb'<(?:\w+:)?row(?=[^<>]* hidden="(?:1|true)")[^<>]* r="(\d{1,8})"')
_SPANS = re.compile(rb'rows-spanned="(\d{1,8})"')
_REPEATS = re.compile(rb'-repeated="(\d{1,20})"')


@dataclass
class Sheet:
    rows: int = 0
    columns: int = 0
    hidden: list[range] = field(default_factory=list)
    """Rows, numbered from 1."""
    merged: list[tuple[int, int, int]] = field(default_factory=list)
    """The first row, last row and column of each merged cell, numbered from 0. Only for OpenDocument."""


def recognises(path: Path) -> bool:
    """Data loggers often give tab-separated text the suffix .xls, so that Excel opens it."""
    if path.suffix.lower() not in WORKBOOKS:
        return False
    with path.open("rb") as file:
        return file.read(2) in _SIGNATURES


def read(path: Path, sheet: str | None) -> pd.DataFrame:
    """The named sheet, or the only one that holds a table."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            chosen = [names[at] for at in locate([sheet], names, str(path), "sheet")] if sheet else names
            facts = {name: _sheet_facts(path, names.index(name)) for name in chosen}
            sheets = {name: _rows(book, name, path, facts[name]) for name in chosen}
    except _DAMAGE as error:
        raise DataError(
            f"{path} cannot be read as a spreadsheet ({error}). Save it again, or as CSV."
        ) from None
    sections = {
        name: headings.find_sections(((row.line, "\t".join(row.cells)) for row in rows), str(path))
        for name, rows in sheets.items()
    }
    for name, headed in sections.items():
        if headed:
            sheets[name] = [row for row in sheets[name] if row.line not in headed.skipped]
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
    if headed := sections[name]:
        frame = headed.with_values(frame, str(path))
    hidden = {
        line
        for lines in facts[name].hidden
        for line in range(lines.start, min(lines.stop, sheets[name][-1].line + 1))
    }
    if lines := sorted(hidden.intersection(frame.index)):
        frame.attrs.setdefault("warnings", []).append(
            f"{path} has hidden or filtered rows ({listed(map(str, lines))}), which are read too. "
            "To leave them out, delete them, or give them the status rejected."
        )
    return frame


def _rows(book: CalamineWorkbook, name: str, path: Path, facts: Sheet) -> list[Row]:
    knows_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    last_row, last_column = sheet.end or (0, 0)
    _check_extent(last_row + 1, last_column + 1, path)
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


def _sheet_facts(path: Path, position: int) -> Sheet:
    if not zipfile.is_zipfile(path):
        return _old_excel_sheet(path, position)
    with zipfile.ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _open_document_sheets(archive.read("content.xml"))[position]
        book, links = (
            ElementTree.fromstring(archive.read(part))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        link = next(
            value for key, value in book.findall(".//{*}sheet")[position].items() if key.endswith("}id")
        )
        target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
        hidden = _HIDDEN_EXCEL_ROW.findall(archive.read(target[1:] if target[0] == "/" else f"xl/{target}"))
    return Sheet(hidden=[range(int(row), int(row) + 1) for row in hidden])


def _old_excel_sheet(path: Path, position: int) -> Sheet:
    with xlrd.open_workbook(
        path,
        io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    ) as book:
        rows = book.sheet_by_index(position).rowinfo_map
    return Sheet(hidden=[range(row + 1, row + 2) for row, layout in rows.items() if layout.hidden])


def _check_size(path: Path) -> None:
    limits.check(path.stat().st_size, limits.WORKBOOK_BYTES, "bytes", str(path))
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once unzipped", str(path))
        for part in archive.namelist():
            if "worksheets/" in part:
                _check_extent(*_excel_extent(archive.read(part)), path)
            elif part == "content.xml":
                for sheet in _open_document_sheets(archive.read(part)):
                    _check_extent(sheet.rows, sheet.columns, path)


def _check_extent(rows: int, columns: int, path: Path) -> None:
    what = f"cells in a sheet, up to {_letters(columns)}{rows}"
    limits.check(rows * columns, limits.SHEET_CELLS, what, str(path))


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + ascii_uppercase[(column - 1) % 26] if column else ""


def _excel_extent(sheet: bytes) -> tuple[int, int]:
    filled = _FILLED_EXCEL_CELL.findall(sheet)
    letters = max({column for column, _ in filled}, key=lambda column: (len(column), column), default=b"")
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return max((int(row) for _, row in filled), default=0), columns


def _open_document_sheets(content: bytes) -> list[Sheet]:
    """One tag may stand for any number of rows or cells."""
    sheets = [Sheet()]
    row = 0
    column = 0
    for tag in _OPEN_TAG.finditer(content):
        kind, attributes = tag.groups()
        count = int(repeats[1]) if (repeats := _REPEATS.search(attributes)) else 1
        if kind == b"table":
            sheets.append(Sheet())
            row = 0
        elif kind == b"table-row":
            if re.search(rb'visibility="(collapse|filter)"', attributes):
                sheets[-1].hidden.append(range(row + 1, row + count + 1))
            row += count
            column = 0
        else:
            if span := _SPANS.search(attributes):
                sheets[-1].merged.append((row - 1, row + int(span[1]) - 2, column))
            column += count
            if b"value" in attributes:
                sheets[-1].rows = row
                sheets[-1].columns = max(sheets[-1].columns, column)
    return sheets[1:]
