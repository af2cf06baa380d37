"""What a solver is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lofty.data.fields import Field

Point = dict[str, Any]
"""Numbers by name. For a solver, a choice is its text, and an input of whole numbers is an int."""
Result = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A run's numbers and Fields by name or, from a sweep, one row for each value of the swept inputs."""


class Solver(ABC):
    """A solver that needs a program or files. A plain function of one point needs no subclass."""

    needs_folder = True
    """Whether a study that has no folder must lend this solver a temporary one."""

    def check(self) -> None:  # noqa: B027
        """Raise `LoftyError` if this solver cannot run here. Called before any budget is spent."""

    @abstractmethod
    def run(self, point: Point, folder: Path) -> Result:
        """Solve one point in its own existing folder, or raise `RunFailed` with the reason."""

    def as_written(self, point: Point) -> Point:
        """The point as the solver will get it, if its input file rounds it. That is what a study stores."""
        return point

    def collect(self, folder: Path) -> Result | None:
        """Read a finished run's results from its folder again. None if this solver cannot."""
        return None

    def read_field(self, name: str, row: Point, folder: Path) -> "Field | None":
        """The field `name`, which `run` did not return, from the run's `folder`. `row` has its results.

        None if there is no such field. A solver that has this can add a field to runs already made.
        """
        return None

    def salvage(self, folder: Path) -> Result | None:
        """The results in the `folder` of a run whose end nobody saw, if surely whole. None repeats it."""
        return None
