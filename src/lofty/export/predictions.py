"""The columns in which predictions are written, by `lofty predict` and in an exported table."""

import numpy as np
import pandas as pd

from lofty.arrays import Array
from lofty.data.companions import companion_name
from lofty.export.model import Exportable

ENDS = ("", "_lower", "_upper")


def predictions(model: Exportable, x: Array, derivatives: bool = False) -> pd.DataFrame:
    """The inputs; each output with the ends of its 95 % interval; then, if asked, `dCL_dalpha` and so on."""
    space = model.data.space
    outputs = model.data.outputs
    names = [name + end for name in outputs for end in ENDS]
    numeric = [at for at, choices in enumerate(space.choices) if not choices]
    if derivatives:
        names += [companion_name(output, space.names[at]) for output in outputs for at in numeric]
    if not len(x):
        return pd.DataFrame(columns=[*space.names, *names])
    parts = [np.stack(model.predict_with_interval(x, 0.95), axis=2)]
    parts += [model.gradient(x)[..., numeric]] if derivatives else []
    values = pd.DataFrame(np.hstack([part.reshape(len(x), -1) for part in parts]), columns=names)
    return pd.concat([pd.DataFrame(space.columns(x)), values], axis=1)
