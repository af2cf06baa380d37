"""The arguments of `Study`, as they follow from the `Spec`."""

import textwrap
from collections.abc import Mapping, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from lofty.names import suggestion
from lofty.study.spec.spec import Spec
from lofty.study.spec.values import GOAL_KEYS

_POSITIONAL = (
    *("bounds", "outputs", "levels", "runs", "initial", "constraints", "method", "seed", "options"),
    *("path", "sweep", "fields", "symmetry", "limits"),
)
"""Their order is released. All others are given by name."""
_PATH = "A folder in which every run is stored. The study carries on from what is there."
_FIELDS = {field.alias or name: field for name, field in Spec.model_fields.items()}


def _parameter(name: str) -> Parameter:
    kind = Parameter.POSITIONAL_OR_KEYWORD if name in _POSITIONAL else Parameter.KEYWORD_ONLY
    if name not in _FIELDS:
        return Parameter(name, kind, default=None)
    return Parameter(
        name, kind, default=Parameter.empty if _FIELDS[name].is_required() else _FIELDS[name].default
    )


_NAMES = dict.fromkeys([*_POSITIONAL, *GOAL_KEYS, *(name for name in _FIELDS if name != "goal")])
SIGNATURE = Signature([*map(_parameter, _NAMES)])


def described() -> str:
    """The section `Args` of a docstring."""
    names: dict[str, list[str]] = {}
    for name in _NAMES:
        text = _PATH if name == "path" else _FIELDS["goal" if name in GOAL_KEYS else name].description
        names.setdefault(str(text), []).append(name)
    return "Args:\n" + textwrap.indent(
        "\n".join(f"{', '.join(names[text])}: {text}" for text in names), "    "
    )


def spec_and_path(args: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Spec, Path | None]:
    for name in (name for name in keywords if name not in _NAMES):
        raise TypeError(f"Study() got an unexpected keyword argument {name!r}.{suggestion(name, _NAMES)}")
    settings = SIGNATURE.bind(*args, **keywords).arguments
    path = settings.pop("path", None)
    goal = {key: settings.pop(key) for key in GOAL_KEYS if key in settings}
    return Spec.of(settings | {"goal": goal}), None if path is None else Path(path).expanduser()
