"""The best design according to a model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lofty.analysis.optimization_problem import Model, Problem, Settings, extremes
from lofty.analysis.optimization_search import Search
from lofty.data.arrays import Array
from lofty.data.expression import Expression, parse, parse_constraints
from lofty.data.points import shown_points
from lofty.errors import DataError, ExtrapolationWarning, Infeasible
from lofty.models.threads import one_thread


class Estimate(NamedTuple):
    """A prediction, with its 95 % interval."""

    value: float
    lower: float
    upper: float

    def __str__(self) -> str:
        return f"{self.value:.5g}  ({self.lower:.5g} to {self.upper:.5g})"


@dataclass(frozen=True)
class Optimum:
    """The best design. With flight conditions, what differs between them is named as in `cruise.CL`."""

    inputs: dict[str, Any]
    """Numbers, but a choice is text."""
    outputs: dict[str, Estimate]
    objective: Estimate
    goal: str
    points: Any
    """(conditions, inputs): ready for `predict`, or for a solver. A DataFrame if an input is a choice."""
    conditions: tuple[str, ...]
    at_bounds: tuple[str, ...]
    """The free inputs that ended at a bound: a wider range might hold a better design."""

    def __str__(self) -> str:
        rows = {
            name: _shown(value, 6) + "  (at a bound)" * (name in self.at_bounds)
            for name, value in self.inputs.items()
        }
        rows |= {name: str(estimate) for name, estimate in self.outputs.items()}
        width = max(map(len, rows))
        lines = (f"  {name:<{width}}  {text}" for name, text in rows.items())
        return "\n".join([f"{self.goal}: {self.objective}", *lines, "Ranges are 95 % intervals."])


def optimize(
    model: Model,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    subject_to: str | Sequence[str] = (),
    fix: Settings | None = None,
    conditions: Mapping[str, Settings] | None = None,
    confidence: float | None = None,
    seed: int = 0,
) -> Optimum:
    """Find the best design within the model's bounds and constraints, or raise `Infeasible`.

    The objective and constraints are arithmetic on inputs and outputs, such as `CL**1.5 / CD` and
    `CL >= 0.6`. `fix` holds inputs. `conditions` share every input that they do not name, and None
    leaves one free in that condition: `{"cruise": {"Re": 1e6, "alpha": None}}` gives `cruise.CL`.
    With a `confidence` such as 0.95, each inequality holds with at least that probability.
    Inputs with steps, listed values or choices come out at values that can be set.
    """
    text = maximize if minimize is None else minimize
    if text is None or None not in (minimize, maximize):
        raise DataError(
            "Give one objective, to minimize or to maximize, as in --minimize CD (in Python, minimize='CD')."
        )
    if confidence is not None and not 0.5 < confidence < 1:
        raise DataError(f"The confidence lies between 0.5 and 1, as in 0.95, not {confidence:g}.")
    problem = Problem(model, fix or {}, conditions or {})
    objective = parse(text, problem.names)
    if not objective.columns:
        raise DataError(f"The objective {text!r} is a constant. Use the model's inputs or outputs in it.")
    texts = [subject_to] if isinstance(subject_to, str) else subject_to
    rules = [
        (rule.margin, rule.equality) for text in texts for rule in parse_constraints(text, problem.names)
    ]
    for expression in (objective, *(margin for margin, _ in rules)):
        problem.check_numeric(expression)
    for rule in problem.space.rules:
        rules += [(margin, rule.equality) for margin in dict.fromkeys(problem.at_each_condition(rule.margin))]
    margins, equalities = [margin for margin, _ in rules], [equality for _, equality in rules]

    cost = objective if maximize is None else Expression(text, (*objective.steps, "USub"))
    search = Search(problem, cost, margins, equalities, confidence)
    with warnings.catch_warnings(), one_thread(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ExtrapolationWarning)
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        design, met = search.run(seed)
        misses = abs(search.figures(design[None])[0, 1:])
        ends = problem.ends(design[None], 0.95)
    goal = f"{'Least' if maximize is None else 'Greatest'} {text}"
    optimum = _described(problem, design, ends, objective, goal, tuple(conditions or ()))
    if not all(met):
        unmet = {
            f"{margin.text!r} by {miss:.3g}"
            for margin, miss, ok in zip(margins, misses, met, strict=True)
            if not ok
        }
        nearest = ", ".join(f"{name}={_shown(value, 5)}" for name, value in optimum.inputs.items())
        sureness = f", at {100 * confidence:g}% confidence" if confidence else ""
        raise Infeasible(
            f"No feasible design was found within the model's bounds{sureness}. "
            f"The nearest ({nearest}) misses {' and '.join(sorted(unmet))}. Relax a constraint, or add runs."
        )
    if not np.isfinite(optimum.objective.value):
        raise Infeasible(
            f"{text!r} has no value at any feasible design: look for a root or a log of a negative number."
        )
    return optimum


def _shown(value: float | str, digits: int) -> str:
    return value if isinstance(value, str) else f"{value:.{digits}g}"


def _described(
    problem: Problem,
    design: Array,
    ends: tuple[Array, Array],
    objective: Expression,
    goal: str,
    conditions: tuple[str, ...],
) -> Optimum:
    values = problem.values(design[None])
    estimates = map(Estimate._make, np.vstack([values, *ends]).T.tolist())
    cells = dict(zip(problem.names, estimates, strict=True))
    prefixes, inputs, at_bounds = problem.prefixes, {}, []
    for (row, column), variable in np.ndenumerate(problem.variable):
        own = problem.space.names[column]
        name = own if own in cells else prefixes[row] + own
        inputs[name] = problem.space.spelled({own: cells[name].value})[own]
        if (
            variable >= 0
            and min(design[variable], 1 - design[variable]) < 1e-6
            and not problem.space.choices[column]
        ):
            at_bounds.append(name)
    outputs = {
        prefix + name: cells[prefix + name] for prefix in prefixes for name in problem.model.data.outputs
    }
    estimate = Estimate(*np.r_[objective(values), *extremes(objective, values, *ends)].tolist())
    points = shown_points(problem.points(design[None])[0], problem.space)
    return Optimum(inputs, outputs, estimate, goal, points, conditions, tuple(dict.fromkeys(at_bounds)))
