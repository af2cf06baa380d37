"""A table as rows, in a CSV file or a workbook."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from lofty.errors import DataError
from lofty.export.table import LookupTable
from lofty.io.writing import write_csv, writing_to

SHEET_ROWS = 2**20
SHEET_COLUMNS = 2**14


def write_rows(table: LookupTable, path: Path) -> None:
    with writing_to(path) as stream:
        for block, frame in enumerate(_frames(table)):
            write_csv(frame, stream, header=block == 0)


def check_sheet(table: LookupTable) -> None:
    if (cells := math.prod(table.shape)) >= SHEET_ROWS:
        raise DataError(
            f"The table has {cells:,} rows, and an Excel sheet holds {SHEET_ROWS - 1:,} under its header. "
            "Give a coarser --grid, or export a .csv or .mat file."
        )
    each = (9 if table.baseline else 3) + table.draws
    if len(table.axes) + each * len(table.model.data.outputs) > SHEET_COLUMNS:
        raise DataError(
            f"An Excel sheet holds {SHEET_COLUMNS:,} columns. Take fewer draws, or export a .mat file."
        )


def write_workbook(table: LookupTable, path: Path, about: list[str]) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet("Table")
        notes = book.add_worksheet("About")
        sheet.freeze_panes(1, 0)
        row = 0
        for frame in _frames(table):
            if not row:
                sheet.set_column(0, frame.shape[1] - 1, 13)
                for column, name in enumerate(frame):
                    sheet.write_string(0, column, name, book.add_format({"bold": True}))
            # The plain `write` would take some texts for formulas or links.
            writers = [
                sheet.write_number if kind == "float64" else sheet.write_string for kind in frame.dtypes
            ]
            for cells in frame.to_numpy().tolist():
                row += 1
                for column, cell in enumerate(cells):
                    writers[column](row, column, cell)
        for row, line in enumerate(about):
            notes.write_string(row, 0, line)


def _frames(table: LookupTable) -> Iterator[pd.DataFrame]:
    """The columns of `lofty predict`, with those of the baseline, and then those of the draws."""
    data = table.model.data
    columns = table.columns()
    for at, name in enumerate(data.outputs if table.draws else ()):
        columns += [(f"{name}_draw_{number}", y[at]) for number, y in enumerate(table.dispersed, start=1)]
    flat = [np.broadcast_to(values, table.shape).ravel() for _, values in columns]
    for rows, x in table.blocks("Writing the rows"):
        values = pd.DataFrame(np.transpose([y[rows] for y in flat]), columns=[name for name, _ in columns])
        yield pd.concat([pd.DataFrame(data.space.columns(x)), values], axis=1)
