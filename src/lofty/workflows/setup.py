"""From a study file to the study and the solvers that it describes."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lofty.data.table import Table
from lofty.errors import DataError, LoftyError
from lofty.io.readers import read_table
from lofty.solvers.base import Solver
from lofty.solvers.command import Command
from lofty.solvers.field_files import FieldFile
from lofty.solvers.imported import Imported
from lofty.solvers.queues import Queued
from lofty.solvers.results import Column, Convergence, ResultReader
from lofty.solvers.schedulers import Queue
from lofty.solvers.template import Template
from lofty.study.earlier import read_campaigns
from lofty.study.intake import telling
from lofty.study.intake.telling import Told
from lofty.study.spec.changes import check_change, declare
from lofty.study.spec.file import StudyFile, read_study_file
from lofty.study.spec.spec import Spec
from lofty.study.store.database import Store
from lofty.study.store.folder import STORE
from lofty.study.store.state import Origin, Record, State
from lofty.study.study import Study
from lofty.study.tables import check_campaigns


@dataclass(frozen=True)
class Setup:
    """A study file that has been read and checked. Nothing is written until `open`."""

    path: Path
    file: StudyFile
    spec: Spec

    @classmethod
    def read(cls, path: Path) -> Self:
        file = read_study_file(path)
        with _blaming(str(path)):
            spec = file.spec()
        return cls(path, file, spec)

    @classmethod
    def of(cls, folder: Path) -> Self:
        """The study file that was last used with a folder, wherever the two were moved together."""
        places = [folder.resolve() / str(place) for place in Store(folder, results=False).notes.study_file]
        if not places:
            raise DataError(
                f"The study in {folder} was made in Python, so the command line does not know its solvers."
            )
        return cls.read(next((place for place in places if place.is_file()), places[-1]))

    @property
    def home(self) -> Path:
        return self.path.absolute().parent

    def open(self, folder: Path) -> Study:
        """The study in a folder, made or brought up to date."""
        folder = folder.expanduser()
        store = Store(folder) if (folder / STORE).exists() else None  # A bad table must not leave a new one.
        if store:
            with store.parsing():
                check_change(store, self.spec)
        with _blaming(f"{self.path}: earlier"):
            spec = self.spec.changed(earlier=read_campaigns(self.file.earlier, self.path.parent, folder))
        tables, units = self._tables(store.notes.units.get("hand", {}) if store else {})
        state = store or Store(folder, create=True)
        with state.editing():
            declare(state, spec)
            whole = self.home.resolve() / self.path.name
            state.notes.study_file = [os.path.relpath(whole, folder.resolve()), str(whole)]
            state.notes.units["table"] = units
            for name in dict.fromkeys([*self.spec.levels, *(r.level for r in state.records.values())]):
                telling.mirror(self.spec, state, name, tables.get(name, []))
            check_campaigns(spec, state)
            return Study.of(state)

    @property
    def solved(self) -> list[str]:
        """The levels that have a solver."""
        return [name for name, level in self.file.levels.items() if level.python or level.command]

    def checked_solver(self, name: str, out: Path | None) -> Solver:
        """A level's solver, once it is known to be able to run, with its runs kept in `out`."""
        if sys.platform == "win32":
            raise LoftyError(
                "Solvers can be run only on Linux or macOS. On Windows, use WSL, or `ask` and `tell`."
            )
        with _blaming(str(self.path)):
            level = self.file.levels[self.spec.level(name)]
        with _blaming(f"{self.path}: levels.{name}"):
            if name not in self.solved:
                raise DataError("it has no solver. Give it `python` or `command`.")
            if (
                level.template
                and out
                and out.resolve().is_relative_to((self.home / level.template).resolve())
            ):
                raise DataError(
                    f"{out} is inside the template, which each run copies. Give the case a folder of its own."
                )
            solver = self.queued(name, self.local_solver(name))
            solver.check()
            return solver

    def _tables(self, told_units: dict[str, str]) -> tuple[dict[str, list[Record]], dict[str, str]]:
        """The runs in each level's `table`, and the units written there."""
        records: dict[str, list[Record]] = {}
        units: dict[str, str] = {}
        for name, level in self.file.levels.items():
            with _blaming(f"{self.path}: levels.{name}.table"):
                if level.table:
                    told = read_results(
                        self.spec,
                        read_table(self.path.parent / level.table),
                        name,
                        "table",
                        told_units | units,
                    )
                    records |= told.records
                    units |= told.units
        return records, units

    def local_solver(self, name: str) -> Command | Imported:
        """A level's solver, unchecked, and without its queue."""
        level = self.file.levels[name]
        outputs = tuple(output for output in self.spec.outputs if output not in self.spec.fields)
        swept = self.spec.swept(name)
        if level.command:
            if lacking := [*self.spec.fields.keys() - {*level.fields, *self.spec.optional(name)}]:
                raise DataError(
                    f'say where its field is written, as in fields = {{ {lacking[0]} = "surface.csv" }}.'
                )
            converged = Convergence(**level.converged.model_dump()) if level.converged else None
            columns = {key: Column(**place.model_dump()) for key, place in level.columns.items()}
            results = ResultReader(level.results, columns, converged)
            results.check(self.spec.space.names, outputs, swept)
            return Command(
                tuple(level.command),
                self.spec.given(name),
                outputs,
                self.home,
                Template(self.home / level.template) if level.template else None,
                results,
                swept,
                level.timeout,
                fields={
                    key: FieldFile(keys.file, keys.column or key, tuple(keys.coords))
                    for key, keys in level.fields.items()
                },
            )
        return Imported(str(level.python), level.options, self.home, level.timeout)

    def queued(self, name: str, solver: Solver) -> Solver:
        level = self.file.levels[name]
        return Queued(solver, Queue(**level.queue.model_dump()), level.timeout) if level.queue else solver


def read_results(
    spec: Spec,
    table: Table,
    level: str | None,
    origin: Origin,
    units: dict[str, str],
    state: State | None = None,
) -> Told:
    """As `Told.read`, but a file with no runs is a mistake."""
    told = Told.read(spec, table, level, origin, units, state)
    if not any(told.records.values()):
        raise DataError(f"{table.source} holds no runs{f' of level {level}' if level else ''}.")
    return told


@contextlib.contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except LoftyError as error:
        raise type(error)(f"{place}: {error}") from error
