"""What is checked before a study asks for points or makes runs, so that a mistake costs nothing."""

import math
from collections.abc import Collection, Mapping

from lofty.data.points import held_values
from lofty.errors import DataError
from lofty.solvers.base import Solver
from lofty.solvers.job import AnySolver
from lofty.study.spec.spec import Spec
from lofty.study.store.state import State


def checked_fix(fix: Mapping[str, float | str], spec: Spec, level: str) -> dict[int, float]:
    space = spec.space
    held = {at: value for at, value in held_values(fix, space).items() if value is not None}
    for at, value in held.items():
        if space.names[at] in spec.swept(level):
            raise DataError(f"{space.names[at]} cannot be held, since each run at level {level} sweeps it.")
        if not space.lower[at] <= value <= space.upper[at]:
            ends = f"[{space.lower[at]:g}, {space.upper[at]:g}]"
            raise DataError(f"{space.names[at]} cannot be held at {value:g}, outside its bounds {ends}.")
    return held


def check_solver(level: str, solver: AnySolver, spec: Spec) -> None:
    if isinstance(solver, type) or not (isinstance(solver, Solver) or callable(solver)):
        raise DataError(
            f"The solver of level {level} must be a function or an instance of lofty.Solver, not "
            f"{solver!r:.60}."
        )
    if level not in spec.budgets and spec.costs.budget is None:
        raise DataError(f"Level {level} has a solver but no budget. Give runs={{{level!r}: 15}}, say.")
    if isinstance(solver, Solver):
        solver.check()


def check_budget(spec: Spec, solved: Collection[str], state: State) -> None:
    """Raise, before any run, if the budget cannot pay for a first design."""
    costs, top = spec.costs, spec.top
    each = spec.runs_per_design()
    if top in solved and 0 < spec.budgets.get(top, each) < each:
        raise DataError(
            f"One design takes {each} runs at level {top}, one for each flight condition, but only "
            f"{spec.budgets[top]} may be made. Raise `runs`."
        )
    if costs.budget is None:
        return
    for level in (level for level in (*solved, top) if not costs.timed and level not in costs.given):
        raise DataError(
            f"A budget of {costs.budget:g} needs the cost of a run at level {level}, in the same units. "
            'Give each level its cost, or give the budget as a time, such as "200 h".'
        )
    runs = min(max(spec.first_batch, each), spec.budgets.get(top, math.inf)) - state.count(
        top, "ok", "pending"
    )
    if (needed := runs * (costs.of(state, top) or 0)) > costs.budget:
        raise DataError(
            f"The budget of {costs.shown(costs.budget)} is too small for a first design: {runs} runs at "
            f"level {top} cost {costs.shown(needed)}. Raise the budget, or lower `initial`."
        )
