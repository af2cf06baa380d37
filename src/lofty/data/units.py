"""What the sizes of numbers reveal: levels in different units, and inputs on a log scale."""

from collections.abc import Iterator

import numpy as np

from lofty.data.arrays import Array
from lofty.data.roles import is_reynolds_number
from lofty.data.runs import Dataset

_SUSPECT_RATIO = 25.0
_FACTORS = {
    180 / np.pi: "degrees and radians",
    1e2: "per cent and fractions",
    1e3: "millimetres and metres",
    1e4: "drag counts and coefficients",
    1e6: "plain numbers and millions",
}


def unit_doubts(data: Dataset) -> Iterator[str]:
    """A sentence for each column whose size in a cheap level is far from that in the expensive one."""
    names = (*data.space.names, *data.outputs)
    *cheap, expensive = (np.fmax.reduce(np.abs(np.c_[runs.x, runs.y]), initial=0.0) for runs in data.levels)
    for source, sizes in zip(data.level_names, cheap, strict=False):
        for name, size, true_size in zip(names, sizes, expensive, strict=True):
            small, large = sorted((size, true_size))
            # One or two runs may lie near zero by chance.
            telling = true_size > size or len(data.levels[-1]) > 2
            if telling and small > 0 and large > _SUSPECT_RATIO * small:
                factor = min(_FACTORS, key=lambda factor: abs(np.log(large) - np.log(small * factor)))
                yield (
                    f"{name} reaches {size:.3g} in {source} but {true_size:.3g} in {data.level_names[-1]}. "
                    f"Are they in different units, such as {_FACTORS[factor]}?"
                )


def spans_decades(name: str, column: Array) -> bool:
    """Whether an input is positive, and far likelier to be spread evenly in its logarithm than in itself."""
    if not 0 < 10 * np.nanmin(column) <= np.nanmax(column):
        return False
    values = np.unique(column[np.isfinite(column)])
    logs = np.log(values)
    evidence = np.sum(np.log(np.ptp(values) / np.ptp(logs)) - logs)
    even = np.abs((logs - logs[0]) / np.ptp(logs) - np.linspace(0, 1, len(logs))).max() < 0.3
    return bool(even and evidence > (0 if is_reynolds_number(name) else 5))
