"""Exporting a model: the target that a file's name asks for, and how far it deviates from the model."""

import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path

from lofty.arrays import Array
from lofty.errors import DataError, ExtrapolationWarning, require
from lofty.export.code import write_c, write_onnx
from lofty.export.grid import Grid, choose_breakpoints, given_breakpoints
from lofty.export.identifiers import identifiers
from lofty.export.jsbsim import write_jsbsim
from lofty.export.model import (
    SIGNATURE,
    Model,
    describe,
    tolerances,
)
from lofty.export.table import Table, check_sheet, write_matlab, write_rows, write_workbook
from lofty.io.writing import replacing, writing_to
from lofty.progress import shown_when_slow, stage

TABLES, CODE = (".csv", ".xlsx", ".mat", ".xml"), (".c", ".onnx")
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
        lines = [f"Wrote {' and '.join(map(str, self.paths))}."]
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
    model: Model, path: str | os.PathLike[str], grid: Grid | None = None, *, intervals: bool = False
) -> Export:
    """Write the model as the kind of file that the suffix names. `Surrogate.export` gives the arguments."""
    path = Path(path)
    suffix, space = path.suffix.lower(), model.data.space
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
    for companion in filter(Path.is_file, companions(path)):
        if SIGNATURE.encode() not in companion.read_bytes():
            raise DataError(f"{path.name} comes with {companion}, which is a file of yours. Rename one.")
    given = given_breakpoints(space, grid)
    if given and suffix in CODE:
        raise DataError(f"A {suffix} file holds the model itself, so it takes no grid.")
    if intervals and suffix == ".xml":
        raise DataError("JSBSim's tables have no room for intervals. Export another kind of file.")
    if beyond := [
        at for at, points in given.items() if points[0] < space.lower[at] or points[-1] > space.upper[at]
    ]:
        ranges = ", ".join(f"{space.names[at]} ({space.lower[at]:g} to {space.upper[at]:g})" for at in beyond)
        message = f"The grid goes past the bounds of {ranges}: trust those cells less."
        warnings.warn(message, ExtrapolationWarning, stacklevel=3)
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning), shown_when_slow():
        with stage("Assessing the model"):
            allowed = tolerances(model)
        if suffix in CODE:
            axes = []
            with stage("Writing the code"):
                deviations = (write_c if suffix == ".c" else write_onnx)(model, path, allowed, intervals)
        else:
            with stage("Choosing the breakpoints"):
                axes = choose_breakpoints(model, given, allowed)
            deviations = _write_table(Table(model, axes), path)
    deviation, tolerance = (
        dict(zip(model.data.outputs, each.tolist(), strict=True)) for each in (deviations, allowed)
    )
    return Export(
        (path, *companions(path)),
        deviation,
        tolerance,
        dict(zip(space.names, axes, strict=False)),
        tuple(field.name for field in model.data.fields),
    )


def companions(path: Path) -> tuple[Path, ...]:
    """The files that are written beside `path`: a C file's header, and what a CSV file has no room for."""
    beside = {".c": path.with_suffix(".h"), ".csv": path.with_name(f"{path.name}.txt")}
    return (beside[suffix],) if (suffix := path.suffix.lower()) in beside else ()


def _write_table(table: Table, path: Path) -> Array:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        check_sheet(table)
    deviations = table.deviations()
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
            write_jsbsim(table, draft, _name(path), about)
    return deviations


def _name(path: Path) -> str:
    return identifiers([path.stem])[0]
