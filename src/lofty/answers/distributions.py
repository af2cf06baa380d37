"""SciPy's distributions, to and from the text by which files and commands name them."""

import ast
from functools import cache
from typing import Any

import numpy as np

from lofty import limits
from lofty.errors import DataError
from lofty.names import suggestion

_ALIASES = {"normal": "norm"}
_EXAMPLES = "normal(4, 0.5), uniform(low=4, high=11) or weibull_min(2, scale=8)"


def distribution(name: str, given: Any) -> Any:
    """The checked distribution of the input `name`, from one of SciPy's or from its text."""
    found = _parsed(name, given) if isinstance(given, str) else given
    try:
        with np.errstate(all="ignore"):
            median = quantiles(found, 0.5)
    except (AttributeError, TypeError, ValueError):
        median = None
    if median is None or np.ndim(median) or found in _families().values():
        raise DataError(
            f"The uncertain input {name} needs one distribution, such as scipy.stats.norm(4, 0.5) or the "
            f"text 'normal(4, 0.5)', not {given!r:.60}."
        )
    if not np.isfinite(median):
        raise DataError(
            f"The distribution of {name} has impossible parameters, such as a scale of 0 or less."
        )
    return found


def quantiles(found: Any, shares: Any) -> Any:
    """SciPy has two kinds of distribution, which name this differently."""
    return found.icdf(shares) if hasattr(found, "icdf") else found.ppf(shares)


def is_bounded(found: Any) -> bool:
    return bool(np.isfinite(found.support()).all())


def as_text(found: Any) -> Any:
    """The text of a distribution, or the distribution itself if it has no name, as a histogram has none."""
    family: Any = getattr(found, "dist", None)
    if family is None or any(map(np.ndim, (*found.args, *found.kwds.values()))):
        return found
    if not isinstance(_families().get(family.name), type(family)):
        return found
    keys = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    parameters = dict(zip(keys, found.args, strict=False)) | found.kwds
    return f"{family.name}({', '.join(f'{key}={float(value)!r}' for key, value in parameters.items())})"


@cache
def _families() -> dict[str, Any]:
    """By name. A family, such as scipy.stats.norm, has no parameters yet."""
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    return {name: one for name, one in vars(stats).items() if isinstance(one, kinds)}


def _parsed(name: str, text: str) -> Any:
    limits.check(len(text), limits.EXPRESSION_CHARACTERS, "characters", f"The distribution of {name}")
    unreadable = DataError(f"Cannot read {text!r:.80} as the distribution of {name}. Write {_EXAMPLES}.")
    try:
        call = ast.parse(text.strip().replace("−", "-"), mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise unreadable
        numbers = [float(ast.unparse(node)) for node in call.args]
        named = {str(word.arg): float(ast.unparse(word.value)) for word in call.keywords}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise unreadable from None
    kind = _ALIASES.get(call.func.id.lower(), call.func.id.lower())
    known = list(_families())
    if kind not in known:
        raise DataError(
            f"SciPy has no distribution {kind!r}, which is given for {name}.{suggestion(kind, known)} "
            f"Write {_EXAMPLES}."
        )
    if kind == "uniform" and len(numbers) == 2:
        first, second = (f"{number:g}" for number in numbers)
        raise DataError(
            f"{text!r} is ambiguous, since SciPy takes the second number for the width. For {name}, write "
            f"uniform(low={first}, high={second}), or else uniform(loc={first}, scale={second})."
        )
    if kind == "uniform" and named.keys() == {"low", "high"}:
        named = {"loc": named["low"], "scale": named["high"] - named["low"]}
    try:
        return _families()[kind](*numbers, **named)
    except TypeError:
        raise unreadable from None
