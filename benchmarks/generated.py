"""Generated pairs of solvers, on which the priors and the structure of `auto` were chosen.

A family makes a response and a version of it with simpler physics. `spoiled` then adds the other ways
in which real solvers differ: scale, offset, shifted inputs, smearing, one region wrong, features
of its own making, mesh noise and a wild run.
"""

from dataclasses import dataclass

import neuralfoil
import numpy as np
from scipy.special import expit
from scipy.stats import qmc


@dataclass(frozen=True)
class Problem:
    """Points are in the unit box. `pool_cheap` is None where the cheap solver cannot be run again."""

    family: str
    budget: int
    cheap_x: np.ndarray
    cheap_y: np.ndarray
    pool_x: np.ndarray
    pool_cheap: np.ndarray | None
    pool_y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray

    def levels(self, rows):
        """The cheap and the expensive data, once these rows of the pool are paid for."""
        x, y = self.cheap_x, self.cheap_y
        if self.pool_cheap is not None:
            x, y = np.vstack([x, self.pool_x[rows]]), np.r_[y, self.pool_cheap[rows]]
        return (x, y), (self.pool_x[rows], self.pool_y[rows])


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def importance(rng, inputs):
    weights = np.exp(rng.normal(0, rng.uniform(0.3, 1.3), inputs))
    return weights / np.linalg.norm(weights)


def ramp(x, width):
    return width * np.logaddexp(0, x / width)


def field(rng, weights, length, rough=False):
    """A random function of about unit variance, from random waves."""
    tails = np.sqrt(3 / rng.chisquare(3, 60)) if rough else 1
    waves = rng.normal(size=(len(weights), 60)) * tails * weights[:, None] / length
    phases, sizes = rng.uniform(0, 2 * np.pi, 60), rng.normal(size=60)
    return standardised(lambda u: np.cos(u @ waves + phases) @ sizes, rng, len(weights))


def standardised(function, rng, inputs):
    sample = function(rng.random((200, inputs)))
    return lambda u: (function(u) - sample.mean()) / sample.std()


def smooth(rng):
    inputs = rng.choice([1, 2, 3, 4, 6, 8])
    weights = importance(rng, inputs)
    main = field(rng, weights, log_uniform(rng, 0.12, 0.5) * inputs**0.4, rng.random() < 0.3)
    gap = field(rng, weights * importance(rng, inputs) * inputs**0.5, log_uniform(rng, 0.3, 2))
    size, offset = log_uniform(rng, 0.03, 0.6), rng.uniform(0, 8)
    return inputs, lambda u: main(u) + offset, lambda u: main(u) + size * gap(u) + offset


def power_laws(rng):
    """Sizing formulas: sums and ratios of products of powers, with a term or some exponents wrong."""
    inputs, terms = rng.choice([3, 4, 5, 6, 7, 8, 10]), rng.integers(2, 5)
    spans = log_uniform(rng, 0.1, 4, inputs)
    powers = rng.choice([-2, -1, -0.5, 0.3, 0.5, 1, 1, 2], (inputs, terms)) * (
        rng.random((inputs, terms)) < 0.5
    )
    powers[rng.integers(inputs), 0] = 1
    sizes, below = np.r_[1, log_uniform(rng, 0.02, 1, terms - 1)], np.r_[False, rng.random(terms - 1) < 0.4]

    def formula(powers, sizes):
        def value(u):
            parts = np.exp(np.log((1 + spans * u.clip(-0.1)) / (1 + spans / 2)) @ powers) * sizes
            return parts[:, ~below].sum(1) / (1 + parts[:, below].sum(1))

        return value

    wrong = rng.normal(0, 0.1, powers.shape) * (rng.random(powers.shape) < rng.choice([0, 0.3])) * powers
    kept = np.r_[1, rng.random(terms - 1) < 0.7]
    return (
        inputs,
        formula(powers + wrong, sizes * kept * log_uniform(rng, 0.7, 1.4, terms)),
        formula(powers, sizes),
    )


