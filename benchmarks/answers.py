"""Answers against known truth: their intervals, means under uncertain inputs, and their cost."""

import argparse
import time
import warnings
from pathlib import Path

import generated
import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit
from scipy.stats import qmc

import lofty

UNSEEN = 70_000
LEVELS = ("low2", "low", "mid", "high")
LINE = np.linspace(0, 1, 2001)


def named(x, **outputs):
    return pd.DataFrame(x).add_prefix("x").assign(**outputs)


def fit(rng, inputs, cheap, expensive, runs=15, scatter=0.0):
    """`cheap` and `expensive` give their outputs by name."""
    low, high = map(qmc.LatinHypercube(inputs, rng=rng).random, (100, runs))
    results = {name: y + scatter * y.std() * rng.normal(size=runs) for name, y in expensive(high).items()}
    bounds = {f"x{at}": (0, 1) for at in range(inputs)}
    return lofty.fit(named(low, **cheap(low)), named(high, **results), outputs=list(results), bounds=bounds)


def aircraft(rng, inputs):
    """Two solvers of lift, drag and moment through a stall along x0. The cheap one may not stall."""
    stall = rng.uniform(0.5, 0.8)
    zero = rng.uniform(0.05, 0.25)
    trim = rng.uniform(0.2, 0.5)
    width = generated.log_uniform(rng, 0.03, 0.1)
    effects = rng.normal(size=(inputs - 1, 4)) * [0.1, 0.05, 0.06, 0.08] / max(inputs - 1, 1) ** 0.5

    def solver(effects, stall, loss, trim):
        def values(x):
            slope, camber, delay, shift = (np.sin(2 * x[:, 1:] - 1) @ effects).T
            separated = loss * generated.ramp(x[:, 0] - stall - delay, width)
            lift = 2 * (1 + slope) * (x[:, 0] - zero + camber - separated)
            moment = trim + shift - x[:, 0] - 0.1 * loss * expit((x[:, 0] - stall - delay) / width)
            return {"CL": lift, "CD": 0.02 + 0.05 * lift**2 + 0.5 * separated**2, "Cm": moment}

        return values

    loss = rng.uniform(1.3, 2.0)
    wrong = effects * rng.normal(1, 0.3, effects.shape)
    stalls = rng.random() < 0.6
    cheap = solver(wrong, stall + rng.normal(0.04, 0.04), loss * stalls, trim + rng.normal(0, 0.05))
    return cheap, solver(effects, stall, loss, trim)


def questions(rng, inputs, solver):
    """Each kind's arguments for `answer`, and its true value or None."""
    point = rng.uniform(0.2, 0.8, inputs)
    at = {f"x{column}": value for column, value in enumerate(point)}
    others = {name: value for name, value in at.items() if name != "x0"}

    def along(name, x0):
        return solver(np.c_[np.atleast_1d(x0), np.tile(point[1:], (np.size(x0), 1))])[name]

    def slope(name):
        return np.diff(along(name, point[0] + np.array([-1e-6, 1e-6])))[0] / 2e-6

    yield "ratio", ("CL / CD", at, {}), along("CL", point[0])[0] / along("CD", point[0])[0]
    yield "derivative", ("dCm_dx0", at, {}), slope("Cm")
    if slope("CL") > 1:  # A static margin is for attached flow.
        yield "static margin", ("-dCm_dx0 / dCL_dx0", at, {}), -slope("Cm") / slope("CL")
    if along("Cm", 0)[0] > 0:
        yield "root", ("x0", others, {"where": "Cm == 0"}), brentq(lambda x0: along("Cm", x0)[0], 0, 1)
    if (node := along("CL", LINE).argmax()) < len(LINE) - 1:
        top = minimize_scalar(lambda x0: -along("CL", x0)[0], bounds=LINE[[node - 1, node + 1]])
        yield "peak", ("CL", others, {"peak": "CL"}), -top.fun
        yield "place of the peak", ("x0", others, {"peak": "CL"}), top.x
    gusts = stats.norm(point[0], 0.06)
    lift = along("CL", gusts.ppf((np.arange(200_000) + 0.5) / 200_000))
    needed = round(np.quantile(lift, rng.uniform(0.05, 0.95)), 6)
    for kind, text, truth in (
        ("mean", "mean(CL)", lift.mean()),
        ("std", "std(CL)", lift.std()),
        ("quantile", "quantile(CL, 0.05)", np.quantile(lift, 0.05)),
        ("probability", f"probability(CL >= {needed})", np.mean(lift >= needed)),
    ):
        yield kind, (text, others, {"uncertain": {"x0": gusts}}), truth


def summary(rows):
    """The width is against the least that, scaled alike for all, would cover 95 %."""
    table = pd.DataFrame(rows)
    error = table.truth - table.value
    reach = np.where(error > 0, table.upper - table.value, table.value - table.lower)
    table["needed"] = (abs(error) / reach).fillna(np.inf)
    return table.groupby("kind", sort=False).needed.agg(
        cases="size",
        coverage=lambda needed: (needed <= 1).mean(),
        width=lambda needed: 1 / np.quantile(needed, 0.95, method="inverted_cdf"),
    )


def scored(kind, found, truth):
    return {"kind": kind, "truth": truth, "value": found.value, "lower": found.lower, "upper": found.upper}


def coverage(options):
    rows = []
    for seed in range(UNSEEN, UNSEEN + options.problems):
        rng = np.random.default_rng(seed)
        inputs = rng.choice([1, 2, 2, 3, 4, 6])
        cheap, expensive = aircraft(rng, inputs)
        model = fit(rng, inputs, cheap, expensive, rng.choice([10, 15, 25]), rng.choice([0, 0, 0.03]))
        for kind, (text, at, more), truth in questions(rng, inputs, expensive):
            rows.append(scored(kind, model.answer(text, at, **more), truth))
    return summary(rows)


