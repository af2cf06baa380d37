"""The check of each setting: it turns what was given into the value that a `Spec` holds, or raises."""

import inspect
from collections.abc import Iterable, Mapping, Sequence, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from lofty import limits
from lofty.data.runs import Limit, MeshMeasure
from lofty.errors import DataError
from lofty.names import as_names, listed, suggestion
from lofty.optimization.goal import Goal
from lofty.rows.meshes import NEEDS_MESH
from lofty.space.space import Space
from lofty.study.spec.costs import Amount, checked_amount
from lofty.surrogate.methods import get_method

RESERVED = ("run", "level", "status", "seconds", "reason")
GOAL_KEYS = tuple(inspect.signature(Goal.of).parameters)
_CHEAP_AND_EXPENSIVE = (("low", "high"), ("coarse", "fine"), ("cheap", "expensive"), ("lf", "hf"))


def constraints(given: Any) -> tuple[str, ...]:
    """What is no text is kept, for the parser to refuse."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else (given,)


def space(bounds: Any, constraints: Sequence[str]) -> Space:
    space = Space.from_bounds(bounds, constraints)
    limits.check(len(space), limits.INPUTS, "inputs", "The study")
    _refuse_reserved(space.names)
    if len(space.constants) == len(space):
        raise DataError("Every input is fixed, so all runs would be the same. Give one of them bounds.")
    return space


def outputs(given: Any, fields: Mapping[str, Any], space: Space) -> tuple[str, ...]:
    """With the fields among them."""
    names = () if fields and not np.size(given) else as_names(given, "outputs")
    names = (*names, *(name for name in fields if name not in names))
    limits.check(len(names), limits.OUTPUTS, "outputs", "The study")
    _refuse_reserved(names)
    for name in (name for name in names if name in space.names):
        raise DataError(f"{name} is both an input and an output. Remove one of them.")
    return names


def levels(given: Any) -> tuple[str, ...]:
    names = as_names(given, "levels")
    for cheap, expensive in _CHEAP_AND_EXPENSIVE:
        if {cheap, expensive} <= set(names) and names.index(cheap) > names.index(expensive):
            raise DataError(
                f"Levels go cheapest first, and the last is modelled. Put {cheap} before {expensive}."
            )
    return names


def runs(given: Any, levels: Sequence[str]) -> dict[str, int]:
    """Each level's budget. A lone number is the highest level's."""
    counts = {} if given is None else given if isinstance(given, Mapping) else {levels[-1]: given}
    return {
        level_among(level, levels): whole(count, f"runs at level {level}", least=0)
        for level, count in counts.items()
    }


def initial(given: Any) -> int | None:
    return None if given is None else whole(given, "initial")


def seed(given: Any) -> int:
    return whole(given, "seed", least=0, most=2**63)


def method(given: Any) -> str:
    get_method(str(given))
    return str(given)


def options(given: Any, method: str) -> Any:
    """An instance of the method's class of options, or its plain values."""
    if not isinstance(given, Mapping):
        return get_method(method).checked(given)
    try:
        return TypeAdapter(get_method(method).options).validate_python(given, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        raise DataError(
            f"options.{'.'.join(map(str, first['loc']))}, for method {method}: {first['msg']}."
        ) from None


def sweep(given: Any, levels: Sequence[str], space: Space) -> dict[str, tuple[str, ...]]:
    by_level = given if isinstance(given, Mapping) else dict.fromkeys(levels, given)
    return {
        level_among(level, levels): _swept(names, space)
        for level, names in by_level.items()
        if not isinstance(names, Sized) or len(names)
    }


def mesh(given: Any, levels: Sequence[str], dimensions: int | None) -> dict[str, float]:
    """By level, cheapest first: its cell size or, with `dimensions`, its count of cells."""
    if not isinstance(given := given or {}, Mapping):
        raise DataError(f"Give a study's mesh by level, as in {{'coarse': 2, 'fine': 1}}, not {given!r:.60}.")
    if dimensions and not given:
        raise DataError(NEEDS_MESH)
    for level, size in given.items():
        level_among(level, levels)
        if isinstance(size, bool) or not isinstance(size, Real) or not 0 < float(size) < np.inf:
            raise DataError(f"The mesh of level {level} must be a number above 0, not {size!r:.60}.")
    family = levels[len(levels) - len(given) :]
    for level in (level for level in family if level not in given):
        raise DataError(f"Level {level} has no mesh. Those that have one come last, after any cheap level.")
    sizes = MeshMeasure("mesh", dimensions).cell_size(np.array([given[level] for level in family], float))
    for at in np.flatnonzero(np.diff(sizes) >= 0).tolist():
        advice = "" if dimensions else " If these are counts of cells, give dimensions too."
        raise DataError(
            f"Levels go cheapest first, but the mesh of {family[at + 1]} is no finer than that of "
            f"{family[at]}.{advice}"
        )
    return {level: float(given[level]) for level in family}


def plain_limits(limits: Sequence[Limit]) -> dict[str, list[float | None]]:
    return {name: [None if np.isinf(end) else end for end in ends] for name, *ends in limits}


def goal(given: Any) -> Goal | None:
    """From the arguments of `Goal.of`, if they describe any."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise DataError(f'goal must be a table, such as {{ minimize = "CD" }}, not {given!r:.60}.')
    for key in (key for key in given if key not in GOAL_KEYS):
        advice = suggestion(key, GOAL_KEYS) or f" The keys here are: {listed(GOAL_KEYS)}."
        raise DataError(f"goal: {key} is no key of lofty's here.{advice}")
    stated = any(value is not None and value not in ((), [], {}) for value in given.values())
    if not stated:
        return None
    found = Goal.of(**given)
    if isinstance(found.uncertain, Mapping) and not all(
        isinstance(one, str) for one in found.uncertain.values()
    ):
        raise DataError(
            "A study stores distributions by name, so each must be one such as scipy.stats.norm(4, 0.5), or "
            "text such as 'normal(4, 0.5)'."
        )
    return found


def budget(given: Any) -> Amount | None:
    """A time keeps its spelling, which says that costs are times too."""
    return given if given is None or isinstance(given, str) else checked_amount(given, "The budget")


def level_among(name: str, levels: Sequence[str]) -> str:
    if name not in levels:
        raise DataError(
            f"There is no level {name!r}.{suggestion(str(name), levels)} The levels are: {listed(levels)}."
        )
    return name


def whole(value: Any, what: str, least: int = 1, most: int = limits.ROWS) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        raise DataError(f"{what} must be a whole number from {least} to {most:,}, not {value!r:.60}.")
    return int(value)


def _refuse_reserved(names: Sequence[str]) -> None:
    for name in (name for name in names if name in RESERVED):
        raise DataError(f"{name} cannot name an input or output: runs.csv has such a column. Rename it.")


def _swept(given: Any, space: Space) -> tuple[str, ...]:
    swept = as_names(given, "sweep")
    conditional = set(space.conditions).union(*(when.columns for when in space.conditions.values()))
    for name in swept:
        if name not in space.names:
            raise DataError(f"sweep names {name}, which is no input.{suggestion(name, space.names)}")
        at = space.names.index(name)
        if space.choices[at] or space.equalities[0][:, at].any() or at in conditional:
            raise DataError(
                f"sweep names {name}, but a run cannot sweep a choice, an input of an equality, or one that "
                "has a `when` or is named in one."
            )
    if len(swept) == len(space):
        raise DataError("sweep names every input, which leaves nothing to choose. Remove one, or the key.")
    return swept
