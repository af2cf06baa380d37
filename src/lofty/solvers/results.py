"""Read what a command left in its folder: JSON, tables, the histories of iterative solvers, and gradients."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lofty.errors import DataError, RunFailed
from lofty.names import listed, match, suggestion
from lofty.solvers.base import Result

if TYPE_CHECKING:
    from lofty.solvers.result_files import ResultFile


@dataclass(frozen=True)
class Convergence:
    window: int = 50
    """The last rows of a history, whose mean is the result."""
    tolerance: float = 1e-3
    """How far an output may still move, as a share of its size."""


@dataclass(frozen=True)
class Column:
    """Where a result is written."""

    column: str | None = None
    file: str | None = None
    rows: Sequence[str] = ()
    """For a gradient with a row for each variable: the input of each row, or "" for one that is no input."""
    adjoint: str = "discrete"
    """Which of SU2's adjoint solvers wrote `Sens_AoA`."""


@dataclass(frozen=True)
class ResultReader:
    pattern: str | Sequence[str] = "results.json"
    """One or more files, relative to the run's folder. Of several that match a glob, the newest is read."""
    columns: Mapping[str, str | Column] = field(default_factory=dict)
    """Where an output, its scatter, a derivative or a swept input is, unless it is under its own name."""
    converged: Convergence | None = field(default_factory=Convergence)
    """With None, a history's last row is taken unchecked."""

    @property
    def patterns(self) -> list[str]:
        given = [self.pattern] if isinstance(self.pattern, str) else self.pattern
        return list(dict.fromkeys([*given, *(place.file for place in self._places.values() if place.file)]))

    @property
    def _places(self) -> dict[str, Column]:
        return {
            name: Column(place) if isinstance(place, str) else place for name, place in self.columns.items()
        }

    def check(self, inputs: Sequence[str], outputs: Sequence[str], swept: Sequence[str]) -> None:
        """Raise unless each of `columns` is something that a run can give. `inputs` are all of them."""
        from lofty.data.companions import companion_name

        companions = [companion_name(name, by) for name in outputs for by in (None, *inputs)]
        for name, place in self._places.items():
            if not place.rows:
                if name not in (*outputs, *swept, *companions):
                    raise DataError(
                        f"columns names {name}, which is no output, nor an output's scatter or derivative."
                        f'{suggestion(name, [*outputs, *companions])} Write output = "column".'
                    )
            elif name not in (f"d{output}" for output in outputs) or not place.file or swept:
                raise DataError(
                    f"columns.{name} has rows, so it must be an output's gradient in a level that does not "
                    f'sweep, as in d{outputs[0]} = {{ file = "of_grad.dat", rows = ["{inputs[0]}"] }}.'
                )
            for row in filter(None, place.rows):
                if row not in inputs or place.rows.count(row) > 1:
                    raise DataError(
                        f"columns.{name}.rows has {row}, but may only name each input once."
                        f'{suggestion(row, set(inputs) - {row})} Write "" for a row that is no input.'
                    )

    def files(self, folder: Path) -> list[Path]:
        return [path for pattern in self.patterns for path in _matches(folder, pattern)]

    def lacking(self, folder: Path) -> list[str]:
        """The patterns that match no file."""
        return [pattern for pattern in self.patterns if not _matches(folder, pattern)]

    def read(self, folder: Path, outputs: Sequence[str], swept: Sequence[str]) -> Result:
        # `lofty status` does without NumPy.
        from lofty.data.companions import unsettled_mark
        from lofty.solvers.result_files import open_results

        files = {}
        for pattern in self.patterns:
            with _reading(path := _newest(folder, pattern)):
                files[pattern] = open_results(path, [*swept, *outputs], bool(swept))
        places = {name: Column() for name in (*swept, *outputs)} | self._places
        columns = {name: place.column or name for name, place in places.items() if not place.rows}
        homes = {
            name: places[name].file or _home(files, name, column, name in outputs)
            for name, column in columns.items()
            if name not in swept
        }
        gradients = {name: place for name, place in places.items() if place.rows}
        converged = (self.converged.window, self.converged.tolerance) if self.converged else None
        parts = []
        for pattern, file in files.items():
            own = {
                name: column for name, column in columns.items() if name in swept or homes[name] == pattern
            }
            if len(own) > len(swept) or not any(place.file == pattern for place in gradients.values()):
                with _reading(file.path):
                    parts.append((file.rows(own, outputs, swept, converged), own))
        if len(files) == 1 and not gradients and not _from_sens_aoa(columns):
            return parts[0][0]
        rows = _joined(parts, outputs, swept)
        for name, place in gradients.items():
            derivatives = {f"{name}_d{by}": row for row, by in enumerate(place.rows) if by}
            # A gradient's file has no history, but comes from the same adjoint as those that have one.
            if any(unsettled_mark(other) in rows[0] for other in columns if other.startswith(f"{name}_d")):
                rows[0] |= dict.fromkeys(map(unsettled_mark, derivatives), 1.0)
            else:
                with _reading((file := files[str(place.file)]).path):
                    values = file.gradient(place.column, len(place.rows))
                rows[0] |= {derivative: values[row] for derivative, row in derivatives.items()}
        for output in outputs:
            for name in _from_sens_aoa(columns):
                if name.startswith(f"d{output}_d") and places[name].adjoint == "discrete":
                    with _reading((file := files[homes[output]]).path):
                        self._turn_wind_axes(
                            rows, name, columns[output], file, {n: columns[n] for n in swept}
                        )
        return rows

    def _turn_wind_axes(
        self, rows: list[dict[str, Any]], name: str, force: str, file: "ResultFile", swept: Mapping[str, str]
    ) -> None:
        """Complete a derivative that SU2's discrete adjoint gave as `Sens_AoA`, per degree.

        It turns the free stream, but keeps the directions in which lift and drag are measured.
        """
        if force.casefold() not in ("cl", "cd", "ceff"):
            return
        forces = _as_rows(file.rows({**swept, "CL": "CL", "CD": "CD"}, (), list(swept), None), file.path.name)
        at = {_place(row, list(swept)): row for row in forces}
        for row in (row for row in rows if isinstance(row.get(name), float)):
            here = at.get(_place(row, list(swept)), {})
            lift, drag = (float(here.get(key, math.nan)) for key in ("CL", "CD"))
            per_radian = {"cl": -drag, "cd": lift, "ceff": -1 - (lift / (drag or math.nan)) ** 2}
            row[name] += math.radians(per_radian[force.casefold()])


