"""The section on fields: each beside runs that were held out, and in a chart that the sliders move."""

from typing import Any

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import FieldData, FieldRuns
from lofty.export.model import scattered
from lofty.export.tracing import trace
from lofty.fields.model import FieldModel
from lofty.fields.modes import principal_modes
from lofty.gp.kriging import fit_kriging
from lofty.report import field_panels as panels
from lofty.report.field_panels import Curve
from lofty.report.findings import Findings
from lofty.report.rendering import image
from lofty.report.script import packed
from lofty.space.space import Space
from lofty.surrogate.model import Surrogate

MOST_FIELDS = 3
_FITTED, _CHECKED = 200, 100
_MEAN_MODES, _BAND_MODES = 14, 3
_MOST_RUNS = 50


def fields(findings: Findings) -> dict[str, Any] | None:
    model = findings.model
    shown = list(zip(model.data.fields, model.field_models, strict=True))[:MOST_FIELDS]
    if not shown:
        return None
    images = {data.name: _held_out(data, fitted, model.data.space) for data, fitted in shown}
    return {
        "images": {name: three for name, three in images.items() if three},
        "data": [_chart(model, data, fitted) for data, fitted in shown] if findings.varying else [],
    }


def _cheap_runs(data: FieldData) -> FieldRuns | None:
    return next((runs for runs in data.levels[-2::-1] if len(runs)), None)


def _held_out(data: FieldData, model: FieldModel, space: Space) -> dict[str, str]:
    """Images of the runs that were predicted best, typically and worst, each without itself."""
    top, cheap = data.levels[-1], _cheap_runs(data)
    if np.isnan(model.held_out).all():
        return {}
    ranked, half = (
        np.nanmean((model.held_out - top.values) ** 2, axis=1).argsort(),
        model.usual_half_width(0.95),
    )
    images = {}
    for kind, row in {"Best": ranked[0], "Median": ranked[len(top) // 2], "Worst": ranked[-1]}.items():
        title, run = f"{kind} held-out run", Curve(top.values[row], top.coords)
        below = (
            Curve(model.mapping.cheap_field(space.to_unit(top.x[[row]]))[0], cheap.coords)
            if cheap and model.mapping
            else None
        )
        images[title] = image(
            panels.against_run, data.name, data.axes, title, run, model.held_out[row], half, below
        )
    return images


def _chart(model: Surrogate, data: FieldData, fitted: FieldModel) -> dict[str, Any]:
    """The whole model of a field is too heavy for a page, which gets kriging of its predictions' modes."""
    top, cheap, space = data.levels[-1], _cheap_runs(data), model.data.space
    lines = panels.drawn_lines(top.coords)
    points, plane = (
        (np.concatenate([line.points for line in lines]), [lines[0].axis])
        if lines
        else panels.map_points(top.coords)
    )
    x = np.vstack([scattered(space, _CHECKED + _FITTED), top.x[:_MOST_RUNS]])
    mean, half = np.hstack(
        [np.array(fitted.predict(space.to_unit(some), 0.95))[..., points] for some in np.array_split(x, 20)]
    )
    floor = 1e-3 * half.mean() + 1e-300
    unit = space.to_unit(x[_CHECKED:])
    bases = [
        principal_modes(mean[_CHECKED:], _MEAN_MODES),
        principal_modes(np.log(half + floor)[_CHECKED:], _BAND_MODES),
    ]
    krigings = [
        [fit_kriging(unit, weights, hasty=True) for weights in basis.weights(values[_CHECKED:]).T]
        for basis, values in zip(bases, (mean, np.log(half + floor)), strict=True)
    ]
    cheap_lines = panels.comparable_lines(cheap.coords, lines) if cheap and lines else []

    def curves(x: Array) -> list[Array]:
        centre, reach = (
            basis.values(np.stack([one.mean(space.to_unit(x)) for one in some], axis=1))
            for basis, some in zip(bases, krigings, strict=True)
        )
        results = [centre, np.exp(reach)]
        if fitted.mapping and cheap_lines:
            basis, at = fitted.mapping.basis, np.concatenate([line.points for line in cheap_lines])
            results.append(basis.mean[at] + fitted.mapping.cheap.mean(space.to_unit(x)) @ basis.modes[:, at])
        return results

    deviation = np.sqrt(np.mean((curves(x[:_CHECKED])[0] - mean[:_CHECKED]) ** 2))
    reach = np.r_[mean[_CHECKED:].ravel(), top.values[:, points].ravel()]
    return {
        "name": data.name,
        "inverted": panels.is_pressure(data.name),
        "axes": [data.axes[at] for at in plane],
        "range": [np.nanmin(reach), np.nanmax(reach)],
        "lines": [line.position.tolist() for line in lines],
        "cheapLines": [line.position.tolist() for line in cheap_lines],
        "places": [] if lines else top.coords[points][:, plane].tolist(),
        "runs": _runs(top[:_MOST_RUNS], points) if lines else [],
        "form": packed(trace(curves, len(space))),
        "deviation": float(deviation),
    }


def _runs(runs: FieldRuns, points: Indices) -> list[dict[str, Any]]:
    return [
        {
            "point": x.tolist(),
            "values": [float(f"{value:.9g}") if np.isfinite(value) else None for value in values],
        }
        for x, values in zip(runs.x, runs.values[:, points], strict=True)
    ]
