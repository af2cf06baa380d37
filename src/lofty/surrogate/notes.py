"""What a fit found in the runs, in sentences for the user."""

from collections.abc import Iterator

import numpy as np

from lofty.arrays import Mask
from lofty.data.runs import Dataset
from lofty.discrepancy.encoding import Encoded
from lofty.discrepancy.transfer import Transfer
from lofty.gp.predictor import Predictor
from lofty.names import listed
from lofty.surrogate.preparation import prepared
from lofty.surrogate.reach import Reach

MOST_NAMED = 5


def wild_rows(data: Dataset, model: Predictor) -> Mask:
    """(expensive rows, outputs): the values that the model takes for mistakes."""
    if not isinstance(model, Encoded):
        return np.zeros(data.levels[-1].y.shape, dtype=bool)
    top, places = prepared(data.levels[-1], data.space, model.encoding)
    wild = np.zeros(top.y.shape, dtype=bool)
    for column, response in enumerate(model.posterior.responses):
        if isinstance(response.process, Transfer):
            wild[np.isfinite(top.y[:, column]), column] = response.process.wild
    return wild[places]


def find_notes(data: Dataset, model: Predictor, wild: Mask, reach: Reach) -> Iterator[str]:
    space, top = data.space, data.levels[-1]
    for row, column in np.argwhere(wild)[:MOST_NAMED]:
        point = space.spelled(dict(zip(space.names, top.x[row].tolist(), strict=True)))
        place = ", ".join(
            f"{name} = {v if isinstance(v, str) else format(v, 'g')}" for name, v in point.items()
        )
        expected = model.mean(space.to_unit(top.x[[row]]))[0, column]
        yield (
            f"{data.outputs[column]} = {top.y[row, column]:g} in the expensive run at {place} looks wild, "
            f"and is discounted: the other runs give {expected:.3g} there. Check that run."
        )
    if wild.sum() > MOST_NAMED:
        yield f"{wild.sum() - MOST_NAMED} more expensive results look wild, and are discounted."
    for at in np.flatnonzero(reach.unvaried):
        cheap = any(np.ptp(np.nan_to_num(runs.x[:, at])) for runs in data.levels[:-1] if len(runs))
        effect = "comes from the cheap level alone" if cheap else "is not known"
        yield f"No expensive run varied {space.names[at]}, so its effect {effect}."
    if isinstance(model, Encoded):
        yield from _on_derivatives(data, model)


def _on_derivatives(data: Dataset, model: Encoded) -> Iterator[str]:
    for output, response in zip(data.outputs, model.posterior.responses, strict=True):
        for level, factors in zip(data.level_names, response.slope_factors, strict=True):
            if len(wrong := np.flatnonzero(np.isfinite(factors))):
                names = listed([data.space.names[at] for at in sorted(model.encoding.inputs[wrong])])
                yield (
                    f"{level}: the derivatives of {output} by {names} contradict its values, and are left "
                    f"out. They would agree if multiplied by {np.median(factors[wrong]):.2g}: check their "
                    "sign and units."
                )
