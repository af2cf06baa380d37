"""The section on fields: each beside runs that were held out, and in a chart that the sliders move."""

from typing import Any

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import FieldData, FieldRuns
from lofty.export.tracing import trace
from lofty.fields.model import FieldModel
from lofty.gp.belief import quantile
from lofty.report import field_panels as panels
from lofty.report.field_panels import Profile
from lofty.report.findings import Findings
from lofty.report.rendering import image
from lofty.report.script import packed, probes
from lofty.space.space import Space
from lofty.surrogate.model import Surrogate

MOST_FIELDS = 3
_MOST_BYTES = 8_000_000
"""Of the page, for one field."""
_MOST_RUNS = 50


def fields(findings: Findings) -> dict[str, Any] | None:
    model = findings.model
    shown = list(zip(model.data.fields, model.field_models, strict=True))[:MOST_FIELDS]
    if not shown:
        return None
    images = {}
    charts = []
    for data, fitted in shown:
        images[data.name] = _held_out(data, fitted, model.data.space) | _at_the_centre(model, data)
        if findings.varying and (chart := _chart(model, data, fitted)):
            charts.append(chart)
    return {"images": images, "data": charts}


def _held_out(data: FieldData, model: FieldModel, space: Space) -> dict[str, str]:
    """Images of the runs that were predicted best, typically and worst, each without itself."""
    top = data.levels[-1]
    if np.isnan(model.held_out).all():
        return {}
    ranked = np.nanmean((model.held_out - top.values) ** 2, axis=1).argsort()
    half = model.usual_half_width(0.95)
    images = {}
    for kind, row in {"Best": ranked[0], "Median": ranked[len(top) // 2], "Worst": ranked[-1]}.items():
        title = f"{kind} held-out run"
        run = Profile(top.values[row], top.coords)
        unit = space.to_unit(top.x[[row]])
        below = Profile(model.mapping.cheap_field(unit)[0], model.mapping.coords) if model.mapping else None
        images[title] = image(
            panels.against_run, data.name, data.axes, title, run, model.held_out[row], half, below
        )
    return images


def _at_the_centre(model: Surrogate, data: FieldData) -> dict[str, str]:
    """It needs no script, and no room for the model."""
    space = model.data.space
    field = model.field(data.name, space.from_unit(np.full((1, len(space)), 0.5)))
    title = "At the centre of the box"
    return {title: image(panels.predicted, data.name, title, field)}


def _chart(model: Surrogate, data: FieldData, fitted: FieldModel) -> dict[str, Any] | None:
    """The field's own model, for the page to run. None if it is too large."""
    space = model.data.space
    top = data.levels[-1]
    lines = panels.drawn_lines(top.coords)
    cheap_lines = panels.comparable_lines(fitted.mapping.coords, lines) if fitted.mapping and lines else []
    if lines:
        points = np.concatenate([line.points for line in lines])
        plane = [lines[0].axis]
    else:
        points, plane = panels.map_points(top.coords)

    def within_limits(values: Array) -> Array:
        return np.clip(values, *data.limits) if np.isfinite(data.limits).any() else values

    def results(x: Array) -> list[Array]:
        """The values; and along lines, the ends of the interval and the cheap level."""
        unit = space.to_unit(x)
        if not lines:
            return [within_limits(fitted.moments(unit, points)[0])]
        mean, variance = (moment[:, points] for moment in fitted.moments(unit))
        half = quantile(0.95) * np.sqrt(variance)
        curves = [within_limits(values) for values in (mean, mean - half, mean + half)]
        if fitted.mapping and cheap_lines:
            at = np.concatenate([line.points for line in cheap_lines])
            curves.append(fitted.mapping.cheap_field(unit)[:, at])
        return curves

    x = probes(space, top.x)
    if not (form := packed(trace(results, len(space)), x, _MOST_BYTES)):
        return None
    reach = np.r_[results(x)[0].ravel(), top.values[:, points].ravel()]
    return {
        "name": data.name,
        "inverted": panels.is_pressure(data.name),
        "axes": [data.axes[at] for at in plane],
        "range": [np.nanmin(reach), np.nanmax(reach)],
        "lines": [line.position.tolist() for line in lines],
        "cheapLines": [line.position.tolist() for line in cheap_lines],
        "places": [] if lines else top.coords[points][:, plane].tolist(),
        "runs": _runs(top[:_MOST_RUNS], points) if lines else [],
        "form": form,
    }


def _runs(runs: FieldRuns, points: Indices) -> list[dict[str, Any]]:
    return [
        {
            "point": x.tolist(),
            "values": [float(f"{value:.9g}") if np.isfinite(value) else None for value in values],
        }
        for x, values in zip(runs.x, runs.values[:, points], strict=True)
    ]
