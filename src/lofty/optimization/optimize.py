"""The best design according to a model."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lofty.arrays import Array, distinct
from lofty.errors import DataError, ExtrapolationWarning, Infeasible
from lofty.gp.threads import one_thread
from lofty.optimization.descent import STARTS, Descent, settable_designs
from lofty.optimization.failures import clearance
from lofty.optimization.goal import Goal, Settings, Texts
from lofty.optimization.optimum import Estimate, Front, Optimum, described
from lofty.optimization.pareto import trace_front
from lofty.optimization.placed import cost_interval
from lofty.optimization.predicted import Model, Predicted
from lofty.optimization.problem import Problem, shown, spread
from lofty.optimization.robust import Robust

FRONT_SIZES = {2: 40, 3: 80}
SAMPLES = 1024
"""Of uncertain inputs, at each design."""
SAMPLES_FOR_A_FRONT = 128
SAMPLES_TO_START = 32
_ROBUST_POOL = 512
_REFINED = 2
AT_THE_EDGE = 1e-3
FAR = "is far from every expensive run, so the model is unchecked there. Run it before you rely on it."
HELD_BACK = "at the edge of a region where runs fail, and was kept out of it."


def optimize(
    model: Model,
    *,
    minimize: Texts = None,
    maximize: Texts = None,
    subject_to: Texts = (),
    fix: Settings | None = None,
    conditions: Mapping[str, Settings] | None = None,
    uncertain: Mapping[str, Any] | None = None,
    tolerances: Mapping[str, float] | None = None,
    confidence: float | None = None,
    seed: int = 0,
) -> Any:
    """Find the best design within the model's bounds and constraints, and away from where runs failed.

    Args:
        model: A fitted model.
        minimize: Arithmetic on inputs and outputs, such as `"CD"`, or a list of such.
        maximize: Likewise, such as `"CL**1.5 / CD"`. Two or three objectives in all give a Pareto front.
        subject_to: Constraints, such as `"CL >= 0.6"`.
        fix: Inputs to hold, as in `{"Re": 5e5}`.
        conditions: Flight conditions, which share every input that they do not name. None leaves one
            free in that condition: `{"cruise": {"Re": 1e6, "alpha": None}}` gives `cruise.CL`.
        uncertain: SciPy's distributions for inputs that are not yours to set. The goal's `mean`, `std`,
            `quantile` and `probability` run over them, as in `"quantile(CL, 0.05) >= 0.6"`.
        tolerances: The standard deviations of normal errors in inputs, over which they run too.
        confidence: If given, such as 0.95, each inequality holds with at least this probability.
        seed: Of the starting points.

    Returns:
        An `Optimum` or, for several objectives, a `Front` of them. Every input is at a value that can be set.

    Raises:
        Infeasible: If no design meets the constraints. The message gives the nearest.
    """
    goal = Goal.of(minimize, maximize, subject_to, fix, conditions, uncertain, tolerances)
    if goal.is_robust and not hasattr(model, "predictor"):
        raise DataError("Uncertain inputs and tolerances need a fitted model, and not a single draw of one.")
    if confidence is not None and not 0.5 < confidence < 1:
        raise DataError(f"The confidence lies between 0.5 and 1, as in 0.95, not {confidence:g}.")
    return solve(Problem(model.data.space, model.data.outputs, goal), model, confidence, seed)


def solve(problem: Problem, model: Model, confidence: float | None, seed: int) -> Optimum | Front:
    several = len(problem.costs) > 1

    def predicted(own: Problem, samples: int = SAMPLES_FOR_A_FRONT if several else SAMPLES) -> Predicted:
        return Robust(own, model, samples, seed) if own.statistics else Predicted(own, model)

    descent = Descent.of(predicted(problem.lean))
    descent = replace(descent, confidence=confidence, clearance=clearance(model.data, seed))
    pool, complete = settable_designs(problem, seed)
    with quietly():
        scout = descent
        if problem.statistics:
            descent = replace(descent, precision=1e-7)
            scout = replace(descent, predicted=predicted(problem.lean, SAMPLES_TO_START), precision=1e-4)
            pool = pool if complete else pool[:_ROBUST_POOL]
        designs = pool[:0]
        if several:
            designs = trace_front(descent, pool, FRONT_SIZES[len(problem.costs)], 0 if complete else STARTS)
        if not len(designs):
            designs = _best(descent, scout, pool, complete)
        optima = described(predicted(problem), designs)
        optima = [_with_placed(descent, *pair, several) for pair in zip(optima, designs, strict=True)]
    problem.uncertainty.warn_outside(problem.points(designs).reshape(-1, len(problem.space)))
    for text, estimate in optima[0].objectives.items():
        if not np.isfinite(estimate.value):
            raise Infeasible(
                f"{text!r} has no value at any feasible design: look for a root or a log of a negative "
                "number."
            )
    unit = problem.space.to_unit(problem.points(designs))
    nowhere = np.zeros(len(designs), dtype=bool)
    far = [model.reach.far(points).any() for points in unit] if hasattr(model, "reach") else nowhere
    edge = (
        [descent.clearance(points).min() < AT_THE_EDGE for points in unit] if descent.clearance else nowhere
    )
    optima = [
        replace(
            optimum, notes=(f"This design {FAR}",) * bool(is_far) + (f"It lies {HELD_BACK}",) * bool(is_held)
        )
        for optimum, is_far, is_held in zip(optima, far, edge, strict=True)
    ]
    if not several:
        return optima[0]
    notes = [f"Each of {sum(far)} of them {FAR}"] * any(far) + [f"The front ends {HELD_BACK}"] * any(edge)
    return Front(tuple(optima), problem.goal, tuple(notes))


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A search tries many designs that nobody will see, and what is wrong with those is no news."""
    with warnings.catch_warnings(), one_thread(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ExtrapolationWarning)
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        yield


