"""What calamine does not tell of a workbook: its size before it is loaded, and its hidden rows.

A sheet is loaded as one rectangle, so a stray cell far away costs as much memory as a full sheet.
"""

import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from xml.etree import ElementTree

from lofty import limits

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


def sheet_facts(path: Path, position: int) -> Sheet:
    """An old .xls is no archive of XML, and tells nothing."""
    if not zipfile.is_zipfile(path):
        return Sheet()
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


def check_size(path: Path) -> None:
    limits.check(path.stat().st_size, limits.WORKBOOK_BYTES, "bytes", str(path))
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(size, limits.WORKBOOK_BYTES, "bytes once unzipped", str(path))
        for part in archive.namelist():
            if "worksheets/" in part:
                check_extent(*_excel_extent(archive.read(part)), path)
            elif part == "content.xml":
                for sheet in _open_document_sheets(archive.read(part)):
                    check_extent(sheet.rows, sheet.columns, path)


def check_extent(rows: int, columns: int, path: Path) -> None:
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
    sheets, row, column = [Sheet()], 0, 0
    for tag in _OPEN_TAG.finditer(content):
        kind, attributes = tag.groups()
        count = int(repeats[1]) if (repeats := _REPEATS.search(attributes)) else 1
        if kind == b"table":
            sheets, row = [*sheets, Sheet()], 0
        elif kind == b"table-row":
            if re.search(rb'visibility="(collapse|filter)"', attributes):
                sheets[-1].hidden.append(range(row + 1, row + count + 1))
            row, column = row + count, 0
        else:
            if span := _SPANS.search(attributes):
                sheets[-1].merged.append((row - 1, row + int(span[1]) - 2, column))
            column += count
            if b"value" in attributes:
                sheets[-1].rows, sheets[-1].columns = row, max(sheets[-1].columns, column)
    return sheets[1:]
