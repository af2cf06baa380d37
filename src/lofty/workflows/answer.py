"""From a saved model and a question to a table of answers."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from lofty.answers.answer import Answer
from lofty.data.table import Table
from lofty.errors import DataError, DataWarning
from lofty.io.readers import read_tables
from lofty.io.writing import check_target, write_csv
from lofty.names import locate
from lofty.workflows.saved import open_model


def answer_saved(
    saved: Path,
    expression: str,
    at: Mapping[str, str],
    points: str | None,
    out: Path | IO[str],
    say: Callable[[str], None],
    **question: Any,
) -> None:
    """Write a row for each of the `points`, with the inputs of `at` beside them, or else one for `at`."""
    if isinstance(out, Path):
        check_target(out, ".csv", [saved, points or saved])
    model = open_model(saved)
    locate(list(at), model.inputs, "--at: the model", "input")
    tables = read_tables(points) if points else [Table("--at", (), np.empty((1, 0)))]
    table = pd.concat(model.answer(expression, _beside(one, at), **question) for one in tables)
    if not points:
        *_, value, lower, upper, chance, notes = table.iloc[0]
        say(f"{expression}: {Answer(value, lower, upper, chance, question['level'], (notes,) * bool(notes))}")
    write_csv(table, out)


def _beside(table: Table, at: Mapping[str, str]) -> Table:
    for message in table.warnings:
        warnings.warn(message, DataWarning, stacklevel=2)
    if not at:
        return table
    for name, column in zip(at, table.match(list(at)), strict=True):
        if column is not None:
            raise DataError(f"{name} is given by --at and in {table.source}. Leave it out of one.")
    more = Table.of({name: [value] * len(table) for name, value in at.items()}, "--at")
    return replace(
        table,
        names=table.names + more.names,
        values=np.hstack([table.values, more.values]),
        text={**table.text, **{len(table.names) + column: words for column, words in more.text.items()}},
    )
