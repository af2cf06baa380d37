"""What the engineer knows of the outputs: a symmetry, and limits. Both are held against the runs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.data.fields import NO_MIRROR, SAME_POINTS, FieldData
from lofty.data.runs import Dataset, Limit, Runs, Symmetry
from lofty.errors import DataError
from lofty.fields.gaps import filled
from lofty.fields.modes import principal_modes
from lofty.fields.symmetry import point_images
from lofty.infer.dependence import evidence_against_symmetry
from lofty.names import as_names, locate
from lofty.space.bounds import as_number
from lofty.space.space import Space

_SIGMAS = 4.0
"""Scatter hardly ever carries a value further than this many standard deviations."""
_GROSS = 0.25
"""Where the scatter is not known, mirror images that differ by this share of an output's size contradict."""
_DECISIVE = 8.0
"""A log Bayes factor."""


def checked_symmetry(given: Any, space: Space, outputs: Sequence[str]) -> Symmetry | None:
    """From `{"inputs": [...], "odd": [...], "mirror": {...}}`, with names spelled as in the model."""
    given = vars(given) if isinstance(given, Symmetry) else given
    if given is None:
        return None
    if (
        not isinstance(given, Mapping)
        or not given.get("inputs")
        or given.keys() - {"inputs", "odd", "mirror"}
    ):
        raise DataError(
            "symmetry takes the inputs that change sign together and the odd outputs, as in "
            f"{{'inputs': ['beta'], 'odd': ['CY', 'Cn']}}, not {given!r:.100}."
        )
    inputs = locate(as_names(given["inputs"], "symmetry.inputs"), space.names, "symmetry: the model", "input")
    odd = as_names(given["odd"], "symmetry.odd") if given.get("odd") else ()
    mirror = given.get("mirror") or {}
    if not isinstance(mirror, Mapping) or not all(isinstance(how, str) for how in mirror.values()):
        raise DataError(
            f"symmetry.mirror names a coordinate of each field, as in {{'Cp': 'y'}}, not {mirror!r:.60}."
        )
    fields = locate(list(map(str, mirror)), outputs, "symmetry.mirror: the model", "output")
    for at in inputs:
        if space.choices[at] or space.log[at]:
            kind = "is a choice" if space.choices[at] else "has a log scale"
            raise DataError(f"symmetry: {space.names[at]} {kind}, so it cannot change sign.")
    return Symmetry(
        tuple(space.names[at] for at in sorted(inputs)),
        tuple(outputs[at] for at in sorted(locate(odd, outputs, "symmetry: the model", "output"))),
        {outputs[at]: how for at, how in zip(fields, mirror.values(), strict=True)},
    )


def checked_limits(given: Any, outputs: Sequence[str], symmetry: Symmetry | None = None) -> tuple[Limit, ...]:
    """From `{"eta": (0, 1)}`. An end that is None or infinite is open."""
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise DataError(f"limits gives the two ends of outputs, as in {{'eta': (0, 1)}}, not {given!r:.80}.")
    limits = []
    for at, ends in zip(
        locate(list(map(str, given)), outputs, "limits: the model", "output"), given.values(), strict=True
    ):
        name = outputs[at]
        lower = math.nan
        upper = math.nan
        if isinstance(ends, list | tuple | np.ndarray) and len(ends) == 2:
            lower, upper = (
                sign * math.inf if end is None else as_number(end)
                for sign, end in zip((-1, 1), ends, strict=True)
            )
        if not lower < upper:
            raise DataError(
                f"limits: {name} needs a lower and a higher end, as in (0, 1) or (0, inf), not {ends!r:.60}."
            )
        if symmetry and name in symmetry.odd and lower != -upper:
            raise DataError(f"limits: {name} is odd in the symmetry, so its limits must differ only in sign.")
        limits.append((name, lower, upper))
    return tuple(sorted(limits, key=lambda limit: outputs.index(limit[0])))


def with_knowledge(data: Dataset, symmetry: Symmetry | None, limits: Sequence[Limit]) -> Dataset:
    """The data with its symmetry and limits, which may name fields. Each field keeps what concerns it."""
    ends = {name: (lower, upper) for name, lower, upper in limits}
    fields = [replace(field, limits=ends.get(field.name, field.limits)) for field in data.fields]
    if symmetry:
        check_mirrors_are_stated(symmetry, (field.name for field in fields))
        fields = [_mirrored(field, symmetry) for field in fields]
        symmetry = Symmetry(symmetry.inputs, tuple(name for name in symmetry.odd if name in data.outputs))
    return replace(
        data,
        symmetry=symmetry,
        limits=tuple(limit for limit in limits if limit[0] in data.outputs),
        fields=tuple(fields),
    )


def check_mirrors_are_stated(symmetry: Symmetry, fields: Iterable[str]) -> None:
    """The points cannot tell: those of a symmetric airfoil have images in y, but not under sideslip."""
    for name in (name for name in fields if name not in symmetry.mirror):
        raise DataError(
            f"symmetry: {name} is a field, so name its coordinate that changes sign with "
            f'{" and ".join(symmetry.inputs)}, as in mirror = {{ {name} = "y" }} or --mirror {name}=y. '
            f'Write "{SAME_POINTS}" if each point is its own mirror image, or "{NO_MIRROR}" if the field '
            "has no symmetry."
        )


