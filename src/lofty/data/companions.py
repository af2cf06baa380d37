"""Columns that say more about an output: `CL_std` or `CL_sigma` is its scatter, `dCL_dalpha` a derivative."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.data.table import Table
from lofty.data.units import check_same_unit
from lofty.errors import DataError
from lofty.names import folded, listed, match, split_unit, suggestion
from lofty.space.space import Space

_UNSETTLED = "unsettled "
_SCATTER = re.compile(r"(.+)[_ ](?:std|sigma|stdev|stddev|sd)", re.IGNORECASE)
_ERROR = re.compile(
    r"(.+)[_ ](?:err|error|unc|uncert|uncertainty|se|sem|stderr|ci|ci95|u95|tol)"
    r"|(?:err|error|unc|u95|sigma|std|sd)[_ ](.+)",
    re.IGNORECASE,
)


def companion_name(output: str, by: str | None = None) -> str:
    """The column of an output's scatter or, with `by`, of its derivative."""
    return f"{output}_std" if by is None else f"d{output}_d{by}"


def unsettled_mark(derivative: str) -> str:
    """The key by which a run's row says that its adjoint did not converge, and so gave no such derivative."""
    return _UNSETTLED + derivative


def unsettled_reason(row: Mapping[str, Any]) -> str:
    """Why a good run's row lacks some derivatives, if it does."""
    names = sorted(key.removeprefix(_UNSETTLED) for key in row if key.startswith(_UNSETTLED))
    return f"left out, as not converged: {', '.join(names)}" if names else ""


def companion_columns(names: Sequence[str]) -> dict[int, tuple[int, str | None]]:
    """For each such column: the column that it speaks of and, for a derivative, the name that it is by."""
    found = {}
    for column, name in enumerate(names):
        for owner, by in _readings(name):
            if (at := _position(owner, names)) is not None:
                found[column] = (at, by)
    return found


def _readings(name: str) -> Iterator[tuple[str, str | None]]:
    for spelling in (name, split_unit(name)[0]):
        if scatter := _SCATTER.fullmatch(spelling):
            yield scatter[1], None
        elif spelling.startswith(("d", "D")):
            for cut in re.finditer(r"(?<=..)[_/][dD](?=.)", spelling):
                yield spelling[1 : cut.start()], spelling[cut.end() :]


def _position(name: str, among: Sequence[str]) -> int | None:
    at = match([name], among)[0]
    stems = [split_unit(other)[0] for other in among] if at is None else []
    if name in stems:
        return stems.index(name)
    return next((place for place, stem in enumerate(stems) if folded(stem) == folded(name)), at)


def unclear_errors(names: Sequence[str], outputs: Sequence[str]) -> dict[int, str]:
    """For each column such as `CL_err`, the question that it raises: is it a standard deviation, or two?"""
    questions = {}
    for column, name in enumerate(names):
        found = _ERROR.fullmatch(split_unit(name)[0])
        if found and (at := _position(found[1] or found[2], outputs)) is not None:
            questions[column] = (
                f"Is {name} one standard deviation of {outputs[at]}? If so, name it "
                f"{companion_name(outputs[at])}, and it is used as scatter. If it is the half-width of a "
                "95 % interval, divide it by 1.96 first."
            )
    return questions


def in_usual_spelling(
    row: Mapping[str, Any], inputs: Sequence[str], outputs: Sequence[str]
) -> dict[str, Any]:
    """A solver's row, with `cl_sigma` as `CL_std`: as the same row would be if it came from a table."""
    keys = list(row)
    spelled = dict(row)
    for column, (owner, by) in companion_columns(keys).items():
        key = keys[column]
        unit = split_unit(keys[column])[1]
        if by and (at := _position(by, inputs)) is not None:
            by = inputs[at]
        # The row has each output under its own name too, which tells `cl` for lift from `Cl` for roll.
        same = (
            name
            for name in outputs
            if folded(name) == folded(keys[owner]) and row.get(name) == row[keys[owner]]
        )
        if key not in outputs and (output := keys[owner] if keys[owner] in outputs else next(same, "")):
            spelled[companion_name(output, by) + f" ({unit})" * bool(unit)] = spelled.pop(key)
    return spelled


def scatter_and_derivatives(
    table: Table, space: Space, outputs: Sequence[str], messages: list[str] | None = None
) -> tuple[Array | None, Array | None]:
    """(rows, outputs) and (rows, outputs, inputs), with NaN where unknown, or None if nothing is known.

    What makes no sense raises or, if there is a list of `messages`, is added to it and passed over.
    """
    taken = table.match([*outputs, *space.names])
    scatter = slopes = None
    for column, (owner, by) in companion_columns(table.names).items():
        if column in taken or owner not in taken[: len(outputs)]:
            continue
        output = taken.index(owner)
        try:
            if by is None:
                values = _scatter(table, column, owner)
                scatter = np.full((len(table), len(outputs)), np.nan) if scatter is None else scatter
                scatter[:, output] = np.fmax(scatter[:, output], values)
            elif (at := _derivative_input(table, column, by, space)) is not None:
                slopes = np.full((len(table), len(outputs), len(space)), np.nan) if slopes is None else slopes
                slopes[:, output, at] = table.results([column])[:, 0]
        except DataError as error:
            if messages is None:
                raise
            messages.append(str(error))
    return scatter, slopes


def _scatter(table: Table, column: int, owner: int) -> Array:
    values = table.results([column])[:, 0]
    check_same_unit(table, column, table.unit(owner) or "-" * (table.unit(column) == "%"), table.names[owner])
    for row in np.flatnonzero(values < 0)[:1]:
        raise DataError(
            f"{table.place(row, column)} is {values[row]:g}, but a scatter is a standard deviation, and "
            "cannot be negative. Leave the cell empty if it is not known."
        )
    return values


def _derivative_input(table: Table, column: int, by: str, space: Space) -> int | None:
    """The input that a derivative is by. None if it is by a column that the user left out of the inputs."""
    name = table.names[column]
    at = _position(by, space.names)
    if at is None and _position(by, table.names) is None:
        raise DataError(
            f"{table.source}: column {name} is a derivative by {by}, which is no input."
            f"{suggestion(by, space.names)} The inputs are {listed(space.names)}. Rename or remove it."
        )
    if at is not None and space.choices[at]:
        raise DataError(
            f"{table.source}: column {name} is a derivative by a choice, which has none. Remove it."
        )
    per = re.search(r"/(rad|deg)$", table.unit(column))
    if at is not None and per and per[1] != (unit := space.units[at] or "deg"):
        raise DataError(f"{table.source}: column {name} is per {per[1]}, but {by} is in {unit}. Convert it.")
    return at
