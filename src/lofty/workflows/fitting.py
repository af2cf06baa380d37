"""From a user's data to a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from lofty.fields.tables import Declared
from lofty.rows.assembly import assemble
from lofty.space.space import Bounds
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
