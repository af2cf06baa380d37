"""Fields on lines, with their moving fronts lined up.

Modes blur a shock or a bubble that moves. So each run is sampled at equal steps of a distance that grows
both along the line and with every rise of the field. A front then falls at about the same steps in each run,
and the scalar model predicts apart where the steps lie and what the field is there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.fields.lines import Line
from lofty.fields.modes import FitWeights, ModalBasis, principal_modes
from lofty.gp.predictor import Predictor

SHAPE_MODES, PLACE_MODES = 5, 3
STEPS = 3
"""For each point."""
DRAWS = 16


@dataclass(frozen=True)
class Aligned:
    scalars: Predictor
    """Of the weights of the shapes, then of the places."""
    shapes: ModalBasis
    places: ModalBasis
    """A place counts points along all the lines, joined end to end."""
    order: Indices
    """The points, in that order."""

    def mean(self, x: Array) -> Array:
        return self.restored(self.scalars.mean(x), self.scalars.std(x))

    def restored(self, weights: Array, spread: Array) -> Array:
        """The mean at the points over draws of the weights, which smears a front whose place is uncertain."""
        count = len(self.order)
        rng = np.random.default_rng(0)
        quantiles = ndtri((np.arange(DRAWS // 2) + 0.5) / DRAWS)
        half = np.column_stack(
            [rng.permutation(quantiles) * rng.choice([-1, 1], len(quantiles)) for _ in weights.T]
        )
        # Shifting each row past the one before lets one call interpolate them all.
        shifts = count * np.arange(len(weights))[:, None]
        draws = []
        for draw in np.vstack([half, -half]):
            drawn = weights + draw * spread
            shape = self.shapes.values(drawn[:, : len(self.shapes.modes)])
            place = self.places.values(drawn[:, len(self.shapes.modes) :])
            places = np.sort(np.clip(place, 0, count - 1)) + shifts
            draws.append(np.interp(self.order.argsort() + shifts, places.ravel(), shape.ravel()))
        mean: Array = np.stack(draws).mean(axis=0)
        return mean


def fit_aligned(levels: Sequence[Runs], lines: Sequence[Line], fit: FitWeights) -> tuple[Aligned, Array]:
    """The model, and each expensive run as predicted without it. Each level's `y` is its field."""
    signs = [_front_sign(levels[-1].y, line) for line in lines]
    stepped = [_stepped(level.y, lines, signs) for level in levels]
    more = len(levels[-1]) // 20
    shapes, places = map(
        principal_modes, stepped[-1], (SHAPE_MODES + min(more, 8), PLACE_MODES + min(more, 4))
    )
    fitted = fit(
        [
            replace(level, y=np.hstack([shapes.weights(shape), places.weights(place)]))
            for level, (shape, place) in zip(levels, stepped, strict=True)
        ]
    )
    model = Aligned(fitted.model, shapes, places, np.concatenate([line.points for line in lines]))
    return model, model.restored(fitted.held_mean, fitted.held_std)


def _rises(values: Array, line: Line, sign: float) -> Array:
    """Each rise between neighbours, times their distance. Close points mark a fixed feature: a nose."""
    return np.asarray(np.maximum(sign * np.diff(values[:, line.points]), 0) * np.diff(line.position))


def _front_sign(values: Array, line: Line) -> float:
    """Whether the field rises or falls through its moving front: whichever differs more between runs."""
    return max((1.0, -1.0), key=lambda sign: _rises(values, line, sign).var(axis=0).sum())


def _stepped(values: Array, lines: Sequence[Line], signs: Sequence[float]) -> tuple[Array, Array]:
    """Each run's value at every step, and the place of that step: both (runs, steps)."""
    shapes = []
    places = []
    start = 0
    for line, sign in zip(lines, signs, strict=True):
        rises = _rises(values, line, sign)
        count = len(line.points)
        lengths = 1 / (count - 1) + rises / (rises.sum(axis=1).mean() or 1.0)
        distances = np.pad(lengths.cumsum(axis=1), [(0, 0), (1, 0)])
        steps = np.linspace(0, 1, STEPS * count)
        at = [np.interp(steps * row[-1], row, np.arange(count)) for row in distances]
        runs = zip(at, values[:, line.points], strict=True)
        shapes.append([np.interp(own, np.arange(count), run) for own, run in runs])
        places.append(start + np.array(at))
        start += count
    return np.hstack(shapes), np.hstack(places)
