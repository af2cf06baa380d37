"""The report's section on a study's goal."""

from itertools import combinations
from typing import Any

import pandas as pd

from lofty.report import search
from lofty.report.findings import Findings
from lofty.report.rendering import image, shown


def goal(findings: Findings) -> dict[str, Any] | None:
    if not (standing := findings.standing):
        return None
    attained, names = standing.results.attained, standing.problem.goal.objectives
    if len(names) > 1:
        runs = standing.objectives(attained.best), standing.objectives(attained.feasible)
        images = {
            f"{pair[1]} against {pair[0]}": image(search.front, pair, pd.DataFrame(standing.optima), *runs)
            for pair in combinations(names, 2)
        }
    else:
        images = {"Best so far": image(search.progress, standing.progress(), names[0], standing.cost_label)}
    best = shown(standing.best().drop(columns=["level", "status", "reason"])) if len(attained.best) else None
    return {"lines": standing.lines(), "images": images, "best": best}
