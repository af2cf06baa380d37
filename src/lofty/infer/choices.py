"""Columns of text that are inputs, such as the name of an airfoil."""

from collections.abc import Sequence

import numpy as np

from lofty import limits
from lofty.data import roles
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.infer.dependence import evidence_of_kinds
from lofty.names import folded, is_designation, is_none, listed
from lofty.space.bounds import unambiguous
from lofty.space.space import Space

_CLEAR = 4.0
"""The log Bayes factor, for an output depending on a column, that is enough to take it as an input."""
_POSSIBLE = 1.5
"""That which is too much to drop it."""
_UNLIKELY = 6.0
"""How much more it takes for a column whose name is that of a label, such as `run` or `notes`."""
_ENOUGH_TO_DROP = 20
"""In fewer rows, a dependence may well not show."""


def holds_text(table: Table, column: int) -> bool:
    """A few words among numbers are slips, to be reported with their rows."""
    words = table.text.get(column, {})
    if not words or roles.is_setting(table.names[column]):
        return False
    if np.isfinite(table.values[:, column]).sum() < len(words):
        return True
    # Names such as 2412 and 4412 beside E387: whole numbers, and a word that comes again and again.
    whole = not np.nansum(table.values[:, column] % 1) and bool(np.nanmin(table.values[:, column]) > 5)
    return (
        whole
        and 3 * len(set(words.values())) <= len(words)
        and 2 * len(set(table.words(column))) <= len(table)
    )


def _holds_numbered_names(table: Table, column: int) -> bool:
    """Whole numbers such as 2412 are names under a heading such as `airfoil`, or beside 0012."""
    name = table.names[column]
    numbers = table.values[:, column][np.isfinite(table.values[:, column])]
    if not numbers.size or (numbers % 1).any() or roles.is_quantity(name) or table.unit(column):
        return False
    return roles.is_airfoil(name) or bool(table.designations.get(name))


def choices_in(tables: Sequence[Table], name: str) -> tuple[str, ...]:
    """The choices of an input, in alphabetical order. None if it is a number."""
    holders = [(table, at) for table in tables if (at := table.match([name])[0]) is not None]
    telling = [(table, at) for table, at in holders if not all(map(is_none, table.text.get(at, {}).values()))]
    numbered = any(_holds_numbered_names(table, at) for table, at in holders)
    if not numbered and not any(holds_text(table, at) for table, at in telling):
        return ()
    padded = {
        word.lstrip("0") or "0": word
        for table, at in holders
        for word in table.designations.get(table.names[at], ())
    }
    words = (padded.get(word, word) for table, at in holders for word in sorted(set(table.words(at))))
    spellings = {folded(word): word for word in words if word}
    limits.check(len(spellings), limits.CHOICES, "choices", f"The input {name}")
    return unambiguous([spellings[key] for key in sorted(spellings)])


def padding_notes(space: Space) -> list[str]:
    """A sentence for each input that has choices only because of its leading zeros."""
    return [
        f"{name} is taken as {len(choices)} choices in no order, because of the zeros in {padded}. "
        f"If it is a number, give its range, as in --bounds {name}={min(map(int, choices))}:"
        f"{max(map(int, choices))} (in Python, bounds=)."
        for name, choices in zip(space.names, space.choices, strict=True)
        if all(map(str.isdecimal, choices)) and not roles.is_airfoil(name)
        if (padded := next(filter(is_designation, choices), None))
    ]


def text_inputs(tables: Sequence[Table], inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """The other columns of text that the outputs depend on. Raises where a person would have to ask."""
    taken = []
    for name, evidence in _evidence_by_name(tables, inputs, outputs).items():
        rows = max(len(table) for table in tables if table.match([name]) != [None])
        if evidence > _CLEAR and name not in tables[-1].names:
            raise DataError(
                f"A cheap level's results depend on {name}, but {tables[-1].source} has no such column. Add "
                f"it, or if the cases are to be merged, say --inputs {','.join(inputs)} (in Python, inputs=)."
            )
        if evidence > _CLEAR and not roles.is_label(name):
            taken.append(name)
        elif evidence > _CLEAR or (
            not roles.is_label(name) and (evidence > _POSSIBLE or rows < _ENOUGH_TO_DROP)
        ):
            raise DataError(
                f"Cannot tell whether {name} ({listed(choices_in(tables, name)[:4])}) is an input. Say "
                f"--inputs {','.join([*inputs, name])}, or the same without it (in Python, inputs=)."
            )
    return taken


def merged_cases(tables: Sequence[Table], inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """A sentence for each column of text that matters, and that the user left out of the inputs."""
    return [
        f"The results depend on {name}, which is not among the inputs, so its cases are merged. "
        "Name it as an input, and its text is taken as choices."
        for name, evidence in _evidence_by_name(tables, inputs, outputs).items()
        if evidence > _CLEAR
    ]


def _evidence_by_name(
    tables: Sequence[Table], inputs: Sequence[str], outputs: Sequence[str]
) -> dict[str, float]:
    """The strongest in any level, under the expensive level's spelling."""
    strongest: dict[str, float] = {}
    for table in tables:
        for column in sorted(set(table.text) - set(table.match([*inputs, *outputs]))):
            if (evidence := _evidence(table, column, inputs, outputs)) is not None:
                home = tables[-1].match([table.names[column]])[0]
                name = table.names[column] if home is None else tables[-1].names[home]
                strongest[name] = max(evidence, strongest.get(name, evidence))
    return strongest


def _evidence(table: Table, column: int, inputs: Sequence[str], outputs: Sequence[str]) -> float | None:
    """How much likelier the results are if they depend on a column. None if it cannot be an input."""
    name = table.names[column]
    if not holds_text(table, column) or roles.is_verdict(name):
        return None
    words, kind = np.unique([folded(word) for word in table.words(column)], return_inverse=True)
    if not 1 < len(words) <= min(len(table) / 2, limits.CHOICES):
        return None
    x = table.only(inputs).coded_values()
    y = table.only(outputs).values
    first = np.unique(kind, return_index=True)[1]
    described = x[first][:, (x == x[first][kind]).all(axis=0)]
    if not y.size or (described.size and len(np.unique(described, axis=0)) == len(words)):
        return None  # Other inputs tell its kinds apart already, as camber may tell airfoils.
    return evidence_of_kinds(x, kind, y) - _UNLIKELY * roles.is_label(name)
