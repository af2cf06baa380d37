"""The fitted part of a model file. Its classes may change freely: a cache that is stale is fitted again."""

import dataclasses
from typing import Any

from lofty.fields.alignment import Aligned
from lofty.fields.mapping import Mapping
from lofty.fields.model import FieldModel
from lofty.fields.modes import Basis
from lofty.models.bayes.features import Features
from lofty.models.bayes.observations import Observations
from lofty.models.bayes.transfer import Frame, Transfer
from lofty.models.encoding import Encoded, Encoding
from lofty.models.guards import Guards
from lofty.models.hierarchical import Hierarchy
from lofty.models.kernel import Kernel
from lofty.models.kriging import Kriging
from lofty.models.network.evidence import Evidence
from lofty.models.network.layers import Network, Trained
from lofty.models.network.model import HiddenError, NetworkModel
from lofty.models.network.options import CriterionWeights
from lofty.models.posterior import Posterior, Response
from lofty.models.selection import Selection
from lofty.models.untested import Smooth, Untested
from lofty.models.warp import Scaling
from lofty.surrogate.archive import Reader

VERSION = 1
"""Raise it when old fits should give way to new ones, even though they still give their stored answers."""
PARTS = (
    *(Encoded, Encoding, Posterior, Response, Smooth, Untested, Selection, Guards),
    *(Features, Frame, Observations, Transfer, Hierarchy, Kernel, Kriging, Scaling),
    *(CriterionWeights, Evidence, HiddenError, Network, NetworkModel, Trained),
    *(Aligned, Basis, FieldModel, Mapping),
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
