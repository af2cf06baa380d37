"""The output transform: one family, from the identity through a signed logarithm to the logarithm."""

from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array


@dataclass(frozen=True)
class Transform:
    """z = v / 2 + asinh(sinh(v / 2) / linearity), where v = y / reach.

    That is the identity if `linearity` is 1. Otherwise it is straight within 2 * reach * linearity of zero,
    a logarithm from there to `reach`, and straight again beyond, so that no prediction grows without bound.
    """

    linearity: float = 1.0
    reach: float = 1.0

    def __bool__(self) -> bool:
        return self.linearity < 1

    def __call__(self, y: Array) -> tuple[Array, Array]:
        """z, and its slope."""
        if not self:
            return y, np.ones(y.shape)
        sign = np.where(y < 0, -1.0, 1.0)
        size = sign * y / self.reach
        # The same formula in terms of exp(-|v|), which cannot overflow.
        gap = -np.expm1(-size)
        root = np.sqrt(gap**2 + 4 * self.linearity**2 * (1 - gap))
        z = size + np.log((gap + root) / (2 * self.linearity))
        return sign * z, (1 + (2 - gap) / root) / (2 * self.reach)

    def restore(self, z: Array) -> Array:
        if not self:
            return z
        shift = np.log(self.linearity)
        return self.reach * (_softplus(shift + z) - _softplus(shift - z))


def _softplus(z: Array) -> Array:
    positive: Array = np.maximum(z, 0.0)
    return positive + np.log1p(np.exp(z - 2 * positive))
