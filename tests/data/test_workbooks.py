import contextlib
import random
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xlwt

import lofty
from lofty import limits

FIXTURES = Path(__file__).parent / "fixtures"
TABLE = {"alpha": [-2.5, 0, 4.125], "Re": [2e5, 5e5, 1.5e6], "CL": [-0.05, 0.225, 1.234]}
NUMBER = '<table:table-cell office:value-type="float" office:value="{}"{}/>'
WORD = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
BLANK = '<table:table-cell table:number-columns-repeated="{}"/>'


def row(cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'


def open_document(path, below=""):
    rows = row("".join(map(WORD.format, TABLE)) + BLANK.format(16381))
    for values in zip(*TABLE.values(), strict=True):
        rows += row("".join(NUMBER.format(value, "") for value in values))
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Runs">{rows}{below}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def workbook(path):
    if path.suffix == ".ods":
        return open_document(path)
    if path.suffix == ".xls":
        return shutil.copyfile(FIXTURES / "runs.xls", path)
    pd.DataFrame(TABLE).to_excel(path, index=False)
    return path


@pytest.fixture(params=[".xlsx", ".xls", ".ods"])
def book(request, tmp_path):
    return workbook(tmp_path / f"runs{request.param}")


def test_each_kind_gives_the_table(book):
    assert lofty.read(book).to_dict("list") == TABLE


def test_each_kind_has_a_limit_on_cells(book, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_CELLS", 11)
    with pytest.raises(lofty.DataError, match=r"more than 11 cells in a sheet, up to C\d"):
        lofty.read(book)


def test_each_kind_cut_short_gets_a_message(book):
    book.write_bytes(book.read_bytes()[:700])
    with pytest.raises(lofty.DataError, match="cannot be read as a spreadsheet"):
        lofty.read(book)


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_damaged_archive_gives_a_table_or_a_message(tmp_path, suffix):
    path, rng = workbook(tmp_path / f"runs{suffix}"), random.Random(0)
    whole = path.read_bytes()
    # The directory, at the end, is what no checksum guards.
    for at in range(len(whole) - 120, len(whole)):
        path.write_bytes(whole[:at] + bytes([rng.choice([1, 255])]) + whole[at + 1 :])
        with contextlib.suppress(lofty.DataError):
            assert lofty.read(path).to_dict("list") == TABLE


def test_text_with_a_spreadsheets_suffix(tmp_path):
    pd.DataFrame(TABLE).to_csv(tmp_path / "logger.xls", sep="\t", index=False)
    assert lofty.read(tmp_path / "logger.xls").to_dict("list") == TABLE


def test_repeated_blank_cells_do_not_count(tmp_path):
    path = open_document(tmp_path / "a.ods", row(BLANK.format(16384), 1_048_570))
    assert lofty.read(path).to_dict("list") == TABLE


def test_repeated_numbers_are_refused_before_loading(tmp_path, monkeypatch):
    monkeypatch.delattr("lofty.io.formats.workbook.CalamineWorkbook")
    numbers = row(NUMBER.format(1, ' table:number-columns-repeated="90"'), 1_000_000)
    with pytest.raises(lofty.DataError, match="up to CL1000004"):
        lofty.read(open_document(tmp_path / "a.ods", numbers))


def test_merged_and_hidden_rows_in_an_open_document(tmp_path):
    spanning = row(NUMBER.format(7, ' table:number-rows-spanned="2"') + NUMBER.format(1, "") * 2)
    covered = row("<table:covered-table-cell/>" + NUMBER.format(2, "") * 2)
    hidden = covered.replace("<table:table-row", '<table:table-row table:visibility="filter"')
    with pytest.warns(lofty.DataWarning, match=r"hidden or filtered rows \(6\)"):
        assert lofty.read(open_document(tmp_path / "a.ods", spanning + hidden)).alpha.tolist()[3:] == [7, 7]


@pytest.mark.parametrize("hidden", [False, True])
def test_hidden_rows_of_an_old_workbook_are_named(tmp_path, recwarn, hidden):
    book = xlwt.Workbook()
    book.add_sheet("notes").write(0, 0, "Clean wing")
    sheet = book.add_sheet("runs")
    for row, cells in enumerate([("alpha", "CL"), (0, 0.1), (2, 0.3), (4, 0.5)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.row(2).hidden = hidden
    book.save(tmp_path / "old.xls")
    assert lofty.read(tmp_path / "old.xls")["CL"].tolist() == [0.1, 0.3, 0.5]
    assert ["hidden or filtered rows (3)" in str(warning.message) for warning in recwarn] == [True] * hidden
