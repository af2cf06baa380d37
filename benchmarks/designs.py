"""Design problems at two levels, on the unit box.

Each takes points and an `error`, which is 0 for the expensive level and 1 for the cheap one. Its first
outputs are objectives to minimise, and the others are margins to keep at or above zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import NonlinearConstraint, differential_evolution
from scipy.stats import qmc

LEAST_REGRET = 1e-3


@dataclass(frozen=True)
class Design:
    solve: Callable
    inputs: int
    objectives: int = 1

    def high(self, x):
        return self.solve(np.atleast_2d(x), 0.0)

    def low(self, x):
        return self.solve(np.atleast_2d(x), 1.0)

    @cached_property
    def survey(self):
        """The expensive outputs all over the box."""
        return self.high(qmc.Sobol(self.inputs, seed=0).random(4096))

    def optimum(self):
        margins = NonlinearConstraint(lambda x: self.high(x.T)[:, 1:].T, 0, np.inf)
        settings = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-6, "maxiter": 300}
        settings["constraints"] = margins if self.survey.shape[1] > 1 else ()
        searches = (
            differential_evolution(
                lambda x: self.high(x.T)[:, 0], [(0, 1)] * self.inputs, seed=seed, **settings
            )
            for seed in range(3)
        )
        return min(found.fun for found in searches)

    def regret(self, x, optimum):
        """The best feasible run's shortfall, as a share of the way from the feasible median to the optimum.

        A margin may be missed by a thousandth of its spread, since some methods aim at exactly zero.
        """
        y = self.high(x)
        feasible = (y[:, 1:] >= -1e-3 * self.survey[:, 1:].std(axis=0)).all(axis=1)
        shortfall = y[feasible, 0].min(initial=np.inf) - optimum
        median = np.median(self.survey[(self.survey[:, 1:] >= 0).all(axis=1), 0])
        return float(np.clip(shortfall / (median - optimum), LEAST_REGRET, 1))


def camel(x, error):
    """The six-hump camel, with a disc cut out of its best basin. The cheap level favours the other one."""
    a, b = 3.6 * x[:, 0] - 1.8, 2.2 * x[:, 1] - 1.1
    height = (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2 + 0.35 * b
    outside = np.hypot(a - 0.2 - 0.1 * error, b + 0.75) - 0.3 + 0.05 * error
    return np.c_[height - error * (0.6 * b + 0.3 * np.sin(2 * a)), outside]


def wells(x, error):
    """Three wells on a slope. The cheap level has them moved, and ranks them wrongly."""
    centres = np.array([[0.2, 0.75, 0.3, 0.6], [0.7, 0.25, 0.65, 0.3], [0.75, 0.8, 0.25, 0.8]])
    centres = centres + error * np.array([0.04, -0.03, 0.05, 0.0])
    depths = np.array([1.0, 0.8, 0.6]) + error * np.array([-0.25, 0.2, 0.05])
    squares = ((x[:, None] - centres) ** 2 * [7, 9, 5, 4]).sum(axis=2)
    return (0.15 * x[:, 3] * (1 + error * x[:, 0]) - np.exp(-squares) @ depths)[:, None]


def pits(x, error):
    """Narrow pits in five inputs: most of the box is flat."""
    rng = np.random.default_rng(3)
    centres, rates = rng.uniform(0.15, 0.85, (4, 5)), rng.uniform(1, 14, (4, 5))
    moved = x[:, None] - centres - error * rng.normal(0, 0.04, (4, 5))
    depths = np.array([2.0, 1.7, 1.2, 1.0]) + error * np.array([-0.3, 0.1, 0.1, -0.2])
    return -(np.exp(-(rates * moved**2).sum(axis=2)) @ depths)[:, None]


def ridges(x, error):
    """Three long pits in six inputs. The cheap level has them moved, and the second deepest."""
    rng = np.random.default_rng(8)
    centres, rates = rng.uniform(0.15, 0.85, (3, 6)), rng.choice([0.5, 4, 12], (3, 6))
    moved = x[:, None] - centres - error * rng.normal(0, 0.04, (3, 6))
    depths = np.array([2.0, 1.8, 1.0]) + error * np.array([-0.3, 0.2, 0.0])
    return -(np.exp(-(rates * moved**2).sum(axis=2)) @ depths)[:, None]


def spar(x, error):
    """The mass of a tapered box spar, within its stress and deflection. The cheap one has no shear lag."""
    height, width, cap, taper = (np.array([0.1, 0.04, 0.003, 0.3]) + x * [0.15, 0.08, 0.007, 0.6]).T[
        ..., None
    ]
    along = np.linspace(0.025, 0.975, 20)
    local = 1 - (1 - taper) * along
    area = 2 * width * cap * local + 0.004 * height * local
    lag = 1 / (1 + (1 - error) * 3 * width)
    inertia = (
        lag * width * cap * local * (height * local) ** 2 / 2 + (1 - error) * (height * local) ** 3 / 3e3
    )
    moment = 2e4 * (1 - along) ** (2 + 0.3 * (1 - error))
    stress = (moment * height * local / 2 / inertia).max(axis=1)
    deflection = (moment * (1 - along) / (7e10 * inertia)).mean(axis=1) * 25
    mass = 2700 * 5 * area.mean(axis=1) + (1 - error) * 60 * height[:, 0] ** 2
    return np.c_[mass, 1 - stress / 2.2e8, 1 - deflection / 0.22]


def rotor(x, error):
    """The power to hover with a given thrust, by blade elements. The cheap one has no tip loss or stall."""
    lower, upper = np.array([0.05, 0.02, 12, 3, -3, 130]), np.array([0.16, 0.1, 26, 12, 3, 220])
    root, tip, root_pitch, tip_pitch, bow, speed = (lower + x * (upper - lower)).T[..., None]
    r = np.linspace(0.22, 0.98, 20)
    solidity = 3 * (root + (tip - root) * r) / np.pi
    pitch = np.radians(root_pitch + (tip_pitch - root_pitch) * r + 4 * bow * r * (1 - r))
    slope, loss = 5.7 / np.sqrt(1 - (1 - error) * (speed * r / 340) ** 2), 1.0
    for _ in range(5):
        inflow = (
            solidity * slope / (16 * loss) * (np.sqrt(1 + 32 * loss * pitch * r / (solidity * slope)) - 1)
        )
        loss = error + (1 - error) * 2 / np.pi * np.arccos(np.exp(-1.5 * (1 - r) / inflow))
    lift = slope * (pitch - inflow / r)
    drag = 0.009 + 0.008 * lift**2 + (1 - error) * (0.012 * lift**6 + 0.02 * (speed * r / 240) ** 8)
    thrust = (solidity * lift * r**2).mean(axis=1) * 1.46 * speed[:, 0] ** 2
    power = (solidity * (lift * inflow / r + drag) * r**3).mean(axis=1) * 1.46 * speed[:, 0] ** 3
    return np.c_[power / 1e3, thrust / 1300 - 1]


def _section(x, error, reynolds, angles):
    """NeuralFoil's smallest network with early transition, or a large one, on a family of CST sections."""
    import neuralfoil

    along = np.linspace(0, 1, 8)[:, None]
    thickness = 0.12 + 0.08 * x[:, 0] + (0.14 * x[:, 1] - 0.07) * (2 * along - 1)
    camber = 0.25 * x[:, 2] + (0.2 * x[:, 3] - 0.1) * (2 * along - 1)
    camber = camber + (0.16 * x[:, 5] - 0.08) * np.cos(2 * np.pi * along) if x.shape[1] > 5 else camber
    alpha = angles[0] + (angles[1] - angles[0]) * x[:, 4]
    shape = {"upper_weights": camber + thickness, "lower_weights": camber - thickness}
    shape |= {"leading_edge_weight": 0 * alpha, "TE_thickness": 0 * alpha}
    size = "xxsmall" if error else "xlarge"
    return neuralfoil.get_aero_from_kulfan_parameters(shape, alpha, reynolds, 9 - 3 * error, model_size=size)


