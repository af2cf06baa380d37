"""A model on a full grid, and the files that hold it for people, spreadsheets and MATLAB."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, ndimage

from lofty.arrays import Array
from lofty.errors import DataError
from lofty.export.grid import points_within
from lofty.export.identifiers import MATLAB_KEYWORDS, identifiers
from lofty.export.model import Model, rms
from lofty.export.predictions import ENDS, predictions
from lofty.io.writing import write_csv, writing_to
from lofty.progress import counted

SHEET_ROWS = 2**20
_ROWS_AT_A_TIME = 8192


@dataclass(frozen=True)
class Table:
    model: Model
    axes: list[Array]
    """Each input's breakpoints. In rows, the last input changes fastest."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @cached_property
    def varying(self) -> list[int]:
        """The inputs that have more than one breakpoint. Arrays of values have an axis for each."""
        return [at for at, count in enumerate(self.shape) if count > 1]

    def blocks(self, work: str) -> Iterator[Array]:
        """The points of the grid, some rows at a time. `work` says what is done with them."""
        cells = math.prod(self.shape)
        for start in counted(work, range(0, cells, _ROWS_AT_A_TIME)):
            rest, columns = np.arange(start, min(start + _ROWS_AT_A_TIME, cells)), []
            for points in reversed(self.axes):
                rest, place = np.divmod(rest, len(points))
                columns.append(points[place])
            yield np.column_stack(columns[::-1])

    @cached_property
    def values(self) -> Array:
        """(outputs, *breakpoints)."""
        return self.gridded(np.vstack([self.model.predict(x) for x in self.blocks("Predicting the table")]))

    def gridded(self, rows: Array) -> Array:
        """From (cells, columns) to (columns, *breakpoints)."""
        return rows.T.reshape(-1, *([self.shape[at] for at in self.varying] or [1]))

    def deviations(self) -> Array:
        """Each output's RMS error of linear interpolation, at random points within the grid."""
        count = int(np.clip(2 ** (25 - len(self.varying)), 64, 4096))  # Each reads every corner of its cell.
        x = points_within(self.model.data.space, dict(enumerate(self.axes)), count, seed=2)
        places = [np.interp(x[:, at], self.axes[at], np.arange(self.shape[at])) for at in self.varying or [0]]
        linear = [ndimage.map_coordinates(each, places, order=1, mode="nearest") for each in self.values]
        return rms(np.transpose(linear) - self.model.predict(x))

    def frames(self) -> Iterator[pd.DataFrame]:
        return (predictions(self.model, x) for x in self.blocks("Writing the rows"))


def write_rows(table: Table, path: Path) -> None:
    with writing_to(path) as stream:
        for block, frame in enumerate(table.frames()):
            write_csv(frame, stream, header=block == 0)


def check_sheet(table: Table) -> None:
    if (cells := math.prod(table.shape)) >= SHEET_ROWS:
        raise DataError(
            f"The table has {cells:,} rows, and an Excel sheet holds {SHEET_ROWS - 1:,} under its header. "
            "Give a coarser --grid, or export a .csv or .mat file."
        )


def write_workbook(table: Table, path: Path, about: list[str]) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet, notes = book.add_worksheet("Table"), book.add_worksheet("About")
        sheet.freeze_panes(1, 0)
        row = 0
        for frame in table.frames():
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


def write_matlab(table: Table, path: Path, about: list[str]) -> None:
    """A vector of breakpoints for each input, and arrays in the order of `ndgrid` for each output."""
    model, space = table.model, table.model.data.space
    outputs = [name + end for end in ENDS for name in model.data.outputs]
    names = identifiers(
        [*space.names, *outputs], taken=["inputs", "outputs", "about", *MATLAB_KEYWORDS.split()]
    )
    ends = table.gridded(
        np.vstack([np.hstack(model.interval(x, 0.95)) for x in table.blocks("Predicting the intervals")])
    )
    variables: dict[str, Any] = dict(zip(names, [*table.axes, *table.values, *ends], strict=True))
    inputs, outputs = names[: len(space)], names[len(space) :][: len(model.data.outputs)]
    renamed = zip([*space.names, *model.data.outputs], inputs + outputs, strict=True)
    about = about + [f"{name} is called {new}." for name, new in renamed if name != new]
    texts = {"inputs": [inputs[at] for at in table.varying], "outputs": outputs, "about": about}
    variables |= {key: np.array(lines, dtype=object) for key, lines in texts.items()}
    with path.open("wb") as file:
        io.savemat(file, variables, oned_as="column")
