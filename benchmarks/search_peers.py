"""Other libraries' searches. Each gives the expensive points that it ran, and is remembered on disk."""

import tempfile
import warnings

import numpy as np
from designs import DESIGNS, FRONTS
from joblib import Memory
from scipy.stats import qmc
from searching import front_of, hypervolume, true_front

remembered = Memory(".benchmarks", verbose=0).cache


@remembered
def optimum(name):
    return DESIGNS[name].optimum()


@remembered
def mfsego(name, ratio, budget, seed):
    """smt-optim with its defaults. It may overrun the budget by its last run, which is left to it."""
    from smt_optim import minimize

    design = DESIGNS[name]

    def both(column):
        return [lambda x, solve=solve: solve(x)[0, column] for solve in (design.low, design.high)]

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        state = minimize(
            both(0),
            np.array([[0.0, 1.0]] * design.inputs),
            method="mfsego",
            costs=[1 / ratio, 1],
            max_iter=1000,
            max_budget=budget,
            constraints=[{"fun": both(at), "lower": 0.0} for at in range(1, design.survey.shape[1])],
            driver_kwargs={"seed": seed, "results_dir": f"{folder}/results"},
            verbose=False,
        )
    return np.array([sample.x for sample in state.dataset.get_by_fidelity(1)])


@remembered
def qlognehvi(name, cheap, expensive, reference, seed, both_levels):
    """BoTorch, from five expensive runs and then two at a time, with a cheap run at each.

    With `both_levels` each output is a MultiTaskGP of all runs, and otherwise a GP of the expensive ones.
    """
    import torch
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.acquisition.multi_objective.objective import IdentityMCMultiOutputObjective
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import ModelListGP, MultiTaskGP, SingleTaskGP
    from botorch.optim import optimize_acqf
    from botorch.sampling import SobolQMCNormalSampler
    from gpytorch.mlls import ExactMarginalLogLikelihood

    design = FRONTS[name]
    torch.manual_seed(seed)
    count, outputs = design.objectives, design.survey.shape[1]
    spread = design.survey.std(axis=0)
    spaced = qmc.LatinHypercube(design.inputs, seed=seed, optimization="random-cd")
    filling, x = spaced.random(cheap - expensive), spaced.random(5)

    def fitted(column):
        """BoTorch maximises, and takes a constraint as met below zero, so every output changes sign."""
        high = -design.high(x)[:, [column]] / spread[column]
        if both_levels:
            low_x = np.vstack([filling, x])
            tasks = np.r_[np.zeros(len(low_x)), np.ones(len(x))]
            y = np.vstack([-design.low(low_x)[:, [column]] / spread[column], high])
            rows = torch.tensor(np.c_[np.vstack([low_x, x]), tasks])
            model = MultiTaskGP(rows, torch.tensor(y), design.inputs, output_tasks=[1])
        else:
            model = SingleTaskGP(torch.tensor(x), torch.tensor(high))
        return fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model)).model

    while len(x) < expensive:
        with warnings.catch_warnings(action="ignore"):
            acquisition = qLogNoisyExpectedHypervolumeImprovement(
                ModelListGP(*map(fitted, range(outputs))),
                (-np.array(reference) / spread[:count]).tolist(),
                torch.tensor(x),
                sampler=SobolQMCNormalSampler(torch.Size([64])),
                objective=IdentityMCMultiOutputObjective(list(range(count))),
                constraints=[lambda y, at=at: y[..., at] for at in range(count, outputs)] or None,
                prune_baseline=True,
            )
            box = torch.tensor([[0.0] * design.inputs, [1.0] * design.inputs], dtype=torch.double)
            chosen = optimize_acqf(
                acquisition,
                box,
                q=min(2, expensive - len(x)),
                num_restarts=6,
                raw_samples=256,
                options={"maxiter": 60},
                sequential=True,
                retry_on_optimization_warning=False,
            )[0]
        x = np.vstack([x, chosen.numpy()])
    return x


@remembered
def front(name):
    """A reference point a tenth beyond the true front's worst corner, and the true hypervolume."""
    y = true_front(FRONTS[name])
    reference = y.max(axis=0) + 0.1 * np.ptp(y, axis=0)
    return tuple(reference.tolist()), hypervolume(y, np.array(reference))


def shortfall(name, x):
    """The share of the true hypervolume that the runs at these points lack."""
    reference, whole = front(name)
    return 1 - hypervolume(front_of(FRONTS[name], x)[1], np.array(reference)) / whole
