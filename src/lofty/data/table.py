"""Named columns of numbers, text and fields, which remember where they came from."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lofty import names as naming
from lofty.arrays import Array, Indices, Mask
from lofty.data import roles
from lofty.data.fields import Snapshot, holds_fields, snapshots_in
from lofty.errors import DataError

ONE_ROW_A_RUN = (
    "That is a column for each setting of an input. lofty needs a row for each run: stack those columns into "
    "one, with the setting in a column beside it."
)


@dataclass(frozen=True)
class Table:
    source: str
    names: tuple[str, ...]
    values: Array
    """(rows, columns). NaN where a cell is empty or holds text."""
    text: Mapping[int, Mapping[int, str]] = field(default_factory=dict)
    """By column, then by row: the cells that hold something other than a number."""
    lines: Any = None
    """If it was read, the pandas index that gives each row's line, or its file and line."""
    row_numbers: Any = None
    """Each row's number in the whole table, if this is a part of one."""
    has_header: bool = True
    conditions: Sequence[str] = ()
    """The columns that were taken from the headers of polars."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By name, what a row of units says."""
    warnings: Sequence[str] = ()
    """What the reader saw that may not be meant, such as hidden rows."""
    coded: bool = False
    """It was a bare array of numbers, which can give a choice only by its position."""
    fields: Mapping[int, Mapping[int, Snapshot]] = field(default_factory=dict)
    """By column, then by row: the cells that hold a field. Their `values` are NaN."""
    designations: Mapping[str, Collection[str]] = field(default_factory=dict)
    """By name, the cells such as 0012, as they were written."""

    @classmethod
    def of(cls, columns: Any, source: str, **origin: Any) -> Self:
        """From a DataFrame, or a mapping of names to columns. A lone value fills its column."""
        names = tuple(str(name) for name in columns)
        given = [column for _, column in columns.items()]
        fields = {
            at: snapshots_in(column, f"{source}: {names[at]}")
            for at, column in enumerate(given)
            if holds_fields(column)
        }
        for at, runs in fields.items():
            given[at] = np.full(len(runs), np.nan)
        for at, runs in fields.items():
            if len(runs) != (count := max(map(np.size, given))):
                raise DataError(
                    f"{source}: {names[at]} has {len(runs)} run(s), but another column has {count}."
                )
        try:
            cells = np.broadcast_arrays(*map(np.atleast_1d, given))
        except ValueError:
            raise DataError(f"The columns of {source} differ in length.") from None
        if not cells or cells[0].ndim > 1:
            raise DataError(f"{source} must hold one column of numbers for each name.")
        numbers, text = zip(*map(_numbers, cells), strict=True)
        found = {column: words for column, words in enumerate(text) if words}
        origin["has_header"] = any(isinstance(name, str) for name in columns)
        stated = getattr(columns, "attrs", {})
        origin |= {key: stated[key] for key in ("conditions", "units") if key in stated}
        origin["fields"] = {at: _by_row(runs) for at, runs in fields.items()}
        origin["designations"] = dict(zip(names, map(_designations, cells), strict=True))
        return cls(source, names, np.array(numbers).T, found, **origin)

    def with_field(self, name: str, runs: Sequence[Snapshot | None]) -> Self:
        """With one more column, which holds each row's field."""
        return replace(
            self,
            names=(*self.names, name),
            values=np.c_[self.values, np.full(len(self), np.nan)],
            fields={**self.fields, len(self.names): _by_row(runs)},
        )

    def __len__(self) -> int:
        return len(self.values)

    def locate(self, names: Sequence[str]) -> list[int]:
        found = self.match(names)
        for name in (name for name, at in zip(names, found, strict=True) if at is None):
            self.check_not_transposed([name])
            self._check_not_wide(name)
        return naming.locate(names, self.names, self.source)

    def check_not_transposed(self, names: Sequence[str]) -> None:
        """Refuse a table that has one of these names, or well-known ones, down its first column."""
        words = list(self.text.get(0, {}).values())
        if len(set(words)) == len(words) == len(self) > 0 and (
            set(naming.match(names, words)) - {None} or any(map(roles.is_result, words))
        ):
            raise DataError(
                f"{self.source} is transposed: its names ({naming.listed(words[:4])}) run down the first "
                "column. lofty needs a column for each name, and a row for each run."
            )

    def _check_not_wide(self, name: str) -> None:
        """As in `CL_M0.2, CL_M0.3`, or `Re=1e5, Re=2e5`."""
        alike: dict[str, list[str]] = {}
        for own in self.names:
            alike.setdefault(re.sub(r"-?\d[\d.,e]*", "#", naming.folded(own)), []).append(own)
        for pattern, columns in alike.items():
            named = re.search(rf"(?<![a-z]){re.escape(naming.folded(name))}(?![a-z#])", pattern)
            if len(set(columns)) > 1 and (named or re.search("[=@] ?#", pattern)):
                raise DataError(
                    f"{self.source} has no column {name!r}, but {naming.listed(columns[:3])}. {ONE_ROW_A_RUN}"
                )

    def match(self, names: Sequence[str]) -> list[int | None]:
        return naming.match(names, self.names, self.source)

    def named(self, names: Sequence[str]) -> Self:
        """Itself or, if it has no header, with these names for its columns."""
        if self.has_header:
            return self
        self.check_not_transposed(names)
        if len(names) != len(self.names):
            raise DataError(
                f"{self.source} has no header, and {len(self.names)} columns where {naming.listed(names)} "
                f"would be {len(names)}. Add a line that names them."
            )
        return replace(self, names=tuple(names), has_header=True)

    def only(self, names: Sequence[str]) -> Self:
        """Those of the named columns that it has."""
        found = {name: at for name, at in zip(names, self.match(names), strict=True) if at is not None}
        units = {name: self.unit(at) for name, at in found.items()}
        return replace(self.columns(list(found.values())), names=tuple(found), units=units)

    def columns(self, kept: Sequence[int]) -> Self:
        text = {column: self.text[at] for column, at in enumerate(kept) if at in self.text}
        fields = {column: self.fields[at] for column, at in enumerate(kept) if at in self.fields}
        names = tuple(self.names[at] for at in kept)
        return replace(self, names=names, values=self.values[:, kept], text=text, fields=fields)

    def rows(self, kept: Indices) -> Self:
        """Some of its rows, in their order. They remember their places."""
        if len(kept) == len(self):
            return self
        now_at = dict(zip(kept.tolist(), range(len(kept)), strict=True)) if self.text or self.fields else {}
        text = _renumbered(self.text, now_at)
        return replace(
            self,
            values=self.values[kept],
            text={column: words for column, words in text.items() if words},
            fields=_renumbered(self.fields, now_at),
            lines=None if self.lines is None else self.lines[kept],
            row_numbers=kept + 1 if self.row_numbers is None else np.asarray(self.row_numbers)[kept],
        )

    def without_results(self, rows: Sequence[int], keep: Collection[int | None]) -> Self:
        """With these rows emptied, but for the columns to keep."""
        if not rows:
            return self
        values = self.values.copy()
        emptied = set(rows)
        values[np.ix_(rows, [at not in keep for at in range(len(self.names))])] = np.nan
        text = {
            column: {row: word for row, word in words.items() if column in keep or row not in emptied}
            for column, words in self.text.items()
        }
        fields = {
            column: {row: one for row, one in snapshots.items() if row not in emptied}
            for column, snapshots in self.fields.items()
        }
        return replace(self, values=values, text=text, fields=fields)

    def missing(self) -> Mask:
        """(rows, columns): which cells hold neither a number nor a field."""
        missing: Mask = np.isnan(self.values)
        for column, snapshots in self.fields.items():
            missing[list(snapshots), column] = False
        return missing

    def words(self, column: int) -> list[str]:
        """Each cell of a column as text."""
        text = self.text.get(column, {})
        numbers, which = np.unique(self.values[:, column], return_inverse=True)
        spelled = ["" if np.isnan(number) else f"{number:.15g}" for number in numbers]
        return [text[row].strip() if row in text else spelled[at] for row, at in enumerate(which.tolist())]

    def cells(self, row: int) -> dict[str, Any]:
        """One row by name, with text as text and fields as fields."""
        others: dict[int, Mapping[int, Any]] = {**self.text, **self.fields}
        cells = {self.names[at]: column[row] for at, column in others.items() if row in column}
        return dict(zip(self.names, self.values[row].tolist(), strict=True)) | cells

    def coded_values(self) -> Array:
        """The values, all finite, with a number for each distinct word in a column of text."""
        values = np.nan_to_num(self.values, posinf=0, neginf=0)
        for column in self.text:
            values[:, column] = np.unique(self.words(column), return_inverse=True)[1]
        return values

    def unit(self, column: int) -> str:
        """A column's unit, from its name or from a row of units. Empty if none was written."""
        name = self.names[column]
        return naming.split_unit(name)[1] or naming.unit_spelling(self.units.get(name, ""))

    def points(self, columns: Sequence[int]) -> Array:
        """Columns of inputs: every cell must be a finite number."""
        values = self._numbers(columns)
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            raise self.no_number(row, columns[column])
        return values

    def no_number(self, row: int, column: int) -> DataError:
        if column in self.fields:
            return DataError(f"{self.source}: {self.names[column]} is a field, so it cannot be an input.")
        if word := self.text.get(column, {}).get(row):
            return DataError(f"{self.place(row, column)} holds {word[:40]!r}, which is not a number.")
        fault = "is empty or NaN" if np.isnan(self.values[row, column]) else "is infinite"
        return DataError(
            f"{self.place(row, column)} {fault}, and an input needs a finite number. "
            "Fill it in, or remove the row."
        )

    def results(self, columns: Sequence[int]) -> Array:
        """Columns of outputs, with NaN for each value that is missing or infinite."""
        values = self._numbers(columns)
        return np.where(np.isfinite(values), values, np.nan)

    def place(self, row: int, column: int) -> str:
        where = f"{self.source}: row {row + 1 if self.row_numbers is None else self.row_numbers[row]}"
        if self.files is not None:
            where = "{}: line {}".format(*self.lines[row])
        elif self.lines is not None:
            where += f" (line {self.lines[row]})"
        return f"{where} of column {self.names[column]}"

    @property
    def files(self) -> Any:
        """If it joins several files, the one that each row came from."""
        return self.lines.get_level_values(0) if self.lines is not None and self.lines.nlevels > 1 else None

    def _numbers(self, columns: Sequence[int]) -> Array:
        for column in columns:
            for row, word in self.text.get(column, {}).items():
                if not naming.is_none(word):
                    raise self.no_number(row, column)
        return np.ascontiguousarray(self.values[:, columns])


