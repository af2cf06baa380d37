"""The exceptions."""

import importlib.util


class LoftyError(Exception):
    """Something that the user can mend. The message names the cause and the mend."""


class DataError(LoftyError, ValueError):
    """Bad data, or a bad argument."""


class NotInstalled(LoftyError):
    """A program or an optional package is missing."""


class RunFailed(LoftyError):
    """A solver run gave no usable result. The message is the reason."""


class Infeasible(LoftyError):
    """No design meets the constraints."""


class ExtrapolationWarning(UserWarning):
    """A prediction was asked for outside the range of the data."""


class DataWarning(UserWarning):
    """The data can be used, but may not mean what was intended."""


def require(module: str, extra: str) -> None:
    """Raise, naming the install command, unless an optional package is there."""
    if importlib.util.find_spec(module) is None:
        raise NotInstalled(f"This needs {module}. In lofty's source folder, run: pip install '.[{extra}]'")
