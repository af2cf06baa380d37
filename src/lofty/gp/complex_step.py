"""Derivatives by a complex step (Squire and Trapp, 1998). Nothing is subtracted, so no digits are lost."""

from collections.abc import Callable

import numpy as np

from lofty.arrays import Array

STEP = 1e-30


def complex_step(function: Callable[[Array], Array], x: Array) -> Array:
    """The gradient, (points, ..., inputs), of a function from (points, inputs) to (points, ...)."""
    count, inputs = x.shape
    stepped = x[:, None] + 1j * STEP * np.eye(inputs)
    values = function(stepped.reshape(-1, inputs))
    return np.moveaxis(values.imag.reshape(count, inputs, *values.shape[1:]), 1, -1) / STEP
