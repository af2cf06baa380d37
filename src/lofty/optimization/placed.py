"""How far the true optimum may lie from the predicted one, where constraints that place it are uncertain."""

from dataclasses import replace

import numpy as np

from lofty.arrays import Array
from lofty.optimization.descent import Descent, settable_designs
from lofty.optimization.problem import spread


def cost_interval(descent: Descent, design: Array) -> Array:
    """The two ends at 95 %, or NaN if within that level there may be no feasible design nearby.

    The optimum is found again with each constraint at each end of its interval. Outputs err independently,
    so the changes in the cost add in quadrature.
    """
    stated = descent.figures(design[None])[0, 0]
    descent = replace(descent, confidence=None)
    problem = descent.problem
    scales = spread(descent.figures(settable_designs(problem, 0)[0][:64]))

    def cost(margin: int, end: int | None) -> float:
        moved = design
        for _ in range(1 if end is None else 3):  # The interval changes as the optimum moves.
            allowances = np.zeros(len(descent.margins))
            if end is not None:
                interval = descent.predicted.intervals([descent.margins[margin]], moved[None])[0]
                allowances[margin] = descent.figures(moved[None])[0, 1 + margin] - interval[end][0]
            shifted = descent.backed_off(allowances)
            moved = shifted.optimum(moved, scales)
        figures = shifted.figures(moved[None])
        return float(figures[0, 0]) if shifted.met(figures / scales).all() else np.nan

    centre = cost(0, None)
    uncertain = [at for at, rule in enumerate(problem.constraints) if problem.reads_outputs(rule.margin)]
    changes = np.array([[0.0, cost(at, 0) - centre, cost(at, 1) - centre] for at in uncertain])
    lower = centre - np.linalg.norm(changes.min(axis=1))
    upper = centre + np.linalg.norm(changes.max(axis=1))
    return np.array([np.minimum(lower, stated), np.maximum(upper, stated)])
