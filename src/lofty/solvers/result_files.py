"""One file of a run's results: JSON, a table, or the history of an iterative solver."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from lofty.data.companions import companion_columns, companion_name, unsettled_mark
from lofty.data.roles import VERDICTS
from lofty.data.table import Table
from lofty.errors import DataError, RunFailed
from lofty.names import locate, match
from lofty.solvers.base import Result
from lofty.solvers.convergence import Unsettled, settled
from lofty.space.bounds import as_number

COUNTERS = {"inner_iter", "outer_iter", "time_iter", "iter", "iteration", "time step"}
STEPS = ("time_iter", "time step", "cur_time", "outer_iter")
"""Columns that may hold one value over a step's inner iterations, the outermost first."""
DERIVATIVE_TOLERANCE = 0.01
"""A derivative that is known this well is still worth having."""


class ResultFile(Protocol):
    @property
    def path(self) -> Path: ...
    @property
    def names(self) -> Sequence[str]: ...

    def rows(
        self,
        columns: Mapping[str, str],
        outputs: Sequence[str],
        swept: Sequence[str],
        converged: tuple[int, float] | None,
    ) -> Result:
        """Its results. `columns` gives, for each name that is wanted from it, the file's own.

        A history must have `converged` within a window and a tolerance. With None, its last row is taken.
        """

    def gradient(self, column: str | None, count: int) -> list[float]:
        """A value for each of `count` variables."""


def open_results(path: Path, names: Sequence[str], sweeps: bool) -> ResultFile:
    """`names` are for the columns of a table that has no header."""
    if path.suffix.lower() == ".json":
        return _JsonFile.read(path, sweeps)
    from lofty.io.readers import read_table  # JSON needs no pandas.

    table = read_table(path)
    if not len(table):
        raise RunFailed(f"{path.name} has no rows")
    return _TableFile(path, table, names)


@dataclass(frozen=True)
class _JsonFile:
    path: Path
    content: Any

    @classmethod
    def read(cls, path: Path, sweeps: bool) -> "_JsonFile":
        found = json.loads(path.read_bytes())
        if sweeps and isinstance(found, dict):
            lists = {key: value for key, value in found.items() if isinstance(value, list)}
            rows = [found | dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
            found = rows if lists else found
        return cls(path, [_flattened(row) for row in found] if isinstance(found, list) else _flattened(found))

    @property
    def names(self) -> list[str]:
        rows = self.content if isinstance(self.content, list) else [self.content]
        return list(dict.fromkeys(key for row in rows if isinstance(row, dict) for key in row))

    def rows(
        self,
        columns: Mapping[str, str],
        outputs: Sequence[str],
        swept: Sequence[str],
        converged: tuple[int, float] | None,
    ) -> Result:
        keys = self.names
        found = match(list(columns.values()), keys, self.path.name)
        renamed = {
            name: column if at is None else keys[at]
            for (name, column), at in zip(columns.items(), found, strict=True)
            if name != column
        }
        if isinstance(self.content, list):
            return [_renamed(row, renamed) for row in self.content]
        result: Result = _renamed(self.content, renamed)
        return result

    def gradient(self, column: str | None, count: int) -> list[float]:
        values = self.content
        if isinstance(values, dict):
            values = values[self.names[locate([column or "gradient"], self.names, "it", "key")[0]]]
        return _counted([as_number(value) for value in values] if isinstance(values, list) else [], count)


def _flattened(row: Any, prefix: str = "") -> Any:
    """Nested JSON under names such as `forces.CL`."""
    if not isinstance(row, dict):
        return row
    flat: dict[str, Any] = {}
    for key, value in row.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _renamed(row: Any, columns: Mapping[str, str]) -> Any:
    if not isinstance(row, dict):
        return row
    keys = list(row)
    names = {column: name for name, column in columns.items()}
    companions = {
        companion_name(names[keys[owner]], by): row[keys[at]]
        for at, (owner, by) in companion_columns(keys).items()
        if keys[owner] in names
    }
    others = {key: value for key, value in row.items() if key not in columns}
    return others | companions | {name: row[column] for name, column in columns.items() if column in row}


@dataclass(frozen=True)
class _TableFile:
    path: Path
    table: Table
    usual_names: Sequence[str]

    @property
    def names(self) -> Sequence[str]:
        fits = not self.table.has_header and len(self.table.names) == len(self.usual_names)
        return self.usual_names if fits else self.table.names

    def rows(
        self,
        columns: Mapping[str, str],
        outputs: Sequence[str],
        swept: Sequence[str],
        converged: tuple[int, float] | None,
    ) -> Result:
        table = self.table.named(self.usual_names)
        found = dict(zip(columns, table.locate(list(columns.values())), strict=True))
        # A first column that counts iterations marks a history, even of one row. OpenFOAM calls it Time.
        counted = table.names[0].casefold() in COUNTERS or (table.names[0], self.path.suffix) == (
            "Time",
            ".dat",
        )
        if swept:
            return _cells(table, found, outputs, range(len(table)))
        # The last row has the solver's own verdict and derivatives.
        (last,) = _cells(table, found, outputs, [len(table) - 1])
        if converged is None or (len(table) == 1 and not counted):
            return [last]
        window, tolerance = converged
        history = table.values[_ends_of_steps(table)]
        means = settled(
            {name: history[:, at] for name, at in found.items() if name in outputs},
            window,
            tolerance,
        )
        for name in found.keys() - {*outputs, *map(companion_name, outputs)}:
            try:
                settled({name: history[:, found[name]]}, window, max(tolerance, DERIVATIVE_TOLERANCE))
            except Unsettled:
                del last[name]  # The flow's own results stand, if its adjoint did not converge.
                last[unsettled_mark(name)] = 1.0
        return last | {name: value for name, value in means.items() if name in outputs or name not in found}

    def gradient(self, column: str | None, count: int) -> list[float]:
        table = self.table
        (at,) = [0] if column is None and len(table.names) == 1 else table.locate([column or "Gradient"])
        values: list[float] = table.results([at])[:, 0].tolist()
        return _counted(values, count)


def _counted(values: list[float], count: int) -> list[float]:
    if len(values) != count:
        raise DataError(f"it has {len(values)} values, but `rows` names {count}")
    return values


def _cells(
    table: Table, found: Mapping[str, int], outputs: Sequence[str], rows: Sequence[int]
) -> list[dict[str, Any]]:
    """The named columns, with an output's scatter and derivatives, and those that say a row failed."""
    owners = {at: name for name, at in found.items()}
    absent = [name for name in outputs if name not in found and table.match([name]) == [None]]
    owners |= dict(enumerate(absent, len(table.names)))
    columns = {
        companion_name(owners[owner], by): at
        for at, (owner, by) in companion_columns([*table.names, *absent]).items()
        if owner in owners and at < len(table.names) and at not in owners
    }
    columns |= {table.names[at]: at for at in table.match(VERDICTS) if at is not None and at not in owners}
    return [
        {
            name: table.text.get(at, {}).get(row, float(table.values[row, at]))
            for name, at in (columns | dict(found)).items()
        }
        for row in rows
    ]


def _ends_of_steps(table: Table) -> list[bool]:
    """Which rows of a history count. Of a time step's inner iterations, only the last does."""
    columns = {name.casefold(): column for name, column in zip(table.names, table.values.T, strict=True)}
    for steps in (columns[name] for name in STEPS if name in columns):
        if (ends := steps[1:] != steps[:-1]).any():
            return [*ends, True]
    return [True] * len(table)
