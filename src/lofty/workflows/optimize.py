"""From a saved model to its optimum, checked by the expensive solver if asked."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from lofty.arrays import Array
from lofty.data.points import as_points, points_in
from lofty.errors import DataError, ExtrapolationWarning
from lofty.export.predictions import ENDS, predictions
from lofty.io.writing import replacing, write_csv
from lofty.names import listed
from lofty.optimization.goal import Goal
from lofty.optimization.optimize import optimize
from lofty.optimization.optimum import Front, Optimum
from lofty.surrogate.model import Surrogate
from lofty.workflows.saved import is_study, open_model

PICTURES = (".png", ".svg", ".pdf")


def optimize_saved(
    path: Path, verify: bool, plot: Path | None, out: IO[str], say: Callable[[str], None], **problem: Any
) -> None:
    """Write the optimum or the front as `predict` would, with a row for each flight condition."""
    model = open_model(path)
    if verify and not is_study(path):
        raise DataError(
            f"--verify needs a study's folder, which knows the solver, but {path} is only a model."
        )
    if not problem["minimize"] and not problem["maximize"] and (goal := _own_goal(path)):
        given = {key: value for key, value in problem.items() if value}
        problem = asdict(goal) | given | {"subject_to": [*goal.subject_to, *problem["subject_to"]]}
    objectives = len(problem["minimize"]) + len(problem["maximize"])
    if verify and objectives > 1:
        raise DataError("--verify runs one design, not a front. To run a front, give the study that [goal].")
    if plot and (objectives < 2 or plot.suffix.lower() not in PICTURES):
        raise DataError(f"--plot draws a front of two or three objectives, as {listed(PICTURES)}.")
    optimum = optimize(model, **problem)
    say(str(optimum))
    if isinstance(optimum, Front):
        write_csv(_front_table(model, optimum), out)
        out.flush()
        _draw(optimum, plot or (path / "front.png" if path.is_dir() else path.with_name("front.png")), say)
        return
    table = _table(model, [optimum])
    if problem.get("uncertain") or problem.get("tolerances"):  # The outputs beside it are the nominal ones.
        name = next(iter(optimum.objectives))
        table = table.assign(
            **{
                name + end: figure
                for end, figure in zip(ENDS, optimum.objective, strict=True)
                if name not in table
            }
        )
    write_csv(table, out)
    points = points_in(optimum.points, model.data.space)
    if verify:
        out.flush()  # The run may take hours, or fail.
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            for point, name in zip(points, optimum.conditions or ["the optimum"], strict=True):
                say(f"Running the expensive solver at {name}...")
                for line in _verified(path, model, point):
                    say(line)
        say("The study now has these results, so optimising again will use them.")


def _own_goal(path: Path) -> Goal | None:
    from lofty.study.study import Study

    return Study.open(path).spec.goal if is_study(path) else None


def _table(model: Surrogate, designs: Sequence[Optimum]) -> pd.DataFrame:
    table = predictions(model, np.vstack([points_in(design.points, model.data.space) for design in designs]))
    if conditions := list(designs[0].conditions):
        table.insert(0, "condition", conditions * len(designs), allow_duplicates=True)
    return table


def _front_table(model: Surrogate, front: Front) -> pd.DataFrame:
    """Each design has a number, and a column for each objective that is no input or output."""
    table = _table(model, front.designs)
    rows = len(front.goal.conditions) or 1
    table.insert(0, "design", np.arange(len(table)) // rows + 1, allow_duplicates=True)
    for name in front.goal.objectives:
        if name not in table:
            table[name] = np.repeat([design.objectives[name].value for design in front], rows)
    return table


def _draw(front: Front, path: Path, say: Callable[[str], None]) -> None:
    from lofty.report.search import front_figure

    with replacing(path) as draft:
        front_figure(front.table()[list(front.goal.objectives)]).savefig(draft, dpi=130)
    say(f"The front is drawn in {path}.")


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