def polar(rng):
    """Lift, drag or moment through stall. The cheap solver stalls elsewhere, or not at all."""
    inputs, output = rng.choice([1, 2, 2, 2, 2, 3, 4]), rng.integers(3)
    even = rng.random(inputs - 1) < 0.4  # as sideslip is
    effects = rng.normal(size=(inputs - 1, 4)) * [0.08, 0.04, 0.1, 0.1] / max(inputs - 1, 1) ** 0.5
    stall, zero, recovery = rng.uniform(0.45, 0.9), rng.uniform(0.1, 0.4), rng.uniform(0, 0.12)

    def solver(effects, stall, loss, width):
        def value(u):
            others = np.where(even, 2 * (2 * u[:, 1:] - 1) ** 2 - 1, 2 * u[:, 1:] - 1)
            slope, camber, delay, friction = (others @ effects).T
            past = u[:, 0] - stall - delay
            separated, drop = ramp(past, width), loss * recovery * expit(past / width)
            lift = (1 + slope) * (u[:, 0] - zero + camber - loss * separated - drop)
            drag = 0.03 * (1 + friction) + lift**2 + loss * separated * (0.7 + 2 * separated)
            return (
                lift,
                drag,
                0.3 + friction / 2 - lift + 2 * drop - 0.6 * loss * separated * (1 - 3 * past),
            )[output]

        return value

    loss, width = rng.uniform(0.3, 1.1), log_uniform(rng, 0.015, 0.08)
    simple = effects * rng.normal(1, 0.4, effects.shape) * (rng.random((inputs - 1, 1)) < 0.75)
    cheap = solver(
        simple, stall + rng.normal(0.04, 0.05), loss * rng.uniform(0.6, 1.2) * (rng.random() < 0.4), width
    )
    return inputs, cheap, solver(effects, stall, loss, width)


def transonic(rng):
    """A coefficient that grows with Mach number until a shock, which the cheap solver may lack, breaks it."""
    inputs = rng.choice([1, 1, 2, 3])
    top, onset, tilt = rng.uniform(0.75, 0.92), rng.uniform(0.6, 0.85), rng.normal(0, 0.15, (inputs - 1, 2))
    power, size, base = rng.choice([1, 2, 3]), rng.normal(0, 0.6), rng.choice([0.1, 1])

    def solver(stretch, shock):
        def value(u):
            level, delay = ((u[:, 1:] - 0.5) @ tilt).T
            rise = (ramp(u[:, 0] - onset - delay, 0.03) / (1 - onset)) ** power
            return (
                base * (1 + 2 * level) / np.sqrt(1 - (top * stretch * u[:, 0].clip(0, 1.02)) ** 2)
                + shock * rise
            )

        return value

    return inputs, solver(rng.uniform(0.9, 1.03), size * rng.choice([0, 0.5])), solver(1, size)


def algebraic(rng):
    """Polynomials with a wave or an exponential, which differ in a few terms."""
    inputs = rng.choice([1, 2, 2, 2, 3, 4, 6])

    def terms(count, degree):
        powers = np.array(
            [rng.multinomial(rng.integers(1, degree + 1), [1 / inputs] * inputs) for _ in range(count)]
        )
        sizes, origin = rng.normal(size=count), rng.choice([0, 0.3, 0.5], inputs)
        return standardised(lambda u: ((u - origin)[:, None] ** powers).prod(2) @ sizes, rng, inputs)

    trend, gap, carrier = (
        terms(inputs + 3, 4),
        terms(rng.integers(1, inputs + 2), rng.choice([1, 2, 2, 3])),
        terms(1, 2),
    )
    axis, rate, wave = rng.integers(inputs), rng.uniform(2, 12 / inputs**0.5), rng.choice([0, 0.3, 1])
    size, bend = log_uniform(rng, 0.05, 1.2), rng.choice([0, 0, 0.4])

    def expensive(u):
        value = trend(u) + wave * np.sin(rate * u[:, axis]) * (1 + 0.4 * carrier(u))
        return np.exp(bend * value.clip(None, 5)) / bend if bend else value

    return inputs, lambda u: expensive(u) + size * gap(u), expensive