def pairs():
    """The first pair of three or more inputs from each family."""
    for family in dict.fromkeys(generated.FAMILIES):
        drawn = (family(np.random.default_rng(seed)) for seed in range(UNSEEN, UNSEEN + 100))
        yield family.__name__, *next(pair for pair in drawn if pair[0] >= 3)


def means(options):
    """Multi-fidelity Monte Carlo (Peherstorfer, Willcox and Gunzburger, 2016) on the same random runs."""
    rows = []
    for name, inputs, cheap, expensive in pairs():
        truth = expensive(qmc.Sobol(inputs, rng=0).random(2**17)).mean()
        bounds = {f"x{at}": (0, 1) for at in range(inputs)}
        errors = []
        for seed in range(options.repeats):
            x = np.random.default_rng(seed).random((100, inputs))
            low = cheap(x)
            high = expensive(x[:15])
            weight = np.cov(high, low[:15])[0, 1] / low[:15].var(ddof=1)
            model = lofty.fit(named(x, y=low), named(x[:15], y=high), outputs=["y"], bounds=bounds)
            found = model.answer("mean(y)", uncertain=dict.fromkeys(bounds, stats.uniform(0, 1)))
            errors.append(
                [found.value - truth, high.mean() + weight * (low.mean() - low[:15].mean()) - truth]
            )
        own, peer = np.sqrt(np.mean(np.square(errors), axis=0))
        rows.append({"problem": name, "inputs": inputs, "lofty": own, "MFMC": peer, "ratio": own / peer})
    return pd.DataFrame(rows).set_index("problem")


def cost(options):
    """In fits of the model that answers, which has three outputs and 100 + 15 runs."""

    def seconds(work):
        work()
        start = time.process_time()
        work()
        return time.process_time() - start

    solvers = aircraft(np.random.default_rng(UNSEEN), 4)
    fitting = seconds(lambda: fit(np.random.default_rng(0), 4, *solvers))
    model = fit(np.random.default_rng(0), 4, *solvers)
    asked = {kind: question for kind, question, _ in questions(np.random.default_rng(1), 4, solvers[1])}
    asked["mean at a peak"] = (
        "mean(CL)",
        {"x2": 0.5, "x3": 0.5},
        {"peak": "CL", "uncertain": {"x1": "norm(0.5, 0.1)"}},
    )
    times = pd.Series(
        {
            kind: seconds(lambda q=question: model.answer(q[0], q[1], **q[2]))
            for kind, question in asked.items()
        }
    )
    return pd.DataFrame({"seconds": times, "fits": times / fitting})


def tunnel_values(sweep, lift):
    """Each kind's arguments for `answer`, and what a sweep's own rows give, if they give anything."""
    sweep = sweep.sort_values("alpha")
    alpha = sweep.alpha.to_numpy()
    moment = sweep.Cm.to_numpy()
    for row in np.flatnonzero(np.diff(moment > 0))[:1]:
        share = moment[row] / (moment[row] - moment[row + 1])
        yield "trim", ("alpha", {}, {"where": "Cm == 0"}), alpha[row] + share * (alpha[row + 1] - alpha[row])
    values = sweep.eval(lift).to_numpy()
    # Repeated rows scatter, so a peak must stand above all within a degree and a half.
    for row in range(1, len(alpha) - 1):
        near = (abs(alpha - alpha[row]) < 1.5) | (abs(np.arange(len(alpha)) - row) < 2)
        if values[row] == values[near].max() and alpha[row] < alpha[-1] - 0.5:
            yield "CLmax", (lift, {}, {"peak": lift}), values[row]
            break
    for centre in alpha[0] + np.ptp(alpha) * np.array([0.2, 0.35]):
        near = abs(alpha - centre) < 1
        near[np.searchsorted(alpha, centre) + np.array([-1, 0])] = True
        middle = {"alpha": alpha[near].mean()}
        yield "Cm_alpha", ("dCm_dalpha", middle, {}), np.polyfit(alpha[near], moment[near], 1)[0]


def tunnels(options):
    """Each half of a tunnel's sweeps in alpha is predicted from the other half, and from the cheap levels."""
    found = {}
    for folder in options.tunnels:
        levels = [pd.read_csv(path) for name in LEVELS if (path := folder / f"{name}.csv").exists()]
        *cheap, high = levels
        inputs = [name for name in high if not name.startswith("C")]
        others = [name for name in inputs if name != "alpha"]
        forces = ["CL"] if "CL" in high else ["CX", "CZ"]
        lift = "CL" if "CL" in high else "CX * sin(alpha * 0.0174533) - CZ * cos(alpha * 0.0174533)"
        bounds = {name: (high[name].min(), high[name].max()) for name in inputs}
        half = high.groupby(others).ngroup() % 2
        rows = []
        for held in (0, 1):
            model = lofty.fit(*cheap, high[half != held], outputs=[*forces, "Cm"], bounds=bounds)
            for setting, sweep in high[half == held].groupby(others):
                for kind, (text, at, more), truth in tunnel_values(sweep, lift):
                    at = at | dict(zip(others, setting, strict=True))
                    rows.append(scored(kind, model.answer(text, at, **more), truth))
        found[folder.name] = summary(rows)
    return pd.concat(found).reset_index(level=1) if found else pd.DataFrame()


PARTS = {part.__name__: part for part in (coverage, means, cost, tunnels)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--problems", type=int, default=120)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument(
        "--tunnels", nargs="*", type=Path, default=[], help="folders, each with low.csv and high.csv"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        print(PARTS[part](options).to_markdown(floatfmt=".3g"), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
