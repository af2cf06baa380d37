"""Where runs may be made: settable points that meet the constraints, and are no mirror images."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import scipy  # Its larger parts load on first use, and a prediction needs none of them.

from lofty.arrays import Array, Mask, distinct
from lofty.space.space import Space
from lofty.space.walk import Walk

NARROW = 0.02
"""In a region that is a smaller share of the box, points are found by walking, and not by trial."""
MOST_LISTED = 5_000
PARTS_OF_A_SWEEP = 9


@dataclass(frozen=True)
class Region:
    """Called with points of the unit box, it says which may be run once they are made `settable`."""

    space: Space
    swept: Mask
    """The inputs that a run covers by itself."""
    held: Mapping[int, float] = field(default_factory=dict)
    """By column, the inputs that are held at a value, in the user's units."""
    signs: Array | None = None
    """Under a symmetry, what turns a point in the user's units into its mirror image."""
    tests: tuple[Callable[[Array], Mask], ...] = ()
    """What else points of the unit box must pass."""

    def __call__(self, unit: Array) -> Mask:
        x = self.settable(unit)
        allowed = self.contains(x) & ~self._gives_way(x)
        for test in self.tests:
            allowed[allowed] = test(self.space.to_unit(x[allowed]))
        return allowed

    def passing(self, test: Callable[[Array], Mask]) -> Self:
        return replace(self, tests=(*self.tests, test))

    def settable(self, unit: Array) -> Array:
        """The nearest points, in the user's units, that can be set and meet the equalities."""
        x = self._holding(self.space.imputed(self._holding(self.space.from_unit(unit))))
        matrix, totals = self.space.equalities
        if len(matrix):
            width = np.where(self._free & ~self._stepped, self.space.upper - self.space.lower, 0)
            x += (totals - x @ matrix.T) @ np.linalg.pinv(matrix * width).T * width
        return x

    def contains(self, x: Array) -> Mask:
        """Which points, in the user's units, are settable, and within the bounds and constraints."""
        space = self.space
        inside = (x >= space.lower) & (x <= space.upper) & (x == space.settable(x))
        inside[:, list(self.held)] = x[:, list(self.held)] == list(self.held.values())
        return np.asarray(self.meets_constraints(x) & (inside | self.swept).all(axis=1))

    def meets_constraints(self, x: Array) -> Mask:
        """A sweep does if any part of it does."""
        space = self.space
        allowed = np.full(len(x), not self.space.rules)
        for share in np.linspace(0, 1, PARTS_OF_A_SWEEP if self.swept.any() else 1) if space.rules else ():
            allowed |= space.allows(np.where(self.swept, space.from_unit(np.full(len(space), share)), x))
        return allowed

    def folded(self, x: Array) -> Array:
        """Points in the user's units, each turned into its mirror image if runs are made on that side."""
        if self.signs is None:
            return x
        image = x * self.signs + 0.0
        turned = self._gives_way(x) | (self._mirrors & self.contains(image) & ~self.contains(x))
        return np.where(turned[:, None], image, x)

    def spread(self, uniform: Array) -> Array:
        """Uniform numbers as settable points of the unit box. An input's end values get their full share."""
        if self.is_box:
            return uniform
        x = self.space.from_unit(uniform)
        for at, values in self.space.discrete.items():
            if not (self.space.log[at] and self.space.steps[at]):
                x[:, at] = values[np.minimum(uniform[:, at] * len(values), len(values) - 1).astype(int)]
        return self._snapped(self.space.to_unit(x))

    def propose(self, count: int, rng: np.random.Generator) -> Array:
        """Evenly spread settable points of the unit box, of which a fair share is allowed."""
        if not self.is_narrow:
            return self.spread(scipy.stats.qmc.LatinHypercube(len(self.space), rng=rng).random(count))
        walk = _walk(json.dumps(self.space.as_bounds()), self.space.constraints, tuple(self.held.items()))
        return self._snapped(self.space.to_unit(walk.sample(count, rng)))

    def listing(self) -> Array | None:
        """Every point, in the user's units, if all free inputs are discrete and there are few enough."""
        free = np.flatnonzero(self._free & ~self.swept).tolist()
        discrete = [self.space.discrete.get(at, ()) for at in free]
        if not 0 < np.prod([float(len(values)) for values in discrete]) <= MOST_LISTED:
            return None
        grid = [axis.ravel() for axis in np.meshgrid(*discrete, indexing="ij")]
        x = self.settable(np.full((len(grid[0]) if grid else 1, len(self.space)), 0.5))
        for at, values in zip(free, grid, strict=True):
            x[:, at] = values
        x = self._holding(self.space.imputed(x))
        x = x[distinct(x)]
        return x[self.contains(x) & ~self._gives_way(x)]

    @property
    def is_box(self) -> bool:
        """Whether every point of the unit box is settable as it is."""
        space = self.space
        restricted = space.discrete or space.conditions or len(space.equalities[0])
        return not (restricted or self.held or self.signs is not None)

    @cached_property
    def is_narrow(self) -> bool:
        if not self.space.rules or len(self.space.equalities[0]):
            return bool(self.space.rules)
        trial = np.random.default_rng(0).random((1000, len(self.space)))
        return bool(self.contains(self.settable(trial)).mean() < NARROW)

    @cached_property
    def _free(self) -> Mask:
        return (self.space.lower < self.space.upper) & ~np.isin(range(len(self.space)), list(self.held))

    @cached_property
    def _stepped(self) -> Mask:
        return np.isin(range(len(self.space)), list(self.space.discrete))

    def _snapped(self, unit: Array) -> Array:
        x = self.settable(unit)
        # An equality may have pushed a point out of the box, where it has no place on a log scale.
        return self.space.to_unit(np.clip(x, self.space.lower, self.space.upper))

    def _gives_way(self, x: Array) -> Mask:
        """Of a point and its image, if both can be run, the one whose first mirrored input is negative."""
        if self.signs is None or not (mirrored := x[:, (self.signs < 0) & ~self.swept]).size:
            return np.zeros(len(x), dtype=bool)
        negative = mirrored[np.arange(len(x)), (mirrored != 0).argmax(axis=1)] < 0
        return np.asarray(negative & self._mirrors & self.contains(x * self.signs))

    @cached_property
    def _mirrors(self) -> bool:
        """A sweep of a mirrored input stands for its image only if it covers both sides alike."""
        lopsided = self.swept & (self.space.lower != -self.space.upper)
        return self.signs is not None and not (lopsided & (self.signs < 0)).any()

    def _holding(self, x: Array) -> Array:
        x[:, list(self.held)] = list(self.held.values())
        return x


@lru_cache(maxsize=8)
def _walk(bounds: str, constraints: tuple[str, ...], held: tuple[tuple[int, float], ...]) -> Walk:
    """A walk is slow to start, and every round of a study asks for the same one."""
    space = Space.from_bounds(json.loads(bounds), constraints)
    lower, upper = space.lower.copy(), space.upper.copy()
    for at, value in held:
        lower[at] = upper[at] = value
    return Walk(space, lower, upper)
