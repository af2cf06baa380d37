"""Accurate surrogates of expensive solvers, from many cheap runs and very few expensive ones."""

import importlib
from typing import TYPE_CHECKING, Any

from lofty.errors import (
    DataError,
    DataWarning,
    ExtrapolationWarning,
    Infeasible,
    LoftyError,
    NotInstalled,
    RunFailed,
)

if TYPE_CHECKING:
    from lofty.data.fields import Field as Field
    from lofty.fields.files import read_field as read_field
    from lofty.io.readers import read as read
    from lofty.networks.options import CriterionWeights as CriterionWeights
    from lofty.networks.options import LossWeights as LossWeights
    from lofty.networks.options import NetworkOptions as NetworkOptions
    from lofty.optimization.optimize import optimize as optimize
    from lofty.solvers.base import Solver as Solver
    from lofty.study.study import Study as Study
    from lofty.surrogate.loading import load as load
    from lofty.surrogate.model import Surrogate as Surrogate
    from lofty.workflows.fit import fit as fit

# Loaded on first use, so that the command line starts without SciPy or pandas.
_HOMES = {
    "CriterionWeights": "lofty.networks.options",
    "Field": "lofty.data.fields",
    "LossWeights": "lofty.networks.options",
    "NetworkOptions": "lofty.networks.options",
    "Solver": "lofty.solvers.base",
    "Study": "lofty.study.study",
    "Surrogate": "lofty.surrogate.model",
    "fit": "lofty.workflows.fit",
    "load": "lofty.surrogate.loading",
    "optimize": "lofty.optimization.optimize",
    "read": "lofty.io.readers",
    "read_field": "lofty.fields.files",
}

__all__ = [
    "DataError",
    "DataWarning",
    "ExtrapolationWarning",
    "Infeasible",
    "LoftyError",
    "NotInstalled",
    "RunFailed",
]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lofty' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
