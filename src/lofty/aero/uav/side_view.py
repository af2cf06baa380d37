"""The aircraft's side view, meshed once. Every design extrudes this same mesh, so results vary smoothly."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from lofty.arrays import Array, Indices, Mask

SHIPPED = Path(__file__).with_name("side_view.npz")
STRUT_Z = -0.13
"""Where the strut lies before it is moved to a design's height."""


class Zone(IntEnum):
    """What fills a cell: air, or else the patch that air next to it meets."""

    AIR = 0
    WING = 1
    STRUT = 2
    TAILPLANE = 3
    PYLON = 4
    BODY = 5
    SYMMETRY = 6
    FAR = 7


@dataclass(frozen=True)
class SideView:
    points: Array
    """x and z."""
    cells: Indices
    """Four points each, counter-clockwise; a triangle repeats its last. The sections are meshed too."""
    zones: Indices
    wing_distance: Array
    strut_distance: Array
    """Of each point; zero inside the section."""

    @classmethod
    def load(cls) -> "SideView":
        with np.load(SHIPPED) as arrays:
            return cls(**arrays)

    def at_cells(self, values: Array) -> Array:
        """The mean of the values at each cell's corners."""
        return np.asarray(np.average(values[self.cells], axis=1, weights=corners(self.cells)))


def corners(polygons: Indices) -> Mask:
    """Which of the four points are distinct corners."""
    return np.asarray(polygons != np.roll(polygons, 1, axis=1))
