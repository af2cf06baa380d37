"""The model file: a permanent part under explicit keys, and a fitted cache that may go stale."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lofty.arrays import Array
from lofty.data.fields import Field, FieldData, FieldRuns, Mesh
from lofty.data.runs import Campaign, Dataset, MeshMeasure, Runs, Symmetry
from lofty.errors import DataError
from lofty.fields.model import FieldModel
from lofty.gp.predictor import Predictor
from lofty.networks.options import CriterionWeights, LossWeights
from lofty.space.space import Space
from lofty.surrogate import cache, format_1
from lofty.surrogate.archive import DAMAGE, Reader, reading_archive, write_archive
from lofty.surrogate.limits import Limits
from lofty.surrogate.methods import get_method

FORMAT = 3
RUN_KEYS = ("x", "y", "run", "round", "scatter", "slopes", "cell_size")
MESH_KEYS = ("name", "dimensions", "predicted")
FIELD_KEYS = ("x", "values", "coords", "run")
PROBED_POINTS = 50
NESTED_OPTIONS = {"loss": LossWeights, "criterion": CriterionWeights}
PROBES = 3
PROBE_TOLERANCE = 0.01
"""Of the stored standard deviation. Another machine's rounding moves a prediction by far less."""


class Contents(NamedTuple):
    """All that a fit needs."""

    data: Dataset
    method: str
    seed: int
    options: Any


class Fitted(NamedTuple):
    predictor: Predictor
    fields: tuple[FieldModel, ...]


def write_model(path: Path, contents: Contents, fitted: Fitted) -> None:
    data, space = contents.data, contents.data.space
    x = space.from_unit(np.random.default_rng(0).random((PROBES, len(space))))
    levels = zip(data.level_names, data.levels, strict=True)
    layout = {
        "lofty_format": FORMAT,
        "bounds": space.as_bounds(),
        "constraints": space.constraints,
        "outputs": data.outputs,
        "levels": [{"name": name} | _stored(runs) for name, runs in levels],
        "earlier": [{"name": one.name, "levels": [*map(_stored, one.levels)]} for one in data.earlier],
        "mesh": data.mesh and {key: getattr(data.mesh, key) for key in MESH_KEYS},
        "fields": [
            {
                "name": field.name,
                "axes": field.axes,
                "levels": [{key: getattr(runs, key) for key in FIELD_KEYS} for runs in field.levels],
                "mesh": field.mesh
                and vars(field.mesh) | {"xml": np.frombuffer(field.mesh.xml.encode(), np.uint8)},
                "limits": field.limits,
                "mirror": field.mirror,
                "parity": field.parity,
            }
            for field in data.fields
        ],
        "notes": data.notes,
        "symmetry": data.symmetry and {"inputs": data.symmetry.inputs, "odd": data.symmetry.odd},
        "limits": data.limits,
        "failed": list(data.failed),
        "method": contents.method,
        "seed": contents.seed,
        "options": dataclasses.asdict(contents.options),
        "probes": {"x": x} | _answers(fitted, data, space.to_unit(x)),
        "cache": {"version": cache.VERSION}
        | {key: cache.pack(part) for key, part in fitted._asdict().items()},
    }
    write_archive(path, layout)


def read_model(path: Path) -> tuple[Contents, Fitted | None]:
    """The permanent part, and the fitted part if this version of lofty gives the same answers with it."""
    with reading_archive(path) as (layout, array):
        layout = _migrated(layout, array, path)
        method = layout["method"]
        options = _options(get_method(method).options, layout["options"])
        contents = Contents(_dataset(layout, array), method, layout["seed"], options)
        try:
            return contents, _fitted(layout, array, contents.data)
        except DAMAGE:
            return contents, None


def read_data(path: Path) -> Dataset:
    """The runs alone, whichever version of lofty fitted them."""
    with reading_archive(path) as (layout, array):
        return _dataset(_migrated(layout, array, path), array)


def _migrated(layout: dict[str, Any], array: Reader, path: Path) -> dict[str, Any]:
    if layout["lofty_format"] > FORMAT:
        raise DataError(
            f"{path} has format {layout['lofty_format']}, and this lofty reads up to {FORMAT}. "
            "Upgrade lofty to open it."
        )
    if layout["lofty_format"] == 1:
        return _migrated(format_1.migrated(layout, array) | {"lofty_format": 2}, array, path)
    if layout["lofty_format"] == 2:
        levels = [level | {"cell_size": None} for level in layout["levels"]]
        return layout | {"levels": levels, "earlier": [], "mesh": None}
    return layout


def _stored(runs: Runs) -> dict[str, Any]:
    return {key: getattr(runs, key) for key in RUN_KEYS}


