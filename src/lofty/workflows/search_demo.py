"""The search demo: the shipped airfoil's least drag at a given lift."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from lofty.aero.cases import CASES
from lofty.io.writing import replacing, write_csv
from lofty.paper.problems import get_problem
from lofty.report import search
from lofty.study.study import Study
from lofty.workflows.demo import SEARCHED, refuse_others_files
from lofty.workflows.study import write_study_report

LEAST_LIFT = 0.6


def run_search_demo(
    out: Path, *, live: bool = False, method: str = "auto", seed: int = 0, jobs: int | None = None
) -> str:
    """Run the search, write its files into `out`, and say what it found.

    It chooses among the recorded runs or, if `live`, anywhere. A live search resumes from its subfolder.
    """
    case = CASES["airfoil"]
    problem = get_problem("airfoil")
    refuse_others_files(out)
    for solver in case.solvers.values() if live else ():
        solver.check()
    study = Study(
        case.bounds,
        case.outputs,
        method=method,
        seed=seed,
        path=out / f"live-search-{method}-{seed}" if live else None,
        minimize="CD",
        subject_to=f"CL >= {LEAST_LIFT}",
    )
    study.run(case.solvers if live else problem.solvers, problem.runs, jobs=jobs, progress=True)

    summary = study.standing()
    recorded = pd.concat([case.pool, case.test]) if live else case.pool
    to_beat = recorded.loc[recorded["CL"] >= LEAST_LIFT, "CD"].min()
    write_csv(summary.progress(), out / SEARCHED)
    write_csv(study.table(), out / "runs.csv")
    study.model.save(out / "model.npz")
    write_study_report(study, out / "report.html")

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot()
    axes.axhline(to_beat, color="grey", linestyle="--", label=f"Best of {len(recorded)} recorded runs")
    search.progress(axes, summary.progress(), "CD", summary.cost_label)
    with replacing(out / "demo.png") as draft:
        figure.savefig(draft, dpi=110)
    known = f"Of the {len(recorded)} recorded SU2 runs, the best with that lift has CD = {to_beat:.5g}."
    return "\n".join([*summary.of_goal(), known])
