"""Keep the results of two versions of a solver apart, and read all of a level's runs in one way."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lofty.solvers.base import Solver
from lofty.solvers.command import Command
from lofty.solvers.scripts import ScriptEdited, fingerprints
from lofty.solvers.template import Template
from lofty.study.intake import amending
from lofty.study.intake.fields import add_fields
from lofty.study.run.dispatch import Dispatch
from lofty.study.store.state import Settings, State
from lofty.workflows.setup import Setup


class Version:
    """A level's solver as it is now."""

    def __init__(self, setup: Setup, level: str) -> None:
        self._level = level
        self._table = setup.file.levels[level]
        self._queued = setup.queued
        solver = setup.local_solver(level)
        self._solver = replace(solver, scripts=fingerprints(solver.script_files()))
        self._template = solver.template if isinstance(solver, Command) else None
        self._digests = self._template.digests() if self._template else {}
        written = [*self._table.result_files, *(keys.file for keys in self._table.fields.values())]
        parts: Settings = {"python": self._table.python, "command": self._table.command}
        parts |= {f"option {key}": value for key, value in self._table.options.items()}
        parts |= {
            f"script {os.path.relpath(path, setup.home)}": d for path, d in self._solver.scripts.items()
        }
        parts |= {
            f"template file {place}": digest
            for place, digest in self._digests.items()
            if not any(map(Path(place).match, written))
        }
        self._identity: Settings = json.loads(json.dumps(parts, default=str))
        """What decides the numbers that it returns, as far as lofty can see."""

    def changes(self, state: State) -> list[str]:
        """The parts in which it differs from the solver that the study last used."""
        old = state.notes.solvers.get(self._level, self._identity)
        new = self._identity
        changed = (part for part in old | new if old.get(part) != new.get(part))
        # A script comes or goes only with a change to what names it; and lofty 0.1 noted none.
        return [part for part in changed if not part.startswith("script ") or (part in old and part in new)]

    def adopt(self, state: State) -> Solver:
        """Make it the study's solver. What is returned makes runs of this version, or none."""
        with state.editing():
            if self.changes(state):
                state.excuse(self._level)
            state.notes.solvers[self._level] = self._identity
        solver = self._solver
        if isinstance(solver, Command) and solver.template:
            solver = replace(solver, template=self._copied(solver.template, state))
        return self._queued(self._level, solver)

    def _copied(self, template: Template, state: State) -> Template:
        """A copy in the study's folder, which the user's edits do not reach."""
        assert state.folder is not None
        files = [
            (place, (stat := source.stat()).st_mtime_ns, stat.st_mode) for source, place in template.files()
        ]
        copies = state.folder / ".templates" / _short(self._level)
        copy = copies / _short((files, self._digests))
        draft = copies / "draft"
        if not any(map(state.started, state.at(self._level, "pending"))):
            for old in set(copies.glob("*")) - {copy}:
                shutil.rmtree(old, ignore_errors=True)
        if not copy.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            (shutil.copytree if template.path.is_dir() else shutil.copy2)(
                template.path, draft / template.path.name
            )
            if Template(draft / template.path.name).digests() != self._digests:
                raise ScriptEdited(
                    f"{template.path} changed while it was copied. Give the same command again."
                )
            draft.rename(copy)
        return Template(next(copy.iterdir()))


def read_as_now(setup: Setup, state: State, solvers: Mapping[str, Solver]) -> bool:
    """Bring the runs in line with how the study file now reads results. Returns whether any changed."""
    dispatch = Dispatch(setup.spec, state, solvers)
    before = state.version
    for level in solvers:
        reading = setup.file.levels[level].model_dump(include={"results", "columns", "converged"})
        reading["outputs"] = setup.file.model_dump()["outputs"]
        if setup.file.levels[level].fields:
            reading |= setup.file.levels[level].model_dump(include={"fields"})
        changed = state.notes.readings.get(level, reading) != reading
        amending.reread(dispatch, level, everything=changed)
        # A run that is under way will be read as it was told to at its start, and so must be read again.
        if not (changed and any(record.origin == "solver" for record in state.at(level, "pending"))):
            with state.editing():
                state.notes.readings[level] = reading
    add_fields(dispatch)
    return state.version != before


def _short(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]
