"""Which changes to a study's settings leave its stored runs meaningful."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lofty.data.units import units_differ
from lofty.errors import DataError
from lofty.names import folded, listed
from lofty.rows.knowledge import check_mirrors_are_stated
from lofty.space.space import Space
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, Settings, State


def declare(state: State, spec: Spec) -> None:
    """Store the settings of a study file, or of `Study`.

    One that was overridden keeps its value for as long as it is declared as it was then.
    """
    state.refresh()
    spec = _with_mirrors(spec, state.notes.definition)
    if (
        json.dumps(declared := spec.stored()) == json.dumps(state.notes.definition)
        and not state.notes.overridden
    ):
        return
    with state.editing():
        notes = state.notes
        kept = {name: value for name, value in notes.overridden.items() if declared[name] == value}
        try:
            spec = spec.changed(**{name: notes.definition[name] for name in kept}) if kept else spec
        except DataError as error:
            raise DataError(
                f"{error} The study's goal came from `set_goal`. Change it there, or state one."
            ) from None
        if notes.definition:
            check_change(state, spec)
            adapt_records(state, spec.space)
        notes.definition = spec.stored()
        notes.overridden = kept


def _with_mirrors(spec: Spec, stored: Settings) -> Spec:
    """A field whose mirror is not stated keeps the stored one, so that a study of lofty 0.2 carries on."""
    if not spec.symmetry:
        return spec
    earlier = (stored.get("symmetry") or {}).get("mirror", {})
    mirror = {name: how for name, how in earlier.items() if name in spec.outputs} | spec.symmetry.mirror
    symmetry = replace(spec.symmetry, mirror=mirror)
    check_mirrors_are_stated(symmetry, spec.fields)
    return spec.model_copy(update={"symmetry": symmetry})


def update(state: State, spec: Spec, *names: str) -> None:
    """Store some settings that have no bearing on what runs mean, and leave the others as they are."""
    with state.editing():
        stored = spec.stored()
        state.notes.definition = state.notes.definition | {name: stored[name] for name in names}


def override(state: State, spec: Spec, name: str) -> None:
    """Like `update`, but a study file or a script that is only used again does not undo it."""
    with state.editing():
        state.notes.overridden.setdefault(name, state.notes.definition.get(name))
        update(state, spec, name)


def in_order_of(earlier: Spec, stored: Settings) -> Settings:
    """The settings, with inputs, choices and outputs in their earlier order, and any new ones last."""

    def ordered(names: Iterable[str], old: Sequence[str]) -> list[str]:
        return sorted(names, key=lambda name: old.index(name) if name in old else len(old))

    space = earlier.space
    bounds = {name: stored["bounds"][name] for name in ordered(stored["bounds"], space.names)}
    for name, choices in zip(space.names, space.choices, strict=True):
        if "choices" in bounds.get(name, ()):
            bounds[name] = bounds[name] | {"choices": ordered(bounds[name]["choices"], choices)}
    return stored | {"bounds": bounds, "outputs": ordered(stored["outputs"], earlier.outputs)}


def check_change(state: State, spec: Spec) -> None:
    """Raise if the stored runs would mean nothing under the settings."""
    old = state.notes.definition
    kept = [r for r in state.records.values() if _must_be_kept(r)]
    if not old or not kept:
        return
    before = Space.from_bounds(old["bounds"])
    _check_inputs(before, spec.space)
    _check_units(before, spec.space, state.notes.units.get("hand", {}))
    for record in kept:
        if name := _lost_choice(record, before, spec.space):
            raise DataError(
                f"Run {record.run} has {name} = {record.point[name]}, which is not among its choices now. "
                "Put that choice back, or start a new folder."
            )
    _check_values(before, spec.space, kept)
    for level in dict.fromkeys(record.level for record in kept):
        if level not in spec.levels:
            raise DataError(
                f"The study has runs at level {level}, which is gone. Put it back, or start a new folder."
            )
        if set(was := old["sweep"].get(level, [])) != set(spec.swept(level)):
            raise DataError(
                f"The runs at level {level} were made with sweep = {was}. "
                "Put that back, or start a new folder."
            )


def needs_new_solvers(old: Spec, new: Spec) -> bool:
    """Whether solvers that were set up for the old settings might ignore or lack something in the new."""
    old_terms, new_terms = (
        ({*spec.space.names}, spec.space.constants, {*spec.outputs}, spec.fields, spec.levels, spec.sweep)
        for spec in (old, new)
    )
    return old_terms != new_terms


def _must_be_kept(record: Record) -> bool:
    """Tables are read afresh, and runs that gave nothing cannot mislead."""
    return record.origin != "table" and record.status != "failed"


def _check_inputs(before: Space, now: Space) -> None:
    if not {*before.names} <= {*now.names}:
        raise DataError(
            f"The study's runs were made with the inputs {listed(before.names)}, not "
            f"{listed(now.names)}. Put the inputs back (equal bounds fix one). Or start a new "
            "folder: a copy of runs.csv, with its columns mended, can be each level's `table`."
        )
    for name, when, was in zip(now.names, now.when, now.was, strict=True):
        if name not in before.names and was is None and not when:
            raise _needs_was(name, "is a new input")


def _check_units(before: Space, now: Space, told: Mapping[str, str]) -> None:
    units = dict(zip(now.names, now.units, strict=True))
    for name, declared in zip(before.names, before.units, strict=True):
        unit = declared or told.get(name, "")
        if units_differ(unit, units[name]):
            raise DataError(
                f"The study's runs give {name} in [{unit}], not [{units[name]}], and lofty converts nothing. "
                "Put that back, or start a new folder."
            )


def _check_values(before: Space, now: Space, kept: Sequence[Record]) -> None:
    points = [_adapted(record, before, now).point for record in kept]
    x = now.completed(now.array(points))
    old = dict(zip(before.names, before.completed(before.array(r.point for r in kept)).T, strict=True))
    for at, name in enumerate(now.names):
        for row in np.flatnonzero(np.isnan(now.imputed(x)[:, at]) & ~np.isnan(old.get(name, 0.0))).tolist():
            raise _needs_was(name, f"has an effect in run {kept[row].run}, which does not give it")
        value = now.constants.get(name)
        earlier = before.constants.get(name, value)
        if not now.choices[at] and earlier != value and value is not None and (x[:, at] != value).all():
            raise DataError(
                f"The study's runs were made with {name} = {earlier:g}, and say nothing about {value:g}. "
                "Put that back, give it bounds that hold both, or start a new folder."
            )
        if now.log[at] and (
            (x[:, at] <= 0).any() or any(row.get(name, 1) <= 0 for r in kept for row in r.rows)
        ):
            raise DataError(f"{name} cannot have a log scale: the study has runs where it is 0 or less.")


def _needs_was(name: str, why: str) -> DataError:
    return DataError(
        f"{name} {why}. Say what it was in the stored runs with `was`, as in "
        "Ncrit = { bounds = [4, 11], was = 9 }; or start a new folder."
    )


def adapt_records(state: State, now: Space) -> None:
    """Bring the records from the stored space to another. Those at a choice that is gone are dropped."""
    before = Space.from_bounds(state.notes.definition["bounds"])
    for record in list(state.records.values()):
        if _lost_choice(record, before, now):
            state.drop(record.run)
        elif (adapted := _adapted(record, before, now)) != record:
            state.put(adapted)


def _adapted(record: Record, before: Space, now: Space) -> Record:
    """With each choice spelled as it is now, and with the value of any `was` that is no longer stated."""
    point = dict(record.point)
    choices = dict(zip(now.names, now.choices, strict=True))
    stated = {name for name, was in zip(now.names, now.was, strict=True) if was is not None}
    for name, was in zip(before.names, before.was, strict=True):
        if was is not None and name not in {*stated, *point} and not any(name in row for row in record.rows):
            point |= {name: before.named(np.array(before.was, dtype=float))[name]}
    for name, value in point.items():
        text = value if isinstance(value, str) else f"{value:g}"
        point[name] = next((c for c in choices.get(name, ()) if folded(c) == folded(text)), value)
    return replace(record, point=point)


def _lost_choice(record: Record, before: Space, now: Space) -> str:
    """An input whose value in the record is no choice now, though one of the two is a name."""
    point = _adapted(record, before, now).point
    for name, choices in zip(now.names, now.choices, strict=True):
        if name in point and (choices or isinstance(point[name], str)) and point[name] not in choices:
            return name
    return ""
