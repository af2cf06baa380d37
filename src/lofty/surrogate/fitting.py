"""From a user's data to a model."""

from collections.abc import Sequence
from typing import Any

from lofty.data.assembly import assemble
from lofty.data.space import Bounds
from lofty.surrogate.methods import get_method
from lofty.surrogate.model import Surrogate, fit_dataset

__all__ = ["fit", "fit_dataset"]


def fit(
    *levels: Any,
    outputs: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    method: str = "auto",
    seed: int = 0,
    options: object = None,
) -> Surrogate:
    """Fit a model of the last level. Levels go cheapest first: each a path, a DataFrame or an (X, Y) pair."""
    get_method(method).checked(options)
    return fit_dataset(assemble(levels, inputs=inputs, outputs=outputs, bounds=bounds), method, seed, options)