def nearly_linear(rng):
    """A small box of many inputs, as in shape design, on a coarse mesh and a fine one."""
    inputs = rng.choice([4, 5, 6, 7, 9, 12, 15])
    weights = importance(rng, inputs)
    slopes, curves = weights * rng.choice([-1, 1], inputs), rng.normal(size=(inputs, inputs))
    curves = curves * np.outer(weights, weights) ** 0.7 * log_uniform(rng, 0.04, 0.6)
    error, offset = log_uniform(rng, 0.03, 0.7), rng.uniform(0, 3)

    def solver(slopes, curves):
        return lambda u: offset + (u - 0.5) @ slopes + (((u - 0.5) @ curves) * (u - 0.5)).sum(1)

    wrong = slopes * rng.normal(1, error, inputs) + error * importance(rng, inputs) * rng.normal(
        0, 0.5, inputs
    )
    return inputs, solver(wrong, curves * rng.normal(1, 2 * error, curves.shape)), solver(slopes, curves)


def rugged(rng):
    """Narrow wakes or penalties on a gentle trend, which a hundred cheap runs hardly resolve."""
    inputs, count, penalties = rng.choice([2, 3, 4, 5]), rng.integers(2, 6), rng.random() < 0.5
    trend = field(rng, importance(rng, inputs), 1)
    normals = np.array([importance(rng, inputs) * rng.choice([-1, 1], inputs) for _ in range(count)]).T
    places, sizes, width = (
        rng.normal(0.15, 0.2, count),
        log_uniform(rng, 0.5, 3, count),
        log_uniform(rng, 0.04, 0.15),
    )

    def solver(places, sizes):
        def value(u):
            past = (u - 0.5) @ normals - places
            shapes = 8 * past.clip(0) ** 1.5 if penalties else -np.exp(-((past / width) ** 2))
            return 3 + 0.4 * trend(u) + shapes @ sizes

        return value

    return (
        inputs,
        solver(places + rng.normal(0, 0.02, count), sizes * log_uniform(rng, 0.6, 1.6, count)),
        solver(places, sizes),
    )


def products(rng):
    """Sums of products of elementary functions. The cheap one has other constants, or further terms."""
    inputs = rng.choice([1, 2, 2, 2, 3, 3, 4, 4, 6])
    shapes = (
        lambda t: t,
        lambda t: t,
        np.square,
        np.square,
        np.exp,
        lambda t: np.sin(3 * t),
        lambda t: 1 / (1 + 2 * t**2),
    )
    count = rng.integers(2, 4) + inputs // 2
    kinds, present = (
        rng.integers(len(shapes), size=(count, inputs)),
        rng.random((count, inputs)) < 1.2 / inputs,
    )
    present[np.arange(count), np.arange(count) % inputs] = True
    rates, origins = log_uniform(rng, 0.7, 3, kinds.shape), rng.uniform(-0.2, 1, kinds.shape)
    sizes, squared = rng.normal(size=count), rng.random() < 0.2

    def parts(u, rates):
        arguments = (u[:, None] - origins) * rates
        return np.where(present, np.choose(kinds, [shape(arguments) for shape in shapes]), 1).prod(2)

    sizes /= parts(rng.random((200, inputs)), rates).std(0)

    def formula(rates, sizes):
        return lambda u: (parts(u, rates) @ sizes) ** (1 + squared)

    expensive, way = formula(rates, sizes), rng.random(3) < [0.3, 0.4, 0.6]
    simple = formula(
        rates * rng.normal(1, 0.15 * way[0], rates.shape), sizes * rng.normal(1, 0.3 * way[1], count)
    )
    extra = rng.normal(size=(2, inputs)) * (rng.random((2, inputs)) < 0.6) * (way[2] or not way.any())
    extra *= expensive(rng.random((200, inputs))).std() * log_uniform(rng, 0.1, 3)
    return inputs, lambda u: simple(u) + u @ extra[0] + u**2 @ extra[1], expensive


