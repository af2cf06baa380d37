"""SMT and BoTorch, used as their manuals show. Each takes two levels of (X, y) in the unit box."""

import warnings

import numpy as np
from contest import score, spread_rows
from joblib import Memory


class SmtMfk:
    name = "SMT MFK"

    def __init__(self, low, high):
        from smt.applications import MFK

        self.model = MFK(theta0=[1.0] * low[0].shape[1], print_global=False)
        self.model.set_training_values(*low, name=0)
        self.model.set_training_values(*high)
        with warnings.catch_warnings(action="ignore"):
            self.model.train()

    def predict(self, x):
        return self.model.predict_values(x)[:, 0]

    def std(self, x):
        return np.sqrt(abs(self.model.predict_variances(x)[:, 0]))

    def interval(self, x):
        half = 1.96 * self.std(x)
        return self.predict(x) - half, self.predict(x) + half


class BotorchMultiTask:
    name = "BoTorch MultiTaskGP"

    def __init__(self, low, high):
        import torch
        from botorch.fit import fit_gpytorch_mll
        from gpytorch.mlls import ExactMarginalLogLikelihood

        torch.manual_seed(0)
        torch.set_num_threads(1)
        x = torch.cat([self._tagged(low[0], 0), self._tagged(high[0], 1)])
        with warnings.catch_warnings(action="ignore"):
            self.model = self._build(x, torch.tensor(np.r_[low[1], high[1]][:, None]))
            fit_gpytorch_mll(ExactMarginalLogLikelihood(self.model.likelihood, self.model))

    def predict(self, x):
        return self._posterior(x).mean.detach().numpy()[:, 0]

    def interval(self, x):
        half = 1.96 * self._posterior(x).variance.sqrt().detach().numpy()[:, 0]
        return self.predict(x) - half, self.predict(x) + half

    def _build(self, x, y):
        from botorch.models import MultiTaskGP

        return MultiTaskGP(x, y, task_feature=-1, output_tasks=[1])

    def _posterior(self, x):
        with warnings.catch_warnings(action="ignore"):
            return self.model.posterior(self._tagged(x, 1), observation_noise=True)

    @staticmethod
    def _tagged(x, level):
        import torch

        return torch.tensor(np.column_stack([x, np.full(len(x), float(level))]))


class BotorchFidelity(BotorchMultiTask):
    name = "BoTorch multi-fidelity GP"

    def _build(self, x, y):
        from botorch.models import SingleTaskMultiFidelityGP

        return SingleTaskMultiFidelityGP(x, y, data_fidelities=[x.shape[1] - 1])


PEERS = (SmtMfk, BotorchMultiTask, BotorchFidelity)


@Memory(".benchmarks", verbose=0).cache
def peer_score(peer, problem, seed):
    try:
        return score(peer(*problem.levels(spread_rows(problem, seed))), problem)
    except Exception as error:  # A peer that cannot fit a problem is left out of its average.
        warnings.warn(f"{peer.name} failed on {problem.family}: {error!r:.80}", stacklevel=1)
        return np.nan, np.nan
