"""Any program as a solver: a folder for each run, a filled template, a command, a results file."""

import contextlib
import os
import re
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lofty.errors import DataError, NotInstalled, RunFailed
from lofty.names import listed, suggestion
from lofty.solvers.base import Point, Result, Solver
from lofty.solvers.field_files import FieldFile
from lofty.solvers.process import end_group, ending, is_logging, run_program, with_last_lines
from lofty.solvers.results import ResultReader
from lofty.solvers.scripts import SUFFIXES
from lofty.solvers.template import Template, filled, rounded, split_field

if TYPE_CHECKING:
    from lofty.data.fields import Field

LOG = "log.txt"
EXIT = ".exit"
_KILLED = (128 + 9, 128 + 15, 128 + 1)
"""The exit codes of SIGKILL, SIGTERM and SIGHUP."""
_FIELD = re.compile(r"(?<!\$)\{(\{)?(?P<name>[^{}]+)(?(1)\})\}")
"""`{alpha}` or `{{alpha}}`, but not the shell's `${alpha}`."""
# The arguments pass through "$@" untouched. This parent only leaves the exit code in the folder, for
# the case that every process of lofty's is killed and the program finishes alone.
_RECORDING = [
    "/bin/sh",
    "-c",
    f'echo $$ >{EXIT}; (exec "$@"); code=$?; echo $code >>{EXIT}; exit $code',
    "lofty",
]


