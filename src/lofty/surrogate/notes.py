"""What a fit found in the runs, in sentences for the user."""

from collections.abc import Iterator

import numpy as np

from lofty.arrays import Mask
from lofty.data.runs import Dataset
from lofty.discrepancy.outputs import informative
from lofty.gp.predictor import Predictor
from lofty.names import listed
from lofty.surrogate.preparation import in_unit_box
from lofty.surrogate.reach import Reach

MOST_NAMED = 5
LEAST_MESHES = 3
"""To show an order of convergence."""


def find_notes(data: Dataset, model: Predictor, reach: Reach) -> Iterator[str]:
    for level in reversed(range(len(data.levels))):
        yield from _on_outliers(data, model, level)
    for at in np.flatnonzero(reach.unvaried):
        cheap = any(np.ptp(np.nan_to_num(runs.x[:, at])) for runs in data.levels[:-1] if len(runs))
        effect = "comes from the cheap level alone" if cheap else "is not known"
        yield f"No expensive run varied {data.space.names[at]}, so its effect {effect}."
    yield from _on_choices(data)
    yield from _on_campaigns(data)
    for at in np.flatnonzero(without_scale(data)):
        yield (
            f"Every result of {data.outputs[at]} is {np.nanmax(data.direct.y[:, at]):g}, so its error is "
            "not known: it may be constant, or the runs may all fall short of an onset."
        )
    for level in range(len(data.levels)):
        yield from _on_derivatives(data, model, level)
    yield from _on_meshes(data, model)


def without_scale(data: Dataset) -> Mask:
    """The outputs whose several results are all equal, with no cheap level to say whether that will hold."""
    top, others = data.direct, list(data.levels[:-1])
    others += [campaign.levels[-1] for campaign in data.earlier]
    return np.array(
        [
            len(y := top.output(at).y) > 1
            and not np.ptp(y)
            and not informative([runs.output(at) for runs in others])
            for at in range(len(data.outputs))
        ],
        dtype=bool,
    )


def count_meshes(data: Dataset, output: int) -> int:
    sizes = data.direct.output(output).cell_size
    return 0 if sizes is None else len(np.unique(sizes))


def _on_choices(data: Dataset) -> Iterator[str]:
    space = data.space
    x = space.blanked(np.vstack([runs.x for levels in data.campaigns for runs in levels]))
    for name, choices, column in zip(space.names, space.choices, x.T, strict=True):
        if missing := [choice for at, choice in enumerate(choices) if at not in column]:
            yield f"No run has {name} = {' or '.join(missing)}, so predictions there are guesses."


def _on_campaigns(data: Dataset) -> Iterator[str]:
    for campaign in data.earlier:
        tops = {name: campaign.levels[-1].output(at) for at, name in enumerate(data.outputs)}
        if unused := [name for name, runs in tops.items() if len(runs) and not informative([runs])]:
            yield (
                f"The earlier campaign {campaign.name} is not used for {listed(unused)}: it needs two "
                "expensive results that differ."
            )


def _on_outliers(data: Dataset, model: Predictor, level: int) -> Iterator[str]:
    space, runs = data.space, data.levels[level]
    found = np.argwhere(model.outliers(level, in_unit_box(runs, space)))
    expensive = level == len(data.levels) - 1
    kind = "expensive" if expensive else data.level_names[level]
    for row, column in found[:MOST_NAMED]:
        given = {
            name: value
            for name, value in zip(space.names, runs.x[row].tolist(), strict=True)
            if value == value
        }
        place = ", ".join(
            f"{name} = {v if isinstance(v, str) else format(v, 'g')}"
            for name, v in space.spelled(given).items()
        )
        opening = f"{data.outputs[column]} = {runs.y[row, column]:g} in the {kind} run at {place} looks wild"
        if expensive:
            expected = model.mean(np.nan_to_num(space.to_unit(runs.x[[row]]), nan=0.5))[0, column]
            yield f"{opening}, and is discounted: the other runs give {expected:.3g} there. Check that run."
        else:
            yield f"{opening}: it is a mistake or a narrow peak. An expensive run there would tell which."
    if len(found) > MOST_NAMED:
        yield f"{len(found) - MOST_NAMED} more {kind} results look wild."


def _on_meshes(data: Dataset, model: Predictor) -> Iterator[str]:
    if (sizes := data.direct.cell_size) is None:
        return
    if (count := len(np.unique(sizes))) < LEAST_MESHES:
        yield (
            f"The runs are on {('one mesh', 'two meshes')[count - 1]}, and it takes three to show the order "
            "of convergence. The intervals allow for any usual order."
        )
    for at, name in enumerate(data.outputs):
        findings = model.diagnostics(at)
        if count_meshes(data, at) >= LEAST_MESHES and (findings.order < 0.7 or findings.erratic > 0.4):
            yield f"{name} does not converge steadily on these meshes, and its intervals allow for that."


def _on_derivatives(data: Dataset, model: Predictor, level: int) -> Iterator[str]:
    for output, factors in zip(data.outputs, model.derivative_factors(level, len(data.space)), strict=True):
        if len(wrong := np.flatnonzero(np.isfinite(factors))):
            yield (
                f"{data.level_names[level]}: the derivatives of {output} by "
                f"{listed([data.space.names[at] for at in wrong])} contradict its values, and are not "
                f"taken as given. They would agree best if multiplied by {np.median(factors[wrong]):.2g}: "
                "check their sign and units."
            )
