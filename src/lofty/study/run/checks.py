"""What is checked before a study makes runs, so that a mistake costs nothing."""

import math
from collections.abc import Collection, Mapping

from lofty.errors import DataError
from lofty.solvers.base import Solver
from lofty.solvers.job import AnySolver
from lofty.study.spec.spec import Spec
from lofty.study.store.state import State


def checked_solvers(
    given: Mapping[str, AnySolver] | AnySolver, spec: Spec, state: State
) -> dict[str, AnySolver]:
    """By level, cheapest first. One by itself is the most expensive level's."""
    named = (
        {spec.level(level): solver for level, solver in given.items()}
        if isinstance(given, Mapping)
        else {spec.top: given}
    )
    solvers = {level: named[level] for level in spec.levels if level in named}
    for level, solver in solvers.items():
        _check_solver(level, solver, spec)
    check_budget(spec, solvers, state)
    return solvers


def _check_solver(level: str, solver: AnySolver, spec: Spec) -> None:
    if isinstance(solver, type) or not (isinstance(solver, Solver) or callable(solver)):
        raise DataError(
            f"The solver of level {level} must be a function or an instance of lofty.Solver, not "
            f"{solver!r:.60}."
        )
    if level not in spec.runs and spec.costs.budget is None:
        raise DataError(f"Level {level} has a solver but no budget. Give runs={{{level!r}: 15}}, say.")
    if isinstance(solver, Solver):
        solver.check()


def check_budget(spec: Spec, solved: Collection[str], state: State) -> None:
    """Raise, before any run, if the budget cannot pay for a first design."""
    costs = spec.costs
    top = spec.top
    each = spec.runs_per_design()
    if top in solved and 0 < spec.runs.get(top, each) < each:
        raise DataError(
            f"One design takes {each} runs at level {top}, one for each flight condition, but only "
            f"{spec.runs[top]} may be made. Raise `runs`."
        )
    if costs.budget is None:
        return
    for level in (level for level in (*solved, top) if not costs.timed and level not in costs.given):
        raise DataError(
            f"A budget of {costs.budget:g} needs the cost of a run at level {level}, in the same units. "
            'Give each level its cost, or give the budget as a time, such as "200 h".'
        )
    runs = min(max(spec.first_batch, each), spec.runs.get(top, math.inf)) - state.count(top, "ok", "pending")
    if (needed := runs * (costs.of(state, top) or 0)) > costs.budget:
        raise DataError(
            f"The budget of {costs.shown(costs.budget)} is too small for a first design: {runs} runs at "
            f"level {top} cost {costs.shown(needed)}. Raise the budget, or lower `initial`."
        )
