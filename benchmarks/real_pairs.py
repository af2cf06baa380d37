"""Pairs of real solvers, each over a box that is drawn at random.

A family gives the number of inputs, then a cheap and an expensive solver. A solver takes points of the
unit box, and gives a column for each output, with NaN where it failed. The first input is the one that
an engineer would sweep.
"""

import tempfile
from pathlib import Path

import aerosandbox as asb
import numpy as np
from generated import log_uniform

from lofty import RunFailed
from lofty.aero.airfoil.xfoil import Xfoil

SECTIONS = ("naca0012", "naca2412", "naca4415", "naca23012", "rae2822", "e387", "clarky", "sc20412", "oa209")
COEFFICIENTS = ("CL", "CD", "CM")
LOADS = ("CL", "CD", "CY", "Cl", "Cm", "Cn")


def box(rng, ranges, inputs, always=1):
    """Takes points to settings by name. The first `always` ranges vary, and perhaps some others."""
    names = list(ranges)
    varied = [*names[:always], *rng.permutation(names[always:])][:inputs]
    fixed = {name: rng.uniform(*ends) for name, ends in ranges.items()}

    def settings(u):
        moved = {
            name: ranges[name][0] + np.ptp(ranges[name]) * column
            for name, column in zip(varied, u.T, strict=True)
        }
        return {name: np.full(len(u), value) for name, value in fixed.items()} | moved

    return settings


def one_by_one(solve, settings):
    def solver(u):
        columns = settings(u)
        return np.array(
            [solve(dict(zip(columns, row, strict=True))) for row in np.array([*columns.values()]).T]
        )

    return solver


class Variant(Xfoil):
    """XFOIL with some of its commands changed."""

    def changed(self, *changes):
        object.__setattr__(self, "changes", changes)
        return self

    def _script(self, *arguments):
        script = super()._script(*arguments).replace("ITER 200", "ITER 50")
        for old, new in self.changes:
            script = script.replace(old, new)
        return script


def xfoil(rng):
    """XFOIL against itself: on few panels, with other transition, or with next to no viscosity."""
    inputs, reach = rng.choice([2, 2, 3, 4, 5]), log_uniform(rng, 0.015, 0.05)
    ranges = {"alpha": (-3, rng.choice([5, 12, 17])), "log_Re": (5.5, 6.5)}
    settings = box(rng, ranges | dict.fromkeys(["u1", "u2", "u3", "l1", "l3"], (-reach, reach)), inputs)
    baseline, (transition, other) = (
        rng.choice(["NACA 0012", "NACA 2412", "NACA 4415"]),
        rng.permutation(["tripped", "free"]),
    )

    def solver(transition, *changes, decades=0.0):
        program = Variant(baseline=str(baseline), transition=str(transition)).changed(*changes)

        def solve(point):
            point["Re"] = 10 ** (point.pop("log_Re") + decades)
            with tempfile.TemporaryDirectory() as folder:
                try:
                    result = program.run({name: float(value) for name, value in point.items()}, Path(folder))
                except RunFailed:
                    return np.full(3, np.nan)
            return [result[name] for name in COEFFICIENTS]

        return one_by_one(solve, settings)

    fine, coarse = ("N 240", "N 160"), ("N 240", "N 60")
    cheap = (
        solver(transition, coarse),
        solver(other, fine),
        solver("tripped", ("N 240", "N 120"), decades=1.5),
    )
    return inputs, cheap[rng.integers(3)], solver(transition, fine)


