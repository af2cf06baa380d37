"""A model of several outputs, made of one model for each."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from lofty.data.arrays import Array


class SingleOutput(Protocol):
    """A `Predictor` without the axis of outputs."""

    def mean(self, x: Array) -> Array: ...

    def std(self, x: Array) -> Array: ...

    def interval(self, x: Array, level: float) -> tuple[Array, Array]: ...

    def gradient(self, x: Array) -> Array: ...


Single = TypeVar("Single", bound=SingleOutput)


@dataclass(frozen=True)
class PerOutput(Generic[Single]):
    models: tuple[Single, ...]

    def mean(self, x: Array) -> Array:
        return np.array([model.mean(x) for model in self.models]).T

    def std(self, x: Array) -> Array:
        return np.array([model.std(x) for model in self.models]).T

    def interval(self, x: Array, level: float) -> tuple[Array, Array]:
        lower, upper = np.stack([model.interval(x, level) for model in self.models], axis=-1)
        return lower, upper

    def gradient(self, x: Array) -> Array:
        return np.array([model.gradient(x) for model in self.models]).swapaxes(0, 1)