def _mirrored(field: FieldData, symmetry: Symmetry) -> FieldData:
    top = field.levels[-1]
    mirror = symmetry.mirror[field.name]
    if mirror == NO_MIRROR or not len(top):
        return field
    if mirror != SAME_POINTS:
        mirror = field.axes[locate([mirror], field.axes, f"symmetry.mirror: {field.name}", "coordinate")[0]]
    field = replace(field, mirror=mirror, parity=-1.0 if field.name in symmetry.odd else 1.0)
    if point_images(field, top.coords) is None:
        raise DataError(
            f"symmetry: the points of {field.name} are not each other's mirror images in {mirror} = 0. Give "
            f'it on points that are, or write "{NO_MIRROR}" for its mirror and give it runs on both sides.'
        )
    return field


def mirror_signs(symmetry: Symmetry, space: Space) -> Array:
    """Multiply points in the user's units by this for their mirror images."""
    return np.where(np.isin(space.names, symmetry.inputs), -1.0, 1.0)


def contradictions(data: Dataset) -> Iterator[str]:
    """A sentence for each output that speaks against its limits or the symmetry, beyond their scatter."""
    for name, lower, upper in data.limits:
        # A cheap solver's bias may well carry it past a limit.
        runs = data.levels[-1].output(data.outputs.index(name))
        y = runs.y[:, 0]
        excess = np.maximum(lower - y, y - upper) - _SIGMAS * np.nan_to_num(_scatter(runs)) - 1e-9 * abs(y)
        if count := int((excess > 0).sum()):
            yield (
                f"{data.level_names[-1]}: {name} is outside its limits [{lower:g}, {upper:g}] in {count} of "
                f"{len(y)} rows, as far as {y[excess.argmax()]:g}. Predictions keep to the limits."
            )
    for field in data.fields:
        lower, upper = field.limits
        values = field.levels[-1].values
        excess = np.nan_to_num(np.maximum(lower - values, values - upper) - 1e-6 * abs(values), neginf=0)
        if count := int((excess > 0).any(axis=1).sum()):
            yield (
                f"{data.level_names[-1]}: {field.name} is outside its limits [{lower:g}, {upper:g}] in "
                f"{count} of {len(values)} runs, as far as {values.flat[excess.argmax()]:g}. Predictions "
                "keep to the limits."
            )
    if not data.symmetry:
        return
    signs = mirror_signs(data.symmetry, data.space)
    for field in data.fields:
        if field.mirror != NO_MIRROR and _field_breaks_symmetry(field, signs):
            yield (
                f"{data.level_names[-1]}: the runs of {field.name} speak against its symmetry. Predictions "
                "keep to it, so check its mirror, and whether it is odd."
            )
    for source, level in zip(data.level_names, data.levels, strict=True):
        for output, name in enumerate(data.outputs):
            runs = level.output(output)
            parity = -1 if name in data.symmetry.odd else 1
            if (
                len(runs)
                and np.isfinite(runs.x[:, signs < 0]).all()
                and _breaks_symmetry(runs, signs, parity)
            ):
                yield (
                    f"{source}: {name} is declared {'odd' if parity < 0 else 'even'} in "
                    f"{' and '.join(data.symmetry.inputs)}, but the runs say otherwise. Predictions keep "
                    "to the symmetry, so check which outputs are odd, and for an offset in the results."
                )


def _field_breaks_symmetry(field: FieldData, signs: Array) -> bool:
    """Its parts that are even and odd over the points are judged by their leading modes, like outputs."""
    top = field.levels[-1]
    values = filled(top.values, top.coords)
    image = field.parity * values[:, point_images(field, top.coords)]
    for parity in (1, -1):
        part = (values + parity * image) / 2
        weights = part @ principal_modes(part, 1).modes.T
        matters = part.std(axis=0).sum() > _GROSS * values.std(axis=0).sum()
        if matters and _breaks_symmetry(Runs.of(top.x, weights), signs, parity):
            return True
    return False


def _breaks_symmetry(runs: Runs, signs: Array, parity: int) -> bool:
    x = np.nan_to_num(runs.x)
    y = runs.y[:, 0]
    scatter = _scatter(runs)
    row_at = {tuple(point): row for row, point in enumerate(x.tolist())}
    mirror = np.array([row_at.get(tuple(point), -1) for point in (x * signs).tolist()])
    allowed = _SIGMAS * (scatter + scatter[mirror]) + 1e-9 * abs(y).max()
    # Runs that all lie on the plane of symmetry give no size to judge an odd output by.
    size = (np.ptp(y) if parity > 0 else abs(y).max()) if x[:, signs < 0].any() else np.inf
    broken = (abs(y - parity * y[mirror]) > np.where(np.isnan(allowed), _GROSS * size, allowed))[mirror >= 0]
    if len(broken) and (broken.mean() > 0.2 or np.isfinite(allowed).all()):
        return bool(broken.any())
    return bool(np.isfinite(size)) and evidence_against_symmetry(x, y, signs, parity) > _DECISIVE


def _scatter(runs: Runs) -> Array:
    return np.full(len(runs), np.nan) if runs.scatter is None else runs.scatter[:, 0]