def tunnel(rng):
    """NeuralFoil through stall and drag rise, with a tunnel's scatter, against simpler physics."""
    inputs, top_mach = rng.choice([1, 2, 2, 2, 2, 3]), rng.choice([0.5, 0.75, 0.85, 0.9])
    ranges = {
        "alpha": (rng.uniform(-8, 0), rng.choice([5, 10, 15, 22])),
        "mach": (0.25, top_mach),
        "log_Re": (6, 7),
    }
    if inputs == 1 and rng.random() < 0.5:
        ranges = {"mach": ranges["mach"], "alpha": (0, 4), "log_Re": (6, 7)}
    settings, section = (
        box(rng, ranges, inputs, always=2),
        asb.Airfoil(rng.choice(SECTIONS)).to_kulfan_airfoil(),
    )

    def solver(section, network, trip, walls=(1, 0, 1), decades=0.0, glauert=False):
        def value(u):
            at = settings(u)
            alpha, mach = walls[0] * at["alpha"] + walls[1], walls[2] * at["mach"]
            aero = section.get_aero_from_neuralfoil(
                alpha,
                10 ** (at["log_Re"] + decades),
                mach * (not glauert),
                xtr_upper=trip,
                xtr_lower=trip,
                model_size=network,
            )
            factor = (1 - mach**2) ** -0.5 if glauert else np.ones(len(u))
            return np.column_stack([aero["CL"] * factor, aero["CD"], aero["CM"] * factor])

        return value

    # The flow in a tunnel is never quite that which was set, and the model never quite the drawing.
    walls = rng.uniform(0.75, 1.05), rng.normal(0, 0.5), rng.uniform(0.85, 1.02)
    built = section.scale(scale_y=rng.uniform(0.8, 1.15))
    exact, scatter = solver(built, "xxlarge", 0.05, walls), log_uniform(rng, 0.002, 0.04)
    spreads = exact(rng.random((100, inputs))).std(0)
    cheap = (
        solver(section, "large", 1.0), solver(section, "large", 1.0, decades=-0.7),
        solver(section, "small", 1.0, walls=(1, 0, 0)),
        solver(section, "medium", 1.0, decades=1, glauert=True),
    )  # fmt: skip
    return (
        inputs,
        cheap[rng.integers(4)],
        lambda u: exact(u) + scatter * spreads * rng.normal(size=(len(u), 3)),
    )


def aircraft(rng):
    """AeroSandbox's lattice against its build-up, which has stall and a fuselage, or a finer lattice."""
    inputs, stalls = rng.choice([2, 2, 2, 3, 3, 4, 6]), rng.random() < 0.6
    ranges = {"alpha": (-5, 22 if stalls else 8), "beta": (-15, 15), "tail": (-5, 5), "span": (3.5, 6)}
    ranges |= {"sweep": (0, 2), "taper": (0.3, 1), "dihedral": (0, 0.6), "arm": (3, 5)}
    settings, airfoil = (
        box(rng, ranges, inputs, always=1 + (inputs < 4)),
        asb.Airfoil(rng.choice(SECTIONS[:4])),
    )
    thin = asb.Airfoil("naca0010")

    def surface(root, tip, chords, airfoil, twist=0.0):
        ends = [
            asb.WingXSec(list(edge), chord, twist, airfoil)
            for edge, chord in zip((root, tip), chords, strict=True)
        ]
        return asb.Wing(xsecs=ends, symmetric=tip[1] > 0)

    def solver(method, **options):
        def solve(at):
            arm = at["arm"]
            wings = [
                surface(
                    (0, 0, 0), (at["sweep"], at["span"], at["dihedral"]), (1.3, 1.3 * at["taper"]), airfoil
                ),
                surface((arm, 0, 0.9), (arm + 0.3, 1.5, 0.9), (0.7, 0.5), thin, at["tail"]),
                surface((arm - 0.2, 0, 0), (arm, 0, 0.85), (0.9, 0.7), thin),
            ]
            body = [
                asb.FuselageXSec([x, 0, -0.2], radius=r)
                for x, r in ((-2, 0.05), (-1, 0.45), (1.5, 0.45), (arm + 0.7, 0.1))
            ]
            plane = asb.Airplane(
                "", [0.6, 0, 0], wings, [asb.Fuselage(xsecs=body)], s_ref=10, c_ref=1, b_ref=10
            )
            loads = method(
                plane, asb.OperatingPoint(velocity=40, alpha=at["alpha"], beta=at["beta"]), **options
            ).run()
            return [np.ravel(loads[name])[0] for name in LOADS]

        return one_by_one(solve, settings)

    def lattice(panels):
        return solver(asb.VortexLatticeMethod, spanwise_resolution=panels, chordwise_resolution=panels // 2)

    return (
        (inputs, lattice(2), lattice(10))
        if rng.random() < 0.2
        else (inputs, lattice(6), solver(asb.AeroBuildup))
    )
