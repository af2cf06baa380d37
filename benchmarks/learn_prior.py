"""Derive the prior of `auto` from the corpus, and write it to src/lofty/discrepancy/prior.json.

Each round fits a batch of tasks, and moves the prior towards the draws that predicted the test points well
(a natural gradient), and a little towards all the draws (expectation-maximisation). The sizes of the
untested parts are fitted last. A fifth of the pairs is never learnt from, and is scored at the end.
"""

import argparse
import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
from corpus import corpus, remembered
from scipy.special import softmax

from lofty.data.runs import Runs
from lofty.discrepancy import prior as stored
from lofty.discrepancy.fitting import Fit, fit_transfer
from lofty.discrepancy.outputs import measure_untested
from lofty.discrepancy.prior import ALONE, BY_INPUT, COMMON, Normal, Prior, Regime
from lofty.discrepancy.sampler import resampled
from lofty.discrepancy.weighing import least_risk
from lofty.gp.belief import FREEDOM, quantile
from lofty.gp.hierarchical import fit_level
from lofty.gp.threads import one_thread

BATCH, PARTICLES, ROUNDS = 400, 28, 8
TO_ALL_DRAWS, TO_GOOD_DRAWS = 0.35, 4.0
TO_FIRST_CENTRES, TO_FIRST_SPREADS = 0.02, 0.04
"""Each round also goes this far back, or numbers that the corpus hardly cares about would drift."""
DENSITY, UNDERSTATEMENT = 0.4, 0.2
"""The loss is the log RMSE, plus these times the test points' log density and any understated error."""
SHORTFALL = 25.0
ALONE_SHARE = 0.2
"""Of the tasks, which are fitted without their cheap level."""
LEAST_ERROR = 1e-3
WEIGHTS = {"xfoil": 1.5, "recorded": 2.0}
"""There are few such pairs, since they take long to run."""

EXACT = "exact"
"""A scale and a few terms. Only its odds are learnt, or it would drift to share the other regimes' tasks."""
REGIMES = {
    "smooth": (-0.3, {"more than one smooth part": -4.5, "smooth everywhere": 1.3, "smooth rate": -0.5}),
    "rough": (0.5, {"more than one smooth part": -2, "more than a polynomial": 3, "shift 1": 1}),
    EXACT: (
        0,
        {"more than one smooth part": 8, "more than a polynomial": -12, "response slope": 1.7, "slope": -2},
    ),
    ALONE: (1.8, {"more than one smooth part": -3, "more than a polynomial": 3, "slope": 1.5}),
}
"""How they start apart: in the size of every difference, and in some centres."""
# The first pattern that matches a name gives its first centre, spread, and load on the shared factor.
FIRST_GUESS = {
    "flat everywhere": (1, 0.1, 0),
    "^slope|response slope": (-3.2, 1.8, 1),
    "^interaction|response interaction": (-3.1, 0.8, 0.5),
    "^smooth rate|^rough rate": (-1.6, 0.7, 0),
    "rate": (-2.4, 1.4, 0),
    "^direction 1": (0.3, 0.2, 0),
    "^direction|^folded|^bend": (0, 0.1, 0),
    "response direction": (0.3, 1.5, 0),
    "response folded|response bend": (0, 0.6, 0),
    "smooth everywhere": (-4, 1.5, 1),
    "white": (-7, 2.2, 0.7),
    "curvature|rough|smear|smooth": (-6, 2, 1),
    "more than|an onset": (2.5, 3, 0),
    "threshold": (0.9, 0.9, 0),
    "sharpness": (1.3, 0.7, 0),
    "distrust": (-5, 5, 1),
    "": (-4.5, 2.1, 1),
}


