"""The aircraft that seven sizing variables describe.

Metres, from the wing's leading edge at the root: x aft, y along the span, z up.
"""

from dataclasses import dataclass, fields

import numpy as np

from lofty.arrays import Array
from lofty.errors import RunFailed
from lofty.solvers.base import Point

SPEED = 19.0
ALPHA = 3.0
VISCOSITY = 1.5e-5
WING_CHORD, STRUT_CHORD, TAIL_CHORD = 0.55, 0.20, 0.30
WING_SECTION, THIN_SECTION = "4412", "0012"
STRUT_X = 0.12
STRUT_ROOT_Z = -0.27
BOOM_Z = -0.14
POD_NOSE_X, POD_TAIL_X = -0.6, 1.2


@dataclass(frozen=True)
class Aircraft:
    """The variables of the paper's Table 3. The defaults are the centre of its bounds."""

    b: float = 8.0
    b_sbw: float = 4.0
    L_sbw: float = 1.2
    h_pyl: float = 0.12
    l_tail: float = 2.25
    b_ht: float = 1.15
    h_vt: float = 0.45

    @classmethod
    def at(cls, point: Point) -> "Aircraft":
        names = [field.name for field in fields(cls)]
        for name, value in point.items():
            if name not in names:
                raise RunFailed(f"the aircraft has no input {name}: it takes {', '.join(names)}")
            if not value > 0:
                raise RunFailed(f"{name} is a length, and must be positive")
        return cls(**point)

    @property
    def area(self) -> float:
        return self.b * WING_CHORD

    @property
    def pylon_y(self) -> float:
        """Where the strut ends: at half its span, but always inboard of the wing tip."""
        return _soft_minimum(self.b_sbw / 2, self.b / 2 - 0.3)

    @property
    def kink_y(self) -> float:
        """Where the strut stops being level, always inboard of the pylon."""
        return _soft_minimum(self.L_sbw / 2, self.pylon_y - 0.5)

    @property
    def strut_tip_z(self) -> float:
        return -(self.h_pyl + 0.024)  # The gap is clear of both surfaces' thickness.

    @property
    def tail_x(self) -> float:
        """The tail's leading edge. The arm runs between the quarter chords."""
        return self.l_tail + (WING_CHORD - TAIL_CHORD) / 4


def pod_size(x: Array) -> Array:
    """The pod's cross-section as a share of its largest: an elliptic nose, a barrel, a parabolic tail."""
    nose = np.sqrt(np.clip(1 - (x / POD_NOSE_X) ** 2, 0, 1))
    tail = np.clip(1 - (np.maximum(x - 0.4, 0) / (POD_TAIL_X - 0.4)) ** 2, 0, 1)
    return np.asarray(np.where(x < 0, nose, tail))


def _soft_minimum(a: float, b: float) -> float:
    """A plain minimum would put a crease in the response."""
    return float(-0.05 * np.logaddexp(-a / 0.05, -b / 0.05))
