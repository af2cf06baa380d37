"""Two pairs of one-input functions, each as (cheap, expensive)."""

from collections.abc import Callable

import numpy as np

from lofty.arrays import Array

Curve = Callable[[Array], Array]


def forrester(x: Array) -> Array:
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


PAIRS: dict[str, tuple[Curve, Curve]] = {
    # Eq. 21. Its cheap function is what others use as the expensive one, and the two hardly differ.
    "forrester": (forrester, lambda x: forrester(x) + 0.5 * (x - 0.5)),
    "forrester-usual": (lambda x: 0.5 * forrester(x) + 10 * (x - 0.5) - 5, forrester),
}