def sections(rng):
    """Airfoils in NeuralFoil, against thin-airfoil theory, a small network, or the wrong boundary layer."""
    inputs, output = rng.choice([2, 2, 3, 4, 4, 5, 6, 8]), rng.choice(["CL", "CD", "CM"])
    varied = rng.permutation(np.arange(1, 9))[:inputs]
    varied[0] *= rng.random() < 0.15
    reach = log_uniform(rng, 0.15, 1)
    # Angle, log Reynolds number, thickness, camber, two skews of each, and a flap.
    centre = np.r_[rng.uniform(1, 7), rng.uniform(5.7, 6.8), 0.17, rng.uniform(0, 0.12), np.zeros(5)]
    spans = (
        np.array([24 * reach, 1.2, 0.12, 0.2, 0.1, 0.2, 0.08, 0.1, 0.2]) * np.r_[1, np.full(8, reach**0.7)]
    )
    along = np.linspace(-1, 1, 8)

    def solver(transition=1.0, decades=0.0, network="xlarge"):
        def value(u):
            v = np.tile(centre, (len(u), 1))
            v[:, varied] += (u - 0.5) * spans[varied]
            half = v[:, [2]] + v[:, [4]] * along + v[:, [6]] * (along**2 - 0.4)
            camber = v[:, [3]] + v[:, [5]] * along + v[:, [7]] * (along**2 - 0.4) + v[:, [8]] * (along > 0.5)
            if network is None:
                lift = 0.11 * v[:, 0] + camber @ (0.45 + 0.35 * along)
                drag = 0.3 * (1 + 2 * v[:, 2]) * 10 ** (-0.25 * v[:, 1]) * (1 + 0.5 * lift**2)
                return {"CL": lift, "CD": drag, "CM": -camber @ (0.1 + 0.15 * along)}[output]
            shape = {"upper_weights": (camber + half).T, "lower_weights": (camber - half).T}
            shape |= {"leading_edge_weight": 0.0, "TE_thickness": 0.0}
            return neuralfoil.get_aero_from_kulfan_parameters(
                shape, v[:, 0], 10 ** (v[:, 1] + decades), 9, transition, transition, network
            )[output]

        return value

    trip = rng.choice([0.05, 0.05, 1.0])
    cheap = (
        solver(network=None), solver(1.05 - trip), solver(1.0, network="xxsmall"),
        solver(trip, rng.choice([-0.6, 0.6]), "small"),
    )  # fmt: skip
    return inputs, cheap[rng.integers(4)], solver(trip)


def onset(rng):
    """Nothing, or nearly so, until a shock or a separation sets in. The cheap solver has it elsewhere."""
    inputs = rng.choice([1, 2, 2, 3, 3, 4])
    direction = np.sort(importance(rng, inputs))[::-1] * np.r_[1, rng.choice([-1, 1], inputs - 1)]
    place, power = rng.uniform(0, 0.3), rng.choice([1, 2, 2, 3, 4])
    base, size = field(rng, importance(rng, inputs), 2), log_uniform(rng, 0.003, 0.1) * (rng.random() < 0.6)

    def solver(place, direction):
        return lambda u: (((u - 0.5) @ direction - place).clip(0) / 0.25) ** power + size * (5 + base(u))

    other = direction * rng.normal(1, 0.1, inputs)
    return inputs, solver(place + rng.normal(0, 0.06), other), solver(place, direction)


def missing_physics(rng):
    """A sizing formula over a narrow box. The cheap one lacks a term, which may have inputs of its own."""
    inputs, span = rng.choice([2, 3, 4, 4, 5, 6]), log_uniform(rng, 0.1, 1)

    def term(count):
        powers = rng.choice([-2, -1, -0.5, 0.5, 1, 1, 2], inputs) * (rng.permutation(inputs) < count)
        return lambda u: np.exp(np.log1p(span * (u.clip(-0.1) - 0.5)) @ powers)

    main, lacking = term(inputs - rng.integers(2)), term(rng.integers(1, 4))
    scale, size = rng.normal(1, 0.15), log_uniform(rng, 0.03, 1) * rng.choice([-1, 1])
    return inputs, main, lambda u: scale * main(u) + size * lacking(u)


