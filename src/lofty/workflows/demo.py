"""The demo: one whole study of a shipped case, scored on runs that it never saw."""

import json
import math
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from lofty.aero.cases import CASES, Case
from lofty.aero.uav.geometry import Aircraft
from lofty.aero.uav.picture import draw_aircraft
from lofty.arrays import Array
from lofty.errors import DataError, ExtrapolationWarning, RunFailed
from lofty.io.writing import replacing, write_csv
from lofty.names import listed, suggestion
from lofty.paper.figure5 import write_figure5
from lofty.paper.problems import BATCH, Benchmark, get_problem
from lofty.paper.scoring import ALONE, POOLED, RESCALED, baselines, score_table
from lofty.report import panels
from lofty.report.findings import Findings
from lofty.report.page import write_report
from lofty.study.study import Study
from lofty.surrogate.methods import get_method
from lofty.workflows.pressure_demo import judged, pressure_study

NAMES = (*CASES, "airfoil-cp", "forrester")
SCORES = "demo-scores.csv"
"""Also marks a folder as the demo's own, whose files it may replace."""
SEARCHED = "demo-search.csv"
"""Likewise, of the search."""


def run_demo(
    name: str, out: Path, *, live: bool = False, method: str = "auto", seed: int = 0, jobs: int | None = None
) -> pd.DataFrame:
    """Run the study, write its files into `out`, and give its test scores and the baselines'.

    A live study is kept in a subfolder, and carries on from there if it was stopped.
    """
    if name not in NAMES:
        demos = (*NAMES, "search")
        raise DataError(f"There is no demo {name}.{suggestion(name, demos)} The demos are: {listed(demos)}.")
    get_method(method)
    refuse_others_files(out)
    if name == "airfoil-cp":
        return _pressure_demo(out, out / f"live-{name}-{method}-{seed}" if live else None, method, seed, jobs)
    problem = get_problem(name)
    path = None
    if live and name in CASES:
        for solver in CASES[name].solvers.values():
            solver.check()
        problem = replace(problem, solvers=CASES[name].solvers, cheap_at=_cheap_anywhere(CASES[name]))
        path = out / f"live-{name}-{method}-{seed}"

    study = Study(
        problem.bounds, problem.outputs, initial=problem.initial, method=method, seed=seed, path=path
    )
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        history = _run(study, problem, jobs)
        model = study.model
        runs = model.data.levels[-1]
        cheap = baselines(problem.cheap_at(runs.x), runs.y, problem.cheap_at(problem.test_x))
        scores = score_table(
            problem.outputs, problem.test_y, {method: model.predict(problem.test_x), **cheap}
        )
        scores = scores[scores["output"] != POOLED]

        test = problem.test_x, problem.test_y
        write_csv(scores, out / SCORES)
        write_csv(study.table(), out / "runs.csv")
        model.save(out / "model.npz")
        _save(_figure(Findings(model, test, history), scores), out / "demo.png")
        write_report(model, out / "report.html", test=test, runs=study.table())
    if name == "uav":
        _save(draw_aircraft(Aircraft()), out / "aircraft.png")
    if name == "forrester":
        write_figure5(out, None if method == "auto" else [method])
    return scores


def _pressure_demo(out: Path, path: Path | None, method: str, seed: int, jobs: int | None) -> pd.DataFrame:
    study = pressure_study(method, seed, path, jobs)
    scores, figure = judged(study.model)
    write_csv(scores, out / SCORES)
    write_csv(study.table(), out / "runs.csv")
    study.model.save(out / "model.npz")
    _save(figure, out / "demo.png")
    write_report(study.model, out / "report.html", test=CASES["airfoil"].test, runs=study.table())
    return scores


def summary(scores: pd.DataFrame) -> str:
    """The scores as a table to print."""
    lines = [f"{'output':8}{'':24}{'RMSE':>10}{'RMSE / std':>13}{'R²':>11}"]
    for _, rows in scores.groupby("output", sort=False):
        for row in rows.to_dict("records"):
            lines.append("{output:8}{method:24}{rmse:10.3g}{error:13.2%}{r2:11.4f}".format_map(row))
    return "\n".join(lines)


def refuse_others_files(out: Path) -> None:
    ours = (out / SCORES).exists() or (out / SEARCHED).exists()
    names = ["study.db"] if ours else ["study.db", "runs.csv", "model.npz", "report.html"]
    if found := [name for name in names if (out / name).exists()]:
        raise DataError(f"{out} holds {listed(found)} of your own. Give --out another folder.")


def _run(study: Study, problem: Benchmark, jobs: int | None) -> pd.DataFrame:
    """Spend the budgets. Gives each output's test error against the expensive runs spent."""

    errors: dict[int, list[float]] = {}
    kept = study.path and study.path / "test-errors.json"  # For a live study that is resumed.
    if kept and kept.exists():
        errors = dict(json.loads(kept.read_text()))

    def record(study: Study) -> None:
        model = study.model
        scores = score_table(problem.outputs, problem.test_y, {"": model.predict(problem.test_x)})
        errors[len(model.data.levels[-1])] = scores["error"].tolist()[: len(problem.outputs)]
        if kept:
            with replacing(kept) as draft:
                draft.write_text(json.dumps(list(errors.items())))

    study.run(problem.solvers, problem.runs, BATCH, jobs=jobs, progress=True, on_round=record)
    record(study)
    return pd.DataFrame(errors, index=list(problem.outputs)).T.sort_index().reset_index(names="runs")


def _cheap_anywhere(case: Case) -> Callable[[Array], Array]:
    """The cheap solver's values for the baselines: recorded where they are, else run outside the budget."""

    def solved(point: dict[str, float]) -> pd.Series:
        with tempfile.TemporaryDirectory() as folder:
            try:
                return pd.Series(case.solvers["low"].run(point, Path(folder)))
            except RunFailed:
                return pd.Series(math.nan, index=list(case.outputs))

    def cheap_at(x: Array) -> Array:
        values = case.cheap_at(pd.DataFrame(x, columns=case.inputs))
        for row in np.flatnonzero(values.isna().all(axis=1)):
            values.loc[row] = solved(dict(zip(case.inputs, x[row].tolist(), strict=True)))
        return values.to_numpy()

    return cheap_at


def _figure(findings: Findings, scores: pd.DataFrame) -> Figure:
    """For each output: predicted against true, and the test error against the expensive runs spent."""
    model = findings.model
    figure = Figure(figsize=(9, 3.6 * len(model.outputs)), layout="constrained")
    grid = figure.subplots(len(model.outputs), 2, squeeze=False)
    errors = scores.set_index(["output", "method"])["error"]
    for column, (output, (left, right)) in enumerate(zip(model.outputs, grid, strict=True)):
        panels.parity(left, findings.tested(column), output, "Test runs")
        panels.learning(right, findings, column)
        for baseline, style in ((ALONE, "--"), (RESCALED, ":")):
            right.axhline(100 * errors[output, baseline], color="grey", linestyle=style, label=baseline)
        right.set_yscale("log")
        right.autoscale()
        right.yaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}")
        right.minorticks_off()
        right.legend(frameon=False, fontsize=8, loc="center right")
    return figure


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)
