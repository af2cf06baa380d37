"""The table of methods: each is a model with the sampler that it uses when a study has no goal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lofty.acquisition.base import Sampler
from lofty.acquisition.designs import latin_hypercube
from lofty.acquisition.variance import reduce_variance
from lofty.data.runs import Dataset, Runs
from lofty.discrepancy.outputs import Output, fit_auto, fit_hierarchical
from lofty.discrepancy.posterior import Posterior
from lofty.discrepancy.response import Response
from lofty.errors import DataError
from lofty.gp.cokriging import Cokriging
from lofty.gp.predictor import Predictor
from lofty.networks.criterion_samplers import best_of_pool, gpr_assisted
from lofty.networks.criterion_search import fit_active, fit_active_kriging
from lofty.networks.options import NetworkOptions
from lofty.networks.transfer import fit_alone, fit_transferred
from lofty.surrogate.preparation import choose_encoding, prepared, scattered_points

Fit = Callable[[Dataset, Any, int, Predictor | None], Predictor]
"""Takes the data, the options, the seed, and an earlier fit that may save time."""


@dataclass(frozen=True)
class NoOptions:
    """The options of a method that needs none."""


@dataclass(frozen=True)
class Method:
    fit: Fit
    choose: Sampler
    options: type[Any] = NoOptions
    pairs_cheap_runs: bool = False
    """Whether a live cheap solver is also run at each expensive point."""
    weighs_levels: bool = False
    """Whether its posterior spans the levels, so that a goal or a budget can take its sampler's place."""

    def checked(self, options: object) -> Any:
        """The options to use: those given, or the defaults."""
        if options is None or type(options) is self.options:
            return options or self.options()
        wanted = "no options" if self.options is NoOptions else f"options=lofty.{self.options.__name__}(...)"
        raise DataError(f"This method takes {wanted}, not {type(options).__name__}.")


def _process(fit_output: Callable[[Output, int], Response]) -> Fit:
    def fit(data: Dataset, options: object, seed: int, previous: Predictor | None) -> Predictor:
        encoding = choose_encoding(data)
        levels, *campaigns = (
            [prepared(runs, data.space, encoding)[0] for runs in each] for each in data.campaigns
        )
        probes = encoding(scattered_points(data))
        outputs = (
            Output(
                [runs.output(at) for runs in levels],
                [[runs.output(at) for runs in campaign] for campaign in campaigns],
                encoding.mirror(at),
                probes,
                previous.responses[at].fitted if isinstance(previous, Posterior) else Cokriging(),
            )
            for at in range(len(data.outputs))
        )
        posterior = Posterior(tuple(fit_output(output, seed) for output in outputs), encoding)
        return posterior.at_cell_size(data.mesh.predicted) if data.mesh else posterior

    return fit


def _network(fit_network: Callable[[Sequence[Runs], Any, int, Predictor | None], Predictor]) -> Fit:
    def fit(data: Dataset, options: object, seed: int, previous: Predictor | None) -> Predictor:
        if not data.outputs:
            raise DataError("The paper's networks need a scalar output. For a field alone, use auto or hk.")
        if data.symmetry:
            raise DataError("The paper's networks cannot take a symmetry. Use the method auto or hk.")
        return fit_network([prepared(runs, data.space)[0] for runs in data.levels], options, seed, previous)

    return fit


METHODS = {
    "auto": Method(_process(fit_auto), reduce_variance, pairs_cheap_runs=True, weighs_levels=True),
    "atl": Method(_network(fit_active), gpr_assisted, NetworkOptions),
    "atl-kriging": Method(_network(fit_active_kriging), gpr_assisted, NetworkOptions),
    "atl-pool": Method(_network(fit_active), best_of_pool, NetworkOptions),
    "msd": Method(_network(fit_transferred), latin_hypercube, NetworkOptions),
    "mse": Method(_network(fit_alone), latin_hypercube, NetworkOptions),
    "hk": Method(_process(fit_hierarchical), latin_hypercube, weighs_levels=True),
}


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise DataError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    return METHODS[name]
