"""What a sampler is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lofty.arrays import Array, Mask
from lofty.gp.predictor import Predictor


@dataclass(frozen=True)
class Request:
    """A call for the next points at one level. Points are in the unit box."""

    count: int
    done: Array
    """The points of this level's successful runs: one row a run."""
    pending: Array
    """Points that are being run, or that failed: nothing more is to be learned by choosing them."""
    candidates: Array | None
    """If given, the answer is distinct rows of these. They are all allowed and untried."""
    allows: Callable[[Array], Mask]
    """Which points may be run: those within the constraints, and away from where runs fail."""
    swept: Mask
    """The inputs that a run covers by itself. Their values in `done` and in the answer mean nothing."""
    budget: int
    """How many runs are planned at this level."""
    initial: int
    """The size of the first, space-filling batch."""
    model: Callable[[], Predictor]
    """Fits the model to all that is known. Call it only if `done` has rows, or it is `informed`."""
    options: Any
    """The method's own options."""
    seed: int
    """The study's seed: the same for every request, so that a planned design stays the same."""
    differentiated: tuple[int, ...] = ()
    """The inputs by which this level's runs also give derivatives."""
    informed: bool = False
    """Whether earlier campaigns give the model something to say, even before the first run."""

    def rng(self) -> np.random.Generator:
        """Random numbers that differ from round to round, and repeat when a study is resumed."""
        return np.random.default_rng([self.seed, len(self.done), len(self.pending)])


Sampler = Callable[[Request], Array]
"""Returns (count, inputs)."""
