"""The prior of the discrepancy. Its numbers are heuristics, set on real and generated pairs of solvers.

A size is a standard deviation, in units of the output's spread. Its logarithm is normal, and moves with a few
standard normal factors that all sizes share. `parameters.py` puts these numbers together.
"""

from math import pi
from typing import NamedTuple


class Size(NamedTuple):
    log: float
    """The mean of its logarithm, from the common level."""
    std: float
    """Its own spread about that."""
    roughness: float = 0.0
    """How it follows the factor that decides whether the discrepancy is more than a tilt."""
    alone: float = 0.0
    """What its logarithm gains when there is no useful cheap level."""
    pooling: float = 1.0
    """How far it follows the common level."""


class Slab(NamedTuple):
    """A term may also be large whatever the common level. One that no run can see keeps this variance."""

    chance: float = 0.0
    """In a family of three terms. It falls as the root of their number."""
    size: float = 0.0
    power: float = 0.7
    """The size is times the raw difference between the levels, to this power."""


TERMS = {
    "scale": (Size(-0.3, 2.4, pooling=0.3), Slab()),  # A cheap level's lift slope is 5 % too high.
    "detail": (Size(-2.8, 1.8, pooling=0.3), Slab()),  # Its shape is right, and its trend is not.
    "effect": (Size(-0.7, 1.2, pooling=0.6), Slab(0.03, 1.6, 0.0)),  # It has one input's effect wrong.
    "linear": (Size(0.6, 0.8, 0.0, 1.1), Slab(0.22, 1.2)),
    "square": (Size(-2.0, 1.3, 1.0, 0.8), Slab(0.14, 1.2)),  # The corners of a box cannot see these,
    "product": (Size(-1.1, 1.4, 0.8, 0.9), Slab(0.2, 1.0, 0.4)),  # nor one factor at a time these,
    "varying scale": (Size(-1.6, 1.2, 0.8), Slab(0.25, 2.0, 0.3)),  # or these.
    "wave": (Size(-3.3, 1.0, 1.5, 0.6), Slab(0.03, 0.6)),
    "onset": (Size(-3.5, 0.9, 1.3, 0.6), Slab(0.006, 3.0, 0.0)),  # A stall is as large as the whole response.
    "overhang": (Size(-1.5, 1.2, 0.9, 0.6), Slab(0.25, 1.5)),  # Past the last run along an input.
    "shift": (Size(-0.4, 1.5, 0.7), Slab(0.06, 0.6)),  # The cheap level stalls at another angle.
    "unseen": (Size(2.0, 0.0, pooling=0.0), Slab()),  # Its detail, beyond what the runs have met.
    "cheap outlier": (Size(-0.3, 0.0, pooling=0.0), Slab()),  # It may be a real peak.
    "campaign": (Size(-0.8, 1.3, pooling=0.3), Slab()),  # How earlier campaigns differ from each other.
    "offset": (Size(9.0, 0.0, pooling=0.0), Slab()),  # As large as can be: the runs alone set it.
}
AMPLITUDES = (  # Each as it is, and in proportion to the cheap levels' response.
    (Size(-1.7, 1.4, 1.3, 2.3), Size(-1.0, 1.4, 1.4, -6.0)),  # The Gaussian kernel.
    (Size(-2.1, 1.4, 1.8, 1.4), Size(0.3, 1.8, 1.8, -6.0)),  # The Matérn kernel.
    (Size(-3.1, 1.5, 1.5, 0.5), Size(-4.3, 1.5, 1.5, -6.0)),  # A run's noise.
)
LEVEL, LEVEL_STD = -3.1, 1.1  # The log of the common level, for a raw difference of one spread,
LEVEL_POWER = 0.35  # and how it follows that difference.
LOWER_TAIL = 0.7  # Stretches some factors downwards: a pair may be exact, an input idle, an adjoint wrong.
FAMILY_STD = 0.9  # The terms of a family are large or small together,
RELEVANCE_STD = 0.8  # as are all that involve one input,
RELEVANCE_POWER = 0.55  # which is more so the steeper the cheap levels are along it.
DENSITY_STD = 1.0  # The log odds of all slabs move together.
STALL = (3.0, 2.0)  # An onset may reach this many times the farthest run, and no more of the usual value.
LOG_RATES = (0.1, -0.2)  # The two kernels' inverse lengthscales, in half-widths of the box,
RATE_STD, SHARED_RATE_STD = 0.4, 0.65  # each by itself and all together. A smoother Gaussian is also larger.
RESPONSE_RATE, RESPONSE_RATE_STD = -0.5, 0.7  # What is added to each for a cheap level's response.
WARP_STD = 0.4  # Of each input, as the kernels see it.
ENVELOPE_STD = 0.4  # The slope of the log amplitudes along each of two inputs.
TRUST, TRUST_STD = 4.5, 3.2  # The log odds that a cheap level carries over as it is,
TRUST_BY_LEVEL = -1.8  # which are higher where the discrepancy is small.
SOURCE_ERROR, SOURCE_ERROR_STD = 1.0, 2.5  # The log odds of the share of its stated error that the runs meet.
CAMPAIGN_TRUST = (4.0, 5.5)  # The same odds for the campaigns' responses, and for their corrections,
CAMPAIGN_STD, CAMPAIGN_KIND_STD = 1.0, 2.5  # each by itself and all of one kind together.
CAMPAIGN_SPREAD, TRUST_BY_AGREEMENT = 0.3, 4.0  # They rise where the campaigns agree better than this.
CORRECTION_STD = 0.5  # Before any run, one campaign's correction is sure to this share of itself.
OTHER_UNITS = (1.5, 20.0)  # The square log ratio of spreads that chance gives: a + b / (runs - 1)².
USELESS = -0.8  # A cheap level whose factor lies below this, as one in five does, is switched off.
USELESS_BY_NOISE = 3.0  # That rises by this times the square of the share of its variance that is noise.
UNSEEN_TRUST = 0.6  # What is left of the trust in a cheap level, where no run has tested it.
DERIVATIVE_ERROR = Size(-4.8, 1.5, -2.3)  # As a share of their size. It has its own factor for "roughness".
DERIVATIVE_FACTORS = {1.0: 0.87, -1.0: 0.06, pi / 180: 0.04, 180 / pi: 0.03}  # The chance that each is due.
MESH_LOGS = (0.55, -2.0, -1.5)  # Of the order, the erratic share and the flat part of a mesh's error,
MESH_STDS = (0.35, 1.2, 1.4)  # and their spreads.
MESH_SHARE = -1.0  # Of the part that varies, as a share of the kernels' amplitudes.
TRANSFORMS = (1.0, 0.02, 0.1)  # The odds of the identity, a signed logarithm and the logarithm.
