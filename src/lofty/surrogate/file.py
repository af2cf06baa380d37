"""The model file: a NumPy archive of arrays, with JSON that says how they fit together. Never pickle."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lofty.data.runs import Dataset, Runs
from lofty.data.space import Space
from lofty.data.writing import replacing
from lofty.errors import DataError
from lofty.models.bayes.features import Features
from lofty.models.bayes.logarithm import Exponential
from lofty.models.bayes.model import Average
from lofty.models.bayes.terms import Patches, Polynomials, Terms
from lofty.models.bayes.transfer import Transfer
from lofty.models.guards import Guards
from lofty.models.hierarchical import Hierarchy
from lofty.models.kernel import Kernel
from lofty.models.kriging import Kriging
from lofty.models.network.evidence import Evidence
from lofty.models.network.layers import Network, Trained
from lofty.models.network.model import HiddenError, NetworkModel
from lofty.models.network.options import CriterionWeights, LossWeights, NetworkOptions
from lofty.models.per_output import PerOutput
from lofty.models.warp import Scaling
from lofty.surrogate.methods import NoOptions

FORMAT = 1
MOST_BYTES = 4 * 2**30

PARTS = (
    Average,
    CriterionWeights,
    Dataset,
    Evidence,
    Exponential,
    Features,
    Guards,
    HiddenError,
    Hierarchy,
    Kernel,
    Kriging,
    LossWeights,
    Network,
    NetworkModel,
    NetworkOptions,
    NoOptions,
    Patches,
    PerOutput,
    Polynomials,
    Runs,
    Scaling,
    Space,
    Terms,
    Trained,
    Transfer,
)
"""The only classes that a file can make. Their names and fields are the format."""


def write_model(path: Path, fields: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}
    layout = {"lofty_format": FORMAT, "fields": {name: _pack(part, arrays) for name, part in fields.items()}}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, layout=np.frombuffer(json.dumps(layout).encode(), dtype=np.uint8), **arrays)


@contextmanager
def reading_model(path: Path) -> Iterator[dict[str, Any]]:
    """The model's fields. An error in putting them together is blamed on the file."""
    if not path.is_file():
        raise DataError(f"There is no model file {path}. Make one with `lofty fit` or `model.save`.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            _check_size(path)
            layout = json.loads(archive["layout"].tobytes())
            if layout["lofty_format"] > FORMAT:
                raise DataError(
                    f"{path} has format {layout['lofty_format']}, and this lofty reads up to {FORMAT}. "
                    "Upgrade lofty to open it."
                )
            arrays = dict(archive)
            yield {name: _unpack(part, arrays) for name, part in layout["fields"].items()}
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(
            f"{path} is not a lofty model, or is cut short or damaged. Copy or fit it again."
        ) from error


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError),
    *(ValueError, LookupError, TypeError, AttributeError, AssertionError),
)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    if size > MOST_BYTES:
        raise DataError(
            f"{path} unpacks to {size / 2**30:.1f} GB, and a model is at most {MOST_BYTES >> 30} GB."
        )


def _pack(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray):
        # Members share their cheap level's arrays, which are most of the file.
        name = next((name for name, known in arrays.items() if known is value), f"array_{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, tuple | list):
        return [_pack(item, arrays) for item in value]
    if dataclasses.is_dataclass(value):
        if type(value) not in PARTS:
            raise TypeError(f"{type(value).__name__} is not among the parts of a model file")
        fields = {
            field.name: _pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)
        }
        return {"part": type(value).__name__, "fields": fields}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    part = {part.__name__: part for part in PARTS}[value["part"]]
    return part(**{name: _unpack(field, arrays) for name, field in value["fields"].items()})
