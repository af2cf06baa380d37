"""Turning what users pass as X and Y into arrays. pandas is imported only to give choices back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.data.table import Table
from lofty.data.units import in_units
from lofty.errors import DataError
from lofty.names import folded, listed, locate, match, suggestion
from lofty.space.bounds import as_number
from lofty.space.space import Space

Pair = tuple[Any, Any]
"""A level that is given as X and Y."""


def as_points(
    X: Any, names: Sequence[str], what: str = "X", defaults: Mapping[str, float] | None = None
) -> Array:
    """(points, inputs), all finite. Named columns are matched by name, and the others by position.

    `defaults` are the values of inputs that named columns may leave out.
    """
    if type(X) is np.ndarray and X.dtype == float and X.shape[1:] == (len(names),) and np.isfinite(X).all():
        return X
    return points_of(as_table(X, names, what), names, defaults)


def points_in(X: Any, space: Space, what: str = "X") -> Array:
    """(points, inputs) from a table, an array or a Table, with each choice as its position.

    Named columns are matched by name and unit, and may leave out the inputs that have only one value.
    An input may be blank, or left out, where it is inactive.
    """
    if type(X) is np.ndarray and not any(space.choices) and not space.conditions:
        return as_points(X, space.names, what)
    table = in_units(X.named(space.names) if isinstance(X, Table) else as_table(X, space.names, what), space)
    x = space.imputed(input_cells(table, space))
    table.locate(needed_inputs(space, x) or space.names)
    for row, at in np.argwhere(~np.isfinite(x))[:1]:
        raise bad_input(table, row, space, at)
    return x


def needed_inputs(space: Space, x: Array) -> list[str]:
    """Those that need a column. Not a constant, nor one that `when` or `was` has filled in all of `x`."""
    return [
        name
        for name, when, was, column in zip(space.names, space.when, space.was, x.T, strict=True)
        if name not in space.constants and not ((when or was is not None) and np.isfinite(column).all())
    ]


def shown_points(x: Array, space: Space) -> Any:
    """Points for the user: the array itself or, if an input is a choice, a DataFrame with its names."""
    if not any(space.choices):
        return x
    import pandas as pd

    return pd.DataFrame(space.columns(x))


def input_cells(table: Table, space: Space) -> Array:
    """(rows, inputs), with NaN for each cell that is absent, or is no value of its input."""
    x = np.full((len(table), len(space)), np.nan)
    for at, (name, column) in enumerate(zip(space.names, table.match(space.names), strict=True)):
        if column is not None:
            choices = space.choices[at]
            x[:, at] = _positions(table, column, choices) if choices else table.values[:, column]
        if name in space.constants and (column is None or not space.choices[at]):
            x[np.array(table.words(column)) == "" if column is not None else slice(None), at] = (
                space.constants[name]
            )
    return x


def _positions(table: Table, column: int, choices: Sequence[str]) -> Array:
    known = {str(at): at for at in range(len(choices)) if table.coded}
    # A file's reader takes the name 0012 for twelve.
    known |= {f"{as_number(choice):.15g}": at for at, choice in enumerate(choices)}
    known |= {folded(choice): at for at, choice in enumerate(choices)}
    known |= {word: known[truth] for word, truth in (("0", "false"), ("1", "true")) if truth in known}
    words = table.words(column)
    found = {word: known.get(folded(word), np.nan) for word in set(words)}
    return np.array([found[word] for word in words], dtype=float)


def bad_input(table: Table, row: int, space: Space, at: int) -> DataError:
    """Why `input_cells` gave no number for a cell."""
    column = table.locate([space.names[at]])[0]
    choices = space.choices[at]
    if not choices:
        return table.no_number(row, column)
    word = table.words(column)[row]
    fault = f"holds {word[:40]!r}, which is no choice.{suggestion(word, choices)}" if word else "is empty."
    return DataError(f"{table.place(row, column)} {fault} The choices are {listed(choices)}.")


def held_values(settings: Any, space: Space) -> dict[int, float | None]:
    """By column, the values at which inputs are held, as in `{"Re": 5e5, "airfoil": "E387"}`."""
    if not isinstance(settings, Mapping):
        raise DataError(f"Give the values of inputs by name, as in {{'Re': 5e5}}, not {settings!r}.")
    columns = locate(list(settings), space.names, "The model", "input")
    return {
        at: None if value is None else _held(value, space, at)
        for at, value in zip(columns, settings.values(), strict=True)
    }


def _held(value: Any, space: Space, at: int) -> float:
    name = space.names[at]
    choices = space.choices[at]
    number = as_number(value)
    if choices:
        if np.isnan(position := _positions(Table.of({name: str(value)}, name), 0, choices)[0]):
            raise DataError(
                f"{name} has no choice {value!r}.{suggestion(str(value), choices)} "
                f"The choices are {listed(choices)}."
            )
        return float(position)
    if not np.isfinite(number):
        raise DataError(f"{name} must be held at a number, such as 0.5 or 5e5, not {value!r}.")
    nearest = float(space.settable(np.full(len(space), number))[at])
    if not np.isclose(nearest, number, rtol=1e-9, atol=0):
        raise DataError(
            f"{name} cannot be set to {number:g}. The nearest value that it can take is {nearest:g}."
        )
    return nearest


def check_log_scales(x: Array, space: Space, table: Table) -> None:
    for row, at in np.argwhere((x <= 0) & space.log)[:1]:
        raise DataError(
            f"{space.names[at]} has a log scale, but is {x[row, at]:g} in "
            f"{table.place(row, table.locate([space.names[at]])[0])}. Remove that row, or use a linear scale."
        )


def points_of(table: Table, names: Sequence[str], defaults: Mapping[str, float] | None = None) -> Array:
    defaults = defaults or {}
    found = table.match(names)
    given = [name for name, at in zip(names, found, strict=True) if at is not None or name not in defaults]
    points = np.tile([float(defaults.get(name, np.nan)) for name in names], (len(table), 1))
    points[:, [names.index(name) for name in given]] = table.points(table.locate(given or names))
    return points


def as_table(values: Any, names: Sequence[str], what: str) -> Table:
    """`values` under their own names or, if they have none, under `names`."""
    if (columns := named_columns(values)) is not None:
        return Table.of(columns, what)
    if _is_series(values) and len(names) > 1 and match([str(values.name)], names) != [None]:
        return Table.of({values.name: values}, what)
    cells = as_cells(values, what)
    if cells.ndim < 2:
        cells = cells.reshape(-1, len(names) if cells.size == 0 else 1 if len(names) == 1 else cells.size)
    if cells.ndim > 2 or cells.shape[1] != len(names):
        raise DataError(
            f"{what} has shape {np.shape(values)}, but needs a row for each point "
            f"and {len(names)} column{'s' * (len(names) > 1)}: {listed(names)}."
        )
    if cells.dtype.kind in "fiub":
        return Table(what, tuple(names), cells.astype(float), coded=True)
    return Table.of(dict(zip(names, cells.T, strict=True)), what)


def as_cells(values: Any, what: str) -> Any:
    try:
        return (
            np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
        )
    except ValueError:
        raise DataError(f"The rows of {what} differ in length.") from None


def named_columns(values: Any) -> Any:
    """Something with `items()` of names and columns, or None if `values` carries no names."""
    if isinstance(values, Mapping):
        return values
    if hasattr(values, "iloc"):
        labels = values.index if _is_series(values) else values.columns
        if any(isinstance(label, str) for label in labels):
            return dict(values) if _is_series(values) else values
    elif isinstance(values, np.ndarray | np.void) and values.dtype.names:
        return {name: values[name] for name in values.dtype.names}
    elif isinstance(values, list | tuple) and values and all(isinstance(row, Mapping) for row in values):
        names = dict.fromkeys(name for row in values for name in row)
        return {name: [row.get(name) for row in values] for name in names}
    return None


def _is_series(values: Any) -> bool:
    return hasattr(values, "iloc") and values.ndim == 1
