"""The check on a shipped solver's numeric options and inputs."""

import math
from numbers import Real

from lofty.errors import DataError


def check_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise DataError(f"{name} must be a number, not {value!r}.")
    if not least <= float(value) <= most:
        raise DataError(f"{name} must be from {least:g} to {most:g}, not {value}.")
