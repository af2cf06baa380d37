"""From a table of points to a table of predictions."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from lofty.arrays import Array
from lofty.data.points import points_in
from lofty.errors import DataError, DataWarning, ExtrapolationWarning
from lofty.export.predictions import ENDS, predictions
from lofty.io.readers import read_tables
from lofty.io.writing import check_target, write_csv, writing_to
from lofty.names import listed, locate
from lofty.surrogate.model import Surrogate
from lofty.workflows.saved import open_model

_CELLS_AT_A_TIME = 500_000


def predict_file(
    saved: Path, points: str, out: Path | IO[str], derivatives: bool = False, field: str | None = None
) -> None:
    """Stream the predictions, with one warning at most about extrapolation.

    `out` gets the scalar outputs, or else one field. The other fields go into files beside it.
    """
    if isinstance(out, Path):
        check_target(out, ".csv", [saved, points])
    model = open_model(saved)
    targets = _targets(model, out, field)
    if derivatives and None not in targets:
        raise DataError("--derivatives gives the slopes of scalar outputs, and not of fields.")
    for target in targets.values():
        if isinstance(target, Path):
            check_target(target, ".csv", [saved, points])
    with ExitStack() as stack, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ExtrapolationWarning)
        streams = {name: stack.enter_context(writing_to(target)) for name, target in targets.items()}
        for block, x in enumerate(_blocks(model, points, targets)):
            for name, stream in streams.items():
                table = predictions(model, x, derivatives) if name is None else _long_table(model, name, x)
                write_csv(table, stream, header=block == 0)
    for warning in {warning.category: warning for warning in caught}.values():
        warnings.warn(warning.message, stacklevel=2)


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
    rows = max(_CELLS_AT_A_TIME // ((len(model.inputs) + 3) * (len(model.outputs) + sum(sizes))), 1)
    for table in read_tables(points):
        for message in table.warnings:
            warnings.warn(message, DataWarning, stacklevel=2)
        x = points_in(table, model.data.space)
        yield from np.array_split(x, len(x) // rows + 1)
