"""One page of all the results, as HTML, and its tables again as Markdown."""

from collections.abc import Mapping
from pathlib import Path

import jinja2
import pandas as pd

from lofty.io.writing import writing_to
from lofty.paper.claims import beside_the_paper, judged_claims
from lofty.paper.experiments import EXPERIMENTS
from lofty.paper.scoring import POOLED

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lofty.paper"),
    autoescape=jinja2.select_autoescape(),
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(folder: Path, results: Mapping[str, pd.DataFrame], seconds: float) -> Path:
    sections = [
        {
            "title": EXPERIMENTS[name].title,
            "repeats": rows["seed"].nunique(),
            "pictures": [f"{name}-predictions.png"] * (name == "forrester") + [f"{name}.png"],
            "tables": {caption: table for caption, table in _tables(name, rows).items() if len(table)},
        }
        for name, rows in results.items()
    ]
    for file in ("tables.md", "index.html"):
        text = _TEMPLATES.get_template(file).render(sections=sections, minutes=seconds / 60)
        with writing_to(folder / file) as stream:
            stream.write(text)
    return folder / "index.html"


def _tables(name: str, results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = results[results["output"] != POOLED].assign(task=lambda r: r["case"] + " " + r["output"])
    tables = {
        "The paper's figures, and our means (of times, the median)": beside_the_paper(name, results),
        "Median error: RMSE over the output's standard deviation": _summary(
            rows, "error", "median", "{:.3g}"
        ),
        "Claims: the ratio of errors, with its 95 % interval": judged_claims(results),
    }
    if "atl" in set(rows["setting"]):
        tables["Mean coverage of the 95 % intervals"] = _summary(rows, "coverage", "mean", "{:.2f}")
        used = rows[rows["setting"].isin(["msd", "atl"])]
        tables["Share of the studies that kept their source"] = _summary(
            used, "transferred", "mean", "{:.2f}"
        )
    return tables


def _summary(rows: pd.DataFrame, metric: str, statistic: str, style: str) -> pd.DataFrame:
    index = ["sweep", "setting"] if rows["sweep"].nunique() > 1 else ["setting"]
    values = rows.dropna(subset=metric).groupby([*index, "task"], sort=False)[metric].agg(statistic)
    return values.map(style.format).unstack(sort=False).reset_index()
