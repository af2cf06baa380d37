"""The report: one HTML page that needs nothing else."""

import base64
import hashlib
import os
from collections.abc import Callable
from importlib import metadata, resources
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from lofty.export.model import declarations, input_range
from lofty.io.writing import writing_to
from lofty.progress import counted, shown_when_slow, stage
from lofty.report import panels
from lofty.report.answers import Card, answers, field_answers
from lofty.report.explorer import explorer
from lofty.report.fields import fields
from lofty.report.findings import MOST_OUTPUTS, MOST_SLICES, Findings, quietly
from lofty.report.flight import flight
from lofty.report.goal import goal
from lofty.report.rendering import TEMPLATES, image, interval_text, shown
from lofty.surrogate.model import Surrogate

if TYPE_CHECKING:
    from lofty.study.plan.summary import SearchSummary

SECTIONS: dict[str, Callable[[Findings], dict[str, Any] | None]] = {
    "goal": goal,
    "explorer": explorer,
    "flight": flight,
    "fields": fields,
}
"""The sections under the answers, in order. Each gives the variables of `templates/NAME.html`, or None to
be left out. `templates/NAME.js` runs if there is one, and gets the variable `data` from `sectionData(NAME)`.
"""

_MOST_SUSPECTS = 10


def write_report(
    model: Surrogate,
    path: str | os.PathLike[str],
    *,
    test: Any = None,
    runs: pd.DataFrame | None = None,
    history: pd.DataFrame | None = None,
    standing: "SearchSummary | None" = None,
) -> None:
    """Write the page.

    Args:
        model: The model to report on.
        path: The HTML file.
        test: Expensive runs that the model has not seen: a path, a DataFrame or an (X, Y) pair.
        runs: A study's table of runs.
        history: A column `runs`, and for each output its error after so many.
        standing: `study.standing()`, for a section on the study's goal.
    """
    with quietly(), shown_when_slow():
        page = _page(Findings(model, test, history, standing=standing), runs)
    with writing_to(path) as stream:
        stream.write(page)


def _page(findings: Findings, runs: pd.DataFrame | None) -> str:
    model = findings.model
    data = model.data
    seen = findings.test_rows_seen  # A bad test file is refused before the work.
    with stage("Assessing the model"):
        model.assess()
    answered = _answers(findings)
    plotted = range(min(len(model.outputs), MOST_OUTPUTS))
    sections = {
        name: {"html": _section(name, findings, variables), "data": variables.get("data")}
        for name, section in counted("Making the charts", list(SECTIONS.items()))
        if (variables := section(findings)) is not None
    }
    script = _script(list(sections))
    ranges = [f"{name}: {input_range(data.space, at)}" for at, name in enumerate(model.inputs)]
    return TEMPLATES.get_template("page.html").render(
        model=model,
        version=metadata.version("lofty"),
        levels=[
            (panels.short(name), len(np.unique(level.run)), len(level))
            for name, level in zip(data.level_names, data.levels, strict=True)
            if len(level) or level is data.levels[-1]
        ],
        answers=answered,
        seen=seen,
        notes=model.notes,
        sections=sections,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        plots={
            model.outputs[output]: _plots(findings, output, MOST_SLICES // len(plotted))
            for output in counted("Plotting the evidence", plotted)
        },
        varying=len(findings.varying),
        anchor=data.space.spelled(dict(zip(model.inputs, findings.anchor, strict=True))).items(),
        suspects=shown(_suspects(findings, runs), _MOST_SUSPECTS),
        runs=shown(_table(model) if runs is None else _expensive_first(runs, model)),
        declared=ranges + declarations(data),
    )


def _answers(findings: Findings) -> dict[str, list[Card]]:
    model = findings.model
    names = counted("Weighing more runs", model.outputs + model.fields)
    count = len(model.outputs)
    return {
        name: answers(findings, at) if at < count else field_answers(findings, at - count)
        for at, name in enumerate(names)
    }


def _section(name: str, findings: Findings, variables: dict[str, Any]) -> Markup:
    return Markup(TEMPLATES.get_template(f"{name}.html").render(findings=findings, **variables))


def _script(sections: list[str]) -> str:
    """The page's one script: what all sections share, then each one's own in a block by itself."""
    folder = resources.files("lofty.report") / "templates"
    shared = [(folder / name).read_text(encoding="utf-8") for name in ("form.js", "chart.js")]
    own = [folder / f"{name}.js" for name in sections]
    blocks = [f"{{\n{file.read_text(encoding='utf-8')}}}" for file in own if file.is_file()]
    return "\n".join(['"use strict";', *shared, *blocks])


def _plots(findings: Findings, output: int, most_slices: int) -> dict[str, dict[str, str]]:
    """An output's images, by what each shows."""
    name = findings.model.outputs[output]
    log = findings.spans_decades(output)
    checks = {
        "Cross-validated predictions": image(
            panels.parity, findings.held_out(output), name, "Cross-validated", log
        )
    }
    if len((tested := findings.tested(output)).true):
        checks["Predictions of test runs"] = image(panels.parity, tested, name, "Test runs", log)
    checks["Error against runs spent"] = image(panels.learning, findings, output)
    if len(findings.varying) > 1:
        checks["Inputs by Sobol index"] = image(panels.sensitivity, findings, output)
    ranked = sorted(findings.varying, key=lambda at: -findings.sobol.total[output, at])[:most_slices]
    slices = {
        f"Along {findings.model.inputs[at]}": image(panels.slice_along, findings, output, at, at == ranked[0])
        for at in ranked
    }
    return {"checks": checks, "slices": slices}


def _table(model: Surrogate) -> pd.DataFrame:
    top = model.data.levels[-1]
    space = model.data.space
    columns = space.columns(space.blanked(top.x))
    if (mesh := model.data.mesh) and top.cell_size is not None:
        columns[mesh.name] = mesh.given(top.cell_size)
    return pd.DataFrame(columns | dict(zip(model.outputs, top.y.T, strict=True)))


def _expensive_first(runs: pd.DataFrame, model: Surrogate) -> pd.DataFrame:
    return runs.sort_values("level", key=lambda level: level != model.data.level_names[-1], kind="stable")


def _suspects(findings: Findings, runs: pd.DataFrame | None) -> pd.DataFrame:
    model = findings.model
    rows = []
    top = model.data.levels[-1]
    mean, lower, upper = model.held_out()
    for _, row, output in findings.suspects:
        expected = interval_text(mean[row, output], lower[row, output], upper[row, output])
        point = model.data.space.spelled(dict(zip(model.inputs, top.x[row], strict=True)))
        rows.append([model.outputs[output], top.y[row, output], expected, *point.values()])
    table = pd.DataFrame(rows, columns=["output", "value", "expected", *model.inputs])
    if runs is not None:
        done = runs[(runs["level"] == model.data.level_names[-1]) & (runs["status"] == "ok")]
        ids = dict(zip(map(tuple, done[list(model.inputs)].to_numpy().tolist()), done["run"], strict=True))
        table.insert(0, "run", [ids.get(tuple(row[3:]), "") for row in rows], allow_duplicates=True)
    return table