def _from_sens_aoa(columns: Mapping[str, str]) -> list[str]:
    return [name for name, column in columns.items() if column.casefold() == "sens_aoa"]


def _home(files: Mapping[str, "ResultFile"], name: str, column: str, is_output: bool) -> str:
    """The file to read a column from. For an output it is the first, as an adjoint may repeat the forces."""
    # An exact spelling comes first, so that lift CL is not read from a file with a rolling moment Cl.
    holders = [pattern for pattern, file in files.items() if column in file.names] or [
        pattern for pattern, file in files.items() if any(match([column], [own]) == [0] for own in file.names)
    ]
    if len(holders) > 1 and not is_output:
        raise RunFailed(
            f"{listed(holders)} each have {column}. Say which is meant, as in "
            f'{name} = {{ file = "{holders[0]}", column = "{column}" }}'
        )
    if not holders and (len(files) > 1 or not is_output):
        names = dict.fromkeys(own for file in files.values() for own in file.names)
        raise RunFailed(f"there is no {column} in {listed(files)}, only: {listed(names)}")
    return holders[0] if holders else next(iter(files))


def _joined(
    parts: Sequence[tuple[Result, Mapping[str, str]]], outputs: Sequence[str], swept: Sequence[str]
) -> list[dict[str, Any]]:
    """One row for each value of the swept inputs, from the rows of each file and the names that it gives."""
    from lofty.data.companions import unsettled_mark
    from lofty.rows.results import failure_reason

    joined: dict[tuple[Any, ...], dict[str, Any]] = {}
    for result, own in parts:
        rows = _as_rows(result, "a results file")
        if len(rows) > 1 and not swept:
            raise RunFailed(
                f"the solver gave {len(rows)} rows for one point: name the inputs it varies in `sweep`"
            )
        for row in rows:
            # An adjoint that says it has failed takes nothing from the flow's own results.
            if failure_reason(row, list(own)) and not own.keys() & set(outputs):
                row = {name: row.get(name) for name in swept} | {
                    unsettled_mark(name): 1.0 for name in own if name not in swept
                }
            before = joined.get(_place(row, swept), {})
            if not failure_reason(before, outputs):
                named = {name: row[name] for name in own if name in row and name not in swept}
                joined[_place(row, swept)] = row if failure_reason(row, list(own)) else row | before | named
    return list(joined.values()) or [{}]


def _as_rows(result: Any, source: str) -> list[dict[str, Any]]:
    rows = result if isinstance(result, list) else [result]
    if not all(isinstance(row, dict) for row in rows):
        raise RunFailed(f"{source} holds {result!r:.60}, and not results by name")
    return rows


def _place(row: Mapping[str, Any], swept: Sequence[str]) -> tuple[str, ...]:
    """Two programs may write the same setting with different digits."""
    values = [row.get(name) for name in swept]
    return tuple(f"{value + 0.0:.6g}" if isinstance(value, int | float) else str(value) for value in values)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (DataError, ValueError) as error:
        raise RunFailed(f"{path.name} cannot be read: {error}") from None


def _matches(folder: Path, pattern: str) -> list[Path]:
    """Oldest first."""
    named = folder / pattern
    found = [named] if named.is_file() else list(folder.glob(pattern))
    if "postProcessing" in Path(pattern).parts:
        # Run again from the same time, OpenFOAM keeps coefficient.dat and writes coefficient_0.dat.
        found += [path.with_stem(f"{path.stem}_{path.parent.name}") for path in found]
    return sorted((path for path in found if path.is_file()), key=lambda path: (path.stat().st_mtime, path))


def _newest(folder: Path, pattern: str) -> Path:
    if not (files := _matches(folder, pattern)):
        raise RunFailed(f"it wrote no {pattern}")
    if len(rivals := _newest_of_each_object(files)) > 1:
        named = " and ".join(sorted(str(path.relative_to(folder)) for path in rivals))
        raise RunFailed(f"{pattern} matches {named}: make `results` name one of them")
    return files[-1]


def _newest_of_each_object(files: Sequence[Path]) -> list[Path]:
    """In OpenFOAM's postProcessing/OBJECT/START/FILE, a later start replaces a file of the same object."""
    newest = {
        (path.parent.parent, path.stem.removesuffix(f"_{path.parent.name}")): path
        for path in files
        if "postProcessing" in path.parts[-5:-3]
    }
    return list(newest.values())
