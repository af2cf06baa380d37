"""Checking what the user says of one input: its bounds, step, listed values or named choices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from lofty import limits
from lofty.errors import DataError
from lofty.names import folded, listed, suggestion

Bounds = Mapping[str, Sequence[Any] | Mapping[str, Any]]
"""For each input, `(lower, upper)`, `(lower, upper, "log")`, or a dict.

The dict has one of `bounds`, `values` and `choices`, and may have `step`, `scale`, `unit`, `when` and `was`.
"""
_KINDS = ("bounds", "values", "choices")
_KEYS = (*_KINDS, "step", "scale", "unit", "when", "was")


class Input(NamedTuple):
    lower: float
    upper: float
    log: bool
    values: tuple[float, ...] = ()
    step: float = 0.0
    choices: tuple[str, ...] = ()
    unit: str = ""
    when: str = ""
    was: float | None = None


def checked_input(name: str, given: Any) -> Input:
    if not isinstance(given, Mapping):
        return _range(name, given)
    given = {key: value for key, value in given.items() if value is not None}
    if unknown := [str(key) for key in given if key not in _KEYS]:
        raise DataError(
            f"The input {name} has the unknown key {unknown[0]!r}.{suggestion(unknown[0], _KEYS)} "
            f"Known: {listed(_KEYS)}."
        )
    return qualified(name, _settings(name, given), given)


def qualified(name: str, checked: Input, given: Mapping[str, Any]) -> Input:
    """The input, with the `when` and `was` that are given."""
    if not isinstance(when := given.get("when", ""), str):
        raise DataError(f"`when` of {name} must be text, such as \"tip == 'winglet'\", not {when!r:.60}.")
    return checked._replace(when=when, was=_was(name, checked, given["was"]) if "was" in given else None)


def _was(name: str, checked: Input, given: Any) -> float:
    if checked.choices:
        spellings = [folded(choice) for choice in checked.choices]
        if folded(str(given)) not in spellings:
            raise DataError(f"`was` of {name} must be one of {listed(checked.choices)}, not {given!r:.60}.")
        return float(spellings.index(folded(str(given))))
    if not (0 if checked.log else -math.inf) < (value := as_number(given)) < math.inf:
        raise DataError(f"`was` of {name} must be a number{' above 0' * checked.log}, not {given!r:.60}.")
    return value


def _settings(name: str, given: Mapping[str, Any]) -> Input:
    """The values that an input can be set to."""
    if sum(kind in given for kind in _KINDS) != 1:
        raise DataError(f"The input {name} needs exactly one of bounds, values and choices.")
    if "step" in given and "bounds" not in given:
        raise DataError(f"The input {name} has a step, which goes only with bounds.")
    scale = given.get("scale", "linear")
    if "choices" in given:
        if scale != "linear":
            raise DataError(f"The input {name} has choices, so it cannot have a scale.")
        choices = _choices(name, given["choices"])
        return Input(0.0, len(choices) - 1.0, False, choices=choices)
    if "values" in given:
        values = _values(name, given["values"])
        checked = _range(name, (values[0], values[-1]), scale)._replace(values=values)
    else:
        checked = _range(name, given["bounds"], scale)
    if "step" in given:
        checked = _stepped(name, checked, given["step"])
    if not isinstance(unit := given.get("unit", ""), str):
        raise DataError(f"The unit of {name} must be text, such as 'm/s', not {unit!r:.60}.")
    return checked._replace(unit=unit)


def _range(name: str, ends: Any, usual_scale: str = "linear") -> Input:
    try:
        lower, upper, *scale = [] if isinstance(ends, str) else ends
        lower = float(lower)
        upper = float(upper)
        scale = scale or [usual_scale]
    except (TypeError, ValueError):
        raise DataError(
            f"The bounds of {name} must be two numbers, not {ends!r}. For names, give them as its choices."
        ) from None
    if scale not in (["linear"], ["log"]):
        advice = "" if isinstance(scale[0], str) else " To list settings, give them as its values."
        raise DataError(f"The scale of {name} must be 'linear' or 'log', not {scale[0]!r}.{advice}")
    if not math.isfinite(upper - lower):
        raise DataError(f"The bounds of {name} must be finite, not {lower:g} and {upper:g}.")
    if lower > upper:
        raise DataError(f"The bounds of {name} are reversed: write [{upper:g}, {lower:g}].")
    if scale == ["log"] and lower <= 0:
        raise DataError(f"{name} has a log scale, so its lower bound must be above 0, not {lower:g}.")
    return Input(lower, upper, scale == ["log"])


def _stepped(name: str, checked: Input, given: Any) -> Input:
    """The upper bound comes down to the last step."""
    step = as_number(given)
    width = checked.upper - checked.lower
    if not 0 < step <= (width or step) * (1 + 1e-9) < math.inf:
        raise DataError(
            f"The step of {name} must be above 0 and at most its range, {width:g}, not {given!r}."
        )
    limits.check(width / step, limits.STEPS, "steps", f"The input {name}")
    last = round(checked.lower + math.floor(width / step + 1e-9) * step, step_decimals(step))
    return checked._replace(step=step, upper=checked.upper if checked.upper - last < 1e-9 * step else last)


def step_decimals(step: float) -> int:
    """Three steps of 0.1 are to be 0.3, as a person would type it."""
    return 10 - int(math.log10(step))


def _values(name: str, given: Any) -> tuple[float, ...]:
    values = sorted(set(map(as_number, _items(given))))
    if not values or not all(map(math.isfinite, values)):
        raise DataError(
            f"The values of {name} must be a list of numbers, not {given!r:.80}. For names, use choices."
        )
    return tuple(values)


def _choices(name: str, given: Any) -> tuple[str, ...]:
    items = [str(item) if isinstance(item, Integral) else item for item in _items(given)]
    if not items or not all(isinstance(item, str) and item.strip() for item in items):
        raise DataError(
            f"The choices of {name} must be a list of names in quotes, not {given!r:.80}. "
            "For numbers, use values."
        )
    limits.check(len(items), limits.CHOICES, "choices", f"The input {name}")
    spellings = [folded(item) for item in items]
    if repeated := [item for item in items if spellings.count(folded(item)) > 1]:
        raise DataError(f"The choices of {name} name {repeated[0]} twice.")
    return unambiguous(list(map(str, items)))


def unambiguous(choices: Sequence[str]) -> tuple[str, ...]:
    """In their order, but a choice called 1 stands at position 1: in an array, a number may mean either."""
    placed = {int(as_number(name)): name for name in choices if as_number(name) in range(len(choices))}
    others = (name for name in choices if name not in placed.values())
    return tuple(placed.get(at) or next(others) for at in range(len(choices)))


def _items(given: Any) -> list[Any]:
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []


def as_number(value: Any) -> float:
    """NaN for anything that is not one number."""
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
