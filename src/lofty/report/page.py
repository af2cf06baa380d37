"""The report: one HTML page that needs nothing else."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from importlib import metadata, resources
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lofty.data.writing import writing_to
from lofty.report import panels
from lofty.report.answers import answers
from lofty.report.findings import Findings
from lofty.report.plots import PANEL_INCHES
from lofty.surrogate.model import Surrogate

# These keep the page light, whatever the size of the model. It says what it leaves out.
_MOST_OUTPUTS = 8
_MOST_SLICES = 40
_MOST_SUSPECTS = 10
_MOST_CELLS = 10_000


def write_report(
    model: Surrogate,
    path: str | os.PathLike[str],
    *,
    test: Any = None,
    runs: pd.DataFrame | None = None,
    history: pd.DataFrame | None = None,
) -> None:
    """Write the page.

    `test` is expensive runs that the model has not seen: a path, a DataFrame or an (X, Y) pair. `runs` is
    a study's table of runs. `history` has a column `runs`, and each output's error after so many.
    """
    findings = Findings(model, test, history)
    seen, data = findings.test_rows_seen, model.data
    plotted = range(min(len(model.outputs), _MOST_OUTPUTS))
    template = resources.files("lofty.report").joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = _cell
    page = environment.from_string(template).render(
        model=model,
        version=metadata.version("lofty"),
        levels=[
            (panels.short(name), len(np.unique(level.run)), len(level))
            for name, level in zip(data.level_names, data.levels, strict=True)
        ],
        answers={name: answers(findings, output) for output, name in enumerate(model.outputs)},
        seen=seen,
        plots={
            model.outputs[output]: _plots(findings, output, _MOST_SLICES // len(plotted))
            for output in plotted
        },
        varying=len(findings.varying),
        anchor=zip(model.inputs, findings.anchor, strict=True),
        suspects=_shown(_suspects(findings, runs), _MOST_SUSPECTS),
        runs=_shown(_table(model) if runs is None else _expensive_first(runs, model)),
        bounds=zip(model.inputs, data.space.lower, data.space.upper, data.space.log, strict=True),
    )
    with writing_to(path) as stream:
        stream.write(page)


def _plots(findings: Findings, output: int, most_slices: int) -> dict[str, dict[str, str]]:
    """An output's images, by what each shows."""
    name = findings.model.outputs[output]
    checks = {
        "Cross-validated predictions": _image(
            panels.parity, findings.held_out(output), name, "Cross-validated"
        )
    }
    if len((tested := findings.tested(output)).true):
        checks["Predictions of test runs"] = _image(panels.parity, tested, name, "Test runs")
    checks["Error against runs spent"] = _image(panels.learning, findings, output)
    if len(findings.varying) > 1:
        checks["Inputs by Sobol index"] = _image(panels.sensitivity, findings, output)
    ranked = sorted(findings.varying, key=lambda at: -findings.sobol.total[output, at])[:most_slices]
    slices = {
        f"Along {findings.model.inputs[at]}": _image(
            panels.slice_along, findings, output, at, at == ranked[0]
        )
        for at in ranked
    }
    return {"checks": checks, "slices": slices}


def _image(draw: Callable[..., None], *arguments: Any) -> str:
    svg = io.BytesIO()
    # Text stays text, for the browser to set: so the page is small, and any alphabet will do.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lofty"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=PANEL_INCHES, layout="tight")
        draw(figure.add_subplot(), *arguments)
        figure.savefig(
            svg, format="svg", dpi=130, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _table(model: Surrogate) -> pd.DataFrame:
    top = model.data.levels[-1]
    return pd.DataFrame(np.hstack([top.x, top.y]), columns=[*model.inputs, *model.outputs])


def _expensive_first(runs: pd.DataFrame, model: Surrogate) -> pd.DataFrame:
    return runs.sort_values("level", key=lambda level: level != model.data.level_names[-1], kind="stable")


def _suspects(findings: Findings, runs: pd.DataFrame | None) -> pd.DataFrame:
    model, rows = findings.model, []
    top, (mean, lower, upper) = model.data.levels[-1], model.held_out()
    for _, row, output in findings.suspects:
        expected = f"{mean[row, output]:.4g} ({lower[row, output]:.4g} to {upper[row, output]:.4g})"
        rows.append([model.outputs[output], top.y[row, output], expected, *top.x[row]])
    table = pd.DataFrame(rows, columns=["output", "value", "expected", *model.inputs])
    if runs is not None:
        done = runs[(runs["level"] == model.data.level_names[-1]) & (runs["status"] == "ok")]
        ids = dict(zip(map(tuple, done[list(model.inputs)].to_numpy().tolist()), done["run"], strict=True))
        table.insert(0, "run", [ids.get(tuple(row[3:]), "") for row in rows], allow_duplicates=True)
    return table


def _shown(table: pd.DataFrame, most: int | None = None) -> dict[str, Any]:
    rows = table.head(most or _MOST_CELLS // table.shape[1]).to_numpy(object).tolist()
    return {"columns": list(table), "rows": rows, "count": len(table)}


def _cell(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else str(value)[:300]
