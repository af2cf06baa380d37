"""The table of methods: each is a model with a sampler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lofty.data.runs import Runs
from lofty.errors import DataError
from lofty.models.base import Predictor
from lofty.models.bayes.fitting import fit_auto
from lofty.models.hierarchical import fit_hierarchical
from lofty.models.network.fitting import fit_alone, fit_transferred
from lofty.models.network.options import NetworkOptions
from lofty.sampling.base import Sampler
from lofty.sampling.criterion_samplers import best_of_pool, gpr_assisted
from lofty.sampling.criterion_search import fit_active, fit_active_kriging
from lofty.sampling.designs import latin_hypercube
from lofty.sampling.variance import reduce_variance


@dataclass(frozen=True)
class NoOptions:
    """The options of a method that needs none."""


@dataclass(frozen=True)
class Method:
    fit: Callable[[Sequence[Runs], Any, int, Predictor | None], Predictor]
    """Takes the levels in the unit box, the options, the seed, and an earlier fit that may save time."""
    choose: Sampler
    options: type[Any] = NoOptions
    pairs_cheap_runs: bool = False
    """Whether a live cheap solver is also run at each expensive point."""

    def checked(self, options: object) -> Any:
        """The options to use: those given, or the defaults."""
        if options is None or type(options) is self.options:
            return options or self.options()
        wanted = "no options" if self.options is NoOptions else f"options=lofty.{self.options.__name__}(...)"
        raise DataError(f"This method takes {wanted}, not {type(options).__name__}.")


METHODS = {
    "auto": Method(fit_auto, reduce_variance, pairs_cheap_runs=True),
    "atl": Method(fit_active, gpr_assisted, NetworkOptions),
    "atl-kriging": Method(fit_active_kriging, gpr_assisted, NetworkOptions),
    "atl-pool": Method(fit_active, best_of_pool, NetworkOptions),
    "msd": Method(fit_transferred, latin_hypercube, NetworkOptions),
    "mse": Method(fit_alone, latin_hypercube, NetworkOptions),
    "hk": Method(fit_hierarchical, latin_hypercube),
}


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise DataError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    return METHODS[name]
