"""Read what a command left in its folder: JSON, a table, or the history of an iterative solver."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lofty.errors import DataError, RunFailed
from lofty.solvers.base import Result

if TYPE_CHECKING:
    from lofty.data.table import Table

COUNTERS = {"inner_iter", "outer_iter", "time_iter", "iter", "iteration", "time step"}
STEPS = ("time_iter", "time step", "cur_time", "outer_iter")
"""Columns that may hold one value over a step's inner iterations, the outermost first."""


@dataclass(frozen=True)
class Convergence:
    window: int = 50
    """The last rows of a history, whose mean is the result."""
    tolerance: float = 1e-3
    """How far an output may still move, as a share of its size."""


@dataclass(frozen=True)
class Results:
    pattern: str = "results.json"
    """The file, relative to the run's folder. Of several that match a glob, the newest is read."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For an output or a swept input, its name in the file, where that differs."""
    converged: Convergence | None = field(default_factory=Convergence)
    """With None, a history's last row is taken unchecked."""

    def files(self, folder: Path) -> list[Path]:
        named = folder / self.pattern
        found = [named] if named.is_file() else list(folder.glob(self.pattern))
        if "postProcessing" in Path(self.pattern).parts:
            # Run again from the same time, OpenFOAM keeps coefficient.dat and writes coefficient_0.dat.
            found += [path.with_stem(f"{path.stem}_{path.parent.name}") for path in found]
        return sorted(
            (path for path in found if path.is_file()), key=lambda path: (path.stat().st_mtime, path)
        )

    def read(self, folder: Path, outputs: Sequence[str], swept: Sequence[str]) -> Result:
        if not (files := self.files(folder)):
            raise RunFailed(f"it wrote no {self.pattern}")
        if len(rivals := _newest_of_each_object(files)) > 1:
            named = " and ".join(sorted(str(path.relative_to(folder)) for path in rivals))
            raise RunFailed(f"{self.pattern} matches {named}: make `results` name one of them")
        try:
            if files[-1].suffix.lower() == ".json":
                return self._from_json(files[-1], bool(swept))
            return self._from_table(files[-1], outputs, swept)
        except (DataError, ValueError) as error:
            raise RunFailed(f"{files[-1].name} cannot be read: {error}") from None

    def _from_json(self, path: Path, sweeps: bool) -> Result:
        found = json.loads(path.read_bytes())
        if (
            sweeps
            and isinstance(found, dict)
            and (lists := {k: v for k, v in found.items() if isinstance(v, list)})
        ):
            found = [found | dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        return [self._renamed(row) for row in found] if isinstance(found, list) else self._renamed(found)

    def _renamed(self, row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        from lofty.data.companions import companion_columns, companion_name

        row = _flattened(row)
        keys, renamed = list(row), {column: name for name, column in self.columns.items()}
        for at, (owner, by) in companion_columns(keys).items():
            if keys[owner] in renamed:
                row[companion_name(renamed[keys[owner]], by)] = row[keys[at]]
        for name, column in self.columns.items():
            row.pop(name, None)
            if column in row:
                row[name] = row[column]
        return row

    def _from_table(self, path: Path, outputs: Sequence[str], swept: Sequence[str]) -> Result:
        from lofty.io.readers import read_table
        from lofty.solvers.convergence import settled

        names = [*swept, *outputs]
        table = read_table(path).named(names)
        if not len(table):
            raise RunFailed(f"{path.name} has no rows")
        found = table.locate([self.columns.get(name, name) for name in names])
        values = table.values[:, found]
        # A first column that counts iterations marks a history, even of one row. OpenFOAM calls it Time.
        counted = table.names[0].casefold() in COUNTERS or (table.names[0], path.suffix) == ("Time", ".dat")
        if swept or (len(table) == 1 and not counted) or self.converged is None:
            rows = range(len(table)) if swept else [len(table) - 1]
            return _rows(table, dict(zip(found, names, strict=True)), rows)
        values = values[_ends_of_steps(table)]
        means = settled(
            dict(zip(names, values.T, strict=True)), self.converged.window, self.converged.tolerance
        )
        # The last row has the solver's own verdict and derivatives.
        return _rows(table, dict(zip(found, names, strict=True)), [len(table) - 1])[0] | dict(means)


def _rows(table: "Table", names: Mapping[int, str], rows: Sequence[int]) -> list[dict[str, Any]]:
    """The named columns, with those that give their scatter or derivatives, or say that a row failed."""
    from lofty.data.companions import companion_columns, companion_name
    from lofty.data.roles import VERDICTS

    companions = companion_columns(table.names).items()
    columns = {at: companion_name(names[owner], by) for at, (owner, by) in companions if owner in names}
    columns |= {at: table.names[at] for at in table.match(VERDICTS) if at is not None}
    return [
        {
            name: table.text.get(at, {}).get(row, float(table.values[row, at]))
            for at, name in (columns | dict(names)).items()
        }
        for row in rows
    ]


def _ends_of_steps(table: "Table") -> list[bool]:
    """Which rows of a history count. Of a time step's inner iterations, only the last does."""
    columns = {name.casefold(): column for name, column in zip(table.names, table.values.T, strict=True)}
    for steps in (columns[name] for name in STEPS if name in columns):
        if (ends := steps[1:] != steps[:-1]).any():
            return [*ends, True]
    return [True] * len(table)


def _newest_of_each_object(files: Sequence[Path]) -> list[Path]:
    """In OpenFOAM's postProcessing/OBJECT/START/FILE, a later start replaces a file of the same object."""
    newest = {
        (path.parent.parent, path.stem.removesuffix(f"_{path.parent.name}")): path
        for path in files
        if "postProcessing" in path.parts[-5:-3]
    }
    return list(newest.values())


def _flattened(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested JSON under names such as `forces.CL`."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
