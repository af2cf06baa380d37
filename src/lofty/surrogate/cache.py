"""The fitted part of a model file. Its classes may change freely: a cache that is stale is fitted again."""

import dataclasses
from typing import Any

from lofty.discrepancy.discretisation import Meshes
from lofty.discrepancy.encoding import Encoding
from lofty.discrepancy.features import Features
from lofty.discrepancy.kernel import Hyperparameters
from lofty.discrepancy.observations import Mirror, Observations
from lofty.discrepancy.posterior import Posterior
from lofty.discrepancy.process import Process
from lofty.discrepancy.response import Response
from lofty.discrepancy.sampler import Particles
from lofty.discrepancy.scatter import Scatter
from lofty.discrepancy.sources import Sources
from lofty.discrepancy.transform import Transform
from lofty.discrepancy.units import Units
from lofty.fields.alignment import Aligned
from lofty.fields.mapping import FieldMapping
from lofty.fields.model import FieldModel
from lofty.fields.modes import ModalBasis
from lofty.fields.symmetry import SymmetricField
from lofty.gp.cokriging import Cokriging, Level
from lofty.gp.kernel import Kernel
from lofty.gp.kriging import Kriging
from lofty.gp.outliers import Outliers
from lofty.gp.warp import Scaling
from lofty.networks.evidence import Evidence
from lofty.networks.layers import Network, Trained
from lofty.networks.model import HiddenError, NetworkModel
from lofty.networks.options import CriterionWeights
from lofty.surrogate.archive import Reader

VERSION = 1
"""Raise it when old fits should give way to new ones, even though they still give their stored answers."""
PARTS = (
    *(Encoding, Mirror, Posterior, Response, Scatter, Transform, Units),
    *(Features, Hyperparameters, Observations, Meshes, Particles, Process, Sources),
    *(Cokriging, Kernel, Kriging, Level, Outliers, Scaling),
    *(CriterionWeights, Evidence, HiddenError, Network, NetworkModel, Trained),
    *(Aligned, FieldMapping, FieldModel, ModalBasis, SymmetricField),
)
"""The only classes that a cache can make."""


def pack(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [pack(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    if type(value) not in PARTS:
        raise TypeError(f"{type(value).__name__} is not among the parts of a model file")
    fields = {field.name: pack(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return {"part": type(value).__name__, "fields": fields}


def unpack(value: Any, array: Reader) -> Any:
    if isinstance(value, list):
        return tuple(unpack(item, array) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return array(value)
    part = {part.__name__: part for part in PARTS}[value["part"]]
    return part(**{name: unpack(field, array) for name, field in value["fields"].items()})
