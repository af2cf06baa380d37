"""From a saved model to its optimum, checked by the expensive solver if asked."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from lofty.analysis.optimization import optimize
from lofty.data.arrays import Array
from lofty.data.points import as_points, points_in
from lofty.data.writing import write_csv
from lofty.errors import DataError, ExtrapolationWarning
from lofty.surrogate.model import Surrogate
from lofty.workflows.predict import predictions
from lofty.workflows.saved import is_study, open_model


def optimize_saved(
    path: Path, verify: bool, out: IO[str], say: Callable[[str], None], **problem: Any
) -> None:
    """Write the optimum as `predict` would, with a row for each flight condition."""
    model = open_model(path)
    if verify and not is_study(path):
        raise DataError(
            f"--verify needs a study's folder, which knows the solver, but {path} is only a model."
        )
    optimum = optimize(model, **problem)
    say(str(optimum))
    points = points_in(optimum.points, model.data.space)
    table = predictions(model, points)
    if optimum.conditions:
        table.insert(0, "condition", list(optimum.conditions), allow_duplicates=True)
    write_csv(table, out)
    if verify:
        out.flush()  # The run may take hours, or fail.
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            for point, name in zip(points, optimum.conditions or ["the optimum"], strict=True):
                say(f"Running the expensive solver at {name}...")
                for line in _verified(path, model, point):
                    say(line)
        say("The study now has these results, so optimising again will use them.")


def _verified(folder: Path, model: Surrogate, point: Array) -> Iterator[str]:
    from lofty.workflows.study import run_point

    asked = dict(zip(model.inputs, point.tolist(), strict=True))
    # A sweep covers some inputs by itself, so its nearest row stands for the optimum.
    rows = [asked | row for row in run_point(folder, asked)]
    unit = model.data.space.to_unit
    row = rows[np.linalg.norm(unit(as_points(rows, model.inputs)) - unit(point), axis=1).argmin()]
    if moved := [f"{name} = {row[name]:g}" for name, value in asked.items() if row[name] != value]:
        yield f"  The sweep's nearest row has {', '.join(moved)}."
    x = as_points(row, model.inputs)
    columns = zip(model.outputs, model.predict(x)[0], *(end[0] for end in model.interval(x)), strict=True)
    for name, mean, lower, upper in columns:
        if (true := row.get(name)) is None:
            yield f"  {name}: the solver gave none"
        else:
            miss = f", {abs(mean - true) / abs(true):.2%} off" if true else ""
            place = "inside" if lower <= true <= upper else "OUTSIDE"
            said = f"The model said {mean:.5g}{miss}."
            yield f"  {name}: the solver gives {true:.5g}, {place} the interval. {said}"
