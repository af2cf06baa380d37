"""From a user's data to a model, or to a model file."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lofty.data.roles import is_result, is_setting
from lofty.data.runs import MeshMeasure, Runs
from lofty.errors import DataError, DataWarning
from lofty.fields.tables import Declared
from lofty.io.writing import check_target
from lofty.names import listed
from lofty.rows.assembly import assemble
from lofty.space.space import Bounds, Space
from lofty.study.earlier import read_campaigns
from lofty.surrogate.methods import get_method
from lofty.surrogate.model import Surrogate, fit_dataset


def fit(
    *levels: Any,
    outputs: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    method: str = "auto",
    seed: int = 0,
    options: object = None,
    group: str | None = None,
    symmetry: Mapping[str, Sequence[str]] | None = None,
    limits: Mapping[str, Sequence[float | None]] | None = None,
    fields: Declared = None,
    earlier: Any = None,
    mesh: str | None = None,
    dimensions: int | None = None,
) -> Surrogate:
    """Fit a model of the last level, with the help of those before it.

    Args:
        levels: The runs of each level, cheapest first. Each is a file, folder or glob, a DataFrame, or a
            pair of X (runs, inputs) and Y (runs, outputs). In a table, `CL_std` or `CL_sigma` is the known
            scatter of that row's `CL`, and `dCL_dalpha` is its derivative.
        outputs: The columns to predict. By default Y's, or all the numbers that are not named as inputs.
        inputs: The columns that they depend on. By default lofty chooses, and stops if it is in doubt.
            A column of text is a named choice.
        bounds: The inputs, each with `(lower, upper)`, `(lower, upper, "log")`, `{"values": [...]}`,
            `{"bounds": (lower, upper), "step": step}` or `{"choices": [...]}`. By default the runs' ranges.
        method: "auto", or one of the paper's methods.
        seed: The same data and seed give the same model.
        options: Settings for the paper's networks.
        group: A column whose equal values mark rows to hold out together in cross-validation, such as the
            repeats of one case. It is no input.
        symmetry: As in `{"inputs": ["beta"], "odd": ["CY", "Cn"]}`. When these inputs change sign together,
            the odd outputs change sign, and the others stay as they are.
        limits: The least and the most that outputs can be, as in `{"eta": (0, 1)}`. None is an open end.
        fields: The fields to read from tables, as in `["Cp"]`, or with the columns of their coordinates, as
            in `{"Cp": ["x", "side"]}`. A `Field` among Y's columns needs no mention here.
        earlier: Campaigns on similar configurations, in a list or in a dict by name. Each is a model, its
            file, a study or its folder, a table, or a tuple of tables with the cheapest first. With
            them, the expensive level may have no rows.
        mesh: The column with each run's cell size. It is no input. The tables that have it make up the
            expensive level, and the model is of zero cell size.
        dimensions: Of the mesh, if its column is a count of cells.
    """
    get_method(method).checked(options)
    data = assemble(
        levels,
        inputs=inputs,
        outputs=outputs,
        bounds=bounds,
        group=group,
        symmetry=symmetry,
        limits=limits,
        fields=fields,
        earlier=read_campaigns(earlier),
        mesh=mesh,
        dimensions=dimensions,
    )
    return fit_dataset(data, method, seed, options)


def fit_files(
    levels: Sequence[str],
    method: str,
    seed: int,
    out: Path,
    say: Callable[[str], None],
    earlier: Sequence[str | tuple[str, ...]] = (),
    **declared: Any,
) -> Surrogate:
    """Fit and save a model. How the tables were taken is said before the fit, which may be slow.

    `declared` are the other arguments of `assemble`.
    """
    get_method(method)
    for level in levels:
        if (is_result(level) or is_setting(level)) and not Path(level).exists():
            raise DataError(f"There is no file {level}. To list columns, use commas, as in --outputs CL,CD.")
    check_target(out, ".npz", [*levels, *chain(*([one] if isinstance(one, str) else one for one in earlier))])
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # They are among the notes.
        data = assemble(levels, earlier=read_campaigns(earlier), **declared)
    for index, (name, runs) in enumerate(zip(data.level_names, data.levels, strict=True), 1):
        kind = "Expensive" if index == len(data.levels) else "Cheap"
        say(f"{kind}: {name}, {len(runs)} row{'s' * (len(runs) != 1)}{_extras(runs)}")
    for campaign in data.earlier:
        say(f"Earlier: {campaign.name}, {' + '.join(str(len(runs)) for runs in campaign.levels)} rows")
    if data.mesh:
        say(f"Meshes: {_meshes(data.levels[-1], data.mesh)}")
    say(f"Inputs: {', '.join(_described(data.space, at) for at in range(len(data.space)))}")
    fields = [
        f"{one.name} ({len(one.levels[-1].coords)} points in {listed(one.axes)})" for one in data.fields
    ]
    say(f"Outputs: {', '.join([*data.outputs, *fields])}")
    for note in data.notes:
        say(note)
    model = fit_dataset(data, method, seed)
    model.save(out)
    say(f"Wrote {out}")
    return model


def _meshes(runs: Runs, mesh: MeshMeasure) -> str:
    assert runs.cell_size is not None
    sizes, counts = np.unique(runs.cell_size, return_counts=True)
    parts = [f"{count} at {mesh.label(size)}" for size, count in zip(sizes, counts, strict=True)]
    return listed(reversed(parts))


def _extras(runs: Runs) -> str:
    known = [
        name for name, part in (("scatter", runs.scatter), ("derivatives", runs.slopes)) if part is not None
    ]
    return f", with {' and '.join(known)}" if known else ""


def _described(space: Space, at: int) -> str:
    lower = space.lower[at]
    upper = space.upper[at]
    step = space.steps[at]
    ends = f"{lower:g}{f' to {upper:g}' * bool(upper > lower)}{f' by {step:g}' * bool(step)}"
    when = f", when {space.when[at]}" * bool(space.when[at])
    settings = listed(space.choices[at] or (f"{value:g}" for value in space.values[at]))
    return f"{space.names[at]} ({settings or ends}{', log' * bool(space.log[at])}{when})"
