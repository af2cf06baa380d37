"""Find XFOIL, SU2 and OpenFOAM: on PATH, or else where `make solvers` puts them."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from lofty.errors import NotInstalled

OLDEST_SU2 = (8, 4)
"""It brought MUSCL_KAPPA_FLOW, without which the airfoil's drag is overstated."""
OPENFOAM = ("simpleFoam", "potentialFoam", "checkMesh")


def install_folder() -> Path:
    """Where `make solvers` installs, a subfolder for each solver."""
    return Path(os.environ.get("LOFTY_SOLVERS") or Path.home() / ".local/share/lofty/solvers")


def find_program(name: str) -> Path | None:
    """The program, such as "xfoil", "SU2_CFD" or "simpleFoam", in a version that runs the shipped cases."""
    return next((program for program in _candidates(name) if not _objection(program)), None)


def require_program(name: str) -> Path:
    """The program, or an error that says how to install it."""
    if program := find_program(name):
        return program
    fault = next(map(_objection, _candidates(name)), f"{name} is not installed")
    raise NotInstalled(f"{fault}. Put it on PATH, or run `make solvers` in lofty's source folder.")


def openfoam_environment(program: Path) -> dict[str, str]:
    """What an OpenFOAM program needs to find its own files, if its conda environment was never activated."""
    home = {"WM_PROJECT_DIR": str(program.resolve().parents[1])}
    if program.is_relative_to(install_folder().absolute()):  # Another OpenFOAM may be loaded in this shell.
        return home | {"LD_LIBRARY_PATH": ""}
    return {} if os.environ.get("WM_PROJECT_DIR") else home


def _candidates(name: str) -> list[Path]:
    installed = os.pathsep.join(map(str, sorted(install_folder().glob("*/bin"))))
    return [Path(found).absolute() for path in (None, installed) if (found := shutil.which(name, path=path))]


@functools.cache
def _objection(program: Path) -> str:
    """Why this version cannot run the shipped cases. A program that does not say its version is tried."""
    if program.name == "SU2_CFD":
        version = re.search(r"SU2 v(\d+)\.(\d+)", _help([str(program), "--help"], {}))
        if version and (int(version[1]), int(version[2])) < OLDEST_SU2:
            return "{} is {}, and lofty's case needs SU2 {}.{} or later".format(
                program, version[0], *OLDEST_SU2
            )
    elif program.name in OPENFOAM:
        said = _help([str(program), "-help"], openfoam_environment(program))
        if re.search(r"(?i)openfoam\.org|superseded", said):
            return f"{program} is the Foundation's, and lofty's case needs openfoam.com's (v2412, say)"
    return ""


def _help(command: list[str], env: dict[str, str]) -> str:
    try:
        done = subprocess.run(
            command, input="", capture_output=True, errors="replace", env=os.environ | env, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout + done.stderr
