"""Find XFOIL, SU2 and OpenFOAM: on PATH, or else where `make solvers` puts them."""

import os
import shutil
from pathlib import Path

from lofty.errors import NotInstalled


def install_folder() -> Path:
    """Where `make solvers` installs, a subfolder for each solver."""
    return Path(os.environ.get("LOFTY_SOLVERS") or Path.home() / ".local/share/lofty/solvers")


def find_program(name: str) -> Path | None:
    """The program, such as "xfoil", "SU2_CFD" or "simpleFoam", or None if it is not installed."""
    installed = os.pathsep.join(map(str, sorted(install_folder().glob("*/bin"))))
    found = shutil.which(name) or shutil.which(name, path=installed)
    return Path(found).absolute() if found else None


def require_program(name: str) -> Path:
    """The program, or an error that says how to install it."""
    if program := find_program(name):
        return program
    raise NotInstalled(
        f"{name} is not installed. Put it on PATH, or run `make solvers` in lofty's source folder."
    )