def _with_placed(descent: Descent, optimum: Optimum, design: Array, several: bool) -> Optimum:
    """An objective of inputs alone, such as trim, is as uncertain as the constraints that place it."""
    problem = descent.problem
    if not any(problem.reads_outputs(rule.margin) for rule in problem.constraints):
        return optimum
    objectives = dict(optimum.objectives)
    for objective, sign in zip(problem.objectives, problem.signs, strict=True):
        if not problem.reads_outputs(objective):
            ends = np.full(2, np.nan) if several else np.sort(sign * cost_interval(descent, design))
            objectives[objective.text] = Estimate(objectives[objective.text].value, *ends.tolist())
    return replace(optimum, objectives=objectives)


def _best(descent: Descent, scout: Descent, pool: Array, complete: bool) -> Array:
    """The best design, as (1, variables). The `scout` finds the basins, and may be rougher."""
    problem = descent.problem
    figures = scout.figures(pool)
    scales = spread(figures)
    designs = pool[scout.ranked(figures / scales)] if complete else scout.optima(pool, figures)
    if not complete:
        designs = scout.best_first(np.vstack([designs, scout.optima_around(designs[0], pool)]), scales)
    if scout is not descent:
        apart = distinct(designs.round(1))[:_REFINED]
        refined = designs[:STARTS] if complete else [descent.optimum(one, scales) for one in designs[apart]]
        designs = descent.best_first(np.array(refined), scales)
    best = designs[:1]
    figures = descent.figures(best)
    if (met := descent.met(figures / scales)[0]).all():
        return best
    misses = [f"{m.text!r} by {abs(by):.3g}" for m, by in zip(descent.margins, figures[0, 1:], strict=False)]
    unmet = {
        miss for miss, ok in zip([*misses, "the region where runs succeed"], met, strict=False) if not ok
    }
    sureness = f", at {100 * descent.confidence:g}% confidence" if descent.confidence else ""
    where = " and away from where runs fail" if descent.clearance else ""
    raise Infeasible(
        f"No feasible design was found within the model's bounds{where}{sureness}. The nearest "
        f"({shown(problem.active_inputs(problem.points(best)[0]))}) misses {' and '.join(sorted(unmet))}. "
        "Relax a constraint, or add runs."
    )
