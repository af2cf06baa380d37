"""The demo of a field: the airfoil's pressure distribution, scored on runs that the study never saw."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lofty.aero.airfoil.pressure import pressure_lift
from lofty.aero.airfoil.section import Section
from lofty.aero.cases import get_case
from lofty.arrays import Array
from lofty.data.fields import Field
from lofty.errors import ExtrapolationWarning
from lofty.fields.interpolation import resample
from lofty.paper.problems import BATCH
from lofty.paper.scoring import ALONE
from lofty.report.field_panels import Profile, against_run
from lofty.solvers.recorded import Recorded
from lofty.study.study import Study
from lofty.surrogate.model import Surrogate

CASE = get_case("airfoil")
RUNS = {"low": 100, "high": 15}
ALPHA = 5.0
LIFT = "Cp's CL"


def pressure_study(method: str, seed: int, path: Path | None, jobs: int | None) -> Study:
    """A study of the forces and Cp: with live solvers if it has a path, and else on recorded runs."""
    for solver in CASE.solvers.values() if path else ():
        solver.check()
    study = Study(CASE.bounds, [*CASE.outputs, "Cp"], method=method, seed=seed, path=path)
    solvers = (
        CASE.solvers if path else {"low": _recorded("low", CASE.cheap), "high": _recorded("high", CASE.pool)}
    )
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        return study.run(solvers, RUNS, BATCH, jobs=jobs, progress=True)


def _with_pressures(level: str, runs: pd.DataFrame) -> tuple[pd.DataFrame, Field]:
    """Those of the runs whose Cp was recorded, and that Cp."""
    designs, cp = CASE.pressures(level)
    found = runs.merge(designs[CASE.inputs].reset_index(), on=CASE.inputs)
    return found.drop(columns="index"), Field(cp.values[found["index"]], cp.coords, cp.axes)


def _recorded(level: str, runs: pd.DataFrame) -> Recorded:
    found, cp = _with_pressures(level, runs)
    return Recorded({**found.to_dict("list"), "Cp": cp})


def judged(model: Surrogate) -> tuple[pd.DataFrame, Figure]:
    """The errors in Cp and in the lift that it gives, beside XFOIL's; and a picture of three runs."""
    test, true = _with_pressures("high", CASE.test)
    x = test[CASE.inputs].to_numpy()
    cheap = _with_pressures("low", test)[1]
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        predicted = model.field("Cp", x)
    alone = resample(cheap.values, cheap.coords, true.coords)
    assert alone is not None
    ways = {model.method: predicted.values, ALONE: alone}
    rows = [_scores("Cp", name, values, true.values) for name, values in ways.items()]
    for name, values in ways.items():
        lift = [
            pressure_lift(Section(cst=shape.tolist()), ALPHA, cp, true.coords)
            for shape, cp in zip(x, values, strict=True)
        ]
        rows.append(_scores(LIFT, name, np.array(lift), test["CL"].to_numpy()))

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    ranked = np.mean((predicted.values - true.values) ** 2, axis=1).argsort()
    shown = {"Best": ranked[0], "Median": ranked[len(x) // 2], "Worst": ranked[-1]}
    for axes, (kind, row) in zip(figure.subplots(1, 3), shown.items(), strict=True):
        run = Profile(true.values[row], true.coords)
        below = Profile(cheap.values[row], cheap.coords)
        half = (predicted.upper - predicted.values)[row]
        against_run(
            axes, "Cp", true.axes, f"{kind} of {len(x)} test runs", run, predicted.values[row], half, below
        )
    return pd.DataFrame(rows), figure


def _scores(output: str, method: str, predicted: Array, true: Array) -> dict[str, object]:
    rmse = np.sqrt(np.mean((predicted - true) ** 2))
    error = rmse / np.sqrt(true.var(axis=0).mean())
    return {"output": output, "method": method, "rmse": rmse, "error": error, "r2": 1 - error**2}