FAMILIES = (
    smooth,
    power_laws,
    polar,
    algebraic,
    nearly_linear,
    sections,
    products,
    polar,
    rugged,
    transonic,
    sections,
    products,
)


def spoiled(rng, inputs, cheap, expensive, noisy):
    """The two solvers, after some of the faults that any pair may have."""

    def sometimes(chance, low, high):
        return log_uniform(rng, low, high) * (rng.random() < chance)

    spread = expensive(rng.random((200, inputs))).std()
    shift, squeeze = rng.normal(size=(2, inputs)) * sometimes(0.15, 0.02, 0.25)
    blur = np.eye(inputs) * sometimes(0.1, 0.03, 0.1)  # a coarse mesh smears the response
    scale, offset = 1 + rng.normal() * sometimes(0.6, 0.03, 0.3), rng.normal() * sometimes(0.4, 0.05, 1)
    tilt, slant = field(rng, importance(rng, inputs), 3), rng.normal() * sometimes(0.2, 0.02, 0.15)
    patch, centre = rng.normal() * sometimes(0.08, 0.3, 1.5), rng.random(inputs)
    useless, other = rng.random() < 0.06, field(rng, importance(rng, inputs), log_uniform(rng, 0.01, 0.5))
    mesh, scatter, wild = (
        sometimes(0.5 * noisy, 0.002, 0.1),
        sometimes(noisy, 0.001, 0.04),
        sometimes(0.08, 1, 6),
    )
    # Features of the cheap solver's own making, such as a laminar bubble that the real flow lacks.
    artefact, kinked = rng.normal() * sometimes(0.2, 0.1, 1), rng.random() < 0.5
    ghost = field(rng, importance(rng, inputs), log_uniform(rng, 0.2, 0.8))

    def cheap_solver(u):
        moved = u + shift + squeeze * (u - 0.5)
        value = np.mean([cheap(moved + step) for step in np.r_[blur, -blur]], axis=0)
        value = spread * other(u) if useless else value
        wrong = patch * np.exp(-((u - centre) ** 2).sum(1) / (0.03 * inputs))
        wrong += artefact * (ramp(ghost(u), 0.1) if kinked else ghost(u))
        noise = mesh * rng.normal(size=len(u)) + wild * rng.normal(size=len(u)) * (rng.random(len(u)) < 0.02)
        return scale * value * (1 + slant * tilt(u)) + spread * (offset + wrong + noise)

    return cheap_solver, lambda u: expensive(u) + spread * scatter * rng.normal(size=len(u))


def spoiled_pair(rng, family):
    inputs, *pair = family(rng)
    noisy = 0.15 if family in (power_laws, algebraic, products, onset, missing_physics) else 0.7
    return inputs, *spoiled(rng, inputs, *pair, noisy)


def generate(seed, cheap_runs=None, budget=None):
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    inputs, cheap, expensive = spoiled_pair(rng, family)
    budget = budget or int(rng.choice({1: [5, 7, 9], 2: [9, 11, 15, 15]}.get(inputs, [11, 15, 15, 21])))
    cheap_runs, live = cheap_runs or (60 if inputs == 1 else 100), rng.random() < 0.7
    sampler = qmc.LatinHypercube(inputs, rng=rng)
    cheap_x, pool_x, test_x = map(sampler.random, (cheap_runs - live * budget, max(300, 2 * budget), 300))
    return Problem(
        family.__name__, budget, cheap_x, cheap(cheap_x),
        pool_x, cheap(pool_x) if live else None, expensive(pool_x), test_x, expensive(test_x),
    )  # fmt: skip
