"""An answer with its interval: the question's value on the prediction, and its spread over the draws."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lofty.answers.points import asked_points, is_one_point
from lofty.answers.question import Question
from lofty.answers.statistics import corrected
from lofty.answers.truths import Answerable, Truths
from lofty.answers.uncertainty import Uncertainty
from lofty.arrays import Array
from lofty.errors import DataError
from lofty.gp.threads import one_thread
from lofty.progress import counted, shown_when_slow

DRAWS = 1000
_FINER = 16
"""The prediction is cheap, so it has this many times the draws' samples, or else their nodes."""
_WORTH_A_NOTE = 0.0005
"""The least share of the cases."""


class _Effort(NamedTuple):
    draws: int
    nodes: int
    """Along the input that is solved for."""
    samples: int
    """Of the uncertain inputs, on each draw."""


_PLAIN = _Effort(DRAWS, 129, 512)
_NESTED = _Effort(DRAWS // 2, 49, 64)
"""For a statistic of a root or a peak, which is sought anew at each sample."""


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
    model: Answerable,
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
    rows = range(len(x))
    with one_thread(), np.errstate(all="ignore"), shown_when_slow():
        answers = [
            _answer_at(lean, question, x[row], uncertainty, level, seed)
            for row in (counted("Answering", rows) if len(rows) > 1 else rows)
        ]
    model.checked(_solved(lean, question, x))  # It warns of extrapolation.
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


def _answer_at(
    model: Answerable, question: Question, x: Array, uncertainty: Uncertainty, level: float, seed: int
) -> Answer:
    effort = _NESTED if question.line and uncertainty else _PLAIN
    samples = uncertainty.samples(effort.samples, question.statistics)
    near = question.points(samples.around(x, question.space), effort.nodes)
    # Enough to leave 25 draws in each tail, up to a level of 0.995.
    count = round(effort.draws * np.clip(0.05 / (1 - level), 1, 10))
    draws = Truths.drawn(model, near, count, seed, question.slope_inputs)
    drawn = question.outcomes(draws, x, samples, effort.nodes)
    predicted = Truths.predicted(model)
    if uncertainty:
        errors, central = _sampling_errors(question, predicted, x, uncertainty, effort)
        table = corrected(question.statistics, drawn.table, errors)
    else:
        central = question.outcomes(predicted, x, samples, effort.nodes * _FINER).table
        table = drawn.table
    chance = round(drawn.chance, 12)  # The weights sum to 1 only to rounding.
    notes = _notes(question, predicted, x, chance, effort.nodes)
    values = _finite(question.expression(table))
    if not len(values):
        notes += ("The expression has no value there.",) * (chance > 0)
        return Answer(np.nan, np.nan, np.nan, chance, level, notes)
    if (undefined := max(drawn.undefined, 1 - len(values) / len(table))) > _WORTH_A_NOTE:
        notes += (
            f"The expression has no value in {100 * undefined:.3g} % of the cases, which are left out.",
        )
    own = _finite(question.expression(central))
    value = own[0] if len(own) else np.median(values)
    ends = np.r_[np.quantile(values, [0.5 - level / 2, 0.5 + level / 2]), own]
    return Answer(float(value), float(ends.min()), float(ends.max()), chance, level, notes)


def _sampling_errors(
    question: Question, predicted: Truths, x: Array, uncertainty: Uncertainty, effort: _Effort
) -> tuple[Array, Array]:
    """The error of the draws' few samples, from the prediction as a control variate; and its own rows.

    Those are the mean of two finer sets of samples, and then that mean moved each way by their difference.
    """

    def row(count: int, seed: int) -> Array:
        samples = uncertainty.samples(count, question.statistics, seed)
        table = question.outcomes(predicted, x, samples, effort.nodes).table
        return table if len(table) else np.full((1, table.shape[1]), np.nan)

    first = row(effort.samples * _FINER // 2, 1)
    second = row(effort.samples * _FINER // 2, 2)
    fine = (first + second) / 2
    moved = [corrected(question.statistics, fine, error) for error in (first - second, second - first)]
    return row(effort.samples, 0) - fine, np.vstack([fine, *moved])


def _finite(values: Array) -> Array:
    return values[np.isfinite(values)]


def _solved(model: Answerable, question: Question, x: Array) -> Array:
    """The points at the prediction's root or peak. Where it has none, they are halfway along the line."""
    space = question.space
    if not question.line:
        return space.imputed(x)
    with one_thread(), np.errstate(all="ignore"):
        found = question.rows(Truths.predicted(model), x, _NESTED.nodes)[:, 0, : len(space)]
    halfway = space.imputed(question.points(x, 3)[1])
    return np.where(np.isnan(x) & np.isfinite(found), found, halfway)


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
    elif chance < 1 - _WORTH_A_NOTE:
        notes.append(f"It may not exist: the chance that {sought} {within} is {100 * chance:.3g} %.")
    # A root on a node is in two brackets in a row.
    brackets = line.brackets(question.table(predicted, question.points(x, nodes)))[:, 0]
    if (count := (np.diff(brackets, prepend=False) & brackets).sum()) > 1:
        notes.append(f"In the prediction, {sought} at {count} places {within}. This is the first.")
    return tuple(notes)