@dataclass(frozen=True)
class Command(Solver):
    args: tuple[str, ...]
    """The program and its arguments, in which `{name}` stands for an input."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    home: Path
    """Where to find files that the arguments name and the template lacks."""
    template: Template | None = None
    results: ResultReader = field(default_factory=ResultReader)
    swept: tuple[str, ...] = ()
    timeout: float | None = None
    scripts: dict[str, str] = field(default_factory=dict)
    """The fingerprints that `script_files` must still have when a run starts."""
    fields: dict[str, FieldFile] = field(default_factory=dict)
    """Where each field is. They are not among `outputs`."""

    def script_files(self) -> list[Path]:
        """The scripts, case files and programs of the user's own that it names outside the template."""
        templated = {place for _, place in self.template.files()} if self.template else set()
        words = dict.fromkeys(word for arg in self.args for word in (arg, *arg.split()))
        named = (self.home / word for word in words if Path(word) not in templated)
        return [
            path
            for path in named
            if os.path.isfile(path)  # noqa: PTH113
            and (path.suffix.lower() in SUFFIXES or self._is_own_program(path))
        ]

    def _is_own_program(self, path: Path) -> bool:
        if path == self.home / self.args[0] and path.resolve().is_relative_to(self.home.resolve()):
            return True
        with contextlib.suppress(OSError), path.open("rb") as file:
            return file.read(2) == b"#!"
        return False

    def check(self) -> None:
        self._check_fields()
        program = self.args[0]
        templated = {place: source for source, place in self.template.files()} if self.template else {}
        path = templated.get(Path(program), self.home / program)
        if path.is_file() and not os.access(path, os.X_OK) and not shutil.which(program):
            raise NotInstalled(
                f'{path} is not executable. Run chmod +x on it, or write command = ["sh", "{program}"].'
            )
        if not path.is_file() and not shutil.which(program):
            mend = (
                "Give each argument as an item of its own"
                if " " in program
                else "Install it, or give its full path"
            )
            raise NotInstalled(
                f"The program {program!r} is neither on PATH, nor beside the study file. {mend}."
            )
        script = self.args[1] if len(self.args) > 1 else ""
        if re.fullmatch(r"((ba|z)?sh|python[\d.]*) [^-{][^{\n]*\.(sh|py)", f"{Path(program).name} {script}"):
            path = templated.get(Path(script), self.home / script)
            if not os.path.isfile(path):  # noqa: PTH113
                raise DataError(f"There is no {script}, either in the template or beside the study file.")
        if path.suffix == ".sh" and path.is_file() and path.read_bytes().split(b"\n")[0].endswith(b"\r"):
            raise DataError(f"{path} has Windows line endings, which a shell cannot read. Save it with LF.")

    def as_written(self, point: Point) -> Point:
        return rounded(point, self._fields() | (self.template.all_fields if self.template else set()))

    def _fields(self) -> set[str]:
        return {found["name"] for arg in self.args for found in _FIELD.finditer(arg)}

    def _check_fields(self) -> None:
        used = self.template.fields(self.inputs) if self.template else set()
        for name, _ in (split_field(text, self.inputs) for text in self._fields()):
            if name in self.inputs:
                used.add(name)
            elif name in self.swept:
                raise DataError(
                    f"The command has {{{name}}}, but a solver is not given what it sweeps. Remove it."
                )
            elif f"{{{name}}}" in self.args or (name.isidentifier() and suggestion(name, self.inputs)):
                raise DataError(
                    f"The command has {{{name}}}, which is no input.{suggestion(name, self.inputs)} "
                    f"The inputs are: {listed(self.inputs)}."
                )
        if not used:
            name = self.inputs[0]
            raise DataError(
                f'No input reaches the solver. Put "{{{name}}}" in the command, or {{{{{name}}}}} in '
                "the template."
            )

    def run(self, point: Point, folder: Path) -> Result:
        if self.template:
            self.template.fill(point, folder)
            # What was left in the template by a trial must never pass for this run's results.
            for stale in [*self._written(folder), folder / LOG]:
                stale.unlink(missing_ok=True)
        try:
            run_program([*_RECORDING, *self._filled(point, folder)], folder, timeout=self.timeout, log=LOG)
        except RunFailed as failure:
            if str(failure).startswith("timed out"):
                raise
            # If it was killed along with lofty, or by a queue, this process is about to be as well.
            code = _exit_record(folder)[1]
            if code is None or code in _KILLED:
                time.sleep(0.5)
            how = "was killed" if code is None else ending(128 - code if 128 < code < 160 else code)
            raise RunFailed(with_last_lines(f"the command {how}", folder / LOG)) from None
        for file in (file for file in self.fields.values() if not file.files(folder)):
            raise RunFailed(with_last_lines(f"the command wrote no {file.pattern}", folder / LOG))
        return self.collect(folder)

    def read_field(self, name: str, row: Point, folder: Path) -> "Field | None":
        return self.fields[name].read(folder, row) if name in self.fields else None

    def _written(self, folder: Path) -> list[Path]:
        return self.results.files(folder) + [
            path for file in self.fields.values() for path in file.files(folder)
        ]

    def collect(self, folder: Path) -> Result:
        if not self.outputs and not self.swept:
            return {}
        if lacking := self.results.lacking(folder):
            given = {place.parts[0] for _, place in self.template.files()} if self.template else set()
            made = sorted({path.name for path in folder.glob("[!.]*")} - given - {LOG})
            others = f" (`results` may name one of {listed(made)})" if made else ""
            reason = f"the command wrote no {lacking[0]}{others}"
            raise RunFailed(with_last_lines(reason, folder / LOG))
        return self.results.read(folder, self.outputs, self.swept)

    def salvage(self, folder: Path) -> Result | None:
        while is_logging(folder / LOG):
            group, code = _exit_record(folder)
            if code is not None:
                break
            if group and self.timeout and time.time() > (folder / EXIT).stat().st_mtime + self.timeout:
                end_group(group)
                return None
            time.sleep(0.05)
        # Until a command has exited with 0, whatever it has written may be interim.
        if _exit_record(folder)[1] != 0 or any(map(_is_torn, self._written(folder))):
            return None
        return self.collect(folder)

    def _filled(self, point: Point, folder: Path) -> list[str]:
        args: list[str] = []
        for arg in self.args:
            arg = _FIELD.sub(lambda found: filled(found["name"], point) or found[0], arg)
            patterns = [*self.results.patterns, *(file.pattern for file in self.fields.values())]
            written = arg in patterns or args[-1:] in (["-o"], ["--output"], ["--out"])
            with contextlib.suppress(OSError):  # Too long for the name of a file.
                if (folder / arg).is_file():
                    arg = arg if args or os.sep in arg else f"./{arg}"
                elif not written and (self.home / arg).is_file():
                    arg = str(self.home / arg)
            args.append(arg)
        return args


def _is_torn(path: Path) -> bool:
    """A power cut loses whole blocks of a file, and so leaves a table that ends in mid-line at a block."""
    return path.stat().st_size % 512 == 0 and not path.read_bytes().endswith(b"\n")


def _exit_record(folder: Path) -> tuple[int | None, int | None]:
    """The command's process group and its exit code, as far as they were written."""
    words = (folder / EXIT).read_text().split() if (folder / EXIT).is_file() else []
    group, code, *_ = [*map(int, words), None, None]
    return group, code
