"""From a table of points to predictions, in a table or on a mesh."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from lofty import limits
from lofty.arrays import Array
from lofty.data.points import points_in
from lofty.errors import DataError, DataWarning, ExtrapolationWarning
from lofty.export.predictions import ENDS, predictions
from lofty.fields.meshes import write_mesh
from lofty.io.readers import read_tables
from lofty.io.writing import MESHES, check_target, write_csv, writing_to
from lofty.names import listed, locate
from lofty.surrogate.model import Surrogate
from lofty.workflows.saved import open_model

_CELLS_AT_A_TIME = 500_000
_NO_DERIVATIVES = "--derivatives gives the slopes of scalar outputs, and not of fields."


def predict_file(
    saved: Path, points: str, out: Path | IO[str], derivatives: bool = False, field: str | None = None
) -> None:
    """Stream the predictions, with one warning at most about extrapolation.

    `out` gets the scalar outputs, or else one field. The other fields go into files beside it.
    """
    is_mesh = isinstance(out, Path) and out.suffix.lower() in MESHES
    if isinstance(out, Path):
        check_target(out, out.suffix.lower() if is_mesh else ".csv", [saved, points])
    if derivatives and is_mesh:
        raise DataError(_NO_DERIVATIVES)
    model = open_model(saved)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ExtrapolationWarning)
        if isinstance(out, Path) and is_mesh:
            _write_meshes(model, points, out, field)
        else:
            _write_tables(model, [saved, points], points, out, derivatives, field)
    # Every block may warn of extrapolation, in its own words.
    kept = {w.category if w.category is ExtrapolationWarning else str(w.message): w for w in caught}
    for warning in kept.values():
        warnings.warn(warning.message, stacklevel=2)


def _write_meshes(model: Surrogate, points: str, out: Path, name: str | None) -> None:
    """A file for each point. Several are numbered from 1, so that ParaView opens them as one series."""
    if not model.fields:
        raise DataError(f"The model has no field to put on a mesh. Use -o {out.with_suffix('.csv')}.")
    if name is None and len(model.fields) > 1:
        raise DataError(f"The model has the fields {listed(model.fields)}. Choose one with --field.")
    data = model.data.fields[locate([name or model.fields[0]], model.fields, "The model", "field")[0]]
    x = np.vstack(list(_blocks(model, points, [])))
    if not len(x):
        raise DataError(f"{points} has no points, so there is nothing to write.")
    limits.check(len(x), limits.FILES, "points, each for a file of its own", points)
    for number, point in enumerate(x[:, None], 1):
        path = out.with_stem(f"{out.stem}_{number:0{len(str(len(x)))}}") if len(x) > 1 else out
        field = model.field(data.name, point)
        ends = (field.values, field.lower, field.upper)
        arrays = {data.name + end: values[0] for end, values in zip(ENDS, ends, strict=True)}
        inputs = {key: column[0] for key, column in model.data.space.columns(point).items()}
        write_mesh(path, data.mesh, field.coords, arrays, inputs)


def _write_tables(
    model: Surrogate,
    sources: Sequence[Path | str],
    points: str,
    out: Path | IO[str],
    derivatives: bool,
    field: str | None,
) -> None:
    targets = _targets(model, out, field)
    if derivatives and None not in targets:
        raise DataError(_NO_DERIVATIVES)
    for target in targets.values():
        if isinstance(target, Path):
            check_target(target, ".csv", sources)
    with ExitStack() as stack:
        streams = {name: stack.enter_context(writing_to(target)) for name, target in targets.items()}
        for block, x in enumerate(_blocks(model, points, targets)):
            for name, stream in streams.items():
                table = predictions(model, x, derivatives) if name is None else _long_table(model, name, x)
                write_csv(table, stream, header=block == 0)


def _targets(model: Surrogate, out: Path | IO[str], field: str | None) -> dict[str | None, Path | IO[str]]:
    """Where each field is written. The key None stands for the scalar outputs."""
    if field is not None:
        return {model.fields[locate([field], model.fields, "The model", "field")[0]]: out}
    first, others = (None, model.fields) if model.outputs else (model.fields[0], model.fields[1:])
    targets: dict[str | None, Path | IO[str]] = {first: out}
    if isinstance(out, Path):
        for name in others:
            label = re.sub(r"[^\w-]", "_", name)
            while (path := out.with_suffix(f".{label}.csv")) in targets.values():
                label += "_"
            targets[name] = path
    elif others:
        message = f"To get {listed(others)} as well, give -o a file; or choose one with --field."
        warnings.warn(message, DataWarning, stacklevel=3)
    return targets


def _long_table(model: Surrogate, name: str, x: Array) -> pd.DataFrame:
    """A row for each design and point: the inputs, the coordinates, and the field with its 95 % interval."""
    field = model.field(name, x)
    coords = field.coords.reshape(len(field.coords), -1)
    # A coordinate may have an input's name, as x often has.
    axes = [f"{name}_{axis}" if axis in model.inputs else axis for axis in field.axes]
    ends = (field.values, field.lower, field.upper)
    return pd.DataFrame(
        model.data.space.columns(np.repeat(x, len(coords), axis=0))
        | dict(zip(axes, np.tile(coords.T, len(x)), strict=True))
        | {name + end: values.ravel() for end, values in zip(ENDS, ends, strict=True)}
    )


def _blocks(model: Surrogate, points: str, written: Collection[str | None]) -> Iterator[Array]:
    sizes = [len(field.levels[-1].coords) for field in model.data.fields if field.name in written]
    rows = max(_CELLS_AT_A_TIME // ((len(model.inputs) + 3) * max(len(model.outputs) + sum(sizes), 1)), 1)
    for table in read_tables(points):
        for message in table.warnings:
            warnings.warn(message, DataWarning, stacklevel=2)
        x = points_in(table, model.data.space)
        yield from np.array_split(x, len(x) // rows + 1)