def first_guess(name):
    rows = [next(row for pattern, row in FIRST_GUESS.items() if re.search(pattern, name)) for name in COMMON]
    centres, spreads, loads = np.transpose(rows)
    sizes, rates = (
        np.array([re.search("slope|curv|inter", name) is not None for name in BY_INPUT]),
        np.array(["rate" in name for name in BY_INPUT]),
    )
    effects = np.array([centres + REGIMES[name][0] * loads, -0.8 * loads, 0 * loads, 0 * loads])
    own = np.array([1.7, 1.6, 0.9, 0.8, 0.7, 0.5, 1.5, 0.3, 1.2, 0.8])
    shared = 1.0 * sizes + 0.7 * rates
    by_input = Normal(
        np.array([0.8 * shared + 0.4 * (own == 1.5), 0 * own]), np.array([shared, 0 * own]), own
    )
    if name == EXACT:
        by_input = replace(by_input, effects=0.3 * by_input.effects, spreads=own * np.where(sizes, 1.7, 1))
    common = Normal(effects, np.vstack([loads, np.zeros((3, len(COMMON)))]), spreads)
    effects[0] += [REGIMES[name][1].get(key, 0) for key in COMMON]
    return Regime(common, by_input, {ALONE: -0.5, EXACT: -1.0}.get(name, 0.0))


@remembered
def prepared():
    """Each task's name, expensive runs, source and test points, with the sign that a fit would give them."""
    tasks, sources = [], {}
    for task in corpus():
        sign = -1 if np.median(np.r_[task.cheap[1], task.expensive[1]]) < 0 else 1
        cheap, top = (Runs.of(x, sign * y[:, None]) for x, y in (task.cheap, task.expensive))
        if (key := cheap.y.tobytes()) not in sources:
            sources[key] = fit_level(cheap, None, flexible=True)
        tasks.append((task, top, sources[key], (task.test[0], sign * task.test[1])))
    return tasks


def is_held_out(task):
    return int(task.pair.split()[-1]) % 5 == 1


def untests(task):
    """Whether the task's runs may well leave something untested."""
    return task.layout not in ("at_random", "spread_out")


def credit(means, variances, y, probed):
    """For each draw, how fast the loss falls as the log of its weight rises."""
    shares, floor = (
        least_risk(*probed, np.full(len(means), 1 / len(means)), power=1),
        (LEAST_ERROR * y.std()) ** 2,
    )
    off = means - shares @ means
    error, squares = y - shares @ means, variances + off**2
    variance = squares.mean(0) + floor
    pulls, widening = shares[:, None] * off, (squares + floor - variance) / (len(means) * variance)
    tails = (FREEDOM + 1) / (FREEDOM - 2 + error**2 / variance)
    density = (tails * error * pulls / variance + 0.5 * (tails * error**2 / variance - 1) * widening).mean(1)
    understated = np.clip(np.log((error**2).mean() / variance.mean() + 1e-9) - 1, 0, 3)
    safety = 0.5 * understated * (widening * variance).mean(1) / variance.mean()
    total = (
        (error * pulls).mean(1) / ((error**2).mean() + floor) + DENSITY * density + UNDERSTATEMENT * safety
    )
    return total / max(1, np.linalg.norm(total) * np.sqrt(len(total)))


def moved(normal, first, entries):
    """One step. Each entry is a problem's traits, its draws' vectors, their weights, and their share."""
    traits, shares = (np.array([entry[at] for entry in entries]) for at in (0, 3))
    firsts = np.array([weights @ vectors for _, vectors, weights, _ in entries])
    second = sum((v.T * weights) @ v - weights.sum() * np.eye(v.shape[1]) for _, v, weights, _ in entries)
    total = shares.sum() + 0.05 * len(entries)
    gram = (traits.T * shares) @ traits / total + np.diag(0.4 * (np.ptp(traits, axis=0) > 0) + 1e-9)
    effects = normal.effects + np.linalg.solve(gram, traits.T @ firsts / total).clip(-0.6, 0.6) @ normal.root
    strengths, axes = np.linalg.eigh(0.7 * second / total)
    covariance = normal.root.T @ (axes * np.exp(strengths.clip(-0.5, 0.5))) @ axes.T @ normal.root
    effects += TO_FIRST_CENTRES * (first.effects - effects)
    covariance += TO_FIRST_SPREADS * (first.root.T @ first.root - covariance)
    return factored(effects, covariance, len(normal.factors))


