"""The model itself as code, checked against the model before it is written."""

import json
import warnings
from pathlib import Path

import numpy as np

from lofty.arrays import Array
from lofty.errors import DataWarning, LoftyError
from lofty.export.c import c_files
from lofty.export.double_word import for_single_precision
from lofty.export.form import Form
from lofty.export.identifiers import c_name, identifiers
from lofty.export.model import Exportable, describe, rms, scattered, standard_form
from lofty.io.writing import replacing, writing_to
from lofty.names import listed

SHARE_OF_STD = 0.01
"""The RMS by which `std` may deviate from the model's."""
_LEAST_STD = 1e-5
"""As a share of the spread. A smaller change of `std` is lost in the model's own rounding."""
_OUTSIDE = "it extrapolates as the model does, and the stated error does not hold."


def write_c(model: Exportable, path: Path, tolerances: Array, intervals: bool) -> Array:
    """Gives each output's deviation, as `write_onnx` does."""
    form = standard_form(model, intervals)
    about = describe(model, deviations := _checked(model, form, tolerances), _OUTSIDE)
    source, header = c_files(form, c_name(identifiers([path.stem])[0]), about)
    with writing_to(path) as first, writing_to(path.with_suffix(".h")) as second:
        first.write(source)
        second.write(header)
    return deviations


def write_onnx(model: Exportable, path: Path, tolerances: Array, intervals: bool) -> Array:
    """The deviation is that in single precision, to which some runtimes go without a word."""
    from lofty.export.onnx import onnx_bytes

    space = model.data.space
    # The variance cancels most at the runs.
    runs = model.data.levels[-1].x
    x = np.vstack([scattered(space, 48, seed=1), runs[:: len(runs) // 16 + 1]])
    allowed = _allowed(model, x, tolerances, intervals)
    form = for_single_precision(standard_form(model, intervals), x, allowed)
    _checked(model, form, tolerances)
    deviations, excess = _deviations(model, form, tolerances, np.float32)
    if names := [name for name, share in zip(model.data.outputs, excess, strict=True) if not share <= 1]:
        message = (
            f"Single precision has too few digits for {listed(names)}. Run {path.name} in double precision, "
            "or fit the model to differences from reference values."
        )
        warnings.warn(message, DataWarning, stacklevel=4)
    about = [*describe(model, deviations, _OUTSIDE), "The deviation is that in single precision."]
    properties = {"inputs": space.names, "outputs": model.data.outputs, "bounds": space.as_bounds()}
    texts = {key: json.dumps(value) for key, value in properties.items()}
    with replacing(path) as draft:
        draft.write_bytes(onnx_bytes(form, identifiers([path.stem])[0], about, texts))
    return deviations


def _allowed(model: Exportable, x: Array, tolerances: Array, intervals: bool) -> list[Array]:
    """For each result."""
    if not intervals:
        return [tolerances]
    rounding = _LEAST_STD * model.predict(x).std(axis=0) + 1e-6 * tolerances
    return [tolerances, np.maximum(SHARE_OF_STD * model.std_at(x), rounding)]


def _deviations(
    model: Exportable, form: Form, tolerances: Array, precision: type = float
) -> tuple[Array, Array]:
    """By output: the RMS deviation from `predict`, and the worst result's as a share of what is allowed."""
    x = scattered(model.data.space, 256)
    pairs = zip(form(x.astype(precision)), (model.predict, model.std_at), strict=False)
    misses = [result - exact(x) for result, exact in pairs]
    allowed = _allowed(model, x, tolerances, intervals=len(misses) > 1)
    return rms(misses[0]), np.max(
        [rms(miss / room) for miss, room in zip(misses, allowed, strict=True)], axis=0
    )


def _checked(model: Exportable, form: Form, tolerances: Array) -> Array:
    deviations, excess = _deviations(model, form, tolerances)
    if not (excess <= 1).all():
        raise LoftyError(
            "The code for this model does not reproduce it, so none was written. Export a table."
        )
    return deviations