def glider(x, error):
    """The best lift over drag of a section, with a limit on its pitching moment."""
    aero = _section(x, error, 5e5, (1, 8))
    return np.c_[-aero["CL"] / aero["CD"], aero["CM"] + 0.08]


def racer(x, error):
    """The least drag of a section at a lift of 0.5 or more."""
    aero = _section(x, error, 2e6, (-1, 5))
    return np.c_[1e3 * aero["CD"], aero["CL"] - 0.5]


def polar(x, error):
    """Drag against lift."""
    aero = _section(x, error, 8e5, (0, 9))
    return np.c_[1e3 * aero["CD"], -aero["CL"]]


def stiff_spar(x, error):
    """Mass against deflection, within the stress."""
    mass, stress, deflection = spar(x, error).T
    return np.c_[mass, 1 - deflection, stress]


def shell(x, error):
    """Three objectives, whose front is an eighth of a sphere. The cheap level misplaces it."""
    radius = 1 + 2 * ((x[:, 2:] - 0.35 - 0.2 * error - 0.2 * x[:, :1]) ** 2).sum(axis=1)
    up, around = (np.pi / 2 * x[:, :2] * (1 - 0.1 * error)).T
    return radius[:, None] * np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]


DESIGNS = {
    "camel": Design(camel, 2),
    "wells": Design(wells, 4),
    "spar": Design(spar, 4),
    "pits": Design(pits, 5),
    "racer": Design(racer, 5),
    "ridges": Design(ridges, 6),
    "rotor": Design(rotor, 6),
    "glider": Design(glider, 6),
}
FRONTS = {
    "stiff spar": Design(stiff_spar, 4, objectives=2),
    "polar": Design(polar, 5, objectives=2),
    "shell": Design(shell, 4, objectives=3),
}
