"""The report's section on a study's goal."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from lofty.data.points import points_in
from lofty.report import search
from lofty.report.findings import Findings
from lofty.report.rendering import image, shown


def goal(findings: Findings) -> dict[str, Any] | None:
    if not (standing := findings.standing):
        return None
    if standing.problem.goal.is_robust:
        designs = shown(standing.best()) if standing.optima else None
        return {"lines": standing.lines(), "images": {}, "best": designs, "points": None}
    attained = standing.results.attained
    names = standing.problem.goal.objectives
    if len(names) > 1:
        runs = standing.objectives(attained.best), standing.objectives(attained.feasible)
        images = {
            f"{pair[1]} against {pair[0]}": image(search.front, pair, pd.DataFrame(standing.optima), *runs)
            for pair in combinations(names, 2)
        }
    else:
        images = {"Best so far": image(search.progress, standing.progress(), names[0], standing.cost_label)}
    if not len(attained.best):
        return {"lines": standing.lines(), "images": images, "best": None}
    best = standing.best().drop(columns=["level", "status", "reason"])
    # A design has a row for each flight condition.
    objectives = standing.objectives(np.repeat(attained.best, len(best) // len(attained.best)))
    for place, name in enumerate(names, start=1):
        best.insert(place, name, best.pop(name) if name in best else objectives[name])
    space = findings.model.data.space
    points = points_in(best[list(space.names)], space).tolist()
    return {"lines": standing.lines(), "images": images, "best": shown(best), "points": points}
