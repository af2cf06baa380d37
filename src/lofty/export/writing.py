"""Exporting a model: the target that a file's name asks for, and how far it deviates from the model."""

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.data.points import held_values
from lofty.errors import DataError, ExtrapolationWarning, require
from lofty.export.code import write_c, write_onnx
from lofty.export.grid import Grid, choose_breakpoints, given_breakpoints, with_baseline
from lofty.export.identifiers import identifiers
from lofty.export.jsbsim import write_jsbsim
from lofty.export.matlab import write_matlab
from lofty.export.model import SIGNATURE, Exportable, describe, tolerances
from lofty.export.sheets import check_sheet, write_rows, write_workbook
from lofty.export.table import LookupTable
from lofty.io.writing import replacing, writing_to
from lofty.names import listed
from lofty.progress import counted, shown_when_slow, stage
from lofty.space.space import Space

TABLES = (".csv", ".xlsx", ".mat", ".xml")
CODE = (".c", ".onnx")
MOST_DRAWS = 10_000
MOST_DRAWN_VALUES = 100_000_000
_FOR_FIELDS = "`lofty predict` writes a field as a long table, at any points that you list."
_LIBRARIES = {".xlsx": "xlsxwriter", ".onnx": "onnx"}


@dataclass(frozen=True, repr=False)
class Export:
    """What was written. It prints as a summary."""

    paths: tuple[Path, ...]
    deviation: dict[str, float]
    """By output, the RMS difference from `predict`. For a table, that of linear interpolation in it."""
    tolerance: dict[str, float]
    """By output, a tenth of the model's stated error, or 0.01 % of the spread if that is larger."""
    grid: dict[str, Array]
    """By input, a table's breakpoints. Empty for code."""
    fields: tuple[str, ...] = ()
    """The model's fields, which are left out."""

    def __repr__(self) -> str:
        first, *others = self.paths
        more = (
            "".join(f" and {path}" for path in others)
            if len(others) < 2
            else f", and {others[0]} to {others[-1].name}"
        )
        lines = [f"Wrote {first}{more}."]
        if self.grid:
            counts = " × ".join(f"{len(points)} {name}" for name, points in self.grid.items())
            lines.append(f"The grid has {math.prod(map(len, self.grid.values())):,} cells: {counts}.")
        lines.append(f"RMS deviation{' of linear interpolation' * bool(self.grid)} from the model:")
        for name, deviation in self.deviation.items():
            verdict = "within" if deviation <= self.tolerance[name] else "OVER"
            lines.append(f"  {name}: {deviation:.2g}, {verdict} the tolerance of {self.tolerance[name]:.2g}")
        if self.fields:
            lines.append(f"Fields are left out: {', '.join(self.fields)}. {_FOR_FIELDS}")
        return "\n".join(lines)


def export(
    model: Exportable,
    path: str | os.PathLike[str],
    grid: Grid | None = None,
    *,
    intervals: bool = False,
    baseline: Mapping[str, Any] | None = None,
    draws: int = 0,
    seed: int = 0,
) -> Export:
    """Write the model as the kind of file that the suffix names. `Surrogate.export` gives the arguments."""
    path = Path(path)
    suffix = path.suffix.lower()
    space = model.data.space
    _check_target(model, path)
    given = given_breakpoints(space, grid)
    _check_options(suffix, bool(given), intervals, bool(baseline), draws)
    base = {at: value for at, value in held_values(baseline or {}, space).items() if value is not None}
    for companion in filter(Path.is_file, companions(path, draws)):
        if SIGNATURE.encode() not in companion.read_bytes():
            raise DataError(f"{path.name} comes with {companion}, which is a file of yours. Rename one.")
    if any(space.log[at] and value <= 0 for at, value in base.items()):
        raise DataError("The baseline of an input on a log scale must be above 0.")
    _warn_past_bounds(space, [*given.items(), *base.items()])
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning), shown_when_slow():
        with stage("Assessing the model"):
            allowed = tolerances(model)
        if suffix in CODE:
            axes = []
            with stage("Writing the code"):
                deviations = (write_c if suffix == ".c" else write_onnx)(model, path, allowed, intervals)
        else:
            with stage("Choosing the breakpoints"):
                axes = with_baseline(choose_breakpoints(model, given, allowed), base, model.data)
            deviations = _write_table(LookupTable(model, axes, suffix != ".xml", base, draws, seed), path)
    return Export(
        (path, *companions(path, draws)),
        dict(zip(model.data.outputs, deviations.tolist(), strict=True)),
        dict(zip(model.data.outputs, allowed.tolist(), strict=True)),
        dict(zip(space.names, axes, strict=False)),
        tuple(field.name for field in model.data.fields),
    )


