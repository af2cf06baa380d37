"""The user's scripts that a solver runs from where they lie, and noticing that one was edited."""

import ast
import contextlib
import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lofty.errors import LoftyError

_CODE = ".sh .bash .csh .py .pl .rb .tcl .lua .js .jl .m .r .awk .java .jou .vspscript"
_CASES = ".cfg .toml .yaml .yml .ini .inp .nml .avl .geo .su2 .msh .stl"
SUFFIXES = {*_CODE.split(), *_CASES.split()}
"""Of files that a solver only reads. Any other file that a command names may be a log that it adds to."""


class ScriptEdited(LoftyError):
    """The run was not started, because it would not be the study's solver that made it."""


def fingerprints(files: Iterable[Path]) -> dict[str, str]:
    """By path: a digest of each file, and of the Python modules beside it that it imports."""
    found: dict[str, str] = {}
    waiting = [(file, file.parent) for file in files]
    for file, root in waiting:
        if str(file) not in found:
            found[str(file)] = _digest(file)
            waiting += [(module, root) for module in _imported(file, root)]
    return found


def require_unchanged(scripts: Mapping[str, str]) -> None:
    for name, digest in scripts.items():
        if not Path(name).is_file() or _digest(Path(name)) != digest:
            raise ScriptEdited(
                f"{name} was changed while runs were being made, so no more were started. Put it back and "
                "give the same command again; or, if it gives the same results, add --same-solver."
            )


def module_files(name: str, root: Path) -> list[Path]:
    """The files under `root` that `import name` runs."""
    parts = [part for part in name.split(".") if part]
    stems = (root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
    return [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()]


def _imported(file: Path, root: Path) -> Iterator[Path]:
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes() if file.suffix == ".py" else "")):
            if isinstance(node, ast.Import):
                yield from (found for alias in node.names for found in module_files(alias.name, root))
            elif isinstance(node, ast.ImportFrom):
                base = file.parents[: node.level][-1] if node.level else root
                for alias in node.names:
                    yield from module_files(f"{node.module or ''}.{alias.name}", base)


def _digest(file: Path) -> str:
    stat = file.stat()
    # Only a large file is remembered: two quick edits of a small one may have the same time.
    read = _read if stat.st_size > 2**20 else _read.__wrapped__
    return read(file, stat.st_ctime_ns)


@functools.cache
def _read(file: Path, _changed: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