def factored(effects, covariance, count):
    """Factor analysis, which keeps the noise of one batch out of the prior."""
    spreads = np.sqrt(covariance.diagonal())
    correlation, own = covariance / np.outer(spreads, spreads), np.full(len(spreads), 0.5)
    for _ in range(40):
        strengths, axes = np.linalg.eigh(correlation / np.sqrt(np.outer(own, own)))
        factors = (np.sqrt(own)[:, None] * axes[:, -count:] * np.sqrt((strengths[-count:] - 1).clip(0))).T
        own = (1 - (factors**2).sum(0)).clip(0.1)
    return Normal(effects, factors[::-1] * spreads, np.sqrt(own) * spreads)


def improved(prior, batch, rng):
    common, by_input = ({name: [] for name in prior.regimes} for _ in range(2))
    odds = dict.fromkeys(prior.regimes, 0.0)
    for _, top, source, (x, y) in batch:
        fit = Fit(top, source, prior)
        particles, chances = fit.sampler().from_prior(PARTICLES, 5, ROUNDS, rng)
        particles = particles(resampled(chances, PARTICLES, rng))
        means, variances = fit.even_transfer(particles).draws(np.vstack([x, fit.probes[:32]]))
        tested, probed = ((means[:, at], variances[:, at]) for at in (slice(len(x)), slice(len(x), None)))
        weights = TO_ALL_DRAWS / PARTICLES + TO_GOOD_DRAWS * credit(*tested, y, probed)
        for regime, (name, traits) in enumerate(zip(fit.latent.names, fit.latent.traits, strict=True)):
            own = particles.regimes == regime
            odds[name] += weights[own].sum() - TO_ALL_DRAWS * softmax(fit.latent.log_odds)[regime]
            shared, each = np.split(particles.vectors[own], [len(COMMON)], axis=1)
            common[name].append((traits.common, shared, weights[own], own.mean()))
            # An input's own values have less say in a task than the common ones, so they take longer steps.
            for trait, vectors in zip(traits.by_input, np.split(each, x.shape[1], axis=1), strict=True):
                by_input[name].append((trait, vectors, 2 * weights[own], own.mean()))
    regimes = {
        name: Regime(
            moved(old.common, first_guess(name).common, common[name]),
            moved(old.by_input, first_guess(name).by_input, by_input[name]),
            old.log_odds + 2 * odds[name] / len(batch),
        )
        for name, old in prior.regimes.items()
    }
    regimes[EXACT] = replace(prior.regimes[EXACT], log_odds=regimes[EXACT].log_odds)
    return replace(prior, regimes=regimes)


def averaged(regimes):
    def mean(normals):
        covariance = np.mean([normal.root.T @ normal.root for normal in normals], axis=0)
        return factored(
            np.mean([normal.effects for normal in normals], axis=0), covariance, len(normals[0].factors)
        )

    common, by_input, log_odds = zip(
        *((each.common, each.by_input, each.log_odds) for each in regimes), strict=True
    )
    return Regime(mean(common), mean(by_input), np.mean(log_odds))


def predictions(prior, tasks):
    """For each task, a function from the sizes of the untested parts to its errors and their variances."""

    def predict(top, source, x, y):
        model, rng = fit_transfer(top, source, prior, seed=0), np.random.default_rng(0)
        untested, sizes = measure_untested(top, model, rng.random((300, x.shape[1])))
        error, variance, excess = y - model.mean(x), model.estimate(x)[1], untested.variance(x)

        def outcome(*weights):
            size = np.sum(np.multiply(weights, [*sizes.values()]) ** 2)
            return error / y.std(), (variance + size * excess) / y.var()

        return outcome

    return [predict(top, source, *test) for _, top, source, test in tasks]


