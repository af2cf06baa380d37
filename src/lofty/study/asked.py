"""What a user gives `ask`, and the points that it gives back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.data.points import held_values, named_columns, points_in, shown_points
from lofty.errors import DataError
from lofty.study.spec.spec import Spec


class Sweeps(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """Points with NaN for each swept input. They say what to sweep when they are printed."""

    attrs: Mapping[str, Any] = {}
    advice = ""

    @classmethod
    def of(cls, points: Array, advice: str) -> Any:
        sweeps = points.view(cls)
        sweeps.advice = advice
        return sweeps

    def __repr__(self) -> str:
        return f"{np.asarray(self)!r}\n{self.advice}".rstrip()

    def __str__(self) -> str:
        return f"{np.asarray(self)}\n{self.advice}".rstrip()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is worked out from them is a plain array."""
        return np.asarray(array)[()]


def checked_fix(fix: Mapping[str, float | str], spec: Spec, level: str) -> dict[int, float]:
    space = spec.space
    held = {at: value for at, value in held_values(fix, space).items() if value is not None}
    for at, value in held.items():
        if space.names[at] in spec.swept(level):
            raise DataError(f"{space.names[at]} cannot be held, since each run at level {level} sweeps it.")
        if not space.lower[at] <= value <= space.upper[at]:
            ends = f"[{space.lower[at]:g}, {space.upper[at]:g}]"
            raise DataError(f"{space.names[at]} cannot be held at {value:g}, outside its bounds {ends}.")
    return held


def checked_candidates(candidates: Any, spec: Spec, level: str) -> Array:
    """(rows, given inputs). An array may have columns for the swept inputs too."""
    if (
        spec.swept(level)
        and named_columns(candidates) is None
        and np.shape(candidates)[-1:] == (len(spec.space),)
    ):
        candidates = np.asarray(candidates)[..., spec.is_given(level)]
    return points_in(candidates, spec.space.only(spec.given(level)), "candidates")


def asked_points(spec: Spec, level: str, chosen: Array) -> Any:
    """A level's points, (count, given inputs), for the user."""
    points = shown_points(spec.padded(level, chosen), spec.space)
    if not spec.swept(level):
        return points
    if isinstance(points, np.ndarray):
        points = Sweeps.of(points, sweep_advice(spec, level))
    else:
        points.columns.name = f"(sweep {_ranges(spec, level)})"
    points.attrs = {"sweep": {name: _bounds(spec, name) for name in spec.swept(level)}}
    return points


def sweep_advice(spec: Spec, level: str) -> str:
    """Empty if the level sweeps nothing."""
    ranges = _ranges(spec, level)
    return ranges and f"At each point, sweep {ranges}, and tell a row for each value."


def _ranges(spec: Spec, level: str) -> str:
    return " and ".join(
        "{} from {:g} to {:g}".format(name, *_bounds(spec, name)) for name in spec.swept(level)
    )


def _bounds(spec: Spec, name: str) -> tuple[float, float]:
    at = spec.space.names.index(name)
    return float(spec.space.lower[at]), float(spec.space.upper[at])
