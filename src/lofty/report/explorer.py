"""The section with the sliders. The page runs the model's standard form, so its values are Python's."""

from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.export.form import Form
from lofty.export.tracing import trace
from lofty.names import plain
from lofty.report import panels
from lofty.report.findings import MOST_OUTPUTS, MOST_SLICES, Findings
from lofty.report.script import packed, probes

_MOST_BYTES = 20_000_000
"""Of the page. A larger model gets fixed slices."""
_MOST_RUNS = 1_000


def explorer(findings: Findings) -> dict[str, Any] | None:
    model = findings.model
    space = findings.model.data.space
    if not findings.varying:
        return None
    shown = min(len(model.outputs), MOST_OUTPUTS)
    x = probes(space, model.data.levels[-1].x)
    if not (form := packed(_form(findings, shown), x, _MOST_BYTES)):
        return None
    # A model of fields alone has sliders, and no charts here.
    ranked = sorted(findings.varying if shown else [], key=lambda at: -findings.sobol.total[:shown, at].sum())
    sliced = sorted(ranked[: MOST_SLICES // max(shown, 1)])
    smooth = [at for at in ranked if not space.choices[at]]
    names = [plain(name) for name in model.outputs[:shown]]
    # Where there is one, the drag polar comes first.
    polar = [names.index(name) for name in ("cd", "cl")] if {"cd", "cl"} <= {*names} else [1, 0]
    along = min(smooth, key=lambda at: plain(space.names[at]) != "alpha", default=None)
    inputs = [
        {
            "name": name,
            "lower": space.lower[at],
            "upper": space.upper[at],
            "log": bool(space.log[at]),
            "stops": findings.stops(at).tolist(),
            "step": space.steps[at],
            "when": space.when[at],
            "choices": space.choices[at],
            "labels": panels.labels(space.choices[at]),
        }
        for at, name in enumerate(space.names)
    ]
    outputs = [{"name": model.outputs[at], "log": findings.spans_decades(at)} for at in range(shown)]
    data = {"inputs": inputs, "outputs": outputs, "start": findings.anchor.tolist(), "sliced": sliced}
    return {
        "data": data | {"levels": _levels(findings, shown), "form": form},
        "smooth": sorted(smooth),
        "contour": smooth[:2] if len(smooth) > 1 else None,
        "polar": [*polar, along] if shown > 1 and smooth else None,
    }


def _form(findings: Findings, shown: int) -> Form:
    """Its results are the outputs, the two ends of their intervals, and the outputs of each cheaper level."""
    if not shown:
        return trace(lambda x: [x, x, x], len(findings.model.inputs))
    *cheaper, model = (
        level.only(level.outputs[: sum(at < shown for at in outputs) or 1])
        for _, level, outputs, _ in findings.levels
    )

    def results(x: Array) -> list[Array]:
        return [model.mean_at(x), *model.interval_at(x, 0.95), *(level.mean_at(x) for level in cheaper)]

    return trace(results, len(model.inputs))


def _levels(findings: Findings, shown: int) -> list[dict[str, Any]]:
    """Cheapest first: the name, the outputs that the level has, and its runs, with inactive inputs blank."""
    space = findings.model.data.space
    levels = []
    for name, _, outputs, runs in findings.levels:
        rows = np.hstack([space.blanked(runs.x), runs.y[:, :shown]])[:_MOST_RUNS].tolist()
        levels.append(
            {
                "name": panels.short(name),
                "outputs": outputs,
                "rows": [[None if np.isnan(cell) else float(f"{cell:.10g}") for cell in row] for row in rows],
            }
        )
    return levels
