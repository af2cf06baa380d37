"""A Python solver that is named in a study file."""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lofty.errors import DataError, LoftyError
from lofty.solvers.base import Point, Result, Solver
from lofty.solvers.job import AnySolver
from lofty.solvers.scripts import module_files

if TYPE_CHECKING:
    from lofty.data.fields import Field


@dataclass(frozen=True)
class Imported(Solver):
    """Only the name travels to the process that runs it, so the solver itself need not be picklable."""

    name: str
    """`file.py:name` or `package.module:name`, of a function or a Solver."""
    options: dict[str, Any] = field(default_factory=dict)
    home: Path = field(default_factory=Path.cwd)
    """The folder to which the file, and paths among the options, are relative."""
    timeout: float | None = None
    scripts: dict[str, str] = field(default_factory=dict)
    """The fingerprints that `script_files` must still have when a run starts."""

    def script_files(self) -> list[Path]:
        """Its file; but not a module that is installed elsewhere."""
        source = self.name.rpartition(":")[0]
        return [self.home / source] if source.endswith(".py") else module_files(source, self.home)

    def check(self) -> None:
        with contextlib.chdir(self.home), contextlib.redirect_stdout(sys.stderr):
            solver = self._load()
            if isinstance(solver, Solver):
                solver.check()

    def run(self, point: Point, folder: Path) -> Result:
        solver = self.loaded()
        return solver.run(point, folder) if isinstance(solver, Solver) else solver(point)

    def collect(self, folder: Path) -> Result | None:
        solver = self.loaded()
        return solver.collect(folder) if isinstance(solver, Solver) else None

    def read_field(self, name: str, row: Point, folder: Path) -> "Field | None":
        solver = self.loaded()
        return solver.read_field(name, row, folder) if isinstance(solver, Solver) else None

    def salvage(self, folder: Path) -> Result | None:
        solver = self.loaded()
        return solver.salvage(folder) if isinstance(solver, Solver) else None

    def loaded(self) -> AnySolver:
        key = repr(self)
        if key not in _LOADED:
            with contextlib.chdir(self.home):
                _LOADED[key] = self._load()
        return _LOADED[key]

    def _load(self) -> AnySolver:
        source, _, name = self.name.rpartition(":")
        if not source:
            raise DataError(f'"{self.name}" must have the form "file.py:name" or "package.module:name".')
        module = _import(source, self.home)
        found = getattr(module, name, None)
        if isinstance(found, Solver) and not self.options:
            return found
        if not callable(found):
            known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
            raise DataError(f"{source} has no function or Solver {name}. It has: {', '.join(known)}.")
        is_class = inspect.isclass(found)
        if (
            is_class
            and not issubclass(found, Solver)
            and not any("__call__" in vars(c) for c in found.__mro__)
        ):
            raise DataError(f"{name} is a class, so it must derive from lofty.Solver.")
        try:
            inspect.signature(found).bind(*([] if is_class else [{}]), **self.options)
        except TypeError as error:
            given = "its options" if is_class else "one dict of inputs, then its options"
            raise DataError(f"{name}{inspect.signature(found)} is called with {given}: {error}.") from None
        try:
            solver: AnySolver = (
                found(**self.options) if is_class else functools.partial(found, **self.options)
            )
        except LoftyError:
            raise
        except Exception as error:
            raise DataError(f"{name} refused its options: {type(error).__name__}: {error}") from error
        return solver


_LOADED: dict[str, AnySolver] = {}
"""A worker builds each solver once, however many runs it makes."""


def _import(source: str, home: Path) -> ModuleType:
    path = home / source
    if source.endswith(".py") and not path.is_file():
        raise DataError(f"There is no file {path}. Paths are relative to the study file.")
    # As for a script, the modules beside the file can be imported.
    beside = str(path.parent)
    sys.path.insert(0, beside)
    try:
        if not source.endswith(".py"):
            return importlib.import_module(source)
        spec = importlib.util.spec_from_file_location(f"_lofty_solver_{path.stem}", path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    except LoftyError:
        raise
    except (Exception, SystemExit) as error:
        raise DataError(f"{source} could not be imported: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(beside)
