"""From a table of points to a table of predictions."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from lofty.data.arrays import Array
from lofty.data.points import points_in
from lofty.data.readers import read_tables
from lofty.data.writing import check_target, write_csv, writing_to
from lofty.errors import DataWarning, ExtrapolationWarning
from lofty.export.predictions import predictions
from lofty.surrogate.model import Surrogate
from lofty.workflows.saved import open_model

_CELLS_AT_A_TIME = 500_000


def predict_file(saved: Path, points: str, out: Path | IO[str], derivatives: bool = False) -> None:
    """Stream the predictions, with one warning at most about extrapolation."""
    if isinstance(out, Path):
        check_target(out, ".csv", [saved, points])
    model = open_model(saved)
    with writing_to(out) as stream, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ExtrapolationWarning)
        for block, x in enumerate(_blocks(model, points)):
            write_csv(predictions(model, x, derivatives), stream, header=block == 0)
    for warning in {warning.category: warning for warning in caught}.values():
        warnings.warn(warning.message, stacklevel=2)


def _blocks(model: Surrogate, points: str) -> Iterator[Array]:
    rows = _CELLS_AT_A_TIME // ((len(model.inputs) + 3) * len(model.outputs))
    for table in read_tables(points):
        for doubt in table.doubts:
            warnings.warn(doubt, DataWarning, stacklevel=2)
        x = points_in(table, model.data.space)
        yield from np.array_split(x, len(x) // rows + 1)
