"""The forms in which rows may be given: a path, a table with named columns, or an (X, Y) pair."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lofty import limits
from lofty.data.companions import companion_columns
from lofty.data.fields import holds_fields
from lofty.data.points import Pair, as_table, named_columns
from lofty.data.roles import LISTING
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.fields.tables import Coordinates, with_declared_fields
from lofty.space.space import Space


def opened(
    given: Any, source: str, fields: Coordinates | None = None, inputs: Sequence[str] = ()
) -> Table | Pair:
    """A level as a table with a row for each run, or as a pair.

    The `fields` are read from its long table, or from the files that it names. The `inputs`, if they are
    known, tell the runs of a long table apart.
    """
    if fields and isinstance(given, str | os.PathLike) and Path(given, LISTING).is_file():
        given = Path(given, LISTING)
    level = _as_given(given, source)
    if isinstance(level, Table):
        return with_declared_fields(level, fields, inputs) if fields else level
    X, Y = level
    return (X, {next(iter(fields or ()), "field"): Y}) if holds_fields(Y) else level


def _as_given(given: Any, source: str) -> Table | Pair:
    if isinstance(given, Table):
        return given
    if isinstance(given, str | os.PathLike):
        from lofty.io.readers import read_table  # Arrays need no pandas.

        return read_table(given)
    if _is_pair(given):
        return given[0], given[1]
    if (columns := named_columns(given)) is None:
        raise DataError(
            "Each level must be a path, a DataFrame with named columns or an (X, Y) pair, as in "
            f"fit((X_low, Y_low), (X_high, Y_high)). {source} is of type {type(given).__name__}."
        )
    limits.check(len(given), limits.ROWS, "rows", source)
    index = getattr(columns, "index", None)
    if indexed := [name for name in getattr(index, "names", ()) if name and name not in columns]:
        columns = columns.reset_index(indexed)
    return Table.of(columns, source)


def _is_pair(given: Any) -> bool:
    if not isinstance(given, tuple | list) or len(given) != 2 or isinstance(given[0], str | os.PathLike):
        return False
    two_rows = isinstance(given, list) and all(isinstance(part, Mapping) for part in given)
    return not (two_rows and given[0].keys() & given[1].keys())


def one_table(level: Table | Pair, space: Space, outputs: Sequence[str], source: str) -> Table:
    """A table with a name for each column. Those without are taken in order: inputs, then outputs."""
    if isinstance(level, Table):
        return level.named((*space.names, *outputs))
    x = as_table(level[0], space.names, f"{source}: X")
    y = as_table(level[1], outputs, f"{source}: Y")
    if len(x) != len(y):
        raise DataError(f"{source}: X has {len(x)} rows but Y has {len(y)}. Give one row a run in each.")
    # Either may be a whole table. The inputs come from X, and the results from Y.
    inputs = x.match(space.names)
    results = {*y.match(outputs), *companion_columns(y.names)}
    in_y = y.match(space.names)
    from_y = [at for at in range(len(y.names)) if at in results or at not in in_y]
    taken = {y.names[at] for at in from_y}
    in_x = x.match(outputs)
    from_x = [at for at, name in enumerate(x.names) if at in inputs or not (name in taken or at in in_x)]
    columns = [(x, at) for at in from_x] + [(y, at) for at in from_y]
    return Table(
        source,
        tuple(table.names[at] for table, at in columns),
        np.hstack([x.values[:, from_x], y.values[:, from_y]]),
        {place: table.text[at] for place, (table, at) in enumerate(columns) if at in table.text},
        units={**y.units, **x.units},
        coded=x.coded,
        fields={place: table.fields[at] for place, (table, at) in enumerate(columns) if at in table.fields},
    )