def _levels(stored: list[dict[str, Any]], array: Reader) -> tuple[Runs, ...]:
    return tuple(Runs(**{key: level[key] and array(level[key]) for key in RUN_KEYS}) for level in stored)


def _dataset(layout: dict[str, Any], array: Reader) -> Dataset:
    space, symmetry = Space.from_bounds(layout["bounds"], layout["constraints"]), layout["symmetry"]
    data = Dataset(
        space,
        tuple(layout["outputs"]),
        tuple(level["name"] for level in layout["levels"]),
        _levels(layout["levels"], array),
        tuple(layout["notes"]),
        symmetry and Symmetry(tuple(symmetry["inputs"]), tuple(symmetry["odd"])),
        tuple((name, float(lower), float(upper)) for name, lower, upper in layout["limits"]),
        fields=tuple(_field(field, array, len(space)) for field in layout.get("fields", ())),
        failed=tuple(array(points).reshape(-1, len(space)) for points in layout.get("failed", ())),
        earlier=tuple(Campaign(str(one["name"]), _levels(one["levels"], array)) for one in layout["earlier"]),
        mesh=layout["mesh"] and MeshMeasure(**{key: layout["mesh"][key] for key in MESH_KEYS}),
    )
    inputs, outputs = len(space), len(set(data.outputs))
    if {*map(type, (*data.outputs, *data.level_names))} != {str}:
        raise ValueError("a name is no text")
    for runs in (*data.levels, *(runs for campaign in data.earlier for runs in campaign.levels)):
        shapes = [(inputs,), (outputs,), (), (), (outputs,), (outputs, inputs), ()]
        for key, shape in zip(RUN_KEYS, shapes, strict=True):
            if (part := getattr(runs, key)) is not None and part.shape != (len(runs), *shape):
                raise ValueError(f"the runs' {key} does not match the names")
    return data


def _field(stored: dict[str, Any], array: Reader, inputs: int) -> FieldData:
    levels = tuple(FieldRuns(**{key: array(level[key]) for key in FIELD_KEYS}) for level in stored["levels"])
    for runs in levels:
        if (runs.x.shape, runs.values.shape) != ((*runs.run.shape, inputs), (len(runs), len(runs.coords))):
            raise ValueError("a field's arrays do not match")
    if mesh := stored.get("mesh"):
        mesh = Mesh(**mesh | {"xml": array(mesh["xml"]).tobytes().decode()})
    axes = Field(levels[-1].values[0], levels[-1].coords, stored["axes"], mesh).axes
    lower, upper = map(float, stored.get("limits", FieldData.limits))
    mirror = str(stored.get("mirror", FieldData.mirror))
    parity = float(stored.get("parity", FieldData.parity))
    return FieldData(str(stored["name"]), axes, levels, mesh, (lower, upper), mirror, parity)


def _options(kind: type[Any], stored: dict[str, Any]) -> Any:
    """An option that the file lacks keeps its default."""

    def value(name: str, given: Any) -> Any:
        if isinstance(given, dict):
            return NESTED_OPTIONS[name](**given)
        return tuple(given) if isinstance(given, list) else given

    return kind(**{name: value(name, given) for name, given in stored.items()})


def _fitted(layout: dict[str, Any], array: Reader, data: Dataset) -> Fitted | None:
    stored = layout["cache"]
    if stored["version"] != cache.VERSION:
        return None
    predictor = cache.unpack(stored["predictor"], array)
    fitted = Fitted(predictor, cache.unpack(stored.get("fields", []), array))
    if [field.held_out.shape for field in fitted.fields] != [
        field.levels[-1].values.shape for field in data.fields
    ]:
        return None
    probes = {key: array(reference) for key, reference in layout["probes"].items()}
    x = probes.get("x", data.levels[-1].x[:1])
    answers = _answers(fitted, data, data.space.to_unit(x))
    for key, answer in answers.items():
        if answer.shape != (len(x), len(data.outputs) + PROBED_POINTS * len(data.fields)):
            return None
        if (
            probes
            and not (abs(answer - probes[key]) <= PROBE_TOLERANCE * probes["std"] + 1e-9 * abs(answer)).all()
        ):
            return None
    return fitted


def _answers(fitted: Fitted, data: Dataset, unit: Array) -> dict[str, Array]:
    """Of each output, and then of each field at some evenly spaced points."""
    means, spreads = [Limits.of(data)(fitted.predictor.mean(unit))], [fitted.predictor.std(unit)]
    for mean, variance in (field.moments(unit) for field in fitted.fields):
        points = np.linspace(0, mean.shape[1] - 1, PROBED_POINTS).astype(int)
        means, spreads = [*means, mean[:, points]], [*spreads, np.sqrt(variance[:, points])]
    return {"mean": np.hstack(means), "std": np.hstack(spreads)}
