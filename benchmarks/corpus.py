"""The problems from which the prior of `auto` is learnt: real and generated pairs, under many layouts."""

from dataclasses import dataclass

import generated
import numpy as np
import real_pairs
from joblib import Memory
from layouts import SCATTERED, STRUCTURED, spread_out
from scipy.stats import qmc

from lofty.aero.cases import get_case

PAIRS = {real_pairs.xfoil: 14, real_pairs.tunnel: 100, real_pairs.aircraft: 12}
TEST_POINTS = 80
remembered = Memory(".benchmarks", verbose=0).cache


@dataclass(frozen=True)
class Task:
    """Each of the last three is (points of the unit box, values)."""

    family: str
    pair: str
    layout: str
    cheap: tuple
    expensive: tuple
    test: tuple


def lay_out(rng, family, pair, inputs, cheap, expensive):
    """A task for each output, under the scattered layouts and one of the others."""
    layouts = [*SCATTERED, rng.choice(STRUCTURED) if inputs > 1 else spread_out]
    counts = rng.choice({1: [5, 7, 9], 2: [7, 11, 13, 15, 20]}.get(inputs, [9, 11, 15, 15, 22]), len(layouts))
    designs = [layout(rng, inputs, count) for layout, count in zip(layouts, counts, strict=True)]
    design = qmc.LatinHypercube(inputs, rng=rng).random
    first, test = design(50 if inputs == 1 else 85), design(TEST_POINTS)

    def run(solver, x):
        return x, solver(x).reshape(len(x), -1)

    first, test = run(cheap, first), run(expensive, test)
    for layout, x in zip(layouts, designs, strict=True):
        paired = (
            tuple(map(np.vstack, zip(first, run(cheap, x), strict=True))) if rng.random() < 0.65 else first
        )
        yield from by_output(family, pair, layout.__name__, paired, run(expensive, x), test)


def by_output(family, pair, layout, *tables):
    for column in range(tables[0][1].shape[1]):
        own = [(x[rows], y[rows, column]) for x, y in tables for rows in [np.isfinite(y[:, column])]]
        # An output that is zero by symmetry has nothing to teach.
        if len(own[1][1]) > 3 and min(own[0][1].std(), own[2][1].std()) > 1e-7:
            yield Task(family, pair, layout, *own)


@remembered
def real_tasks(name, seed):
    rng = np.random.default_rng([seed, len(name)])
    return list(lay_out(rng, name, f"{name} {seed}", *getattr(real_pairs, name)(rng)))


@remembered
def generated_tasks(name, seed):
    rng, family = np.random.default_rng(seed), getattr(generated, name)
    inputs, *pair = generated.spoiled_pair(rng, family)
    return list(lay_out(rng, family.__name__, f"generated {seed}", inputs, *pair))


def recorded_tasks(name, seed):
    """From the pool of a shipped case. Its test runs are left for the benchmarks."""
    case, rng = get_case(name), np.random.default_rng(seed)
    lower, upper = np.transpose(list(case.bounds.values()))
    pool, cheap = case.pool.sample(frac=1, random_state=rng), case.cheap.sample(85, random_state=rng)
    runs, test = pool[: (count := rng.choice([9, 15, 15]))], pool[count:][:TEST_POINTS]

    def table(points, values):
        return (points[case.inputs].to_numpy() - lower) / (upper - lower), values[
            list(case.outputs)
        ].to_numpy()

    paired = tuple(map(np.vstack, zip(table(cheap, cheap), table(runs, case.cheap_at(runs)), strict=True)))
    return list(
        by_output("recorded", f"{name} {seed}", "at_random", paired, table(runs, runs), table(test, test))
    )


def corpus():
    groups = [real_tasks(family.__name__, seed) for family, count in PAIRS.items() for seed in range(count)]
    groups += [
        recorded_tasks(name, seed) for name in ("airfoil", "airfoil-free", "uav") for seed in range(12)
    ]
    families = [*generated.FAMILIES * 40, *[generated.onset, generated.missing_physics] * 45]
    groups += [generated_tasks(family.__name__, seed) for seed, family in enumerate(families)]
    return [task for group in groups for task in group]