def loss(error, variance):
    squared, variance = np.mean(error**2) + LEAST_ERROR**2, variance + LEAST_ERROR**2
    density = np.mean(
        0.5 * np.log(variance) + (FREEDOM + 1) / 2 * np.log1p(error**2 / ((FREEDOM - 2) * variance))
    )
    understated = max(np.log(squared / variance.mean()) - 1, 0) ** 2 / 4
    return 0.5 * np.log(squared) + DENSITY * density + UNDERSTATEMENT * understated


def coverage(error, variance):
    return np.mean(abs(error) <= quantile(0.95) * np.sqrt(variance))


def with_untested(prior, tasks):
    """To be sure and wrong costs more than the loss knows, so a task pays for intervals that fall short."""
    outcomes = predictions(prior, tasks)

    def cost(sizes):
        results = [outcome(*sizes) for outcome in outcomes]
        return np.mean([loss(*result) + SHORTFALL * max(0.9 - coverage(*result), 0) for result in results])

    best = min(product([0.0, 0.15, 0.3, 0.5, 0.8, 1.2, 1.7, 2.4], repeat=2), key=cost)
    return replace(prior, untested=dict(zip(prior.untested, best, strict=True)))


def report(prior, tasks):
    results = [outcome(*prior.untested.values()) for outcome in predictions(prior, tasks)]
    errors, stated = (
        np.sqrt([[np.mean(error**2), variance.mean()] for error, variance in results]).clip(LEAST_ERROR).T
    )
    covered = np.array([coverage(*result) for result in results])
    layouts = np.array([task.layout for task, *_ in tasks])
    for layout in np.unique(layouts):
        rows = layouts == layout
        error, off_by = np.exp(np.log([errors, errors / stated])[:, rows].mean(1))
        print(f"| {layout} | {rows.sum()} | {error:.3f} | {off_by:.2f} | {covered[rows].mean():.2f} |")


def write(prior):
    def rows(normal, names):
        parts = zip(
            names, normal.effects.T.round(2), normal.factors.T.round(2), normal.spreads.round(2), strict=True
        )
        return {
            key: {"effects": (e + 0).tolist(), "factors": (f + 0).tolist(), "spread": s}
            for key, e, f, s in parts
        }

    def regime(own):
        common = rows(own.common, COMMON)
        # The corpus has two levels only. A level further below may have as much say as the source's scale.
        common["level below"] = common["response slope"]
        return {
            "log odds": round(own.log_odds, 2),
            "common": common,
            "by input": rows(own.by_input, BY_INPUT),
        }

    untested = {key: round(value, 2) for key, value in prior.untested.items()}
    text = json.dumps(
        {"untested": untested, "regimes": {name: regime(own) for name, own in prior.regimes.items()}},
        indent=1,
    )
    stored.FILE.write_text(
        re.sub(r'\{\s+"effects"[^}]*\}', lambda row: json.dumps(json.loads(row[0])), text) + "\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=18, help="0 only scores the stored prior")
    rounds, rng = parser.parse_args().rounds, np.random.default_rng(0)
    learnt, held = ([each for each in prepared() if is_held_out(each[0]) == out] for out in (False, True))
    chances = np.array([WEIGHTS.get(task.family, 1.0) for task, *_ in learnt])

    def batch(size):
        tasks = (learnt[at] for at in rng.choice(len(learnt), size, replace=False, p=chances / chances.sum()))
        return [
            (task, top, source if rng.random() > ALONE_SHARE else None, test)
            for task, top, source, test in tasks
        ]

    if rounds:
        untested = dict.fromkeys(["difference", "source"], 0.0)
        priors = [Prior({name: first_guess(name) for name in REGIMES}, untested)]
        for _ in range(rounds):
            priors.append(improved(priors[-1], batch(BATCH), rng))
        late = priors[len(priors) // 2 :]
        regimes = {name: averaged([prior.regimes[name] for prior in late]) for name in REGIMES}
        write(with_untested(Prior(regimes, untested), [each for each in learnt if untests(each[0])]))
    print("| Layout | Tasks | Error | True over stated | Coverage |")
    report(stored.learnt_prior(), held)


if __name__ == "__main__":
    with one_thread():
        main()
