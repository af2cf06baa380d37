"""The points at which a question is asked, and the input that is left to solve for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lofty.answers.uncertainty import Uncertainty
from lofty.arrays import Array
from lofty.data.points import as_table, bad_input, check_log_scales, input_cells
from lofty.data.table import Table
from lofty.data.units import in_units
from lofty.errors import DataError
from lofty.names import listed, locate


def is_one_point(at: Any) -> bool:
    if isinstance(at, Mapping):
        return not any(map(np.ndim, at.values()))
    return at is None or (getattr(at, "ndim", 0) == 1 and hasattr(at, "iloc"))


def asked_points(at: Any, uncertainty: Uncertainty, solving: bool) -> tuple[Array, list[int], int]:
    """The nominal points; the inputs that were given; and the one to solve for, or else -1."""
    space = uncertainty.space
    if at is None or (isinstance(at, Mapping) and not at):
        table = Table("at", (), np.empty((1, 0)))
    else:
        table = in_units(
            at.named(space.names) if isinstance(at, Table) else as_table(at, space.names, "at"), space
        )
    if isinstance(at, Mapping):  # A table may have other columns, but here another name is a slip.
        locate(table.names, space.names, "at: the model", "input")
    given = [column for column, found in enumerate(table.match(space.names)) if found is not None]
    x = input_cells(table, space)
    for column, median in uncertainty.medians.items():
        if column in given:
            raise DataError(
                f"{space.names[column]} is both given and uncertain. Leave it out of one, or give it a "
                "tolerance."
            )
        x[:, column] = median
    imputed = space.imputed(x)
    # An inactive input keeps the value that it is given, since a tolerance may make it active.
    x = np.where(np.isfinite(x), x, imputed)
    for row, column in np.argwhere(~np.isfinite(x[:, given]))[:1]:
        raise bad_input(table, row, space, given[column])
    check_log_scales(np.where(np.isin(range(len(space)), given), imputed, np.nan), space, table)
    if not len(x):
        raise DataError(f"{table.source} has no points to answer at.")
    missing = np.flatnonzero(np.isnan(x).any(axis=0)).tolist()
    names = listed(space.names[column] for column in missing)
    if not solving and missing:
        raise DataError(
            f"No value is given for {names}. Give each input a value or a distribution, or solve for one "
            "with where or peak."
        )
    if not solving:
        return x, given, -1
    if not missing and (inactive := sorted(set(range(len(space))) - {*given, *uncertainty.distributions})):
        raise DataError(
            f"{space.names[inactive[0]]} has an effect only when {space.when[inactive[0]]}, so it cannot be "
            "solved for here, and every input that has an effect is given."
        )
    if len(missing) != 1:
        raise DataError(
            "A root or a peak is sought along the one input that is not given, but "
            + (f"these are not given: {names}." if missing else "all are given. Leave that one out.")
        )
    if space.choices[missing[0]]:
        raise DataError(f"{names} is a choice, so it cannot be solved for. Give it, and leave out a number.")
    if missing[0] in uncertainty.tolerances:
        raise DataError(f"{names} is solved for, so it cannot have a tolerance.")
    return x, given, missing[0]