def _by_row(runs: Sequence[Snapshot | None]) -> dict[int, Snapshot]:
    return {row: snapshot for row, snapshot in enumerate(runs) if snapshot}


def _renumbered(
    cells: Mapping[int, Mapping[int, Any]], now_at: Mapping[int, int]
) -> dict[int, dict[int, Any]]:
    return {
        column: {now_at[row]: cell for row, cell in rows.items() if row in now_at}
        for column, rows in cells.items()
    }


def _designations(cells: Any) -> set[str]:
    return set() if cells.dtype.kind in "fiub" else set(filter(naming.is_designation, set(map(str, cells))))


def _numbers(cells: Any) -> tuple[Array, dict[int, str]]:
    if cells.dtype.kind in "fiub":
        return cells.astype(float), {}
    numbers = np.full(len(cells), np.nan)
    text = {}
    for row, word in enumerate(map(str, cells)):
        try:
            # Python would read the label 1_2 as twelve.
            numbers[row] = float(word.replace("_", "?"))
        except ValueError:
            if word.strip() and (isinstance(cells[row], str) or word not in ("None", "<NA>", "NaT")):
                text[row] = word
    if set(text.values()) == {"None"} and np.isfinite(numbers).any():
        return numbers, {}
    for row in np.flatnonzero(numbers % 1 == 0).tolist() if text else ():
        if naming.is_padded(word := str(cells[row])):
            numbers[row] = np.nan
            text[row] = word
    return numbers, text
