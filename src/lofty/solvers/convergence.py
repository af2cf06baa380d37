"""Whether an iterative solver's history has settled, and on what.

A slow drift or a long swing looks still in any fixed number of rows, so the last quarter of the history is
judged. A decay or swing that is no slower than the history is long moves there by over a quarter of its
distance from the limit.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.errors import RunFailed
from lofty.rows.results import LARGEST

SHORTEST = 4
NEAR_ZERO = 0.01
"""An output that has settled near zero is held to the tolerance of a coefficient of this size."""
BLOCKS = 16
"""How many means over the second half of a history its limit is extrapolated from."""
JUMP = 5
"""No averaged row may lie further than this many tolerances from the last quarter's mean."""


class Unsettled(RunFailed):
    """The history diverged, or was still moving."""


def settled(history: Mapping[str, Any], window: int = 50, tolerance: float = 1e-3) -> dict[str, float]:
    """Each column's mean over its last `window` rows and, as `<name>_std`, that mean's standard error.

    Raises `Unsettled` if a column still moves by more than `tolerance` times its size.
    """
    ends = {name: _end(name, np.asarray(rows, float), window, tolerance) for name, rows in history.items()}
    errors = {f"{name}_std": _standard_error(rows) for name, rows in ends.items()}
    return errors | {name: float(rows.mean()) for name, rows in ends.items()}


def _end(name: str, values: Array, window: int, tolerance: float) -> Array:
    """The rows to average."""
    if len(values) < SHORTEST:
        raise Unsettled(f"not converged: the history ends after {len(values)} rows")
    half = values[len(values) // 2 :]
    last = half[-window:]
    judged = half[-max(window, len(values) // 4) :]
    if (diverged := ~(abs(judged) < LARGEST)).any():
        raise Unsettled(f"diverged: {name} reached {judged[diverged][-1]:g}")
    mean = float(last.mean())
    allowed = tolerance * max(abs(mean), _floor(values, judged))
    if _is_still(judged, allowed) and abs(last - judged.mean()).max() <= JUMP * allowed:
        return last
    # A solver that stops on its residuals was still moving a quarter ago, but may have arrived since.
    if len(half) >= 2 * BLOCKS and _has_arrived(half, end := last[-(len(values) // 8) :], allowed):
        return end
    movement = float(np.ptp(judged))
    share = f" ({100 * movement / abs(mean):.3g} %)" if mean else ""
    raise Unsettled(
        f"not converged: {name} moved by {movement:.3g}{share} over the last {len(judged)} rows, "
        f"and the tolerance is {100 * tolerance:g} %"
    )


def _is_still(rows: Array, allowed: float) -> bool:
    """Whether both the trend, a parabola, and the scatter about it are within what is allowed."""
    count = len(rows)
    if (spread := np.ptp(rows)) <= allowed or count < 10:  # Too few rows cannot tell noise from trend.
        return bool(spread <= allowed)
    time = np.linspace(-1, 1, count)
    trend = np.polyval(np.polyfit(time, rows, 2), time)
    scatter = np.std(rows - trend)
    # Each is given room for its own sampling error: noise alone tilts a line by scatter × √(12 / n).
    return bool(
        np.ptp(trend) <= max(allowed, 2.7 * scatter * np.sqrt(12 / count))
        and scatter <= allowed * (1 + 2 / np.sqrt(count))
    )


def _has_arrived(half: Array, end: Array, allowed: float) -> bool:
    """Whether the history is dying away towards a limit, and its end is at that limit.

    The means m of successive blocks are fitted by m[k] = a m[k-1] + b m[k-2] + c, which is exact for two
    decays or one damped swing. Its limit is c / (1 - a - b).
    """
    blocks = half[len(half) % BLOCKS :].reshape(BLOCKS, -1) - end.mean()
    if not (np.isfinite(blocks).all() and allowed and _is_still(end, allowed)):
        return False
    means = blocks.mean(axis=1) / allowed
    terms = np.column_stack([means[1:-1], means[:-2], np.ones(BLOCKS - 2)])
    a, b, c = np.linalg.lstsq(terms, means[2:])[0]
    dying = abs(np.roots([1, -a, -b])).max() < 0.9
    return bool(dying and abs(c) <= 1 - a - b and _is_still(blocks[-2:].ravel(), 2 * allowed))


def _floor(values: Array, judged: Array) -> float:
    """The least size against which movement is judged. An output that is merely in small units gets none."""
    if judged.min() <= 0 <= judged.max():
        # Forces in newtons need more room than coefficients. One wild first row must not give it.
        return NEAR_ZERO * max(float(np.nanquantile(abs(values), 0.95)), 1.0)
    peak = float(np.nanmax(abs(values)))
    fell = abs(judged).max() < NEAR_ZERO * peak
    earlier, later = np.array_split(judged, 2)
    only_noise = abs(earlier.mean() - later.mean()) < np.ptp(judged) / 4
    if abs(judged.mean()) >= NEAR_ZERO / 10 or not (fell or only_noise):
        return 0.0
    # What keeps growing is not settling at zero, so only its own history says what is negligible.
    return NEAR_ZERO * min(peak, 1.0) if _keeps_growing(values[len(values) // 2 :]) else NEAR_ZERO


def _keeps_growing(half: Array) -> bool:
    """Whether each eighth is further from zero than the one before, as noise hardly ever is."""
    if len(half) < 8:
        return False
    return bool((np.diff([abs(eighth.mean()) for eighth in np.array_split(half, 8)]) > 0).all())


def _standard_error(rows: Array) -> float:
    """Of the mean. With a correlation r between neighbours, n rows count as n (1 - r) / (1 + r)."""
    if not np.ptp(rows):
        return 0.0
    offsets = (rows - rows.mean()) / np.ptp(rows)
    r = max(offsets[1:] @ offsets[:-1] / (offsets @ offsets), 0)
    return float(rows.std(ddof=1) / np.sqrt(max(len(rows) * (1 - r) / (1 + r), 1)))