def companions(path: Path, draws: int = 0) -> list[Path]:
    """The files beside `path`: a C file's header, a CSV file's description, and JSBSim's draws."""
    match path.suffix.lower():
        case ".c":
            return [path.with_suffix(".h")]
        case ".csv":
            return [path.with_name(f"{path.name}.txt")]
        case ".xml":
            return [path.with_stem(f"{path.stem}-{number:03}") for number in range(1, draws + 1)]
    return []


def _check_target(model: Exportable, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in TABLES + CODE:
        kinds = f"a table ({', '.join(TABLES)}) or code ({', '.join(CODE)})"
        raise DataError(f"Cannot tell what to export from the name {path}. End it as {kinds}.")
    if not model.data.outputs:
        raise DataError(
            "This model has only fields, and an export holds only outputs that are single numbers. "
            + _FOR_FIELDS
        )
    if suffix in _LIBRARIES:
        require(_LIBRARIES[suffix], "export")


def _check_options(suffix: str, grid: bool, intervals: bool, baseline: bool, draws: object) -> None:
    if not isinstance(draws, Integral) or not 0 <= int(draws) <= MOST_DRAWS:
        raise DataError(f"The number of draws is a whole number up to {MOST_DRAWS:,}, not {draws!r}.")
    if suffix in CODE and (grid or baseline):
        raise DataError(
            f"A {suffix} file holds the model itself, so it takes no {'grid' if grid else 'baseline'}."
        )
    if suffix in CODE and draws:
        raise DataError(
            f"A {suffix} file holds one function. Export a table, or `model.draw(seed)` by itself."
        )
    if suffix == ".xml" and intervals:
        raise DataError("JSBSim's tables have no room for intervals. Export draws, or another kind of file.")


def _warn_past_bounds(space: Space, breakpoints: list[tuple[int, Any]]) -> None:
    beyond = (at for at, x in breakpoints if np.min(x) < space.lower[at] or np.max(x) > space.upper[at])
    if ranges := [f"{space.names[at]} ({space.lower[at]:g} to {space.upper[at]:g})" for at in beyond]:
        message = f"The grid goes past the bounds of {', '.join(ranges)}: trust those cells less."
        warnings.warn(message, ExtrapolationWarning, stacklevel=4)


def _write_table(table: LookupTable, path: Path) -> Array:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        check_sheet(table)
    if (count := math.prod(table.shape) * len(table.model.data.outputs) * table.draws) > MOST_DRAWN_VALUES:
        raise DataError(
            f"The draws would have {count:,} values, and lofty's limit is {MOST_DRAWN_VALUES:,}. "
            "Take fewer draws, or give a coarser --grid."
        )
    deviations = table.deviations()
    about = _about(table, deviations, suffix)
    with replacing(path) as draft:
        if suffix == ".csv":
            write_rows(table, draft)
            with writing_to(*companions(path)) as stream:
                stream.write("\n".join(about) + "\n")
        elif suffix == ".xlsx":
            write_workbook(table, draft, about)
        elif suffix == ".mat":
            write_matlab(table, draft, about)
        else:
            name = identifiers([path.stem])[0]
            write_jsbsim(table, table.values, draft, name, about)
            for at, other in enumerate(counted("Writing the draws", companions(path, table.draws))):
                with replacing(other) as own:
                    write_jsbsim(table, table.dispersed[at], own, name, [*about, f"This is draw {at + 1}."])
    return deviations


def _about(table: LookupTable, deviations: Array, suffix: str) -> list[str]:
    outside = (
        "JSBSim holds the value at the edge of the table."
        if suffix == ".xml"
        else "the stated error does not hold. Hold the value at the edge of the table, or stop."
    )
    about = describe(table.model, deviations, outside)
    about.append("The deviation is that of linear interpolation between these breakpoints:")
    about += [
        f"  {at}  {len(points)} from {points[0]:.12g} to {points[-1]:.12g}"
        for at, points in enumerate(table.axes)
    ]
    if table.baseline:
        held = listed(f"input {at} is {value:.12g}" for at, value in table.baseline.items())
        about.append(f"Each output is a baseline plus an increment, which is 0 where {held}.")
    if table.draws:
        about.append(f"There are {table.draws} draws of the true values, with the seed {table.seed}.")
    return about
