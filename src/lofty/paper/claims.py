"""The paper's figures and claims, set against what was measured."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from lofty.paper.scoring import ALONE, POOLED, RESCALED


class Reported(NamedTuple):
    """A number that the paper gives. It reports means, and does not say which output."""

    case: str
    setting: str
    metric: str
    value: str


class Claim(NamedTuple):
    """That one setting has a lower error than another."""

    sweep: str
    better: str
    worse: str
    source: str = "paper"


_POOLS = {
    "30 without GPR": ("0.931", "345"),
    "80 without GPR": ("0.954", "401"),
    "200 without GPR": ("0.986", "530"),
    "20 with GPR": ("0.965", "356"),
}
FIGURES = {
    "forrester": [Reported("forrester", "atl", "r2", "0.965")],
    "airfoil": [
        Reported("airfoil", "atl", "r2", "0.9952"),
        Reported("airfoil", "atl", "rmse", "0.0162"),
        Reported("airfoil", "atl", "mre", "0.0667"),
        Reported("airfoil", "atl-pool", "rmse", "0.0197"),
        Reported("airfoil", "atl-pool", "mre", "0.0815"),
    ],
    "uav": [Reported("uav", "atl", "mre", "under 0.05")],
    "pool-size": [
        Reported("forrester", pool, metric, value)
        for pool, values in _POOLS.items()
        for metric, value in zip(("r2", "seconds"), values, strict=True)
    ],
}

CLAIMS = [
    Claim("method", "msd", "mse"),
    Claim("method", "atl", "mse"),
    Claim("method", "atl", "msd"),
    Claim("method", "atl", "atl-pool"),
    Claim("method", "atl-kriging", "atl"),
    Claim("method", "atl", "hk"),
    Claim("method", "atl", ALONE, "ours"),
    Claim("method", "atl", RESCALED, "ours"),
    Claim("method", "auto", "atl", "ours"),
    Claim("method", "auto", "hk", "ours"),
    Claim("mmd weight", "0.2", "0"),
    Claim("mmd weight", "0.2", "1"),
    Claim("structure weight", "0.01", "0"),
    Claim("structure weight", "0.01", "1"),
    Claim("decoupling weight", "0.01", "0"),
    Claim("decoupling weight", "0.01", "1"),
    Claim("uncertainty weight", "0.33", "0"),
    Claim("uncertainty weight", "0.33", "1"),
    Claim("diversity weight", "0.33", "0"),
    Claim("diversity weight", "0.33", "1"),
    Claim("consistency weight", "0.8", "0"),
    Claim("consistency weight", "0.8", "0.33"),
    Claim("pool", "20 with GPR", "30 without GPR"),
    Claim("pool", "20 with GPR", "80 without GPR"),
    Claim("pool", "200 without GPR", "30 without GPR"),
]


class Ratio(NamedTuple):
    """The geometric mean of paired ratios, and its 95 % interval."""

    mean: float
    lower: float
    upper: float

    @property
    def verdict(self) -> str:
        return "confirmed" if self.upper < 1 else "contradicted" if self.lower > 1 else "noise"

    def __str__(self) -> str:
        if np.isnan(self.lower):
            return f"{self.mean:.3g}"
        return f"{self.mean:#.3g} ({self.lower:#.3g} to {self.upper:#.3g}) {self.verdict}"


def paired_ratio(better: "pd.Series[float]", worse: "pd.Series[float]") -> Ratio:
    """Student's interval on the differences of log errors, seed by seed. Errors span decades."""
    differences = np.log((better / worse).dropna().to_numpy())
    count = len(differences)
    reach = np.nan
    if count > 1:
        reach = stats.t.ppf(0.975, count - 1) * differences.std(ddof=1) / np.sqrt(count)
    return Ratio(*np.exp(differences.mean() + np.array([0, -reach, reach])))


def judged_claims(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim that these results bear on, and a column for each case and output."""
    rows: dict[str, dict[str, str]] = {}
    for task, claim, ratio in _ratios(results[results["output"] != POOLED]):
        subject = "" if claim.sweep in ("method", "pool") else f"{claim.sweep} "
        note = "" if claim.source == "paper" else " (our check)"
        rows.setdefault(f"{subject}{claim.better} beats {claim.worse}{note}", {})[task] = str(ratio)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("claim").reset_index()


def beside_the_paper(name: str, results: pd.DataFrame) -> pd.DataFrame:
    """Our mean of each figure that the paper gives, for each output."""
    rows = []
    for case, setting, metric, value in FIGURES.get(name, []):
        ours = results[(results["case"] == case) & (results["setting"] == setting)]
        # One study in each process also compiles the training, which would swamp a mean of times.
        means = ours.groupby("output", sort=False)[metric].agg("median" if metric == "seconds" else "mean")
        if len(means):
            measured = {f"ours, {output}": f"{mean:.4g}" for output, mean in means.items()}
            rows.append({"setting": setting, "figure": metric, "paper": value, **measured})
    return pd.DataFrame(rows)


def _ratios(results: pd.DataFrame) -> Iterator[tuple[str, Claim, Ratio]]:
    for (case, output, sweep), rows in results.groupby(["case", "output", "sweep"], sort=False):
        errors = rows.pivot(index="seed", columns="setting", values="error")
        for claim in CLAIMS:
            if claim.sweep == sweep and {claim.better, claim.worse} <= set(errors):
                yield f"{case} {output}", claim, paired_ratio(errors[claim.better], errors[claim.worse])
