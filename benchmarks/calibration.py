"""Simulation-based calibration of `auto`'s sampler (Talts et al., 2018), and its convergence on many rows.

Data is drawn from the model's own prior, and fitted. If the sampler is right, the truth's rank among the
posterior's draws is uniform. The prior is scaled by a pilot's results, and both stay as they are throughout.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import kstest, norm, qmc

from lofty.data.runs import Runs
from lofty.discrepancy.inference import Model, sample
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.parameters import Parameters
from lofty.discrepancy.sampler import Particles, likelihood_of
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.transform import Transform
from lofty.gp.cokriging import Cokriging
from lofty.gp.threads import one_thread


@dataclass(frozen=True)
class InTheSameUnits(Model):
    def settled(self, particles):
        return self, particles


def pilot(rows, rng):
    """A model of `rows` runs and one more point, at which the truth is ranked."""
    low, x = (qmc.LatinHypercube(3, rng=rng).random(count) for count in (60, rows + 1))
    cheap, y = (np.sin(3 * each[:, :1]) + each[:, 1:2] * each[:, 2:] for each in (low, x))
    sources = Sources(Cokriging().extended(Runs.of(low, cheap), Cokriging()))
    model = Model.of(Observations.of(Runs.of(x, y + 0.3 * x[:, 1:2] ** 2), None), sources, low)
    units = (model.summary.units(Transform()),)
    return InTheSameUnits(model.rows, model.features, model.summary, units, np.ones(1), model.prior)


def ranks(model, rng):
    """Of a new run's result, and of the common level of the discrepancy."""
    z = rng.normal(size=(1, model.prior.size))
    slabs = rng.logistic(size=(1, len(model.prior.slab_chances))) < Parameters(model.prior, z).slab_odds
    truth = Particles(z, slabs, np.zeros((1, len(model.rows)), dtype=bool), np.zeros(1, dtype=int))
    problem = model.problem(model.rows)
    drawn = likelihood_of(model.prior, problem, truth)[0]
    latent = (
        problem.targets[0]
        - drawn.residuals[0]
        + np.linalg.solve(drawn.whiteners[0], rng.normal(size=len(model.rows)))
    )
    rows = replace(model.rows, y=model.units[0].restore(latent))
    fitted, particles = sample(replace(model, rows=rows[:-1]), rng)
    at = fitted.process(particles).at(rows.x[-1:])
    result = norm.cdf(latent[-1], at.means, np.sqrt(np.maximum(at.paired(at), 0) + at.noise)).mean()
    return result, (np.sum(particles.z[:, 0] < z[0, 0]) + rng.random()) / (len(particles) + 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[15, 100])
    parser.add_argument("--trials", type=int, nargs="+", default=[300, 40])
    arguments = parser.parse_args()
    print("| Rows | Trials | Rank of | Share in each fifth | In the middle 95 % | p of uniformity |")
    print("|---" * 6 + "|")
    for rows, trials in zip(arguments.rows, arguments.trials, strict=True):
        rng = np.random.default_rng(rows)
        with one_thread():
            model = pilot(rows, rng)
            found = np.array([ranks(model, rng) for _ in range(trials)])
        for name, each in zip(("a new run", "the common level"), found.T, strict=True):
            fifths = ", ".join(f"{share:.2f}" for share in np.histogram(each, 5, (0, 1))[0] / trials)
            inside = np.mean(abs(each - 0.5) < 0.475)
            uniform = kstest(each, "uniform").pvalue
            print(f"| {rows} | {trials} | {name} | {fifths} | {inside:.2f} | {uniform:.2f} |", flush=True)


if __name__ == "__main__":
    main()
