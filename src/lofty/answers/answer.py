"""An answer with its interval: the question's value on the prediction, and its spread over the draws."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lofty.answers.points import asked_points, is_one_point
from lofty.answers.question import Question
from lofty.answers.truths import Model, Truths
from lofty.answers.uncertainty import Uncertainty
from lofty.arrays import Array
from lofty.errors import DataError
from lofty.gp.threads import one_thread

DRAWS = 1000
_FINER = 16
"""The prediction is cheap, so it has this many times the draws' samples, or else their nodes."""


@dataclass(frozen=True)
class Answer:
    """The interval is for the true value, where that exists. All three numbers are NaN if it never does."""

    value: float
    lower: float
    upper: float
    chance: float = 1.0
    """The share of the draws in which the root or the peak exists within the bounds."""
    level: float = 0.95
    notes: tuple[str, ...] = ()

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return " ".join([self.figures + "." * bool(self.notes), *self.notes])

    @property
    def figures(self) -> str:
        """With as many digits as the interval can tell apart."""
        if math.isnan(self.value):
            return "No answer"
        size = max(abs(self.lower), abs(self.upper))
        width = self.upper - self.lower
        digits = min(max(3 + int(math.log10(size / width)), 4), 10) if 0 < width < math.inf else 6
        value, lower, upper = (f"{number:.{digits}g}" for number in (self.value, self.lower, self.upper))
        return f"{value} ({100 * self.level:g} %: {lower} to {upper})"


def answer(
    model: Model,
    expression: str,
    at: Any,
    where: str | None,
    peak: str | None,
    uncertain: Any,
    tolerances: Any,
    level: float,
    seed: int,
) -> Any:
    """See `Surrogate.answer`."""
    space = model.data.space
    if not model.data.outputs:
        raise DataError("An answer needs outputs that are single numbers, and this model has only fields.")
    uncertainty = Uncertainty.of(space, uncertain, tolerances)
    x, given, free = asked_points(at, uncertainty, solving=where is not None or peak is not None)
    question = Question.of(space, model.data.outputs, expression, where, peak, free)
    uncertainty.check_use(bool(question.statistics), expression)
    lean = model.only(question.outputs)
    with one_thread(), np.errstate(all="ignore"):
        found = [_answer_at(lean, question, point, uncertainty, level, seed) for point in x]
    answers = [one for one, _ in found]
    places = np.array([place for _, place in found])
    model.checked(places[np.isfinite(places).all(axis=1)])
    uncertainty.warn_outside(x)
    if is_one_point(at):
        return answers[0]
    import pandas as pd

    inputs = pd.DataFrame(space.columns(space.blanked(x))).iloc[:, given]
    keys = ("value", "lower", "upper", "chance")
    figures = pd.DataFrame({key: [getattr(one, key) for one in answers] for key in keys})
    figures["notes"] = [" ".join(one.notes) for one in answers]
    table = pd.concat([inputs, figures], axis=1)
    return table.set_axis(at.index) if isinstance(at, pd.DataFrame) else table


def _draw_count(level: float) -> int:
    """Enough to leave 25 draws in each tail, up to a level of 0.995."""
    return min(max(DRAWS, round(50 / (1 - level))), 10 * DRAWS)


def _answer_at(
    model: Model, question: Question, x: Array, uncertainty: Uncertainty, level: float, seed: int
) -> tuple[Answer, Array]:
    """The answer, and the nominal point with its free input solved for."""
    nested = question.line and uncertainty
    nodes = 49 if nested else 129
    count = 64 if nested else 512
    samples = uncertainty.samples(count)
    predicted = Truths.predicted(model)
    near = question.points(samples.around(x, question.space), nodes)
    draws = Truths.drawn(model, near, _draw_count(level) // (2 if nested else 1), seed, question.slope_inputs)
    values, chances = question.values(draws, x, samples, nodes)
    slack = 0.0
    if uncertainty:
        # The prediction is a control variate. Two sets of its samples show what error the sampling leaves.
        rough, first, second = (
            question.values(predicted, x, some, nodes)[0][0]
            for some in (samples, *(uncertainty.samples(count * _FINER // 2, own) for own in (1, 2)))
        )
        value = (first + second) / 2
        values = values + np.nan_to_num(value - rough)
        slack = np.nan_to_num(abs(first - second))
    else:
        value = question.values(predicted, x, samples, nodes * _FINER)[0][0]
    chance = round(float(chances.mean()), 12)  # The weights sum to 1 only to rounding.
    notes = _notes(question, predicted, x, chance, nodes)
    place = question.rows(predicted, x[None], nodes)[0, 0, : len(x)]
    if not len(values := values[np.isfinite(values)]):
        undefined = ("The expression has no value there.",) * (chance > 0)
        return Answer(np.nan, np.nan, np.nan, chance, level, notes + undefined), place
    value = value if np.isfinite(value) else np.median(values)
    lower, upper = np.quantile(values, [0.5 - level / 2, 0.5 + level / 2])
    figures = np.array([value, min(lower, value - slack), max(upper, value + slack)])
    if question.statistics and len(question.expression.steps) == 1:
        figures = figures.clip(*question.statistics[0].range)
    value, lower, upper = figures.tolist()
    return Answer(value, lower, upper, chance, level, notes), place


def _notes(question: Question, predicted: Truths, x: Array, chance: float, nodes: int) -> tuple[str, ...]:
    if not (line := question.line):
        return ()
    space = question.space
    sought = f"{line.target.text} has a peak" if line.is_peak else f"{line.target.text} holds"
    within = (
        f"for {space.names[line.column]} from {space.lower[line.column]:g} to {space.upper[line.column]:g}"
    )
    notes = []
    if chance == 0:
        notes.append(f"There is no draw in which {sought} {within}.")
    elif chance < 0.9995:
        notes.append(f"It may not exist: the chance that {sought} {within} is {100 * chance:.3g} %.")
    # A root on a node is in two brackets in a row.
    brackets = line.brackets(question.table(predicted, question.points(x, nodes)))[:, 0]
    if (count := (np.diff(brackets, prepend=False) & brackets).sum()) > 1:
        notes.append(f"In the prediction, {sought} at {count} places {within}. This is the first.")
    return tuple(notes)
